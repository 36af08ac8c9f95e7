"""One pool of GPU memory for the whole process.

The modules `warmpool.torch`, `warmpool.cupy`, `warmpool.numba` and `warmpool.rmm` each have an
`install()` that gives it to a framework. Importing this package needs none of the frameworks, and
does not start CUDA.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from warmpool import _transports
from warmpool._errors import Error, OutOfMemoryError
from warmpool._pinned import pinned_empty
from warmpool._pool import Stats, save_snapshot, stats, trim, warm_up
from warmpool._regions import pause, region, resume
from warmpool._tags import tag
from warmpool.lib import _native

__version__: str = _native.version
__all__ = [
    "Error",
    "OutOfMemoryError",
    "Stats",
    "pause",
    "pinned_empty",
    "region",
    "resume",
    "save_snapshot",
    "stats",
    "tag",
    "trim",
    "warm_up",
]

# Not in `install`, since any call may be the one that opens the pool.
_transports.prepare()


def _import_adapter(name: str) -> ModuleType:
    if name not in ("cupy", "numba", "rmm", "torch"):
        raise AttributeError(f"module 'warmpool' has no attribute {name!r}")
    return importlib.import_module(f"warmpool.{name}")


if TYPE_CHECKING:
    from warmpool import cupy as cupy
    from warmpool import numba as numba
    from warmpool import rmm as rmm
    from warmpool import torch as torch
else:
    __getattr__ = _import_adapter

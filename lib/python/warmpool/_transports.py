"""Prepares for transports that Python may load after the pool has chosen its backing.

See Note [Transports] in lib/memory/transports.hpp.
"""

import importlib.util
import os
import sys

# Each exists to load UCX. mpi4py is not among them, since the pool sees MPI's launcher.
_UCX_PACKAGES = ("ucxx", "ucp", "libucx", "nixl", "nixl_cu12", "nixl_cu13")

_replaced: dict[str, str | None] = {}


def _set(variable: str, value: str) -> None:
    _replaced[variable] = os.getenv(variable)
    os.environ[variable] = value


def prepare() -> None:
    if os.getenv("WARMPOOL_BACKING", "").lower() == "whole":
        return
    # NCCL reads this at its first capture. Inside a node it skips cudaMalloc's memory anyway.
    if not os.getenv("NCCL_GRAPH_REGISTER"):
        _set("NCCL_GRAPH_REGISTER", "0")
    for name in _UCX_PACKAGES:
        if name in sys.modules or _is_installed(name):
            _set("_WARMPOOL_TRANSPORT", name)
            return


def restore_environment() -> None:
    while _replaced:
        variable, value = _replaced.popitem()
        if value is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = value


def _is_installed(name: str) -> bool:
    found = importlib.util.find_spec(name)
    # Any folder of that name is found too, but has no origin.
    return found is not None and found.origin is not None


def keep_tensors_unregistered() -> None:
    """Turns off the option with which PyTorch registers all of its memory with NCCL.

    PyTorch would never learn that the pool has given a block back. It does the same itself for
    expandable segments.
    """
    name = "NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK"
    for variable in (name, f"TORCH_{name}"):
        if variable in os.environ:
            os.environ[variable] = "0"

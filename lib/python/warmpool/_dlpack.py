"""Keeps a block from being reused while the stream that took it by DLPack still works on it.

The protocol orders the consumer after the producer, but nothing orders the free after the consumer.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from warmpool.lib import _native

_NO_ORDER = -1  # The consumer takes care of all ordering itself.
_LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2


def owns_its_handle(stream: Any) -> bool:
    """Whether a CuPy stream's handle stays valid for as long as the object lives."""
    is_own_type = type(stream) is sys.modules["cupy"].cuda.Stream
    return is_own_type and getattr(stream, "_foreign_stream_ref", None) is None


def _cupys_stream(handle: int, device: int) -> Any:
    if cupy := sys.modules.get("cupy"):
        stream = cupy.cuda.get_current_stream(device)
        if stream.ptr == handle and owns_its_handle(stream):
            return stream
    return None


def _is_pytorchs_stream(handle: int, device: int) -> bool:
    """PyTorch never destroys a stream of its own. The id of any other stream is its handle."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return False
    # torch.cuda.current_stream would take several times as long.
    is_current = torch._C._cuda_getCurrentRawStream(device) == handle
    return bool(is_current and torch._C._cuda_getCurrentStream(device)[0] != handle)


def lend(address: int, device: int, stream: int) -> None:
    """Declares that a stream uses the pool's block at this address, if there is one.

    The block's device must be the current one. A consumer passes its current stream, so that is
    where this looks for an object that keeps the handle valid. Any other stream is fenced when it
    next borrows a block.
    """
    if stream <= _PER_THREAD_STREAM:
        _native.lend(address, device, stream, True, None)
        return
    owner = _cupys_stream(stream, device)
    lasts = owner is not None or _is_pytorchs_stream(stream, device)
    _native.lend(address, device, stream, lasts, owner)


def watch_exports(array_type: Any, lend: Callable[[Any, int], None]) -> None:
    """Has `lend(array, stream handle)` called for each export. The legacy stream's handle is 0."""
    export = array_type.__dlpack__

    @functools.wraps(export)
    def export_and_lend(array: Any, *arguments: Any, **options: Any) -> Any:
        capsule = export(array, *arguments, **options)
        stream = options.get("stream")
        if stream != _NO_ORDER:
            lend(array, 0 if stream in (None, _LEGACY_STREAM) else stream)
        return capsule

    array_type.__dlpack__ = export_and_lend

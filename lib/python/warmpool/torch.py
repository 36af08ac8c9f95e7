"""PyTorch's device and pinned memory from the pool."""

import ctypes
import functools
import threading
from typing import Any

from warmpool import _dlpack, _shortage, _torch_build, _transports
from warmpool._errors import Error
from warmpool._torch_snapshot import snapshot_to_trace
from warmpool.lib import _native

__all__ = ["install", "snapshot_to_trace"]

_lock = threading.RLock()
_installed = False


@functools.cache
def _adapter() -> ctypes.CDLL:
    adapter = ctypes.CDLL(str(_torch_build.find_or_build()))
    for name, result, pointers in (
        ("install", ctypes.c_char_p, 1),
        ("accept_tensors", None, 1),
        ("lend", None, 2),
        ("begin_starting_capture", None, 0),
        ("end_starting_capture", None, 0),
        ("free_what_waits", ctypes.c_char_p, 0),
    ):
        function = getattr(adapter, f"warmpool_torch_{name}")
        function.restype, function.argtypes = result, [ctypes.c_void_p] * pointers
    return adapter


def _free_what_waits() -> None:
    if failure := _adapter().warmpool_torch_free_what_waits():
        raise Error(f"warmpool: cannot free PyTorch's memory: {failure.decode(errors='replace')}")


def _lend(tensor: Any, stream: int) -> None:
    import torch

    if not tensor.is_cuda:
        return
    address, device = tensor.untyped_storage().data_ptr(), tensor.get_device()
    _adapter().warmpool_torch_lend(address, stream)
    if device == torch._C._cuda_getDevice():
        _dlpack.lend(address, device, stream)
    else:
        with torch.cuda.device(device):
            _dlpack.lend(address, device, stream)


def _watch_captures(graph_type: Any) -> None:
    """See Note [Emptying the cache for a capture] in the adapter."""
    enter = graph_type.__enter__

    @functools.wraps(enter)
    def enter_and_keep_memory(graph: Any) -> Any:
        try:
            _adapter().warmpool_torch_begin_starting_capture()
            return enter(graph)
        finally:
            _adapter().warmpool_torch_end_starting_capture()

    graph_type.__enter__ = enter_and_keep_memory


@functools.cache
def _pytorchs_rebuild() -> Any:
    from torch.multiprocessing import reductions

    return reductions.rebuild_cuda_tensor


def _rebuild_cuda_tensor(*arguments: Any) -> Any:
    """Runs in the process that receives a tensor, which may never have called `install`."""
    import torch

    with _lock:
        if not torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() == "native":
            install()
        elif not _installed:
            _adapter().warmpool_torch_accept_tensors(_native.torch_bridge)
    return _pytorchs_rebuild()(*arguments)


def install() -> None:
    """Makes PyTorch allocate from the pool. Call it before PyTorch uses CUDA; again does nothing.

    The first call on a machine compiles a small adapter against the installed PyTorch.
    """
    global _installed
    import torch
    from torch.multiprocessing import reductions

    with _lock:
        if _installed:
            return
        if torch.cuda.is_initialized():
            raise Error(
                "warmpool: cannot serve PyTorch: it has already started CUDA with its own "
                "allocator\n  call warmpool.torch.install() before the first use of CUDA, "
                "torch.cuda.set_device and current_device included"
            )
        if failure := _adapter().warmpool_torch_install(_native.torch_bridge):
            raise Error(f"warmpool: cannot serve PyTorch: {failure.decode()}")
        _installed = True
        _transports.keep_tensors_unregistered()
        _shortage.releasers.append(_free_what_waits)
        _dlpack.watch_exports(torch.Tensor, _lend)
        _watch_captures(torch.cuda.graph)
        _pytorchs_rebuild()
        reductions.rebuild_cuda_tensor = _rebuild_cuda_tensor

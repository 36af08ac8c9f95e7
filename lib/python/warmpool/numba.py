"""Numba's device memory from the pool.

Call `install()`, or set NUMBA_CUDA_MEMORY_MANAGER=warmpool.numba.
"""

import ctypes
import functools
import weakref
from typing import Any

from numba import cuda
from numba.cuda.cudadrv import driver

from warmpool._errors import Error
from warmpool._numba_ipc import IpcHandle
from warmpool._pool import stats
from warmpool.lib import _native

__all__ = ["install"]


class _PlugIn(cuda.GetIpcHandleMixin, cuda.HostOnlyCUDAMemoryManager):
    """Numba names no stream, and counts on cuMemFree's wait. So its blocks have none either."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._blocks: dict[object, _native.Block] = {}

    @property
    def interface_version(self) -> int:
        return 1

    @functools.cached_property
    def _device(self) -> int:
        return int(self.context.device.id)

    def initialize(self) -> None:
        """The pool starts at its first allocation."""

    def memalloc(self, size: int) -> Any:
        key = object()  # Not the address, which a block may have again after a reset.
        block = self._blocks[key] = _native.Block("numba", max(size, 1), self._device)
        return cuda.MemoryPointer(
            weakref.proxy(self.context),
            ctypes.c_void_p(block.address),
            size,
            finalizer=functools.partial(self._blocks.pop, key, None),
        )

    def reset(self) -> None:
        self._blocks.clear()
        super().reset()

    def get_memory_info(self) -> Any:
        free, total = driver.driver.cuMemGetInfo()
        pool = stats(self._device)
        return cuda.MemoryInfo(free + pool.cached_bytes + pool.waiting_bytes, total)

    def get_ipc_handle(self, memory: Any) -> Any:
        # A view's owner is its whole array.
        start = getattr(memory.owner, "device_pointer_value", 0)
        is_ours = any(block.address == start for block in list(self._blocks.values()))
        # Numba's own handle is better where it works, since its receiver needs no warmpool.
        if not is_ours or _native.is_backing_whole(self._device):
            return super().get_ipc_handle(memory)
        return IpcHandle(
            memory,
            _native.export_block(self._device, start),
            memory.size,
            self.context.device.get_device_identity(),
            int(memory.handle) - start,
        )


_numba_memory_manager = _PlugIn


def install() -> None:
    """Makes Numba allocate from the pool. Call it before Numba uses CUDA; again does nothing."""
    # Numba sets this with its first context, which keeps its plug-in for good.
    if driver._memory_manager not in (None, _PlugIn):
        raise Error(
            "warmpool: cannot serve Numba: it already has a context, or another plug-in\n"
            "  call warmpool.numba.install() earlier, or set "
            "NUMBA_CUDA_MEMORY_MANAGER=warmpool.numba"
        )
    cuda.set_memory_manager(_PlugIn)

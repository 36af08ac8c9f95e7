"""Numba's IPC handle for mapped memory, which CUDA's own handle cannot name."""

import ctypes
import weakref
from typing import Any

from numba import cuda

from warmpool.lib import _native


class IpcHandle(cuda.IpcHandle):
    """Its `handle` is the bytes of an exported block."""

    _impl: _native.ImportedBlock | None

    def open_direct(self, context: Any) -> Any:
        if self._impl is not None:
            raise ValueError("IpcHandle is already opened")
        self._impl = _native.ImportedBlock(self.handle)
        address = ctypes.c_void_p(self._impl.address + self.offset)
        return cuda.MemoryPointer(weakref.proxy(context), address, self.size, owner=self._impl)

    # Numba's staging would open the handle through CUDA.
    open = open_staged = open_direct

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, self.handle, self.size, self.source_info, self.offset)

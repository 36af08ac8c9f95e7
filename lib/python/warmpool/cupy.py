"""CuPy's device and pinned memory from the pool.

CuPy's interface for allocators in C is told no stream and cannot raise an error. So CuPy is given
a callable, which for device memory is a native one.
"""

import ctypes
import os
from typing import Any, NoReturn

import cupy
from cupy import cuda

from warmpool import _dlpack, _shortage
from warmpool._cupy_pools import DevicePool, PinnedPool
from warmpool._errors import Error, OutOfMemoryError
from warmpool.lib import _native

__all__ = ["install"]

_MEMORY_ALLOCATION = 2  # cudaErrorMemoryAllocation


class _OutOfMemoryError(OutOfMemoryError, cuda.memory.OutOfMemoryError):
    """What programs catch from CuPy's own pool, with this pool's message."""

    def __init__(self, message: str) -> None:
        MemoryError.__init__(self, message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


class _PinnedMemory:
    def __init__(self, block: _native.Block, size: int) -> None:
        self._block = block
        self.ptr = block.address
        self.size = size

    def __int__(self) -> int:
        return self.ptr


def _refuse(message: bytes) -> NoReturn:
    raise _OutOfMemoryError(message.decode(errors="replace"))


def _allocate_pinned(size: int) -> Any:
    device = cuda.runtime.getDevice()
    stream = cuda.get_current_stream(device)
    owner = stream if _dlpack.owns_its_handle(stream) else None
    try:
        block = _native.Block(
            "cupy", size, device, True, stream.ptr, owner, cuda.get_current_stream
        )
    except OutOfMemoryError as error:
        # On this error CuPy copies from pageable memory instead.
        raise cuda.runtime.CUDARuntimeError(_MEMORY_ALLOCATION) from error
    return cuda.PinnedMemoryPointer(_PinnedMemory(block, size), 0)


def _lend(array: Any, stream: int) -> None:
    with array.device:
        _dlpack.lend(array.data.mem.ptr, array.device.id, stream)


def _has_cuda_started() -> bool:
    """Asking CuPy would start it, after which a forked child could not use it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def install() -> None:
    """Makes CuPy allocate from the pool. Call it before the first array; again does nothing."""
    own_pool = cupy.get_default_memory_pool()
    if cuda.get_allocator() != own_pool.malloc:
        raise Error(
            "warmpool: cannot serve CuPy: it has been given another allocator\n"
            "  remove the call of set_allocator or using_allocator; if cuDF has made it, "
            "warmpool.rmm.install() serves CuPy too"
        )
    if isinstance(own_pool, DevicePool):
        return
    if _has_cuda_started():
        if used := own_pool.used_bytes():
            raise Error(
                f"warmpool: cannot serve CuPy: it already has {used:,} bytes in its own pool\n"
                "  call warmpool.cupy.install() before making the first array"
            )
        own_pool.free_all_blocks()
    # This also lets go of the pinned blocks whose copies have finished.
    _shortage.releasers.append(cupy.get_default_pinned_memory_pool().free_all_blocks)
    allocator = _native.CupyAllocator(cuda, _dlpack.owns_its_handle, own_pool.get_limit, _refuse)
    pool = DevicePool(allocator, own_pool)
    cuda.set_allocator(pool.malloc)
    cuda.set_pinned_memory_allocator(_allocate_pinned)
    # CuPy has no call that replaces its default pools.
    cupy._default_memory_pool = pool
    cupy._default_pinned_memory_pool = PinnedPool(_allocate_pinned)
    _dlpack.watch_exports(cupy.ndarray, _lend)

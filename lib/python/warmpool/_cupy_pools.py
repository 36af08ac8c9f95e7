"""What `cupy.get_default_memory_pool()` and its pinned counterpart give once the pool serves."""

from collections.abc import Callable
from typing import Any

from cupy import cuda

from warmpool._pool import stats, trim
from warmpool.lib import _native


def _free_bytes(*, pinned: bool) -> int:
    figures = stats(cuda.runtime.getDevice(), pinned=pinned)
    return figures.cached_bytes + figures.waiting_bytes


class DevicePool(cuda.MemoryPool):
    """Used bytes and the limit concern CuPy's arrays alone. Free bytes are the whole pool's."""

    def __init__(self, allocator: _native.CupyAllocator, own_pool: Any) -> None:
        super().__init__()
        self.malloc = allocator.malloc
        # CuPy's own pool checks and keeps the limits, and reads CUPY_GPU_MEMORY_LIMIT.
        self._own_pool = own_pool

    def used_bytes(self) -> int:
        return _native.CupyAllocator.used_bytes(cuda.runtime.getDevice())

    def free_bytes(self) -> int:
        return _free_bytes(pinned=False)

    def total_bytes(self) -> int:
        return self.used_bytes() + self.free_bytes()

    def n_free_blocks(self) -> int:
        """Pages move, so all free memory counts as one block."""
        return int(self.free_bytes() > 0)

    def free_all_blocks(self, stream: object = None) -> None:
        """Free memory passes between streams, so it all goes back, whichever stream is named."""
        trim(device=cuda.runtime.getDevice())

    def get_limit(self) -> int:
        return int(self._own_pool.get_limit())

    def set_limit(self, size: float | None = None, fraction: float | None = None) -> None:
        self._own_pool.set_limit(size, fraction)
        _native.CupyAllocator.set_limit(cuda.runtime.getDevice(), self.get_limit())


class PinnedPool(cuda.PinnedMemoryPool):
    def __init__(self, allocate: Callable[[int], Any]) -> None:
        super().__init__()
        self.malloc = allocate

    def n_free_blocks(self) -> int:
        """All free memory counts as one block, as on the device."""
        return int(_free_bytes(pinned=True) > 0)

    def free_all_blocks(self) -> None:
        trim(device=cuda.runtime.getDevice(), pinned=True)

"""CuPy's own classes over the pool. Its runtime cannot start here, so its callers are stand-ins."""

import contextlib
import gc
import pickle
import weakref

import pytest
import simulated
from programs import MIB, bytes_by_tag, run

import warmpool

cupy = pytest.importorskip("cupy")
SIZE = 16 * MIB


class Current:
    stream = None
    device = 0


class OwnPool:
    """Device 1 has a limit from the start, as CUPY_GPU_MEMORY_LIMIT would give it."""

    malloc = cupy.get_default_memory_pool().malloc

    def __init__(self):
        self.limits = {0: 0, 1: SIZE}

    def get_limit(self):
        return self.limits[Current.device]

    def set_limit(self, size, fraction):
        self.limits[Current.device] = size


@pytest.fixture(scope="module", autouse=True)
def installed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cupy, "_default_memory_pool", OwnPool())
        patch.setattr(cupy.cuda, "Stream", simulated.Stream)
        patch.setattr(cupy.cuda, "get_current_stream", lambda device: Current.stream)
        patch.setattr(cupy.cuda.runtime, "getDevice", lambda: Current.device)
        patch.setattr(warmpool.cupy, "_has_cuda_started", lambda: False)
        warmpool.cupy.install()
        yield


@pytest.fixture(autouse=True)
def pool(empty_pool):
    Current.stream, Current.device = simulated.Stream(), 0
    yield cupy.get_default_memory_pool()
    Current.stream, Current.device = None, 0
    cupy.get_default_memory_pool().set_limit(0)


def used_memory():
    memory = cupy.cuda.alloc(SIZE)
    Current.stream.use(memory.ptr, SIZE)
    return memory


def test_device_and_pinned_memory_are_the_pools():
    device, nothing = cupy.cuda.alloc(MIB), cupy.cuda.alloc(0)
    with warmpool.tag("host"):
        pinned = cupy.cuda.alloc_pinned_memory(4096)
    assert (device.mem.size, device.device_id, nothing.ptr) == (MIB, 0, 0)
    assert len(memoryview(pinned)) == 4096
    assert bytes_by_tag() == {"cupy": MIB, "cupy/host": 4096}
    del device, pinned
    assert bytes_by_tag() == {}


def test_memory_is_reused_at_once_only_on_its_stream():
    first = Current.stream
    address = used_memory().ptr
    assert used_memory().ptr == address
    Current.stream = simulated.Stream()
    assert used_memory().ptr != address and first.is_busy()


def test_a_stream_lives_exactly_as_long_as_its_arrays():
    memory, stream = used_memory(), weakref.ref(Current.stream)
    Current.stream = simulated.Stream()
    assert stream() is not None
    del memory
    assert stream() is None


def test_an_array_outlives_a_stream_that_cupy_only_wraps():
    foreign = simulated.Stream()

    class Wrapper(simulated.Stream):
        def __init__(self):
            self.ptr = foreign.ptr

        def __del__(self):
            pass

    Current.stream = Wrapper()
    memory = used_memory()
    address, Current.stream, foreign = memory.ptr, simulated.Stream(), None
    del memory
    assert warmpool.stats().live_blocks == 0
    assert used_memory().ptr != address


def test_an_array_that_went_out_by_dlpack_is_not_reused_at_once():
    class Array:
        data = used_memory()
        device = contextlib.nullcontext()
        device.id = 0

        def __dlpack__(self, *, stream=None):
            return "capsule"

    warmpool._dlpack.watch_exports(Array, warmpool.cupy._lend)
    borrower, address = simulated.Stream(), Array.data.ptr
    borrower.wait_for(Current.stream)
    assert Array().__dlpack__(stream=borrower.ptr) == "capsule"
    borrower.use(address, SIZE)
    del Array.data
    assert used_memory().ptr != address


def test_an_array_of_a_region_is_paused_and_freed():
    with warmpool.region("cupy's"):
        memory = used_memory()
    warmpool.pause("cupy's")
    assert warmpool.stats().paused_bytes >= SIZE
    del memory
    warmpool.resume("cupy's")
    assert warmpool.stats().live_blocks == warmpool.stats().paused_bytes == 0


def test_out_of_memory_is_what_cupy_and_its_users_catch(pool):
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="warmpool: cannot") as caught:
        cupy.cuda.alloc(1 << 39)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), warmpool.OutOfMemoryError)
    assert pool.used_bytes() == 0
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError) as caught:
        cupy.cuda.alloc_pinned_memory(1 << 50)
    assert caught.value.status == 2


def test_the_default_pool_counts_cupys_arrays_and_gives_memory_back(pool):
    others = warmpool.lib._native.Block("test", SIZE, 0)
    large, small = used_memory(), pool.malloc(1)
    assert pool.used_bytes() == SIZE + 512
    assert pool.total_bytes() == warmpool.stats().reserved_bytes - SIZE
    del others, large, small
    assert (pool.used_bytes(), pool.n_free_blocks()) == (0, 1)
    assert pool.free_bytes() == pool.total_bytes() >= 2 * SIZE
    pool.free_all_blocks()
    assert warmpool.stats().reserved_bytes == pool.total_bytes() == pool.n_free_blocks() == 0


def test_the_default_pinned_pool_gives_memory_back():
    pinned = cupy.get_default_pinned_memory_pool()
    pinned.malloc(SIZE)
    assert pinned.n_free_blocks() == 1
    pinned.free_all_blocks()
    assert warmpool.stats(pinned=True).reserved_bytes == pinned.n_free_blocks() == 0


def test_the_limit_concerns_cupys_arrays_alone(pool):
    pool.set_limit(2 * SIZE)
    kept = [warmpool.lib._native.Block("test", 4 * SIZE, 0), used_memory(), used_memory()]
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match=r"CuPy's limit is 32\.0 MiB"):
        cupy.cuda.alloc(1)
    pool.set_limit(SIZE)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.cuda.alloc(1)
    assert cupy.cuda.alloc(0).ptr == 0
    pool.set_limit(0)
    kept.append(used_memory())
    assert (pool.used_bytes(), pool.get_limit()) == (3 * SIZE, 0)


def test_garbage_is_collected_before_the_limit_refuses(pool):
    pool.set_limit(SIZE)
    gc.disable()
    try:
        cycle = [used_memory()]
        cycle.append(cycle)
        del cycle
        assert used_memory().ptr != 0
    finally:
        gc.enable()


def test_a_limit_that_cupy_already_has_holds():
    Current.device = 1
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="on device 1: CuPy's limit"):
        cupy.cuda.alloc(SIZE + 1)


def test_choosing_the_default_pool_again_keeps_this_one(pool):
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    warmpool.cupy.install()
    assert cupy.get_default_memory_pool() is pool and isinstance(pool, cupy.cuda.MemoryPool)
    memory = used_memory()
    assert bytes_by_tag() == {"cupy": memory.mem.size}


def test_install_starts_no_cuda_and_respects_another_allocator():
    run("""
        import ctypes, cupy, pytest, warmpool
        cupy.cuda.set_allocator(None)
        with pytest.raises(warmpool.Error, match="another allocator"):
            warmpool.cupy.install()
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
        warmpool.cupy.install()
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3
    """)

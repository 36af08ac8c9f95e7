"""RMM on the pool."""

import concurrent.futures

import cupy
import pytest
import rmm
import tensors
from arrays import copy_late, values
from programs import GIB, MIB, bytes_by_tag, run
from rmm.allocators.cupy import rmm_cupy_allocator

import warmpool

warmpool.rmm.install()
warmpool.torch.install()
cupy.cuda.set_allocator(rmm_cupy_allocator)  # As importing cuDF does.
SIZE = 16 * MIB


def test_buffers_are_tagged_blocks_of_the_pool():
    with warmpool.tag("column"):
        buffer = rmm.DeviceBuffer.to_device(b"x" * 4096)
    assert bytes_by_tag()["rmm/column"] == 4096
    assert buffer.tobytes() == b"x" * 4096


def test_pytorch_reuses_rmms_memory():
    rmm.DeviceBuffer(size=2 * GIB)
    tensors.empty(2 * GIB)
    assert warmpool.stats().peak_reserved_bytes < 3 * GIB


def test_a_buffer_is_not_reused_while_its_stream_reads_it():
    cupy.full(SIZE, 2, "u1")  # Compiles the kernel.
    with cupy.cuda.Stream(non_blocking=True):
        result = copy_late(cupy.full(SIZE, 1, "u1"))
    with cupy.cuda.Stream(non_blocking=True):
        later = [cupy.full(SIZE, 2, "u1") for _ in range(4)]
    cupy.cuda.Device().synchronize()
    assert (values(result), values(later[0])) == ({1}, {2})


def test_threads_allocate_at_once():
    def copies_survive(value):
        data = bytes([value]) * MIB
        return all(rmm.DeviceBuffer.to_device(data).tobytes() == data for _ in range(50))

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert all(threads.map(copies_survive, range(8)))


def test_out_of_memory_can_be_caught():
    with pytest.raises(MemoryError, match="warmpool: cannot"):
        rmm.DeviceBuffer(size=1 << 39)


def test_rmms_own_pool_on_top_runs_out_beside_garbage_and_ends_well():
    code = """
        import gc, pytest, rmm, warmpool
        warmpool.rmm.install()
        upstream = rmm.mr.get_current_device_resource()
        rmm.mr.set_current_device_resource(rmm.mr.PoolMemoryResource(upstream, 16 << 20))
        gc.disable()
        cycle = [rmm.DeviceBuffer(size=1 << 20)]
        cycle.append(cycle)
        del cycle
        with pytest.raises(MemoryError):
            rmm.DeviceBuffer(size=2 << 30)
        kept = rmm.DeviceBuffer(size=64 << 20)
    """
    run(code, WARMPOOL_LIMIT="1GiB")


def test_a_program_ends_well_with_a_resource_on_top_that_frees_when_destroyed():
    run("""
        import rmm, warmpool
        warmpool.rmm.install()
        upstream = rmm.mr.get_current_device_resource()
        rmm.mr.set_current_device_resource(rmm.mr.FixedSizeMemoryResource(upstream, 1 << 20, 4))
        assert warmpool.stats().live_bytes == 4 << 20
    """)

"""RMM's resources over the pool. Its buffers need CUDA's runtime, so the GPU tests have those."""

import gc

import pytest
import simulated
from programs import MIB, bytes_by_tag, run

import warmpool

rmm = pytest.importorskip("rmm")
SIZE = 16 * MIB


@pytest.fixture
def resource():
    warmpool.rmm.install()
    return rmm.mr.get_per_device_resource(0)


def new_stream():
    stream = simulated.Stream()
    return stream, rmm.pylibrmm.stream.Stream(stream)


def use_and_free(resource, stream, wrapped):
    address = resource.allocate(SIZE, wrapped)
    stream.use(address, SIZE)
    resource.deallocate(address, SIZE, wrapped)
    return address


def test_blocks_are_tagged_and_zero_bytes_are_none(resource):
    with warmpool.tag("table"):
        address = resource.allocate(MIB)
    assert bytes_by_tag() == {"rmm/table": MIB}
    resource.deallocate(address, MIB)
    resource.deallocate(resource.allocate(0), 0)
    assert bytes_by_tag() == {}


def test_a_free_does_not_wait_and_serves_only_its_stream(resource):
    own, other = new_stream(), new_stream()
    address = use_and_free(resource, *own)
    assert use_and_free(resource, *own) == address
    assert use_and_free(resource, *other) != address
    assert own[0].is_busy()


def test_a_bad_free_is_logged_and_leaves_no_exception(resource, capfd):
    resource.deallocate(use_and_free(resource, *new_stream()), SIZE)
    assert "freed already" in capfd.readouterr().err


def test_running_out_is_a_memory_error_and_collects_no_garbage(resource):
    collections = []
    gc.callbacks.append(lambda phase, _: collections.append(phase))
    gc.collect()
    collections.clear()
    try:
        with pytest.raises(MemoryError, match="warmpool: cannot allocate"):
            resource.allocate(1 << 39)
    finally:
        gc.callbacks.pop()
    assert not collections and gc.isenabled()


def test_only_a_shortage_that_reaches_rmm_counts_as_a_failure():
    code = """
        import pytest, rmm, warmpool
        from warmpool import _shortage
        warmpool.rmm.install()
        resource, size = rmm.mr.get_per_device_resource(0), 700 << 20
        kept = [warmpool.lib._native.Block("test", size, 0)]
        _shortage.releasers.append(kept.clear)
        resource.allocate(size)
        assert warmpool.stats().failed_allocations == 0
        with pytest.raises(MemoryError):
            resource.allocate(size)
        assert warmpool.stats().failed_allocations == 1
    """
    run(code, WARMPOOL_LIMIT="1GiB")


def test_a_failure_callback_can_make_room():
    code = """
        import pytest, rmm, warmpool
        warmpool.rmm.install()
        resource, size = rmm.mr.get_per_device_resource(0), 700 << 20
        spillable = [resource.allocate(size)]

        def spill(needed):
            assert needed == size
            return bool(spillable) and resource.deallocate(spillable.pop(), size) is None

        spilling = rmm.mr.FailureCallbackResourceAdaptor(resource, spill)
        spilling.allocate(size)
        assert not spillable
        with pytest.raises(MemoryError, match="the limit is"):
            spilling.allocate(size)
    """
    run(code, WARMPOOL_LIMIT="1GiB")


def test_install_starts_no_cuda_and_respects_another_resource():
    run("""
        import ctypes, pytest, rmm, warmpool
        rmm.mr.set_per_device_resource(1, rmm.mr.ManagedMemoryResource())
        with pytest.raises(warmpool.Error, match="device 1 has been given a ManagedMemoryResource"):
            warmpool.rmm.install()
        assert type(rmm.mr.get_per_device_resource(0)) is rmm.mr.CudaMemoryResource
        rmm.mr.set_per_device_resource(1, rmm.mr.CudaMemoryResource())
        warmpool.rmm.install()
        counting = rmm.mr.StatisticsResourceAdaptor(rmm.mr.get_per_device_resource(0))
        rmm.mr.set_per_device_resource(0, counting)
        warmpool.rmm.install()
        assert rmm.mr.get_per_device_resource(0) is counting
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3
    """)


def test_what_is_stacked_on_the_resource_is_taken_off_while_python_still_runs():
    output = run("""
        import atexit, rmm
        atexit.register(lambda: print(type(rmm.mr.get_per_device_resource(0)).__name__))
        import warmpool
        warmpool.rmm.install()
        counting = rmm.mr.StatisticsResourceAdaptor(rmm.mr.get_per_device_resource(0))
        rmm.mr.set_per_device_resource(0, counting)
    """)
    assert output == "CallbackMemoryResource\n"

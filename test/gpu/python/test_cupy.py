"""CuPy on the pool."""

import cupy
import cupyx
import numpy
import pytest
from arrays import copy_late, values
from programs import MIB, bytes_by_tag, run

import warmpool

warmpool.cupy.install()
SIZE = 16 * MIB


def test_arrays_are_tagged_blocks_of_the_pool():
    with warmpool.tag("signal"):
        array = cupy.empty(SIZE, "u1")
    with warmpool.tag("host"):
        pinned = cupyx.empty_pinned(4096, "u1")
    assert bytes_by_tag()["cupy/signal"] == array.nbytes
    assert bytes_by_tag()["cupy/host"] == pinned.nbytes


def test_the_default_pool_counts_and_frees():
    pool, pinned = cupy.get_default_memory_pool(), cupy.get_default_pinned_memory_pool()
    before = pool.used_bytes()
    array = cupy.empty(16 * SIZE, "u1")
    assert pool.used_bytes() == before + array.nbytes <= pool.total_bytes()
    del array
    cupyx.empty_pinned(16 * SIZE, "u1")
    assert pool.used_bytes() == before and pool.free_bytes() >= 16 * SIZE
    pool.free_all_blocks()
    pinned.free_all_blocks()
    assert warmpool.stats().reserved_bytes < 8 * SIZE
    assert warmpool.stats(pinned=True).reserved_bytes < 8 * SIZE


def test_cupys_limits_hold():
    code = """
        import cupy, pytest, warmpool
        warmpool.cupy.install()
        pool = cupy.get_default_memory_pool()
        assert pool.get_limit() == 64 << 20
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="CuPy's limit"):
            cupy.empty(65 << 20, "u1")
        pool.set_limit(fraction=0.01)
        assert pool.get_limit() == int(0.01 * cupy.cuda.runtime.memGetInfo()[1])
        cupy.empty(65 << 20, "u1")
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            cupy.empty(pool.get_limit() + 1, "u1")
        with pytest.raises(ValueError, match="out of range"):
            pool.set_limit(-1)
    """
    run(code, CUPY_GPU_MEMORY_LIMIT=str(64 * MIB))


def test_libraries_with_workspaces_give_numpys_results():
    host = numpy.random.default_rng(0).random((256, 256))
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.asarray(host)
        numpy.testing.assert_array_equal(cupy.sort(array).get(), numpy.sort(host))
        numpy.testing.assert_allclose((array @ array).get(), host @ host)
        numpy.testing.assert_allclose(cupy.fft.fft2(array).get(), numpy.fft.fft2(host), atol=1e-8)
        assert cupy.empty(0).get().size == 0


def test_an_array_is_not_reused_while_its_dropped_stream_reads_it():
    cupy.full(SIZE, 2, "u1")  # Compiles the kernel.
    with cupy.cuda.Stream(non_blocking=True):
        source = cupy.full(SIZE, 1, "u1")
        result = copy_late(source)
    del source
    with cupy.cuda.Stream(non_blocking=True):
        later = [cupy.full(SIZE, 2, "u1") for _ in range(4)]
    cupy.cuda.Device().synchronize()
    assert (values(result), values(later[0])) == ({1}, {2})


def test_a_graph_keeps_its_temporaries():
    with cupy.cuda.Stream(non_blocking=True) as stream:
        source = cupy.full(MIB, 1, "u1")
        (source + source) + source
        stream.begin_capture()
        result = (source + source) + source
        graph = stream.end_capture()
        warmpool.trim()
        bystander = cupy.full(MIB, 9, "u1")
        graph.launch(stream)
        assert (values(result), values(bystander)) == ({3}, {9})


@pytest.mark.parametrize("names_stream", [False, True])
def test_a_pinned_array_may_be_dropped_while_a_copy_reads_it(names_stream):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        target = cupy.empty(MIB, "u1")
        host = warmpool.pinned_empty(MIB, "u1", stream=stream if names_stream else None)
        host[:] = 1
        copy_late(target)
        target.data.copy_from_host_async(host.ctypes.data, MIB, stream)
        del host
        assert stream.done != names_stream
        warmpool.pinned_empty(MIB, "u1")[:] = 2
        assert values(target) == {1}


def test_out_of_memory_can_be_caught():
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="warmpool: cannot"):
        cupy.empty(1 << 39, "u1")
    assert int(cupy.arange(5).sum()) == 10


def test_a_late_install_fails():
    run("""
        import cupy, pytest, warmpool
        early = cupy.empty(100)
        with pytest.raises(warmpool.Error, match="before making the first array"):
            warmpool.cupy.install()
    """)

"""Numba on the pool."""

import gc
import pickle

import numpy
from kernels_in_numba import plus_one
from numba import cuda
from programs import MIB, bytes_by_tag, run

import warmpool

warmpool.numba.install()


def test_arrays_are_tagged_blocks_of_the_pool():
    array = cuda.device_array(MIB, "u1")
    assert bytes_by_tag() == {"numba": array.nbytes}
    del array
    gc.collect()
    assert bytes_by_tag() == {}


def test_streams_may_drop_arrays_that_kernels_still_use():
    streams = [cuda.stream() for _ in range(3)]
    arrays = [cuda.to_device(numpy.full(4 * MIB, 1000 * index)) for index in range(3)]
    for _ in range(100):
        arrays = [plus_one(array, stream) for array, stream in zip(arrays, streams, strict=True)]
    cuda.synchronize()
    for index, array in enumerate(arrays):
        assert (array.copy_to_host() == 1000 * index + 100).all()
    assert (
        warmpool.stats().peak_reserved_bytes < cuda.current_context().get_memory_info().total / 10
    )


def test_another_process_opens_an_ipc_handle():
    view = cuda.to_device(numpy.arange(MIB))[5:]
    cuda.synchronize()
    run(f"""
        import numpy, pickle
        with pickle.loads({pickle.dumps(view.get_ipc_handle())}) as array:
            assert (array.copy_to_host() == numpy.arange(5, {MIB})).all()
    """)


def test_whole_blocks_have_ipc_handles():
    code = """
        import warmpool
        from numba import cuda
        array = cuda.device_array(1 << 20)
        array.get_ipc_handle()
        assert warmpool.stats().live_blocks == 1
    """
    run(code, NUMBA_CUDA_MEMORY_MANAGER="warmpool.numba", WARMPOOL_BACKING="whole")

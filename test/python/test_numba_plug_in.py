"""Numba itself on the simulated driver, each time in a new process."""

import importlib.util

import pytest
from programs import run

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("numba_cuda"), reason="needs Numba")


def test_arrays_are_blocks_that_any_stream_may_have_used():
    code = """
        import gc, numpy, programs, pytest, simulated, warmpool
        from numba import cuda
        simulated.start_numba()
        warmpool.numba.install()
        view = cuda.to_device(numpy.arange(1024))[5:8]
        assert programs.bytes_by_tag() == {"numba": 8192}
        assert list(view.copy_to_host()) == [5, 6, 7]
        with pytest.raises(warmpool.OutOfMemoryError):
            cuda.device_array(1 << 36)
        del view
        gc.collect()
        assert programs.bytes_by_tag() == {}

        for stream in [simulated.Stream() for _ in range(3)]:
            array = cuda.device_array(1 << 20)
            stream.use(array.__cuda_array_interface__["data"][0], array.nbytes)
            del array
            assert stream.is_busy()
        assert simulated.take_violations() == ""
        free, total = cuda.current_context().get_memory_info()
        assert total - free < 8 << 20

        array = cuda.device_array(1 << 20)
        cuda.current_context().memory_manager.reset()
        assert warmpool.stats().live_blocks == 0
    """
    run(code, NUMBA_CUDA_MEMORY_MANAGER="warmpool.numba")


def test_another_process_opens_the_ipc_handle_of_a_view_that_crosses_pages():
    code = """
        import numpy, pickle, programs, simulated
        from numba import cuda
        simulated.start_numba()
        view = cuda.to_device(numpy.arange(1 << 20))[5:]
        programs.run(f'''
            import numpy, pickle, simulated
            simulated.start_numba()
            handle = pickle.loads({pickle.dumps(view.get_ipc_handle())})
            for _ in range(2):
                with handle as array:
                    assert (array.copy_to_host() == numpy.arange(5, 1 << 20)).all()
        ''', NUMBA_CUDA_MEMORY_MANAGER="default")
    """
    run(code, NUMBA_CUDA_MEMORY_MANAGER="warmpool.numba")


def test_a_late_install_fails():
    run("""
        import pytest, simulated, warmpool
        simulated.start_numba()
        with pytest.raises(warmpool.Error, match="already has a context"):
            warmpool.numba.install()
    """)

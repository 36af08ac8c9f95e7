"""The frameworks in one process."""

import cupy
import numpy
import pytest
import tensors
import torch
from arrays import copy_late, values
from kernels_in_numba import plus_one
from numba import cuda
from programs import GIB, MIB, bytes_by_tag
from tensors import SIZE

import warmpool

warmpool.torch.install()
warmpool.cupy.install()
warmpool.numba.install()


def test_each_framework_reuses_the_others_memory():
    # More than the unfenced budget, up to which Numba's frees may wait while the pool grows.
    size = torch.cuda.mem_get_info()[1] * 8 // 100
    for allocate in (
        tensors.empty,
        lambda n: cupy.empty(n, "u1"),
        lambda n: cuda.device_array(n, "u1"),
    ):
        allocate(size)
        torch.cuda.synchronize()
    tensors.empty(size)
    assert warmpool.stats().peak_reserved_bytes < size + GIB


def test_one_array_passes_through_all_three():
    tensor = torch.arange(1024, device="cuda")
    array = cupy.from_dlpack(tensor) + 1
    result = plus_one(cuda.as_cuda_array(array))
    assert (result.copy_to_host() == numpy.arange(1024) + 2).all()
    assert {"torch", "cupy", "numba"} <= set(bytes_by_tag())


def test_a_tensor_is_not_reused_while_cupy_reads_it_on_another_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        other, tensor = tensors.filled(2), tensors.filled(1)
        with cupy.cuda.Stream(non_blocking=True):
            result = copy_late(cupy.from_dlpack(tensor))
        address = tensor.data_ptr()
        del tensor
        later = [tensors.empty().copy_(other) for _ in range(4)]
    assert address not in [tensor.data_ptr() for tensor in later]
    torch.cuda.synchronize()
    assert values(result) == {1}


def test_an_array_is_not_reused_while_pytorch_reads_it_on_another_stream():
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.full(SIZE, 1, "u1")
        with torch.cuda.stream(torch.cuda.Stream()):
            borrowed = torch.from_dlpack(array)
            tensors.stall()
            result = borrowed.clone()
        address = array.data.ptr
        del array, borrowed
        later = [cupy.full(SIZE, 2, "u1") for _ in range(4)]
    assert address not in [array.data.ptr for array in later]
    torch.cuda.synchronize()
    assert tensors.values(result) == {1}


def to_cupy(stream):
    with stream:
        return cupy.from_dlpack(torch.full((8 << 20,), 1.0, device="cuda"))[:256] + 1


def to_pytorch(stream):
    array = cupy.ones(8 << 20, "f4")
    with torch.cuda.stream(stream):
        return torch.from_dlpack(array)[:256] + 1


def on_external_stream(stream):
    with cupy.cuda.Stream.from_external(stream):
        return cupy.ones(8 << 20, "f4")


def on_cupys_stream(stream):
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        return torch.ones(8 << 20, device="cuda")


def new_cupy_stream():
    return cupy.cuda.Stream(non_blocking=True)


@pytest.mark.parametrize(
    ("step", "new_stream"),
    [
        (to_cupy, new_cupy_stream),
        (lambda unused: to_cupy(new_cupy_stream()), new_cupy_stream),
        (to_pytorch, torch.cuda.Stream),
        (on_external_stream, torch.cuda.Stream),
        (on_cupys_stream, new_cupy_stream),
    ],
    ids=["to CuPy", "to a new stream each time", "to PyTorch", "CuPy guest", "PyTorch guest"],
)
def test_passing_arrays_between_streams_keeps_the_bound_and_never_waits_for_the_device(
    step, new_stream
):
    stream = new_stream()
    step(stream)
    torch.cuda.synchronize()
    warmpool.trim()
    before = warmpool.stats()
    for _ in range(100):
        step(stream)
        torch.cuda.synchronize()
    after = warmpool.stats()
    assert after.context_waits == before.context_waits
    assert after.reserved_bytes - before.reserved_bytes <= 128 * MIB

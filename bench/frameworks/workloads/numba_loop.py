"""Numba kernels that each write a new array of 32 MiB."""

import time
from typing import Any

import numpy
from numba import cuda

from workloads import Round, Rounds

LENGTH, STEPS = 8 << 20, 256

# NumPy 2.5 has dropped this name, which numba-cuda still looks up at its first compilation.
vars(numpy).setdefault("row_stack", numpy.vstack)


def add_one(source: Any, target: Any) -> None:
    index = cuda.grid(1)
    target[index] = source[index] + 1


def temporaries() -> Rounds:
    kernel = cuda.jit(add_one)[LENGTH // 256, 256]
    array = cuda.to_device(numpy.zeros(LENGTH, "i4"))
    while True:
        start = time.perf_counter()
        for _ in range(STEPS):
            source, array = array, cuda.device_array(LENGTH, "i4")
            kernel(source, array)
        cuda.synchronize()
        step_seconds = (time.perf_counter() - start) / STEPS
        yield Round(step_seconds, array[-4:].copy_to_host().tolist())

"""Tensors that CuPy takes by DLPack, on a stream of its own."""

import time

import cupy
import torch

from workloads import Round, Rounds

STEPS = 256  # Of 32 MiB each, which together exceed the pool's default `unfenced-budget`.
UNRELATED_CYCLES = 150_000_000  # About 80 ms, several times as long as the steps take.


def to_cupy() -> Rounds:
    """Each round runs the loop twice: alone for its time, and then beside an unrelated kernel."""
    unrelated = torch.cuda.Stream()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        total = cupy.zeros(256, "f4")

        def run_steps() -> list[float]:
            seconds = []
            for _ in range(STEPS):
                start = time.perf_counter()
                array = cupy.from_dlpack(torch.full((8 << 20,), 1.0, device="cuda"))
                cupy.add(total, array[-256:], out=total)
                del array
                seconds.append(time.perf_counter() - start)
            stream.synchronize()
            return seconds

        while True:
            start = time.perf_counter()
            run_steps()
            step_seconds = (time.perf_counter() - start) / STEPS
            with torch.cuda.stream(unrelated):
                torch.cuda._sleep(UNRELATED_CYCLES)
            longest = max(run_steps())
            stalled = unrelated.query()
            unrelated.synchronize()
            notes = {"longest_step_ms": longest * 1e3, "rounds_that_stalled": float(stalled)}
            yield Round(step_seconds, float(total.get().sum()), notes)

"""CuPy's operations, each of which allocates its result."""

import random
import time

import cupy

from workloads import Round, Rounds, rounds_of

SMALL_OPERATIONS = 2000


def small() -> Rounds:
    """A step is one addition of 1,024 numbers."""
    ones = cupy.ones(1024, "i4")
    while True:
        total = ones
        start = time.perf_counter()
        for _ in range(SMALL_OPERATIONS):
            total = total + ones
        result = int(total.get().sum())
        yield Round((time.perf_counter() - start) / SMALL_OPERATIONS, result)


def large() -> Rounds:
    """A step hashes, sorts and filters an array of 16 to 256 MiB."""
    lengths = random.Random(0)

    def step() -> list[int]:
        keys = cupy.arange(lengths.randint(4 << 20, 64 << 20), dtype="u4") * 747796405
        ordered = cupy.sort(keys ^ (keys >> 15))
        gaps = ordered[1:] - ordered[:-1]
        return list(ordered[1:][gaps > 64][-4:].get().tolist())

    yield from rounds_of(4, step)

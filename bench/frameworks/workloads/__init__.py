"""A workload is a generator of rounds, which gives the same results on every allocator.

Its first round is not measured, so that is where it builds its model and compiles its kernels.
"""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

DEVICE = "cuda"


@dataclass
class Round:
    step_seconds: float
    result: object
    notes: dict[str, float] = field(default_factory=dict)


Rounds = Generator[Round, None, None]


def rounds_of(steps: int, step: Callable[[], object]) -> Rounds:
    """Each `step` must read its result from the device, so that its time includes its kernels."""
    while True:
        start = time.perf_counter()
        results = [step() for _ in range(steps)]
        yield Round((time.perf_counter() - start) / steps, results)

"""PyTorch's calls that get memory from the driver or give it back."""

import sys
import time

import torch

from workloads import DEVICE, Round, Rounds

MIB = 1 << 20


def empty_cache() -> Rounds:
    """A step is the call alone, after a tensor of 2 GiB has been dropped."""
    while True:
        start = time.perf_counter()
        tensor = torch.ones(2048 * MIB, dtype=torch.uint8, device=DEVICE)
        result = int(tensor[-1])
        del tensor
        dropped = time.perf_counter()
        torch.cuda.empty_cache()
        step_seconds = time.perf_counter() - dropped
        notes = {"fill_ms": (dropped - start) * 1e3, "left_mib": torch.cuda.memory_reserved() / MIB}
        yield Round(step_seconds, result, notes)


def peak_pinned_bytes() -> int:
    """The larger of PyTorch's and the pool's figure, since either may have pinned the memory."""
    peaks = [torch.cuda.host_memory_stats().get("allocated_bytes.peak", 0)]
    if warmpool := sys.modules.get("warmpool"):
        peaks.append(warmpool.stats(0, pinned=True).peak_reserved_bytes)
    return int(max(peaks))


def pin_memory() -> Rounds:
    """A step pins 130 MiB and copies them to the device."""
    pageable = torch.ones(130 * MIB, dtype=torch.uint8)
    while True:
        start = time.perf_counter()
        result = int(pageable.pin_memory().to(DEVICE, non_blocking=True)[-1])
        step_seconds = time.perf_counter() - start
        yield Round(step_seconds, result, {"pinned_mib": peak_pinned_bytes() / MIB})

"""Runs a round of one workload at each line of input, and answers each with a line of JSON.

worker.py MODULE.FUNCTION own|warmpool FRAMEWORK...
"""

import contextlib
import dataclasses
import faulthandler
import gc
import importlib
import json
import sys
from typing import Any

COUNTS = ("context_waits", "driver_allocations", "driver_frees", "page_moves", "fences")


def start_measuring(frameworks: list[str]) -> None:
    """Forgets the memory that making the weights and compiling took."""
    gc.collect()
    gc.freeze()  # A full collection of the imported modules would take as long as a round.
    if "torch" in frameworks:
        import torch

        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def memory_figures(frameworks: list[str], pooled: bool) -> dict[str, Any]:
    """Numba has no figure for what it holds without the pool."""
    reserved, live, counts = None, None, {}
    if pooled:
        import warmpool

        stats = warmpool.stats(0)
        reserved, counts = stats.peak_reserved_bytes, {c: getattr(stats, c) for c in COUNTS}
    if "torch" in frameworks:
        import torch

        figures = torch.cuda.memory_stats()
        reserved, live = figures["reserved_bytes.all.peak"], figures["requested_bytes.all.peak"]
    if "cupy" in frameworks and not pooled:
        import cupy

        reserved = (reserved or 0) + cupy.get_default_memory_pool().total_bytes()
    return {"peak_reserved_bytes": reserved, "peak_live_bytes": live, "pool_counts": counts}


def main() -> None:
    faulthandler.enable()
    workload, allocator, *frameworks = sys.argv[1:]
    module, function = workload.split(".")
    pooled = allocator == "warmpool"
    rounds = getattr(importlib.import_module(f"workloads.{module}"), function)()
    if pooled:
        for framework in frameworks:
            importlib.import_module(f"warmpool.{framework}").install()
    with contextlib.closing(rounds):
        next(rounds)
        start_measuring(frameworks)
        print("{}", flush=True)
        for _ in sys.stdin:
            answer = dataclasses.asdict(next(rounds)) | memory_figures(frameworks, pooled)
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()

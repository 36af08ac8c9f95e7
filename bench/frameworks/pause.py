#!/usr/bin/env python3
"""Times the pause and resume of a region of PyTorch tensors, and checks the targets.

It needs the GPU to itself, and host memory for the region's contents and 4 GiB more. The exit
status is 1 if a tensor or a graph's result has changed. A missed target does not change it.
"""

import argparse
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

import warmpool

MIB, GIB = 1 << 20, 1 << 30
DROPPED_SECONDS_FOR_40_GIB = 0.150
KEPT_OVER_COPIES = 1.2
COPIED_AT_ONCE = 4 * GIB


@dataclass
class Result:
    """Each time is that of a pause and a resume together, in seconds."""

    tensors: int
    live_bytes: int
    reserved_bytes: int
    given_back_bytes: int
    dropped: list[float]
    kept: list[float]
    two_copies: list[float]
    unchanged: bool


def cache_sizes(total: int) -> list[int]:
    return [min(GIB, total - at) for at in range(0, total, GIB)]


def model_sizes(total: int) -> list[int]:
    generator = random.Random(1)
    sizes = []
    while total > 0:
        weight = min(generator.randrange(10 * MIB, 100 * MIB, 1024), total)
        sizes += [weight, 8192]
        total -= weight + 8192
    return sizes


LAYOUTS = {"cache": cache_sizes, "model": model_sizes}


def seconds(work: Callable[[], None]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def copy_there_and_back(host: torch.Tensor, device: torch.Tensor, total: int) -> None:
    for to, source in ((host, device), (device, host)):
        for at in range(0, total, len(host)):
            size = min(len(host), total - at)
            to[:size].copy_(source[:size], non_blocking=True)


class Workload:
    """Tensors in a region, and a graph that is captured in it and reads the first and the last."""

    def __init__(self, name: str, sizes: list[int]) -> None:
        self.name = name
        self.graph = torch.cuda.CUDAGraph()
        with warmpool.region(name):
            self.tensors = [torch.empty(size, dtype=torch.uint8, device="cuda") for size in sizes]
        self.fill()
        self.expected = self.compute().cpu()
        with warmpool.region(name), torch.cuda.graph(self.graph):
            self.output = self.compute()

    def compute(self) -> torch.Tensor:
        return (self.tensors[0][:1024].float() * 3 + self.tensors[-1][-1024:]).sqrt()

    def fill(self) -> None:
        for number, tensor in enumerate(self.tensors):
            tensor.fill_(number % 255 + 1)

    def is_unchanged(self) -> bool:
        self.output.zero_()
        self.graph.replay()
        return torch.equal(self.output.cpu(), self.expected) and all(
            int(tensor.min()) == int(tensor.max()) == number % 255 + 1
            for number, tensor in enumerate(self.tensors)
        )

    def pause_and_resume(self, keep_contents: bool) -> None:
        warmpool.pause(self.name, keep_contents=keep_contents)
        warmpool.resume(self.name)

    def bytes_given_back(self) -> int:
        before = torch.cuda.mem_get_info()[0]
        warmpool.pause(self.name, keep_contents=False)
        during = torch.cuda.mem_get_info()[0]
        warmpool.resume(self.name)
        return int(during - before)


def measure(name: str, total: int, rounds: int) -> Result:
    torch.cuda.empty_cache()
    before = warmpool.stats()
    work = Workload(name, LAYOUTS[name](total))
    built = warmpool.stats()
    dropped = [seconds(lambda: work.pause_and_resume(False)) for _ in range(rounds)]
    given_back = work.bytes_given_back()
    work.fill()
    unchanged = work.is_unchanged()

    host = torch.empty(min(COPIED_AT_ONCE, total), dtype=torch.uint8, pin_memory=True)
    device = torch.empty_like(host, device="cuda")
    kept, copies = [], []
    for _ in range(rounds + 1):
        kept.append(seconds(lambda: work.pause_and_resume(True)))
        copies.append(seconds(lambda: copy_there_and_back(host, device, total)))
    return Result(
        tensors=len(work.tensors),
        live_bytes=built.live_bytes - before.live_bytes,
        reserved_bytes=built.reserved_bytes - before.reserved_bytes,
        given_back_bytes=given_back,
        dropped=dropped,
        kept=kept,
        two_copies=copies,
        unchanged=unchanged and work.is_unchanged(),
    )


def describe(name: str, result: Result, total: int) -> str:
    def verdict(met: bool) -> str:
        return "met" if met else "MISSED"

    allowed = DROPPED_SECONDS_FOR_40_GIB * total / (40 * GIB)
    dropped = statistics.median(result.dropped)
    kept, copies = statistics.median(result.kept[1:]), statistics.median(result.two_copies[1:])
    return (
        f"{name}: {result.tensors} tensors, {result.live_bytes / MIB:,.0f} MiB live, "
        f"{result.reserved_bytes / MIB:,.0f} reserved, "
        f"{result.given_back_bytes / MIB:,.0f} given back\n"
        f"  dropped: {dropped * 1e3:,.0f} ms, the first time {result.dropped[0] * 1e3:,.0f}; "
        f"at most {allowed * 1e3:,.0f}: {verdict(max(dropped, result.dropped[0]) <= allowed)}\n"
        f"  kept: {kept * 1e3:,.0f} ms, the first time {result.kept[0] * 1e3:,.0f}; "
        f"{kept / copies:.2f} times two pinned copies of {copies * 1e3:,.0f} ms; "
        f"at most {KEPT_OVER_COPIES}: {verdict(kept <= KEPT_OVER_COPIES * copies)}\n"
        f"  the tensors and the graph's result are {'the same' if result.unchanged else 'WRONG'}"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=positive, default=40, help="the region's size")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--json", type=Path, help="a file for every round's figures")
    options = parser.parse_args()

    warmpool.torch.install()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    total = options.gib * GIB
    results = {}
    for name in LAYOUTS:
        results[name] = measure(name, total, options.rounds)
        print(describe(name, results[name], total), flush=True)
        warmpool.trim(pinned=True)
    if options.json:
        options.json.write_text(json.dumps({name: asdict(each) for name, each in results.items()}))
    return 0 if all(result.unchanged for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measures what WARMPOOL_STACKS costs a model whose kernels are shorter than their launches.

It needs the GPU to itself, and a Python that has warmpool and PyTorch. One process for each setting
stays alive, and they take turns, so that a drift in the machine's speed reaches all of them alike.
A second process without stacks shows how much two equal processes differ.
"""

import os
import statistics
import subprocess
import sys
import time

SETTINGS, ROUNDS, STEPS = ["off", "off", "on", "all"], 40, 5
# An activation has 1 MiB, so `on` samples nearly every block.
LAYERS, BATCH, LENGTH, WIDTH = 12, 8, 128, 512


def train() -> None:
    """Answers each line of input with the seconds that a step takes."""
    import torch

    import warmpool

    warmpool.torch.install()
    with torch.device("cuda"):
        layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 2 * WIDTH, batch_first=True)
        model = torch.nn.TransformerEncoder(layer, LAYERS).to(torch.bfloat16)
        inputs = torch.randn(BATCH, LENGTH, WIDTH, dtype=torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    for _ in sys.stdin:
        start = time.perf_counter()
        for _step in range(STEPS):
            model(inputs).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / STEPS, flush=True)


def step_seconds(child: "subprocess.Popen[str]") -> float:
    assert child.stdin is not None and child.stdout is not None
    print(file=child.stdin, flush=True)
    return float(child.stdout.readline())


def compare() -> None:
    children = [
        subprocess.Popen(
            [sys.executable, __file__, "train"],
            env=os.environ | {"WARMPOOL_STACKS": setting},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for setting in SETTINGS
    ]
    rounds = [[step_seconds(child) for child in children] for _ in range(3 + ROUNDS)][3:]
    for index, setting in enumerate(SETTINGS):
        seconds = statistics.median(times[index] for times in rounds)
        ratio = statistics.median(times[index] / times[0] for times in rounds)
        print(f"WARMPOOL_STACKS={setting:3}  {1e3 * seconds:6.2f} ms a step  {ratio - 1:+.1%}")
        children[index].communicate()


if __name__ == "__main__":
    train() if sys.argv[1:] == ["train"] else compare()

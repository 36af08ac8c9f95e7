"""The parts that run a program from start to end, and check what it did."""

import json
import math
import subprocess
import sys
from pathlib import Path

from children import HERE, Figures, Start

TORCHRUN = ["-m", "torch.distributed.run", "--nnodes", "1", "--nproc-per-node", "1"]
TORCHRUN += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
TORCHRUN += ["--local-addr", "127.0.0.1"]


def turns(start: Start, folder: Path) -> Figures:
    figures: Figures = {
        name: start(f"turns-{name}", str(HERE / "turns.py"), name).last_answer()
        for name in ("warmpool", "own")
    }
    own = "run too" if figures["own"]["completes"] else "fail"
    target = f"PyTorch and CuPy take turns with 50 GiB; their own allocators {own}"
    return figures | {"targets": {target: figures["warmpool"]["completes"]}}


def data_parallel(start: Start, folder: Path) -> Figures:
    recorded, converted = folder / "ddp_train.trace", folder / "ddp_train.csv"
    recorded.unlink(missing_ok=True)
    job, loopback = [*TORCHRUN, str(HERE / "data_parallel.py")], {"NCCL_SOCKET_IFNAME": "lo"}
    pooled = start("ddp-warmpool", *job, "warmpool", WARMPOOL_RECORD=str(recorded), **loopback)
    plain = start("ddp-pytorch", *job, str(converted), **loopback)
    figures: Figures = {"warmpool": pooled.last_answer(), "pytorch": plain.last_answer()}
    ours, theirs = figures["warmpool"]["losses"], figures["pytorch"]["losses"]
    # The inputs are random, so even a whole corrupt batch moves a loss only by about 1e-4.
    same = ours == theirs and all(map(math.isfinite, ours))
    targets = {"DDP and the DataLoader run, with the same losses as without the pool": same}
    for trace in (recorded, converted):
        command = [
            sys.executable,
            "-m",
            "warmpool",
            "replay",
            "--json",
            "--passes",
            "2",
            str(trace),
        ]
        replay = figures[trace.name] = json.loads(subprocess.check_output(command))
        targets[f"{trace.name} has several streams: {replay['streams']}"] = replay["streams"] > 1
    return figures | {"targets": targets}


WHOLE_RUNS = {part.__name__: part for part in (turns, data_parallel)}

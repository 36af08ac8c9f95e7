"""PyTorch and CuPy take turns with 50 GiB each, on their own streams. Nobody empties a cache.

turns.py [warmpool]
"""

import json
import sys
import time

import cupy
import torch

import warmpool

MIB, ROUNDS = 1 << 20, 3
ROOM = 80_000 * MIB  # What an 80 GB card leaves free.

# On a larger card both would fit at once, so the rest of it is taken first.
if (spare := cupy.cuda.runtime.memGetInfo()[0] - ROOM) > 1024 * MIB:
    cupy.cuda.runtime.malloc(spare)

if "warmpool" in sys.argv:
    warmpool.torch.install()
    warmpool.cupy.install()
torch_stream, cupy_stream = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)


def torch_turn(value: int) -> bool:
    with torch.cuda.stream(torch_stream):
        parts = [
            torch.full((512 * MIB,), value, dtype=torch.uint8, device="cuda") for _ in range(100)
        ]
        return all(int(part.min()) == int(part.max()) == value for part in parts)


def cupy_turn(value: int) -> bool:
    with cupy_stream:
        parts = [cupy.full(1280 * MIB, value, "u1") for _ in range(40)]
        return all(int(part.min()) == int(part.max()) == value for part in parts)


seconds, right, error = [], True, None
try:
    for index, turn in enumerate([torch_turn, cupy_turn] * ROUNDS):
        start = time.perf_counter()
        right &= turn(index + 1)
        seconds.append(time.perf_counter() - start)
except (MemoryError, torch.OutOfMemoryError) as shortage:
    error = str(shortage)
answer = {
    "completes": right and error is None,
    "error": error,
    "turn_seconds": seconds,
    "peak_reserved_bytes": warmpool.stats(0).peak_reserved_bytes,
}
print(json.dumps(answer))

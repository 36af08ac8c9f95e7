"""Times unchanged programs without and with the preload. Flags take the place of allocators."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .launch import Finished, Flags, Launcher
from .results import BenchError, Figures, Results

FAMILY = "preload"
PLAIN, DEFAULT = "plain", "warmpool run"
VARIABLE = "warmpool by LD_PRELOAD"
DEFERRED = f"{DEFAULT} --free deferred"


def _own_clock(done: Finished) -> tuple[float, object]:
    said = json.loads(done.stdout)
    return said["ms"], said["output"]


def _radar_clock(done: Finished) -> tuple[float, object]:
    # It fails unless every frame's detections are right, so the count is all there is to compare.
    (said,) = json.loads(done.stdout)
    return 1000 * said["frames"] / said["frames_per_second"], said["frames"]


def _whole_process(done: Finished) -> tuple[float, object]:
    return done.ms, done.stdout


@dataclass(frozen=True)
class Workload:
    cell: str
    program: str | None  # One that is built. Without it, the arguments are the whole command.
    runs: int
    read: Callable[[Finished], tuple[float, object]]  # The time in ms, and the output.
    arguments: tuple[str, ...] = ()
    ways: tuple[str, ...] = (DEFAULT,)

    def flags(self, way: str) -> Flags:
        return None if way in (PLAIN, VARIABLE) else tuple(way.removeprefix(DEFAULT).split())


WORKLOADS = (
    Workload("preload/frames", "bench-preload-frames", 5, _own_clock),
    Workload("preload/sort", "bench-preload-sort", 3, _own_clock),
    Workload("preload/pinned", "bench-preload-pinned", 3, _own_clock),
    *(
        Workload(f"preload/{way}", "bench-preload-one_block", 3, _own_clock, (way,))
        for way in ("async", "managed", "managed-host")
    ),
    Workload(
        "preload/radar",
        "radar-plain",
        3,
        _radar_clock,
        ("--json", "--frames", "300"),
        (DEFAULT, DEFERRED),
    ),
    Workload("preload/once", "bench-preload-once", 51, _whole_process),
    Workload("preload/no-cuda", None, 201, _whole_process, ("/bin/true",), (DEFAULT, VARIABLE)),
)


def _figures(workload: Workload, runs: list[Finished], expected: object) -> Figures:
    times, outputs = zip(*map(workload.read, runs), strict=True)
    for output in outputs:
        if output != expected:
            raise BenchError(f"its output is {output!r}, but {expected!r} in the first plain run")
    return {
        "ms": median(times),
        "least_ms": min(times),
        "most_ms": max(times),
        "process_ms": median(done.ms for done in runs),
    }


def measure(workload: Workload, folder: Path, launcher: Launcher, results: Results) -> None:
    command = [*([str(folder / workload.program)] if workload.program else []), *workload.arguments]
    runs: dict[str, list[Finished]] = {way: [] for way in (PLAIN, *workload.ways)}

    def give_up(way: str, error: Exception) -> None:
        results.failures.setdefault(workload.cell, {})[way] = str(error)
        del runs[way]

    for turn in range(workload.runs):
        # The order alternates, since a process pays for the end of the one before it.
        for way in list(runs)[:: -1 if turn % 2 else 1]:
            flags = workload.flags(way)
            try:
                runs[way].append(launcher.run(command, flags, way == VARIABLE))
            except BenchError as error:
                give_up(way, error)
                if way == PLAIN:
                    return
    for way in list(runs):
        try:
            expected = workload.read(runs.get(PLAIN, runs[way])[0])[1]
            results.figures[workload.cell][way] = _figures(workload, runs[way], expected)
        except (BenchError, ValueError) as error:
            give_up(way, error)

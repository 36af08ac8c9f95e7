#!/usr/bin/env python3
"""Runs PyTorch, CuPy and Numba on the pool and on their own allocators, and checks the targets.

It needs the GPU to itself, and a Python that has warmpool, PyTorch, transformers, CuPy and
numba-cuda. The exit status is 1 if a part fails, and 2 if it cannot run. A missed target does not
change it.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from children import PATIENCE_SECONDS, Figures, children
from job_figures import job_figures
from jobs import JOBS
from paired_rounds import Contest, Run
from result_table import print_results
from whole_runs import WHOLE_RUNS

# It has the least to import, so it is also the process that compiles the adapter for the others.
DESCRIBE = """
import json, torch, warmpool
warmpool.torch.install()
gpu = torch.cuda.get_device_properties(0)
print(json.dumps({"gpu": gpu.name, "gpu_bytes": gpu.total_memory, "torch": torch.__version__}))
"""


class Results:
    """The parts' figures. The file is rewritten after each, so an interrupted run leaves some."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.machine: Figures = {}
        self.parts: dict[str, Figures] = {}
        self._runs: dict[str, list[Run]] = {}

    def record_job(self, name: str, contest: Contest, seconds: float) -> None:
        def with_earlier_runs() -> Figures:
            runs = self._runs.setdefault(name, [])
            runs.append(contest.run(seconds))
            return job_figures(JOBS[name], runs)

        self.record(name, with_earlier_runs)

    def has_failed(self, name: str) -> bool:
        return "failure" in self.parts.get(name, {})

    def record(self, name: str, run: Callable[[], Figures]) -> None:
        try:
            figures = run()
        except (OSError, subprocess.SubprocessError) as error:
            figures = {"failure": str(error), "targets": {}}
            print(f"{name} FAILED: {error}", flush=True)
        self.parts[name] = figures
        self._path.write_text(json.dumps({"machine": self.machine} | self.parts) + "\n")


def run_jobs(names: list[str], seconds: float, logs: Path, results: Results) -> None:
    """All workers get ready side by side. Then each job has the machine to itself."""
    began = time.monotonic()
    with children(logs) as start:
        describer = start("describe", "-c", DESCRIBE)
        contests = {name: Contest(name, JOBS[name], start) for name in names}
        results.machine = describer.last_answer()
        for contest in contests.values():
            contest.wait_until_ready(began + PATIENCE_SECONDS)
        print(f"the workers were ready after {time.monotonic() - began:.0f} s", flush=True)
        for name, contest in contests.items():
            results.record_job(name, contest, seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build-bench/frameworks"))
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*JOBS, *WHOLE_RUNS],
        default=list(JOBS),
        metavar="PART",
        help=f"of {', '.join(JOBS)}; and {', '.join(WHOLE_RUNS)}, which run only when named",
    )
    parser.add_argument(
        "--seconds", type=float, default=4, help="how long a job's timed rounds go on (default: 4)"
    )
    parser.add_argument(
        "--runs", type=int, default=5, help="how often each job runs in new processes (default: 5)"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if os.getenv("WARMPOOL_DRIVER", "cuda") != "cuda":
        parser.error("WARMPOOL_DRIVER must be unset: only the real driver's timings count")
    if os.getenv("WARMPOOL_PYTHON"):
        parser.error("WARMPOOL_PYTHON must be unset: it would put the baselines on the pool too")
    folder = options.out.resolve()
    logs = folder / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    results = Results(folder / "frameworks.json")
    try:
        for _ in range(options.runs):
            names = [name for name in JOBS if name in options.only and not results.has_failed(name)]
            run_jobs(names, options.seconds, logs, results)
            if not names:  # That run has only described the machine.
                break
    except (OSError, subprocess.SubprocessError) as error:
        parser.exit(2, f"cannot run: {error}\n")
    for name, part in WHOLE_RUNS.items():
        if name in options.only:
            with children(logs) as start:
                results.record(name, functools.partial(part, start, folder))
    print_results(results.machine, results.parts)
    return int(any(map(results.has_failed, results.parts)))


if __name__ == "__main__":
    sys.exit(main())

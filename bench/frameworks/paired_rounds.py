"""One job's workers take turns round by round, so a drift of the machine touches all alike."""

import itertools
import math
import statistics
import time

from children import HERE, Figures, Start
from jobs import VARIANTS, Job

WARM_ROUNDS, FEWEST_ROUNDS = 2, 12

# With these, every worker of a job runs the same kernels and gives the same bits.
VARIABLES = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "PYTHONHASHSEED": "0",
    "TORCHINDUCTOR_DETERMINISTIC": "1",
    # Dozens of workers start at once, so none gets threads or processes to help it.
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "NCCL_SOCKET_IFNAME": "lo",
}


def median_interval(values: list[float]) -> tuple[float, float]:
    """The two of the values between which the true median lies, with about 95% confidence."""
    ordered = sorted(values)
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))))
    return ordered[outside], ordered[-1 - outside]


def summarize(rounds: dict[str, list[Figures]]) -> Figures:
    def ratios(name: str, baseline: str) -> list[float]:
        pairs = list(zip(rounds[name], rounds[baseline], strict=True))[WARM_ROUNDS:]
        return [ours["step_seconds"] / theirs["step_seconds"] for ours, theirs in pairs]

    baselines = [name for name in rounds if not VARIANTS[name].pooled]
    faster = min(baselines, key=lambda name: statistics.median(ratios(name, "own")))
    variants: Figures = {}
    for name, own in rounds.items():
        timed, last = own[WARM_ROUNDS:], own[-1]
        variants[name] = {
            "same_results": [r["result"] for r in own] == [r["result"] for r in rounds["own"]],
            "step_seconds": statistics.median(r["step_seconds"] for r in timed),
            "step_time_ratio": statistics.median(ratios(name, faster)),
            "step_time_ratio_interval": median_interval(ratios(name, faster)),
            "timed_rounds": len(timed),
            "peak_reserved_bytes": last["peak_reserved_bytes"],
            "peak_live_bytes": last["peak_live_bytes"],
            "pool_counts": {
                count: value - own[WARM_ROUNDS - 1]["pool_counts"][count]
                for count, value in last["pool_counts"].items()
            },
            "notes": {
                note: statistics.fmean(r["notes"][note] for r in timed) for note in last["notes"]
            },
            "rounds": own,
        }
    return variants


class Contest:
    def __init__(self, name: str, job: Job, start: Start) -> None:
        self._job = job
        self._failure: ChildProcessError | None = None
        self._workers = {
            variant: start(
                f"{name}-{variant}",
                str(HERE / "worker.py"),
                job.workload,
                "warmpool" if VARIANTS[variant].pooled else "own",
                *job.frameworks,
                **VARIABLES,
                **VARIANTS[variant].variables,
            )
            for variant in job.variants
        }

    def wait_until_ready(self, deadline: float) -> None:
        """Leaves no worker busy. A failure is kept for `run` to raise."""
        try:
            for worker in self._workers.values():
                worker.answer(max(1, deadline - time.monotonic()))
        except ChildProcessError as error:
            self._failure = error
            self._stop()

    def run(self, seconds: float) -> Figures:
        if self._failure is not None:
            raise self._failure
        try:
            variants = summarize(self._take_turns(seconds))
            for worker in self._workers.values():
                worker.hang_up()
            for worker in self._workers.values():
                worker.finish()
        finally:
            self._stop()
        different = [name for name, figures in variants.items() if not figures["same_results"]]
        targets = {" but not from ".join(["the same results", *different]): not different}
        for target in self._job.targets:
            targets |= target(variants)
        return {"variants": variants, "targets": targets}

    def _take_turns(self, seconds: float) -> dict[str, list[Figures]]:
        names = list(self._workers)
        rounds: dict[str, list[Figures]] = {name: [] for name in names}
        rotations = [names[first:] + names[:first] for first in range(len(names))]
        orders = itertools.cycle(rotations + [order[::-1] for order in rotations])

        def play(count: int) -> None:
            for order in itertools.islice(orders, count):
                for name in order:
                    rounds[name].append(self._workers[name].ask())

        play(WARM_ROUNDS)
        end = time.monotonic() + seconds
        play(FEWEST_ROUNDS)
        while time.monotonic() < end:
            play(len(names))
        return rounds

    def _stop(self) -> None:
        for worker in self._workers.values():
            worker.stop()

"""One job's workers take turns round by round, so a drift of the machine touches all alike."""

import itertools
import time

from children import HERE, Figures, Start
from jobs import VARIANTS, Job

WARM_ROUNDS, FEWEST_ROUNDS = 2, 12

Run = dict[str, list[Figures]]  # The rounds of each variant.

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


class Contest:
    def __init__(self, name: str, job: Job, start: Start) -> None:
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

    def run(self, seconds: float) -> Run:
        if self._failure is not None:
            raise self._failure
        try:
            rounds = self._take_turns(seconds)
            for worker in self._workers.values():
                worker.hang_up()
            for worker in self._workers.values():
                worker.finish()
        finally:
            self._stop()
        return rounds

    def _take_turns(self, seconds: float) -> Run:
        names = list(self._workers)
        rounds: Run = {name: [] for name in names}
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

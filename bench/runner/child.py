"""Runs one allocator's program, and outlives its crashes and hangs."""

import json
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .lineup import Entrant
from .results import BenchError, Figures, is_out_of_memory

# After this many failures in a row, the fault is taken to be the allocator's and not the cell's.
# Running out of memory does not count.
MOST_FAILURES = 3


@dataclass(frozen=True)
class Description:
    cells: list[str]
    compiler: str
    version: str
    setup: str


@dataclass(frozen=True)
class Outcome:
    cell: str
    figures: Figures
    failure: str = ""


def explain(status: int, errors: str) -> str:
    lines = errors.strip().splitlines()
    stated = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    ending = f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))
    return (stated[0] if stated else ": ".join([ending, *lines[-1:]]))[:200]


@dataclass(frozen=True)
class Child:
    entrant: Entrant
    program: Path
    pass_ms: int
    cell_timeout: float
    log: Path

    def describe(self) -> Description:
        try:
            done = subprocess.run(
                [self.program, "describe"],
                capture_output=True,
                text=True,
                env=self.entrant.environment(),
                timeout=self.cell_timeout,
            )
        except subprocess.TimeoutExpired as error:
            raise BenchError("it does not answer") from error
        if done.returncode != 0:
            raise BenchError(explain(done.returncode, done.stderr))
        answer = json.loads(done.stdout)
        own = answer["allocators"][self.entrant.contender]
        return Description(answer["cells"], answer["compiler"], own["version"], own["setup"])

    def measure(self, cells: list[str]) -> Iterator[Outcome]:
        """One outcome for each cell. After a failure, a new process takes the rest."""
        waiting = list(cells)
        failures = 0
        while waiting and failures < MOST_FAILURES:
            for outcome in self._run_process(_next_batch(waiting)):
                waiting.remove(outcome.cell)
                broke = outcome.failure and not is_out_of_memory(outcome.failure)
                failures = failures + 1 if broke else 0
                yield outcome
        for cell in waiting:
            yield Outcome(cell, {}, f"not tried after {MOST_FAILURES} failures in a row")

    def _run_process(self, cells: list[str]) -> Iterator[Outcome]:
        command = [str(self.program), "run", self.entrant.contender, str(self.pass_ms), *cells]
        finished = 0
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self.entrant.environment(),
                text=True,
                errors="replace",
            )
            watchdog = Watchdog(process, self.cell_timeout)
            try:
                for line in process.stdout or ():
                    if not line.startswith('{"cell":'):
                        continue  # Some peers log to standard output.
                    watchdog.restart()
                    finished += 1
                    yield Outcome(**json.loads(line))
                process.wait()
            finally:
                watchdog.stop()
                process.kill()
                process.communicate()
            errors.seek(0)
            said = errors.read()
        if said:
            with self.log.open("a") as log:
                log.write(f"== {self.entrant.name}\n{said}")
        if finished < len(cells):
            timed_out = f"took more than {self.cell_timeout:g} s"
            reason = timed_out if watchdog.fired else explain(process.returncode, said)
            yield Outcome(cells[finished], {}, reason)


def _next_batch(waiting: list[str]) -> list[str]:
    # Some cells need a process of their own. Heap that earlier cells freed would hide what `live`
    # adds to the resident size, and code that they ran would make a first allocation look fast.
    # A process records one trace.
    alone = ("live/", "warmed/", "observed/")
    return [cell for cell in waiting if not cell.startswith(alone)] or waiting[:1]


class Watchdog:
    """Kills a process unless restarted in time."""

    def __init__(self, process: "subprocess.Popen[str]", seconds: float) -> None:
        self.fired = False
        self._process = process
        self._seconds = seconds
        self._timer = self._start()

    def restart(self) -> None:
        self.stop()
        self._timer = self._start()

    def stop(self) -> None:
        self._timer.cancel()

    def _start(self) -> threading.Timer:
        timer = threading.Timer(self._seconds, self._fire)
        timer.start()
        return timer

    def _fire(self) -> None:
        self.fired = True
        self._process.kill()

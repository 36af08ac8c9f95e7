"""The processes that the benchmark starts."""

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS, SHORT_PATIENCE_SECONDS = 150, 40

Figures = dict[str, Any]
Start = Callable[..., "Child"]


class Child:
    """A Python that answers in lines of JSON. All else that it prints goes to its log."""

    def __init__(self, log: Path, arguments: list[str], variables: dict[str, str]) -> None:
        self._log = log
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )

    def answer(self, patience: float = PATIENCE_SECONDS) -> Figures:
        output = self._process.stdout
        assert output is not None
        while select.select([output], [], [], patience)[0] and (line := output.readline()):
            if line.startswith(b"{"):
                return dict(json.loads(line))
            with self._log.open("ab") as log:
                log.write(line)
        raise self._failure("gave no answer")

    def ask(self) -> Figures:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # The log says why it has ended.
            self._process.stdin.write(b"\n")
        return self.answer(SHORT_PATIENCE_SECONDS)

    def hang_up(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._process.stdin = None

    def finish(self) -> None:
        self._process.communicate(timeout=SHORT_PATIENCE_SECONDS)
        if status := self._process.returncode:
            raise self._failure(f"ended with {status}")

    def last_answer(self) -> Figures:
        answer = self.answer()
        self.finish()
        return answer

    def stop(self) -> None:
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()

    def _failure(self, what: str) -> ChildProcessError:
        log = self._log.read_text(errors="replace")[-3000:]
        return ChildProcessError(f"{self._log.stem} {what}:\n{log}")


@contextlib.contextmanager
def children(folder: Path) -> Iterator[Start]:
    with contextlib.ExitStack() as stack:

        def start(name: str, *arguments: str, **variables: str) -> Child:
            child = Child(folder / f"{name}.log", list(arguments), variables)
            stack.callback(child.stop)
            return child

        yield start

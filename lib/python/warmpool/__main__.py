"""The warmpool command, which is a program inside the package."""

import os
import signal
import sys
from pathlib import Path

from warmpool import _transports


def main() -> None:
    program = Path(__file__).parent / "bin" / "warmpool"
    # Python ignores these two, and so would every program that `warmpool run` starts.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Only `doctor` speaks for this package's pool. What `run` starts must find nothing changed.
    if sys.argv[1:2] != ["doctor"]:
        _transports.restore_environment()
    try:
        os.execv(program, ["warmpool", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"warmpool: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()

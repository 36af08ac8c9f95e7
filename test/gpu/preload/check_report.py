"""check_report.py WARMPOOL FLAG COMMAND...: checks the report on a program whose frees wait."""

import re
import subprocess
import sys
from argparse import Namespace

from compare import SKIPPED, reason_to_skip

EXPECTED = (
    r"^  device memory +\d+ +[1-9]\d* ",
    r"^  [1-9]\d* frees? waited ",
    r"^  starting CUDA took (?!0\.\d+ ms)[\d.]+ m?s for contexts, and [\d.]+ m?s for cuInit$",
    r"^  verdict: ",
)


def main():
    warmpool, flag, *command = sys.argv[1:]
    if reason := reason_to_skip(Namespace(command=command, modules=[])):
        print(f"Skipped: {reason}")
        return SKIPPED
    words = [warmpool, "run", flag, "--", *command]
    report = subprocess.run(words, stderr=subprocess.PIPE, text=True, check=True).stderr
    missing = [line for line in EXPECTED if not re.search(line, report, re.MULTILINE)]
    print(report, *(f"no line matches {line}" for line in missing), sep="\n")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())

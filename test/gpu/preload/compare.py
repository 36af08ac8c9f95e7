"""Runs a command without the preload and under it, and requires the same output and status.

Only stdout is compared. A line that ends in "at least N" may have a larger N under the preload.
The summary must show that the pool served the command, or equal outputs would prove nothing.
"""

import argparse
import ctypes
import difflib
import importlib.util
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from trial import run

SKIPPED = 77
WAYS = {
    "default": [],
    "deferred": ["--free", "deferred"],
    "limited": ["--limit", "1GiB"],
    "mapped": ["--backing", "mapped"],
    "early": ["--early-start", "--log-level", "info"],
    "staged-zero": ["--stage-copies", "--zero"],
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--warmpool", required=True, help="the warmpool command")
    add("--ways", nargs="+", choices=WAYS, required=True, help="the settings to run under")
    add("--seconds", type=float, required=True, help="the time limit of each run")
    add("--serial", action="store_true", help="one run at a time")
    add("--serves", nargs="+", required=True, help="how rows of the summary end, as in 'frees'")
    add("--processes", type=int, default=1, help="how many processes must have been served")
    add("--says", help="text that the preload must have written")
    add("--modules", nargs="+", default=[], help="skip without these Python modules")
    add("command", nargs="+")
    return parser.parse_args()


def reason_to_skip(options):
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no GPU: NVIDIA's driver is not installed"
    if hasattr(cuda, "warmpool_sim_present"):
        return "no GPU: the CUDA runtime cannot run on the simulated driver"
    if status := cuda.cuInit(0):
        return f"no GPU: cuInit gives error {status}"
    for module in options.modules:
        if importlib.util.find_spec(module) is None:
            return f"{sys.executable} has no module {module}"
    program = options.command[0]
    if "/" not in program and shutil.which(program) is None:
        return f"{program} is not installed"
    return None


def differences(plain, preloaded):
    floors = dict(re.findall(r"^(.*at least )(\d+)$", plain, re.MULTILINE))

    def lower_to_floor(match):
        floor = floors.get(match[1])
        return match[1] + floor if floor and int(match[2]) >= int(floor) else match[0]

    preloaded = re.sub(r"^(.*at least )(\d+)$", lower_to_floor, preloaded, flags=re.MULTILINE)
    lines = plain.splitlines(), preloaded.splitlines()
    return "\n".join(difflib.unified_diff(*lines, "plain", "preloaded", n=0, lineterm=""))


def processes_served(log, kind):
    row = re.compile(rf"^  (\S+ )?{kind} +[1-9]\d* +\d+$", re.MULTILINE)
    return sum(bool(row.search(summary)) for summary in log.split("warmpool: summary of"))


def faults(options, plain, preloaded):
    if preloaded.ending != plain.ending:
        yield f"it {preloaded.ending}, but without the preload it {plain.ending}"
    if diff := differences(plain.stdout, preloaded.stdout):
        yield f"the outputs differ\n{diff}"
    for kind in options.serves:
        if (count := processes_served(preloaded.log, kind)) < options.processes:
            yield f"{kind} were served in {count} processes, not {options.processes}"
    if options.says and options.says not in preloaded.log:
        yield f"the preload did not say {options.says!r}"


def show(title, text, most_lines=40):
    lines = text.splitlines()
    if len(lines) > most_lines:
        half = most_lines // 2
        lines[half:-half] = [f"[{len(lines) - most_lines} more lines]"]
    if lines:
        print(f"--- {title}", *lines, sep="\n")


def main():
    options = parse_options()
    if reason := reason_to_skip(options):
        print(f"Skipped: {reason}")
        return SKIPPED

    launchers = [None, *([options.warmpool, "run", *WAYS[way]] for way in options.ways)]
    with ThreadPoolExecutor(1 if options.serial else len(launchers)) as threads:
        plain, *others = threads.map(
            lambda by: run(options.command, by, options.seconds), launchers
        )

    print(f"=== plain: {plain.ending} after {plain.seconds:.1f} s")
    show("stdout", plain.stdout, 1000)
    show("stderr", plain.stderr)
    found = [] if plain.succeeded else [f"plain: it {plain.ending} even without the preload"]
    if plain.succeeded and not plain.stdout:
        found.append("plain: it printed nothing to compare")
    for way, preloaded in zip(options.ways, others, strict=True):
        print(f"=== {way}: {preloaded.ending} after {preloaded.seconds:.1f} s")
        show("stderr", preloaded.stderr)
        show("the preload's log", preloaded.log)
        found += [f"{way}: {fault}" for fault in faults(options, plain, preloaded)]
    for fault in found:
        print(f"FAILED {fault}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Removes each safety guard of guards.ini in turn, and confirms that its test then fails.

A copy of the source is built once, in build-guards, with every guard behind a switch that
REMOVED_GUARD turns off by name. So one more guard costs one more test, and no build.
"""

import argparse
import configparser
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from named_tests import googletest_names

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "build-guards" / "source"
BUILD = ROOT / "build-guards" / "build"
PROGRAMS = ["pool_test", "pool_threads_test", "api_test", "transfer_test", "preload_test"]
PROGRAMS += ["preload_process_test", "backing_test", "inspect_test"]
PROGRAMS += ["owner_preload_test", "adapters_test", "pause_test", "torch_block_tracker_test"]
PROGRAMS += ["diagnosis_test"]
SECONDS_UNTIL_HUNG = 60

SWITCH = """\
#pragma once
#ifndef __cplusplus
#define warmpool_guard_is_removed(name) 0
#else
#include <stdlib.h>
inline bool warmpool_guard_is_removed(const char* name) {
  static const char* const removed = getenv("REMOVED_GUARD");
  return removed != nullptr && __builtin_strcmp(removed, name) == 0;
}
#endif
"""


class Guard(NamedTuple):
    name: str
    file: str
    code: str
    test: str
    instead: str = ""

    def places(self, text: str) -> list[tuple[int, int]]:
        before, piece, after = (
            r"\s*".join(map(re.escape, part.split())) for part in re.split("[«»]", self.code)
        )
        return [m.span(1) for m in re.finditer(rf"{before}\s*({piece})\s*{after}", text)]

    def switched(self, piece: str) -> str:
        removed = f"warmpool_guard_is_removed({json.dumps(self.name)})"
        if not self.instead:
            return f"({removed} ? void() : void({piece}))"
        if self.instead.endswith(("true", "false")):
            piece = f"static_cast<bool>({piece})"
        return f"({removed} ? ({self.instead}) : ({piece}))"


def read_guards() -> list[Guard]:
    table = configparser.ConfigParser(interpolation=None)
    table.read(Path(__file__).with_name("guards.ini"), encoding="utf-8")
    return [Guard(name, **table[name]) for name in table.sections()]


def stale_entries(guards: list[Guard]) -> list[str]:
    known = googletest_names()
    stale = []
    for guard in guards:
        path = ROOT / guard.file
        count = len(guard.places(path.read_text())) if path.exists() else 0
        if count != 1:
            stale.append(f"[{guard.name}]: {guard.file} has this {count} times: {guard.code}")
        if guard.test not in known:
            stale.append(f"[{guard.name}]: there is no test {guard.test}")
    return stale


def write_if_changed(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def copy_with_switches(guards: list[Guard]) -> None:
    wanted = {Path("CMakeLists.txt")}
    for folder in ("bench", "cmake", "docs", "examples", "include", "lib", "test", "tools"):
        wanted |= {path.relative_to(ROOT) for path in (ROOT / folder).rglob("*") if path.is_file()}
    for path in SOURCE.rglob("*"):
        if path.is_file() and path.relative_to(SOURCE) not in wanted:
            path.unlink()
    for name in wanted:
        data = (ROOT / name).read_bytes()
        if own := [guard for guard in guards if guard.file == name.as_posix()]:
            text = data.decode()
            for (begin, end), guard in sorted(((g.places(text)[0], g) for g in own), reverse=True):
                text = text[:begin] + guard.switched(text[begin:end]) + text[end:]
            data = text.encode()
        write_if_changed(SOURCE / name, data)
    write_if_changed(BUILD / "switch.hpp", SWITCH.encode())


def build(jobs: int) -> None:
    flags = f"-O0 -w -include {BUILD}/switch.hpp"
    options = ["CMAKE_BUILD_TYPE=Debug"]
    # C files include redirect.h, which has guards.
    options += [f"CMAKE_{language}_FLAGS_DEBUG={flags}" for language in ("C", "CXX")]
    options += [f"WARMPOOL_{part}=OFF" for part in ("USE_NVCC", "INSTALL")]
    # Where tools/setup.sh puts them on a machine with no toolkit.
    if (headers := ROOT / ".deps" / "cuda" / "include").exists():
        options.append(f"WARMPOOL_CUDA_INCLUDE_DIR={headers}")
    generator = ["-GNinja"] if shutil.which("ninja") else []
    configure = ["cmake", f"-S{SOURCE}", f"-B{BUILD}", *generator, *(f"-D{o}" for o in options)]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", BUILD, f"-j{jobs}", "--target", *PROGRAMS], check=True)


def cases_of(test: str) -> list[list[str]]:
    """A command for each case of the test: there is one for each backing, for example."""
    commands = []
    for program in (str(BUILD / "test" / name) for name in PROGRAMS):
        listing = [program, "--gtest_list_tests", f"--gtest_filter={test}:{test}/*"]
        lines = subprocess.run(listing, check=True, capture_output=True, text=True).stdout
        for case in re.findall(r"^  (\S+)", lines, re.MULTILINE):
            commands.append([program, f"--gtest_filter={test.partition('.')[0]}.{case}"])
    return commands


def passes(command: list[str], removed: str) -> bool:
    # Not named WARMPOOL_..., since the tests keep such variables from their children.
    environment = {**os.environ, "REMOVED_GUARD": removed}
    try:
        ended = subprocess.run(
            command, env=environment, capture_output=True, timeout=SECONDS_UNTIL_HUNG
        )
    except subprocess.TimeoutExpired:
        return False
    return ended.returncode == 0


def verdict(guard: Guard) -> str:
    cases = cases_of(guard.test)
    if not cases:
        return "NOT BUILT"  # Its program is missing from PROGRAMS.
    for case in cases:
        if not passes(case, guard.name):
            return "caught" if passes(case, "") else "FAILS ANYWAY"
    return "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only see that the table is current")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="of the build")
    parser.add_argument("only", nargs="?", default="", help="part of the guards' names")
    arguments = parser.parse_args()

    guards = read_guards()
    chosen = [guard for guard in guards if arguments.only in guard.name]
    if not chosen:
        parser.error(f"no guard's name has '{arguments.only}'")
    if stale := stale_entries(guards):
        print(*stale, "bring test/guards/guards.ini up to date", sep="\n", file=sys.stderr)
        return 1
    if arguments.check:
        print(f"all {len(guards)} guards and their tests are there")
        return 0

    copy_with_switches(guards)
    build(arguments.jobs)
    caught = 0
    for guard in chosen:
        result = verdict(guard)
        caught += result == "caught"
        print(f"{result:12} {guard.name}: {guard.test}", flush=True)
    print(f"a test failed for {caught} of {len(chosen)} removed guards")
    return 0 if caught == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs clang-tidy over many files, several at a time as one.

Most of clang-tidy's time goes into the headers that neighbouring files share. So files with the
same flags are joined into a batch. A batch can only pass: a file that has a finding there, perhaps
because two files use one name, is checked again alone, and only that result is shown.

usage: tidy.py CLANG_TIDY BUILD_FOLDER JOBS FILE...
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MOST_IN_A_BATCH = 16
OPTIONS = ("--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-fsized-deallocation")

# These change what the following files would mean.
MACROS = re.compile(r"^#\s*(define|undef)\b|redirect\w*\.h", re.MULTILINE)
# What a line that is not indented declares, roughly. A wrong guess only costs time.
DECLARED = re.compile(
    r"^(?:(?:enum class|class|struct|enum) (\w+)"
    r"|(?!namespace|using \w+::)[\w\[][^(={\n]*?[ *&>](\w+)(?:\(|\{| =|;))",
    re.MULTILINE,
)

Flags = tuple[str, ...]


@dataclass(frozen=True)
class Batch:
    files: tuple[Path, ...]
    flags: Flags = ()


def flags_by_file(build: Path) -> dict[Path, Flags]:
    found: dict[Path, Flags] = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        words = shlex.split(entry["command"])
        flags = [word for word in words[1 : words.index("-o")] if not word.endswith("_EXPORTS")]
        found.setdefault(Path(entry["file"]).resolve(), tuple(flags))
    return found


def batches(files: list[Path], build: Path) -> Iterator[Batch]:
    known = flags_by_file(build)
    groups: dict[tuple[Path, Flags], list[tuple[list[Path], set[str]]]] = {}
    for file in files:
        text = file.read_text(encoding="utf-8")
        if file not in known or MACROS.search(text):
            yield Batch((file,))
            continue
        names = {kind or other for kind, other in DECLARED.findall(text)}
        group = groups.setdefault((file.parent, known[file]), [])
        for members, taken in group:
            if len(members) < MOST_IN_A_BATCH and not names & taken:
                members.append(file)
                taken |= names
                break
        else:
            group.append(([file], names))
    for (_, flags), group in groups.items():
        yield from (Batch(tuple(members), flags) for members, _ in group)


def joined(files: tuple[Path, ...]) -> list[tuple[Path, str]]:
    """Each line with its file, but for the includes that an earlier file has."""
    lines: list[tuple[Path, str]] = []
    for file in files:
        earlier = {line for _, line in lines if line.startswith("#include")}
        own = file.read_text(encoding="utf-8").splitlines()
        lines += [(file, line) for line in own if line not in earlier]
    return lines


class Tidy:
    def __init__(self, tool: str, build: Path) -> None:
        self._tool, self._build = tool, build

    def passes(self, batch: Batch) -> bool:
        if len(batch.files) == 1:
            done = self._run("-p", str(self._build), str(batch.files[0]))
            if done.returncode != 0:
                print(done.stdout, flush=True)
            return done.returncode == 0
        suspects = self._suspects(batch)
        rest = tuple(file for file in batch.files if file not in suspects)
        parts = [Batch((file,)) for file in suspects]
        if suspects and rest:
            parts.append(Batch(rest, batch.flags))
        return [self.passes(part) for part in parts].count(False) == 0

    def _suspects(self, batch: Batch) -> set[Path]:
        lines = joined(batch.files)
        # Inside the project, where clang-tidy finds its configuration.
        with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=self._build) as source:
            source.write("".join(f"{line}\n" for _, line in lines))
            source.flush()
            done = self._run(source.name, "--", *batch.flags, f"-iquote{batch.files[0].parent}")
        if done.returncode == 0:
            return set()
        numbers = re.findall(rf"{re.escape(source.name)}:(\d+):\d+: error", done.stdout)
        return {lines[int(number) - 1][0] for number in numbers} or set(batch.files)

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self._tool, *OPTIONS, *arguments]
        return subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )


def main(tool: str, build: str, jobs: str, *files: str) -> int:
    folder = Path(build).resolve()
    work = batches([Path(file).resolve() for file in files], folder)
    with ThreadPoolExecutor(int(jobs)) as workers:
        largest_first = sorted(work, key=lambda batch: -len(batch.files))
        return 0 if all(list(workers.map(Tidy(tool, folder).passes, largest_first))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Compiles the manual's C++ samples, each as the body of a function.

usage: compile_samples.py cuda|rmm COMPILER [FLAG...]
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from manual import ROOT, samples

INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


def program(chosen, context):
    includes = {line for sample in chosen for line in INCLUDE.findall(sample.code)}
    # That header redirects CUDA's calls, so it comes last.
    parts = [*context, *sorted(includes, key=lambda line: ("redirect.h" in line, line))]
    for number, sample in enumerate(chosen):
        body = INCLUDE.sub("", sample.code)
        parts += [f"void sample_{number}() {{", f'#line {sample.line} "{sample.page}"', body, "}"]
    return "\n".join(parts) + "\n"


def main(kind, *compiler):
    # A whole program is a copy of an example, which is built apart.
    pieces = [each for each in samples("cpp", "c") if "int main(" not in each.code]
    chosen = [each for each in pieces if ("rmm::" in each.code) == (kind == "rmm")]
    assert chosen, "the manual has no such samples"
    context = ['#include "context.cuh"'] if kind == "cuda" else []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "samples.cu" if kind == "cuda" else "samples.cpp")
        source.write_text(program(chosen, context), encoding="utf-8")
        paths = [f"-I{ROOT / 'include'}", f"-I{Path(__file__).parent}"]
        status = subprocess.call([*compiler, *paths, "-c", source, "-o", Path(folder, "samples.o")])
    print(f"{len(chosen)} samples")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Compiles and links the adapter against the oldest and the newest PyTorch that it claims.

The headers and libraries come from PyPI's wheels, and are kept in the given folder. Nothing of them
is run. The package must be on the path.
"""

import argparse
import fnmatch
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from warmpool import _torch_build

RUNTIME = ("nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88")
LINKED = [f"torch/lib/lib{name}.so" for name in ("c10", "c10_cuda", "torch_cpu")]


def fetch(folder, requirements, patterns):
    """The folder appears whole or not at all."""
    if folder.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        download = ["download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        options = ["--only-binary", ":all:", "--dest", scratch]
        subprocess.run(
            [sys.executable, "-m", "pip", *download, *options, *requirements], check=True
        )
        for wheel in Path(scratch).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                for pattern in patterns:
                    archive.extractall(
                        f"{scratch}/files", fnmatch.filter(archive.namelist(), pattern)
                    )
        shutil.move(f"{scratch}/files", folder)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=lambda text: Path(text).resolve())
kept = parser.parse_args().folder

fetch(kept / "runtime", RUNTIME, ["nvidia/*"])
cuda = kept / "runtime/nvidia/cu13"
for release in (_torch_build._RELEASES[0], _torch_build._RELEASES[-1]):
    fetch(kept / release, [f"torch=={release}.0"], ["torch/include/*", *LINKED])
    torch = kept / release / "torch"
    # As system headers, PyTorch's and CUDA's give no warnings.
    others = [f"-isystem{folder}/include" for folder in (torch, cuda)]
    strict = ["-Wall", "-Wextra", "-Werror", *others]
    _torch_build._compile(torch, cuda / "lib/libcudart.so.13", kept / "adapter.so", *strict)
    print(f"The adapter compiles against PyTorch {release}.0")

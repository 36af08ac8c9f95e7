"""Compiles the adapter in _torch_adapter against the installed PyTorch, once for each user.

PyTorch's interface for plugged-in allocators leaves out too much, and the whole one is a C++ class
that changes with each release.
"""

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import platform
import shlex
import subprocess
from pathlib import Path
from typing import Any

from warmpool._errors import Error

# A release may add a call with a default that does nothing, so compiling is not proof enough.
_RELEASES = ("2.11", "2.12", "2.13", "2.14", "2.15", "2.16")
_SOURCES = Path(__file__).parent / "_torch_adapter"
_INSTEAD = "or run the program under `warmpool run`, which needs no adapter"


def _refusal(cause: str, advice: str) -> Error:
    return Error(f"warmpool: cannot serve PyTorch: {cause}\n  {advice}")


def _check_release(torch: Any) -> None:
    if torch.version.cuda is None:
        raise _refusal(f"release {torch.__version__} has no CUDA", "install one that has")
    if ".".join(torch.__version__.split(".")[:2]) not in _RELEASES:
        raise _refusal(
            f"the adapter does not know release {torch.__version__}",
            f"install one of {', '.join(_RELEASES)}, {_INSTEAD}",
        )


def _cuda_runtime() -> Path:
    """The one that PyTorch has loaded."""
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        path = Path(line.split(maxsplit=5)[-1])
        if path.name.startswith("libcudart"):
            return path
    raise _refusal("it has loaded no libcudart", f"install its usual wheel, {_INSTEAD}")


def _cuda_headers(runtime: Path) -> list[Path]:
    """NVIDIA's wheel of the runtime lacks the folder crt, which a toolkit and Triton have."""
    roots = [runtime.parent.parent]
    roots += [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.getenv(name)]
    roots += [Path("/usr/local/cuda")]
    triton = importlib.util.find_spec("triton")
    if triton is not None and triton.origin is not None:
        roots.append(Path(triton.origin).parent / "backends" / "nvidia")
    folders = [root / "include" for root in [*roots, Path("/usr")]]
    found = []
    for header in ("cuda_runtime_api.h", "crt/host_defines.h"):
        having = [folder for folder in folders if (folder / header).exists()]
        if not having:
            raise _refusal(f"CUDA's {header} was not found", f"set CUDA_HOME, {_INSTEAD}")
        found.append(having[0])
    return found


def _compile(folder: Path, runtime: Path, output: Path, *options: str) -> None:
    """`folder` is PyTorch's package, and `runtime` is the file of CUDA's runtime."""
    compiler = shlex.split(os.getenv("CXX") or "c++")
    command = [
        *compiler,
        *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"),
        *options,
        *(f"-I{path}" for path in (_SOURCES, folder / "include", *_cuda_headers(runtime))),
        *("-x", "c++", "-", "-x", "none", "-o", str(output), "-Wl,-z,defs", "-pthread"),
        *(f"-L{folder / 'lib'}", "-lc10", "-lc10_cuda", "-ltorch_cpu", "-ldl", str(runtime)),
    ]
    # As one unit, since PyTorch's headers take most of the time.
    unit = "".join(f'#include "{path.name}"\n' for path in sorted(_SOURCES.glob("*.cpp")))
    try:
        run = subprocess.run(command, input=unit, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise _refusal(
            f"cannot run the C++ compiler {compiler[0]}: {error.strerror}",
            f"install g++, set CXX, {_INSTEAD}",
        ) from None
    if run.returncode != 0:
        raise _refusal("the adapter did not compile", f"{shlex.join(command)}\n{run.stderr[:4000]}")


def _cached_path(torch: Any) -> Path:
    # A home folder may be shared by machines of several kinds.
    facts = [torch.__version__, torch.version.git_version, platform.machine(), platform.libc_ver()]
    digest = hashlib.sha256(repr(facts).encode())
    for path in [Path(__file__), *sorted(_SOURCES.glob("*pp"))]:
        digest.update(path.read_bytes())
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.absolute() / "warmpool" / f"torch-{digest.hexdigest()[:24]}.so"


def find_or_build() -> Path:
    import torch

    _check_release(torch)
    library = _cached_path(torch)
    if library.exists():
        return library
    partial = library.with_suffix(f".{os.urandom(8).hex()}.partial")
    try:
        library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with library.with_suffix(".lock").open("w") as lock:
            # So that one rank compiles for all. Where files cannot be locked, each does.
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not library.exists():
                    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
                    _compile(Path(torch.__file__).parent, _cuda_runtime(), partial, abi)
                    partial.replace(library)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise _refusal(
            f"cannot keep the adapter in {library.parent}: {error.strerror}",
            "set XDG_CACHE_HOME to a folder that you can write to",
        ) from None
    return library

"""Installs the pool in each framework that WARMPOOL_PYTHON names, as soon as it is imported.

warmpool.pth runs this when Python starts. It is outside the package, so that a process which
imports no framework does not load the library either.
"""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each adapter, and the module whose import it follows.
_MODULES = {"torch": "torch", "cupy": "cupy", "numba": "numba.cuda", "rmm": "rmm"}
_OFF = ("", "off", "0", "false", "no", "n", "none")
_ON = ("on", "1", "true", "yes", "y", "all")


def _warn(text: str) -> None:
    # Not by `warnings`, whose filters could make it an exception in the framework's import.
    if sys.stderr is not None:
        print(text, file=sys.stderr)


def _chosen_frameworks(value: str) -> list[str]:
    text = value.strip().strip("'\"").strip().lower()
    if text in _OFF:
        return []
    names = list(_MODULES) if text in _ON else [name.strip() for name in text.split(",")]
    for name in names:
        if name not in _MODULES:
            _warn(
                f"warmpool: WARMPOOL_PYTHON is ignored: {name!r} is not a framework that it knows\n"
                f"  set it to on, off, or a list of {', '.join(_MODULES)}"
            )
            return []
    return names


class _Installer:
    """Installs one adapter once both it and its framework have been imported whole.

    A program may import the adapter first, and the framework's import then ends inside the
    adapter's, before `install` is defined.
    """

    def __init__(self, framework: str) -> None:
        self._framework = framework
        self._adapter = f"warmpool.{framework}"
        self.modules = (_MODULES[framework], self._adapter)
        self._under_way = 0
        self._tried = False

    def around_import(self, execute: Callable[[], None]) -> None:
        self._under_way += 1
        try:
            execute()
        finally:
            self._under_way -= 1
        self.install_if_ready()

    def install_if_ready(self) -> None:
        if self._tried or self._under_way or self.modules[0] not in sys.modules:
            return
        self._tried = True
        try:
            importlib.import_module(self._adapter).install()
        except Exception as error:
            # Raising would undo the framework's import, which none of them survives.
            _warn(f"warmpool: {self._framework} keeps its own allocator, because of this:\n{error}")


class _Loader:
    """Stands in for a module's loader until the module is executed."""

    def __init__(self, loader: Any, installer: _Installer) -> None:
        self._loader = loader
        self._installer = installer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._installer.around_import(lambda: self._loader.exec_module(module))


class _Finder:
    """Finds nothing itself. It wraps the loaders that the finders after it give."""

    def __init__(self, installers: list[_Installer]) -> None:
        self._installers = {module: each for each in installers for module in each.modules}
        self._asking: set[str] = set()  # Python's import lock guards it.

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # A finder may ask all the others in turn, as numba-cuda's does.
        if name not in self._installers or name in self._asking:
            return None
        self._asking.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            self._asking.discard(name)
        # A mere folder of that name has no loader.
        if spec is not None and hasattr(spec.loader, "exec_module"):
            stand_in: Any = _Loader(spec.loader, self._installers[name])
            spec.loader = stand_in
        return spec


_started = False


def start() -> None:
    """Python reads a virtual environment's .pth files twice, so a second call does nothing."""
    global _started
    if _started:
        return
    _started = True
    if frameworks := _chosen_frameworks(os.environ["WARMPOOL_PYTHON"]):
        installers = [_Installer(framework) for framework in dict.fromkeys(frameworks)]
        sys.meta_path.insert(0, _Finder(installers))
        for installer in installers:
            installer.install_if_ready()

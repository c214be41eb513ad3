"""Importing a plug-in, with modules of its own.

Python would reuse any module of the same name: one from before an edit, another plug-in's `helper`, or our `tasks`. So
a plug-in's modules stand in `sys.modules` only while its code runs.
"""

import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import psutil

from icds_core.plugins.sources import Sources

_OURS = [Path(__file__).resolve().parents[2] / name for name in ("icds_core", "tasks", "flows")]
_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
_one_at_a_time = threading.RLock()


@cache
def _is_users(file: str) -> bool:
    """Neither Python's own, nor installed, nor ours."""
    real = Path(file).resolve()
    is_installed = {"site-packages", "dist-packages"} & set(real.parts)
    return file.endswith(".py") and not (is_installed or any(map(real.is_relative_to, [*_OURS, *_LIBRARIES])))


def _edited_packages() -> set[str]:
    """The user's that this process has imported, and that have been saved since it started."""
    found, started = set(), psutil.Process().create_time()
    for name, module in list(sys.modules.items()):
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str) and _is_users(file):
            with suppress(OSError):
                found |= {name.partition(".")[0]} if Path(file).stat().st_mtime > started else set()
    return found - {"__main__", "__mp_main__"}


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode goes by the second in which a file was saved, and may be anyone's."""
        return self.source_to_code(self.get_data(self.path), self.path)


class Imports:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._roots = sources, [] if sources.installed else list(map(str, sources.roots))
        self._own = set() if sources.installed else set(sources.own_names)
        self._packages = self._own | _edited_packages()  # those that it does not share
        self._names = self._own | {name for name in list(sys.modules) if name.partition(".")[0] in self._packages}
        self._modules: dict[str, ModuleType] = {}
        self.main: ModuleType | None = None

    def load(self) -> None:
        importlib.invalidate_caches()
        with self.active():
            if self._sources.module:
                self.main = importlib.import_module(self._sources.module)
                return
            name, file = f"icds_plugin_{id(self)}", str(self._sources.files[0])
            spec = spec_from_file_location(name, file, loader=(loader := _SourceLoader(name, file)))
            assert spec is not None
            self._names.add(name)
            sys.modules[name] = module = module_from_spec(spec)
            loader.exec_module(module)
            self.main = module

    @property
    def files(self) -> list[Path]:
        """The user's that it has imported so far."""
        found = (vars(module).get("__file__") for module in list(self._modules.values()))
        return [Path(file) for file in found if file and _is_users(file) and Path(file).is_file()]

    @contextmanager
    def active(self) -> Iterator[None]:
        with _one_at_a_time:
            if self in sys.meta_path:
                yield
                return
            others = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
            sys.modules.update(self._modules)
            sys.path += self._roots
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                for root in filter(sys.path.__contains__, self._roots):
                    del sys.path[-1 - sys.path[::-1].index(root)]
                self._modules = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
                sys.modules.update(others)

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """Python asks this for each module that is not imported yet. A library is left to it."""
        package = fullname.partition(".")[0]
        if path is not None and package not in self._packages:
            return None
        spec = PathFinder.find_spec(fullname, self._roots if fullname in self._own else path)
        if spec is None:
            return None
        places = (
            [spec.origin] if spec.origin else [f"{each}/__init__.py" for each in spec.submodule_search_locations or ()]
        )
        if package not in self._packages and not all(map(_is_users, places)):
            return None
        self._packages.add(package)
        self._names.add(fullname)
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SourceLoader(fullname, spec.loader.path)
        return spec

"""Finding and importing the files of a plug-in.

Python would reuse any module of the same name: one from before an edit, another plug-in's `helper`, or our `tasks`. So
a plug-in's modules stand in `sys.modules` only while its code runs.
"""

import ast
import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import psutil

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Paths, located


@dataclass(frozen=True)
class Sources:
    files: tuple[Path, ...]
    roots: tuple[Path, ...]  # the folders that its imports are looked for in
    own_names: frozenset[str]  # the top-level modules that were found there
    module: str | None = None  # the import path, where it was named by one
    installed: bool = False

    def on_this_node(self) -> "Sources":
        """An installed package must be installed on every node, since more than its sources belong to it."""
        if self.installed:
            spec = find_spec(str(self.module).partition(".")[0])
            if spec is None:
                raise IcdsError(f"The plug-in module '{self.module}' is not installed on every node.")
            root = _installed_root(spec.name) or self.roots[0]
            return replace(self, files=tuple(root / file.relative_to(self.roots[0]) for file in self.files))
        files, roots = (tuple(located(path, self.files) for path in paths) for paths in (self.files, self.roots))
        return replace(self, files=files, roots=roots)

    @property
    def bundle(self) -> Paths:
        return () if self.installed else self.files


def of_file(file: Path, base: Path) -> Sources:
    if not file.is_file():
        raise IcdsError(f"The plug-in file {file} does not exist.")
    roots = tuple(dict.fromkeys((file.parent, _above_package(file), base)))
    files, names = _with_imports([file], roots, None)
    return Sources(files, roots, names)


def of_module(module: str, base: Path | None) -> Sources:
    package = module.partition(".")[0]
    root = base if base and _module_files(module, base) else _installed_root(package)
    first = _module_files(module, root) if root else []
    if root is None or not first or module.rpartition(".")[2] not in (first[-1].stem, first[-1].parent.name):
        raise IcdsError(
            f"The plug-in module '{module}' is neither installed nor in {base or 'reach'}. Name its file instead."
        )
    installed = root.name.endswith("-packages")
    # Beside an installed package lies every other library, so there only its own files count.
    files, names = _with_imports(first, (root,), package if installed else None)
    return Sources(files, (root,), names | {package}, module, installed)


def _above_package(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").is_file())


def _installed_root(package: str) -> Path | None:
    spec = None if package == "__main__" else find_spec(package)
    if spec is None or not (spec.submodule_search_locations or spec.has_location):
        return None
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent


def _module_files(module: str, root: Path) -> list[Path]:
    """The files below `root` that importing `module` runs."""
    files, place = [], root
    for part in filter(None, module.split(".")):
        place = place / part
        files += [file for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]
    return files


def _with_imports(
    first: list[Path], roots: tuple[Path, ...], only: str | None
) -> tuple[tuple[Path, ...], frozenset[str]]:
    found, names = list(first), set()
    for file in found:
        for name, level in _imports(file):
            top = name.partition(".")[0]
            if not level and (top == "icds_core" or only not in (None, top)):
                continue
            starts = [file.parents[level - 1]] if level else roots
            files = next(filter(None, (_module_files(name, start) for start in starts)), [])
            found += [other for other in files if other not in found]
            if files and not level:
                names.add(top)
    return tuple(found), frozenset(names)


def _imports(file: Path) -> Iterator[tuple[str, int]]:
    """Each dotted name that a file imports, anywhere in it, with the number of its leading dots."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise IcdsError(f"The plug-in file {file} is not valid Python: {error}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((f"{node.module or ''}.{alias.name}", node.level) for alias in node.names)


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

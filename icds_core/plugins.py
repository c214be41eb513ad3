"""A user's own code, named as `file.py:name` or `package.module:name`."""

import ast
import importlib
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError, describe, unknown_name
from icds_core.hashing import checksum, digest
from icds_core.paths import anchored, path_label


@dataclass(frozen=True)
class Plugin:
    label: str
    file: Path
    attribute: str
    module: str | None  # the import path, where it was named by one
    root: Path  # the folder that its own imports are looked for in
    sources: tuple[Path, ...]
    checksum: str  # of `sources`

    def load(self) -> Any:
        module = _load_module(self)
        if not callable(getattr(module, self.attribute, None)):
            names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
            raise unknown_name(f"function or class in {self.file.name}", self.attribute, names)
        return getattr(module, self.attribute)


def names_plugin(name: str) -> bool:
    where, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in where.split("."))
    return attribute.isidentifier() and (where.endswith(".py") or is_module)


def find_plugin(name: str, base: Path) -> Plugin:
    """Finds a plug-in and takes the checksum of its source, with the neighbouring modules that it imports."""
    where, _, attribute = name.rpartition(":")
    if where.endswith(".py"):
        file, module, label = anchored(where, base), None, f"{path_label(where, base)}:{attribute}"
        if not file.is_file():
            raise IcdsError(f"The plug-in file {file} does not exist.")
        root = file.parent
    else:
        root, module, label = _import_root(where, base), where, name
        files = _module_files(where, root)
        if not files or where.rpartition(".")[2] not in (files[-1].stem, files[-1].parent.name):
            raise IcdsError(f"The plug-in module '{where}' was not found in {root}.")
        file = files[-1]
    sources = _with_local_imports([file] if module is None else files, root, module)
    return Plugin(label, file, attribute, module, root, sources, _checksum(sources, attribute))


def _checksum(sources: tuple[Path, ...], attribute: str) -> str:
    return digest([checksum(source) for source in sources], attribute)


def _import_root(module: str, base: Path) -> Path:
    package = module.partition(".")[0]
    spec = PathFinder.find_spec(package, [str(base)]) or find_spec(package)
    if spec is None or not (spec.submodule_search_locations or spec.has_location):
        raise IcdsError(f"The plug-in module '{module}' is neither installed nor in {base}.")
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent


def _module_files(module: str, root: Path) -> list[Path]:
    """The files below `root` that importing `module` runs."""
    files, place = [], root
    for part in filter(None, module.split(".")):
        place = place / part
        files += [file for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]
    return files


def _with_local_imports(first: list[Path], root: Path, module: str | None) -> tuple[Path, ...]:
    # Beside an installed package lies every other library, so there only its own files count.
    own_package = module.partition(".")[0] if module and _is_installed(root) else None
    found = list(first)
    for file in found:
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (SyntaxError, ValueError) as error:
            raise IcdsError(f"The plug-in file {file} is not valid Python: {error}.") from error
        wanted: list[tuple[str, Path]] = []
        for node in nodes:
            if isinstance(node, ast.Import):
                wanted += [(alias.name, root) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = file.parents[node.level - 1] if node.level else root
                wanted += [(f"{node.module or ''}.{alias.name}", start) for alias in node.names]
        for name, start in wanted:
            if own_package is None or start != root or name.partition(".")[0] == own_package:
                found += [other for other in _module_files(name, start) if other not in found]
    return tuple(found)


@cache
def _load_module(plugin: Plugin) -> types.ModuleType:
    if _checksum(plugin.sources, plugin.attribute) != plugin.checksum:
        raise IcdsError(f"The plug-in {plugin.label} was edited while the run was going. Run it again.")
    try:
        with _neighbours_afresh(plugin):
            if plugin.module:
                return importlib.import_module(plugin.module)
            # A name of its own, so that a file called tasks.py does not clash with another module.
            module = types.ModuleType(f"icds_plugin_{plugin.checksum}")
            module.__file__ = str(plugin.file)
            sys.modules[module.__name__] = module
            exec(compile(plugin.file.read_bytes(), plugin.file, "exec"), vars(module))
            return module
    except Exception as error:
        raise IcdsError(f"The plug-in {plugin.label} failed to load: {describe(error)}") from error


def _is_installed(root: Path) -> bool:
    return root.name.endswith("-packages")


_loaded_for_plugins: set[str] = set()


@contextmanager
def _neighbours_afresh(plugin: Plugin) -> Iterator[None]:
    """Makes imports run the very files that the checksum covers.

    Python would rather reuse a module of the same name: from before an edit, or from another folder.
    """
    if _is_installed(plugin.root):
        yield
        return
    imported = plugin.sources if plugin.module else plugin.sources[1:]
    inside = (source.relative_to(plugin.root) for source in imported if source.is_relative_to(plugin.root))
    names = {path.parts[0].removesuffix(".py") for path in inside} - {"icds_core"}
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}
    for source in imported:
        with suppress(OSError):  # bytecode goes by the second in which its source was saved
            Path(cache_from_source(str(source))).unlink()
    sys.path.insert(0, str(plugin.root))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(plugin.root))
        if str(plugin.root) not in sys.path:
            sys.path.append(str(plugin.root))  # for imports inside its functions
        others = {name: module for name, module in hidden.items() if name.partition(".")[0] not in _loaded_for_plugins}
        sys.modules.update(others)
        _loaded_for_plugins.update(names - others.keys())

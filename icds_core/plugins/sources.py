"""The source files that a plug-in consists of: its own, and the user's other modules that it imports."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.cache.input_files import Paths, located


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

"""Users' own code: naming it, finding and importing its files, consenting to it, and calling it."""

import ast
import importlib
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import psutil
from pydantic import StrictInt, StrictStr

from icds_core.base.errors import IcdsError, describe, unknown_name
from icds_core.base.executor import Paths, local_path
from icds_core.base.privacy import without_home
from icds_core.base.progress import log
from icds_core.base.secrets import HOME, Secret, all_of, map_arguments
from icds_core.base.settings import Named
from icds_core.base.store import Store, checksum, content_checksum, digest, open_store

STAGE = "consent"

Version = StrictStr | StrictInt | None  # no decimal, since YAML reads 1.10 as 1.1

_OURS = [Path(__file__).resolve().parents[2] / name for name in ("icds_core", "tasks", "flows")]
_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
_one_at_a_time = threading.RLock()
# A worker gets a new copy of a plug-in with each job. The last of each stays loaded, and others while they are in use.
_in_use: "WeakValueDictionary[tuple[Sources, str, str], _Imports]" = WeakValueDictionary()
_latest: "dict[tuple[Sources, str], _Imports]" = {}


@dataclass(frozen=True)
class Sources:
    """A plug-in's file, and the user's modules that it names in `import` statements."""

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
        files, roots = (tuple(local_path(path, self.files) for path in paths) for paths in (self.files, self.roots))
        return replace(self, files=files, roots=roots)


def file_sources(file: Path, base: Path) -> Sources:
    if not file.is_file():
        raise IcdsError(f"The plug-in file {file} does not exist.")
    above_package = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    roots = tuple(dict.fromkeys((file.parent, above_package, base)))
    files, names = _with_imports([file], roots, None)
    return Sources(files, roots, names)


def module_sources(module: str, base: Path | None) -> Sources:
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
        for name, level in _imported_names(file):
            top = name.partition(".")[0]
            if not level and (top == "icds_core" or only not in (None, top)):
                continue
            starts = [file.parents[level - 1]] if level else roots
            files = next(filter(None, (_module_files(name, start) for start in starts)), [])
            found += [other for other in files if other not in found]
            if files and not level:
                names.add(top)
    return tuple(found), frozenset(names)


def _imported_names(file: Path) -> Iterator[tuple[str, int]]:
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


class _Imports:
    """A plug-in's modules, which stand in `sys.modules` only while its code runs.

    Python would reuse any module of the same name: one from before an edit, another plug-in's `helper`, or our `tasks`.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources, self._roots = sources, [] if sources.installed else list(map(str, sources.roots))
        self._own = set() if sources.installed else set(sources.own_names)
        self._packages = self._own | _edited_packages()  # those that it does not share
        self._names = self._own | {name for name in list(sys.modules) if name.partition(".")[0] in self._packages}
        self._modules: dict[str, ModuleType] = {}
        self.main: ModuleType | None = None
        self.noted_in: Store | None = None  # as code that this user has run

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


class UntrustedError(IcdsError):
    """Someone else's settings name code that this user has not agreed to run."""

    @classmethod
    def of(cls, what: str) -> "UntrustedError":
        return cls(f"This system {what}. If you trust its code, give trust_code=True or --trust-code.")


def _consent_key(content: str) -> str:
    """A store may be shared, and a colleague's run is no consent."""
    return digest(os.getuid(), os.path.expanduser("~"), content)  # noqa: PTH111 (Path.home fails where there is none)


def _known_modules(store: Store, content: str) -> set[tuple[str, str]] | None:
    """Those that this code has loaded, by path from its folder and checksum. None if this user has never run it."""
    stored = store.get(STAGE, _consent_key(content))
    return None if stored is None else {(name, checksum) for name, checksum in stored.facts["modules"]}


def note_run(store: Store, content: str, modules: Iterable[tuple[str, str]] = ()) -> None:
    known = _known_modules(store, content)
    if known != (every := {*(known or ()), *modules}):
        if known is not None:
            store.remove(STAGE, _consent_key(content))
        with store.put(STAGE, _consent_key(content)) as draft:
            draft.facts["modules"] = sorted(every)


def has_run(store: Store, content: str, folder: Path = Path()) -> bool:
    """And whatever stands in `folder` where it has loaded a module before."""
    if (known := _known_modules(store, content)) is None:
        return False
    return known >= {(name, checksum(folder / name)) for name, _ in known if (folder / name).is_file()}


class MayBePlugin(Named):
    arguments: dict[str, Any] | None = None
    version: Version = None

    @property
    def of_plugin(self) -> list[str]:
        """The keys that are given, of those that only a plug-in takes."""
        return [key for key in ("arguments", "version") if getattr(self, key) not in (None, {})]


@dataclass(frozen=True)
class Plugin:
    label: str
    attribute: str
    sources: Sources
    checksum: str  # of its sources. It is part of a configuration's id
    version: str | None = None  # the user's word for all else that its results depend on
    run: str = ""  # without a version, its results hold for this run alone
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)  # a file's name has become its path
    arguments_content: str = "{}"  # with each file's checksum in its place
    written_secrets: tuple[str, ...] = field(default=(), repr=False)  # those that are no part of that

    @classmethod
    def of(cls, label: str, attribute: str, sources: Sources) -> "Plugin":
        return cls(label, attribute, sources, _checksum(sources, attribute))

    def given(self, arguments: dict[str, Any], locate: Callable[[str], Path | None]) -> "Plugin":
        """`arguments` have their secrets marked. `locate` gives the file that a text names, if any."""

        def value_of(argument: Any) -> Any:
            if isinstance(argument, str | Path):  # "." and "/" are more likely separators than folders
                return (re.search(r"\w", str(argument)) and locate(str(argument))) or str(argument)
            if not isinstance(argument, int | float | Secret | None):
                kind = type(argument).__name__
                raise IcdsError(f"A plug-in's arguments are texts, numbers, lists and mappings, not {kind}.")
            return argument

        values = map_arguments(arguments, object, value_of)
        content = map_arguments(
            map_arguments(values, Path, content_checksum), str, lambda text: without_home(text, HOME)
        )
        shown = ", ".join(f"{key}={value}" for key, value in sorted(arguments.items()))
        return replace(
            self,
            label=without_home(self.label + (f"({shown})" if shown else "")).replace(HOME, "~"),
            arguments=map_arguments(values, str, lambda text: text.replace(f"{HOME}/", f"{Path.home()}/")),
            arguments_content=repr(content),
            written_secrets=tuple(filter(None, (each.possible_setting for each in all_of(values, Secret)))),
        )

    @property
    def id(self) -> str:
        """For a configuration's id."""
        return digest(self.checksum, self.arguments_content) if self.arguments else self.checksum

    @property
    def edition(self) -> str:
        """For the tables' `sources`."""
        return (self.id if self.version is None else digest(self.id, self.version))[:16]

    @property
    def key(self) -> str:
        """For the store. What only looks like a secret may change its results."""
        return digest(self.id, self.version, self.run, self.written_secrets)

    @property
    def files(self) -> list[Paths]:
        """What a worker must have."""
        return [
            () if self.sources.installed else self.sources.files,
            *((path,) for path in all_of(self.arguments, Path)),
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_imports"}

    @cached_property
    def _imports(self) -> _Imports:
        key = self.sources, self.attribute, self.key  # with its arguments, since it may keep what it makes of them
        if (imports := _in_use.get(key)) is None:
            if _checksum(sources := self.sources.on_this_node(), self.attribute) != self.checksum:
                raise IcdsError(f"The plug-in {self.label} was edited during the run, or differs between nodes.")
            try:
                (imports := _Imports(sources)).load()
            except (Exception, SystemExit) as error:  # a script may read its command line when it is loaded
                raise self.failure(error) from error
        _in_use[key] = _latest[key[:2]] = imports
        return imports

    @property
    def modules(self) -> list[Path]:
        """The user's files, other than its sources, that it has imported so far."""
        return sorted(
            {file.resolve() for file in self._imports.files} - {file.resolve() for file in self.sources.files}
        )

    @property
    def _folder(self) -> Path:
        return self.sources.files[0].resolve().parent

    def _contents(self) -> list[str]:
        """It is known in its own folder, or in a copy with the same code beside it, which it might load."""
        beside = {file.name: checksum(file) for file in self._folder.glob("*.py") if file.is_file()}
        return [digest(self.id, str(self._folder)), digest(self.id, beside)]

    def has_been_run(self, store: Store) -> bool:
        """By this user, with these arguments and these modules. It loads nothing."""
        return any(has_run(store, content, self._folder) for content in self._contents())

    def loaded(self) -> "Plugin":
        """Imports it now, so that a fault shows before any work. That is the user's consent to run it again."""
        self.load()
        if self._imports.noted_in != (store := open_store()):
            modules = [(os.path.relpath(file, self._folder), checksum(file)) for file in self.modules]
            for content in self._contents():
                note_run(store, content, modules)
            self._imports.noted_in = store
        return self

    def load(self) -> Any:
        module = self._imports.main
        if not callable(getattr(module, self.attribute, None)):
            names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
            raise unknown_name(
                f"function or class in {self.sources.module or self.sources.files[0].name}", self.attribute, names
            )
        return getattr(module, self.attribute)

    def function(self) -> Callable[..., Any]:
        """With its arguments."""
        arguments = map_arguments(self.arguments, Path, lambda path: str(local_path(path)))
        return partial(self.load(), **map_arguments(arguments, Secret, Secret.value))

    def instance(self) -> Any:
        """A class is made with the arguments. A function gets them on every call."""
        with self.running():
            return self.function()() if isinstance(self.load(), type) else self.function()

    @property
    def has_fit(self) -> bool:
        return isinstance(self.load(), type) and hasattr(self.load(), "fit")

    def fitted(self, *given: Any) -> dict[str, Any]:
        """The arrays that its `fit` returns."""
        import numpy as np

        with self.running():
            found = self.instance().fit(*given)
            arrays = {str(key): np.asarray(each) for key, each in found.items()} if isinstance(found, Mapping) else {}
        if not arrays or any(each.dtype.kind not in "biuf" or not np.isfinite(each).all() for each in arrays.values()):
            raise IcdsError(f"`fit` of {self.label} must return a dictionary with at least one array, all finite.")
        return arrays

    @contextmanager
    def running(self) -> Iterator[None]:
        """For every call of its code."""
        try:
            with self._imports.active():
                yield
        except IcdsError:
            raise
        except Exception as error:
            # Prefect logs the cause of an error as it is, and this one may quote a secret.
            raise self.failure(error) from None if all_of(self.arguments, Secret) else error

    def failure(self, error: BaseException) -> IcdsError:
        """The error for an exception in the user's code, with the last of its lines that ran."""
        files = self.sources.on_this_node().files
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        return IcdsError(f"The plug-in {self.label} failed{place}: {describe(error)}")


def warn_of_no_version(plugins: Iterable[Plugin]) -> None:
    for label in dict.fromkeys(each.label.partition("(")[0] for each in plugins if each.version is None):
        log.warning("%s declares no `version`, so its results are computed afresh in each run.", label)


def names_plugin(name: str) -> bool:
    where, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in where.split("."))
    return attribute.isidentifier() and (where.endswith(".py") or is_module)


def installed_names(axis: str) -> list[str]:
    return sorted(metadata.entry_points(group=f"icds.{axis}").names)


def entry_point(axis: str, name: str) -> str | None:
    """The `module:name` that an installed package offers under this name."""
    found = sorted({f"{each.module}:{each.attr}" for each in metadata.entry_points(group=f"icds.{axis}", name=name)})
    if len(found) > 1:
        raise IcdsError(f"Several installed packages offer '{name}'. Name one in full: {', '.join(found)}.")
    return next(iter(found), None)


def _checksum(sources: Sources, attribute: str) -> str:
    return digest([checksum(file) for file in sources.files], attribute)

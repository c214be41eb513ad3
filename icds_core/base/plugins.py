"""Users' own code: naming it, consenting to it, and calling it."""

import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from pydantic import StrictInt, StrictStr

from icds_core.base.errors import IcdsError, describe, unknown_name
from icds_core.base.executor import Paths, located
from icds_core.base.plugin_code import Imports, Sources
from icds_core.base.privacy import without_home
from icds_core.base.progress import log
from icds_core.base.secrets import HOME, Secret, all_of, converted, paths_found
from icds_core.base.settings import Named
from icds_core.base.store import checksum, content_checksum, digest, open_store

STAGE = "consent"


class UntrustedError(IcdsError):
    """Someone else's settings name code that this user has not agreed to run."""

    @classmethod
    def of(cls, what: str) -> "UntrustedError":
        return cls(f"This system {what}. If you trust its code, give trust_code=True or --trust-code.")


def _key(content: str) -> str:
    """A store may be shared, and a colleague's run is no consent."""
    return digest(os.getuid(), os.path.expanduser("~"), content)  # noqa: PTH111 (Path.home fails where there is none)


def note_run(content: str, modules: Mapping[str, str] | None = None) -> None:
    """`modules` are the other files that it loads: each one's path from its own folder, and its checksum."""
    store, key = open_store(), _key(content)
    earlier = store.get(STAGE, key)
    known = {tuple(each) for each in earlier.facts["modules"]} if earlier else set()
    if earlier is None or not known >= set((modules or {}).items()):
        if earlier:
            store.remove(STAGE, key)
        with store.put(STAGE, key) as draft:
            draft.facts["modules"] = sorted(known | set((modules or {}).items()))


def has_run(content: str, folder: Path = Path()) -> bool:
    """And whatever stands in `folder` where it has loaded a module before."""
    if (stored := open_store().get(STAGE, _key(content))) is None:
        return False
    known = {tuple(each) for each in stored.facts["modules"]}
    in_place = {(name, checksum(folder / name)) for name, _ in known if (folder / name).is_file()}
    return known >= in_place


Version = StrictStr | StrictInt | None  # no decimal, since YAML reads 1.10 as 1.1

# A worker gets a new copy of a plug-in with each job. The last of each stays loaded, and others while they are in use.
_in_use: "WeakValueDictionary[tuple[Sources, str, str], Imports]" = WeakValueDictionary()
_latest: dict[tuple[Sources, str], Imports] = {}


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

    def given(self, arguments: dict[str, Any], locate: Callable[[str], Path | None], *, as_stored: bool) -> "Plugin":
        """`arguments` have their secrets marked. Stored settings enter the id as they are, as they did then."""
        found, shown = paths_found(arguments, locate), ", ".join(f"{k}={v}" for k, v in sorted(arguments.items()))
        content = converted(found, Path, content_checksum)
        secrets = all_of(found, Secret)
        if as_stored:
            content = converted(content, Secret, lambda each: each if each.written is None else each.written)
            secrets = [each for each in secrets if each.written is None]
        else:
            content = converted(content, str, lambda text: without_home(text, HOME))
        written = tuple(filter(None, (each.possible_setting for each in secrets)))
        label = without_home(self.label + (f"({shown})" if shown else "")).replace(HOME, "~")
        found = converted(found, str, lambda text: text.replace(f"{HOME}/", f"{Path.home()}/"))
        return replace(self, label=label, arguments=found, arguments_content=repr(content), written_secrets=written)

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
        return [self.sources.bundle, *((path,) for path in all_of(self.arguments, Path))]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_imports"}

    @cached_property
    def _imports(self) -> Imports:
        key = self.sources, self.attribute, self.key  # with its arguments, since it may keep what it makes of them
        if (imports := _in_use.get(key)) is None:
            if _checksum(sources := self.sources.on_this_node(), self.attribute) != self.checksum:
                raise IcdsError(f"The plug-in {self.label} was edited during the run, or differs between nodes.")
            try:
                (imports := Imports(sources)).load()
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

    @property
    def has_been_run(self) -> bool:
        """By this user, with these arguments and these modules. It loads nothing."""
        return any(has_run(content, self._folder) for content in self._contents())

    def loaded(self) -> "Plugin":
        self.load()
        modules = {os.path.relpath(file, self._folder): checksum(file) for file in self.modules}
        for content in self._contents():
            note_run(content, modules)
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
        arguments = converted(self.arguments, Path, lambda path: str(located(path)))
        return partial(self.load(), **converted(arguments, Secret, Secret.value))

    def instance(self) -> Any:
        """A class is made with the arguments. A function gets them on every call."""
        with self.running():
            return self.function()() if isinstance(self.load(), type) else self.function()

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
    for label in dict.fromkeys(each.label for each in plugins if each.version is None):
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

"""A user's own code, named as `file.py:name`, as `package.module:name`, or by a package's entry point."""

import importlib
import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from icds_core.base.errors import IcdsError, describe, unknown_name
from icds_core.base.hashing import digest
from icds_core.base.privacy import without_home
from icds_core.cache import LostWorkError, Store, open_store
from icds_core.cache.input_files import Paths, located
from icds_core.io.checksums import checksum, content_checksum
from icds_core.plugins import consent, imported_files
from icds_core.plugins.arguments import all_of, converted, paths_found
from icds_core.plugins.private_import import PrivatePackage
from icds_core.plugins.secrets import HOME, Secret
from icds_core.plugins.sources import Sources, reachable_from

STAGE = "plug-in-imports"


@dataclass(frozen=True)
class Plugin:
    label: str
    attribute: str
    sources: Sources
    checksum: str  # of its sources. It is part of a configuration's id
    imported: tuple[tuple[Path, str], ...] = ()  # the user's other files that it loads, with their checksums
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
    def key(self) -> str:
        """Of all the code that it runs, and its arguments. What only looks like a secret may change its results."""
        others = [*(each for _, each in self.imported), *self.written_secrets]
        return digest(self.id, others) if others else self.id

    @property
    def files(self) -> list[Paths]:
        """What a worker must have."""
        return [self.sources.bundle, *((path,) for path in all_of(self.arguments, Path))]

    @property
    def _stage(self) -> str:
        return f"{STAGE}/{digest(self.checksum, str(self.sources.files[0]))}"

    def loaded(self) -> "Plugin":
        """With all that it loads as it starts, and all that earlier runs saw it load later."""
        files, plugin = self._seen_earlier(), None
        while True:
            files = reachable_from(self.sources, files | imported_files.seen(self._stage))
            found = replace(self, imported=tuple((file, checksum(file)) for file in sorted(files)))
            if found == plugin:
                consent.note_run(self.id, self._from_its_folder(files))
                return found
            (plugin := found).load()

    def _seen_earlier(self) -> set[Path]:
        return {Path(file) for entry in open_store().entries(self._stage) for file in entry.facts["files"]}

    def _from_its_folder(self, files: Iterable[Path]) -> dict[str, str]:
        return {os.path.relpath(file, self.sources.files[0].resolve().parent): checksum(file) for file in files}

    @property
    def has_been_run(self) -> bool:
        """By this user, with these arguments and these modules. It loads nothing."""
        modules = self._from_its_folder(reachable_from(self.sources, self._seen_earlier()))
        return consent.has_run(self.id, self.sources.files[0].resolve().parent, modules)

    def require_keyed(self, store: Store) -> None:
        """Before its work is stored. If it has loaded a file that its key lacks, the run starts over with that."""
        known = {*(each for _, each in self.imported), *map(checksum, self.sources.on_this_node().files)}
        if new := sorted(str(file) for file in imported_files.seen(self._stage) if checksum(file) not in known):
            with store.put(self._stage, digest(new)) as draft:
                draft.facts["files"] = new
            raise LostWorkError(
                f"The plug-in {self.label} loads {new[0]}, which keeps changing, or differs between nodes."
            )

    def load(self) -> Any:
        module = _load_module(self)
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
        try:
            yield
        except IcdsError:
            raise
        except Exception as error:
            raise self.failure(error) from self.cause(error)

    def cause(self, error: Exception) -> Exception | None:
        """Prefect logs the cause of an error as it is, and a plug-in's may quote a secret."""
        return None if all_of(self.arguments, Secret) else error

    def failure(self, error: BaseException) -> IcdsError:
        """The error for an exception in the user's code, with the last of its lines that ran."""
        files = self.sources.on_this_node().files
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        return IcdsError(f"The plug-in {self.label} failed{place}: {describe(error)}")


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


@cache
def _load_module(plugin: Plugin) -> ModuleType:
    sources = plugin.sources.on_this_node()
    if _checksum(sources, plugin.attribute) != plugin.checksum:
        raise IcdsError(f"The plug-in {plugin.label} was edited while the run was going, or differs between nodes.")
    imported_files.watch(plugin._stage, sources.files)
    imported_files.forget_old_copies([*sources.files, *(file for file, _ in plugin.imported)])
    try:
        if sources.module and sources.installed:
            return importlib.import_module(sources.module)
        package = PrivatePackage(
            f"icds_plugin_{digest(plugin.key, str(sources.roots))}", sources.roots, sources.own_names
        )
        return package.import_module(sources.module) if sources.module else package.run_file(sources.files[0])
    except (Exception, SystemExit) as error:  # a script may read its command line when it is loaded
        raise plugin.failure(error) from error

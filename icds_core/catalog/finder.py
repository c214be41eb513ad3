"""From the names in a user's settings to files and code."""

import os
import re
import uuid
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from icds_core.base import plugins
from icds_core.base.errors import BrokenModelError, IcdsError, UnavailableError
from icds_core.base.executor import Executor
from icds_core.base.files import anchor_path, looks_like_path, path_label
from icds_core.base.folders import address_from, open_folder
from icds_core.base.plugins import Plugin, UntrustedError, Version
from icds_core.base.privacy import holds_secret
from icds_core.base.progress import log
from icds_core.base.secrets import Secret, all_of, with_secrets
from icds_core.base.store import Store, content_checksum, digest, open_store
from icds_core.catalog import hub
from icds_core.catalog.entries import BUILT_IN_BASE, WIKIPEDIA, Catalog, EntryKind, Listed, load_built_in, load_catalog
from icds_core.catalog.fetch import Fetcher, Resource, not_to_be_had

T = TypeVar("T")


class NotFetchedError(Exception):
    """A dry run cannot go on without something that it may not download."""


@dataclass(frozen=True)
class SavedFile:
    """A saved system's copy of what a name stood for."""

    label: str
    path: Path
    base: Path | None = None  # of a plug-in's imports


@dataclass(frozen=True)
class Finder:
    catalog: Catalog = field(default_factory=load_catalog)
    base: Path = field(default_factory=Path.cwd)  # relative paths start here
    store: Store = field(default_factory=open_store)
    fetcher: Fetcher = field(default_factory=Fetcher)
    executor: Executor = field(default_factory=Executor)  # for the datasets that have to be built, or are large
    may_download: bool = True  # a dry run may not. What it lacks is pending, and listed in `to_download`
    may_build: bool = True  # datasets, and read large ones
    is_optional: bool = False  # what is being looked for, so a host gets only seconds to answer
    to_download: dict[str, None] = field(default_factory=dict)
    _downloads: dict[Hashable, Any] = field(default_factory=dict)  # what each gave, or its error
    # A system is saved with what its names were found to be, and loaded with copies of that.
    found: dict[str, Resource] = field(default_factory=dict)
    plugins: dict[str, Plugin] = field(default_factory=dict)
    saved: Mapping[str, SavedFile] | None = None
    pins: Mapping[str, str] = field(default_factory=dict)  # what the settings left open, such as a hub's commit
    is_stored: bool = False  # the settings come out of a folder, which may be someone else's
    is_trusted: bool = True  # the code and the pickles that they name may be loaded
    run: str = field(default_factory=lambda: uuid.uuid4().hex)  # what a plug-in with no version is computed for
    _secrets: dict[str, tuple[str, ...]] = field(default_factory=dict)  # those written out, by each plug-in's id

    def at(self, base: Path) -> "Finder":
        """What a built-in entry names is built in, whatever the user's own entries are called."""
        return replace(self, base=base, catalog=load_built_in() if base == BUILT_IN_BASE else self.catalog)

    def download(self, key: Hashable, label: str | None, fetch: Callable[[bool], T]) -> T | None:
        """What `fetch` gives, which is tried once and told whether it is optional. None in a dry run.

        `label` is None for a check that what is here is still current.
        """
        if not self.may_download:
            self.to_download.update({label: None} if label else {})
            return None
        if (key := (key, self.is_optional)) not in self._downloads:
            try:
                self._downloads[key] = fetch(self.is_optional)
            except (UnavailableError, BrokenModelError) as error:
                self._downloads[key] = error
        if isinstance(outcome := self._downloads[key], IcdsError):
            raise outcome
        return cast("T", outcome)

    @property
    def commits(self) -> dict[str, str]:
        """Of the hub's models that it has found, as `pins`."""
        return {each.origin: each.revision for each in self.found.values() if each.revision}

    def path(self, name: str) -> Path:
        if self.saved is not None:  # any other name stands for no file, whatever lies outside the folder
            return self.saved[name].path if name in self.saved else Path(os.devnull, digest(name))
        address = address_from(name, self.base)
        if address and address not in self._downloads:  # in a dry run too
            self._downloads[address] = open_folder(address).local()
        return anchor_path(name, self.base)

    def is_file(self, text: str) -> bool:
        """Or a folder. An address with a login is not looked for."""
        return not holds_secret(text) and os.path.exists(self.path(text))  # noqa: PTH110 (Path.exists fails on a long text)

    def label(self, name: str) -> str:
        """What result tables call a file. That is never a name in the catalog."""
        if self.saved and name in self.saved:
            return self.saved[name].label
        return f"./{label}" if (label := path_label(name, self.base)) in self.catalog.listed else label

    def names_file(self, name: str) -> bool:
        """A user's entry goes first, then a file, then a built-in entry, then a folder, which may be a mere output."""
        if (listed := self.catalog.listed.get(name)) is None:
            return looks_like_path(name) or self.path(name).exists()
        # A saved system holds a copy of an entry under the entry's own name.
        return listed.is_built_in and self.path(name).is_file() and self.label(name) != name

    def find(self, name: str, *kinds: EntryKind) -> Resource:
        """A catalog name of one of `kinds`, or a path."""
        listed, is_file = self.catalog.listed.get(name), name in (self.saved or ()) or self.names_file(name)
        if listed and listed.is_built_in and self.saved is None:
            if is_file:
                log.warning("The file %s hides the built-in entry '%s'.", self.label(name), name)
            elif listed.entry.kind not in ("dataset", "wordlist") and self.path(name).is_dir():
                log.warning("'%s' is the built-in entry. For the folder of that name, write ./%s.", name, name)
        self.found[name] = resource = self._file(name) if is_file else self.entry(self.catalog.get(name, *kinds))
        return resource

    def _file(self, name: str) -> Resource:
        path = self.path(name)
        place = address_from(name, self.base) or path
        if self.saved is not None and name not in self.saved:
            raise IcdsError(f"The saved system {self.base} names '{name}', which lies outside its folder.")
        if not path.exists():
            if re.match(r"(?i)(https?|ftp)://", name):
                raise UnavailableError(f"{name} is an address. Download it, or give it an entry in your catalog.")
            raise UnavailableError(f"The file {place} does not exist.")
        origin = "path" if self.is_trusted or self.saved is None else "saved"
        return Resource(self.label(name), path, content_checksum(path), f"{origin} {place}")

    def entry(self, listed: Listed) -> Resource:
        if (entry := listed.entry).format == WIKIPEDIA:
            raise UnavailableError(
                f"'{listed.name}' is fetched only as far as it is counted: icds corpus build {listed.name} --words 40M."
            )
        for path in filter(None, (source.path for source in entry.sources)):
            self.at(listed.base).path(path)
        if resource := self.fetcher.find_local(listed):
            return resource
        if not entry.downloads:
            raise not_to_be_had(listed)
        label, first = listed.name + (f" ({entry.size})" if entry.size else ""), entry.downloads[0]
        fetch = partial(self.fetcher.fetch, listed)
        if first.hub and f"hub {first.hub}" in self.pins:
            return self.from_hub(listed.name, first.hub, None)
        if first.hub:
            return self._from_hub(listed.label, label, first.hub, first.revision, fetch)
        key, origin = (listed.label, entry.checksum), f"{first} {first.member}" if first.member else str(first)
        return self.download(key, label, fetch) or Resource.pending(listed.label, origin)

    def from_hub(self, name: str, repository: str, revision: str | None) -> Resource:
        revision = self.pins.get(f"hub {repository}", revision)
        label = self.catalog.listed[name].label if name in self.catalog.listed else name

        def fetch(optional: bool) -> Resource:
            found = hub.snapshot(repository, revision, hurried=optional)
            return self.fetcher.of_snapshot(label, found, repository)

        self.found[name] = resource = self._from_hub(label, f"hub {repository}", repository, revision, fetch)
        return resource

    def _from_hub(
        self, name: str, label: str, repository: str, revision: str | None, fetch: Callable[[bool], Resource]
    ) -> Resource:
        known, is_final = hub.cached(repository, revision)
        key = name, repository, revision
        if known and not is_final and hub.is_commit(revision) and known.commit != revision:
            known = None  # `main` stands in only once the hub has failed to give that commit
        if not is_final and (resource := self.download(key, None if known else label, fetch)):
            return resource
        if known is None:
            return replace(Resource.pending(name, f"hub {repository}"), checksum=digest(repository, revision))
        return self.fetcher.of_snapshot(name, known, repository)

    def plugin(
        self, name: str, axis: str, arguments: Mapping[str, Any] | None = None, version: Version = None
    ) -> Plugin | None:
        """The code that a name stands for, if any: `file.py:name`, `module:name`, or an entry point for this axis."""
        target = name if plugins.names_plugin(name) else plugins.entry_point(axis, name)
        if target is None:
            return None
        self.plugins[name] = plugin = self._code(name, target)
        marked = with_secrets(arguments or {}, name, lambda secret: secret, self.is_file)
        plugin = plugin.given(marked, self._argument_path)
        plugin = replace(plugin, run=self.run) if version is None else replace(plugin, version=str(version))
        if not (self.is_trusted or plugin.has_been_run(self.store)):
            raise UntrustedError.of(f"runs the plug-in {plugin.label}, which you have not run as it is now")
        if self._secrets.setdefault(plugin.id, plugin.written_secrets) != plugin.written_secrets:
            raise IcdsError(
                f"{plugin.label} is named twice, and differs only in an argument that is taken for a secret. "
                "If that is none, give it another name."
            )
        if not self.is_stored and any(each.written is not None for each in all_of(marked, Secret)):
            log.warning(
                "%s: each $VARIABLE stands for a secret, which is not stored. Set it to use this later.", plugin.label
            )
        return plugin

    def _code(self, name: str, target: str) -> Plugin:
        where, _, attribute = target.rpartition(":")
        is_file, base = where.endswith(".py"), self.base
        if self.saved is not None:
            if not self.is_trusted:
                raise UntrustedError.of(f"runs the plug-in {name}")
            copy = self.saved.get(name)
            base = (copy and copy.base) or self.path(".")
            if is_file:
                copy = copy or SavedFile(name, self._file(where).path)  # which refuses it
                return Plugin.of(copy.label, attribute, plugins.file_sources(copy.path, base))
        if is_file:
            return Plugin.of(
                f"{self.label(where)}:{attribute}", attribute, plugins.file_sources(self.path(where), base)
            )
        return Plugin.of(name, attribute, plugins.module_sources(where, base if target == name else None))

    def _argument_path(self, text: str) -> Path | None:
        if not self.is_file(text):
            return None
        self.found[text] = resource = self._file(text)
        return resource.path

    def require_consent(self, pickle: Resource) -> None:
        """Unpickling runs code."""
        if self.is_trusted:
            plugins.note_run(self.store, pickle.checksum_with_companions)
        elif not plugins.has_run(self.store, pickle.checksum_with_companions):
            raise UntrustedError.of(f"unpickles {pickle.name}, which you have not loaded as it is now")

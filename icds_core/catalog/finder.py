"""From the names in a user's settings to files and code."""

import os
import re
import uuid
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from icds_core.base.errors import BrokenModelError, IcdsError, UnavailableError
from icds_core.base.executor import Executor
from icds_core.base.files import anchored, looks_like_path, path_label
from icds_core.base.folders import address_from, open_folder
from icds_core.base.plugin_code import of_file, of_module
from icds_core.base.plugins import Plugin, UntrustedError, Version, entry_point, has_run, names_plugin, note_run
from icds_core.base.privacy import holds_secret
from icds_core.base.progress import log
from icds_core.base.secrets import Secret, all_of, with_secrets
from icds_core.base.store import Store, content_checksum, digest, open_store
from icds_core.catalog import hub
from icds_core.catalog.entries import WIKIPEDIA, Catalog, EntryKind, Listed, load_catalog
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
        return replace(self, base=base)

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
        return anchored(name, self.base)

    def label(self, name: str) -> str:
        """What result tables call a file."""
        return self.saved[name].label if self.saved and name in self.saved else path_label(name, self.base)

    def names_file(self, name: str) -> bool:
        return not self.catalog.is_reserved(name) and (looks_like_path(name) or self.path(name).exists())

    def find(self, name: str, *kinds: EntryKind) -> Resource:
        """A catalog name of one of `kinds`, or a path."""
        is_file = name in (self.saved or ()) or self.names_file(name)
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
        if resource := self.fetcher.at_hand(listed):
            return resource
        if not entry.downloads:
            raise not_to_be_had(listed)
        label, first = listed.name + (f" ({entry.size})" if entry.size else ""), entry.downloads[0]
        fetch = lambda optional: self.fetcher.fetch(listed, hurried=optional)  # noqa: E731
        if first.hub and f"hub {first.hub}" in self.pins:
            return self.from_hub(listed.name, first.hub, None)
        if first.hub:
            return self._from_hub(listed.name, label, first.hub, first.revision, fetch)
        key, origin = (listed.name, entry.checksum), f"{first} {first.member}" if first.member else str(first)
        return self.download(key, label, fetch) or Resource.pending(listed.name, origin)

    def from_hub(self, name: str, repository: str, revision: str | None) -> Resource:
        revision = self.pins.get(f"hub {repository}", revision)

        def fetch(optional: bool) -> Resource:
            found = hub.snapshot(repository, revision, hurried=optional)
            return self.fetcher.of_snapshot(name, found, repository, revision)

        self.found[name] = resource = self._from_hub(name, f"hub {repository}", repository, revision, fetch)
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
        return self.fetcher.of_snapshot(name, known, repository, revision)

    def plugin(
        self, name: str, axis: str, arguments: Mapping[str, Any] | None = None, version: Version = None
    ) -> Plugin | None:
        """The code that a name stands for, if any: `file.py:name`, `module:name`, or an entry point for this axis."""
        target = name if names_plugin(name) else entry_point(axis, name)
        if target is None:
            return None
        if not self.is_trusted and self.saved is not None:
            raise UntrustedError.of(f"runs the plug-in {name}")
        where, _, attribute = target.rpartition(":")
        saved = (self.saved or {}).get(name)
        base = saved.base if saved and saved.base else self.path(".") if self.saved is not None else self.base
        if where.endswith(".py"):
            if self.saved is not None and not saved:
                self._file(where)  # which refuses it
            sources = of_file(saved.path if saved else self.path(where), base)
            label = saved.label if saved else f"{self.label(where)}:{attribute}"
        else:
            label, sources = name, of_module(where, base if target == name else None)
        self.plugins[name] = plugin = Plugin.of(label, attribute, sources)
        marked = with_secrets(arguments or {}, name, lambda secret: secret, self.is_file)
        plugin = plugin.given(marked, self._argument_path, as_stored=self.is_stored)
        plugin = replace(plugin, run=self.run) if version is None else replace(plugin, version=str(version))
        if not (self.is_trusted or plugin.has_been_run):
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

    def require_consent(self, pickle: Resource) -> None:
        """Unpickling runs code."""
        if self.is_trusted:
            note_run(pickle.checksum_with_companions)
        elif not has_run(pickle.checksum_with_companions):
            raise UntrustedError.of(f"unpickles {pickle.name}, which you have not loaded as it is now")

    def is_file(self, text: str) -> bool:
        """Or a folder. An address with a login is not looked for."""
        return not holds_secret(text) and os.path.exists(self.path(text))  # noqa: PTH110 (Path.exists fails on a long text)

    def _argument_path(self, text: str) -> Path | None:
        if not self.is_file(text):
            return None
        self.found[text] = resource = self._file(text)
        return resource.path

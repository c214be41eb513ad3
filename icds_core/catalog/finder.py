"""From the names in a user's settings to files and code."""

import os
import re
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from icds_core.base.errors import BrokenModelError, IcdsError, UnavailableError
from icds_core.base.executor import Runner
from icds_core.base.files import anchored, looks_like_path, path_label
from icds_core.base.folders import open_folder
from icds_core.base.hashing import content_checksum, digest
from icds_core.base.paths import address_from
from icds_core.base.plugin_code import of_file, of_module
from icds_core.base.plugins import Plugin, UntrustedError, Version, entry_point, has_run, names_plugin, note_run
from icds_core.base.privacy import holds_secret
from icds_core.base.progress import log, warnings_not_repeated
from icds_core.base.secrets import Secret, all_of, with_secrets
from icds_core.base.store import Store, open_store
from icds_core.catalog import hub
from icds_core.catalog.entries import WIKIPEDIA, Catalog, EntryKind, Listed, load_catalog
from icds_core.catalog.fetch import Fetcher, Resource, not_to_be_had

T = TypeVar("T")

# In the order in which they are met. What a dataset holds can decide which parser is needed, so it comes early.
NeedKind = Literal["copy", "dataset", "read", "download", "build", "corpus"]
EVERY_NEED: tuple[NeedKind, ...] = get_args(NeedKind)


class BlockedError(Exception):
    """Planning cannot go on until the needs that it has noted are met."""


@dataclass
class Need:
    kind: NeedKind
    label: str | None  # None for a check that what is at hand is still current
    meet: Callable[[bool], Any]  # it is told whether the need is optional, and so should be given up within seconds
    optional: bool = True


@dataclass
class Needs:
    unmet: dict[Hashable, Need] = field(default_factory=dict)
    _outcomes: dict[Hashable, Any] = field(default_factory=dict)
    is_optional: bool = False  # what is being looked for

    @property
    def downloads(self) -> list[str]:
        labels = (need.label for need in self.unmet.values() if need.kind != "build")
        return list(dict.fromkeys(filter(None, labels)))

    def outcome(self, key: Hashable, kind: NeedKind, label: str | None, meet: Callable[[bool], T]) -> T | None:
        """What `meet` gave, or the error that it raised. Until it has been called, None."""
        if key not in self._outcomes:
            self.unmet.setdefault(key, Need(kind, label, meet)).optional &= self.is_optional
        elif isinstance(self._outcomes[key], IcdsError):
            raise self._outcomes[key]
        return self._outcomes.get(key)

    @contextmanager
    def marked(self, *, optional: bool) -> Iterator[None]:
        """For the needs that are noted in the block."""
        before, self.is_optional = self.is_optional, optional
        try:
            yield
        finally:
            self.is_optional = before

    def planned(self, plan: Callable[[], T], kinds: tuple[NeedKind, ...] = EVERY_NEED) -> T:
        """Plans, and meets the needs of these kinds, until none of them is left. Copies are always made."""
        with warnings_not_repeated() as next_round:
            while True:
                self.unmet.clear()
                try:
                    result = plan()
                    if not any(map(self._meet, kinds)):
                        return result
                except BlockedError:
                    if not any(map(self._meet, ("copy", *kinds))):
                        raise
                next_round()

    def _meet(self, kind: NeedKind) -> bool:
        """Gives whether there was anything to do."""
        needs = {key: need for key, need in self.unmet.items() if need.kind == kind}
        for key, need in needs.items():
            try:
                self._outcomes[key] = need.meet(need.optional)
            except (UnavailableError, BrokenModelError) as error:
                self._outcomes[key] = error
                if not need.optional:  # the plan says whether it can do without, before more is downloaded
                    break
        return bool(needs)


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
    needs: Needs = field(default_factory=Needs)
    fetcher: Fetcher = field(default_factory=Fetcher)
    runner: Runner = field(default_factory=Runner)  # for the datasets that have to be built, or are large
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

    def ready(self, find: Callable[[], T]) -> T:
        """What `find` gives once all its needs are met."""
        return self.needs.planned(find)

    @property
    def commits(self) -> dict[str, str]:
        """Of the hub's models that it has found, as `pins`."""
        return {each.origin: each.revision for each in self.found.values() if each.revision}

    def path(self, name: str) -> Path:
        if self.saved is not None:  # any other name stands for no file, whatever lies outside the folder
            return self.saved[name].path if name in self.saved else Path(os.devnull, digest(name))
        address = address_from(name, self.base)
        if address and not self.needs.outcome(address, "copy", None, lambda _: open_folder(address).local()):
            raise BlockedError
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
        kind: NeedKind = "dataset" if entry.kind == "dataset" else "download"
        key, origin = (listed.name, entry.checksum), f"{first} {first.member}" if first.member else str(first)
        return self.needs.outcome(key, kind, label, fetch) or Resource.pending(listed.name, origin)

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
        if not is_final and (resource := self.needs.outcome(key, "download", None if known else label, fetch)):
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

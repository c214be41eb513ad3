"""Getting hold of a catalog entry's file or folder, from the first of its sources that has it."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from icds_core.base.errors import IcdsError, UnavailableError, describe
from icds_core.base.files import anchor_path, companions
from icds_core.base.folders import address_from, home, mirror, written_aside
from icds_core.base.privacy import shareable
from icds_core.base.progress import log, progress
from icds_core.base.store import checksum, content_checksum, digest
from icds_core.catalog import download, hub
from icds_core.catalog.entries import Catalog, Listed, Source


@dataclass(frozen=True)
class Resource:
    """A file or folder that is on this machine; or, in a dry run, one that is still to be downloaded."""

    name: str
    path: Path
    checksum: str
    origin: str
    revision: str | None = None
    verified: bool = False  # against a checksum other than its own
    is_pending: bool = False

    @classmethod
    def pending(cls, name: str, origin: str) -> "Resource":
        return cls(name, Path(os.devnull), digest(name, origin), origin, is_pending=True)

    @cached_property
    def checksum_with_companions(self) -> str:
        """It is worked out while planning, and so travels to nodes that lack the files."""
        return digest(self.checksum, [checksum(file) for file in companions(self.path)] if self.path.is_file() else [])


@dataclass
class Fetcher:
    afresh: bool = False  # read whole files for their checksums, even those that are remembered
    _hosts: dict[str, bool] = field(default_factory=dict)

    def find_local(self, listed: Listed) -> Resource | None:
        """From the first source that needs no download."""
        for source in listed.entry.sources:
            if (path := self._local_path(listed, source)) and path.exists():
                return self._checked(listed, source, path)
        return None

    def fetch(self, listed: Listed, hurried: bool = False) -> Resource:
        """What is at hand, or else from the first source that delivers. `hurried` gives each only seconds to answer."""
        if resource := self.find_local(listed):
            return resource
        reasons = []
        for source in listed.entry.downloads:
            try:
                if source.hub:
                    found = hub.snapshot(source.hub, source.revision, hurried=hurried)
                    _require_pinned_files(found, source)
                    return self.of_snapshot(listed.label, found, source.hub)
                return self._checked(listed, source, self._download(listed, source, hurried))
            except hub.GatedError:
                raise
            except UnavailableError as error:
                reasons.append(str(error))
        raise not_to_be_had(listed, "; ".join(reasons))

    def of_snapshot(self, name: str, found: hub.Snapshot, repository: str) -> Resource:
        verified = self.afresh and hub.verify(found, name)
        return Resource(name, found.folder, found.checksum, f"hub {repository}", found.commit, verified)

    def _local_path(self, listed: Listed, source: Source) -> Path | None:
        if source.mirror:
            return folder / source.mirror if (folder := mirror()) else None
        if source.path:
            return anchor_path(source.path, listed.base)
        if source.package:
            package, _, inside = source.package.partition("/")
            spec = find_spec(package)
            folders = spec.submodule_search_locations if spec else None
            return Path(folders[0]) / inside if folders else None
        return None if source.hub else _download_path(listed, source)

    def _checked(self, listed: Listed, source: Source, path: Path) -> Resource:
        expected = listed.entry.checksum if source.member else source.checksum or listed.entry.checksum
        downloaded, content = path == _download_path(listed, source), content_checksum(path)
        advice = "Delete it to download it again." if downloaded else "Replace or remove that file."
        if expected and path.is_dir():
            raise IcdsError(f"'{listed.name}' has a file's checksum, but {path} is a folder.")
        if expected:
            download.require_checksum(path, expected, f"'{listed.name}' at {path}", advice, afresh=self.afresh)
        elif source.member and _unpacked_note(path).read_text() != content:
            raise IcdsError(f"Wrong checksum for '{listed.name}' at {path}: it changed after it was unpacked. {advice}")
        return Resource(listed.label, path, content, str(source), verified=bool(expected or source.member))

    def _download(self, listed: Listed, source: Source, hurried: bool) -> Path:
        target = _download_path(listed, source)
        if source.url and hurried:
            host = urlsplit(source.url).netloc
            if host not in self._hosts:
                self._hosts[host] = download.host_answers(source.url)
            if not self._hosts[host]:
                raise UnavailableError(f"{host} cannot be reached")
        if not source.member:
            expected, partial = str(source.checksum or listed.entry.checksum), target.with_name(".file.partial")
            download.download(str(source.url), expected, target, partial, what=listed.name, hurried=hurried)
            return target
        with written_aside(target) as scratch, tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as name:
            _fetch_member(source, source.member, Path(name), scratch, what=listed.name, hurried=hurried)
            _unpacked_note(target).write_text(content_checksum(scratch))
        return target


def _require_pinned_files(found: hub.Snapshot, source: Source) -> None:
    """Some mirrors serve only `main`. That will do if no more than its documents have changed."""
    if hub.is_commit(source.revision) and found.commit != source.revision and found.checksum[:16] != source.id:
        raise UnavailableError(
            f"the hub does not serve the commit {source.revision:.7}, and its `main` ({found.commit:.7}) may be "
            "another model. The embedder's option `revision: main` takes that"
        )


def _fetch_member(source: Source, member: str, folder: Path, target: Path, *, what: str, hurried: bool) -> None:
    if source.url:
        partial = target.with_name(".archive.partial")  # the folder is gone after an interruption
        download.download(source.url, str(source.checksum), folder / "archive", partial, what=what, hurried=hurried)
        download.unpack(folder / "archive", member, target)
        return
    with progress(f"Downloading {what} with {source.place}", None, "packages"):
        if source.pip:
            release = download.pip_download(source.pip, str(source.checksum), folder, hurried=hurried)
            download.unpack(release, member, target)
        else:
            found = download.conda_download(str(source.conda), member, folder, hurried=hurried)
            (shutil.copytree if found.is_dir() else shutil.copy)(found, target)


def _unpacked_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.checksum")


def _download_path(listed: Listed, source: Source) -> Path:
    name = PurePosixPath(source.member or urlsplit(source.url or "").path).name or "file"
    version = digest(str(source), source.member, source.checksum or listed.entry.checksum)[:12]
    return home() / "downloads" / listed.name / version / name


def not_to_be_had(listed: Listed, cause: str = "") -> UnavailableError:
    sources, base = listed.entry.sources, listed.base
    places = [f"$ICDS_MIRROR/{source.mirror}" for source in sources if source.mirror]
    places += [str(address_from(each.path, base) or anchor_path(each.path, base)) for each in sources if each.path]
    origin = next((f" from {source.url}" for source in sources if source.url), "")
    ways = [f"put a copy{origin} at {places[0]}"] if places else []
    ways += [f"install the package {source.package.partition('/')[0]}" for source in sources if source.package]
    ways += ["set HF_ENDPOINT to a hub that has it" for source in sources if source.hub]
    how = ", or ".join(ways) or f"run `icds data fetch {listed.name}` where its source answers"
    cause = cause or "it is at none of its sources"
    return UnavailableError(f"'{listed.name}' cannot be had: {cause}. To supply it, {how}.")


def provenance_of(resource: Resource | None, catalog: Catalog) -> dict[str, Any]:
    if resource is None:
        return {}
    entry = catalog.entry_of(resource.name)
    credit = {"licence": entry.licence, "citation": entry.citation} if entry else {}
    version = {"checksum": resource.checksum, "revision": resource.revision}
    return {"entry": resource.name, "origin": shareable(resource.origin), **version, **credit}


_WIKI_CODES = {"nb": "no", "yue": "zh-yue", "fil": "tl"}  # where a Wikipedia does not go by its language's code


@dataclass(frozen=True)
class Shard:
    entry: str
    repository: str
    revision: str | None
    name: str
    size: int

    def fetch(self) -> Resource:
        """From the hub's cache, if it is there."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        place: dict[str, Any] = {"repo_type": "dataset", "revision": self.revision}
        if not isinstance(file := try_to_load_from_cache(self.repository, self.name, **place), str):
            log.info("Fetching %s (%s MB) from the hub.", self.name, f"{self.size / 1e6:,.0f}")
            try:
                file = hf_hub_download(self.repository, self.name, **place)
            except Exception as error:  # whatever the hub library's HTTP client raises
                raise UnavailableError(f"The hub did not deliver {self.name} ({describe(error)}).") from error
        origin = f"hub {self.repository}/{self.name}"
        return Resource(self.entry, Path(file), checksum(Path(file)), origin, self.revision)


def shards_of(listed: Listed, language: str) -> list[Shard]:
    """In order. The list is kept, so that shards which are at hand need no network."""
    source, code = listed.entry.sources[0], language.partition("-")[0]
    repository, folder = str(source.hub), f"{listed.entry.options['dump']}.{_WIKI_CODES.get(code, code)}"
    if not (sizes := hub.noted(key := digest(repository, source.revision, folder))):
        hub.note(key, sizes := _listing(repository, source.revision, folder))
    return [Shard(listed.label, repository, source.revision, name, sizes[name]) for name in sorted(sizes)]


def _listing(repository: str, revision: str | None, folder: str) -> dict[str, int]:
    from huggingface_hub import HfApi, RepoFile
    from huggingface_hub.errors import EntryNotFoundError

    def ask() -> dict[str, int]:
        found = HfApi().list_repo_tree(repository, folder, revision=revision, repo_type="dataset")
        return {each.path: each.size for each in found if isinstance(each, RepoFile) and each.path.endswith(".parquet")}

    try:
        sizes = download.within_seconds(60, ask)
    except EntryNotFoundError:
        sizes = {}
    except Exception as error:  # whatever the hub library's HTTP client raises
        raise UnavailableError(
            f"The hub's dataset {repository} cannot be had ({describe(error)}). "
            "To supply it, set HF_ENDPOINT to a hub that has it, or count a dump or texts of your own."
        ) from error
    if not sizes:
        raise IcdsError(f"The hub's dataset {repository} has no folder {folder}. Check the code of the language.")
    return sizes

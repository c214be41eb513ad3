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

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.hashing import digest
from icds_core.base.home import home, mirror
from icds_core.base.privacy import shareable
from icds_core.base.progress import progress
from icds_core.catalog import hub, packages
from icds_core.catalog.download import download, host_answers, require_checksum
from icds_core.catalog.entries import Catalog, Listed, Source
from icds_core.io.addresses import address_from
from icds_core.io.atomic import written_aside
from icds_core.io.checksums import checksum, content_checksum
from icds_core.io.paths import anchored, companions


@dataclass(frozen=True)
class Resource:
    """A file or folder that is at hand; or, in a plan that still has needs, one that is pending."""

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

    def at_hand(self, listed: Listed) -> Resource | None:
        """From the first source that needs no download."""
        for source in listed.entry.sources:
            if (path := self._local_path(listed, source)) and path.exists():
                return self._checked(listed, source, path)
        return None

    def fetch(self, listed: Listed, *, hurried: bool = False) -> Resource:
        """What is at hand, or else from the first source that delivers. `hurried` gives each only seconds to answer."""
        if resource := self.at_hand(listed):
            return resource
        reasons = []
        for source in listed.entry.downloads:
            try:
                if source.hub:
                    found = hub.snapshot(source.hub, source.revision, hurried=hurried)
                    return self.of_snapshot(listed.name, found, source.hub, source.revision)
                return self._checked(listed, source, self._download(listed, source, hurried))
            except hub.GatedError:
                raise
            except UnavailableError as error:
                reasons.append(str(error))
        raise not_to_be_had(listed, "; ".join(reasons))

    def of_snapshot(self, name: str, found: hub.Snapshot, repository: str, revision: str | None) -> Resource:
        hub.warn_of_other_commit(found, repository, revision)
        verified = self.afresh and hub.verify(found, name)
        return Resource(name, found.folder, found.checksum, f"hub {repository}", found.commit, verified)

    def _local_path(self, listed: Listed, source: Source) -> Path | None:
        if source.mirror:
            folder = mirror()
            return folder / source.mirror if folder else None
        if source.path:
            return anchored(source.path, listed.base)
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
            require_checksum(path, expected, f"'{listed.name}' at {path}", advice, afresh=self.afresh)
        elif source.member and _unpacked_note(path).read_text() != content:
            raise IcdsError(f"Wrong checksum for '{listed.name}' at {path}: it changed after it was unpacked. {advice}")
        return Resource(listed.name, path, content, str(source), verified=bool(expected or source.member))

    def _download(self, listed: Listed, source: Source, hurried: bool) -> Path:
        target = _download_path(listed, source)
        if source.url and hurried:
            host = urlsplit(source.url).netloc
            if host not in self._hosts:
                self._hosts[host] = host_answers(source.url)
            if not self._hosts[host]:
                raise UnavailableError(f"{host} cannot be reached")
        if not source.member:
            expected, partial = str(source.checksum or listed.entry.checksum), target.with_name(".file.partial")
            download(str(source.url), expected, target, partial, what=listed.name, hurried=hurried)
            return target
        with written_aside(target) as scratch, tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as name:
            _fetch_member(source, source.member, Path(name), scratch, what=listed.name, hurried=hurried)
            _unpacked_note(target).write_text(content_checksum(scratch))
        return target


def _fetch_member(source: Source, member: str, folder: Path, target: Path, *, what: str, hurried: bool) -> None:
    if source.url:
        partial = target.with_name(".archive.partial")  # the folder is gone after an interruption
        download(source.url, str(source.checksum), folder / "archive", partial, what=what, hurried=hurried)
        packages.unpack(folder / "archive", member, target)
        return
    with progress(f"Downloading {what} with {source.place}", None, "packages"):
        if source.pip:
            packages.unpack(
                packages.pip_download(source.pip, str(source.checksum), folder, hurried=hurried), member, target
            )
        else:
            found = packages.conda_download(str(source.conda), member, folder, hurried=hurried)
            (shutil.copytree if found.is_dir() else shutil.copy)(found, target)


def _unpacked_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.checksum")


def _download_path(listed: Listed, source: Source) -> Path:
    name = PurePosixPath(source.member or urlsplit(source.url or "").path).name or "file"
    version = digest(str(source), source.member, source.checksum or listed.entry.checksum)[:12]
    return home() / "downloads" / listed.name / version / name


def not_to_be_had(listed: Listed, cause: str = "") -> UnavailableError:
    return UnavailableError(
        f"'{listed.name}' cannot be had: {cause or 'it is at none of its sources'}. {_how_to_supply(listed)}"
    )


def _how_to_supply(listed: Listed) -> str:
    sources = listed.entry.sources
    places = [f"$ICDS_MIRROR/{source.mirror}" for source in sources if source.mirror]
    places += [
        str(address_from(each.path, listed.base) or anchored(each.path, listed.base)) for each in sources if each.path
    ]
    origin = next((f" from {source.url}" for source in sources if source.url), "")
    ways = [f"put a copy{origin} at {places[0]}"] if places else []
    ways += [f"install the package {source.package.partition('/')[0]}" for source in sources if source.package]
    ways += ["set HF_ENDPOINT to a hub that has it" for source in sources if source.hub]
    return f"To supply it, {', or '.join(ways) or f'run `icds data fetch {listed.name}` where its source answers'}."


def provenance_of(resource: Resource | None, catalog: Catalog) -> dict[str, Any]:
    if resource is None:
        return {}
    listed = catalog.listed.get(resource.name)
    credit = {"licence": listed.entry.licence, "citation": listed.entry.citation} if listed else {}
    return {
        "entry": resource.name,
        "origin": shareable(resource.origin),
        "checksum": resource.checksum,
        "revision": resource.revision,
        **credit,
    }

"""Getting hold of a catalog entry's file or folder, from the first of its sources that has it."""

import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from icds_core.catalog import hub, packages
from icds_core.catalog.download import download, host_answers, require_checksum
from icds_core.catalog.entries import Catalog, Kind, Listed, Source
from icds_core.errors import IcdsError, NotFetchedError, UnavailableError
from icds_core.hashing import checksum, content_checksum, digest, files_checksum
from icds_core.paths import anchored, companions, home, looks_like_path, mirror, path_label, written_aside
from icds_core.progress import progress
from icds_core.storage.addresses import address_from


@dataclass(frozen=True)
class Resource:
    """A file or folder that is at hand."""

    name: str
    path: Path
    checksum: str
    origin: str
    revision: str | None = None
    verified: bool = False  # against a checksum other than its own

    @cached_property
    def checksum_with_companions(self) -> str:
        """It is worked out while planning, and so travels to nodes that lack the files."""
        return digest(self.checksum, [checksum(file) for file in companions(self.path)] if self.path.is_file() else [])


@dataclass
class Fetcher:
    catalog: Catalog
    download: bool = True  # False only looks, and raises NotFetchedError for what it would download
    afresh: bool = False  # read whole files for their checksums, even those that are remembered
    _hosts: dict[str, bool] = field(default_factory=dict)

    def find(self, name: str, base: Path, *kinds: Kind, patient: bool = True) -> Resource:
        """A catalog name of one of `kinds`, or a path."""
        path = anchored(name, base)
        if name in self.catalog.listed or not (path.exists() or looks_like_path(name)):
            return self.fetch(self.catalog.get(name, *kinds), patient=patient)
        place = address_from(name, base) or path
        if not path.exists():
            raise UnavailableError(f"The file {place} does not exist.")
        return Resource(path_label(name, base), path, content_checksum(path), f"path {place}")

    def fetch(self, listed: Listed, *, patient: bool = True) -> Resource:
        """Looks at every source that needs no download, then tries the others, each in the entry's order.

        Without `patient`, a source that does not answer is given up within seconds.
        """
        sources = listed.entry.sources
        for source in sources:
            if (path := self._local_path(listed, source)) and path.exists():
                return self._checked(listed, source, path)
        reasons = []
        for source in (source for source in sources if source.place in ("url", "hub", "pip", "conda")):
            try:
                if source.hub:
                    return self.from_hub(listed.name, source.hub, source.revision, patient=patient)
                if not self.download:
                    raise NotFetchedError(str(source))
                return self._checked(listed, source, self._download(listed, source, patient))
            except NotFetchedError:
                size = f" ({listed.entry.size})" if listed.entry.size else ""
                raise NotFetchedError(f"{listed.name}{size}") from None
            except UnavailableError as error:
                reasons.append(str(error))
        cause = "; ".join(reasons) or "it is at none of its sources"
        raise UnavailableError(f"'{listed.name}' cannot be had: {cause}. {_how_to_supply(listed)}")

    def from_hub(self, name: str, repository: str, revision: str | None, *, patient: bool) -> Resource:
        found = hub.snapshot(repository, revision, download=self.download, patient=patient)
        verified = self.afresh and hub.verify(found, name)
        content = files_checksum(found.folder, found.files)
        return Resource(name, found.folder, content, f"hub {repository}", found.commit, verified)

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

    def _download(self, listed: Listed, source: Source, patient: bool) -> Path:
        target = _download_path(listed, source)
        if source.url and not patient:
            host = urlsplit(source.url).netloc
            if host not in self._hosts:
                self._hosts[host] = host_answers(source.url)
            if not self._hosts[host]:
                raise UnavailableError(f"{host} cannot be reached")
        if not source.member:
            download(
                str(source.url),
                str(source.checksum or listed.entry.checksum),
                target,
                what=listed.name,
                patient=patient,
            )
            return target
        with written_aside(target) as scratch, tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as name:
            _fetch_member(source, source.member, Path(name), scratch, what=listed.name, patient=patient)
            _unpacked_note(target).write_text(content_checksum(scratch))
        return target


def _fetch_member(source: Source, member: str, folder: Path, target: Path, *, what: str, patient: bool) -> None:
    if source.url:
        download(source.url, str(source.checksum), folder / "archive", what=what, patient=patient)
        packages.unpack(folder / "archive", member, target)
        return
    with progress(f"Downloading {what} with {source.place}", None, "packages"):
        if source.pip:
            packages.unpack(
                packages.pip_download(source.pip, str(source.checksum), folder, patient=patient), member, target
            )
        else:
            found = packages.conda_download(str(source.conda), member, folder, patient=patient)
            (shutil.copytree if found.is_dir() else shutil.copy)(found, target)


def _unpacked_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.checksum")


def _download_path(listed: Listed, source: Source) -> Path:
    name = PurePosixPath(source.member or urlsplit(source.url or "").path).name or "file"
    version = digest(str(source), source.member, source.checksum or listed.entry.checksum)[:12]
    return home() / "downloads" / listed.name / version / name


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

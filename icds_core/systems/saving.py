"""A saved system: its settings as JSON, its fits as arrays, and copies of the user's own files."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from icds_core.base.arrays import read_arrays, write_arrays
from icds_core.base.errors import IcdsError
from icds_core.base.plugins import Plugin, names_plugin
from icds_core.base.privacy import is_secret, with_texts, without_home
from icds_core.base.progress import log
from icds_core.base.replacing import folder_replaced, listed_files
from icds_core.base.secrets import as_stored, map_arguments
from icds_core.base.settings import Settings, validate
from icds_core.base.store import checksum, content_checksum, digest, package_versions, visible_files
from icds_core.catalog.entries import Catalog, Entry, Listed, Source, load_catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder, SavedFile
from icds_core.systems.resolver import SystemResolver
from icds_core.systems.spec import SystemSpec
from icds_core.systems.system import System
from icds_core.vectors.files import is_pickle, open_vectors, write_vectors

FORMAT_VERSION = 2
RECORD_FILE, TRANSFORM_FILE, COMPOSITION_FILE = "icds.json", "transform.safetensors", "composition.safetensors"


class _Copy(Settings):
    label: str
    path: str
    base: str | None = None  # of a plug-in's imports


class SavedRecord(Settings):
    format_version: int
    written_by: str
    config_id: str
    spec: dict[str, Any]
    entries: dict[str, Entry]  # of the user's own catalog
    copies: dict[str, _Copy]  # by the name in the settings
    sources: dict[str, str] = Field(default_factory=dict)  # the version of each part, copied or not
    contents: dict[str, str] = Field(default_factory=dict)  # each file's checksum
    modules: dict[str, str] | None = None  # likewise, of those that its plug-ins load from elsewhere


def save(system: System, folder: Path) -> None:
    with folder_replaced(folder.expanduser()) as scratch:
        write_system(system, scratch)


def write_system(system: System, folder: Path) -> None:
    assert system.resolver and system.spec
    finder = system.resolver.finder
    copies: dict[str, _Copy] = {}
    for name, value in (item for plugin in system.plugins for item in plugin.arguments.items()):
        if is_secret(name.removesuffix("_file").removesuffix("_path")) and isinstance(value, Path):
            raise IcdsError(
                f"A copy of `{name}`, {value.name}, would be saved. Give its path as {{from_env: VARIABLE}}."
            )
    pins = finder.commits
    for name, resource in sorted(finder.found.items()):
        if resource.origin not in pins and not _is_public(resource.name, finder.catalog):
            copies[name] = _copy(resource, folder, f"files/{len(copies)}", resource == system.embedder.model.resource)
    for name, plugin in sorted(finder.plugins.items()):
        if names_plugin(name) and not plugin.sources.installed:
            copies[name] = _copy_code(plugin, folder, f"files/{len(copies)}")
    if outside := [file for plugin in system.plugins for file in plugin.modules]:
        log.warning(
            "A plug-in loads %s from elsewhere. That is not saved, and must be there when this is loaded.", outside[0]
        )
    if system.recipe.transform and system.recipe.transform.parameters:
        write_arrays(system.recipe.transform.parameters, folder / TRANSFORM_FILE)
    if system.recipe.fit:
        write_arrays(system.recipe.fit, folder / COMPOSITION_FILE)
    entries = (
        listed for name in finder.found if (listed := finder.catalog.listed.get(name)) and not listed.is_built_in
    )
    record = SavedRecord(
        format_version=FORMAT_VERSION,
        written_by=f"icds {package_versions('icds')['icds']}",
        config_id=system.config_id,
        spec=as_stored(system.spec.model_copy(update={"base": None, "pins": pins}).written(), finder.found.get),
        entries={listed.name: _without_places(listed.entry) for listed in entries},
        copies={without_home(name): copy for name, copy in copies.items()},
        modules={without_home(str(file)): checksum(file) for file in outside} or None,
    )
    contents = {name: checksum(folder / name) for name in visible_files(folder)}
    as_read = SavedRecord.model_validate_json(record.model_dump_json())
    resolver = type(system.resolver)(finder_of(as_read, folder, trust_code=True), is_fitted=True)
    reopened = resolver.for_plain_texts(_spec(as_read, folder))
    for plugin, again in zip(system.plugins, reopened.plugins, strict=True):
        if plugin.checksum != again.checksum or _arguments_of(plugin) != _arguments_of(again):
            raise IcdsError(
                f"The plug-in {plugin.label} would not be the same when loaded. "
                "Its arguments are saved as JSON, so keys must be texts and numbers finite."
            )
    record = record.model_copy(update={"sources": reopened.sources, "contents": contents})
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=2, exclude_none=True) + "\n", "utf-8")


def _arguments_of(plugin: Plugin) -> str:
    return repr(map_arguments(plugin.arguments, Path, content_checksum))


def _is_public(name: str, catalog: Catalog) -> bool:
    """Whether any installation can get it."""
    listed = catalog.listed.get(name)
    return bool(listed and listed.is_built_in and any(not (each.mirror or each.path) for each in listed.entry.sources))


def _copy(resource: Resource, folder: Path, inside: str, may_be_table: bool) -> _Copy:
    if content_checksum(resource.path) != resource.checksum and resource.origin.startswith(("path", "saved")):
        raise IcdsError(f"{resource.name} has changed since this system was made. Make it again, and then save it.")
    (target := folder / inside / resource.path.resolve().name).parent.mkdir(parents=True)
    if may_be_table and is_pickle(resource.path):
        with open_vectors(resource.path, named_by_user=resource.origin.startswith("path")) as vectors:
            write_vectors(vectors, target)
    else:
        copy_visible(resource.path, target)
    return _Copy(label=resource.name, path=target.relative_to(folder).as_posix())


def copy_visible(source: Path, target: Path) -> None:
    """A file, or a folder without its hidden files."""
    for name in visible_files(source) if source.is_dir() else [""]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def _copy_code(plugin: Plugin, folder: Path, inside: str) -> _Copy:
    """The files keep their places relative to each other, and to the folder that their imports start from."""
    files = [Path(os.path.normpath(file)) for file in plugin.sources.files]
    if Plugin.of(plugin.label, plugin.attribute, plugin.sources).checksum != plugin.checksum:
        raise IcdsError(f"{plugin.label} has changed since this system was made. Make it again, and then save it.")
    start = Path(os.path.normpath(plugin.sources.roots[-1]))
    start = start if any(file.is_relative_to(start) for file in files) else files[0].parent
    top = Path(os.path.commonpath([start, *(file.parent for file in files)]))
    top = top.parent if (top / "__init__.py").exists() else top
    for file in files:
        copy_visible(file, folder / inside / file.relative_to(top))
    path, base_path = (Path(inside, each.relative_to(top)).as_posix() for each in (files[0], start))
    return _Copy(label=plugin.label, path=path, base=base_path)


def _without_places(entry: Entry) -> Entry:
    """Its file is copied, unless it is on the hub."""
    sources = tuple(source for source in entry.sources if source.hub) or (Source(mirror="saved"),)
    return entry.model_copy(
        update={"sources": sources, "checksum": None, "options": with_texts(entry.options, without_home)}
    )


def load(record: SavedRecord, folder: Path, resolver: SystemResolver) -> System:
    """The resolver has the record's `finder_of`."""
    for link in filter(Path.is_symlink, folder.rglob("*")):
        _inside(folder, str(link.relative_to(folder)))
    for name, expected in record.contents.items():
        if not (file := _inside(folder, name)).is_file() or checksum(file) != expected:
            raise IcdsError(f"{file} is missing, or is not the file that was saved. Copy the system again.")

    system = replace(resolver, is_fitted=True).for_plain_texts(spec := _spec(record, folder))
    for name, expected in record.modules.items() if record.modules and system.plugins else ():
        if (file := Path(name).expanduser()).is_file() and checksum(file) != expected:
            raise IcdsError(f"{name} has changed since {folder} was saved, so its vectors may differ. Save it again.")
    code = [copy.label for copy in record.copies.values() if copy.base]  # its files' checksums vouch for it
    wanted = {name: each for name, each in record.sources.items() if not any(label in name for label in code)}
    if changed := [name for name, version in wanted.items() if version not in system.sources.values()]:
        raise IcdsError(
            f"The {changed[0]} here is not the one that {folder} was saved with, so its vectors would differ."
        )
    parts = {TRANSFORM_FILE: system.recipe.transform, COMPOSITION_FILE: system.recipe.composition}
    fits = {name: read_arrays(folder / name) for name, part in parts.items() if part and part.is_fitted}
    system = system.with_fits(fits.get(TRANSFORM_FILE, {}), fits.get(COMPOSITION_FILE))
    if (listed_files(folder) or {}).get(RECORD_FILE) == checksum(folder / RECORD_FILE):
        return replace(system, known_id=record.config_id).load()
    found = system.config_id  # since its settings may have been edited
    if fits:  # the texts of a fit are part of an id, and are not saved
        found = digest(found, *(checksum(folder / name) for name in fits))[:16]
        with suppress(IcdsError):  # unless they are public
            is_same = type(resolver)(resolver.finder).for_plain_texts(spec).config_id == record.config_id
            found = record.config_id if is_same else found
    if found != record.config_id:
        log.warning(
            "%s does not show that its settings are as they were saved, so its id is %s, and not %s.",
            folder,
            found[:8],
            record.config_id[:8],
        )
    return replace(system, known_id=found).load()


def read_record(folder: Path) -> dict[str, Any]:
    """As it is written, in any format."""
    try:
        written = json.loads((folder / RECORD_FILE).read_bytes())
        version = written["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        is_model = (folder / "modules.json").exists()
        why = "it is a model, which `embedder` takes" if is_model else f"it has no sound {RECORD_FILE}"
        raise IcdsError(f"{folder} holds no saved system: {why}.") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise IcdsError(f"{folder} has format version {version}; this release reads up to {FORMAT_VERSION}.")
    return dict(written)


def _spec(record: SavedRecord, folder: Path) -> SystemSpec:
    return validate(SystemSpec, record.spec, str(folder / RECORD_FILE))


def _inside(folder: Path, name: str) -> Path:
    real = folder.resolve()
    # In the hub's cache, every file is a link into the repository's `blobs`.
    places = [real, *(each.parent / "blobs" for each in real.parents if each.name == "snapshots")]
    if ".." in Path(name).parts or not any(map(Path(os.path.realpath(folder / name)).is_relative_to, places)):
        raise IcdsError(f"{folder / RECORD_FILE} names '{name}', which lies outside its folder.")
    return folder / name


def finder_of(record: SavedRecord, folder: Path, *, trust_code: bool) -> Finder:
    """The user's own catalog plays no part, so it cannot give a name another meaning."""
    entries = {name: Listed(name, _without_places(entry), folder) for name, entry in record.entries.items()}
    saved = {
        name: SavedFile(copy.label, _inside(folder, copy.path), _inside(folder, copy.base) if copy.base else None)
        for name, copy in record.copies.items()
    }
    catalog = Catalog({name: each for name, each in load_catalog().listed.items() if each.is_built_in} | entries)
    return Finder(catalog, folder, saved=saved, pins=_spec(record, folder).pins, is_stored=True, is_trusted=trust_code)

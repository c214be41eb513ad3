"""From a dataset's name to its pairs: finding its inputs, then reading or building it once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.formats import FORMATS, Format, Inputs
from icds_core.datasets.targets import marks_note
from icds_core.errors import IcdsError, NotFetchedError, unknown_name
from icds_core.hashing import digest, package_versions
from icds_core.paths import anchored, looks_like_path, path_label
from icds_core.progress import collected_warnings, log, progress
from icds_core.settings import Settings, validated
from icds_core.store import Store
from icds_core.syntax.phrases import ROLES, TARGET

STAGE = "datasets"
STAGE_VERSION = 1
_DEEPEST_NESTING = 5


@dataclass
class DatasetSource:
    """A dataset whose inputs have been found. Its pairs are read or built when they are first needed."""

    name: str
    language: str | None  # as the catalog declares it
    format_name: str
    options: Settings
    fetcher: Fetcher
    store: Store
    files: dict[str, Resource] = field(default_factory=dict)
    parts: dict[str, "DatasetSource"] = field(default_factory=dict)
    to_download: list[str] = field(default_factory=list)

    @property
    def format(self) -> Format:
        return FORMATS[self.format_name]

    @property
    def key(self) -> str:
        files = {role: resource.checksum for role, resource in self.files.items()}
        parts = {role: part.key for role, part in self.parts.items()}
        options = self.options.model_dump(exclude=set(self.format.inputs))
        return digest(
            STAGE_VERSION,
            package_versions("fastexcel", "wordfreq"),
            self.format_name,
            options,
            files,
            parts,
            self.to_download,
        )

    @property
    def resources(self) -> list[Resource]:
        return [*self.files.values(), *(resource for part in self.parts.values() for resource in part.resources)]

    @property
    def roles(self) -> set[str] | None:
        """Those that every phrase has, or None for plain texts. Phrases still to be downloaded may have any."""
        if self.format.built or self.to_download:
            return set(ROLES) if self.format.has_roles else None
        return self.data.roles

    @property
    def has_targets(self) -> bool:
        if self.format.built or self.to_download:
            return TARGET in (self.format.readouts or ())
        return self.data.targets is not None

    @property
    def needs_building(self) -> bool:
        return self.format.built and self.store.get(STAGE, self.key) is None

    @cached_property
    def data(self) -> Dataset:
        stored = self.store.get(STAGE, self.key)
        if stored is None:
            with collected_warnings() as warnings:
                dataset = self._make()
            with self.store.put(STAGE, self.key) as draft:
                dataset.items.write_parquet(draft.folder / "items.parquet")
                if dataset.trees is not None:
                    dataset.trees.write_parquet(draft.folder / "trees.parquet")
                draft.facts = {"id": dataset.id, "unscored": dataset.unscored, "notes": dataset.notes}
                draft.facts |= {"uncertain_trees": dataset.uncertain_trees, "warnings": warnings}
            stored = self.store.require(STAGE, self.key)
        else:
            for warning in stored.facts["warnings"]:
                log.warning("%s", warning)
        facts, trees = stored.facts, stored.folder / "trees.parquet"
        for note in facts["notes"]:
            log.warning("%s: %s.", self.name, note)
        items = pl.read_parquet(stored.folder / "items.parquet", glob=False)
        if note := marks_note(pl.concat([items["text_a"], items["text_b"]])):
            log.warning("%s: %s.", self.name, note)
        return Dataset(
            items,
            pl.read_parquet(trees, glob=False) if trees.exists() else None,
            facts["unscored"],
            facts["notes"],
            facts["uncertain_trees"],
            known_id=facts["id"],
        )

    def _make(self) -> Dataset:
        parts = {role: part.data for role, part in self.parts.items()}
        inputs = Inputs(self.files, parts, self.fetcher.catalog, self.store)
        if not self.format.built:
            return self.format.read(inputs, self.options)
        with progress(f"Building {self.name}", None, "datasets"):
            return self.format.read(inputs, self.options)


def find_dataset(
    name: str,
    options: Mapping[str, Any],
    base: Path,
    fetcher: Fetcher,
    store: Store,
    *,
    patient: bool = True,
    depth: int = 0,
) -> DatasetSource:
    """A catalog entry or a pair file, with `options` laid over the entry's own."""
    if depth > _DEEPEST_NESTING:
        raise IcdsError(f"The dataset '{name}' is built from itself.")
    catalog = fetcher.catalog
    is_file = name not in catalog.listed and (looks_like_path(name) or anchored(name, base).is_file())
    listed = None if is_file else catalog.get(name, "dataset")
    format_name = (listed and listed.entry.format) or "pairs"
    if format_name not in FORMATS:
        raise IcdsError(f"Catalog entry '{name}': {unknown_name('format', format_name, FORMATS)}")
    form = FORMATS[format_name]
    merged = {**(listed.entry.options if listed else {}), **options}
    checked = validated(form.options, merged, f"Dataset '{name}'")
    language = "en" if form.built else listed.entry.language if listed else None
    label = _label(name, options, listed.entry.options, form, base) if listed else _file_label(name, checked, base)
    source = DatasetSource(label, language, format_name, checked, fetcher, store)
    inputs = {role: getattr(checked, role) for role in form.inputs if getattr(checked, role)}
    for role, target in (({"file": name} if form.has_file else {}) | inputs).items():
        start = listed.base if listed and role not in options else base
        kinds = form.inputs.get(role, ("dataset",))
        try:
            if role != "file" and kinds == ("dataset",):
                part = find_dataset(target, {}, start, fetcher, store, patient=patient, depth=depth + 1)
                if part.language not in (None, "en"):
                    raise IcdsError(f"WordNet defines English words, but '{target}' is in {part.language}.")
                source.parts[role] = part
                source.to_download += part.to_download
            else:
                source.files[role] = fetcher.find(target, start, *kinds, patient=patient)
        except NotFetchedError as pending:
            source.to_download.append(str(pending))
    return source


def _label(name: str, options: Mapping[str, Any], own: Mapping[str, Any], form: Format, base: Path) -> str:
    """A catalog name always means the same pairs, so changed options show in the name."""
    changed = {
        key: path_label(value, base) if key in form.inputs and value else value
        for key, value in sorted(options.items())
        if value != own.get(key)
    }
    return name + (f"({', '.join(f'{key}={value}' for key, value in changed.items())})" if changed else "")


def _file_label(name: str, options: Any, base: Path) -> str:
    """The path, with the options that choose among the file's contents."""
    chosen = {"sheet": options.sheet, "gold": options.columns.gold, **options.only}
    shown = ", ".join(f"{key}={value}" for key, value in chosen.items() if value is not None)
    return path_label(name, base) + (f"({shown})" if shown else "")

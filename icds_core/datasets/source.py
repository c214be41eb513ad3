"""A dataset whose inputs have been found, and reading or building it once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest, package_versions
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.settings import Settings
from icds_core.cache.entries import Store, Stored
from icds_core.catalog.entries import MANY_LANGUAGES, Catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import DIRECTION, Dataset
from icds_core.datasets.facts import DatasetFacts
from icds_core.datasets.formats import FORMATS, MEAN, DatasetFormat, DatasetInputs
from icds_core.datasets.pairs import PairOptions
from icds_core.datasets.tables import binary_format
from icds_core.datasets.traits import TextTraits
from icds_core.execution.needs import BlockedError
from icds_core.io.streams import is_compressed
from icds_core.syntax.phrases import ROLES, TARGET
from icds_core.syntax.tokeniser import UNSPACED_LANGUAGES, is_split

STAGE = "datasets"
STAGE_VERSION = 8
MANY_PAIRS = 100_000  # that a worker reads, while the plan waits
_BYTES_PER_PAIR = 50  # as a guess, in plain text; and a fifth of that where it is compressed


@dataclass
class DatasetSource:
    """A dataset whose inputs have been looked for. Once it is read or built, it has `facts` and `data`."""

    name: str
    language: str | None  # as the catalog declares it
    format_name: str
    options: Settings
    catalog: Catalog
    store: Store
    files: dict[str, Resource] = field(default_factory=dict)
    parts: dict[str, "DatasetSource"] = field(default_factory=dict)
    lists: dict[str, list["DatasetSource"]] = field(default_factory=dict)  # by the option that names them
    metric: str | None = None  # its main one, if not that of its task
    is_checked: bool = False  # a built-in entry as it stands, whose reading is known to be right
    _facts: DatasetFacts | None = None
    _data: Dataset | None = None
    _drivers_key: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A worker takes the pairs from the store."""
        return vars(self) | {"_data": None, "_drivers_key": self.key}

    @property
    def format(self) -> DatasetFormat:
        return FORMATS[self.format_name]

    @property
    def key(self) -> str:
        if self._drivers_key:
            return self._drivers_key
        files = {role: resource.checksum for role, resource in self.files.items()}
        parts = {role: part.key for role, part in self.parts.items()}
        parts |= {
            f"{role} {part.name}": f"{at} {part.key}" for role in self.lists for at, part in enumerate(self.lists[role])
        }
        options = self.options.model_dump(exclude={*self.format.inputs, *self.lists})
        return digest(STAGE_VERSION, package_versions("fastexcel", "wordfreq"), self.format_name, options, files, parts)

    @property
    def resources(self) -> list[Resource]:
        parts = (*self.parts.values(), *self._listed)
        return [*self.files.values(), *(resource for part in parts for resource in part.resources)]

    @property
    def _listed(self) -> list["DatasetSource"]:
        return [part for parts in self.lists.values() for part in parts]

    @property
    def averaged(self) -> list["DatasetSource"]:
        """The datasets that it is the mean of, if it is one."""
        return self.lists["of"] if self.format_name == MEAN else []

    @property
    def is_pending(self) -> bool:
        return any(resource.is_pending for resource in self.resources)

    @property
    def is_read(self) -> bool:
        return self._facts is not None

    @property
    def facts(self) -> DatasetFacts:
        assert self._facts is not None
        return self._facts

    @property
    def data(self) -> Dataset:
        """It is loaded when it is first asked for."""
        self._data = self._data or self._loaded(self.store.require(STAGE, self.key))
        return self._data

    @cached_property
    def traits(self) -> TextTraits:
        """Until it is read, those that its format allows."""
        form, language = self.format, self.language or "en"
        traits = TextTraits(self.name, language, None, form.has_trees, form.has_labels, readouts=form.readouts)
        if (facts := self._facts) is None:
            roles, has_targets = frozenset(ROLES) if form.has_roles else None, TARGET in (form.readouts or ())
            return replace(traits, roles=roles, has_groups=form.has_groups or not form.built, has_targets=has_targets)
        return replace(
            traits,
            roles=None if facts.roles is None else frozenset(facts.roles),
            has_groups=facts.has_groups,
            has_targets=facts.has_targets,
            is_split=language.partition("-")[0] not in UNSPACED_LANGUAGES or is_split(self.data.bare_texts, language),
            is_ordered=facts.task == DIRECTION or (isinstance(self.options, PairOptions) and self.options.ordered),
            has_candidates=facts.has_candidates,
        )

    def take_language(self, asked: str | None) -> None:
        """Texts in several languages may be read as if in any one."""
        if asked and self.language not in (None, MANY_LANGUAGES, asked):
            raise IcdsError(f"The dataset '{self.name}' is in {self.language}, but `language` is {asked}.")
        self.language = asked or self.language

    def read_or_note(self, finder: Finder) -> None:
        """Reads what is at hand. What has to be built is a need."""
        if self.is_pending:
            return
        for part in self._listed:
            if part._is_to_be_built:
                part.read_or_note(finder)
                return
        if self._is_to_be_built:
            finder.needs.outcome(self.key, "build", self.name, lambda _: finder.runner.build(self.name, self.stored))
        else:
            self._note_if_large(finder)
            self._read_facts()

    def has_other_texts(self, finder: Finder) -> bool:
        self._note_if_large(finder)
        return bool(self.stored().facts["has_other_texts"])

    def _note_if_large(self, finder: Finder) -> None:
        if self.store.get(STAGE, self.key) is None and (pairs := _guessed_pairs(self.resources)) >= MANY_PAIRS:
            name, files = f"Reading {finder.label(self.name)}", [(each.path,) for each in self.resources]
            reading = partial(finder.runner.call, name, [self._store], pairs, files)
            if not finder.needs.outcome(self.key, "read", None, lambda _: reading()):
                raise BlockedError

    def _store(self) -> None:
        self.stored()

    @property
    def _is_to_be_built(self) -> bool:
        return self.format.built and self.store.get(STAGE, self.key) is None

    def stored(self) -> Stored:
        stored = self.store.get(STAGE, self.key)
        if stored is None:
            fetched = (each.name for each in self.files.values() if not each.origin.startswith(("package", "path")))
            for name in dict.fromkeys(fetched):
                if name in self.catalog.listed:
                    self.catalog.listed[name].warn_of_licence()
            for part in self.parts.values():
                part.stored()
            for part in self._listed:  # here, so that their notes are not kept as this one's
                part._read_facts()
            with collected_warnings() as warnings:
                dataset = self._make()
            with self.store.put(STAGE, self.key) as draft:
                dataset.items.write_parquet(draft.folder / "items.parquet", compression="lz4", statistics=False)
                np.save(draft.folder / "pairs.npy", dataset.pairs)
                if dataset.trees is not None:
                    dataset.trees.write_parquet(draft.folder / "trees.parquet")
                draft.facts = asdict(DatasetFacts.of(dataset)) | {"warnings": warnings}
            stored = self.store.require(STAGE, self.key)
        else:
            for warning in stored.facts["warnings"]:
                log.warning("%s", warning)
        return stored

    def read(self) -> Dataset:
        self._read_facts()
        return self.data

    def _read_facts(self) -> None:
        if self._facts is None:
            written = self.stored().facts
            self._facts = facts = DatasetFacts(**{name: written[name] for name in written.keys() - {"warnings"}})
            for note in filter(None, [None if self.is_checked else facts.reading, *facts.notes, facts.marks]):
                log.warning("%s: %s.", self.name, note)

    def _loaded(self, stored: Stored) -> Dataset:
        facts, trees = self.facts, stored.folder / "trees.parquet"
        return Dataset(
            pl.read_parquet(stored.folder / "items.parquet", glob=False),
            pl.read_parquet(trees, glob=False) if trees.exists() else None,
            facts.unscored,
            facts.notes,
            facts.uncertain_trees,
            known_id=facts.id,
            known_pairs=np.load(stored.folder / "pairs.npy"),
        )

    def _make(self) -> Dataset:
        parts = {role: part.read() for role, part in self.parts.items()}
        lists = {role: {part.name: part.read() for part in listed} for role, listed in self.lists.items()}
        inputs = DatasetInputs(self.files, parts, self.catalog, self.store, lists)
        if not self.format.built:
            return self.format.read(inputs, self.options)
        with progress(f"Building {self.name}", None, "datasets"):
            return self.format.read(inputs, self.options)


def _guessed_pairs(resources: Iterable[Resource]) -> int:
    total = 0
    for file in (each.path for each in resources if each.path.is_file()):
        is_packed = binary_format(file) or is_compressed(file)
        pairs = file.stat().st_size * (5 if is_packed else 1) // _BYTES_PER_PAIR
        if binary_format(file) == "parquet":  # it may hold a million pairs of few texts in very few bytes
            with suppress(pl.exceptions.PolarsError):
                pairs = pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()
        total += pairs
    return total


def pairs_in(datasets: Iterable[DatasetSource]) -> int:
    """Each counts once."""
    return sum({each.name: each.facts.pairs for each in datasets}.values())

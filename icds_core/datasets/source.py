"""A dataset whose inputs have been found, and reading or building it once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest, package_versions
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.settings import Settings
from icds_core.cache.entries import Store, Stored
from icds_core.catalog.entries import MANY_LANGUAGES, Catalog
from icds_core.catalog.fetch import Resource
from icds_core.datasets.dataset import DIRECTION, Dataset
from icds_core.datasets.formats import FORMATS, MEAN, DatasetFormat, DatasetInputs
from icds_core.datasets.pairs import PairOptions
from icds_core.datasets.targets import marks_note
from icds_core.datasets.traits import TextTraits
from icds_core.execution.needs import Needs
from icds_core.execution.work import Runner
from icds_core.syntax.phrases import ROLES, TARGET
from icds_core.syntax.tokeniser import is_split

STAGE = "datasets"
STAGE_VERSION = 5


@dataclass
class DatasetSource:
    """A dataset whose inputs have been looked for. `read` reads or builds it, and after that `data` has its pairs."""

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
    _data: Dataset | None = None

    @property
    def format(self) -> DatasetFormat:
        return FORMATS[self.format_name]

    @property
    def key(self) -> str:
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
        return self._data is not None

    @property
    def data(self) -> Dataset:
        assert self._data is not None
        return self._data

    @cached_property
    def traits(self) -> TextTraits:
        """Until it is read, those that its format allows."""
        form, language = self.format, self.language or "en"
        traits = TextTraits(self.name, language, None, form.has_trees, form.has_labels, readouts=form.readouts)
        if (data := self._data) is None:
            roles, has_targets = frozenset(ROLES) if form.has_roles else None, TARGET in (form.readouts or ())
            return replace(traits, roles=roles, has_groups=form.has_groups or not form.built, has_targets=has_targets)
        return replace(
            traits,
            roles=None if data.roles is None else frozenset(data.roles),
            has_groups=data.groups is not None,
            has_targets=data.targets is not None,
            is_split=is_split(data.bare_texts, language),
            is_ordered=data.task == DIRECTION or (isinstance(self.options, PairOptions) and self.options.ordered),
            has_candidates=data.has_candidates,
        )

    def take_language(self, asked: str | None) -> None:
        """Texts in several languages may be read as if in any one."""
        if asked and self.language not in (None, MANY_LANGUAGES, asked):
            raise IcdsError(f"The dataset '{self.name}' is in {self.language}, but `language` is {asked}.")
        self.language = asked or self.language

    def read_or_note(self, needs: Needs, runner: Runner | None = None) -> None:
        """Reads what is at hand. What has to be built is a need."""
        if self.is_pending:
            return
        for part in self._listed:
            if part._is_to_be_built:
                part.read_or_note(needs, runner)
                return
        if self._is_to_be_built:
            needs.outcome(self.key, "build", self.name, lambda _: (runner or Runner()).build(self.name, self.stored))
        else:
            self.read()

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
                part.read()
            with collected_warnings() as warnings:
                dataset = self._make()
            with self.store.put(STAGE, self.key) as draft:
                dataset.items.write_parquet(draft.folder / "items.parquet")
                if dataset.trees is not None:
                    dataset.trees.write_parquet(draft.folder / "trees.parquet")
                draft.facts = {"id": dataset.id, "unscored": dataset.unscored, "notes": dataset.notes}
                draft.facts |= {"uncertain_trees": dataset.uncertain_trees, "warnings": warnings}
                draft.facts |= {"reading": dataset.reading, "has_other_texts": dataset.has_other_texts}
            stored = self.store.require(STAGE, self.key)
        else:
            for warning in stored.facts["warnings"]:
                log.warning("%s", warning)
        return stored

    def read(self) -> Dataset:
        self._data = self._data or self._loaded(self.stored())
        return self._data

    def _loaded(self, stored: Stored) -> Dataset:
        facts, trees = stored.facts, stored.folder / "trees.parquet"
        for note in filter(None, [None if self.is_checked else facts["reading"], *facts["notes"]]):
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
        parts = {role: part.read() for role, part in self.parts.items()}
        lists = {role: {part.name: part.read() for part in listed} for role, listed in self.lists.items()}
        inputs = DatasetInputs(self.files, parts, self.catalog, self.store, lists)
        if not self.format.built:
            return self.format.read(inputs, self.options)
        with progress(f"Building {self.name}", None, "datasets"):
            return self.format.read(inputs, self.options)

"""A preference model's stored parts: the index of its counts, and its explicit space."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from icds_core.base.hashing import digest
from icds_core.base.progress import log
from icds_core.cache import Store
from icds_core.cache.input_files import located
from icds_core.catalog.fetch import Resource
from icds_core.corpus.folder import Corpus
from icds_core.execution.work import Runner, Work
from icds_core.preferences.indexing import write_index
from icds_core.preferences.selection import Preferences
from icds_core.preferences.settings import PreferenceOptions, at_most
from icds_core.preferences.slots import Slots
from icds_core.preferences.spaces import DenseSpace, ExplicitSpace, write_explicit_space
from icds_core.syntax.spelling import has_dotless_i
from icds_core.vectors.table import open_table

INDEX_STAGE, SPACE_STAGE = "slots", "spaces"
STAGE_VERSION = 1
_preparing = {stage: threading.Lock() for stage in (INDEX_STAGE, SPACE_STAGE)}  # models side by side may share one


@dataclass(frozen=True)
class PreferenceModel:
    corpus: Corpus
    table: Resource | None  # the dense space's; None for the explicit space
    options: PreferenceOptions

    @property
    def described(self) -> dict[str, Any]:
        """As the result tables record it."""
        sources = {
            "corpus": self.corpus.name,
            "corpus_words": self.corpus.words,
            "vectors": self.table and self.table.name,
        }
        return {name: value for name, value in (sources | self.options.model_dump()).items() if value is not None}

    @property
    def floors(self) -> dict[str, Any]:
        return self.options.model_dump(include={"min_word", "min_triple"})

    @property
    def weighting(self) -> dict[str, Any]:
        limits = {name: at_most(getattr(self.options, name)) for name in ("contexts", "dimensions")}
        return {"measure": self.options.association, **limits}

    @property
    def index_key(self) -> str:
        return digest(STAGE_VERSION, self.corpus.counts.checksum, self.floors)

    @property
    def space_key(self) -> str:
        return digest(self.index_key, self.weighting)

    def slots(self, store: Store) -> Slots:
        stored = store.require(INDEX_STAGE, self.index_key)
        relations, total = stored.facts["relations"], stored.facts["total"]
        return Slots(self.corpus.name, stored.folder, relations, total, has_dotless_i(self.corpus.language))

    def open(self, store: Store) -> Preferences:
        """After `prepare`."""
        slots = self.slots(store)
        if self.table:
            dense = DenseSpace(slots, open_table(self.table, store), self.options.preference_length or 1)
            return Preferences(slots, dense, self.options)
        return Preferences(slots, ExplicitSpace(slots, store.require(SPACE_STAGE, self.space_key).folder), self.options)


@dataclass(frozen=True)
class IndexWorker:
    store: Store

    def run(self, model: PreferenceModel) -> None:
        with self.store.put(INDEX_STAGE, model.index_key) as stored:
            stored.facts = write_index(located(model.corpus.counts.path), stored.folder, **model.floors)


@dataclass(frozen=True)
class SpaceWorker:
    store: Store

    def run(self, model: PreferenceModel) -> None:
        with self.store.put(SPACE_STAGE, model.space_key) as stored:
            write_explicit_space(model.slots(self.store), stored.folder, **model.weighting)


def prepare(models: Iterable[PreferenceModel], store: Store, runner: Runner) -> None:
    """Builds the indexes and spaces that the store lacks."""
    models = list(models)
    indexes = {model.index_key: model for model in models}
    spaces = {model.space_key: model for model in models if model.table is None}
    for name, worker, stage, wanted in (
        ("Indexing the counts", IndexWorker, INDEX_STAGE, indexes),
        ("Building the explicit space", SpaceWorker, SPACE_STAGE, spaces),
    ):
        with _preparing[stage]:
            jobs = [(1, model) for key, model in wanted.items() if store.get(stage, key) is None]
            work = Work.of(name, partial(worker, store), jobs, 3 * 2**30, "settings")
            runner.do(replace(work, inputs=lambda each: [(each.corpus.counts.path,)]) if stage == INDEX_STAGE else work)
    for key, model in indexes.items():
        for what, count in store.require(INDEX_STAGE, key).facts["left_out"].items():
            report = log.warning if what.startswith("rows") else log.info  # a floor is the user's own choice
            report("%s: left out %s %s.", model.corpus.name, f"{count:,}", what)

"""One system, resolved and fitted, from settings or from a row of the results."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.algebra.compositions.base import INCREMENTAL
from icds_core.algebra.similarity import SimilaritySpec, find_similarity
from icds_core.base.arrays import Arrays, Ints, distinct
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.hashing import digest
from icds_core.base.paths import Location
from icds_core.base.progress import log, progress
from icds_core.base.settings import validated
from icds_core.base.store import Store
from icds_core.catalog.entries import Catalog, Language
from icds_core.catalog.finder import Finder
from icds_core.datasets.loading import DatasetSource
from icds_core.embedders.base import Model
from icds_core.evaluation.grid import similarities_of
from icds_core.evaluation.recorded import recorded_system
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import Grid
from icds_core.results.filters import ANY, Condition, filtered, one_setup, prepared
from icds_core.results.labels import IS_MEAN
from icds_core.results.tables import IMPORTED, read_scores
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED, Rules
from icds_core.syntax.spelling import UNSPACED_WORD
from icds_core.syntax.texts import TextTraits
from icds_core.syntax.tokeniser import is_split
from icds_core.systems.batch import Batch
from icds_core.systems.choices import UNSPLIT, choices_of
from icds_core.systems.pipeline import Pipeline, Vectors
from icds_core.systems.system import System


class SystemSettings(Grid):
    language: Language = "en"
    corpus: str | None = None


@dataclass(frozen=True)
class ReadySystem:
    system: System  # with its transform's parameters, so that it needs no stored fit
    config_id: str
    settings: SystemSettings  # one value for each axis, and no preset
    finder: Finder  # it knows what the names were found to be
    pipeline: Pipeline

    @cached_property
    def width(self) -> int:
        """A plug-in shows it only by a word that it knows."""
        recipe = self.system.recipe
        self.require_vectors()
        for word in ("a", "the", "1"):
            probe = Batch.of_tree([word], recipe.shape) if recipe.parser == RELEASED else Batch([word])
            if width := self.pipeline.vectors(probe, recipe)[0].shape[1]:
                return int(width)
        raise IcdsError(
            f"{self.system.embedder.name} knows no word of this text, so the width of its zero vector is not known."
        )

    def require_vectors(self) -> None:
        if self.system.recipe.keeps_words:
            raise IcdsError(
                f"`{self.system.similarity.name}` compares texts word by word, so this system gives no vector for a "
                "text. Compare texts with it, or name another similarity."
            )

    def vectors(self, batch: Batch, advance: Callable[[int], None] = lambda _: None) -> tuple[Vectors, Ints]:
        """And each text's coverage. For an alignment, they are its words."""
        is_default = isinstance(self.system.recipe.parser, Rules) and not self.settings.parsers
        if (
            is_default
            and not is_split(batch.texts, self.settings.language)
            and any(map(UNSPACED_WORD.search, batch.texts))
        ):
            raise IcdsError(f"This is not possible: {UNSPLIT}.")
        vectors, coverage = self.pipeline.vectors(batch, self.system.recipe, advance)
        if self.system.recipe.keeps_words:
            return vectors, coverage
        if not vectors.shape[1]:
            size = len(batch.texts), self.width
            vectors = sparse.csr_array(size) if self.system.recipe.view.is_sparse else np.zeros(size, np.float32)
        elif vectors.size:
            self.__dict__["width"] = vectors.shape[1]
        return vectors, coverage

    def of_texts(self, texts: list[str], *, shown: bool = False) -> tuple[Vectors, Ints]:
        """Composes each distinct text once. The coverage is added up. `shown` draws a progress bar."""
        different, places = distinct(texts)
        with progress("Encoding", len(different), "texts", shown=shown) as advance:
            vectors, coverage = self.vectors(Batch(different), advance)
        return vectors if len(different) == len(texts) else vectors[places], coverage[places].sum(axis=0)


def one_of_each(where: str, values: Mapping[str, Any]) -> SystemSettings:
    """With what its preset gives."""
    given = {name: value for name, value in values.items() if value is not None}
    if not any(isinstance(value, list | tuple) for value in given.values()):
        settings = validated(SystemSettings, given, where)
        axes = {name: axis for name, axis in settings.completed() if axis}
        if all(len(axis) == 1 for axis in axes.values()) and not any(each.layers for each in axes.get("embedders", ())):
            return settings.model_copy(update={**axes, "preset": None})
    raise IcdsError(f"{where} takes one value for each setting; `score` takes lists.")


def resolved(
    settings: SystemSettings,
    finder: Finder,
    *,
    scored: DatasetSource | None = None,
    has_trees: bool = False,
    is_fitted: bool = False,
) -> System:
    """Downloads what it needs. `scored` is for `fit_on: scored`."""
    texts = TextTraits("a plain text", settings.language, has_trees=has_trees, is_parsed=not has_trees)

    def system() -> System:
        resolver = Resolver(finder, settings.language, corpus=settings.corpus, is_fitted=is_fitted)
        choice = next(choices_of(settings, resolver, texts, scored), "embedder")
        if isinstance(choice, str):
            raise IcdsError(
                " ".join([f"This needs one `{choice}` that can be had.", *(each.reason for each in resolver.skipped)])
            )
        try:
            return choice.system(choice.similarities([find_similarity(similarities_of(settings)[0], finder)])[0])
        except ImpossibleError as reason:
            raise IcdsError(f"This is not possible: {reason}.") from None

    return system()


def prepared_system(
    settings: SystemSettings,
    finder: Finder,
    resolve: Callable[[SystemSettings, Finder], System] = resolved,
    pipeline_of: Callable[[Model, Store], Pipeline] = Pipeline,
) -> ReadySystem:
    def prepare() -> ReadySystem:
        system = resolve(settings, finder)
        pipeline, recipe = pipeline_of(system.embedder.model, finder.store), system.recipe
        pipeline.prepare(system.embedder, recipe)
        parameters = pipeline.fitted.parameters(recipe.transform, recipe.view) if recipe.transform else {}
        return ReadySystem(with_parameters(system, parameters), system.config_id, settings, finder, pipeline)

    with finder.store.in_use():
        return prepare()


def with_parameters(system: System, parameters: Arrays) -> System:
    transform = system.recipe.transform and replace(system.recipe.transform, parameters=parameters)
    return replace(system, recipe=replace(system.recipe, transform=transform))


def from_results(
    folder: Location, configuration: str, dataset: str | None, catalog: Catalog, *, trust_code: bool
) -> ReadySystem:
    rows = _rows_of(folder, configuration, dataset)
    row = rows.row(0, named=True)
    if control := json.loads(row["options"]).get("control"):
        raise IcdsError(f"The configuration {row['config_id'][:8]} is the control `{control}`, and no system to use.")
    if row["composition"] == IMPORTED or row["readout"] != "text" or row["composition"] == INCREMENTAL:
        what = (
            "imported predictions"
            if row["composition"] == IMPORTED
            else "roles or a target word, which plain texts lack"
        )
        raise IcdsError(f"The configuration {row['config_id'][:8]} rests on {what}, so it cannot encode texts.")
    recorded = recorded_system(row, catalog, needs_dataset=False, trust_code=trust_code)
    asked = recorded.asked | {"embedders": recorded.asked["embedders"].model_copy(update={"layers": None})}
    if isinstance(recorded.system.similarity.beta, str):  # it is that of the dataset, where there is just one
        beta = row["beta"] if rows["beta"].n_unique() == 1 else None
        asked["similarities"] = SimilaritySpec(name="icm", beta=beta)
    axes: dict[str, Any] = {axis: (value,) for axis, value in asked.items() if value is not None}
    settings = SystemSettings.model_construct(**axes, language=row["language"], corpus=recorded.suite.settings.corpus)
    ready = prepared_system(
        settings,
        recorded.suite.finder(Finder(catalog, pins=recorded.commits)),
        partial(resolved, scored=recorded.dataset),
    )
    if _parts(ready.system) != _parts(recorded.system):
        raise IcdsError(
            f"The model or the transform of {row['config_id'][:8]} has changed, so it cannot be made again."
        )
    if ready.system.recipe.identity == recorded.system.recipe.identity:
        return replace(ready, config_id=row["config_id"])
    parser = ready.system.recipe.parser
    log.warning(
        "%s was scored on the words that came with %s. Other texts are read by %s, as the configuration %s.",
        row["config_id"][:8],
        row["dataset"],
        parser.name if parser else "the model",
        ready.config_id[:8],
    )
    return ready


def _parts(system: System) -> object:
    """Those that do not depend on what the texts bring."""
    return system.embedder.model.key, system.recipe.identity.get("transform"), system.recipe.composition.identity


def _rows_of(folder: Location, configuration: str, dataset: str | None) -> pl.DataFrame:
    """One `config_id`'s, on each of its datasets."""
    rows = one_setup(filtered(prepared(read_scores(folder)), [Condition("dataset", dataset or ANY)]), configuration)
    rows = rows.filter(~IS_MEAN | IS_MEAN.all())
    is_plain = ~pl.col("parser").is_in([RELEASED.name, BY_ROLES.name]).fill_null(False)
    for narrower in (pl.col("config_id").str.starts_with(configuration), is_plain):
        rows = rows.filter(narrower | ~narrower.any())
    if rows["config_id"].n_unique() > 1:
        raise IcdsError(f"'{configuration}' is another system on each dataset. Name one: {', '.join(rows['dataset'])}.")
    return rows


def content_key(system: System) -> str:
    """Of all that a ready system's vectors depend on."""
    parameters = (system.recipe.transform and system.recipe.transform.parameters) or {}
    return digest(
        system.vectors_key, {name: hashlib.sha256(each.tobytes()).hexdigest() for name, each in parameters.items()}
    )

"""Each pair beside a system's prediction for it, and what the system made of its two texts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.cache import LostWorkError, Store, open_store
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.imported import IMPORTED
from icds_core.evaluation.recorded import recorded_system
from icds_core.io.addresses import Location
from icds_core.pipeline.batch import Batch, parts_of
from icds_core.pipeline.parsing import stored_parses, trees_of
from icds_core.pipeline.pipeline import Pipeline
from icds_core.pipeline.system import System
from icds_core.results.filters import ANY, Condition, filtered, one_setup, prepared
from icds_core.results.labels import IS_MEAN, setup_label
from icds_core.results.tables import Row, read_scores, stored_dataset, stored_predictions
from icds_core.syntax.parsers.base import GivenTrees, ParserSpec, TreeSource
from icds_core.syntax.parsers.registry import find_parser
from icds_core.syntax.parsers.rules import Rules
from icds_core.syntax.sentences import as_batch, parse_table
from icds_core.syntax.trees import CLOSE, OPEN, Forest

_OF_A_TEXT = pl.Schema({"words": pl.Int64(), "depth": pl.Int64(), "unknown": pl.List(pl.String)})


def analysed_pairs(
    configurations: Sequence[str],
    dataset: str | None,
    folder: Location,
    parser: ParserSpec | None,
    catalog: Catalog,
    *,
    trust_code: bool,
) -> pl.DataFrame:
    if not configurations:
        raise IcdsError("Name a configuration, by the id that a leaderboard prints.")
    scores = filtered(prepared(read_scores(folder)), [Condition("dataset", dataset or ANY)])
    setups = (one_setup(scores, each).filter(~IS_MEAN) for each in configurations)
    if not (frames := [_of_row(row, parser, catalog, trust_code) for rows in setups for row in rows.to_dicts()]):
        raise IcdsError(f"{dataset} is a mean. Choose one of its datasets.")
    return pl.concat(frames)


def _of_row(row: Row, parser: ParserSpec | None, catalog: Catalog, trust_code: bool) -> pl.DataFrame:
    dataset, store = stored_dataset(row), open_store()
    if (predictions := stored_predictions(row, dataset)) is None:
        raise IcdsError(f"The predictions of {setup_label(row)} were not kept. Run it again with `predictions: all`.")
    given, facts = dataset, pl.DataFrame(schema=_OF_A_TEXT).clear(len(dataset.texts))
    if row["composition"] != IMPORTED:
        recorded = recorded_system(row, catalog, needs_dataset=True, trust_code=trust_code)
        assert recorded.dataset is not None
        given = recorded.system.as_given(recorded.dataset.data)
        facts = _as_read(recorded.system, given, row["language"], store)
    if parser:
        finder = Finder(catalog)
        source = finder.ready(lambda: find_parser(parser, row["language"], finder))
        if "dependency" not in source.structures:
            raise IcdsError(f"The parser {source.name} gives no dependency trees.")
        trees = _trees(source, given, ["dependency_l2r"], store)
        facts = facts.with_columns(depth=_depths(as_batch(trees["dependency_l2r"])[1]))
    scored = pl.when(pl.col("prediction").is_not_null()).then(pl.col("gold", "prediction"))
    pairs = dataset.items.with_columns(prediction=pl.Series(predictions, nan_to_null=True))
    pairs = pairs.with_columns((scored.rank() / pl.col("prediction").count()).name.suffix("_rank"))
    return pairs.select(
        pl.lit(row["config_id"][:8]).alias("id"),
        pl.lit(setup_label(row)).alias("system"),
        pl.lit(row["dataset"]).alias("dataset"),
        *("item_id", "subset", "text_a", "text_b", "gold", "prediction"),
        (pl.col("prediction_rank") - pl.col("gold_rank")).alias("rank_error"),
        *(
            facts[name][given.pairs[:, at]].alias(f"{name}_{side}")
            for name in _OF_A_TEXT
            for at, side in enumerate("ab")
        ),
    )


def _as_read(system: System, dataset: Dataset, language: str, store: Store) -> pl.DataFrame:
    """A row for each text. A transformer that takes pieces is asked about the tokeniser's words."""
    recipe, view = system.recipe, system.recipe.view
    source = recipe.parser or Rules.of(language)
    if view.reads_roles:  # it looks up lemmas in their roles, and no words
        words = dataset.bare_texts.str.count_matches(r"\S+")
        return pl.DataFrame({"words": words, "depth": None, "unknown": None}).cast(_OF_A_TEXT)
    if system.embedder.model.kind == "transformer":  # its first layer knows the same words, at no cost
        view = replace(view, layers=(0,), combine=None, words="alone" if view.words == "alone" else "first")
    recipe = replace(recipe, view=view, parser=source, transform=None)
    pipeline = Pipeline(system.embedder.model, store)
    pipeline.prepare(system.embedder, recipe)
    trees = {} if isinstance(source, Rules) else {source.id: _trees(source, dataset, recipe.columns, store)}
    batch, frames = Batch(dataset.bare_texts.to_list(), trees, dataset.targets), []
    for part in parts_of(batch.texts, range(len(batch.texts)), pipeline.encoder.characters_per_batch):
        ready = next(pipeline.readers(batch.part(part), [view])).prepared(recipe)
        assert ready.words is not None and ready.leaves.filtered is not None
        unknown: list[list[str]] = [[] for _ in part]
        for at in np.flatnonzero(ready.leaves.unknown & ~ready.leaves.filtered):
            unknown[ready.words.texts[at]].append(ready.words.forms[at])
        depths = _depths(ready.forest) if recipe.structure in ("constituency", "dependency") else [None] * len(part)
        columns = {"words": np.diff(ready.words.offsets), "depth": depths, "unknown": unknown}
        frames.append(pl.DataFrame(columns, _OF_A_TEXT).with_columns(text=part))
    return pl.concat(frames).sort("text").drop("text")


def _trees(source: TreeSource, dataset: Dataset, shapes: Sequence[str], store: Store) -> pl.DataFrame:
    if isinstance(source, GivenTrees) and dataset.trees is not None:
        return trees_of(dataset.bare_texts, dataset.trees.lazy(), shapes)
    with suppress(LostWorkError):
        return trees_of(dataset.bare_texts, stored_parses(source, store), shapes)
    texts = dataset.bare_texts.to_list()
    return parse_table(texts, source.open().parse(texts), source.shapes)


def _depths(forest: Forest) -> pl.Series:
    """How many lists the deepest word stands in, beside that of the whole text."""
    levels = np.cumsum((forest.codes == OPEN).astype(np.int64) - (forest.codes == CLOSE))
    return pl.Series(
        [max(0, int(each.max(initial=0)) - 1) for each in np.split(levels, forest.offsets[1:-1])], dtype=pl.Int64
    )

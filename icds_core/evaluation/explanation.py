"""Why pairs got their scores: a system is run again on them, and what it made of their texts is shown."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.store import LostWorkError, Store, open_store
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.grid import as_given, lemmas_for
from icds_core.evaluation.rerun import dataset_of, system_of
from icds_core.evaluation.resolver import Resolver
from icds_core.results.filters import ANY, Condition, filter_scores, one_setup, with_labels
from icds_core.results.labels import IS_MEAN, setup_label
from icds_core.results.tables import IMPORTED, Results, Row, stored_dataset, stored_predictions
from icds_core.syntax.parsers.base import GivenTrees, ParserSpec, Rules, TreeSource
from icds_core.syntax.parsers.registry import find_parser
from icds_core.syntax.texts import FIT
from icds_core.syntax.tokens import as_batch, parse_table
from icds_core.syntax.trees import CLOSE, OPEN, Forest
from icds_core.systems.batch import Batch, parts_of, stored_parses, trees_of
from icds_core.systems.explaining import Explanation, explain_texts
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.system import System


def explain_pair(row: Row, item_id: int, catalog: Catalog, *, trust_code: bool) -> Explanation:
    """`row` is one of the scores."""
    dataset = stored_dataset(row)
    if dataset.mean:
        raise IcdsError(f"{row['dataset']} is a mean. Choose one of its datasets: {', '.join([*dataset.subsets][1:])}.")
    place = dataset.items["item_id"].index_of(item_id)
    if place is None:
        raise IcdsError(f"{row['dataset']} has no item {item_id}. Without --item, some are listed.")
    item, predictions = dataset.items.row(place, named=True), stored_predictions(row, dataset)
    stored = None if predictions is None or np.isnan(predictions[place]) else float(predictions[place])
    texts = [item["text_a"], item["text_b"]]
    first = f"Gold {item['gold']:.4g}; prediction {'not in the tables' if stored is None else f'{stored:.4f}'}."
    if row["composition"] == IMPORTED:
        return Explanation([first, *map(repr, texts), "It was imported, so no more is known of it."])
    system, given = _scored(row, dataset, catalog, trust_code)
    if system.similarity.task:
        command = "fit" if system.similarity.task == FIT else "idioms"
        return Explanation([first, *map(repr, texts), f"`icds corpus {command}` shows the counts that it rests on."])
    if system.similarity.beta == "estimated":
        system = replace(system, similarity=replace(system.similarity, beta=row["beta"] or 0.0))
    texts = list(given.items.select("text_a", "text_b").row(place))
    found = explain_texts(system.load(), _batch(system, given, texts), texts, stored)
    return replace(found, lines=[first, *found.lines])


def _scored(row: Row, dataset: Dataset, catalog: Catalog, trust_code: bool) -> tuple[System, Dataset]:
    """The system, and the pairs as it got them. The results lack a dataset's trees, so those need its files."""
    system = system_of(row, catalog, trust_code=trust_code)
    if not isinstance(system.recipe.parser, GivenTrees):
        return system, as_given(system, dataset, None)
    source = dataset_of(row, cast("Resolver", system.resolver))
    return system, as_given(system, source.data, lemmas_for(system, source))


def _batch(system: System, dataset: Dataset, texts: list[str]) -> Batch:
    places, parser, trees = [dataset.texts.index_of(text) or 0 for text in texts], system.recipe.parser, {}
    wanted = dataset.bare_texts[places]
    if isinstance(parser, GivenTrees) and dataset.trees is not None:
        trees[parser.id] = trees_of(wanted, dataset.trees.lazy(), system.recipe.columns)
    return Batch(wanted.to_list(), trees, None if dataset.targets is None else dataset.targets[places])


_OF_A_TEXT = pl.Schema({"words": pl.Int64(), "depth": pl.Int64(), "unknown": pl.List(pl.String)})


def analysed_pairs(
    configurations: Sequence[str],
    dataset: str | None,
    results: Results,
    parser: ParserSpec | None,
    catalog: Catalog,
    *,
    trust_code: bool,
) -> pl.DataFrame:
    if not configurations:
        raise IcdsError("Name a configuration, by the id that a leaderboard prints.")
    scores = filter_scores(with_labels(results.scores()), [Condition("dataset", dataset or ANY)])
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
        system, given = _scored(row, dataset, catalog, trust_code)
        facts = _as_read(system, given, row["language"], store)
    if parser:
        finder = Finder(catalog)
        source = find_parser(parser, row["language"], finder)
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
    pipeline.model.prepare([system.embedder], store, Executor())
    trees = {} if isinstance(source, Rules) else {source.id: _trees(source, dataset, recipe.columns, store)}
    batch, frames = Batch(dataset.bare_texts.to_list(), trees, dataset.targets), []
    for part in parts_of(batch.texts, range(len(batch.texts)), pipeline.encoder.characters_per_batch):
        words_read = next(pipeline.readers(batch.part(part), [view])).prepare(recipe)
        assert words_read.words is not None and words_read.leaves.filtered is not None
        unknown: list[list[str]] = [[] for _ in part]
        for at in np.flatnonzero(words_read.leaves.unknown & ~words_read.leaves.filtered):
            unknown[words_read.words.texts[at]].append(words_read.words.forms[at])
        has_tree = recipe.structure in ("constituency", "dependency")
        depths = _depths(words_read.forest) if has_tree else [None] * len(part)
        columns = {"words": np.diff(words_read.words.offsets), "depth": depths, "unknown": unknown}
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

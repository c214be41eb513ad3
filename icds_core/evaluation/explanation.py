"""Why a pair got its score: its configuration is run again on that one pair, and every step is shown."""

import numpy as np

from icds_core.algebra.similarity import Similarity, from_plugin, from_products
from icds_core.base.errors import IcdsError
from icds_core.cache import open_store
from icds_core.catalog.entries import Catalog
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.imported import IMPORTED
from icds_core.evaluation.recorded import recorded_system
from icds_core.pipeline.batch import Batch
from icds_core.pipeline.parsing import trees_of
from icds_core.pipeline.pipeline import Pipeline
from icds_core.pipeline.system import System
from icds_core.pipeline.traces import Trace, trace_phrases, trace_texts
from icds_core.results.tables import Row, stored_dataset, stored_predictions
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.phrases import phrases_in


def explain_pair(row: Row, item_id: int, catalog: Catalog) -> list[str]:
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
    lines = [f"Gold {item['gold']:.4g}; prediction {'not in the tables' if stored is None else f'{stored:.4f}'}."]
    if row["composition"] == IMPORTED:
        return [*lines, *map(repr, texts), "It was imported, so no more is known of it."]
    recorded = recorded_system(row, catalog, needs_dataset=True)
    assert recorded.dataset is not None
    given = recorded.system.as_given(recorded.dataset.data)
    texts = list(given.items.select("text_a", "text_b").row(place))
    traces, shared = _traces(recorded.system, given, texts)
    for letter, text, trace in zip("ab", texts, traces, strict=True):
        lines += ["", f"{letter}: {text!r}", *(f"  {line}" for line in trace.lines)]
    return [*lines, "", *shared, *_similarity_lines(recorded.system.similarity, row, traces, stored)]


def _traces(system: System, dataset: Dataset, texts: list[str]) -> tuple[list[Trace], list[str]]:
    pipeline, recipe, trees = Pipeline(system.embedder.model, open_store()), system.recipe, {}
    places = [dataset.texts.index_of(text) or 0 for text in texts]
    wanted = dataset.bare_texts[places]
    if isinstance(recipe.parser, GivenTrees) and dataset.trees is not None:
        trees[recipe.parser.id] = trees_of(wanted, dataset.trees.lazy(), recipe.columns)
    pipeline.prepare(system.embedder, recipe)
    if recipe.view.reads_roles:
        return trace_phrases(pipeline.preferences(recipe.view), phrases_in(*trees.values()), recipe)
    batch = Batch(wanted.to_list(), trees, None if dataset.targets is None else dataset.targets[places])
    return trace_texts(pipeline, batch, recipe), []


def _similarity_lines(similarity: Similarity, row: Row, traces: list[Trace], stored: float | None) -> list[str]:
    a, b = (trace.vector.astype(np.float64) for trace in traces)
    products, first = np.array([[a @ a, b @ b, a @ b]]), np.zeros(1, np.int64)
    lines = ["IC(a) = {:.4g}, IC(b) = {:.4g}, ⟨a, b⟩ = {:.4g}".format(*products[0])]
    if similarity.beta == "per_group":
        return [*lines, "icm follows from these, with the β of the pair's group."]
    if similarity.plugin:
        value = float(from_plugin(similarity.plugin, a[None], first, b[None], first)[0])
    else:
        value = float(from_products(similarity.name, products, row["beta"] or 0.0)[0])
    lines.append(
        f"{similarity.name}{'' if row['beta'] is None else ' with β = {:.4f}'.format(row['beta'])} = {value:.4f}"
    )
    scale = 1 if similarity.name == "cosine" else max(abs(value), *products[0])
    if stored is not None and abs(value - stored) > 1e-3 * scale:
        lines.append(
            "That is not the stored prediction: a library has changed since the run, or the model is not repeatable."
        )
    return lines

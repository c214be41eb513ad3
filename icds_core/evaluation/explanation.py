"""Why a pair got its score: its configuration is run again on that one pair, and every step is shown."""

from dataclasses import dataclass, replace

import numpy as np

from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError
from icds_core.cache import open_store
from icds_core.catalog.entries import Catalog
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.imported import IMPORTED
from icds_core.evaluation.recorded import recorded_system
from icds_core.pipeline.accounts import Account, account_lines, account_of
from icds_core.pipeline.batch import Batch
from icds_core.pipeline.coverage import COVERAGE
from icds_core.pipeline.parsing import trees_of
from icds_core.pipeline.pipeline import Pipeline
from icds_core.pipeline.system import System
from icds_core.pipeline.traces import TOO_LONG, Trace, trace_phrases, trace_texts
from icds_core.results.tables import Row, stored_dataset, stored_predictions
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.phrases import phrases_in

_OF_ROLES = "A word's figures are its part of ⟨a, b⟩: in the whole text's vector, in its role, and in pairs of words."
_OF_MATCHES = "Each word's figure is its part of the score. Beside its chief partners stands how alike they are."


@dataclass(frozen=True)
class Explanation:
    lines: list[str]
    account: Account | None = None
    result: str = ""  # as in "cosine = 0.5"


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
    recorded = recorded_system(row, catalog, needs_dataset=True, trust_code=trust_code)
    assert recorded.dataset is not None
    system, given = recorded.system, recorded.system.as_given(recorded.dataset.data)
    if system.similarity.beta == "estimated":
        system = replace(system, similarity=replace(system.similarity, beta=row["beta"] or 0.0))
    texts = list(given.items.select("text_a", "text_b").row(place))
    pipeline = Pipeline(system.embedder.model, open_store())
    pipeline.prepare(system.embedder, system.recipe)
    found = explain_texts(system, pipeline, _batch(system, given, texts), texts, stored)
    return replace(found, lines=[first, *found.lines])


def _batch(system: System, dataset: Dataset, texts: list[str]) -> Batch:
    places, parser, trees = [dataset.texts.index_of(text) or 0 for text in texts], system.recipe.parser, {}
    wanted = dataset.bare_texts[places]
    if isinstance(parser, GivenTrees) and dataset.trees is not None:
        trees[parser.id] = trees_of(wanted, dataset.trees.lazy(), system.recipe.columns)
    return Batch(wanted.to_list(), trees, None if dataset.targets is None else dataset.targets[places])


def explain_texts(
    system: System, pipeline: Pipeline, batch: Batch, shown: list[str], stored: float | None = None
) -> Explanation:
    """Of a batch of two texts, which are `shown` with their marks."""
    recipe, similarity, account = system.recipe, system.similarity, None
    if recipe.view.reads_roles:
        traces, shared = trace_phrases(pipeline.preferences(recipe.view), phrases_in(*batch.trees.values()), recipe)
    elif account := account_of(pipeline, batch, system):
        _, vectors, coverage = next(pipeline.compose(batch, [recipe]))
        cut = [[TOO_LONG] * bool(count) for count in coverage[:, COVERAGE.index("truncated")]]
        traces = [
            Trace(np.zeros(0) if recipe.keeps_words else vectors[at], [*account_lines(account, at), *cut[at]])
            for at in (0, 1)
        ]
        shared = [_OF_MATCHES if account.is_alignment else _OF_ROLES]
    else:
        traces, shared = trace_texts(pipeline, batch, recipe), []
    lines = []
    for letter, text, trace in zip("ab", shown, traces, strict=True):
        lines += ["", f"{letter}: {text!r}", *(f"  {line}" for line in trace.lines)]
    lines += ["", *shared]
    if account and account.is_alignment:
        value, scale = account.total, 1.0
    else:
        a, b = (trace.vector.astype(np.float64) for trace in traces)
        lines.append(f"IC(a) = {a @ a:.4g}, IC(b) = {b @ b:.4g}, ⟨a, b⟩ = {a @ b:.4g}")
        if similarity.beta == "per_group":
            return Explanation([*lines, "icm follows from these, with the β of the pair's group."], account)
        value = float(similarity.of_rows(a[None], first := np.zeros(1, np.int64), b[None], first)[0])
        scale = max(abs(value), *([1] if similarity.name in ("cosine", "inclusion") else [a @ a, b @ b]))
    lines.append(result := _result(similarity, value))
    if stored is not None and abs(value - stored) > 1e-3 * scale:
        lines.append(
            "That is not the stored prediction: a library has changed since the run, or the model is not repeatable."
        )
    return Explanation(lines, account, result)


def _result(similarity: Similarity, value: float) -> str:
    return f"{similarity.name}{'' if similarity.beta is None else f' with β = {similarity.beta:.4f}'} = {value:.4f}"

"""From a cell's measurements to its predictions, with the counts of what they rest on.

A bag of words gives two orders of the same words one vector, but for its last digits. Those digits must not rank them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from icds_core.algebra.similarity import ContrastOptions, Similarity, estimate_beta, from_products
from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.base.store import Store, digest, package_versions
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.datasets.loading import MANY_PAIRS, DatasetSource
from icds_core.evaluation.grid import Cell
from icds_core.stats.names import IN_BOUND
from icds_core.syntax.texts import NO_FREQUENCY
from icds_core.systems.coverage import COVERAGE, LOOKUP_COUNTS

STAGE = "rivals"
STAGE_VERSION = 1
_FILE = "bags.npy"
_ROUNDING = 1e-6  # of a sum of some dozens of vectors, in single precision
_TEXTS_AT_A_TIME = 50_000


def bag_numbers(texts: pl.Series) -> Ints:
    """One number for the texts that have the same words. Adding the words' hashes is far quicker than sorting them."""
    words = texts.str.to_lowercase().str.extract_all(r"\w+|\S")
    return words.list.eval(pl.element().hash()).list.sum().to_numpy()


def _rivals(dataset: Dataset, of_texts: Ints | None = None) -> Ints:
    """One number for the pairs of a question, or else for those whose texts have the same words; -1 for a lone pair."""
    if dataset.has_questions:
        return dataset.units
    a, b = (bag_numbers(dataset.texts) if of_texts is None else of_texts)[dataset.pairs.T]
    keys = pl.DataFrame({"low": np.minimum(a, b), "high": np.maximum(a, b)}).hash_rows().to_numpy()
    _, numbers, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(sizes[numbers] > 1, numbers, -1)


def rivals_in(dataset: DatasetSource, store: Store) -> Ints:
    if dataset.facts.pairs < MANY_PAIRS:
        return dataset.data.derived(_rivals)
    files = store.each(
        lambda start: store.require(STAGE, _store_bags(dataset, store, start)).file(_FILE), _starts(dataset)
    )
    return _rivals(dataset.data, np.concatenate(list(map(np.load, files))))


def bag_jobs(dataset: DatasetSource, store: Store) -> list[Callable[[], object]]:
    """The bags of a large dataset take seconds to find, which each worker would otherwise spend."""
    return [partial(_store_bags, dataset, store, start) for start in _starts(dataset)]


def _starts(dataset: DatasetSource) -> range:
    return range(0, dataset.facts.texts * (dataset.facts.pairs >= MANY_PAIRS), _TEXTS_AT_A_TIME)


def _store_bags(dataset: DatasetSource, store: Store, start: int) -> str:
    if not store.get(STAGE, key := digest(STAGE_VERSION, package_versions("polars"), dataset.facts.id, start)):
        with store.put(STAGE, key) as draft:
            np.save(draft.folder / _FILE, bag_numbers(dataset.data.texts[start : start + _TEXTS_AT_A_TIME]))
    return key


def with_ties(rivals: Ints, predictions: Floats, similarity: str, measured: Floats) -> Floats:
    """Rival pairs whose predictions are equal within rounding all get the lowest of them."""
    places = np.flatnonzero((rivals >= 0) & np.isfinite(predictions))
    order = places[np.lexsort((predictions[places], rivals[places]))]
    values, scales = predictions[order].astype(np.float64), _scales(similarity, measured[order])
    is_new = (np.diff(rivals[order], prepend=-1) != 0) | (np.diff(values, prepend=0) > _ROUNDING * scales)
    tied = predictions.copy()
    tied[order] = predictions[order][is_new][np.cumsum(is_new) - 1]
    return tied


def _scales(similarity: str, measured: Floats) -> Floats:
    """The size of the numbers that each prediction was worked out from."""
    if measured.shape[1] == 1:  # the similarity's own value
        return np.abs(measured[:, 0])
    ic_a, ic_b, _ = measured.T
    if similarity == "cosine":
        return np.ones(len(measured))
    if similarity == "inclusion":
        return np.sqrt(np.divide(ic_a, ic_b, out=np.zeros_like(ic_a), where=ic_b != 0))
    if similarity in ("icm", "contrast"):
        return ic_a + ic_b
    return np.sqrt(ic_a * ic_b if similarity == "dot" else ic_a + ic_b)


@dataclass(frozen=True)
class Predicted:
    arrays: dict[str, Any]  # over all the items, as the `predictions` table has them
    subsets: dict[str, tuple[Ints, Floats]]  # the items that each one scores, and their predictions
    facts: dict[str, dict[str, Any]]  # each subset's counts and note
    bound: dict[str, Any] | None  # the row of the share of merges that lie within the bound


def predict(cell: Cell, values: Floats, coverage: Ints, store: Store) -> Predicted:
    dataset, pairs = cell.dataset.data, cell.given.pairs
    gold, counts = dataset.items["gold"].to_numpy(), dict(zip(COVERAGE, coverage.T.copy(), strict=True))
    empty = np.logical_or(*counts["empty"][pairs.T])
    if cell.similarity.task:  # an item that cannot be scored gets the lowest score
        empty = np.isnan(values[:, 0])
        values = np.where(empty[:, None], 0 if empty.all() else np.nanmin(values), values)
    dropped = dropped_items(cell, empty)
    collapsed = np.logical_or(*(counts["zero"] > counts["empty"])[pairs.T])
    arrays = {"prediction": np.full(len(gold), np.nan, np.float32), "empty": empty}
    if isinstance(cell.similarity.beta, str) and len(dataset.subsets) > 1:
        arrays["subset_prediction"] = arrays["prediction"].copy()
    predicted, facts, rivals = {}, {}, rivals_in(cell.dataset, store)
    has_one_length = cell.similarity.takes_products and _has_one_length(values[~empty])
    for subset, items in dataset.subsets.items():
        kept = items[~dropped[items]]
        groups = None if dataset.groups is None else dataset.groups[kept]
        predictions, betas = _similarities(cell.similarity, values[kept], groups)
        beta = _beta_facts(cell.similarity, betas)
        predictions = with_ties(rivals[kept], predictions, cell.similarity.name, values[kept])
        if (target := arrays.get("prediction" if subset == POOLED else "subset_prediction")) is not None:
            target[kept] = np.where(np.isfinite(predictions), predictions, np.nan)
        texts = np.zeros(len(coverage), bool)
        texts[pairs[items]] = True
        predicted[subset], unlisted = (kept, predictions), int(counts["unlisted"][texts].sum())
        lookups = {name: int(counts[name][texts].sum()) for name in LOOKUP_COUNTS}
        notes = [beta.get("note"), f"{unlisted:,} {NO_FREQUENCY}" if unlisted else None]
        facts[subset] = {
            **beta,
            "note": "; ".join(filter(None, notes)) or None,
            "lookups": lookups,
            "has_one_length": has_one_length,
            "n_unlisted_tokens": unlisted,
            "n_empty_pairs": int(empty[items].sum()),
            "n_collapsed_pairs": int(collapsed[items].sum()),
            "n_tokens": int(counts["tokens"][texts].sum()),
            "n_unknown_tokens": int(counts["unknown"][texts].sum()),
            "n_filtered_tokens": int(counts["filtered"][texts].sum()),
            "n_truncated_texts": int(counts["truncated"][texts].sum()),
            "n_backed_off_texts": int(counts["backed_off"][texts].sum()),
        }
    bound = None
    if cell.recipe.composition.may_meet_bound and (merges := int(counts["merges"].sum())):
        bound = {"metric": IN_BOUND, "value": int(counts["bounded"].sum()) / merges, "note": f"of {merges:,} merges"}
    return Predicted(arrays, predicted, facts, bound)


def _has_one_length(products: Floats) -> bool:
    """Whether the two vectors of nearly every pair are equally long, within what a file's few decimals keep."""
    ic_a, ic_b = products[:: len(products) // 1_000 + 1, :2].T
    return bool(np.isclose(ic_a, ic_b, rtol=2e-3, atol=0).sum() > 0.9 * len(ic_a))


def dropped_items(cell: Cell, empty: Mask) -> Mask:
    return cell.dataset.data.with_whole_questions(empty & cell.embedder.drop_empty)


def _similarities(similarity: Similarity, values: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
    """Predictions in single precision, as the tables hold them, so that a score can be worked out again from there.

    Also gives ICM's β, or each group's, where there is one.
    """
    beta = similarity.beta
    with np.errstate(all="ignore"):  # an overflow becomes the score's null reason
        if not similarity.takes_products:
            return values[:, 0].astype(np.float32), np.empty(0)
        if beta == "per_group":
            assert groups is not None
            betas = estimate_beta(values, groups)
            predictions = from_products("icm", values, np.nan_to_num(betas[groups]))
        else:
            betas = estimate_beta(values) if isinstance(beta, str) else np.array([beta], float)
            fixed = float(betas[0]) if np.isfinite(betas[0]) else 0.0
            predictions = replace(similarity, beta=fixed).of_products(values)
        return predictions.astype(np.float32), betas[np.isfinite(betas)]


def _beta_facts(similarity: Similarity, betas: Floats) -> dict[str, Any]:
    if isinstance(similarity.options, ContrastOptions):
        return {"beta": similarity.options.beta}
    if not len(betas):
        return {}
    outside = int(((betas <= 1) | (betas >= 2)).sum())
    if similarity.beta != "per_group":
        return {"beta": float(betas[0]), "beta_outside": outside > 0, "note": "β is outside (1, 2)" * outside}
    note = f"β per group runs from {betas.min():.3f} to {betas.max():.3f}"
    return {"beta_outside": outside > 0, "note": note + f", and is outside (1, 2) in {outside} groups" * (outside > 0)}

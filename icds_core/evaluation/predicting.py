"""From a cell's measurements to its predictions, with the counts of what they rest on.

A bag of words gives two orders of the same words one vector, but for its last digits. Those digits must not rank them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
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


@dataclass(frozen=True)
class _Rivals:
    """One number for the pairs of a question, or else for those whose texts have the same words; -1 for a lone pair."""

    bags: tuple[Path, ...]  # the stored ones of a large dataset

    def __call__(self, dataset: Dataset) -> Ints:
        if dataset.has_questions:
            return dataset.units
        a, b = np.concatenate([*map(np.load, self.bags)] or [bag_numbers(dataset.texts)])[dataset.pairs.T]
        keys = pl.DataFrame({"low": np.minimum(a, b), "high": np.maximum(a, b)}).hash_rows().to_numpy()
        _, numbers, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return np.where(sizes[numbers] > 1, numbers, -1)


def bag_jobs(dataset: DatasetSource, store: Store) -> list[Callable[[], str]]:
    """The bags of a large dataset take seconds to find, which each worker would otherwise spend. Each gives its key."""
    starts = range(0, dataset.facts.texts * (dataset.facts.pairs >= MANY_PAIRS), _TEXTS_AT_A_TIME)
    return [partial(_store_bags, dataset, store, start) for start in starts]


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
    bags = store.each(lambda job: store.require(STAGE, job()).file(_FILE), bag_jobs(cell.dataset, store))
    predicted, facts, rivals = {}, {}, dataset.derived(_Rivals(tuple(bags)))
    has_one_length = cell.similarity.takes_products and _has_one_length(values[~empty])
    for subset, items in dataset.subsets.items():
        kept = items[~dropped[items]]
        groups = None if dataset.groups is None else dataset.groups[kept]
        with np.errstate(all="ignore"):  # an overflow becomes the score's null reason
            predictions, beta = _similarities(cell.similarity, values[kept], groups)
            # As the tables hold them, so that a score can be worked out again from there.
            predictions = predictions.astype(np.float32)
        predictions = with_ties(rivals[kept], predictions, cell.similarity.name, values[kept])
        if (target := arrays.get("prediction" if subset == POOLED else "subset_prediction")) is not None:
            target[kept] = np.where(np.isfinite(predictions), predictions, np.nan)
        texts = np.zeros(len(coverage), bool)
        texts[pairs[items]] = True
        predicted[subset] = kept, predictions
        totals = {name: int(of_texts[texts].sum()) for name, of_texts in counts.items()}
        notes = [beta.get("note"), f"{totals['unlisted']:,} {NO_FREQUENCY}" if totals["unlisted"] else None]
        facts[subset] = {
            **beta,
            "note": "; ".join(filter(None, notes)) or None,
            "lookups": {name: totals[name] for name in LOOKUP_COUNTS},
            "has_one_length": has_one_length,
            "n_empty_pairs": int(empty[items].sum()),
            "n_collapsed_pairs": int(collapsed[items].sum()),
            "n_tokens": totals["tokens"],
            **{f"n_{name}_tokens": totals[name] for name in ("unlisted", "unknown", "filtered")},
            **{f"n_{name}_texts": totals[name] for name in ("truncated", "backed_off")},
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


def _similarities(similarity: Similarity, values: Floats, groups: Ints | None) -> tuple[Floats, dict[str, Any]]:
    """The predictions, and the facts about β where there is one."""
    facts: dict[str, Any]
    if not similarity.takes_products:
        return values[:, 0], {}
    if (beta := similarity.beta) is None:
        facts = {"beta": similarity.options.beta} if isinstance(similarity.options, ContrastOptions) else {}
        return similarity.of_products(values), facts
    owners = groups if beta == "per_group" else np.zeros(len(values), np.int64)
    assert owners is not None
    betas = estimate_beta(values, owners) if isinstance(beta, str) else np.array([beta], float)
    predictions = from_products("icm", values, np.nan_to_num(betas)[owners])
    if not len(betas := betas[np.isfinite(betas)]):
        return predictions, {}
    outside = int(((betas <= 1) | (betas >= 2)).sum())
    if beta != "per_group":
        facts = {"beta": float(betas[0]), "note": "β is outside (1, 2)" * outside}
    else:
        note = f"β per group runs from {betas.min():.3f} to {betas.max():.3f}"
        facts = {"note": note + f", and is outside (1, 2) in {outside} groups" * (outside > 0)}
    return predictions, facts | {"beta_outside": outside > 0}

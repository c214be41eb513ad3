"""From a cell's measurements to its predictions, with the counts of what they rest on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icds_core.algebra.options import ContrastOptions
from icds_core.algebra.similarity import Similarity, estimate_beta, from_products
from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.cache import Store
from icds_core.datasets.dataset import POOLED
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.ties import rivals_in, with_ties
from icds_core.pipeline.coverage import COVERAGE
from icds_core.pipeline.lookups import LOOKUP_COUNTS, lookup_notes
from icds_core.stats.names import IN_BOUND, NO_FREQUENCY


@dataclass(frozen=True)
class Predicted:
    arrays: dict[str, Any]  # over all the items, as the `predictions` table has them
    subsets: dict[str, tuple[Ints, Floats]]  # the items that each one scores, and their predictions
    facts: dict[str, dict[str, Any]]  # each subset's counts and note
    bound: dict[str, Any] | None  # the row of the share of merges that lie within the bound


def predict(cell: Cell, values: Floats, coverage: Ints, store: Store) -> Predicted:
    dataset, pairs = cell.dataset.data, cell.given.pairs
    gold, counts = dataset.items["gold"].to_numpy(), dict(zip(COVERAGE, coverage.T, strict=True))
    empty = np.logical_or(*counts["empty"][pairs.T])
    dropped = dropped_items(cell, empty)
    collapsed = np.logical_or(*(counts["zero"] > counts["empty"])[pairs.T])
    arrays = {"prediction": np.full(len(gold), np.nan, np.float32), "empty": empty}
    if isinstance(cell.similarity.beta, str) and len(dataset.subsets) > 1:
        arrays["subset_prediction"] = arrays["prediction"].copy()
    predicted, facts, rivals = {}, {}, rivals_in(cell.dataset, store)
    for subset, items in dataset.subsets.items():
        kept = items[~dropped[items]]
        groups = None if dataset.groups is None else dataset.groups[kept]
        predictions, beta, beta_note = _similarities(cell.similarity, values[kept], groups)
        predictions = with_ties(rivals[kept], predictions, cell.similarity.name, values[kept])
        if (target := arrays.get("prediction" if subset == POOLED else "subset_prediction")) is not None:
            target[kept] = np.where(np.isfinite(predictions), predictions, np.nan)
        texts = np.zeros(len(coverage), bool)
        texts[pairs[items]] = True
        predicted[subset], unlisted = (kept, predictions), int(counts["unlisted"][texts].sum())
        lookups = {name: int(counts[name][texts].sum()) for name in LOOKUP_COUNTS}
        notes = [beta_note, f"{unlisted:,} {NO_FREQUENCY}" if unlisted else None]
        facts[subset] = {
            "beta": beta,
            "note": "; ".join(filter(None, [*notes, *(fact for fact, _ in lookup_notes(lookups))])) or None,
            "lookups": lookups,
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


def dropped_items(cell: Cell, empty: Mask) -> Mask:
    return cell.dataset.data.with_whole_questions(empty & cell.embedder.drop_empty)


def _similarities(
    similarity: Similarity, values: Floats, groups: Ints | None
) -> tuple[Floats, float | None, str | None]:
    """Predictions in single precision, as the tables hold them, so that a score can be worked out again from there."""
    beta, note = similarity.beta, None
    with np.errstate(all="ignore"):  # an overflow becomes the score's null reason
        if not similarity.takes_products:
            return values[:, 0].astype(np.float32), None, None
        if isinstance(similarity.options, ContrastOptions):
            return similarity.of_products(values).astype(np.float32), similarity.options.beta, None
        if beta == "per_group":
            assert groups is not None
            betas = estimate_beta(values, groups)
            known = betas[np.isfinite(betas)]
            if len(known):
                outside = int(((known <= 1) | (known >= 2)).sum())
                note = f"β per group runs from {known.min():.3f} to {known.max():.3f}"
                note += f", and is outside (1, 2) in {outside} groups" if outside else ""
            return from_products("icm", values, np.nan_to_num(betas[groups])).astype(np.float32), None, note
        if isinstance(beta, str):
            estimate = float(estimate_beta(values)[0])
            beta = estimate if np.isfinite(estimate) else None
        if beta is not None and not 1 < beta < 2:
            note = "β is outside (1, 2)"
        return replace(similarity, beta=beta or 0.0).of_products(values).astype(np.float32), beta, note

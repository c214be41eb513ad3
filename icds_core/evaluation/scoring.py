"""From a cell's measurements to its predictions and scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.algebra.similarity import Similarity, estimate_beta, from_products
from icds_core.arrays import Floats, Ints
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.composer import COVERAGE
from icds_core.evaluation.schedule import measurement_key
from icds_core.hashing import digest, package_versions
from icds_core.stats.metrics import Measured, measure
from icds_core.stats.raters import AGREEMENT, measure_on_ratings, rater_agreement
from icds_core.store import Store

STAGE = "scores"
STAGE_VERSION = 2
_FILE = "predictions.npz"


@dataclass(frozen=True)
class Scored:
    cell: Cell
    rows: list[dict[str, Any]]  # one for each subset and metric; the pooled main metric comes first
    folder: Path

    def predictions(self) -> dict[str, Any]:
        """Arrays over the items, where NaN stands for a null."""
        with np.load(self.folder / _FILE) as arrays:
            return dict(arrays)


def _key(cell: Cell) -> str:
    return digest(STAGE_VERSION, package_versions("scipy"), measurement_key(cell), cell.config_id)


def stored_score(cell: Cell, store: Store) -> Scored | None:
    stored = store.get(STAGE, _key(cell))
    return Scored(cell, stored.facts["rows"], stored.folder) if stored else None


def score_cell(cell: Cell, values: Floats, coverage: Ints, store: Store) -> Scored:
    dataset = cell.dataset.data
    gold, counts = dataset.items["gold"].to_numpy(), dict(zip(COVERAGE, coverage.T, strict=True))
    empty = counts["empty"][dataset.pairs].any(axis=1)
    collapsed = (counts["zero"] > counts["empty"])[dataset.pairs].any(axis=1)
    arrays = {"prediction": np.full(len(gold), np.nan, np.float32), "empty": empty}
    if isinstance(cell.similarity.beta, str) and len(dataset.subsets) > 1:
        arrays["subset_prediction"] = arrays["prediction"].copy()
    rows = []
    for subset, items in dataset.subsets.items():
        kept = items[~empty[items]] if cell.embedder.drop_empty else items
        groups = None if dataset.groups is None else dataset.groups[kept]
        predictions, beta, beta_note = _predict(cell.similarity, values[kept], groups)
        if (target := arrays.get("prediction" if subset == POOLED else "subset_prediction")) is not None:
            target[kept] = np.where(np.isfinite(predictions), predictions, np.nan)
        texts = np.zeros(len(coverage), bool)
        texts[dataset.pairs[items]] = True
        shared = {
            "subset": subset,
            "beta": beta,
            "n_unscored": dataset.unscored if subset == POOLED else None,
            "n_empty_pairs": int(empty[items].sum()),
            "n_collapsed_pairs": int(collapsed[items].sum()),
            "n_tokens": int(counts["tokens"][texts].sum()),
            "n_unknown_tokens": int(counts["unknown"][texts].sum()),
            "n_filtered_tokens": int(counts["filtered"][texts].sum()),
            "n_truncated_texts": int(counts["truncated"][texts].sum()),
            "n_backed_off_texts": int(counts["backed_off"][texts].sum()),
        }
        for metric, measured, count in _metrics(dataset, kept, predictions):
            note = "; ".join(filter(None, (beta_note, measured.note))) or None
            own = {"metric": metric, "value": measured.value, "null_reason": measured.null_reason, "note": note}
            rows.append({**shared, **own, "n": count})
    with store.put(STAGE, _key(cell)) as stored:
        np.savez(stored.folder / _FILE, allow_pickle=False, **arrays)
        stored.facts["rows"] = rows
    return Scored(cell, rows, stored.folder)


def _metrics(dataset: Dataset, items: Ints, predictions: Floats) -> Iterator[tuple[str, Measured, int]]:
    """Each metric with its n. The main one comes first: for phrase sets, the 2021 article's harmonic mean."""
    on_pairs = measure(dataset.items["gold"].to_numpy()[items], predictions, binary=dataset.binary)
    for name in sorted(on_pairs, key=lambda name: dataset.roles is not None and name != "harmonic_mean"):
        yield name, on_pairs[name], len(items)
    if dataset.has_raters:
        rated = dataset.items[items]
        on_ratings, count = measure_on_ratings(rated["ratings"], predictions)
        yield from ((name, measured, count) for name, measured in on_ratings.items())
        yield AGREEMENT, *_agreement(_Rated(dataset.id, items.tobytes(), rated))


@dataclass(frozen=True)
class _Rated:
    dataset: str
    places: bytes
    items: pl.DataFrame = field(compare=False)


@lru_cache(maxsize=64)
def _agreement(rated: _Rated) -> tuple[Measured, int]:
    """The same for every cell that scores the same pairs."""
    return rater_agreement(rated.items)


def _predict(similarity: Similarity, values: Floats, groups: Ints | None) -> tuple[Floats, float | None, str | None]:
    """Predictions in single precision, as the tables hold them, so that a score can be worked out again from there."""
    beta, note = similarity.beta, None
    with np.errstate(all="ignore"):  # an overflow becomes the score's null reason
        if similarity.plugin:
            return values[:, 0].astype(np.float32), None, None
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
        return from_products(similarity.name, values, beta or 0.0).astype(np.float32), beta, note

"""From a cell's measurements to its predictions and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icds_core.algebra.options import ContrastOptions
from icds_core.algebra.similarity import Similarity, estimate_beta, from_products
from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.base.hashing import digest, package_versions, source_checksum
from icds_core.cache import Store, Stored
from icds_core.cache.entries import LostWorkError
from icds_core.datasets.dataset import POOLED
from icds_core.datasets.source import DatasetSource
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.ties import with_ties
from icds_core.pipeline.coverage import COVERAGE
from icds_core.pipeline.lookups import LOOKUP_COUNTS, lookup_notes
from icds_core.stats.metrics.base import Metric
from icds_core.stats.names import IN_BOUND, NO_FREQUENCY
from icds_core.stats.summary import scores_of

STAGE = "scores"
STAGE_VERSION = 8
_FILE, _RESAMPLED = "predictions.npz", "resampled.npy"


@dataclass(frozen=True)
class Scored:
    cell: Cell
    stored: Stored

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each subset and metric; the pooled main metric comes first."""
        return list(self.stored.facts["rows"])

    @property
    def content(self) -> str:
        return str(self.stored.records[_FILE]["sha256"][:16])

    def predictions(self) -> dict[str, Any]:
        """Arrays over the items, where NaN stands for a null."""
        with np.load(self.stored.file(_FILE)) as arrays:
            return dict(arrays)

    def resampled(self) -> Floats | None:
        """Of the first row. Tests between systems take the same resamples, and so need not draw them again."""
        return np.load(self.stored.file(_RESAMPLED)) if _RESAMPLED in self.stored.records else None


def _key(cell: Cell) -> str:
    metrics = [(each.name, each.plugin.key if each.plugin else source_checksum(each)) for each in cell.metrics]
    source = [*map(_key, cell.parts)] or cell.measurement_key
    scoring = cell.dataset.facts.id, cell.config_id, cell.dataset.metric, metrics
    return digest(STAGE_VERSION, package_versions("scipy", "numpy"), source, scoring)


def stored_scores(cells: Sequence[Cell], store: Store) -> list[Scored | None]:
    entries = store.each(partial(store.get, STAGE), [_key(cell) for cell in cells])
    return [Scored(cell, stored) if stored else None for cell, stored in zip(cells, entries, strict=True)]


def required_scores(cells: Sequence[Cell], store: Store) -> list[Scored]:
    """Those that this run has made or seen."""
    found = list(filter(None, stored_scores(cells, store)))
    if len(found) < len(cells):
        raise LostWorkError("Stored scores were removed while the run was going. Run it again.")
    return found


def score_cell(cell: Cell, values: Floats, coverage: Ints, store: Store) -> None:
    dataset, pairs = cell.dataset.data, cell.given.pairs
    gold, counts = dataset.items["gold"].to_numpy(), dict(zip(COVERAGE, coverage.T, strict=True))
    empty = counts["empty"][pairs].any(axis=1)
    dropped = _dropped(cell, empty)
    collapsed = (counts["zero"] > counts["empty"])[pairs].any(axis=1)
    arrays = {"prediction": np.full(len(gold), np.nan, np.float32), "empty": empty}
    if isinstance(cell.similarity.beta, str) and len(dataset.subsets) > 1:
        arrays["subset_prediction"] = arrays["prediction"].copy()
    predicted, facts = {}, {}
    for subset, items in dataset.subsets.items():
        kept = items[~dropped[items]]
        groups = None if dataset.groups is None else dataset.groups[kept]
        predictions, beta, beta_note = _predict(cell.similarity, values[kept], groups)
        predictions = with_ties(dataset, kept, predictions, cell.similarity.name, values[kept])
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
    rows = score_rows(cell.dataset, predicted, facts, cell.metrics)
    for plugin in filter(None, (metric.plugin for metric in cell.metrics)):
        plugin.require_keyed(store)
    if cell.recipe.composition.may_meet_bound and (merges := int(counts["merges"].sum())):
        # `n` counts pairs here as in every row, so that a pivot on `metric` still gives one row for each cell.
        share = {"metric": IN_BOUND, "value": int(counts["bounded"].sum()) / merges, "note": f"of {merges:,} merges"}
        rows.append(rows[0] | share | dict.fromkeys(("ci_low", "ci_high", "null_reason")))
    store_scores(cell, _key(cell), rows, arrays, store)


def score_mean(cell: Cell, store: Store) -> None:
    """From the predictions that its datasets' own scores rest on."""
    parts = required_scores(cell.parts, store)
    found = [part.predictions() for part in parts]
    arrays = {name: np.concatenate([each[name] for each in found]) for name in ("prediction", "empty")}
    dropped = np.concatenate([_dropped(part.cell, each["empty"]) for part, each in zip(parts, found, strict=True)])
    counts = [name for name in parts[0].rows[0] if name.startswith("n_")]
    facts: dict[str, Any] = {name: sum(part.rows[0][name] for part in parts) for name in counts}
    facts["beta"] = cell.similarity.beta if isinstance(cell.similarity.beta, float) else None
    kept = np.flatnonzero(~dropped)
    rows = score_rows(cell.dataset, {POOLED: (kept, arrays["prediction"][kept])}, {POOLED: facts}, cell.metrics)
    store_scores(cell, _key(cell), rows, arrays, store)


def _dropped(cell: Cell, empty: Mask) -> Mask:
    return cell.dataset.data.with_whole_questions(empty & cell.embedder.drop_empty)


def score_rows(
    dataset: DatasetSource,
    predicted: Mapping[str, tuple[Ints, Floats]],
    facts: Mapping[str, Mapping[str, Any]],
    metrics: Sequence[Metric] = (),
) -> list[dict[str, Any]]:
    """Rows of the `scores` table. `facts` has each subset's counts, and perhaps a `note`."""
    return [
        {
            **facts[score.subset],
            **{"subset": score.subset, "metric": score.metric, "n": score.n, "value": score.measured.value},
            **{"ci_low": score.measured.low, "ci_high": score.measured.high, "null_reason": score.measured.null_reason},
            "note": "; ".join(filter(None, (facts[score.subset].get("note"), score.measured.note))) or None,
            "resampled": score.measured.resampled,
            "n_unscored": dataset.data.unscored if score.subset == POOLED else None,
        }
        for score in scores_of(dataset.data, predicted, metrics, dataset.metric)
    ]


def store_scores(cell: Cell, key: str, rows: list[dict[str, Any]], arrays: dict[str, Any], store: Store) -> Scored:
    with store.put(STAGE, key) as stored:
        np.savez(stored.folder / _FILE, allow_pickle=False, **arrays)
        if rows[0]["resampled"] is not None:
            np.save(stored.folder / _RESAMPLED, rows[0]["resampled"])
        stored.facts["rows"] = [{name: row[name] for name in row if name != "resampled"} for row in rows]
    return Scored(cell, store.require(STAGE, key))


def _predict(similarity: Similarity, values: Floats, groups: Ints | None) -> tuple[Floats, float | None, str | None]:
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

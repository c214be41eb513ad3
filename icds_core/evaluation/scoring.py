"""From a cell's predictions to its scores, as the store holds them; and from those to a run's table of scores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.progress import log
from icds_core.base.store import LostWorkError, Store, Stored, digest, package_versions, source_checksum
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.datasets.loading import DatasetSource
from icds_core.embedders.baselines import Bag, Surface
from icds_core.evaluation import predicting
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.predicting import Predicted, dropped_items
from icds_core.evaluation.tuning import tuning_of
from icds_core.results.caveats import CHOICE, SEES_DIRECTION, add_caveat_columns, with_caveat_notes, with_selection
from icds_core.results.filters import with_labels
from icds_core.results.labels import IS_SCRAMBLED, embedder_labels
from icds_core.results.selection import Criterion, choose_for
from icds_core.results.tables import SCORES, Evidence, Row, rests_on_subsets, table_of
from icds_core.stats.metric import Metric
from icds_core.stats.metrics import METRICS
from icds_core.stats.summary import Resampled, scores_of
from icds_core.systems.system import as_json

STAGE = "scores"
STAGE_VERSION = 10
_FILE, _RESAMPLED = "predictions.npz", "resampled.npy"
_SELECTION = pl.Schema(dict.fromkeys(("dataset", "config_id", "selection"), pl.String))


@dataclass(frozen=True)
class Scored:
    cell: Cell
    stored: Stored

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each subset and metric."""
        return list(self.stored.facts["rows"])

    @property
    def main(self) -> Row:
        """The row of the pooled main metric."""
        return next(row for row in self.rows if row["is_main"] and row["subset"] == POOLED)

    @property
    def content(self) -> str:
        return str(self.stored.records[_FILE]["sha256"][:16])

    def predictions(self) -> dict[str, Any]:
        """Arrays over the items, where NaN stands for a null."""
        with np.load(self.stored.file(_FILE)) as arrays:
            return dict(arrays)

    def resampled(self) -> Floats | None:
        """Of the main row. Tests between systems take the same resamples, and so need not draw them again."""
        return np.load(self.stored.file(_RESAMPLED)) if _RESAMPLED in self.stored.records else None


def scores_key(cell: Cell) -> str:
    metrics = [(each.name, each.plugin.key if each.plugin else source_checksum(each)) for each in cell.metrics]
    source = [*map(scores_key, cell.parts)] or cell.measurement_key
    scoring = cell.dataset.facts.id, cell.config_id, cell.dataset.metric, metrics
    return digest(STAGE_VERSION, predicting.STAGE_VERSION, package_versions("scipy", "numpy"), source, scoring)


def stored_scores(cells: Sequence[Cell], store: Store) -> list[Scored | None]:
    entries = store.each(partial(store.get, STAGE), [scores_key(cell) for cell in cells])
    return [Scored(cell, stored) if stored else None for cell, stored in zip(cells, entries, strict=True)]


def required_scores(cells: Sequence[Cell], store: Store) -> list[Scored]:
    """Those that this run has made or seen."""
    found = list(filter(None, stored_scores(cells, store)))
    if len(found) < len(cells):
        raise LostWorkError("Stored scores were removed while the run was going. Run it again.")
    return found


def score_cell(cell: Cell, predicted: Predicted, store: Store, resampled: Resampled | None = None) -> None:
    rows = score_rows(cell.dataset, predicted.subsets, predicted.facts, cell.metrics, resampled)
    if predicted.bound:
        # `n` counts pairs here as in every row, so that a pivot on `metric` still gives one row for each cell.
        counts = {name: value for name, value in rows[0].items() if not name.startswith(("ci_", "null_reason"))}
        rows.append(counts | predicted.bound | {"is_main": False, "signs_differ": False})
    store_scores(cell, scores_key(cell), rows, predicted.arrays, store)


def score_mean(cell: Cell, store: Store) -> None:
    """From the predictions that its datasets' own scores rest on."""
    parts = required_scores(cell.parts, store)
    found = [part.predictions() for part in parts]
    arrays = {name: np.concatenate([each[name] for each in found]) for name in ("prediction", "empty")}
    dropped = np.concatenate([dropped_items(part.cell, each["empty"]) for part, each in zip(parts, found, strict=True)])
    counts = [name for name in parts[0].main if name.startswith("n_") and name != "n_datasets"]
    facts: dict[str, Any] = {name: sum(part.main[name] for part in parts) for name in counts}
    facts["beta"] = cell.similarity.beta if isinstance(cell.similarity.beta, float) else None
    kept = np.flatnonzero(~dropped)
    rows = score_rows(cell.dataset, {POOLED: (kept, arrays["prediction"][kept])}, {POOLED: facts}, cell.metrics)
    store_scores(cell, scores_key(cell), rows, arrays, store)


def score_rows(
    dataset: DatasetSource,
    predicted: Mapping[str, tuple[Ints, Floats]],
    facts: Mapping[str, Mapping[str, Any]],
    metrics: Sequence[Metric] = (),
    resampled: Resampled | None = None,
) -> list[dict[str, Any]]:
    """Rows of the `scores` table. `facts` has each subset's counts, and perhaps a `note`."""
    data = dataset.data
    of_mean = {"mean_kind": data.mean, "n_datasets": len(data.subsets) - 1} if data.mean else {}
    return [
        {"beta_outside": False, **facts[score.subset], **score.columns(), **of_mean}
        | {"note": "; ".join(filter(None, (facts[score.subset].get("note"), score.measured.note))) or None}
        | {"n_unscored": data.unscored if score.subset == POOLED else None}
        for score in scores_of(data, predicted, metrics, dataset.metric, resampled)
    ]


def store_scores(cell: Cell, key: str, rows: list[dict[str, Any]], arrays: dict[str, Any], store: Store) -> Scored:
    with store.put(STAGE, key) as stored:
        np.savez(stored.folder / _FILE, allow_pickle=False, **arrays)
        if rows[0]["resampled"] is not None:
            np.save(stored.folder / _RESAMPLED, rows[0]["resampled"])
        stored.facts["rows"] = [{name: row[name] for name in row if name != "resampled"} for row in rows]
    return Scored(cell, store.require(STAGE, key))


class RunEvidence(Evidence):
    def __init__(self, scored: Sequence[Scored]) -> None:
        super().__init__()
        self._scored = {(each.cell.dataset.name, each.cell.config_id): each for each in scored}
        self.metrics = METRICS | {metric.name: metric for each in scored[:1] for metric in each.cell.metrics}

    def dataset(self, row: Row) -> Dataset:
        return self._scored[row["dataset"], row["config_id"]].cell.dataset.data

    def resampled(self, row: Row) -> Floats | None:
        scored = self._scored[row["dataset"], row["config_id"]]
        return scored.resampled() if row["is_main"] and row["subset"] == POOLED else None

    def predictions(self, row: Row) -> Floats:
        arrays = self._scored[row["dataset"], row["config_id"]].predictions()
        of_subsets = arrays.get("subset_prediction") if rests_on_subsets(row) else None
        return cast("Floats", arrays["prediction"] if of_subsets is None else of_subsets)


def scores_table(scored: list[Scored], run_id: str) -> pl.DataFrame:
    rows = []
    for each in scored:
        settings = {**each.cell.settings, "run_id": run_id, "dataset_id": each.cell.dataset.facts.id}
        settings["selection"] = tuning_of(each.cell)
        if _is_blind(each):
            settings["options"] = as_json(json.loads(settings["options"]) | {SEES_DIRECTION: False})
        plugins = {metric.name: metric.plugin.edition for metric in each.cell.metrics if metric.plugin}
        sources = {
            name: {"sources": as_json(each.cell.sources | {f"metric {name}": key})} for name, key in plugins.items()
        }
        rows += [settings | row | sources.get(row["metric"], {}) for row in each.rows]
    scores = table_of(rows, SCORES)
    # Labels take time, and here only tie a mean to its parts.
    marked = with_labels(scores) if scores["mean_kind"].count() else add_caveat_columns(scores.with_columns(setup=0))
    return with_caveat_notes(marked).select(SCORES.names())


def _is_blind(scored: Scored) -> bool:
    """Whether the order of a pair matters, and the system cannot see it. A baseline is not meant to."""
    cell = scored.cell
    if not cell.dataset.features.is_ordered or isinstance(cell.embedder.model, Bag | Surface):
        return False
    return cell.spec is not None and (cell.similarity.is_symmetric or bool(scored.main.get("has_one_length")))


def with_study_choices(scores: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Marks each study's winner on its test sets."""
    chosen = [
        (name, study.chosen[name].config_id, study.criterion.label)
        for study in plan.studies
        if study.chosen
        for name in study.test_sets
    ]
    return _with_selection(scores, pl.DataFrame(chosen, _SELECTION, orient="row"))


def _with_selection(scores: pl.DataFrame, chosen: pl.DataFrame) -> pl.DataFrame:
    key = ["dataset", "config_id"]
    choices = chosen.unique(key, keep="last").select(*key, choice=CHOICE)
    scores = scores.join(choices, on=key, how="left", maintain_order="left")
    return scores.with_columns(with_selection(pl.coalesce("choice", CHOICE))).drop("choice")


def with_choice(scores: pl.DataFrame, plan: Plan, evidence: Evidence) -> pl.DataFrame:
    """Marks, on the other datasets, each embedder's best configuration on the suite's development sets."""
    settings, rows = plan.suite.settings, with_labels(scores.with_columns(folder=pl.lit("")))
    # A choice among fewer configurations than were asked for would pass for the real one.
    incomplete = [cell.embedder.name for cell in plan.cells if plan.has_failed(cell)]
    rivals = rows.filter(~pl.col("embedder").is_in(incomplete), ~IS_SCRAMBLED)
    if not rivals.height:
        return scores
    is_swept = pl.col("config_id").is_in([cell.config_id for cell in plan.cells if cell.embedder.is_swept])
    any_layer = embedder_labels(rivals, without="layer")
    rivals = rivals.with_columns(
        is_swept=is_swept, family=pl.when(is_swept).then(any_layer).otherwise("embedder_label")
    )
    criterion = Criterion(settings.choose_on or (), settings.choose_by)
    chosen, selection, notes = choose_for(rows, rivals, criterion, evidence, ["is_swept", "family"])
    for note in notes if selection.winners.height else [*notes, "No configuration is chosen."]:
        log.warning("%s", note)
    return _with_selection(scores, chosen)

"""Results in format 1, whose scores gave their main metric by the order of rows, and their flags only in `note`.

Its earliest intervals name no method. They take pairs that share a text to be independent, and are too narrow.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import plural
from icds_core.base.folders import Folder, committed_files, open_folder
from icds_core.base.progress import log
from icds_core.base.tables import VERSION_KEY
from icds_core.datasets.dataset import Dataset
from icds_core.migrations.specs_1 import settings_of, spec_of
from icds_core.results.tables import (
    SCORES,
    Results,
    Row,
    metadata_of,
    rests_on_subsets,
    stage,
    stored_dataset,
    stored_predictions,
    table_of,
)
from icds_core.stats.metrics import METRICS, without_ending
from icds_core.stats.names import AGREEMENT, BOOTSTRAP, INTERVAL_NOTE, method_of

_CHANGED = ("scores", "history")
_UNWIDENED = "unwidened"  # the `ci_method` of the earliest intervals
_WITHHELD = "none, since the stored one ignores shared texts and the predictions were not kept"
_INTERVAL = ("ci_low", "ci_high", "ci_method", "ci_unit", "ci_widening", "note")


class MigratingResults(Results):
    """Reading migrates in memory, and writes nothing. Adding a run first migrates on disk, in one transaction."""

    def _migrate(self) -> None:
        (name,) = self.folders
        if any(_old_files(open_folder(name), table) for table in _CHANGED):
            with self._transaction() as changes:
                for table in _CHANGED:  # they are listed again, now that no other run can migrate them
                    root, files = changes.folder.local(table), _old_files(changes.folder, table)
                    for file, rows in zip(files, _migrated(name, table, files), strict=True):
                        stage(changes, f"{table}/{file.relative_to(root)}", rows.lazy())

    def _check_version(self, file: Path, table: str) -> None:
        if not _is_old(file, table):
            super()._check_version(file, table)

    def _scan_files(self, folder: str, table: str, files: Sequence[Path]) -> pl.LazyFrame:
        if not (old := [file for file in files if _is_old(file, table)]):
            return super()._scan_files(folder, table, files)
        current = super()._scan_files(folder, table, [file for file in files if file not in old])
        return pl.concat([*(rows.lazy() for rows in _migrated(folder, table, old)), current])


def _is_old(file: Path, table: str) -> bool:
    return table in _CHANGED and metadata_of(file).get(VERSION_KEY) == "1"


def _old_files(folder: Folder, table: str) -> list[Path]:
    return [file for file in committed_files(folder, table) if _is_old(file, table)]


def _migrated(folder: str, table: str, files: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """The rows of each file. `history` keeps each interval as its run gave it."""
    runs = {run["run_id"]: run for run in Results(folder).scan("runs").collect().to_dicts()}
    for file in files:
        with file.open("rb") as stream:
            rows = pl.read_parquet(stream)
        if "is_main" not in rows.columns:  # else a run has migrated it since its version was read
            rows = _with_specs(_with_typed_columns(rows), runs).select(SCORES.names()).cast(SCORES)
        yield _with_current_intervals(rows, folder) if table == "scores" else rows


def _with_typed_columns(rows: pl.DataFrame) -> pl.DataFrame:
    note, metric, config = pl.col("note").fill_null(""), pl.col("metric"), pl.col("config_id")
    of_cell = "dataset", "config_id", "subset"  # the row of the merges has a note of its own
    unit = note.str.extract(r"interval: bootstrap of (\w+)")
    unit = pl.when(pl.col("ci_low").is_not_null(), metric == AGREEMENT).then(pl.lit("raters")).otherwise(unit)
    mean = note.str.extract(r"the (plain mean|mean through Fisher's z) of \d+ datasets")
    n_datasets = note.str.extract(r" of (\d+) datasets").cast(pl.Int64).max().over("dataset")
    unlisted = note.str.extract(r"([0-9,]+) tokens have no frequency").str.replace_all(",", "").cast(pl.Int64)
    return rows.with_columns(
        is_main=metric == metric.filter(config == config.last()).first().over("dataset"),
        mean_kind=mean.replace({"plain mean": "plain", "mean through Fisher's z": "fisher"}).max().over("dataset"),
        n_datasets=n_datasets,
        n_unlisted_tokens=pl.when(pl.col("n_tokens").is_not_null(), n_datasets.is_null()).then(
            unlisted.fill_null(0).max().over(of_cell)
        ),
        beta_outside=note.str.contains("outside (1, 2)", literal=True).any().over(of_cell),
        signs_differ=note.str.contains("differ in sign"),
        ci_unit=unit,
        ci_widening=note.str.extract(r", widened ([0-9.]+) times").cast(pl.Float64),
        ci_method=pl.coalesce(
            pl.when(unit.is_not_null()).then(pl.lit(BOOTSTRAP)),
            pl.when(pl.col("ci_low").is_not_null()).then(pl.lit(_UNWIDENED)),
        ),
        ci_flag=note.str.extract("(there is no interval|the interval is the whole range|every resample)").replace(
            {
                "there is no interval": "too_few",
                "the interval is the whole range": "whole_range",
                "every resample": "no_spread",
            }
        ),
    )


def _with_specs(rows: pl.DataFrame, runs: Mapping[str, Row]) -> pl.DataFrame:
    cells = rows.unique(keys := ["run_id", "config_id", "dataset"])
    written = {run: settings_of(runs[run]) if run in runs else {} for run in cells["run_id"].unique()}
    specs = pl.Series([spec_of(row, written[row["run_id"]]) for row in cells.to_dicts()], dtype=pl.String)
    return rows.join(cells.select(keys).with_columns(spec=specs), keys, "left", maintain_order="left")


def _with_current_intervals(scores: pl.DataFrame, folder: str) -> pl.DataFrame:
    """Widens the earliest intervals of one dataset as a run would now. Without the predictions, a row has none."""
    numbered = scores.with_row_index()
    if (earlier := numbered.filter(ci_method=_UNWIDENED).with_columns(folder=pl.lit(folder))).is_empty():
        return scores
    dataset, table = stored_dataset(earlier.row(0, named=True)), Results(folder).scan("predictions")
    rows: list[Row] = []
    for of_system in earlier.partition_by("config_id"):
        kinds = {rests_on_subsets(row): row for row in of_system.to_dicts()}
        predictions = {kind: stored_predictions(row, dataset, table) for kind, row in kinds.items()}
        rows += [
            _with_current_interval(row, dataset, predictions[rests_on_subsets(row)]) for row in of_system.to_dicts()
        ]
    if withheld := sum(row["ci_method"] is None for row in rows):
        log.warning(
            "No interval is shown for %s of %s: the stored ones ignore shared texts, and the predictions were not "
            "kept. Run their suite again.",
            plural(withheld, "score"),
            scores["dataset"][0],
        )
    changed = table_of(rows, numbered.select("index", *_INTERVAL).schema)
    return numbered.update(changed, on="index", include_nulls=True).drop("index")


def _with_current_interval(row: Row, dataset: Dataset, predictions: Floats | None) -> Row:
    from icds_core.stats.estimators import estimator_of  # SciPy and Numba take a second to load
    from icds_core.stats.intervals import shared_texts, unit_of, widen, widening_of

    def noted(method: str) -> str:
        return "; ".join(filter(None, (row["note"], INTERVAL_NOTE + method)))

    items, low, high, factor = dataset.subsets[row["subset"]], row["ci_low"], row["ci_high"], None
    if shared_texts(dataset, items):
        if predictions is None:
            return {"index": row["index"], **dict.fromkeys(_INTERVAL), "note": noted(_WITHHELD)}
        scored, metric = items[~np.isnan(predictions[items])], METRICS[without_ending(row["metric"])]
        if factor := widening_of(estimator_of(row["metric"], dataset, scored, predictions[scored]), metric)[0]:
            low, high = widen(low, row["value"], high, factor, metric.lowest)
    unit = unit_of(dataset)
    interval = low, high, BOOTSTRAP, unit, factor, noted(method_of(unit, [factor]))
    return {"index": row["index"], **dict(zip(_INTERVAL, interval, strict=True))}

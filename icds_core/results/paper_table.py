"""Scores laid out as a paper has them: a row for each setting, figures in columns, and the best marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.errors import unknown_name
from icds_core.results.labels import AXES, label_of
from icds_core.results.selection import AVERAGE, FIGURE, ON_TEST
from icds_core.results.tables import Row
from icds_core.stats.names import metric_title

MOST_TESTED = 50  # rows of one figure that are tested against the best
_TITLES = {"readout": "read-out"}
_PLAINER = {f"subset {POOLED}": "All pairs pooled"}
_COLUMNS = {"dataset": "dataset_label", "subset": "subset", "metric": "metric"} | {
    axis: label_of(axis) for axis in AXES
}


@dataclass(frozen=True)
class Figure:
    value: float | None
    low: float | None = None
    high: float | None = None
    best: bool = False
    worse: bool = False  # significantly, than the best
    chosen_on_test: bool = False


Cell = str | Figure | None


@dataclass(frozen=True)
class PaperTable:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)

    def cut_to(self, top: int | None) -> "PaperTable":
        if top is None or top >= len(self.rows):
            return self
        cut = f"The top {top} of {len(self.rows):,} rows, by the first column."
        return replace(self, rows=self.rows[:top], notes=[cut, *self.notes])


def ranked(scores: pl.DataFrame, top: int | None) -> tuple[pl.DataFrame, list[str]]:
    """The best first within each figure, cut to the `top`."""
    scores = scores.with_row_index("place").with_columns(pl.col("place").min().over(FIGURE))
    scores = scores.sort("place", "value", descending=[False, True], nulls_last=True, maintain_order=True).drop("place")
    kept = scores.filter(pl.int_range(pl.len()).over(FIGURE) < (top or scores.height))
    cut = f"The top {top} of each, by the scores shown: {kept.height:,} of {scores.height:,}."
    return kept, [cut] if kept.height < scores.height else []


def _figures(scores: pl.DataFrame, marks: bool) -> tuple[list[Figure], list[str]]:
    """`scores` is ranked."""
    figures, notes, tested, untested = [], [], 0, 0
    for group in scores.partition_by(FIGURE, maintain_order=True):
        rows = group.to_dicts()
        differs: list[bool | None] = []
        if marks and len(rows) > 1 and rows[0]["dataset"] != AVERAGE:
            from icds_core.results.comparison import against_best  # SciPy and Numba take a second to load

            differs = against_best(rows[:MOST_TESTED])
            tested += sum(each is not None for each in differs[1:])
            untested += len(rows) - 1 - sum(each is not None for each in differs[1:])
        for at, row in enumerate(rows):
            best = len(rows) > 1 and row["value"] is not None and row["value"] >= rows[0]["value"] - 1e-9
            worse = at < len(differs) and bool(differs[at])
            figures.append(
                Figure(row["value"], row["ci_low"], row["ci_high"], best, worse, row["selection"] == ON_TEST)
            )
        if group["n"].n_unique() > 1:
            notes.append(
                f"{rows[0]['dataset_label']}: the rows were scored on different pairs, so they are not comparable."
            )
    if tested:
        notes.append("† Differs from the best on the same data (paired test, p < 0.05 after Holm's correction).")
    if untested:
        notes.append(f"{untested:,} of the scores could not be tested against the best, and so have no mark.")
    if any(figure.chosen_on_test for figure in figures):
        notes.append("* The best of several settings, chosen on the test data, and so optimistic.")
    chosen = sorted(set(scores["selection"].drop_nulls()) - {ON_TEST})
    if chosen and not scores["selection"].null_count():
        notes.append(f"Each configuration was {' or '.join(chosen)}.")
    return figures, notes


def _text(row: Row, name: str) -> str:
    return metric_title(row["metric"]) if name == "metric" else row[_COLUMNS[name]]


def _title(scores: pl.DataFrame, constant: Sequence[str]) -> str:
    row = scores.row(0, named=True)
    parts = [
        f"{_TITLES.get(name, name)} {text}" if name in (*AXES, "subset") else text
        for name in constant
        if (text := _text(row, name))
    ]
    return "; ".join(_PLAINER.get(part, part) for part in parts if part != "read-out text")


def paper_table(scores: pl.DataFrame, *, pivot: str | None, rows_by: Sequence[str] | None, marks: bool) -> PaperTable:
    """`scores` is ranked. With a pivot, `rows_by` names the axes of the rows; by default, all that vary."""
    figures, notes = _figures(scores, marks)
    if pivot is not None and pivot not in _COLUMNS:
        raise unknown_name("pivot", pivot, _COLUMNS)
    varying = [name for name, column in _COLUMNS.items() if scores[column].n_unique() > 1]
    title = _title(
        scores, sorted((name for name in _COLUMNS if name not in varying), key=lambda name: name != "subset")
    )
    rows = scores.to_dicts()
    if pivot is None:
        extra = ["folder"] if scores["folder"].drop_nulls().n_unique() > 1 else []
        body: list[list[Cell]] = [
            [
                *(_text(row, name) for name in varying),
                figure,
                f"{row['n']:,}",
                (row["config_id"] or "")[:8],
                *(row[name] or "" for name in extra),
            ]
            for row, figure in zip(rows, figures, strict=True)
        ]
        return PaperTable(
            title, [*(_TITLES.get(name, name) for name in varying), "score", "n", "id", *extra], body, notes
        )
    keys = [name for name in varying if name != pivot and (rows_by is None or name not in AXES or name in rows_by)]
    # Where each dataset has its own metric, that belongs in the heading.
    in_heading = (
        pivot == "dataset"
        and "metric" in keys
        and scores.select("dataset_label", "metric").n_unique() == scores["dataset_label"].n_unique()
    )
    keys = [name for name in keys if not (in_heading and name == "metric")]
    headings = [(_text(row, pivot) or "-") + (f" ({_text(row, 'metric')})" if in_heading else "") for row in rows]
    names = [tuple(_text(row, name) for name in keys) for row in rows]
    columns = [_TITLES.get(name, name) for name in keys]
    if len(set(zip(names, headings, strict=True))) < len(rows):  # the same settings, in several folders or versions
        names = [
            (*name, row["folder"] or "", (row["embedder_id"] or "")[:8]) for name, row in zip(names, rows, strict=True)
        ]
        columns += ["folder", "model"]
    cells = dict(zip(zip(names, headings, strict=True), figures, strict=True))
    across = list(dict.fromkeys(headings))
    body = [[*name, *(cells.get((name, heading)) for heading in across)] for name in dict.fromkeys(names)]
    return PaperTable(title, [*columns, *across], body, notes)

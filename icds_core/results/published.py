"""A run's scores beside an article's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.results.leaderboard import METRIC_TITLES
from icds_core.results.text_table import TextTable, as_figure
from icds_core.suite import PublishedFigure


@dataclass(frozen=True)
class Reproduced:
    figure: PublishedFigure
    value: float | None  # None where no cell matched
    candidates: int

    @property
    def verdict(self) -> str:
        figure = self.figure
        if self.value is None:
            return "not run"
        if figure.recomputed is None or figure.tolerance is None:
            return ""
        return "met" if abs(self.value - figure.recomputed) <= figure.tolerance else "MISSED"


def reproduce(figures: Sequence[PublishedFigure], scores: pl.DataFrame) -> list[Reproduced]:
    """Each published figure, with the best pooled score among the cells that it speaks of."""
    rows = [
        {**row, **json.loads(row["options"])} for row in scores.filter(subset=POOLED).drop_nulls("value").to_dicts()
    ]
    found = [
        [row["value"] for row in rows if all(row.get(key) == value for key, value in figure.where.items())]
        for figure in figures
    ]
    return [
        Reproduced(figure, max(values, default=None), len(values))
        for figure, values in zip(figures, found, strict=True)
    ]


def published_table(figures: Sequence[PublishedFigure], scores: pl.DataFrame) -> TextTable:
    rows = []
    for each in reproduce(figures, scores):
        where = dict(each.figure.where)
        named = [str(where.pop(key, "")) for key in ("dataset", "embedder")]
        metric = str(where.pop("metric", ""))
        setting = [
            str(value) if key in ("composition", "similarity", "direction", "structure") else f"{key}={value}"
            for key, value in where.items()
            if value is not None
        ]
        ours = "" if each.value is None else as_figure(each.value) + ("*" if each.candidates > 1 else "")
        references = [
            "" if value is None else as_figure(value) for value in (each.figure.published, each.figure.recomputed)
        ]
        rows.append(
            [
                each.figure.source,
                *named,
                " ".join(setting),
                METRIC_TITLES.get(metric, metric),
                ours,
                *references,
                each.verdict,
            ]
        )
    columns = ["source", "dataset", "embedder", "setting", "metric", "here", "published", "recomputed", ""]
    notes = ["`recomputed` is an independent implementation's figure; `met` means within its tolerance."]
    if any(row[5].endswith("*") for row in rows):
        notes.append("* The best of several settings, chosen on the test data, as in the article.")
    return TextTable("Beside the published figures", columns, rows, notes)

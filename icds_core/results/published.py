"""A run's scores beside an article's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from icds_core.base.settings import Settings
from icds_core.base.text_table import TextTable, as_figure
from icds_core.datasets.dataset import POOLED
from icds_core.results.labels import IS_SCRAMBLED, corpus_label
from icds_core.stats.metrics.registry import column_title


class PublishedFigure(Settings):
    """A figure from an article, to be shown beside the best score of the cells that match `where`."""

    source: str
    where: dict[str, str | int | float | list[int] | None]  # values of score columns, or of keys in `options`
    published: float | None = None
    recomputed: float | None = None  # by an independent implementation
    tolerance: float | None = None
    label: str | None = None  # the article's name for the setting
    note: str | None = None


_BARE_KEYS = ("composition", "similarity", "direction", "structure", "readout", "combine")


@dataclass(frozen=True)
class Reproduced:
    figure: PublishedFigure
    value: float | None  # None where no cell matched
    candidates: int
    corpus: str | None  # of a preference model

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
        {**row, **json.loads(row["options"])}
        for row in scores.filter(~IS_SCRAMBLED, subset=POOLED).drop_nulls("value").to_dicts()
    ]
    found = [
        [row for row in rows if all(row.get(key) == value for key, value in figure.where.items())] for figure in figures
    ]
    best = [max(matching, key=lambda row: row["value"], default={}) for matching in found]
    return [
        Reproduced(figure, row.get("value"), len(matching), corpus_label(row) if "corpus" in row else None)
        for figure, matching, row in zip(figures, found, best, strict=True)
    ]


def published_tables(figures: Sequence[PublishedFigure], scores: pl.DataFrame) -> list[TextTable]:
    """One for each of the article's tables."""
    by_source: dict[str, list[Reproduced]] = {}
    for each in reproduce(figures, scores):
        by_source.setdefault(each.figure.source, []).append(each)
    return [_table(source, alike) for source, alike in sorted(by_source.items())]


def _table(source: str, figures: list[Reproduced]) -> TextTable:
    cells = list(map(_cells, figures))
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    notes = list(dict.fromkeys(each.figure.note for each in figures if each.figure.note))
    if "recomputed" in columns:
        notes.append("`recomputed` is an independent implementation's figure; `met` means within its tolerance.")
    if any(each.candidates > 1 for each in figures):
        notes.append("* The best of several settings, chosen on the test data, as in the article.")
    rows = [[row[name] for name in columns] for row in cells]
    return TextTable(f"Beside the published figures: {source}", columns, rows, notes)


def _cells(each: Reproduced) -> dict[str, str]:
    figure, where = each.figure, dict(each.figure.where)
    dataset, embedder, metric = (str(where.pop(key, "")) for key in ("dataset", "embedder", "metric"))
    setting = [
        str(value) if key in _BARE_KEYS else f"{key}={value}" for key, value in where.items() if value is not None
    ]
    return {
        "dataset": dataset,
        "embedder": embedder,
        "setting": figure.label or " ".join(setting),
        "metric": column_title(metric),
        "here": "" if each.value is None else as_figure(each.value) + ("*" if each.candidates > 1 else ""),
        "published": "" if figure.published is None else as_figure(figure.published),
        "recomputed": "" if figure.recomputed is None else as_figure(figure.recomputed),
        "corpus here": each.corpus or "",
        "": each.verdict,
    }

"""What a run records for its reports: the suite's table, the published figures, and what its studies found."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import polars as pl
from pydantic import BeforeValidator, model_validator

from icds_core.base.errors import unknown_name
from icds_core.base.settings import Axis, Settings, as_list
from icds_core.datasets.dataset import POOLED

RECORD_KEY = "found"  # in a run's `settings`


class PublishedFigure(Settings):
    """A figure from an article, to be shown beside the best score of the cells that match `where`."""

    source: str
    where: dict[str, str | int | float | list[int] | None]  # values of score columns, or of keys in `options`
    published: float | None = None
    recomputed: float | None = None  # by an independent implementation
    tolerance: float | None = None
    label: str | None = None  # the article's name for the setting
    note: str | None = None


class TableColumn(Settings):
    title: str
    dataset: str
    subset: str = POOLED
    metric: str | None = None  # by default the dataset's main one


class Rival(Settings):
    name: str
    source: str
    figures: tuple[float | None, ...]  # one for each column; the last may be left out


class Frontier(Settings):
    """The titles of two columns, which the report draws against each other."""

    x: str
    y: str


class SuiteTable(Settings):
    title: str
    columns: Annotated[tuple[TableColumn, ...], BeforeValidator(as_list)]
    rivals: tuple[Rival, ...] = ()
    note: str | None = None
    frontiers: Axis[Frontier] = None

    @model_validator(mode="after")
    def _fitting(self) -> Self:
        if long := [each.name for each in self.rivals if len(each.figures) > len(self.columns)]:
            raise ValueError(f"the rival '{long[0]}' has more figures than the table has columns.")
        if len(titles := {each.title for each in self.columns}) < len(self.columns):
            raise ValueError("two columns have one title.")
        if unknown := [title for each in self.frontiers or () for title in (each.x, each.y) if title not in titles]:
            raise ValueError(f"`frontiers`: {unknown_name('column', unknown[0], titles)}")
        return self

    def rows_of(self, scores: pl.DataFrame) -> pl.DataFrame:
        """The prepared scores that it shows, each with the title of its `column`."""
        return pl.concat(
            scores.filter(
                pl.col("metric") == each.metric if each.metric else "is_main", dataset=each.dataset, subset=each.subset
            ).with_columns(column=pl.lit(each.title))
            for each in self.columns
        )


@dataclass(frozen=True)
class StudyLine:
    dataset: str
    metric: str
    config_id: str
    rival: str | None  # None for the chosen system
    score: Sequence[float | None]  # the value, and the ends of its interval
    behind: Sequence[float | None] = (None, None, None)  # likewise the chosen system's less its own
    test: str = ""
    p: float | None = None  # after Holm's correction
    caveat: str = ""  # its mark


@dataclass(frozen=True)
class StudyResult:
    name: str
    choice: str  # a sentence
    lines: Sequence[StudyLine]
    notes: Sequence[str]


def current_studies(runs: pl.DataFrame, scores: pl.DataFrame) -> dict[str, StudyResult]:
    """By name, each from its latest run. One whose scores are no longer the current ones is left out."""
    found = (each for text in runs.sort("finished")["settings"] for each in json.loads(text).get(RECORD_KEY, ()))
    latest = {
        each["name"]: StudyResult(**each | {"lines": [StudyLine(**line) for line in each["lines"]]}) for each in found
    }

    def is_current(line: StudyLine) -> bool:
        value = pl.col("value").is_null() if line.score[0] is None else (pl.col("value") - line.score[0]).abs() < 1e-6
        return not scores.filter(value, dataset=line.dataset, metric=line.metric, config_id=line.config_id).is_empty()

    return {name: study for name, study in latest.items() if all(map(is_current, study.lines))}

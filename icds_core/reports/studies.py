"""What a study found. A run records it, since the predictions behind its tests may not be kept."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable, as_figure, as_interval, as_p
from icds_core.reports.paper_table import Figure, PaperCell, PaperTable
from icds_core.stats.metrics.registry import column_title
from icds_core.stats.names import ALPHA

RECORD_KEY = "found"  # in a run's `settings`
_COLUMNS = ["dataset", "metric", "system", "score", "95% interval", "chosen − it", "its interval", "test", "p (Holm)"]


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


@dataclass(frozen=True)
class StudyResult:
    name: str
    choice: str  # a sentence
    lines: Sequence[StudyLine]
    notes: Sequence[str]

    def sentences(self) -> list[str]:
        tested = [each for each in self.lines if each.rival and each.behind[0] is not None]
        gaps = [each.behind[0] or 0 for each in tested if each.p is not None and each.p < ALPHA]
        won, lost = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
        verdict = (
            f"Of {counted(len(tested), 'comparison')} with rivals, it clearly wins {won} and clearly loses {lost}."
        )
        return [self.choice, *[verdict] * bool(tested)]

    def as_text(self) -> TextTable:
        rows = [
            [
                *(["", ""] if each.rival else [each.dataset, column_title(each.metric)]),
                *(each.rival or "chosen", as_figure(each.score[0]), as_interval(*each.score[1:])),
                *(
                    as_figure(each.behind[0]) if each.rival else "",
                    as_interval(*each.behind[1:]),
                    each.test,
                    as_p(each.p),
                ),
            ]
            for each in self.lines
        ]
        expendable = ("test", "its interval", "metric")
        return TextTable(f"Study: {self.name}", _COLUMNS, rows, list(self.notes), expendable, self.sentences())

    def for_paper(self) -> PaperTable:
        rows: list[list[PaperCell]] = [
            [
                *(each.dataset, column_title(each.metric), each.rival or "chosen", Figure(*each.score[:3])),  # type: ignore[arg-type]
                *((Figure(*each.behind[:3]), as_p(each.p)) if each.rival else (None, None)),  # type: ignore[arg-type]
            ]
            for each in self.lines
        ]
        title = f"The system of the study “{self.name}” beside its rivals, on the test sets"
        columns = ["dataset", "metric", "system", "score", "chosen − it", "p"]
        rules = [at for at, each in enumerate(self.lines) if at and not each.rival]
        return PaperTable(title, columns, rows, [self.choice, *self.notes, "Each p is after Holm's correction."], rules)


def recorded_studies(runs: pl.DataFrame, scores: pl.DataFrame) -> dict[str, StudyResult]:
    """By name, each from its latest run. One whose scores are no longer the current ones is left out."""
    found = (each for text in runs.sort("finished")["settings"] for each in json.loads(text).get(RECORD_KEY, ()))
    latest = {
        each["name"]: StudyResult(**each | {"lines": [StudyLine(**line) for line in each["lines"]]}) for each in found
    }

    def is_current(line: StudyLine) -> bool:
        value = pl.col("value").is_null() if line.score[0] is None else (pl.col("value") - line.score[0]).abs() < 1e-6
        return not scores.filter(value, dataset=line.dataset, metric=line.metric, config_id=line.config_id).is_empty()

    return {name: study for name, study in latest.items() if all(map(is_current, study.lines))}

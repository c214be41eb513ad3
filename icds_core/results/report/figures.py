"""Which figures a report has. Each can be drawn in a process of its own, and Matplotlib is loaded only there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import polars as pl

from icds_core.results.answer.sentences import Answer
from icds_core.results.labels import AXES, IS_SCRAMBLED
from icds_core.results.report.sections import published_figures


@dataclass(frozen=True)
class Drawn:
    name: str
    title: str
    caption: str
    inches: float  # across
    files: dict[str, bytes]  # by format


def drawings(
    answers: Sequence[Answer], scores: pl.DataFrame, with_subsets: pl.DataFrame, runs: pl.DataFrame
) -> list[Callable[[], list[Drawn]]]:
    """`scores` has the pooled rows of every metric."""
    scores = scores.filter(~IS_SCRAMBLED)
    main = scores.filter("is_main").drop_nulls("value")
    changes = [(each.rows[0]["dataset"], each.rows[0]["metric"], each.standing.changes) for each in answers]
    changed = [axis for axis in AXES if any(change.axis == axis for *_, found in changes for change in found)]
    return [
        partial(_draw, "frontiers", "frontiers", with_subsets, runs),
        partial(_draw, "charts", "best_of_each", main, "embedder"),
        *(partial(_draw, "charts", "changes_of", changes, axis) for axis in changed),
        *([partial(_draw, "charts", "as_in_the_article", main)] if published_figures(runs) else []),
        partial(_draw, "charts", "scatter", main, [each.best for each in answers if each.best]),
        partial(_draw, "heat_maps", "heat_maps", scores),
    ]


def _draw(module: str, function: str, *given: object) -> list[Drawn]:
    from icds_core.results.report.charts import styled

    with styled():
        charts = list(getattr(import_module(f"{__package__}.{module}"), function)(*given))
    return [
        Drawn(each.name, each.title, each.caption, float(each.figure.get_figwidth()), each.files()) for each in charts
    ]

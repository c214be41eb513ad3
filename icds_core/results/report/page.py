"""Putting the report together: one HTML file that needs nothing else."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest
from icds_core.io.addresses import place_name
from icds_core.io.folders import open_folder
from icds_core.results.earlier_intervals import with_current_intervals
from icds_core.results.filters import ANY, Condition, filtered, prepared
from icds_core.results.labels import IS_SCRAMBLED
from icds_core.results.report import sections
from icds_core.results.schema import SCORES
from icds_core.results.tables import read_scores, scan

REPORT_FILE = "report.html"
_HEAD_BYTES = 1_000
_PAGE_VERSION = 4  # raise it when the same tables give another page
_OF_ONE_RUN = ("run_id", "started", "finished", "n_computed", "n_reused", "warnings")


def _edition(scores: pl.DataFrame, runs: pl.DataFrame, conditions: Sequence[Condition]) -> str:
    """The same after a run that only repeats an earlier one, whose report then still holds."""
    tables = (scores.select(SCORES.names()).drop("run_id"), runs.drop(*_OF_ONE_RUN, "folder").unique())
    return digest(_PAGE_VERSION, [sorted(table.hash_rows()) for table in tables], [*map(repr, conditions)])


@dataclass(frozen=True)
class _Drawn:
    name: str
    title: str
    caption: str
    inches: float  # across
    files: dict[str, bytes]  # by format


def _drawn(
    main: pl.DataFrame, scores: pl.DataFrame, shown: pl.DataFrame, runs: pl.DataFrame, formats: Sequence[str]
) -> list[_Drawn]:
    from icds_core.results.report.charts import charts_of  # Matplotlib takes a while to load
    from icds_core.results.report.frontiers import frontiers
    from icds_core.results.report.heat_maps import heat_maps

    charts = [*frontiers(shown, runs), *charts_of(main.filter(~IS_SCRAMBLED)), *heat_maps(scores.filter(~IS_SCRAMBLED))]
    return [
        _Drawn(
            each.name,
            each.title,
            each.caption,
            float(each.figure.get_figwidth()),
            {form: each.saved(form) for form in formats},
        )
        for each in charts
    ]


def _in_turn(parts: Sequence[Callable[[], Any]]) -> list[Any]:
    return [part() for part in parts]


def write_report(
    folder: Path,
    out: Path | None = None,
    figures: Path | None = None,
    conditions: Sequence[Condition] = (),
    *,
    unless_current: bool = False,
    spread: Callable[[Sequence[Callable[[], Any]]], list[Any]] = _in_turn,
) -> str:
    """From the current tables alone. `figures` is a folder for the charts as SVG and PDF.

    `spread` gives the results of the slow parts, which it may call in other processes.
    """
    target = out or folder / REPORT_FILE
    if target.suffix.lower() not in (".html", ".htm"):
        raise IcdsError(f"The report is an HTML file, and {target} does not end in .html.")
    if fixed := [each.key for each in conditions if each.key in ("subset", "metric")]:
        raise IcdsError(f"The report shows each dataset's pooled scores, so it takes no condition on `{fixed[0]}`.")
    whole = prepared(read_scores(folder))
    scores = filtered(whole, [*conditions, Condition("metric", ANY)])
    shown = filtered(whole, [*conditions, Condition("metric", ANY), Condition("subset", ANY)])
    main, runs = scores.filter("is_main"), scan("runs", folder).sort("finished", "run_id").collect()
    # The runs behind the scores, and any that failed since.
    runs = runs.filter(pl.col("run_id").is_in(main["run_id"].implode()) | (pl.col("run_id") == pl.col("run_id").last()))
    edition = _edition(scores, runs, conditions)
    if unless_current and edition.encode() in (open_folder(target.parent).read(target.name) or b"")[:_HEAD_BYTES]:
        return place_name(target)
    main = with_current_intervals(main)  # the other metrics are shown without theirs
    scores = pl.concat([main, scores.filter(~pl.col("is_main"))])
    boards = scores.partition_by("dataset", maintain_order=True)
    rankings = [sections.ranking(board, runs) for board in boards]
    formats, tests = ("svg", "pdf") if figures else ("svg",), [test for each in rankings for test in each.tests]
    charts, controls, *tested = spread(
        [partial(_drawn, main, scores, shown, runs, formats), partial(sections.controls, main, shown, runs), *tests]
    )
    comparisons = iter(tested)
    worse = [each.worse([next(comparisons) for _ in each.tests]) for each in rankings]
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "page.html"
    )
    html = page.render(
        edition=edition,
        suites=runs["suite"].unique(maintain_order=True).to_list(),
        setups=main["setup"].n_unique(),
        conditions=[f"{each.key}{'!' * each.negated}={each.value}" for each in conditions],
        boards=[sections.leaderboard(board, runs, marks) for board, marks in zip(boards, worse, strict=True)],
        most_tested=sections.MOST_TESTED,
        charts=[(chart, base64.b64encode(chart.files["svg"]).decode()) for chart in charts],
        overviews=sections.overviews(shown, runs),
        controls=controls,
        published=sections.published(folder, runs),
        coverage=sections.coverage(main, runs),
        provenance=sections.provenance(runs),
        citations=sections.citations(runs),
    )
    files = {target: html.encode()}
    if figures:
        files[figures / "captions.txt"] = "".join(
            f"{each.name}: {each.title}. {each.caption}\n" for each in charts
        ).encode()
        files |= {figures / f"{each.name}.{form}": drawn for each in charts for form, drawn in each.files.items()}
    for file, content in files.items():
        open_folder(file.parent).write(file.name, content)
    return place_name(target)

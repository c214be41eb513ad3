"""What `icds run` and `icds score` print of a plan and of its outcome."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flows.cli.options import WIDTH, print_lines, print_path, print_prose, print_table
from icds_core.base.errors import plural
from icds_core.base.folders import place_name
from icds_core.base.privacy import without_logins
from icds_core.base.text_table import TextTable
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.scoring import stored_scores
from icds_core.evaluation.suite import BASELINES
from icds_core.reports.leaderboard import embedder_of
from icds_core.reports.overview import published_tables
from icds_core.results.labels import composition_label, similarity_label
from icds_core.run import PartlyFailedError, Run


def print_plan(plan: Plan | None, finder: Finder) -> None:
    if plan is None:
        print_lines(f"The plan depends on what is still to be downloaded: {', '.join(finder.to_download)}.")
        return
    cells, stored, presets = Counter[tuple[str, str]](), Counter[tuple[str, str]](), plan.presets
    read = [cell for cell in plan.cells if cell.dataset.is_read]
    scored = {each.cell for each in stored_scores(read, finder.store) if each}
    for cell in plan.cells:
        key = cell.dataset.name, embedder_of(cell.settings, presets)
        cells[key] += 1
        stored[key] += cell in scored
    datasets = {cell.dataset.name: cell.dataset for cell in plan.cells}
    data = {name: dataset.facts for name, dataset in datasets.items() if dataset.is_read}
    rows = []
    for (name, embedder), count in cells.items():
        size = [f"{data[name].pairs:,}", f"{data[name].texts:,}"] if name in data else ["", ""]
        rows.append([name, *size, embedder, f"{count:,}", f"{stored[name, embedder]:,}"])
    predictions = sum(data[name].pairs * count for (name, _), count in cells.items() if name in data)
    at_least = "" if len(data) == len(datasets) else "at least "
    savings = f"{stored.total():,} already stored, {plural(plan.duplicates, 'duplicate')} dropped"
    notes = [*_axes(plan), f"{plural(len(plan.cells), 'cell')} ({savings}), {at_least}{predictions:,} predictions."]
    notes += [
        f"Then the study '{study.name}' scores 1 of its {len(study.candidates):,} on {', '.join(study.test_sets)}."
        for study in plan.studies
    ]
    if downloads := finder.to_download:
        notes.append(f"To download: {', '.join(downloads)}. Optional ones may be skipped.")
    columns = ["dataset", "pairs", "texts", "embedder", "cells", "stored"]
    print_table(TextTable(f"Plan of {plan.suite.name}", columns, rows, notes + plan.left_out))


def _axes(plan: Plan) -> list[str]:
    """A line with the values of each axis that the plan's table does not show."""
    rows: list[dict[str, Any]] = [
        cell.settings | {"beta": cell.similarity.beta if isinstance(cell.similarity.beta, float) else None}
        for cell in plan.cells
    ]
    plain = ("parser", "structure", "direction", "readout", "transform")
    axes = {f"{axis.capitalize()}s": [row[axis] for row in rows] for axis in plain}
    axes |= {"Compositions": list(map(composition_label, rows)), "Similarities": list(map(similarity_label, rows))}
    return [
        f"{axis}: {', '.join(filter(None, dict.fromkeys(values)))}." for axis, values in axes.items() if any(values)
    ]


def print_outcome(outcome: Run, out: Path | None, *, top: int | None, subsets: bool, in_full: bool = True) -> None:
    """Unless `in_full`, an answer across datasets leaves each one's tables to the report."""
    plan, settings, answer = outcome.plan, outcome.plan.suite.settings, outcome.answer()
    in_full = in_full or not (answer and outcome.has_report)
    boards, legend = outcome.leaderboards(top=top, subsets=subsets) if in_full else ([], [])
    has_findings = in_full or settings.table or set(settings.controls or ()) - set(BASELINES)
    findings = outcome.findings if has_findings else ()
    published = published_tables(settings.published, outcome.scores)
    for table in filter(None, (answer, *outcome.choices(), *findings, *published, *boards)):
        print_table(table, WIDTH)
    if legend:
        print_prose(" ".join(legend), "")
    if settings.table and out and settings.table.rows_of(outcome.labelled_scores).height:
        where = "" if out == Path("results") else f" --results {shlex.quote(place_name(out))}"
        print_lines(f"For a paper: icds results{where} --table {shlex.quote(plan.suite.name)} --format latex")
    record, dropped = outcome.record, plural(plan.duplicates, "duplicate")
    counts = f"Cells: {record.computed:,} computed, {record.reused:,} reused, {dropped} dropped."
    if in_full:
        written = "Tables and report.html" if outcome.has_report else "Tables"
        print_prose(
            *plan.left_out, counts, *([f"{written} are in {place_name(out)}, run {record.run_id}."] if out else [])
        )
        return
    if names := ", ".join(without_logins(each.name) for each in plan.skipped):
        print_prose(f"Skipped, as they cannot be had: {names}. --dry-run or `icds data fetch NAME` says why.")
    if plan.impossible:
        print_prose(f"Left out {plural(plan.impossible.total(), 'impossible cell')}. --dry-run says why.")
    assert out
    print_prose(counts, "Each dataset's tables and tests are printed with --top 5, and are in the report:")
    print_path(f"{place_name(out)}/report.html")


@contextmanager
def showing(show: Callable[[Run], None]) -> Iterator[Callable[[Run], None]]:
    """If only some models fail in the block, the others' scores are shown before the error."""
    try:
        yield show
    except PartlyFailedError as error:
        if error.outcome:
            show(error.outcome)
        raise

"""What `icds run` and `icds score` print of a plan and of its outcome."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from flows.cli.output import print_table
from icds_core.errors import counted
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.run import Outcome, PartlyFailedError
from icds_core.evaluation.scoring import stored_scores
from icds_core.results.filters import filtered, prepared
from icds_core.results.formats import as_text_table
from icds_core.results.labels import composition_label, similarity_label
from icds_core.results.leaderboard import embedder_of, leaderboards
from icds_core.results.paper_table import paper_table, ranked
from icds_core.results.published import published_tables
from icds_core.results.text_table import TextTable
from icds_core.storage.addresses import place_name
from icds_core.store import Store


def left_out(plan: Plan) -> list[str]:
    lines = [f"Skipped the {skipped.kind} {skipped.name}: {skipped.reason}" for skipped in plan.skipped]
    return lines + [
        f"Left out {counted(count, 'impossible cell')}: {reason}." for reason, count in plan.impossible.items()
    ]


def print_plan(plan: Plan, store: Store) -> None:
    cells, stored, presets = Counter[tuple[str, str]](), Counter[tuple[str, str]](), plan.presets
    at_hand = [cell for cell in plan.cells if not cell.dataset.to_download]
    scored = {each.cell for each in stored_scores(at_hand, store) if each}
    for cell in plan.cells:
        key = cell.dataset.name, embedder_of(cell.settings, presets)
        cells[key] += 1
        stored[key] += cell in scored
    datasets = {cell.dataset.name: cell.dataset for cell in plan.cells}
    data = {name: dataset.data for name, dataset in datasets.items() if not dataset.to_download}
    rows = []
    for (name, embedder), count in cells.items():
        size = [f"{data[name].items.height:,}", f"{len(data[name].texts):,}"] if name in data else ["", ""]
        rows.append([name, *size, embedder, f"{count:,}", f"{stored[name, embedder]:,}"])
    predictions = sum(data[name].items.height * count for (name, _), count in cells.items() if name in data)
    at_least = "" if len(data) == len(datasets) else "at least "
    savings = f"{stored.total():,} already stored, {plan.duplicates:,} duplicates dropped"
    notes = [*_axes(plan), f"{counted(len(plan.cells), 'cell')} ({savings}), {at_least}{predictions:,} predictions."]
    notes += [
        f"Then the study '{study.name}' scores 1 of its {len(study.candidates):,} on {', '.join(study.test_sets)}."
        for study in plan.studies
    ]
    if plan.to_download:
        notes.append(f"To download: {', '.join(plan.to_download)}. Optional ones may be skipped.")
    columns = ["dataset", "pairs", "texts", "embedder", "cells", "stored"]
    print_table(TextTable(f"Plan of {plan.suite.name}", columns, rows, notes + left_out(plan)))


def _axes(plan: Plan) -> list[str]:
    """A line with the values of each axis that the plan's table does not show."""
    rows: list[dict[str, Any]] = [
        cell.settings | {"beta": cell.similarity.beta if isinstance(cell.similarity.beta, float) else None}
        for cell in plan.cells
    ]
    axes = {
        f"{axis.capitalize()}s": [row[axis] for row in rows] for axis in ("parser", "structure", "direction", "readout")
    }
    axes["Transforms"] = [row["transform"] for row in rows]
    axes |= {"Compositions": list(map(composition_label, rows)), "Similarities": list(map(similarity_label, rows))}
    return [
        f"{axis}: {', '.join(filter(None, dict.fromkeys(values)))}." for axis, values in axes.items() if any(values)
    ]


def print_outcome(outcome: Outcome, out: Path | None, *, top: int | None, subsets: bool) -> None:
    for table in leaderboards(outcome.scores, outcome.plan.presets, top=top, subsets=subsets):
        print_table(table)
    for table in outcome.findings:
        print_table(table)
    if outcome.plan.suite.settings.choose_on and outcome.scores["selection"].count():
        chosen, _ = ranked(
            filtered(prepared(outcome.scores.with_columns(folder=pl.lit(""))), []).drop_nulls("selection"), None
        )
        choice = paper_table(chosen, pivot=None, rows_by=None, marks=False)
        choice.notes.append(f"Each configuration was {chosen['selection'][0]}.")
        print_table(as_text_table(choice, digits=4, intervals=True))
    for table in published_tables(outcome.plan.suite.settings.published, outcome.scores):
        print_table(table)
    record = outcome.record
    tables = f" Tables and report.html are in {place_name(out)}, run {record.run_id}." if out else ""
    counts = f"{record.computed:,} computed, {record.reused:,} reused, {outcome.plan.duplicates:,} duplicates dropped"
    print(*left_out(outcome.plan), f"Cells: {counts}.{tables}", sep="\n")


@contextmanager
def showing(show: Callable[[Outcome], None]) -> Iterator[Callable[[Outcome], None]]:
    """If only some models fail in the block, the others' scores are shown before the error."""
    try:
        yield show
    except PartlyFailedError as error:
        if error.outcome:
            show(error.outcome)
        raise

"""A whole evaluation. `icds run`, `icds score` and the Python API differ only in the runner that they pass."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import polars as pl

from icds_core.base.errors import IcdsError, counted, describe, reason_of
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.text_table import TextTable
from icds_core.cache import Store, open_store
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.embedders.base import Embedder, Model
from icds_core.evaluation.at_hand import RunEvidence
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.choosing import with_choice
from icds_core.evaluation.controls import scrambled_cells, warn_of_symmetry
from icds_core.evaluation.findings import findings
from icds_core.evaluation.overlaps import require_unseen_pairs, warn_of_shared_texts
from icds_core.evaluation.plan import Plan, make_plan
from icds_core.evaluation.provenance import RunRecord
from icds_core.evaluation.schedule import Schedule, measurement_key
from icds_core.evaluation.scoring import Scored, score_cell, score_mean, stored_scores
from icds_core.evaluation.writer import ResultsFolder
from icds_core.execution.work import Runner
from icds_core.io.addresses import Location
from icds_core.io.folders import open_folder
from icds_core.pipeline.lookups import warn_of_lookups
from icds_core.pipeline.system import as_json
from icds_core.results.schema import SCORES, table_of
from icds_core.suite.loading import Suite
from icds_core.syntax.parsers.base import RELEASED

_REPORT_LOCK = ".report.lock"


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    record: RunRecord
    scores: pl.DataFrame
    findings: Sequence[TextTable] = ()  # of the studies and the controls, and the suite's table
    has_report: bool = False


class PartlyFailedError(IcdsError):
    """Some models failed. The others' scores are in `outcome`, and in the tables."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def evaluate(
    suite: Suite,
    catalog: Catalog,
    runner: Runner,
    *,
    out: Location | None,
    skip_unavailable: bool = False,
    report: bool = True,
) -> Outcome:
    store, record = open_store(), RunRecord(runner.name)
    results = None if out is None else ResultsFolder(out)
    plan: Plan | None = None

    def attempt() -> Outcome:
        nonlocal plan
        finder = Finder(catalog, store=store)
        planning = partial(make_plan, suite, finder, skip_unavailable=skip_unavailable, runner=runner)
        plan = runner.step("Fetch and plan", partial(finder.needs.planned, planning, ("dataset", "download")))
        if finder.needs.unmet:  # each build is a flow of its own
            plan = finder.ready(planning)
        record.computed = record.reused = 0
        warn_of_shared_texts(plan, store)
        warn_of_symmetry(plan.every_cell)
        require_unseen_pairs(plan)
        scored = _compute(plan.cells, plan, store, runner, record)
        if not scored:
            raise plan.failures.as_error()
        if plan.studies:
            rows = {(each.cell.dataset.name, each.cell.config_id): each.rows for each in scored}
            made = [study for study in plan.studies if study.choose(rows, RunEvidence(scored))]
            tests = plan.add(cell for study in made for cell in study.test_cells)
            chosen = [study.chosen[name] for study in made if study.chosen for name in study.test_sets]
            tests += plan.add(scrambled_cells(chosen, suite.settings.controls or (), plan.impossible))
            scored += _compute(tests, plan, store, runner, record)
        _warn_of_lookups(scored, store)
        evidence = RunEvidence(scored)
        scores = with_choice(scores_table(scored, record.run_id), plan, evidence)
        if results:
            row = partial(record.row, plan, catalog, _what_failed(plan, len(scored)))
            runner.step("Write the tables", partial(results.publish, scores, scored, suite.settings.predictions, row))
        return Outcome(plan, record, scores, findings(plan, scores, evidence))

    with collected_warnings() as record.warnings:
        try:
            outcome = store.run(attempt)
        except BaseException as error:
            if results and plan:
                with suppress(OSError, IcdsError):  # the first error is the one to report
                    results.record_failure(record.row(plan, catalog, reason_of(error)))
            raise
    if out and report:
        outcome = replace(outcome, has_report=runner.step("Write the report", partial(try_report, Path(out))))
    if message := _what_failed(outcome.plan, record.computed + record.reused):
        raise PartlyFailedError(message, outcome)
    return outcome


def _what_failed(plan: Plan, scored: int) -> str | None:
    if not plan.failures:
        return None
    return "\n".join([*map(str, plan.failures), f"The run went on, and scored {counted(scored, 'other cell')}."])


def try_report(out: Path) -> bool:
    """The tables are safe by now, and a fault in drawing them must not pass for a failed run. Says if it worked."""
    from icds_core.results.report.page import write_report

    try:
        # Of runs that end together, the last to write must be the last to have read.
        with open_folder(out).lock(_REPORT_LOCK), progress("Writing the report", None, "files"):
            write_report(out, unless_current=True)
    except Exception as error:
        log.warning("The tables are written, but the report is not (%s). Try `icds report`.", describe(error))
        return False
    return True


def _compute(wanted: list[Cell], plan: Plan, store: Store, runner: Runner, record: RunRecord) -> list[Scored]:
    """Every cell that no failure stands in the way of."""
    failing = partial(plan.failures.of, others_remain=len(plan.models) > 1)

    def sound(cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if not plan.has_failed(cell)]

    for model, cells in _by_model(sound(wanted)).items():
        with failing(model, model.name):
            model.prepare(list(dict.fromkeys(cell.embedder for cell in cells)), store, runner)
    _warn_of_uncertain_trees(wanted)
    cells = sound(wanted)
    found = dict(zip(cells, stored_scores(cells, store), strict=True))
    pending = [cell for cell, scored in found.items() if scored is None]
    record.reused += len(found) - len(pending)
    means, pending = [cell for cell in pending if cell.parts], [cell for cell in pending if not cell.parts]
    if pending:
        schedule = Schedule(pending, store)
        for parser, work in schedule.parsing():
            with plan.failures.of(parser, parser.name, others_remain=len(plan.parsers) > 1):
                runner.do(work)
        if len(sound(pending)) < len(pending):
            schedule = Schedule(sound(pending), store)
        for model, work in chain(schedule.fitting(), schedule.measuring()):
            if model not in plan.failures:
                with failing(model, model.name):
                    runner.do(work)
        pending = sound(pending)
    if pending:
        found |= runner.step("Score", partial(_score, pending, schedule, store))
    for cell in (means := sound(means)):
        found[cell] = score_mean(cell, list(filter(None, stored_scores(cell.parts, store))), store)
    record.computed += len(pending) + len(means)
    return [scored for scored in found.values() if scored]


def _by_model(cells: list[Cell]) -> dict[Model, list[Cell]]:
    grouped: dict[Model, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.embedder.model, []).append(cell)
    return grouped


def _warn_of_lookups(scored: list[Scored], store: Store) -> None:
    """An embedder's configurations may cut texts differently, so the highest of each count is given."""
    by_embedder: dict[tuple[Embedder, str], list[dict[str, int]]] = {}
    for each in (each for each in scored if not (each.cell.parts or each.cell.recipe.control)):
        by_embedder.setdefault((each.cell.embedder, each.cell.dataset.name), []).append(each.rows[0]["lookups"])
    for (embedder, dataset), counts in by_embedder.items():
        warn_of_lookups(embedder, dataset, {name: max(found[name] for found in counts) for name in counts[0]}, store)


def _warn_of_uncertain_trees(cells: list[Cell]) -> None:
    """It matters only where a word's vector depends on its place."""
    affected = {
        cell.dataset.name: cell.dataset.data.uncertain_trees
        for cell in cells
        if cell.recipe.parser == RELEASED and cell.recipe.structure == "dependency"
        if cell.embedder.model.sees_context(cell.recipe.view)
    }
    for name, count in affected.items():
        if count:
            log.warning(
                "%s: in %s, the released dependency tree does not say which of two equal words it means, "
                "and the nearest is taken.",
                name,
                counted(count, "text"),
            )


def _score(cells: list[Cell], schedule: Schedule, store: Store) -> dict[Cell, Scored]:
    scored: dict[Cell, Scored] = {}
    with progress("Scoring", len(cells), "cells") as advance:
        for _, group in groupby(cells, measurement_key):
            alike = list(group)
            measured = schedule.measured(alike[0])
            scored |= {cell: score_cell(cell, *measured, store) for cell in alike}
            advance(len(alike))
    return scored


def scores_table(scored: list[Scored], run_id: str) -> pl.DataFrame:
    rows = []
    for each in scored:
        settings = {**each.cell.settings, "run_id": run_id, "dataset_id": each.cell.dataset.data.id}
        plugins = {metric.name: metric.plugin.key[:16] for metric in each.cell.metrics if metric.plugin}
        sources = {
            name: {"sources": as_json(each.cell.sources | {f"metric {name}": key})} for name, key in plugins.items()
        }
        rows += [settings | row | sources.get(row["metric"], {}) for row in each.rows]
    return table_of(rows, SCORES)

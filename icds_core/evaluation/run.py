"""A whole evaluation. `icds run`, `icds score` and the Python API differ only in the runner that they pass."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import polars as pl

from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.dataset import POOLED
from icds_core.embedding.embedders import Embedder, Model
from icds_core.embedding.static_table import open_table
from icds_core.errors import IcdsError, counted, describe, reason_of
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.findings import findings
from icds_core.evaluation.overlaps import check_shared_pairs, warn_of_shared_texts
from icds_core.evaluation.plan import Plan, make_plan
from icds_core.evaluation.provenance import RunRecord
from icds_core.evaluation.schedule import Schedule, measurement_key
from icds_core.evaluation.scoring import Scored, score_cell, stored_scores
from icds_core.evaluation.work import Runner
from icds_core.preferences.model import prepare
from icds_core.progress import collected_warnings, log, progress
from icds_core.results.filters import prepared
from icds_core.results.schema import SCORES, table_of
from icds_core.results.selection import chosen_on, chosen_on_dev, chosen_setups, unchosen_notes
from icds_core.results.text_table import TextTable
from icds_core.results.writer import ResultsFolder
from icds_core.storage.addresses import Place
from icds_core.store import Store, open_store
from icds_core.suite import Suite
from icds_core.syntax.parsers import RELEASED


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    record: RunRecord
    scores: pl.DataFrame
    findings: Sequence[TextTable] = ()  # of the studies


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
    out: Place | None,
    skip_unavailable: bool = False,
    report: bool = True,
) -> Outcome:
    store, record = open_store(), RunRecord(runner.name)
    results = None if out is None else ResultsFolder(out)
    plan: Plan | None = None

    def attempt() -> Outcome:
        nonlocal plan
        planning = partial(make_plan, suite, Fetcher(catalog), store, skip_unavailable=skip_unavailable)
        plan = runner.step("Fetch and plan", planning)
        record.computed = record.reused = 0
        warn_of_shared_texts(plan, store)
        check_shared_pairs(plan)
        scored = _compute(plan.cells, plan, store, runner, record)
        if not scored:
            raise plan.failures.as_error()
        if plan.studies:
            main = {(each.cell.dataset.name, each.cell.config_id): each.rows[0] for each in scored}
            tests = plan.add(cell for study in plan.studies if study.choose(main) for cell in study.test_cells)
            scored += _compute(tests, plan, store, runner, record)
        scores = _with_choice(scores_table(scored, record.run_id), plan)
        if results:
            row = partial(record.row, plan, catalog, _what_failed(plan, len(scored)))
            runner.step("Write the tables", partial(results.publish, scores, scored, suite.settings.predictions, row))
        return Outcome(plan, record, scores, findings(plan.studies, scores, scored))

    with collected_warnings() as record.warnings:
        try:
            outcome = store.run(attempt)
        except BaseException as error:
            if results and plan:
                with suppress(OSError, IcdsError):  # the first error is the one to report
                    results.record_failure(record.row(plan, catalog, reason_of(error)))
            raise
    if out and report:
        runner.step("Write the report", partial(try_report, Path(out)))
    if message := _what_failed(outcome.plan, record.computed + record.reused):
        raise PartlyFailedError(message, outcome)
    return outcome


def _what_failed(plan: Plan, scored: int) -> str | None:
    if not plan.failures:
        return None
    return "\n".join([*map(str, plan.failures), f"The run went on, and scored {counted(scored, 'other cell')}."])


def try_report(out: Path) -> None:
    """The tables are safe by now, and a fault in drawing them must not pass for a failed run."""
    from icds_core.results.report.page import write_report

    try:
        with progress("Writing the report", None, "files"):
            write_report(out, unless_current=True)
    except Exception as error:
        log.warning("The tables are written, but the report is not (%s). Try `icds report`.", describe(error))


def _compute(wanted: list[Cell], plan: Plan, store: Store, runner: Runner, record: RunRecord) -> list[Scored]:
    """Every cell that no failure stands in the way of."""
    failing = partial(plan.failures.of, others_remain=len(plan.models) > 1)

    def sound(cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if not _has_failed(cell, plan)]

    for model, cells in _by_model(sound(wanted)).items():
        embedders = dict.fromkeys(cell.embedder for cell in cells)
        with failing(model, model.name):
            for embedder in embedders:
                check_table(embedder, store)
            prepare((model.preference_model(each.view) for each in embedders if model.corpus), store, runner)
    for dataset in plan.datasets:
        if dataset.needs_building:
            runner.build(dataset)
    _warn_of_uncertain_trees(wanted)
    cells = sound(wanted)
    found = dict(zip(cells, stored_scores(cells, store), strict=True))
    pending = [cell for cell, scored in found.items() if scored is None]
    record.reused += len(found) - len(pending)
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
    record.computed += len(pending)
    return [scored for scored in found.values() if scored]


def _has_failed(cell: Cell, plan: Plan) -> bool:
    return cell.embedder.model in plan.failures or cell.recipe.parser in plan.failures


def _by_model(cells: list[Cell]) -> dict[Model, list[Cell]]:
    grouped: dict[Model, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.embedder.model, []).append(cell)
    return grouped


def check_table(embedder: Embedder, store: Store) -> None:
    """Converts a static table here, once, rather than in every worker, and shows what is amiss in it."""
    model = embedder.model
    if model.kind in ("table", "preference model") and model.resource:
        table = open_table(model.resource, store)
        for note in table.facts["notes"]:
            log.warning("%s: %s.", model.resource.name, note)
        if embedder.view.unknown == "subwords" and not table.has_subwords:
            raise IcdsError(
                f"Embedder '{embedder.name}': `unknown: subwords` needs a fastText model with n-grams (.bin)."
            )


def _warn_of_uncertain_trees(cells: list[Cell]) -> None:
    """It matters only where a word's vector depends on its place."""
    affected = {
        cell.dataset.name: cell.dataset.data.uncertain_trees
        for cell in cells
        if cell.recipe.parser == RELEASED and cell.recipe.structure == "dependency"
        if cell.embedder.model.kind != "table" and cell.recipe.view.words != "alone"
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


def _with_choice(scores: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Marks, on the other datasets, each embedder's best configuration on the development sets."""
    for study in (study for study in plan.studies if study.chosen):
        for name, cell in (study.chosen or {}).items():
            is_chosen = (
                (pl.col("config_id") == cell.config_id) & (pl.col("dataset") == name) & (name in study.test_sets)
            )
            label = pl.lit(chosen_on(study.dev_sets))
            scores = scores.with_columns(selection=pl.when(is_chosen).then(label).otherwise("selection"))
    if not (dev_sets := plan.suite.settings.choose_on):
        return scores
    rows = prepared(scores)
    # A choice among fewer configurations than were asked for would pass for the real one.
    incomplete = [cell.embedder.name for cell in plan.cells if _has_failed(cell, plan)]
    rivals = rows.filter(~pl.col("embedder").is_in(incomplete))
    if not rivals.height:
        return scores
    is_swept = pl.col("config_id").is_in([cell.config_id for cell in plan.cells if cell.embedder.is_swept])
    any_layer = pl.when(is_swept).then(pl.col("embedder_label").str.replace(r" layer=\S+", "") + " layers")
    chosen = chosen_setups(
        rivals.with_columns(embedder_label=any_layer.otherwise("embedder_label")), dev_sets, ["embedder"]
    )
    for note in (
        *chosen_on_dev(rows, chosen, dev_sets)[1],
        *unchosen_notes(rivals.filter("is_main", subset=POOLED), dev_sets),
    ):
        log.warning("%s", note)
    is_chosen = pl.col("setup").is_in(chosen["setup"].implode()) & ~pl.col("dataset").is_in(dev_sets)
    return rows.with_columns(selection=pl.when(is_chosen).then(pl.lit(chosen_on(dev_sets)))).select(scores.columns)


def scores_table(scored: list[Scored], run_id: str) -> pl.DataFrame:
    rows = []
    for each in scored:
        settings = {**each.cell.settings, "run_id": run_id, "dataset_id": each.cell.dataset.data.id}
        rows += [{**settings, **row} for row in each.rows]
    return table_of(rows, SCORES)

"""A whole evaluation, and the import of another system's predictions."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError, counted, describe, reason_of
from icds_core.base.executor import Executor, call_in
from icds_core.base.files import path_label, require_file
from icds_core.base.folders import open_folder
from icds_core.base.hashing import checksum, digest
from icds_core.base.paths import Location
from icds_core.base.plugins import warn_of_no_version
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.store import Store, open_store
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.predictions import read_predictions
from icds_core.embedders.base import Embedder, Model
from icds_core.embedders.view import View
from icds_core.evaluation.choosing import with_choice, with_study_choices
from icds_core.evaluation.computing import Computation
from icds_core.evaluation.grid import Cell, scrambled_cells, warn_of_symmetry
from icds_core.evaluation.plan import Plan, fetch, leak_checks, make_plan
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.scoring import RunEvidence, Scored, score_rows, scores_table, store_scores
from icds_core.evaluation.suite import Suite
from icds_core.evaluation.writer import ResultsFolder, RunRecord
from icds_core.reports.answer import Answer
from icds_core.reports.findings import answers, findings, study_results
from icds_core.results.filters import prepared
from icds_core.results.records import StudyResult
from icds_core.results.tables import IMPORTED
from icds_core.systems.coverage import warn_of_lookups
from icds_core.systems.recipe import Recipe
from icds_core.systems.system import as_json

_REPORT_LOCK = ".report.lock"


class Outcome:
    """No dataclass, since Prefect would search every cell of a flow's result for futures."""

    def __init__(
        self,
        plan: Plan,
        record: RunRecord,
        scores: pl.DataFrame,
        answers: Sequence[Answer] = (),  # one for each dataset
        studies: Sequence[StudyResult] = (),
        findings: Sequence[TextTable] = (),  # the suite's table, and those of the controls
        has_report: bool = False,
    ) -> None:
        self.plan, self.record, self.scores, self.answers = plan, record, scores, answers
        self.studies, self.findings, self.has_report = studies, findings, has_report


class PartlyFailedError(IcdsError):
    """Some models failed. The others' scores are in `outcome`, and in the tables."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def evaluate(
    suite: Suite,
    catalog: Catalog,
    executor: Executor,
    *,
    out: Location | None,
    skip_unavailable: bool = False,
    report: bool = True,
    answer: bool = True,
) -> Outcome:
    """Without an `answer`, or a report to hold it, nothing is tested but the studies."""
    store, record = open_store(), RunRecord(executor.name)
    results = None if out is None else ResultsFolder(out)
    plan: Plan | None = None

    def attempt() -> Outcome:
        nonlocal plan
        finder = Finder(catalog, store=store, executor=executor, run=record.run_id)
        resolver = executor.step("Fetch", partial(fetch, suite, finder, skip_unavailable=skip_unavailable))
        plan = executor.step("Plan", partial(make_plan, suite, resolver))
        computation = Computation(plan, store, executor, record)
        record.computed = record.reused = 0
        warn_of_symmetry(plan.every_cell)
        warn_of_no_version(plugin for cell in plan.every_cell for plugin in cell.plugins)
        computation.call("Looking for leaks", leak_checks(plan, store))
        scored = computation.scores(plan.cells)
        if not scored:
            raise plan.failures.as_error()
        if plan.studies:
            scored += _studied(computation, scored)
        _warn_of_lookups(scored, store)
        evidence = RunEvidence(scored)
        scores = with_study_choices(scores_table(scored, record.run_id), plan)
        if plan.suite.settings.choose_on:
            (scores,) = computation.call("Choosing", [partial(with_choice, scores, plan, evidence)])
        whole = prepared(scores.with_columns(folder=pl.lit("")))
        studies = computation.call("Testing the choices", study_results(plan, whole, evidence))
        answered = Future[list[Answer]]()

        def write() -> None:
            if results:
                row = record.row(plan, catalog, _what_failed(plan, len(scored)), studies)
                publishing = [partial(results.publish, scores, scored, suite.settings.predictions, row)]
                writing = partial(
                    call_in, results.folder, executor, "Writing the tables", computation.offered, publishing
                )
                executor.step("Write the tables", writing)

        def test() -> None:
            try:
                is_wanted = answer or (out and report)
                answered.set_result(answers(plan, whole, evidence, store, computation.call) if is_wanted else [])
            except Exception as error:  # it must wait until the tables are safe
                answered.set_exception(error)

        (executor if executor.offloads(plan.pairs) else Executor()).side_by_side([write, test])
        found = computation.call("Testing the findings", findings(plan, whole, evidence) if answer else [])
        return Outcome(
            plan, record, scores, answered.result(), studies, [table for tables in found for table in tables]
        )

    with collected_warnings() as record.warnings, store.in_use():
        try:
            outcome = attempt()
        except BaseException as error:
            if results and plan:
                with suppress(OSError, IcdsError):  # the first error is the one to report
                    results.record_failure(record.row(plan, catalog, reason_of(error)))
            raise
    if out and report:
        outcome.has_report = executor.step("Write the report", partial(try_report, out, executor, outcome.plan.pairs))
    if message := _what_failed(outcome.plan, record.computed + record.reused):
        raise PartlyFailedError(message, outcome)
    return outcome


def _what_failed(plan: Plan, scored: int) -> str | None:
    if not plan.failures:
        return None
    return "\n".join([*map(str, plan.failures), f"The run went on, and scored {counted(scored, 'other cell')}."])


def try_report(out: Location, executor: Executor, pairs: int) -> bool:
    """The tables are safe by now, and a fault in drawing them must not pass for a failed run. Says if it worked."""
    from icds_core.reports.page import write_report

    try:
        # Of runs that end together, the last to write must be the last to have read.
        with (folder := open_folder(out)).lock(_REPORT_LOCK), progress("Writing the report", None, "files"):
            spread = partial(call_in, folder, executor, "Testing and drawing", pairs)
            write_report(Path(out), unless_current=True, spread=spread)
    except Exception as error:
        why = error if isinstance(error, IcdsError) else f"{describe(error)}. Try `icds report`."
        log.warning("The tables are written, but the report is not: %s", why)
        return False
    return True


def _studied(computation: Computation, scored: list[Scored]) -> list[Scored]:
    """Makes each study's choice, and gives the scores on the test sets."""
    plan, evidence = computation.plan, RunEvidence(scored)
    rows = {(each.cell.dataset.name, each.cell.config_id): each.rows for each in scored}
    choosing = [partial(study.choice, rows, evidence) for study in plan.studies]
    for study, choice in zip(plan.studies, computation.call("Choosing", choosing), strict=True):
        study.made = choice
    made = [study for study in plan.studies if study.chosen]
    tests = plan.add(cell for study in made for cell in study.test_cells)
    chosen = [study.chosen[name] for study in made if study.chosen for name in study.test_sets]
    tests += plan.add(scrambled_cells(chosen, plan.suite.settings.controls or (), plan.impossible))
    return computation.scores(tests)


def _warn_of_lookups(scored: list[Scored], store: Store) -> None:
    """An embedder's configurations may cut texts differently, so the highest of each count is given."""
    by_embedder: dict[tuple[Embedder, str], list[dict[str, int]]] = {}
    for each in (each for each in scored if not (each.cell.parts or each.cell.recipe.control)):
        by_embedder.setdefault((each.cell.embedder, each.cell.dataset.name), []).append(each.rows[0]["lookups"])
    for (embedder, dataset), counts in by_embedder.items():
        warn_of_lookups(embedder, dataset, {name: max(found[name] for found in counts) for name in counts[0]}, store)


class _Predictions(Model):
    kind = "predictions"


@dataclass(frozen=True, eq=False)
class ImportedCell(Cell):
    @cached_property
    def config_id(self) -> str:
        """The system's name is all that is known of it, and ties its datasets together."""
        return self.embedder.model.id

    @property
    def settings(self) -> dict[str, Any]:
        file = self.embedder.model.resource
        assert file is not None
        sources = as_json({f"predictions of {self.embedder.name}": file.checksum[:16]})
        unknown = dict.fromkeys(("readout", "similarity"))
        return super().settings | unknown | {"options": "{}", "sources": sources}


def import_predictions(suite: Suite, file: Path, catalog: Catalog, out: Path, column: str | None) -> Outcome:
    """`suite` names one dataset, and as its one embedder the system."""
    store, record, results = open_store(), RunRecord("import"), ResultsFolder(out)
    (grid,) = suite.settings.blocks
    assert grid.datasets and grid.embedders
    name, spec, finder = grid.embedders[0].name, grid.datasets[0], Finder(catalog, suite.base, store)
    with collected_warnings() as record.warnings:
        source = Resolver(finder, suite.settings.language).dataset(spec)
        if source is None:
            raise IcdsError(f"The dataset '{grid.datasets[0].name}' cannot be had.")
        dataset, values = source.data, read_predictions(require_file(file), source.data, column)
        values[dataset.with_whole_questions(np.isnan(values))] = np.nan
        if missing := int(np.isnan(values).sum()):
            log.warning(
                "%s has no prediction for %s of %s, which are left out.", file, counted(missing, "pair"), source.name
            )
    resource = Resource(path_label(str(file), Path.cwd()), file, checksum(file), f"path {file.absolute()}")
    model = _Predictions(digest(IMPORTED, name)[:16], name, resource)
    embedder = Embedder(name, model, View())
    cell = ImportedCell(embedder, Recipe(View(), Composition(IMPORTED)), Similarity(IMPORTED), source)
    kept = {subset: items[~np.isnan(values[items])] for subset, items in dataset.subsets.items()}
    facts = {subset: {"n_empty_pairs": len(dataset.subsets[subset]) - len(items)} for subset, items in kept.items()}
    rows = score_rows(source, {subset: (items, values[items]) for subset, items in kept.items()}, facts)
    key = digest(IMPORTED, record.run_id)
    scored = store_scores(cell, key, rows, {"prediction": values, "empty": np.isnan(values)}, store)
    plan, scores, record.computed = Plan(suite, [], [cell]), scores_table([scored], record.run_id), 1
    results.publish(scores, [scored], "all", record.row(plan, catalog))
    whole = prepared(scores.with_columns(folder=pl.lit("")))
    answered = answers(plan, whole, RunEvidence([scored]), store, lambda *_: None)
    return Outcome(plan, record, scores, answered, has_report=try_report(out, Executor(), 0))

"""A whole evaluation, stage by stage, and the import of another system's predictions.

    fetch → plan → parse → fit → predict → score → write → report

A study chooses after `score`, and `parse` to `score` run again for its winner, so no loser meets a test set.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError, describe, plural, reason_of
from icds_core.base.executor import Executor, Job
from icds_core.base.files import path_label, require_file
from icds_core.base.folders import Folder, Location, open_folder
from icds_core.base.plugins import warn_of_no_version
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.store import Store, checksum, digest, open_store
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import POOLED
from icds_core.datasets.predictions import read_predictions
from icds_core.embedders.base import Embedder, Model
from icds_core.embedders.view import View
from icds_core.evaluation import plan as planning
from icds_core.evaluation.computing import Computation, has_own_metric
from icds_core.evaluation.grid import Cell, lemmas_for, scrambled_cells
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.scoring import (
    RunEvidence,
    Scored,
    score_rows,
    scores_table,
    store_scores,
    with_choice,
    with_study_choices,
)
from icds_core.evaluation.studies import StudyPlan, study_result
from icds_core.evaluation.suite import Suite
from icds_core.evaluation.writer import RunRecord, kept, packing_jobs, write_run
from icds_core.migrations import open_results
from icds_core.reports import findings
from icds_core.reports.across import Across
from icds_core.reports.answer import Answer
from icds_core.reports.controls import control_tables
from icds_core.reports.overview import overview, study_table
from icds_core.results.caveats import IS_CHOSEN
from icds_core.results.filters import with_labels
from icds_core.results.labels import IS_CONTROL
from icds_core.results.records import StudyResult
from icds_core.results.selection import Criterion
from icds_core.results.tables import IMPORTED
from icds_core.systems.coverage import warn_of_lookups
from icds_core.systems.recipe import Recipe
from icds_core.systems.system import as_json

_REPORT_LOCK = ".report.lock"


class Run:
    """What the stages hand on. No dataclass, since Prefect would search every cell of a task's result for futures."""

    resolver: Resolver
    plan: Plan
    computation: Computation  # of the cells whose turn it is
    scores: pl.DataFrame
    studies: Sequence[StudyResult] = ()
    answers: Sequence[Answer] = ()  # one for each dataset
    findings: Sequence[TextTable] = ()  # the suite's table, and those of the controls
    is_written = has_report = False

    def __init__(
        self,
        suite: Suite,
        catalog: Catalog,
        executor: Executor,
        *,
        out: Location | None,
        skip_unavailable: bool = False,
    ) -> None:
        self.suite, self.catalog, self.executor, self.skip_unavailable = suite, catalog, executor, skip_unavailable
        self.store, self.record, self.scored = open_store(), RunRecord(executor.name), list[Scored]()
        self.out, self.results = out, None if out is None else open_results(out)
        if self.results:
            self.results.require_writable()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The stages run in this block. If they stop between the plan and the tables, the results folder says why."""
        with collected_warnings() as self.record.warnings, self.store.in_use():
            try:
                yield
            except BaseException as error:
                if self.results and hasattr(self, "plan") and not self.is_written:
                    with suppress(OSError, IcdsError):  # the first error is the one to report
                        self.results.add_failed_run(self.record.row(self.plan, self.catalog, reason_of(error)))
                raise

    def map(
        self, name: str, run: Callable[[Any], Any], inputs: Sequence[Any], folder: Folder | None = None
    ) -> list[Any]:
        """For a function that reads the plan's datasets and predictions, and may write to `folder`."""
        pairs = 0 if has_own_metric(self.plan) else self.plan.pairs
        return self.executor.map(Job.over(pairs, name, run, folder=folder), inputs)

    @cached_property
    def evidence(self) -> RunEvidence:
        return RunEvidence(self.scored)

    @cached_property
    def labelled_scores(self) -> pl.DataFrame:
        """With the columns that queries add."""
        return with_labels(self.scores.with_columns(folder=pl.lit("")))

    @property
    def failure(self) -> str | None:
        if not self.plan.failures:
            return None
        scored = plural(len(self.scored), "other cell")
        return "\n".join([*map(str, self.plan.failures), f"The run went on, and scored {scored}."])

    def require_no_failure(self) -> None:
        if self.failure:
            raise PartlyFailedError(self.failure, self)

    def answer(self) -> TextTable | None:
        """Across its datasets. None if they are fewer than two, or no system has a score on each."""
        across = Across.of(self.labelled_scores)
        return across.table(self.answers) if across and len(across.rows) > 1 else None

    def choices(self) -> Iterator[TextTable]:
        """What was chosen on development data, and how it did on the rest."""
        yield from map(study_table, self.studies)
        settings = self.plan.suite.settings
        if settings.choose_on and self.scores.select(IS_CHOSEN.any()).item():
            criterion = Criterion(settings.choose_on, settings.choose_by)
            yield findings.choice_table(self.labelled_scores, criterion, settings.choose_by)

    def leaderboards(self, *, top: int | None, subsets: bool) -> tuple[list[TextTable], list[str]]:
        """With the legend of their signs. A study's own sets are left to its table; those to choose on come last."""
        settings, studies = self.plan.suite.settings, [study for study in self.plan.studies if study.made]
        of_studies = {cell for study in studies for cell in (*study.dev_cells, *study.test_cells)}
        wanted = {cell.dataset.name for cell in self.plan.cells if cell not in of_studies}
        answers = [each for each in self.answers if each.rows[0]["dataset"] in wanted]
        answers.sort(key=lambda each: each.rows[0]["dataset"] in (settings.choose_on or ()))
        return findings.leaderboards(answers, self.labelled_scores, settings.test, top=top, subsets=subsets)


class PartlyFailedError(IcdsError):
    """Some models failed. The others' scores are in `outcome`, and in the tables."""

    def __init__(self, message: str, outcome: Run | None = None) -> None:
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
) -> Run:
    """All stages in a row. Without an `answer`, or a report to hold it, nothing is tested but the studies."""
    run = Run(suite, catalog, executor, out=out, skip_unavailable=skip_unavailable)
    with run.recording():
        for stage in (fetch, plan, parse, fit, predict, score):
            stage(run)
        if run.plan.studies:
            for stage in (choose, parse, fit, predict, score):
                stage(run)
        write(run)
        if answer or (out and report):
            report_on(run, with_page=report, with_findings=answer)
    run.require_no_failure()
    return run


def fetch(run: Run) -> Run:
    """Downloads, builds and reads what the suite names."""
    finder = Finder(run.catalog, store=run.store, executor=run.executor, run=run.record.run_id)
    run.resolver = planning.fetch(run.suite, finder, skip_unavailable=run.skip_unavailable)
    return run


def plan(run: Run) -> Run:
    """Lays out the cells, and says what is wrong with them before any work is spent."""
    run.plan = planning.make_plan(run.suite, run.resolver)
    warn_of_no_version(plugin for cell in run.plan.every_cell for plugin in cell.plugins)
    run.map("Checking the datasets", call, planning.checks_of(run.plan, run.resolver))
    run.computation = Computation(run.plan, run.plan.cells, run.store, run.executor)
    return run


def parse(run: Run) -> Run:
    run.computation.parse()
    return run


def fit(run: Run) -> Run:
    run.computation.fit()
    return run


def predict(run: Run) -> Run:
    run.computation.predict()
    return run


def score(run: Run) -> Run:
    scored, computed = run.computation.score()
    run.scored += scored
    run.record.computed += computed
    run.record.reused += len(scored) - computed
    if not run.scored:
        raise run.plan.failures.as_error()
    return run


def choose(run: Run) -> Run:
    """Makes each study's choice. The winners' cells on the test sets then have their turn."""
    studies, settings, evidence = run.plan.studies, run.plan.suite.settings, RunEvidence(run.scored)
    rows = {(each.cell.dataset.name, each.cell.config_id): each.rows for each in run.scored}
    choices = run.map("Choosing", partial(StudyPlan.choice, rows=rows, evidence=evidence), studies)
    for study, choice in zip(studies, choices, strict=True):
        study.made = choice
    tests = run.plan.add(cell for study in studies if study.chosen for cell in study.test_cells)
    chosen = [study.chosen[name] for study in studies if study.chosen for name in study.test_sets]
    tests += run.plan.add(scrambled_cells(chosen, settings.controls or (), run.plan.impossible))
    run.computation = Computation(run.plan, tests, run.store, run.executor)
    return run


def write(run: Run) -> Run:
    """Makes the table of scores, with what was chosen marked in it, and adds the run to its results folder."""
    settings = run.plan.suite.settings
    _warn_of_lookups(run.scored, run.store)
    run.scores = with_study_choices(scores_table(run.scored, run.record.run_id), run.plan)
    if settings.choose_on:
        (run.scores,) = run.map("Choosing", partial(with_choice, plan=run.plan, evidence=run.evidence), [run.scores])
    if studies := [study for study in run.plan.studies if study.made]:
        main = run.labelled_scores.filter("is_main", subset=POOLED).to_dicts()
        found = {(row["dataset"], row["config_id"]): row for row in main}
        run.studies = run.map("Testing the choices", partial(study_result, found, settings.test, run.evidence), studies)
    if run.out and run.results:
        run.map(
            "Packing the tables", call, packing_jobs(run.scored, kept(run.scored, run.scores, settings.predictions))
        )
        publish = partial(write_run, run.results, run.scores, run.scored, settings.predictions)
        row = run.record.row(run.plan, run.catalog, run.failure, run.studies)
        run.map("Writing the tables", publish, [row], open_folder(run.out))
    run.is_written = True
    return run


def report_on(run: Run, *, with_page: bool = True, with_findings: bool = True) -> Run:
    """Tests the systems against each other and their controls, and writes the page into the results folder."""
    settings, scores, store = run.plan.suite.settings, run.labelled_scores, run.store
    testing = partial(findings.store_tests, settings.test, run.evidence, store)
    run.map("Testing the systems", testing, findings.untested_systems(scores, settings.test, store))
    run.answers = findings.answers(scores, settings.test, settings.table, settings.published, store)
    if with_findings and (settings.table or scores.select(IS_CONTROL.any()).item()):
        run.findings = _findings(run)
    if with_page and run.out:
        run.has_report = try_report(run.out, run.executor, run.plan.pairs)
    return run


def _findings(run: Run) -> list[TextTable]:
    settings, scores, studies = run.plan.suite.settings, run.labelled_scores, run.plan.studies
    shown = settings.table.rows_of(scores) if settings.table else scores.filter("is_main", subset=POOLED)
    if studies and not (settings.table or settings.controls):  # their rivals are tested already
        shown = shown.clear()
    dev_sets = [*(settings.choose_on or ()), *(name for study in studies for name in study.dev_sets)]
    testing = partial(control_tables, test=settings.test, evidence=run.evidence)
    (controls,) = run.map("Testing the findings", testing, [shown.filter(~pl.col("dataset").is_in(dev_sets))])
    return [*([overview(settings.table, shown, None)] if settings.table and shown.height else []), *controls]


def try_report(out: Location, executor: Executor, pairs: int) -> bool:
    """The tables are safe by now, and a fault in drawing them must not pass for a failed run. Says if it worked."""
    from icds_core.reports.page import write_report

    try:
        # Of runs that end together, the last to write must be the last to have read.
        with (folder := open_folder(out)).lock(_REPORT_LOCK), progress("Writing the report", None, "files"):
            spread = partial(executor.map, Job.over(pairs, "Testing and drawing", call, folder=folder))
            write_report(Path(out), unless_current=True, spread=spread)
    except Exception as error:
        why = error if isinstance(error, IcdsError) else f"{describe(error)}. Try `icds report`."
        log.warning("The tables are written, but the report is not: %s", why)
        return False
    return True


def _warn_of_lookups(scored: list[Scored], store: Store) -> None:
    """An embedder's configurations may cut texts differently, so the highest of each count is given."""
    by_embedder: dict[tuple[Embedder, str], list[dict[str, int]]] = {}
    for each in (each for each in scored if not (each.cell.parts or each.cell.recipe.control)):
        by_embedder.setdefault((each.cell.embedder, each.cell.dataset.name), []).append(each.main["lookups"])
    read = (each.cell for each in scored if lemmas_for(each.cell, each.cell.dataset))
    for note in dict.fromkeys(f"{cell.dataset.name}: {note}." for cell in read for note in cell.given.notes):
        log.warning("%s", note)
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


def import_predictions(suite: Suite, file: Path, catalog: Catalog, out: Path, column: str | None) -> Run:
    """`suite` names one dataset, and as its one embedder the system."""
    run = Run(suite, catalog, Executor(), out=out)
    store, record, run.record.runner = run.store, run.record, "import"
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
                "%s has no prediction for %s of %s, which are left out.", file, plural(missing, "pair"), source.name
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
    run.plan, run.scored, record.computed = Plan(suite, [], [cell]), [scored], 1
    run.scores = scores_table(run.scored, record.run_id)
    write_run(open_results(out), run.scores, run.scored, "all", record.row(run.plan, catalog))
    return report_on(run, with_findings=False)

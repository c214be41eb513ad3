"""What a run found: each dataset's answer, each study's choice, and the systems beside their controls."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.store import Store
from icds_core.base.text_table import TextTable, as_figure
from icds_core.datasets.dataset import POOLED
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.studies import StudyPlan
from icds_core.evaluation.suite import SuiteSettings
from icds_core.reports import standing
from icds_core.reports.answer import Answer, published_for
from icds_core.reports.controls import control_tables
from icds_core.reports.formats import as_text_table
from icds_core.reports.overview import overview
from icds_core.reports.standing import Standing, in_order, standing_key
from icds_core.reports.testing import tested_standing
from icds_core.results.comparison import Comparer, Comparison, corrected
from icds_core.results.labels import IS_CONTROL, interval_notes, setup_label, short_label
from icds_core.results.records import StudyLine, StudyResult
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics.registry import metric_title
from icds_core.stats.names import PairedTest, described_test

Call = Callable[[str, Sequence[Callable[[], None]]], object]


def study_results(plan: Plan, whole: pl.DataFrame, evidence: Evidence) -> list[Callable[[], StudyResult]]:
    """`whole` has the run's prepared scores."""
    made = [study for study in plan.studies if study.made]
    found = {(row["dataset"], row["config_id"]): row for row in whole.filter("is_main", subset=POOLED).to_dicts()}
    return [partial(_of_study, study, found, plan.suite.settings.test, evidence) for study in made]


def findings(plan: Plan, whole: pl.DataFrame, evidence: Evidence) -> list[Callable[[], list[TextTable]]]:
    """Functions that give the suite's own table, and the controls'."""
    settings, main = plan.suite.settings, whole.filter("is_main", subset=POOLED)
    if not (settings.table or whole.select(IS_CONTROL.any()).item()):
        return []
    if plan.studies and not settings.controls:  # their rivals are tested already
        main = main.clear()
    shown = settings.table.rows_of(whole) if settings.table else main
    dev_sets = [*(settings.choose_on or ()), *(name for study in plan.studies for name in study.dev_sets)]
    tested = shown.filter(~pl.col("dataset").is_in(dev_sets))
    return [partial(_of_suite, settings, shown), partial(control_tables, tested, settings.test, evidence)]


def answers(plan: Plan, whole: pl.DataFrame, evidence: Evidence, store: Store, call: Call) -> list[Answer]:
    """For each dataset. The standings are stored, for the report and for a run that has nothing new."""
    settings, main = plan.suite.settings, whole.filter("is_main", subset=POOLED)
    figures = [in_order(each) for each in main.partition_by("dataset", maintain_order=True)]
    keyed = {standing_key(rows, settings.test): rows for rows in figures if len(rows) > 1}
    missing = sorted((key for key in keyed if not store.get(standing.STAGE, key)), key=lambda key: -keyed[key][0]["n"])
    call(
        "Testing the systems",
        [partial(_store_standing, key, keyed[key], settings.test, evidence, store) for key in missing],
    )
    found = []
    for rows in figures:
        key = standing_key(rows, settings.test)
        stands = Standing.stored(key, store, whole=False) if key in keyed else Standing.untested(rows)
        if stands is None:
            raise store.lost(f"{standing.STAGE}/{key}")
        tables = [settings.table] if settings.table else []
        found.append(Answer(rows, stands, published_for(rows[0], tables, settings.published)))
    return found


def _store_standing(key: str, rows: Sequence[Row], test: PairedTest, evidence: Evidence, store: Store) -> None:
    tested_standing(rows, test, evidence).save(key, store)


def _of_suite(settings: SuiteSettings, shown: pl.DataFrame) -> list[TextTable]:
    if not (settings.table and shown.height):
        return []
    return [as_text_table(overview(settings.table, shown, None), digits=3, intervals=False)]


def _of_study(
    study: StudyPlan, found: Mapping[tuple[str, str], Row], test: PairedTest, evidence: Evidence
) -> StudyResult:
    assert study.made

    def results(cells: Sequence[Cell], dataset: str) -> list[Row]:
        keys = dict.fromkeys((dataset, cell.config_id) for cell in cells if cell.dataset.name == dataset)
        return [found[key] for key in keys if key in found]

    chosen, lines, tests, picked = list((study.chosen or {}).values()), [], [], False
    unscored = 0
    for name in study.test_sets:
        grids = [[row for row in results(cells, name) if row["value"] is not None] for cells in study.rivals]
        unscored += sum(not result for result in grids)
        picked |= any(len(result) > 1 for result in grids)
        for result in results(chosen, name):
            systems = [result, *(max(grid, key=lambda row: row["value"]) for grid in grids if grid)]
            comparer = Comparer(systems, test, evidence=evidence)
            tests += [comparer.compare(0, at) for at in range(1, len(systems))]
            lines += [(row, at > 0) for at, row in enumerate(systems)]
    verdicts = iter(corrected(tests))
    body = [_line(row, next(verdicts) if is_rival else None) for row, is_rival in lines]
    on_dev = ", ".join(
        f"{row['dataset']} ({metric_title(row['metric'])} {as_figure(row['value'])})" for row in study.made.scores
    )
    label = setup_label(results(chosen, study.dev_sets[0])[0])
    choice = f"Chosen of {counted(len(study.candidates), 'configuration')} on {on_dev}: {label}."
    notes = list(study.made.notes)
    if unscored:
        notes.append(f"Left out for want of a score: {counted(unscored, 'result')} of the rivals.")
    if picked:
        notes.append("Each rival is the best of its grid on that test set, which favours it.")
    notes += interval_notes(pl.DataFrame({"note": [row["note"] for row, _ in lines]}, {"note": pl.String}))
    if tests:
        notes.append(f"Tests: {' or '.join(dict.fromkeys(described_test(test, each.a['metric']) for each in tests))}.")
    return StudyResult(study.name, choice, body, notes)


def _line(row: Row, test: Comparison | None) -> StudyLine:
    score = row["value"], row["ci_low"], row["ci_high"]
    if test is None:
        return StudyLine(row["dataset"], row["metric"], row["config_id"], None, score)
    behind = test.difference, test.verdict.low, test.verdict.high
    return StudyLine(
        row["dataset"], row["metric"], row["config_id"], short_label(row), score, behind, test.verdict.test, test.p_holm
    )

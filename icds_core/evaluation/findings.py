"""What a run found: each study's choice beside its rivals, and the systems beside their controls."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable, as_figure, as_interval, as_p
from icds_core.datasets.dataset import POOLED
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.studies import StudyPlan
from icds_core.results.comparison import Comparer, Comparison, corrected
from icds_core.results.controls import control_tables
from icds_core.results.evidence import Evidence
from icds_core.results.filters import prepared
from icds_core.results.formats import as_text_table
from icds_core.results.labels import IS_CONTROL, interval_notes, setup_label, short_label
from icds_core.results.overview import overview
from icds_core.results.tables import Row
from icds_core.stats.metrics.registry import column_title, metric_title
from icds_core.stats.names import PairedTest, described_test
from icds_core.suite.settings import SuiteSettings

_COLUMNS = ["dataset", "metric", "system", "score", "95% interval", "chosen − it", "its interval", "test", "p (Holm)"]


def findings(plan: Plan, scores: pl.DataFrame, evidence: Evidence) -> list[Callable[[], list[TextTable]]]:
    """Functions that give the studies' tables, the controls', and last the suite's own."""
    settings = plan.suite.settings
    if not (plan.studies or settings.table or scores.select(IS_CONTROL.any()).item()):
        return []
    whole = prepared(scores.with_columns(folder=pl.lit("")))
    main = whole.filter("is_main", subset=POOLED)
    found = {(row["dataset"], row["config_id"]): row for row in main.to_dicts()}
    parts = [partial(_of_study, study, found, settings.test, evidence) for study in plan.studies]
    if plan.studies and not settings.controls:  # their rivals are tested already
        main = main.clear()
    shown = settings.table.rows_of(whole) if settings.table else main
    dev_sets = [*(settings.choose_on or ()), *(name for study in plan.studies for name in study.dev_sets)]
    parts.append(partial(control_tables, shown.filter(~pl.col("dataset").is_in(dev_sets)), settings.test, evidence))
    return [*parts, partial(_of_suite, settings, shown)]


def _of_suite(settings: SuiteSettings, shown: pl.DataFrame) -> list[TextTable]:
    if not (settings.table and shown.height):
        return []
    return [as_text_table(overview(settings.table, shown, None), digits=3, intervals=False)]


def _of_study(
    study: StudyPlan, found: Mapping[tuple[str, str], Row], test: PairedTest, evidence: Evidence
) -> list[TextTable]:
    if not study.made:
        return []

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
    notes = [f"Chosen of {counted(len(study.candidates), 'configuration')} on {on_dev}: {label}."]
    notes += study.made.notes
    if unscored:
        notes.append(f"Left out for want of a score: {counted(unscored, 'result')} of the rivals.")
    if picked:
        notes.append("Each rival is the best of its grid on that test set, which favours it.")
    notes += interval_notes(pl.DataFrame({"note": [row["note"] for row, _ in lines]}, {"note": pl.String}))
    if tests:
        notes.append(f"Tests: {' or '.join(dict.fromkeys(described_test(test, each.a['metric']) for each in tests))}.")
    return [TextTable(f"Study: {study.name}", _COLUMNS, body, notes, expendable=("test", "its interval", "metric"))]


def _line(row: Row, test: Comparison | None) -> list[str]:
    figures = [as_figure(row["value"]), as_interval(row["ci_low"], row["ci_high"])]
    if test is None:
        return [row["dataset"], column_title(row["metric"]), "chosen", *figures, "", "", "", ""]
    difference = [as_figure(test.difference), as_interval(test.verdict.low, test.verdict.high)]
    return ["", "", short_label(row), *figures, *difference, test.verdict.test, as_p(test.p_holm)]

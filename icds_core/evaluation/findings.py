"""What each study found: its choice, that choice's test scores, and paired tests against its rivals."""

from collections.abc import Mapping, Sequence

import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.errors import counted
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.scoring import Scored
from icds_core.evaluation.studies import StudyPlan
from icds_core.results.comparison import Comparer, Comparison, corrected
from icds_core.results.filters import prepared
from icds_core.results.labels import setup_label
from icds_core.results.tables import Row
from icds_core.results.text_table import TextTable, as_figure, as_interval
from icds_core.stats.names import METRIC_TITLES

_COLUMNS = ["dataset", "metric", "system", "score", "95% interval", "chosen − it", "its interval", "test", "p (Holm)"]


def findings(studies: Sequence[StudyPlan], scores: pl.DataFrame, scored: Sequence[Scored]) -> list[TextTable]:
    if not studies:
        return []
    main = prepared(scores).filter("is_main", subset=POOLED).to_dicts()
    rows = {(row["dataset"], row["config_id"]): row for row in main}
    stored = {(each.cell.dataset.name, each.cell.config_id): each for each in scored}
    found = {key: (rows[key], each) for key, each in stored.items()}
    return [_table(study, found) for study in studies if study.chosen]


def _table(study: StudyPlan, found: Mapping[tuple[str, str], tuple[Row, Scored]]) -> TextTable:
    def results(cells: Sequence[Cell], dataset: str) -> list[tuple[Row, Scored]]:
        keys = dict.fromkeys((dataset, cell.config_id) for cell in cells if cell.dataset.name == dataset)
        return [found[key] for key in keys if key in found]

    chosen, lines, tests, picked = list((study.chosen or {}).values()), [], [], False
    unscored = 0
    for name in study.test_sets:
        grids = [[each for each in results(cells, name) if each[0]["value"] is not None] for cells in study.rivals]
        unscored += sum(not own for own in grids)
        picked |= any(len(own) > 1 for own in grids)
        for own in results(chosen, name):
            systems = [own, *(max(grid, key=lambda each: each[0]["value"]) for grid in grids if grid)]
            predictions = [each.predictions()["prediction"] for _, each in systems]
            comparer = Comparer([row for row, _ in systems], at_hand=(own[1].cell.dataset.data, predictions))
            tests += [comparer.compare(0, at) for at in range(1, len(systems))]
            lines += [(row, at > 0) for at, (row, _) in enumerate(systems)]
    verdicts = iter(corrected(tests))
    body = [_line(row, next(verdicts) if is_rival else None) for row, is_rival in lines]
    dev = [row for name in study.dev_sets for row, _ in results(chosen, name)]
    on_dev = ", ".join(f"{row['dataset']} ({as_figure(row['value'])})" for row in dev)
    notes = [f"Chosen of {counted(len(study.candidates), 'configuration')} on {on_dev}: {setup_label(dev[0])}."]
    if unscored:
        notes.append(f"Left out for want of a score: {counted(unscored, 'result')} of the rivals.")
    if picked:
        notes.append("Each rival is the best of its grid on that test set, which favours it.")
    return TextTable(f"Study: {study.name}", _COLUMNS, body, notes, expendable=("test", "its interval", "metric"))


def _line(row: Row, test: Comparison | None) -> list[str]:
    figures = [as_figure(row["value"]), as_interval(row["ci_low"], row["ci_high"])]
    if test is None:
        return [row["dataset"], METRIC_TITLES[row["metric"]], "chosen", *figures, "", "", "", ""]
    p = "" if test.p_holm is None else "<0.0001" if test.p_holm < 1e-4 else f"{test.p_holm:.4f}"
    difference = [as_figure(test.difference), as_interval(test.verdict.low, test.verdict.high)]
    return ["", "", setup_label(row).replace(" · cosine", ""), *figures, *difference, test.verdict.test, p]

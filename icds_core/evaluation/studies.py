"""Studies: of a whole grid, only the configuration that is best on development data ever meets the test data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from icds_core.base.errors import IcdsError, plural
from icds_core.base.progress import log
from icds_core.base.text_table import as_figure
from icds_core.evaluation.grid import Cell, Position, cells_of, with_averaged, with_parts
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import Grid, Study, SuiteSettings
from icds_core.results.caveats import add_caveat_columns, caveat_legend, caveat_mark
from icds_core.results.comparison import Comparer, Comparison, with_holm
from icds_core.results.labels import interval_notes, setup_label, short_label
from icds_core.results.records import StudyLine, StudyResult
from icds_core.results.selection import Criterion, choose
from icds_core.results.tables import SCORES, Evidence, Row, table_of
from icds_core.stats.metric import Metric
from icds_core.stats.metrics import metric_title
from icds_core.stats.names import PairedTest, described_test

Candidate = dict[str, Cell]  # by dataset
CellRows = Mapping[tuple[str, str], Sequence[Row]]  # each cell's scores, by dataset and `config_id`


@dataclass(frozen=True)
class Choice:
    candidate: int
    scores: Sequence[Row]  # on the development pairs that no test set holds
    notes: Sequence[str]  # on the other pairs, and on the candidates that could not be chosen


@dataclass
class StudyPlan:
    name: str
    dev_sets: list[str]
    test_sets: list[str]
    candidates: list[Candidate]
    rivals: list[list[Cell]]  # for each grid of `against`
    criterion: Criterion
    made: Choice | None = None

    @property
    def chosen(self) -> Candidate | None:
        return self.candidates[self.made.candidate] if self.made else None

    @property
    def dev_cells(self) -> list[Cell]:
        return [candidate[name] for name in self.dev_sets for candidate in self.candidates]

    @property
    def test_cells(self) -> list[Cell]:
        """Once the choice is made, those to score; until then, all that might be."""
        candidates = [self.chosen] if self.chosen else self.candidates
        return [
            *(each[name] for each in candidates for name in self.test_sets),
            *(cell for rival in self.rivals for cell in rival),
        ]

    def choice(self, rows: CellRows, evidence: Evidence) -> Choice | None:
        """Of equals, the first. None is made among fewer than were asked for: it would pass for the real one."""
        cells = [(at, each[name]) for name in self.dev_sets for at, each in enumerate(self.candidates)]
        tests = {name: self.candidates[0][name].dataset.data for name in self.test_sets}
        is_complete = all((cell.dataset.name, cell.config_id) in rows for _, cell in cells)
        selection = choose(_candidate_scores(cells, rows), self.criterion, tests, evidence) if is_complete else None
        if selection is None or not selection.winners.height:
            why = (selection and selection.thin) or "Its development scores are incomplete."
            log.warning("The study '%s' makes no choice. %s", self.name, why)
            return None
        for note in selection.leaks:
            log.warning("%s", note)
        if lacking := len(self.candidates) - selection.scores["setup"].n_unique():
            log.warning("The study '%s' leaves out %s with a null score.", self.name, plural(lacking, "configuration"))
        best = selection.winners["setup"].item()
        notes = filter(None, [selection.thin, selection.limit, *selection.leaks])
        return Choice(best, selection.scores.filter(setup=best).to_dicts(), list(notes))


def _candidate_scores(cells: Sequence[tuple[int, Cell]], rows: CellRows) -> pl.DataFrame:
    """A table of scores whose `setup` is the candidate's place."""
    found = [
        {**part.settings, **row, "setup": at, "dataset_id": part.dataset.facts.id}
        for at, cell in cells
        for part in with_parts([cell])
        for row in rows.get((part.dataset.name, part.config_id), ())
    ]
    scores = table_of(found, pl.Schema({**SCORES, "setup": pl.Int64()}))
    return add_caveat_columns(scores).with_columns(dataset_label="dataset")


def plan_study(
    study: Study, suite: SuiteSettings, resolver: Resolver, impossible: Counter[str], metrics: tuple[Metric, ...]
) -> StudyPlan | None:
    """None if what it needs was skipped."""
    datasets = study.blocks(suite)[0].datasets or ()
    dev, test = (list(filter(None, map(resolver.dataset, specs))) for specs in (study.dev_sets, datasets))
    test = with_averaged(test)
    if both := [each.name for each in test if each.key in {other.key for other in with_averaged(dev)}]:
        raise IcdsError(f"The study '{study.name}' cannot both choose on {both[0]} and report on it.")
    dev_sets, test_sets = (list(dict.fromkeys(each.name for each in sets)) for sets in (dev, test))
    if study.keep and len(dev_sets) < len(dev):
        raise IcdsError(f"The study '{study.name}' names a development set twice. The one to `keep` is not chosen on.")
    by_place: dict[tuple[int, Position], Candidate] = {}
    if len(dev) == len(study.dev_sets) and test:
        for number, block in enumerate(study.blocks(suite)):
            grid = block.model_copy(update={"datasets": (*study.dev_sets, *datasets)})
            for place, cell in cells_of(grid, resolver, impossible, metrics):
                by_place.setdefault((number, place), {})[cell.dataset.name] = cell
    if not by_place:
        log.warning("The study '%s' is left out, since what it needs was skipped.", study.name)
        return None
    whole = [each for each in by_place.values() if each.keys() >= {*dev_sets, *test_sets}]
    if not whole:
        raise IcdsError(f"No configuration of the study '{study.name}' is possible on all of its datasets.")
    distinct: dict[tuple[str, ...], Candidate] = {}
    for each in whole:
        distinct.setdefault(tuple(cell.config_id for cell in each.values()), each)
    against = (grid.completed(Grid.model_construct(datasets=datasets)) for grid in study.against or ())
    rivals = [[cell for _, cell in cells_of(grid, resolver, impossible, metrics)] for grid in against]
    criterion = Criterion(dev_sets, study.choose_by or suite.choose_by, study.keep.within if study.keep else None)
    return StudyPlan(study.name, dev_sets, test_sets, list(distinct.values()), rivals, criterion)


def study_result(
    found: Mapping[tuple[str, str], Row], test: PairedTest, evidence: Evidence, study: StudyPlan
) -> StudyResult:
    """Its choice beside its rivals. `found` has the main scores, by dataset and `config_id`."""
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
            best = (max(grid, key=lambda row: (not row["is_thin"], row["value"])) for grid in grids if grid)
            systems = [result, *best]
            comparer = Comparer(systems, test, evidence=evidence)
            tests += [comparer.compare(0, at) for at in range(1, len(systems))]
            lines += [(row, at > 0) for at, row in enumerate(systems)]
    verdicts = iter(with_holm(tests))
    body = [_study_line(row, next(verdicts) if is_rival else None) for row, is_rival in lines]
    on_dev = ", ".join(
        f"{row['dataset']} ({metric_title(row['metric'])} {as_figure(row['value'])})" for row in study.made.scores
    )
    label = setup_label(results(chosen, study.dev_sets[0])[0])
    choice = f"Chosen of {plural(len(study.candidates), 'configuration')} on {on_dev}: {label}."
    notes = [*study.made.notes, *caveat_legend(row for row, _ in lines)]
    if unscored:
        notes.append(f"Left out for want of a score: {plural(unscored, 'result')} of the rivals.")
    if picked:
        notes.append("Each rival is the best of its grid on that test set, which favours it.")
    notes += interval_notes(table_of([row for row, _ in lines], SCORES))
    if tests:
        notes.append(f"Tests: {' or '.join(dict.fromkeys(described_test(test, each.a['metric']) for each in tests))}.")
    return StudyResult(study.name, choice, body, notes)


def _study_line(row: Row, test: Comparison | None) -> StudyLine:
    score = row["value"], row["ci_low"], row["ci_high"]
    line = StudyLine(row["dataset"], row["metric"], row["config_id"], None, score, caveat=caveat_mark(row))
    if test is None:
        return line
    behind = test.difference, test.verdict.low, test.verdict.high
    return replace(line, rival=short_label(row), behind=behind, test=test.verdict.test, p=test.p_holm)

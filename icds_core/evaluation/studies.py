"""Studies: of a whole grid, only the configuration that is best on development data ever meets the test data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from icds_core.base.errors import IcdsError, counted
from icds_core.base.progress import log
from icds_core.datasets.dataset import POOLED
from icds_core.evaluation.grid import Cell, cells_of, with_averaged
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import Grid, Study, SuiteSettings
from icds_core.results.selection import Criterion, merit, unseen_scores
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics.base import Metric
from icds_core.systems.choices import Position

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
    choose_by: str | None
    within: float | None = None  # of the best on the last development set, which then counts for no more
    made: Choice | None = None

    @property
    def chosen(self) -> Candidate | None:
        return self.candidates[self.made.candidate] if self.made else None

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.dev_sets, self.choose_by)

    def _dev_scores(self, name: str, rows: CellRows) -> list[Row] | None:
        """Each candidate's, of the metric that the choice goes by. None if one was not scored."""
        found: list[Row] = []
        for config_id in (candidate[name].config_id for candidate in self.candidates):
            if (name, config_id) not in rows:
                return None
            pooled = {row["metric"]: row for row in rows[name, config_id] if row["subset"] == POOLED}
            is_kept = self.within is not None and name == self.dev_sets[-1]  # it goes by its own main metric
            if not is_kept:
                self.criterion.require_among(pooled, name)
            metric = self.choose_by if self.choose_by and not is_kept else next(iter(pooled))
            found.append({**pooled[metric], "dataset": name, "config_id": config_id})
        return found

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
        tests = {name: self.candidates[0][name].dataset.data for name in self.test_sets}
        on_dev, by_set = [self._dev_scores(name, rows) for name in self.dev_sets], []
        leaks, limit = list[str](), None
        for found in filter(None, on_dev):
            unseen = unseen_scores(found, tests, evidence)
            leaks += filter(None, [unseen.note])
            if unseen.values is not None:
                by_set.append([{**row, "value": value} for row, value in zip(found, unseen.values, strict=True)])
        by_candidate = list(zip(*by_set, strict=True))
        merits = list(map(merit, by_candidate))
        if self.within is not None and all(on_dev):
            merits, limit = self._within_limit(by_candidate, self.within)
        if not all(on_dev) or not np.isfinite(merits).any():
            log.warning("The study '%s' makes no choice, since its development scores are incomplete.", self.name)
            return None
        for note in leaks:
            log.warning("%s", note)
        if lacking := int(np.isnan(merits).sum()):
            log.warning("The study '%s' leaves out %s with a null score.", self.name, counted(lacking, "configuration"))
        best = int(np.nanargmax(merits))
        return Choice(best, by_candidate[best], list(filter(None, [limit, *leaks])))

    def _within_limit(self, by_candidate: Sequence[Sequence[Row]], within: float) -> tuple[list[float], str | None]:
        """Merits on the other sets, and the lowest of all for those that lose too much on the last; and a note."""
        name = self.dev_sets[-1]
        kept = [rows[-1]["value"] if rows[-1]["dataset"] == name else None for rows in by_candidate]
        values = np.array(kept, float)
        if np.isnan(values).all():
            return [np.nan] * len(values), None
        is_out = values < (best := np.nanmax(values)) - within
        limit = (
            f"{name} only sets a limit: {counted(int(is_out.sum()), 'configuration')} scored over {within:g} "
            f"below the best there, {best:.3f}, and could not be chosen."
        )
        merits = [merit(rows[:-1]) for rows in by_candidate]
        return list(np.where(np.isnan(values), np.nan, np.where(is_out & ~np.isnan(merits), -np.inf, merits))), limit


def _grids_of(study: Study, suite: Grid) -> list[Grid]:
    return [
        grid.model_copy(update={"datasets": (*study.dev_sets, *(grid.datasets or ()))}) for grid in study.blocks(suite)
    ]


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
        for number, grid in enumerate(_grids_of(study, suite)):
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
    choose_by, within = study.choose_by or suite.choose_by, study.keep.within if study.keep else None
    return StudyPlan(study.name, dev_sets, test_sets, list(distinct.values()), rivals, choose_by, within)

"""Studies: of a whole grid, only the configuration that is best on development data ever meets the test data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from icds_core.errors import IcdsError, counted
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.grid import Place, cells_of
from icds_core.evaluation.resolver import Resolver
from icds_core.progress import log
from icds_core.results.selection import merit
from icds_core.results.tables import Row
from icds_core.suite import Grid, Study

Candidate = dict[str, Cell]  # by dataset
MainRows = Mapping[tuple[str, str], Row]  # each cell's pooled main score, by dataset and `config_id`


@dataclass
class StudyPlan:
    name: str
    dev_sets: list[str]
    test_sets: list[str]
    candidates: list[Candidate]
    rivals: list[list[Cell]]  # for each grid of `against`
    chosen: Candidate | None = None

    @property
    def dev_cells(self) -> list[Cell]:
        return [candidate[name] for name in self.dev_sets for candidate in self.candidates]

    @property
    def test_cells(self) -> list[Cell]:
        """Once the choice is made, those to score; until then, all that might be."""
        candidates = [self.chosen] if self.chosen else self.candidates
        return [
            *(each[name] for each in candidates for name in self.test_sets),
            *(cell for own in self.rivals for cell in own),
        ]

    def choose(self, rows: MainRows) -> bool:
        """Of equals, the first. None is made among fewer than were asked for: it would pass for the real one."""
        found = [[rows.get((name, each[name].config_id)) for name in self.dev_sets] for each in self.candidates]
        merits = [merit([row for row in own if row]) for own in found]
        if not all(map(all, found)) or np.isnan(merits).all():
            log.warning("The study '%s' makes no choice, since its development scores are incomplete.", self.name)
            return False
        if lacking := int(np.isnan(merits).sum()):
            log.warning("The study '%s' leaves out %s with a null score.", self.name, counted(lacking, "configuration"))
        self.chosen = self.candidates[int(np.nanargmax(merits))]
        return True


def grids_of(study: Study, suite: Grid) -> list[Grid]:
    return [
        grid.model_copy(update={"datasets": (*study.choose_on, *(grid.datasets or ()))}) for grid in study.blocks(suite)
    ]


def plan_study(study: Study, suite: Grid, resolver: Resolver, impossible: Counter[str]) -> StudyPlan | None:
    """None if what it needs was skipped."""
    datasets = study.blocks(suite)[0].datasets or ()
    dev, test = (list(filter(None, map(resolver.dataset, specs))) for specs in (study.choose_on, datasets))
    if both := [each.name for each in test if each.key in {other.key for other in dev}]:
        raise IcdsError(f"The study '{study.name}' cannot both choose on {both[0]} and report on it.")
    dev_sets, test_sets = (list(dict.fromkeys(each.name for each in own)) for own in (dev, test))
    by_place: dict[tuple[int, Place], Candidate] = {}
    if len(dev) == len(study.choose_on) and test:
        for number, grid in enumerate(grids_of(study, suite)):
            for place, cell in cells_of(grid, resolver, impossible):
                by_place.setdefault((number, place), {})[cell.dataset.name] = cell
    if not by_place:
        log.warning("The study '%s' is left out, since what it needs was skipped.", study.name)
        return None
    whole = [each for each in by_place.values() if len(each) == len(dev_sets) + len(test_sets)]
    if not whole:
        raise IcdsError(f"No configuration of the study '{study.name}' is possible on all of its datasets.")
    distinct: dict[tuple[str, ...], Candidate] = {}
    for each in whole:
        distinct.setdefault(tuple(cell.config_id for cell in each.values()), each)
    against = (grid.completed(Grid.model_construct(datasets=datasets)) for grid in study.against or ())
    rivals = [[cell for _, cell in cells_of(grid, resolver, impossible)] for grid in against]
    return StudyPlan(study.name, dev_sets, test_sets, list(distinct.values()), rivals)

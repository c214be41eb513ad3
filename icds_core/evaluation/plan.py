"""From a suite to its distinct, possible cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.embedders import Model
from icds_core.embedding.texts import Texts
from icds_core.embedding.transforms.transform import ProbabilitySource
from icds_core.errors import IcdsError, unknown_name
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.failures import Failures
from icds_core.evaluation.grid import cells_of
from icds_core.evaluation.resolver import Resolver, Skipped
from icds_core.evaluation.studies import StudyPlan, grids_of, plan_study
from icds_core.progress import log
from icds_core.store import Store
from icds_core.suite import Suite
from icds_core.syntax.parsers import TreeSource

LARGEST_GRID = 1_000_000


@dataclass
class Plan:
    suite: Suite
    skipped: list[Skipped]
    cells: list[Cell] = field(default_factory=list)
    duplicates: int = 0
    impossible: Counter[str] = field(default_factory=Counter)  # how many cells, by reason
    failures: Failures = field(default_factory=Failures)  # a run adds those that it meets
    studies: list[StudyPlan] = field(default_factory=list)

    def add(self, cells: Iterable[Cell]) -> list[Cell]:
        """Gives those that are new."""
        distinct, before = {(cell.dataset.name, cell.config_id): cell for cell in self.cells}, len(self.cells)
        for cell in cells:
            self.duplicates += distinct.setdefault((cell.dataset.name, cell.config_id), cell) is not cell
        self.cells = list(distinct.values())
        return self.cells[before:]

    @property
    def every_cell(self) -> list[Cell]:
        """With those on the studies' test sets, of which only some will be scored."""
        return [*self.cells, *(cell for study in self.studies for cell in study.test_cells)]

    @property
    def fitted_on(self) -> list[Texts | ProbabilitySource]:
        transforms = dict.fromkeys(cell.recipe.transform for cell in self.every_cell)
        found = [each for transform in transforms if transform for each in transform.inputs]
        return list(dict.fromkeys([*found, *(each for model in self.models for each in model.documents)]))

    @property
    def datasets(self) -> list[DatasetSource]:
        return list({cell.dataset.name: cell.dataset for cell in self.every_cell}.values())

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(cell.embedder.model for cell in self.every_cell))

    @property
    def parsers(self) -> list[TreeSource]:
        return list(dict.fromkeys(cell.recipe.parser for cell in self.every_cell if cell.recipe.parser))

    @property
    def presets(self) -> dict[str, dict[str, Any]]:
        """The options that each embedder's name stands for."""
        return {cell.embedder.name: cell.embedder.preset for cell in self.every_cell}

    @property
    def to_download(self) -> list[str]:
        names = [name for dataset in self.datasets for name in dataset.to_download]
        names += [cell.embedder.model.to_download or "" for cell in self.every_cell]
        names += [each.to_download or "" for each in [*self.parsers, *self.fitted_on]]
        return list(dict.fromkeys(filter(None, names)))


def make_plan(suite: Suite, fetcher: Fetcher, store: Store, *, skip_unavailable: bool = False) -> Plan:
    """Finds, and with a downloading fetcher fetches, all that the suite needs. Nothing is built or embedded."""
    settings, failures, studies = suite.settings, Failures(), suite.settings.studies or ()
    grids = [*settings.blocks, *(grid for study in studies for grid in grids_of(study, settings))]
    if (size := sum(grid.size for grid in grids)) > LARGEST_GRID:
        raise IcdsError(f"The suite asks for {size:,} cells; the limit is {LARGEST_GRID:,}.")
    resolver = Resolver(suite.base, fetcher, store, settings.language, skip_unavailable, settings.corpus, failures)
    plan = Plan(suite, resolver.skipped, failures=failures)
    plan.add(cell for grid in settings.blocks for _, cell in cells_of(grid, resolver, plan.impossible))
    plan.studies = list(filter(None, (plan_study(study, settings, resolver, plan.impossible) for study in studies)))
    plan.add(cell for study in plan.studies for cell in study.dev_cells)
    if not plan.cells:
        raise (
            failures.as_error()
            if failures
            else IcdsError(" ".join(["Nothing is left to score.", *(each.reason for each in plan.skipped)]))
        )
    for failure in failures:
        log.warning("%s failed, and the run goes on without it: %s", failure.name, failure.reason)
    names = [dataset.name for dataset in plan.datasets]
    if unknown := [name for name in suite.settings.choose_on or () if name not in names]:
        raise unknown_name("dataset to choose on", unknown[0], names, "It must be one of those that are scored.")
    if set(names) <= set(suite.settings.choose_on or ()):
        raise IcdsError("There is no dataset to report on, beside those to choose on.")
    return plan

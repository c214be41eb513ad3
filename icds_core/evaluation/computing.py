"""From cells to their scores. Each model is fitted, run and scored beside the others, and beside the parsers."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

import numpy as np

from icds_core.base.arrays import runs_of
from icds_core.base.errors import counted
from icds_core.base.progress import log
from icds_core.cache import Store
from icds_core.datasets.source import pairs_in
from icds_core.embedders.base import Model
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.large_cells import large_cells
from icds_core.evaluation.measuring import measured
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.predicting import predict
from icds_core.evaluation.provenance import RunRecord
from icds_core.evaluation.schedule import Schedule
from icds_core.evaluation.scoring import Scored, required_scores, score_cell, score_mean, stored_scores
from icds_core.evaluation.stored_shards import StoredShards
from icds_core.execution.work import Runner, Work
from icds_core.syntax.parsers.base import RELEASED, TreeSource
from icds_core.transforms.fitting import make_fits

T = TypeVar("T")

PAIRS_PER_JOB = 100_000  # of scoring, over all its cells


@dataclass
class Computation:
    plan: Plan
    store: Store
    runner: Runner
    record: RunRecord
    pairs: int = 0  # over the cells that were computed

    def call(self, name: str, actions: Sequence[Callable[[], T]]) -> list[T]:
        """For functions that read the plan's datasets and predictions."""
        return self.runner.call(name, actions, self.offered)

    @property
    def offered(self) -> int:
        """The pairs that work on the plan's cells would go over, if it may leave the driver."""
        return 0 if self._has_own_metric else self.plan.pairs

    @property
    def _has_own_metric(self) -> bool:
        """A user's metric is run by the driver, since the nodes need not have what it imports or reads."""
        return any(metric.plugin for metric in self.plan.cells[0].metrics)

    def scores(self, wanted: list[Cell]) -> list[Scored]:
        """Of every cell that no failure stands in the way of."""
        _warn_of_uncertain_trees(wanted)
        cells = self._sound(wanted)
        found = dict(zip(cells, stored_scores(cells, self.store), strict=True))
        pending = [cell for cell, scored in found.items() if scored is None]
        self.pairs += sum(cell.dataset.facts.pairs for cell in pending)
        self._measure_and_score(cells, [cell for cell in pending if not cell.parts])
        found, pending = {cell: found[cell] for cell in self._sound(cells)}, self._sound(pending)
        self.record.reused += len(found) - len(pending)
        means = [cell for cell in pending if cell.parts]
        self._score("Scoring the means", means, [(1, partial(score_mean, cell, self.store)) for cell in means])
        self.record.computed += len(pending)
        found |= {each.cell: each for each in required_scores(pending, self.store)}
        return [scored for scored in found.values() if scored]

    def _sound(self, cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if not self.plan.has_failed(cell)]

    def _failing(self, model: Model) -> AbstractContextManager[None]:
        return self.plan.failures.of(model, model.name, others_remain=len(self.plan.models) > 1)

    def _measure_and_score(self, every: list[Cell], cells: list[Cell]) -> None:
        """Every model is prepared, since that also tells of the faults in its files."""
        schedule, runner, failures = Schedule(cells, self.store, self.runner), self.runner, self.plan.failures
        large = [] if self._has_own_metric else large_cells(cells, runner)
        pending = _by_model([cell for cell in cells if not any(cell in each.cells for each in large)])
        parsed = {parser: threading.Event() for parser in schedule.parsers()}

        def parse(parser: TreeSource) -> None:
            try:
                with (
                    failures.of(parser, parser.name, others_remain=len(self.plan.parsers) > 1),
                    schedule.parsing(parser) as work,
                ):
                    runner.do(work)
            finally:
                parsed[parser].set()

        def run(model: Model, all_own: list[Cell]) -> None:
            with self._failing(model):
                model.prepare(list(dict.fromkeys(cell.embedder for cell in all_own)), self.store, runner)
                make_fits(model, schedule.fits(model), self.store, runner)
                for parser in schedule.parsers(model):
                    parsed[parser].wait()
                runner.do(schedule.measuring(model, lambda parser: parser in failures))
            own = self._sound(pending.get(model, ()))
            self._score(f"Scoring with {model.title}", own, list(self._scoring_jobs(own, schedule)))

        actions = [
            *(partial(parse, each) for each in parsed),
            *(partial(run, *each) for each in _by_model(every).items()),
        ]
        (runner if schedule or (cells and runner.offloads(self.pairs)) else Runner()).side_by_side(actions)
        for each in large:  # of all models together, so that each resample is drawn once
            if sound := self._sound(each.cells):
                replace(each, cells=sound).score(schedule.shards, self.store, runner)

    def _scoring_jobs(self, cells: list[Cell], schedule: Schedule) -> Iterator[tuple[int, Callable[[], None]]]:
        sizes = np.array([cell.dataset.facts.pairs for cell in cells])
        for run in runs_of(sizes, PAIRS_PER_JOB) if cells else ():
            parts = [(cell, schedule.shards[cell.cut]) for cell in cells[run]]
            yield len(parts), partial(_score_cells, parts, self.store)

    def _score(self, name: str, cells: list[Cell], jobs: Sequence[tuple[int, Callable[[], None]]]) -> None:
        work = Work.of_calls(name, jobs, "cells", pairs_in(cell.dataset for cell in cells), ())
        self.runner.do(replace(work, is_light=self._has_own_metric or not self.runner.offloads(self.pairs)))


def _score_cells(cells: Sequence[tuple[Cell, StoredShards]], store: Store) -> None:
    for (key, shards), alike in groupby(cells, lambda each: (each[0].measurement_key, each[1])):
        values, coverage = measured(key, shards, store)
        for cell, _ in alike:
            score_cell(cell, predict(cell, values, coverage, store), store)


def _by_model(cells: list[Cell]) -> dict[Model, list[Cell]]:
    grouped: dict[Model, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.embedder.model, []).append(cell)
    return grouped


def _warn_of_uncertain_trees(cells: list[Cell]) -> None:
    """It matters only where a word's vector depends on its place."""
    affected = {
        cell.dataset.name: cell.dataset.facts.uncertain_trees
        for cell in cells
        if cell.recipe.parser == RELEASED and cell.recipe.structure == "dependency"
        if cell.embedder.model.sees_context(cell.recipe.view)
    }
    for name, count in affected.items():
        if count:
            log.warning(
                "%s: in %s, the released dependency tree does not say which of two equal words it means, "
                "and the nearest is taken.",
                name,
                counted(count, "text"),
            )

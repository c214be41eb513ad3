"""From cells to their scores.

A resample depends only on its number. So the scores and intervals are those that one job would give.
"""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from icds_core.base.arrays import runs_of
from icds_core.base.errors import counted
from icds_core.base.executor import Executor, Paths, Work
from icds_core.base.hashing import digest
from icds_core.base.progress import log
from icds_core.base.store import Store
from icds_core.datasets.loading import MANY_PAIRS, pairs_in
from icds_core.embedders.base import Model
from icds_core.evaluation import measuring
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.measuring import MeasureJob, Measurement, MeasureWorker, measured
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.predicting import Predicted, predict, store_rivals
from icds_core.evaluation.scoring import Scored, required_scores, score_cell, score_mean, scores_key, stored_scores
from icds_core.evaluation.shards import CutKey, StoredShards
from icds_core.evaluation.writer import RunRecord
from icds_core.stats.intervals import RESAMPLES
from icds_core.stats.summary import resampled_scores
from icds_core.syntax.parsers.base import RELEASED, TreeSource
from icds_core.systems.batch import parse_work
from icds_core.transforms.fitting import Fit, fits_of, make_fits


class Schedule:
    """The measurements that some cells need and the store lacks, by model and shard."""

    def __init__(self, cells: list[Cell], store: Store, executor: Executor) -> None:
        self._store, self._executor = store, executor
        by_cut = {cell.cut: cell for cell in cells}
        self.shards = {cut: StoredShards(cut, store) for cut in by_cut}
        uncut = [cell for cut, cell in by_cut.items() if not self.shards[cut].is_cut]
        cuts = [partial(_cut, cell, self.shards[cell.cut]) for cell in uncut]
        large = {cell.dataset.name: cell.dataset for cell in uncut if cell.dataset.facts.pairs >= MANY_PAIRS}
        meanwhile = [partial(store_rivals, dataset, store) for dataset in large.values()]
        executor.call("Cutting into shards", [*cuts, *meanwhile], pairs_in(cell.dataset for cell in uncut))
        wanted = {
            self.shards[cell.cut].key_of(key, number): (cell, number)
            for key, cell in {cell.measurement_key: cell for cell in cells}.items()
            for number in range(len(self.shards[cell.cut].facts))
        }
        self._missing: dict[Model, dict[tuple[CutKey, int], MeasureJob]] = {}
        is_stored = store.each(lambda key: store.get(measuring.STAGE, key) is not None, wanted)
        for key, (cell, number) in (each for each, found in zip(wanted.items(), is_stored, strict=True) if not found):
            jobs, shard = self._missing.setdefault(cell.embedder.model, {}), (cell.cut, number)
            measurement = Measurement(key, cell.recipe, None if cell.similarity.takes_products else cell.similarity)
            jobs.setdefault(shard, MeasureJob(*shard, [])).measurements.append(measurement)

    def __bool__(self) -> bool:
        return bool(self._missing)

    def _jobs(self, model: Model | None = None) -> list[MeasureJob]:
        return [job for each, jobs in self._missing.items() if model in (None, each) for job in jobs.values()]

    def parsers(self, model: Model | None = None) -> list[TreeSource]:
        """Those whose stored trees the model needs, or else any model."""
        found = dict.fromkeys(parser for job in self._jobs(model) for parser in job.shapes_by_parser)
        return [parser for parser in found if parser.is_stored]

    def parsing(self, parser: TreeSource) -> AbstractContextManager[Work]:
        wanted = list(dict.fromkeys((job.cut, job.shard) for job in self._jobs() if parser in job.shapes_by_parser))
        texts = sum(self.shards[cut].facts[number].texts for cut, number in wanted)
        return parse_work(parser, partial(_texts_of, self.shards, wanted), texts, self._store, self._executor)

    def fits(self, model: Model) -> list[Fit]:
        recipes = dict.fromkeys(each.recipe for job in self._jobs(model) for each in job.measurements)
        return [fit for each in recipes for fit in fits_of(each.transform, each.view)]

    def measuring(self, model: Model, has_failed: Callable[[TreeSource | None], bool]) -> Work:
        jobs = [
            replace(job, measurements=kept)
            for job in self._jobs(model)
            if (kept := [each for each in job.measurements if not has_failed(each.recipe.parser)])
        ]
        # The longest first, so that no worker is left alone with one at the end.
        jobs.sort(key=lambda job: -self.shards[job.cut].facts[job.shard].cost)
        sized = [(self.shards[job.cut].facts[job.shard].texts, job) for job in jobs]
        load = partial(MeasureWorker, model, self._store)
        work = Work.of(f"{model.verb} with {model.title}", load, sized, model.memory_bytes, "texts")
        if any(_language_models(job.measurements) for job in jobs):
            work = replace(work, memory_bytes=work.memory_bytes + 2 * 2**30, uses_gpu=True)
        return replace(work, uses_gpu=work.uses_gpu or model.uses_gpu, inputs=partial(_inputs, model))


def _cut(cell: Cell, shards: StoredShards) -> None:
    shards.cut(cell.given)


def _texts_of(shards: Mapping[CutKey, StoredShards], wanted: Sequence[tuple[CutKey, int]]) -> pl.Series:
    return pl.concat(shards[cut].texts(number).select("text").collect() for cut, number in wanted)["text"]


def _inputs(model: Model, job: MeasureJob) -> list[Paths]:
    plugins = {plugin for each in job.measurements for plugin in each.plugins}
    return [*model.files, *(paths for plugin in plugins for paths in plugin.files), *_language_models(job.measurements)]


def _language_models(measurements: list[Measurement]) -> set[Paths]:
    models = {each.recipe.transform.language_model for each in measurements if each.recipe.transform}
    return {(model.path,) for model in models if model}


STAGE = "predictions"
_PARTS = "resamples"
CELLS_PER_JOB = 8  # they share the drawing, which takes as long as a cell
MOST_PARTS = 16  # each sorts its cells' predictions again


@dataclass(frozen=True)
class LargeCells:
    """Of one dataset."""

    cells: list[Cell]
    parts: int  # of the resamples

    def score(self, shards: Mapping[CutKey, StoredShards], store: Store, executor: Executor) -> None:
        cells, dataset = self.cells, self.cells[0].dataset

        def do(verb: str, jobs: Iterable[tuple[int, Callable[[], None]]], unit: str) -> None:
            executor.do(Work.of_calls(f"{verb} {dataset.name}", list(jobs), unit, dataset.facts.pairs, ()))

        left = (cell for cell in cells if not store.get(STAGE, scores_key(cell)))
        alike = [list(each) for _, each in groupby(left, lambda cell: (cell.measurement_key, cell.cut))]
        do("Predicting", ((len(each), partial(_predict, each, shards[each[0].cut], store)) for each in alike), "cells")
        parts = [range(*ends) for ends in pairwise(RESAMPLES * at // self.parts for at in range(self.parts + 1))]
        groups = [cells[at : at + CELLS_PER_JOB] for at in range(0, len(cells), CELLS_PER_JOB)]
        do("Resampling", ((1, partial(_resample, some, part, store)) for some in groups for part in parts), "parts")
        do("Scoring", ((1, partial(_score, cell, parts, store)) for cell in cells), "cells")


def large_cells(cells: Sequence[Cell], executor: Executor) -> list[LargeCells]:
    """Those that are too few to keep the workers busy, by dataset."""
    by_dataset: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if cell.dataset.facts.pairs >= MANY_PAIRS):
        by_dataset.setdefault(cell.dataset.name, []).append(cell)
    found = []
    for alike in by_dataset.values():
        jobs = -(-len(alike) // CELLS_PER_JOB)
        if (parts := min(-(-executor.workers_for(alike[0].dataset.facts.pairs) // jobs), MOST_PARTS)) > 1:
            found.append(LargeCells(alike, parts))
    return found


def _predict(cells: Sequence[Cell], shards: StoredShards, store: Store) -> None:
    """They share a measurement."""
    values, coverage = measured(cells[0].measurement_key, shards, store)
    for cell in cells:
        predicted = predict(cell, values, coverage, store)
        with store.put(STAGE, scores_key(cell)) as draft:
            np.savez(draft.folder / "items.npz", allow_pickle=False, **predicted.arrays)
            np.savez(draft.folder / "subsets.npz", *(array for each in predicted.subsets.values() for array in each))
            (draft.folder / "facts.json").write_text(json.dumps([predicted.facts, predicted.bound]))


def _predictions(cell: Cell, store: Store) -> Predicted:
    folder = store.require(STAGE, scores_key(cell)).folder
    facts, bound = json.loads((folder / "facts.json").read_bytes())
    with np.load(folder / "items.npz") as arrays, np.load(folder / "subsets.npz") as flat:
        subsets = {name: (flat[f"arr_{2 * at}"], flat[f"arr_{2 * at + 1}"]) for at, name in enumerate(facts)}
        return Predicted(dict(arrays), subsets, facts, bound)


def _part_key(cell: Cell, part: range) -> str:
    return digest(scores_key(cell), part.start, part.stop)


def _resample(cells: Sequence[Cell], part: range, store: Store) -> None:
    for cell in (cell for cell in cells if not store.get(_PARTS, _part_key(cell, part))):
        subsets, dataset = _predictions(cell, store).subsets, cell.dataset
        found = resampled_scores(dataset.data, subsets, cell.metrics, dataset.metric, part)
        with store.put(_PARTS, _part_key(cell, part)) as draft:
            draft.facts["scores"] = list(found)
            np.save(draft.folder / "values.npy", np.reshape([*found.values()], (len(found), len(part))))


def _score(cell: Cell, parts: Sequence[range], store: Store) -> None:
    stored = [store.require(_PARTS, _part_key(cell, part)) for part in parts]
    values = np.hstack([np.load(each.file("values.npy")) for each in stored])
    resampled = {(subset, name): row for (subset, name), row in zip(stored[0].facts["scores"], values, strict=True)}
    score_cell(cell, _predictions(cell, store), store, resampled)


T = TypeVar("T")

PAIRS_PER_JOB = 100_000  # of scoring, over all its cells


@dataclass
class Computation:
    plan: Plan
    store: Store
    executor: Executor
    record: RunRecord
    pairs: int = 0  # over the cells that were computed

    def call(self, name: str, actions: Sequence[Callable[[], T]]) -> list[T]:
        """For functions that read the plan's datasets and predictions."""
        return self.executor.call(name, actions, self.offered)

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
        schedule, executor, failures = Schedule(cells, self.store, self.executor), self.executor, self.plan.failures
        large = [] if self._has_own_metric else large_cells(cells, executor)
        pending = _by_model([cell for cell in cells if not any(cell in each.cells for each in large)])
        parsed = {parser: threading.Event() for parser in schedule.parsers()}

        def parse(parser: TreeSource) -> None:
            try:
                with (
                    failures.of(parser, parser.name, others_remain=len(self.plan.parsers) > 1),
                    schedule.parsing(parser) as work,
                ):
                    executor.do(work)
            finally:
                parsed[parser].set()

        def run(model: Model, all_own: list[Cell]) -> None:
            with self._failing(model):
                model.prepare(list(dict.fromkeys(cell.embedder for cell in all_own)), self.store, executor)
                make_fits(model, schedule.fits(model), self.store, executor)
                for parser in schedule.parsers(model):
                    parsed[parser].wait()
                executor.do(schedule.measuring(model, lambda parser: parser in failures))
            own = self._sound(pending.get(model, ()))
            self._score(f"Scoring with {model.title}", own, list(self._scoring_jobs(own, schedule)))

        actions = [
            *(partial(parse, each) for each in parsed),
            *(partial(run, *each) for each in _by_model(every).items()),
        ]
        (executor if schedule or (cells and executor.offloads(self.pairs)) else Executor()).side_by_side(actions)
        for each in large:  # of all models together, so that each resample is drawn once
            if sound := self._sound(each.cells):
                replace(each, cells=sound).score(schedule.shards, self.store, executor)

    def _scoring_jobs(self, cells: list[Cell], schedule: Schedule) -> Iterator[tuple[int, Callable[[], None]]]:
        sizes = np.array([cell.dataset.facts.pairs for cell in cells])
        for run in runs_of(sizes, PAIRS_PER_JOB) if cells else ():
            parts = [(cell, schedule.shards[cell.cut]) for cell in cells[run]]
            yield len(parts), partial(_score_cells, parts, self.store)

    def _score(self, name: str, cells: list[Cell], jobs: Sequence[tuple[int, Callable[[], None]]]) -> None:
        work = Work.of_calls(name, jobs, "cells", pairs_in(cell.dataset for cell in cells), ())
        self.executor.do(replace(work, is_light=self._has_own_metric or not self.executor.offloads(self.pairs)))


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

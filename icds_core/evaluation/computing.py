"""From cells to their scores, in four stages: parse, fit, predict and score.

Large cells share out the resamples of their intervals. A resample depends only on its number, so the scores and
intervals are those that one job would give.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from operator import call, itemgetter
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import grouped, runs_of
from icds_core.base.errors import IcdsError, InfrastructureError, plural
from icds_core.base.executor import Executor, Job, Paths, Work
from icds_core.base.progress import log
from icds_core.base.store import Store
from icds_core.datasets.loading import MANY_PAIRS, pairs_in
from icds_core.embedders.base import Model
from icds_core.evaluation import measuring
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.measuring import MeasureJob, Measurement, MeasureWorker, read_measurement
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.predicting import Predicted, bag_jobs, predict
from icds_core.evaluation.scoring import Scored, required_scores, score_cell, score_mean, scores_key, stored_scores
from icds_core.evaluation.shards import CutKey, StoredShards
from icds_core.preferences.selection import prepare
from icds_core.stats.bootstrap import blocks_of, forget_draws
from icds_core.stats.intervals import RESAMPLES
from icds_core.stats.summary import Resampled, resamplers
from icds_core.syntax.parsers.base import RELEASED, TreeSource
from icds_core.systems import learning
from icds_core.systems.batch import parse_work
from icds_core.systems.learning import learning_key, tell_of_fit
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.recipe import Recipe
from icds_core.transforms.fitting import Fit, fits_of, fitting_work, merging_work

STAGE = "predictions"  # of large cells
PAIRS_PER_JOB = 100_000  # of scoring, over all its cells
CELLS_PER_JOB = 4  # of resampling. They share the drawing, which takes as long as two cells
_CORPUS_BYTES = 2 * 2**30  # of a worker that holds a corpus's words and phrases as vectors
RESAMPLING_JOBS = 64  # at most, since each sorts its cells' predictions again

Shards = Mapping[CutKey, StoredShards]
_Placed = tuple[CutKey, int, Measurement]  # with its shard, or its part of the shared texts


def has_own_metric(plan: Plan) -> bool:
    """A user's metric is run by the driver, since the nodes need not have what it imports or reads."""
    return any(metric.plugin for metric in plan.cells[0].metrics)


class Computation:
    """What the store lacks of some of a plan's cells. Each stage leaves out the models and parsers that have failed."""

    def __init__(self, plan: Plan, cells: list[Cell], store: Store, executor: Executor) -> None:
        _warn_of_uncertain_trees(cells)
        self._plan, self._store, self._executor = plan, store, executor
        self._cells = self._sound(cells)
        self._scored = {each.cell: each for each in stored_scores(self._cells, store) if each}
        self._pending = [cell for cell in self._cells if cell not in self._scored]
        self.shards = {cell.cut: StoredShards(cell.cut, store) for cell in self._pending if not cell.parts}

    def _sound(self, cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if not self._plan.has_failed(cell)]

    def _fail(self, part: Model | TreeSource, error: IcdsError) -> None:
        """Notes the error as that part's, unless it would befall any other too."""
        if isinstance(error, InfrastructureError):
            raise error
        self._plan.failures.add(part, part.name, error)
        if len(self._plan.models if isinstance(part, Model) else self._plan.parsers) > 1:
            log.warning("%s failed, and the run goes on without it: %s", part.name, error)

    def _cut(self) -> None:
        by_cut = {cell.cut: cell for cell in self._pending if not cell.parts}
        uncut = [cell for cut, cell in by_cut.items() if not self.shards[cut].is_cut]
        cuts = [partial(_cut, cell, self.shards[cell.cut]) for cell in uncut]
        datasets = {cell.dataset.name: cell.dataset for cell in uncut}.values()
        meanwhile = [job for dataset in datasets for job in bag_jobs(dataset, self._store)]
        job = Job.over(pairs_in(cell.dataset for cell in uncut), "Cutting into shards", call)
        self._executor.map(job, [*cuts, *meanwhile])

    @cached_property
    def _missing(self) -> dict[Model, list[_Placed]]:
        """The measurements that the store lacks."""
        self._cut()
        wanted = {
            self.shards[cell.cut].key_of(key, number): (cell, number)
            for key, cell in {cell.measurement_key: cell for cell in self._pending if not cell.parts}.items()
            for number in range(len(self.shards[cell.cut].facts))
        }
        stored = self._store.each(partial(self._store.get, measuring.STAGE), wanted)
        missing: dict[Model, list[_Placed]] = {}
        for key, (cell, number) in (each for each, found in zip(wanted.items(), stored, strict=True) if not found):
            shared = tuple(self.shards[cell.cut].shared_keys(cell.measurement_key))
            own = Measurement(key, cell.recipe, None if cell.similarity.takes_products else cell.similarity, shared)
            missing.setdefault(cell.embedder.model, []).append((cell.cut, number, own))
        return missing

    def _jobs(self) -> dict[Model, list[MeasureJob]]:
        failures = self._plan.failures
        return {
            model: _as_jobs(each for each in placed if each[2].recipe.parser not in failures)
            for model, placed in self._missing.items()
            if model not in failures
        }

    def parse(self) -> None:
        """Cuts the datasets into shards, and stores the trees that their texts lack."""
        wanted: dict[TreeSource, dict[tuple[CutKey, int], None]] = {}
        for job in (job for jobs in self._jobs().values() for job in jobs):
            for parser in (parser for parser in job.shapes_by_parser if parser.is_stored):
                wanted.setdefault(parser, {})[job.cut, job.shard] = None
        with ExitStack() as stack:
            works = {}
            for parser, shards in wanted.items():
                texts = partial(_texts_of, self.shards, list(shards))
                count = sum(self.shards[cut].facts[number].texts for cut, number in shards)
                works[parser] = stack.enter_context(parse_work(parser, texts, count, self._store, self._executor))
            self._executor.map_all(works, self._fail)

    def fit(self) -> None:
        """Every model is prepared, since that also tells of the faults in its files."""
        for model, cells in _by_model(self._cells).items():
            try:
                model.prepare(list(dict.fromkeys(cell.embedder for cell in cells)), self._store, self._executor)
                prepare((each for cell in cells for each in cell.indexes), self._store, self._executor)
            except IcdsError as error:
                self._fail(model, error)
        for work_of in (fitting_work, merging_work):
            works = {model: work_of(model, _fits(jobs), self._store) for model, jobs in self._jobs().items()}
            self._executor.map_all(works, self._fail)
        works = {model: self._learning_work(model, jobs) for model, jobs in self._jobs().items()}
        self._executor.map_all(works, self._fail)
        fitted = (cell for cell in self._sound(self._pending) if cell.recipe.composition.is_fitted)
        for cell, *_ in grouped(fitted, lambda cell: learning_key(cell.embedder.model, cell.recipe)).values():
            tell_of_fit(cell.embedder, cell.recipe, self._store, cell.dataset.name)

    def _learning_work(self, model: Model, jobs: list[MeasureJob]) -> Work:
        """Those that share their observed phrases stand together."""
        fitted = {learning_key(model, each): each for each in _recipes(jobs) if each.composition.is_fitted}
        lacking = [each for key, each in fitted.items() if not self._store.get(learning.STAGE, key)]
        job = Job(
            f"Fitting compositions of {model.title}",
            _learn,
            partial(Pipeline, model, self._store),
            unit="fits",
            memory_bytes=model.memory_bytes + _CORPUS_BYTES,
            uses_gpu=model.uses_gpu,
            files=lambda recipe: [*model.files, *recipe.files],
        )
        lacking.sort(key=lambda each: repr((each.corpus and each.corpus.id, each.view, each.transform)))
        return Work(job, lacking)

    def predict(self) -> None:
        """Embeds and composes the texts, and stores what the similarities need of each pair."""
        sharing = {model: _sharing_jobs(jobs) for model, jobs in self._jobs().items()}
        self._executor.map_all({model: self._sharing_work(model, jobs) for model, jobs in sharing.items()}, self._fail)
        self._executor.map_all(self.measuring_works(), self._fail)
        keys = [each.key for jobs in sharing.values() for job in jobs for each in job.measurements]
        self._store.each(partial(self._store.remove, measuring.SHARED_STAGE), keys)

    def _sharing_work(self, model: Model, jobs: list[MeasureJob]) -> Work:
        job = self._measuring_job(model, jobs, f"{model.verb} shared texts", MeasureWorker.share)
        is_stored = partial(self._store.get, measuring.SHARED_STAGE)
        left = [each for each in jobs if not all(is_stored(own.key) for own in each.measurements)]
        return Work(job, iter(left), [len(self.shards[each.cut].shared[each.shard]) for each in left])

    def measuring_works(self) -> dict[Model, Work]:
        return {model: self._measuring_work(model, jobs) for model, jobs in self._jobs().items()}

    def _measuring_work(self, model: Model, jobs: list[MeasureJob]) -> Work:
        # The longest first, so that no worker is left alone with one at the end.
        jobs = sorted(jobs, key=lambda job: -self.shards[job.cut].facts[job.shard].cost)
        sizes = [self.shards[each.cut].facts[each.shard].texts for each in jobs]
        return Work(self._measuring_job(model, jobs, model.verb, MeasureWorker.run), iter(jobs), sizes)

    def _measuring_job(self, model: Model, jobs: list[MeasureJob], doing: str, run: Callable[..., None]) -> Job:
        recipes = _recipes(jobs)
        has_language_model = any(each.transform and each.transform.language_model for each in recipes)
        has_corpus = any(each.corpus for each in recipes)
        return Job(
            f"{doing} with {model.title}",
            run,
            partial(MeasureWorker, model, self._store),
            unit="texts",
            memory_bytes=model.memory_bytes + has_language_model * 2 * 2**30 + has_corpus * _CORPUS_BYTES,
            uses_gpu=model.uses_gpu or has_language_model,
            files=partial(_files, model),
        )

    def score(self) -> tuple[list[Scored], int]:
        """The scores of every cell that no failure stands in the way of, and how many of them are new."""
        pending, store = self._sound(self._pending), self._store
        means, shared = [cell for cell in pending if cell.parts], set[Cell]()
        large = (cell for cell in pending if not cell.parts and cell.dataset.facts.pairs >= MANY_PAIRS)
        for cells in () if has_own_metric(self._plan) else grouped(large, lambda cell: cell.dataset.name).values():
            for start in range(0, len(cells), most := CELLS_PER_JOB * RESAMPLING_JOBS):
                self._score_in_parts(cells[start : start + most])
            shared.update(cells)
        rest = [cell for own in _by_model(pending).values() for cell in own if not (cell.parts or cell in shared)]
        runs = runs_of(np.array([cell.dataset.facts.pairs for cell in rest]), PAIRS_PER_JOB) if rest else []
        job = self._job("Scoring", rest, partial(_predict, score_cell, self.shards, store))
        self._executor.map(job, groups := [rest[at] for at in runs], list(map(len, groups)))
        self._executor.map(self._job("Scoring the means", means, partial(score_mean, store=store)), means)
        scored = self._scored | {each.cell: each for each in required_scores(pending, store)}
        return [scored[cell] for cell in self._sound(self._cells)], len(pending)

    def _job(self, name: str, cells: list[Cell], run: Callable[..., Any], unit: str = "cells") -> Job:
        """Its memory goes by the cells' datasets, and whether it is worth a worker by all that is to be scored."""
        job = Job.over(pairs_in(cell.dataset for cell in cells), name, run, unit=unit)
        pairs = 0 if has_own_metric(self._plan) else sum(cell.dataset.facts.pairs for cell in self._pending)
        return replace(job, pairs=pairs, is_shown=True)

    def _score_in_parts(self, cells: list[Cell]) -> None:
        """They are of one dataset, and of all models together, so that a resample is seldom drawn again."""
        name, store, executor = cells[0].dataset.name, self._store, self._executor
        left = (cell for cell in cells if not store.get(STAGE, scores_key(cell)))
        alike = [list(each) for _, each in groupby(left, lambda cell: (cell.measurement_key, cell.cut))]
        job = self._job(f"Predicting {name}", cells, partial(_predict, _store_predictions, self.shards, store))
        executor.map(job, alike, list(map(len, alike)))
        groups = [tuple(cells[at : at + CELLS_PER_JOB]) for at in range(0, len(cells), CELLS_PER_JOB)]
        count = RESAMPLING_JOBS // len(groups)
        shares = [(group, part, count) for group in groups for part in range(count)]
        job = replace(self._job(f"Resampling {name}", cells, _Resampler.run, "parts"), load=partial(_Resampler, store))
        parts = grouped(chain.from_iterable(executor.map(job, shares)), itemgetter(0))
        inputs = [(cell, [found for _, found in parts.get(scores_key(cell), ())]) for cell in cells]
        executor.map(self._job(f"Scoring {name}", cells, partial(_score_resampled, store)), inputs)


def _by_model(cells: list[Cell]) -> dict[Model, list[Cell]]:
    return grouped(cells, lambda cell: cell.embedder.model)


def _cut(cell: Cell, shards: StoredShards) -> None:
    shards.cut(cell.given)


def _texts_of(shards: Shards, wanted: Sequence[tuple[CutKey, int]]) -> pl.Series:
    return pl.concat(shards[cut].texts(shards[cut].shard(number).texts)["text"] for cut, number in wanted)


def _as_jobs(placed: Iterable[_Placed]) -> list[MeasureJob]:
    by_place = grouped(placed, itemgetter(0, 1))
    return [MeasureJob(cut, shard, [each for *_, each in own]) for (cut, shard), own in by_place.items()]


def _sharing_jobs(jobs: list[MeasureJob]) -> list[MeasureJob]:
    parts = {
        key: (job.cut, part, Measurement(key, each.recipe, None))
        for job in jobs
        for each in job.measurements
        for part, key in enumerate(each.shared)
    }
    return _as_jobs(parts.values())


def _recipes(jobs: list[MeasureJob]) -> list[Recipe]:
    return list(dict.fromkeys(each.recipe for job in jobs for each in job.measurements))


def _fits(jobs: list[MeasureJob]) -> list[Fit]:
    return [fit for recipe in _recipes(jobs) for fit in fits_of(recipe.transform, recipe.view)]


def _learn(pipeline: Pipeline, recipe: Recipe) -> None:
    pipeline.learner.fit(recipe)


def _files(model: Model, job: MeasureJob) -> list[Paths]:
    plugins = {each.similarity.plugin for each in job.measurements if each.similarity and each.similarity.plugin}
    of_recipes = (paths for recipe in _recipes([job]) for paths in recipe.files)
    return list(dict.fromkeys([*model.files, *(paths for plugin in plugins for paths in plugin.files), *of_recipes]))


def _predict(keep: Callable[[Cell, Predicted, Store], None], shards: Shards, store: Store, cells: list[Cell]) -> None:
    """Neighbours that share a measurement read it once."""
    for (key, cut), alike in groupby(cells, lambda cell: (cell.measurement_key, cell.cut)):
        values, coverage = read_measurement(key, shards[cut], store)
        for cell in alike:
            keep(cell, predict(cell, values, coverage, store), store)


def _store_predictions(cell: Cell, predicted: Predicted, store: Store) -> None:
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


class _Resampler:
    """It keeps the predictions of its last cells in order, for their next part."""

    def __init__(self, store: Store) -> None:
        self._store, self._cells = store, tuple[Cell, ...]()

    def run(self, share: tuple[tuple[Cell, ...], int, int]) -> list[tuple[str, Resampled]]:
        """Of one of so many parts: for each of its blocks and cells, the cell's key and its resampled scores."""
        (cells, part, parts), found = share, []
        dataset = cells[0].dataset
        blocks = blocks_of(int(dataset.data.units.max()) + 1, RESAMPLES)
        for block in blocks[part * len(blocks) // parts : (part + 1) * len(blocks) // parts]:
            if cells != self._cells:
                self._cells, self._scores = cells, dict[str, Any]()
                for cell in cells:
                    subsets = _predictions(cell, self._store).subsets
                    self._scores[scores_key(cell)] = resamplers(dataset.data, subsets, cell.metrics, dataset.metric)
            found += [(key, {name: of(block) for name, of in own.items()}) for key, own in self._scores.items()]
            forget_draws()
        return found


def _score_resampled(store: Store, given: tuple[Cell, list[Resampled]]) -> None:
    cell, blocks = given
    resampled = {name: np.hstack([each[name] for each in blocks]) for name in blocks[0]}
    score_cell(cell, _predictions(cell, store), store, resampled)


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
            doubt = "the released dependency tree does not say which of two equal words it means"
            log.warning("%s: in %s, %s, and the nearest is taken.", name, plural(count, "text"), doubt)

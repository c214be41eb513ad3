"""Which work a plan still needs, given what the store holds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import polars as pl

from icds_core.cache import Store
from icds_core.cache.input_files import Paths
from icds_core.datasets.source import MANY_PAIRS, pairs_in
from icds_core.embedders.base import Model
from icds_core.evaluation import measuring
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.measuring import MeasureJob, Measurement, MeasureWorker
from icds_core.evaluation.stored_shards import CutKey, StoredShards
from icds_core.evaluation.ties import store_rivals
from icds_core.execution.work import Runner, Work
from icds_core.pipeline.parsing import parse_work
from icds_core.syntax.parsers.base import TreeSource
from icds_core.transforms.fitting import Fit, fits_of


class Schedule:
    """The measurements that some cells need and the store lacks, by model and shard."""

    def __init__(self, cells: list[Cell], store: Store, runner: Runner) -> None:
        self._store, self._runner = store, runner
        by_cut = {cell.cut: cell for cell in cells}
        self.shards = {cut: StoredShards(cut, store) for cut in by_cut}
        uncut = [cell for cut, cell in by_cut.items() if not self.shards[cut].is_cut]
        cuts = [partial(_cut, cell, self.shards[cell.cut]) for cell in uncut]
        large = {cell.dataset.name: cell.dataset for cell in uncut if cell.dataset.facts.pairs >= MANY_PAIRS}
        meanwhile = [partial(store_rivals, dataset, store) for dataset in large.values()]
        runner.call("Cutting into shards", [*cuts, *meanwhile], pairs_in(cell.dataset for cell in uncut))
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
        return parse_work(parser, partial(_texts_of, self.shards, wanted), texts, self._store, self._runner)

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

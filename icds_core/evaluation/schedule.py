"""Which work a plan still needs, given what the store holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.hashing import digest, package_versions
from icds_core.cache import Store, Stored
from icds_core.cache.input_files import Paths
from icds_core.datasets.dataset import Dataset
from icds_core.embedders.base import Model
from icds_core.evaluation import measuring
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.measuring import MeasureJob, Measurement, MeasureWorker
from icds_core.evaluation.shards import Shard, cut_into_shards
from icds_core.execution.work import Work
from icds_core.pipeline.batch import Batch
from icds_core.pipeline.coverage import COVERAGE
from icds_core.pipeline.parsing import parse_work, stored_parses, trees_of
from icds_core.syntax.parsers.base import GivenTrees, TreeSource
from icds_core.transforms.fitting import fit_work, fits_of


def measurement_key(cell: Cell) -> str:
    """Covers everything that can change the numbers measured for a cell's pairs."""
    similarity = cell.similarity
    own = similarity.plugin.key if similarity.plugin else None
    aligning = similarity.alignment and (similarity.identity, package_versions("POT"))
    return digest(measuring.STAGE_VERSION, cell.given.id, cell.vectors_key, own or aligning)


class Schedule:
    """The measurements that some cells need and the store lacks, by model and shard."""

    def __init__(self, cells: list[Cell], store: Store) -> None:
        self._store = store
        self._datasets = {cell.given.id: cell.given for cell in cells}
        self._shards = {name: cut_into_shards(data.pairs) for name, data in self._datasets.items()}
        self._missing: dict[Model, dict[tuple[str, int], list[Measurement]]] = {}
        distinct = {measurement_key(cell): cell for cell in cells}
        wanted = {
            shard_key: (cell, number)
            for key, cell in distinct.items()
            for number, shard_key in enumerate(self._shard_keys(key, cell.given.id))
        }
        for (key, (cell, number)), stored in zip(wanted.items(), store.each(self._stored, wanted), strict=True):
            if stored is None:
                jobs = self._missing.setdefault(cell.embedder.model, {})
                measurement = Measurement(key, cell.recipe, None if cell.similarity.takes_products else cell.similarity)
                jobs.setdefault((cell.given.id, number), []).append(measurement)

    def _stored(self, key: str) -> Stored | None:
        return self._store.get(measuring.STAGE, key)

    def _shard_keys(self, key: str, dataset: str) -> list[str]:
        return [digest(key, shard.checksum) for shard in self._shards[dataset]]

    def parsing(self) -> Iterator[tuple[TreeSource, Work]]:
        wanted: dict[TreeSource, list[pl.Series]] = {}
        for jobs in self._missing.values():
            for (dataset, number), measurements in jobs.items():
                for parser in _shapes_by_parser(measurements):
                    texts = self._datasets[dataset].bare_texts[self._shards[dataset][number].texts]
                    wanted.setdefault(parser, []).append(texts)
        for parser, parts in wanted.items():
            if parser.is_stored and (work := parse_work(parser, pl.concat(parts), self._store)):
                yield parser, work

    def fitting(self) -> Iterator[tuple[Model, Work]]:
        for model, jobs in self._missing.items():
            recipes = {each.recipe for wanted in jobs.values() for each in wanted}
            yield (
                model,
                fit_work(model, [fit for each in recipes for fit in fits_of(each.transform, each.view)], self._store),
            )

    def measuring(self) -> Iterator[tuple[Model, Work]]:
        for model, jobs in self._missing.items():
            parts = [
                (self._datasets[name], self._shards[name][number], wanted) for (name, number), wanted in jobs.items()
            ]
            # The longest first, so that no worker is left alone with one at the end.
            parts.sort(key=lambda part: -int(part[0].texts[part[1].texts].str.len_bytes().sum()))
            load, texts = partial(MeasureWorker, model, self._store), sum(len(shard.texts) for _, shard, _ in parts)
            work = Work(
                f"{model.verb} with {model.title}", load, self._jobs(parts), len(parts), texts, model.memory_bytes
            )
            if _language_models([each for needed in jobs.values() for each in needed]):
                work = replace(work, memory_bytes=work.memory_bytes + 2 * 2**30, uses_gpu=True)
            yield model, replace(work, uses_gpu=work.uses_gpu or model.uses_gpu, inputs=partial(_inputs, model))

    def _jobs(self, parts: list[tuple[Dataset, Shard, list[Measurement]]]) -> Iterator[tuple[int, MeasureJob]]:
        parses: dict[TreeSource, pl.LazyFrame] = {}
        for dataset, shard, measurements in parts:
            texts, trees = dataset.bare_texts[shard.texts], {}
            for parser, shapes in _shapes_by_parser(measurements).items():
                if parser.is_stored:
                    if parser not in parses:
                        parses[parser] = stored_parses(parser, self._store)
                    trees[parser.id] = trees_of(texts, parses[parser], shapes)
                elif isinstance(parser, GivenTrees) and dataset.trees is not None:
                    trees[parser.id] = trees_of(texts, dataset.trees.lazy(), shapes)
            targets = None if dataset.targets is None else dataset.targets[shard.texts]
            yield len(texts), MeasureJob(shard, Batch(texts.to_list(), trees, targets), measurements)

    def measured(self, cell: Cell) -> tuple[Floats, Ints]:
        """A cell's values for every pair of its dataset, and its coverage of every text."""
        dataset = cell.given
        values = np.empty((dataset.items.height, 3 if cell.similarity.takes_products else 1))
        coverage = np.empty((len(dataset.texts), len(COVERAGE)), np.int64)
        for shard, key in zip(
            self._shards[dataset.id], self._shard_keys(measurement_key(cell), dataset.id), strict=True
        ):
            stored = self._store.require(measuring.STAGE, key)
            values[shard.items] = np.load(stored.folder / "values.npy")
            coverage[shard.texts] = np.load(stored.folder / "coverage.npy")
        return values, coverage


def _inputs(model: Model, job: MeasureJob) -> list[Paths]:
    plugins = {plugin for each in job.measurements for plugin in each.plugins}
    return [*model.files, *(paths for plugin in plugins for paths in plugin.files), *_language_models(job.measurements)]


def _language_models(measurements: list[Measurement]) -> set[Paths]:
    models = {each.recipe.transform.language_model for each in measurements if each.recipe.transform}
    return {(model.path,) for model in models if model}


def _shapes_by_parser(measurements: list[Measurement]) -> dict[TreeSource, list[str]]:
    shapes: dict[TreeSource, set[str]] = {}
    for recipe in (measurement.recipe for measurement in measurements):
        if recipe.parser:
            shapes.setdefault(recipe.parser, set()).update(recipe.columns)
    return {parser: sorted(columns) for parser, columns in shapes.items()}

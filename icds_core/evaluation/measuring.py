"""The worker that embeds a shard's texts, composes them, and keeps only a few numbers for each pair."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icds_core.algebra.composition import PRODUCT
from icds_core.algebra.kernel import inner_products
from icds_core.algebra.similarity import from_plugin
from icds_core.arrays import Floats, Ints
from icds_core.embedding.batching import SMALLER_BATCHES
from icds_core.embedding.embedders import Model
from icds_core.embedding.transforms.applying import Fitted
from icds_core.errors import IcdsError
from icds_core.evaluation.cells import Recipe
from icds_core.evaluation.composer import COVERAGE, Batch, compose_batch
from icds_core.evaluation.pair_measuring import pairs_in_batches, sparse_products
from icds_core.evaluation.shards import Shard
from icds_core.hardware import is_device_full
from icds_core.plugins import Plugin
from icds_core.progress import log
from icds_core.store import Store
from icds_core.syntax.sentences import parse_table

STAGE = "measurements"
STAGE_VERSION = 4
MEMORY_PER_JOB_BYTES = 2**29


@dataclass(frozen=True)
class Measurement:
    """For each pair: the three inner products that serve every built-in similarity, or a plug-in's value."""

    key: str
    recipe: Recipe
    similarity: Plugin | None


@dataclass(frozen=True)
class MeasureJob:
    shard: Shard
    batch: Batch  # with its trees, but for the tokeniser's, which the worker makes
    measurements: list[Measurement]


class MeasureWorker:
    def __init__(self, model: Model, store: Store) -> None:
        self._encoder, self._store, self._fitted = model.open(store), store, Fitted(model, store)

    def run(self, job: MeasureJob) -> None:
        texts, trees = job.batch.texts, dict(job.batch.trees)
        for parser in {each.recipe.parser for each in job.measurements}:
            if parser and parser.id not in trees:
                trees[parser.id] = parse_table(texts, parser.open().parse(texts), parser.shapes)
        for is_sparse, measure in ((False, self._stream), (True, self._by_pairs)):
            if own := [each for each in job.measurements if each.recipe.view.is_sparse == is_sparse]:
                measure(tally := _Tally(MeasureJob(job.shard, replace(job.batch, trees=trees), own)))
                for each in own:
                    store_measurement(self._store, each.key, tally.values[each.key], tally.coverage[each.recipe])

    def _by_pairs(self, tally: "_Tally") -> None:
        whole, recipes = tally.job.batch, list(tally.by_recipe)
        for run, numbers, pairs in pairs_in_batches(
            tally.job.shard.pairs, whole.texts, self._encoder.characters_per_batch
        ):
            for recipe, vectors, coverage in compose_batch(self._encoder, whole.part(numbers), recipes, self._fitted):
                tally.coverage[recipe][numbers] = coverage
                for each in tally.by_recipe[recipe]:
                    tally.values[each.key][run] = sparse_products(vectors, pairs)

    def _stream(self, tally: "_Tally") -> None:
        shard, whole, recipes = tally.job.shard, tally.job.batch, list(tally.by_recipe)

        def composed(numbers: range) -> Iterator[tuple[Ints, Recipe, Floats]]:
            batches = list(_batches(whole.texts, numbers, self._encoder.characters_per_batch))[::-1]
            while batches:
                part = whole.part(batch := batches.pop())
                try:
                    for recipe, vectors, coverage in compose_batch(self._encoder, part, recipes, self._fitted):
                        tally.coverage[recipe][batch] = coverage
                        yield batch, recipe, vectors
                except Exception as error:
                    if not is_device_full(error):
                        raise
                    if len(batch) == 1:
                        raise IcdsError("The GPU has too little free memory for even one text.") from None
                    log.warning("%s", SMALLER_BATCHES)
                    self._encoder.characters_per_batch = sum(map(len, part.texts)) // 2 + 1
                    batches += np.array_split(batch, 2)

        for batch, recipe, vectors in composed(range(shard.held)):
            if vectors.shape[1]:
                tally.held(recipe, vectors.shape[1])[batch] = vectors
        for batch, recipe, vectors in composed(range(shard.held, len(whole.texts))):
            tally.compare(recipe, batch, vectors)
        for recipe in recipes:
            tally.compare(recipe, np.arange(shard.held), tally.held(recipe, 0))


def store_measurement(store: Store, key: str, values: Floats, coverage: Ints) -> None:
    with store.put(STAGE, key) as stored:
        np.save(stored.folder / "values.npy", values)
        np.save(stored.folder / "coverage.npy", coverage)


def _batches(texts: Sequence[str], numbers: range, characters: int) -> Iterator[Ints]:
    """Texts of like length together, so that a transformer finds many with the same number of pieces."""
    lengths = np.array([len(texts[number]) + 1 for number in numbers], np.int64)
    order = np.argsort(lengths, kind="stable")
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // characters)) + 1
    return iter(np.split(order + numbers.start, cuts) if numbers else ())


class _Allocator:
    """Past a job's share of memory, arrays go to temporary files, so that a sweep of any size takes one pass."""

    def __init__(self) -> None:
        self._in_memory = 0
        self._free: Any = np.zeros(0, np.uint8)

    def zeros(self, shape: tuple[int, int], dtype: Any) -> Any:
        size = shape[0] * shape[1] * np.dtype(dtype).itemsize
        if self._in_memory + size <= MEMORY_PER_JOB_BYTES:
            self._in_memory += size
            return np.zeros(shape, dtype)
        if size > len(self._free):  # one file for many arrays, since each mapping keeps a descriptor open
            with tempfile.TemporaryFile() as file:
                self._free = np.asarray(np.memmap(file, np.uint8, "w+", shape=max(size, 2**28)))
        array, self._free = self._free[:size], self._free[-(-size // 64) * 64 :]
        return array.view(dtype).reshape(shape)


class _Tally:
    """A job's held vectors and results."""

    def __init__(self, job: MeasureJob) -> None:
        self.job, self._shard = job, job.shard
        self._zeros = _Allocator().zeros
        self._held: dict[Recipe, Floats] = {}
        self.by_recipe: dict[Recipe, list[Measurement]] = {}
        for measurement in job.measurements:
            self.by_recipe.setdefault(measurement.recipe, []).append(measurement)
        pairs = len(job.shard.items)
        self.values = {
            each.key: self._zeros((pairs, 1 if each.similarity else 3), np.float64) for each in job.measurements
        }
        self.coverage = {
            recipe: self._zeros((len(job.batch.texts), len(COVERAGE)), np.int32) for recipe in self.by_recipe
        }

    def held(self, recipe: Recipe, width: int) -> Floats:
        """The held texts' vectors, which are zero until a word has shown how wide they are."""
        if recipe not in self._held or self._held[recipe].shape[1] < width:
            precision = np.float64 if recipe.composition.name == PRODUCT else np.float32
            self._held[recipe] = self._zeros((self._shard.held, width), precision)
        return self._held[recipe]

    def compare(self, recipe: Recipe, batch: Ints, vectors: Floats) -> None:
        """Measures the pairs whose streamed text is in the batch."""
        shard, held = self._shard, self.held(recipe, vectors.shape[1])
        if not vectors.shape[1]:
            vectors = np.zeros((len(batch), held.shape[1]), np.float32)
        row_of_text = np.full(len(shard.texts), -1)
        row_of_text[batch] = np.arange(len(batch))
        rows = row_of_text[shard.pairs[:, 1 - shard.held_side]]
        pairs = np.flatnonzero(rows >= 0)
        one, other = (held, shard.pairs[pairs, shard.held_side]), (vectors, rows[pairs])
        left, right = (other, one) if shard.held_side else (one, other)
        for each in self.by_recipe[recipe]:
            self.values[each.key][pairs] = (
                from_plugin(each.similarity, *left, *right)[:, None]
                if each.similarity
                else inner_products(*left, *right)
            )

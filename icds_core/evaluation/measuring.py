"""The worker that embeds a shard's texts, composes them, and keeps only a few numbers for each pair."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from icds_core.algebra.kernel import inner_products
from icds_core.algebra.similarity import Similarity, sparse_products
from icds_core.algebra.word_matching import CHARACTERS_TO_ALIGN, align_pairs
from icds_core.base.arrays import Floats, Ints, grouped
from icds_core.base.store import LostWorkError, Store
from icds_core.embedders.base import Model
from icds_core.embedders.view import View
from icds_core.evaluation.shards import CutKey, Shard, StoredShards, pairs_in_batches
from icds_core.syntax.parsers.base import GivenTrees, TreeSource
from icds_core.systems.batch import Batch, stored_parses, trees_of
from icds_core.systems.coverage import COVERAGE, coverage_table
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.recipe import Recipe
from icds_core.transforms.fitting import Fit, fits_of, recall_words

STAGE, SHARED_STAGE = "measurements", "shared-vectors"
STAGE_VERSION = 11
PHRASE_PAIRS_AT_A_TIME = 400
MEMORY_PER_JOB_BYTES = 2**29
_NO_VECTORS = np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Measurement:
    """For each pair: the three inner products that serve most similarities, or the value of another."""

    key: str
    recipe: Recipe
    similarity: Similarity | None
    shared: tuple[str, ...] = ()  # the keys of the vectors that its shard may take from the store


def is_streamed(recipe: Recipe) -> bool:
    """Whether it gives dense vectors. Any other is worked out a few pairs at a time."""
    return not (recipe.view.reads_roles or recipe.view.is_sparse or recipe.gives_no_vector)


@dataclass(frozen=True)
class MeasureJob:
    cut: CutKey
    shard: int  # or for `share`, the part of the shared texts
    measurements: list[Measurement]

    @property
    def shapes_by_parser(self) -> dict[TreeSource, list[str]]:
        shapes: dict[TreeSource, set[str]] = {}
        for recipe in (measurement.recipe for measurement in self.measurements):
            if recipe.parser:
                shapes.setdefault(recipe.parser, set()).update(recipe.columns)
        return {parser: sorted(columns) for parser, columns in shapes.items()}


class MeasureWorker:
    def __init__(self, model: Model, store: Store) -> None:
        self._pipeline = Pipeline(model, store)
        self._shards = cache(partial(StoredShards, store=store))
        self._parses = cache(partial(stored_parses, store=store))
        self._recalled: set[Fit] = set()

    def run(self, job: MeasureJob) -> None:
        shard = self._shards(job.cut).shard(job.shard)
        batch, groups = self._read(job, shard.texts), dict[View | bool, list[Measurement]]()
        for each in job.measurements:  # a preference model holds few views at a time
            view, by_pairs = each.recipe.view, not is_streamed(each.recipe)
            if each.similarity and each.similarity.task:
                asked = zip(shard.pairs.tolist(), self._shards(job.cut).relations(shard), strict=True)
                items = [(batch.texts[a], relations, batch.texts[b]) for (a, b), relations in asked]
                values = self._pipeline.learner.measure(each.recipe, each.similarity, items)
                self._store(each, values[:, None], coverage_table({"tokens": 1}, len(batch.texts)))
            else:
                groups.setdefault(view if view.reads_roles else by_pairs, []).append(each)
        for kind, measurements in groups.items():
            tally = _Tally(shard, batch, measurements)
            if kind is False:
                self._stream(tally, self._shards(job.cut).shared)
            else:
                self._by_pairs(tally, None if kind is True else PHRASE_PAIRS_AT_A_TIME)
            for each in measurements:
                self._store(each, tally.values[each.key], tally.coverage[each.recipe])

    def share(self, job: MeasureJob) -> None:
        texts = self._shards(job.cut).shared[job.shard]
        tally = _Tally(Shard(texts[:0], texts, len(texts), texts[:0], 0), self._read(job, texts), job.measurements)
        self._hold(tally, list(tally.by_recipe))
        for each in job.measurements:
            with self._pipeline.store.put(SHARED_STAGE, each.key) as stored:
                np.save(stored.folder / "vectors.npy", tally.held(each.recipe))
                np.save(stored.folder / "coverage.npy", tally.coverage[each.recipe])

    def _take_shared(self, tally: "_Tally", recipe: Recipe, parts: list[Ints]) -> bool:
        """They are only a short cut, which another run may have removed."""
        keys, held = tally.by_recipe[recipe][0].shared, tally.shard.texts[: tally.shard.held]
        with suppress(LostWorkError, FileNotFoundError):
            for key, part in zip(keys, parts, strict=True):
                folder = self._pipeline.store.require(SHARED_STAGE, key).folder
                _, ours, theirs = np.intersect1d(held, part, return_indices=True)
                tally.keep(recipe, ours, *(np.load(folder / f"{name}.npy")[theirs] for name in ("vectors", "coverage")))
            return bool(keys)
        return False

    def _recall_words(self, job: MeasureJob) -> None:
        pipeline, recipes = self._pipeline, {each.recipe for each in job.measurements}
        fits = {fit for each in recipes if each.view.words == "alone" for fit in fits_of(each.transform, each.view)}
        for view, keys in {(fit.view, tuple(fit.words_keys(pipeline.model))) for fit in fits - self._recalled}:
            recall_words(pipeline.encoder, view, keys, pipeline.store)
        self._recalled |= fits

    def _read(self, job: MeasureJob, numbers: Ints) -> Batch:
        """It has its trees, but for the tokeniser's, which the pipeline makes."""
        self._recall_words(job)
        texts, trees = (given := self._shards(job.cut).texts(numbers))["text"], {}
        for parser, shapes in job.shapes_by_parser.items():
            if parser.is_stored:
                trees[parser.id] = trees_of(texts, self._parses(parser), shapes)
            elif isinstance(parser, GivenTrees) and given.width > 1:
                trees[parser.id] = given.select(shapes)
        return Batch(texts.to_list(), trees, self._shards(job.cut).targets(numbers))

    def _by_pairs(self, tally: "_Tally", most_pairs: int | None) -> None:
        whole, characters = tally.batch, self._pipeline.encoder.characters_per_batch
        if any(recipe.keeps_words for recipe in tally.by_recipe):
            characters = min(characters, CHARACTERS_TO_ALIGN)
        for run, numbers, pairs in pairs_in_batches(tally.shard.pairs, whole.texts, characters, most_pairs):
            for recipe, vectors, coverage in self._pipeline.compose(whole.part(numbers), list(tally.by_recipe)):
                tally.coverage[recipe][numbers] = coverage
                for each in tally.by_recipe[recipe]:
                    if each.similarity and each.similarity.alignment:
                        values = align_pairs(vectors, pairs[:, 0], pairs[:, 1], each.similarity.alignment)[:, None]
                    elif each.similarity:
                        dense = vectors.toarray()
                        values = each.similarity.of_rows(dense, pairs[:, 0], dense, pairs[:, 1])[:, None]
                    elif recipe.gives_no_vector:
                        values = vectors.products(pairs)
                    else:
                        values = sparse_products(vectors, pairs)
                    tally.values[each.key][run] = values

    def _hold(self, tally: "_Tally", recipes: list[Recipe]) -> None:
        held = range(tally.shard.held if recipes else 0)
        for part, recipe, vectors, coverage in self._pipeline.compose_in_parts(tally.batch, held, recipes):
            tally.keep(recipe, part, vectors, coverage)

    def _stream(self, tally: "_Tally", shared: list[Ints]) -> None:
        shard, whole, recipes = tally.shard, tally.batch, list(tally.by_recipe)
        self._hold(tally, [recipe for recipe in recipes if not self._take_shared(tally, recipe, shared)])
        streamed = range(shard.held, len(whole.texts))
        for part, recipe, vectors, coverage in self._pipeline.compose_in_parts(whole, streamed, recipes):
            tally.coverage[recipe][part] = coverage
            tally.compare(recipe, part, vectors)
        for recipe in recipes:
            tally.compare(recipe, np.arange(shard.held), tally.held(recipe))

    def _store(self, measurement: Measurement, values: Floats, coverage: Ints) -> None:
        with self._pipeline.store.put(STAGE, measurement.key) as stored:
            np.save(stored.folder / "values.npy", values)
            narrowest = np.min_scalar_type(-1 - int(coverage.max(initial=0)))
            np.save(stored.folder / "coverage.npy", coverage.astype(narrowest))


def read_measurement(key: str, shards: StoredShards, store: Store) -> tuple[Floats, Ints]:
    """A measurement's values for every pair of its dataset, and its coverage of every text."""
    places, values, coverage = shards.places, [], []
    for stored in store.each(lambda number: store.require(STAGE, shards.key_of(key, number)), range(len(shards.facts))):
        values.append(np.load(stored.folder / "values.npy"))
        coverage.append(np.load(stored.folder / "coverage.npy"))
    return np.concatenate(values).take(places["items"], 0), np.concatenate(coverage).take(places["texts"], 0)


class _Tally:
    """A job's held vectors and results."""

    def __init__(self, shard: Shard, batch: Batch, measurements: list[Measurement]) -> None:
        self.shard, self.batch = shard, batch
        self._in_memory, self._free = 0, np.zeros(0, np.uint8)
        self._held: dict[Recipe, Floats] = {}
        self.by_recipe = grouped(measurements, lambda each: each.recipe)
        pairs = len(shard.items)
        self.values = {each.key: self._zeros((pairs, 1 if each.similarity else 3), np.float64) for each in measurements}
        self.coverage = {recipe: self._zeros((len(batch.texts), len(COVERAGE)), np.int32) for recipe in self.by_recipe}

    def _zeros(self, shape: tuple[int, int], dtype: Any) -> Any:
        """Past a job's share of memory, arrays go to temporary files, so that a sweep of any size takes one pass."""
        size = shape[0] * shape[1] * np.dtype(dtype).itemsize
        if self._in_memory + size <= MEMORY_PER_JOB_BYTES:
            self._in_memory += size
            return np.zeros(shape, dtype)
        if size > len(self._free):  # one file for many arrays, since each mapping keeps a descriptor open
            with tempfile.TemporaryFile() as file:
                self._free = np.asarray(np.memmap(file, np.uint8, "w+", shape=max(size, 2**28)))
        array, self._free = self._free[:size], self._free[-(-size // 64) * 64 :]
        return array.view(dtype).reshape(shape)

    def held(self, recipe: Recipe, like: Floats = _NO_VECTORS) -> Floats:
        """The held texts' vectors, which are zero until a word has shown how wide they are."""
        if recipe not in self._held or self._held[recipe].shape[1] < like.shape[1]:
            self._held[recipe] = self._zeros((self.shard.held, like.shape[1]), like.dtype)
        return self._held[recipe]

    def keep(self, recipe: Recipe, texts: Ints, vectors: Floats, coverage: Ints) -> None:
        self.coverage[recipe][texts] = coverage
        if vectors.shape[1]:
            self.held(recipe, vectors)[texts] = vectors

    def compare(self, recipe: Recipe, batch: Ints, vectors: Floats) -> None:
        """Measures the pairs whose streamed text is in the batch."""
        shard, held = self.shard, self.held(recipe, vectors)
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
                each.similarity.of_rows(*left, *right)[:, None] if each.similarity else inner_products(*left, *right)
            )

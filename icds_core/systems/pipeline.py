"""The one way from texts to vectors. Runs, explanations and the public encoder all take it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from icds_core.algebra.compositions.trees import Folded
from icds_core.algebra.kernel import MERGE
from icds_core.algebra.word_matching import WordSets
from icds_core.base.arrays import Floats, Ints, are_alike, grouped, sums_by_item
from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.executor import Executor
from icds_core.base.hardware import is_device_full
from icds_core.base.progress import log
from icds_core.base.store import Store
from icds_core.embedders.base import Embedder, Model
from icds_core.embedders.model_facts import SMALLER_BATCHES
from icds_core.embedders.preferences import PreferenceEncoder
from icds_core.embedders.view import View, WordEncoder
from icds_core.preferences.composing import Composed, Composer
from icds_core.preferences.selection import Preferences
from icds_core.preferences.spaces import Rows, lengths
from icds_core.syntax.parsers.base import BY_ROLES
from icds_core.syntax.phrases import Phrase, phrases_in
from icds_core.systems.batch import Batch, BatchWords, parts_of
from icds_core.systems.coverage import coverage_table
from icds_core.systems.learning import Learner, tell_of_fit
from icds_core.systems.reading import Prepared, ViewReader
from icds_core.systems.recipe import Recipe
from icds_core.transforms.fitting import FitCache, fits_of, fitting_work, merging_work


def _of_phrases(
    preferences: Preferences, phrases: Sequence[Phrase], recipes: Sequence[Recipe]
) -> Iterator[tuple[Recipe, Rows, Ints]]:
    """Phrases that have the same roles are composed together."""
    groups = grouped(range(len(phrases)), lambda place: phrases[place].roles).values()
    composers = [(phrases[own[0]], Composer(preferences, [phrases[at] for at in own])) for own in groups]
    places = np.argsort([place for own in groups for place in own])
    for recipe in recipes:
        vectors, coverage = zip(*(_composed(*each, recipe) for each in composers), strict=True)
        yield recipe, sparse.vstack(vectors, format="csr")[places], np.concatenate(coverage)[places]


def _composed(pattern: Phrase, composer: Composer, recipe: Recipe) -> tuple[Rows, Ints]:
    direction, unknown = recipe.direction or "l2r", composer.unknown
    directions = ("l2r", "r2l") if direction == "both" else (direction,)
    if recipe.composition.needs_preferences:
        composed = composer.read(recipe.readout, direction)
        readouts = ("head", "dependent") if recipe.readout == "text" else (recipe.readout,)
        places = [pattern.place_of(readout, each) for readout in readouts for each in directions]
    else:
        is_whole = recipe.readout == "text"
        places = [*range(len(pattern.words))] if is_whole else [pattern.place_of(recipe.readout, direction)]
        bare = [composer.bare[place] for place in places]
        composed, unknown = Composed(sum(bare[1:], bare[0]), np.zeros(len(unknown), bool)), unknown[:, places]
    counts = {
        "tokens": unknown.shape[1],
        "unknown": unknown.sum(axis=1),
        "empty": composer.unknown[:, places].all(axis=1),
        "backed_off": composed.backed_off,
        "zero": lengths(composed.vectors) == 0,
    }
    return composed.vectors, coverage_table(counts, len(unknown))


Vectors: TypeAlias = Any  # a row for each text: an array, sparse rows, or the WordSets of an alignment
_ROUNDING = 0.03  # by which a transformer in half precision may differ from one batch to the next


class Pipeline:
    """One model, loaded once, under any number of recipes."""

    def __init__(self, model: Model, store: Store) -> None:
        self.model, self.store, self.fitted = model, store, FitCache(model, store)
        self._parsers = cache(lambda source: source.open())
        self._widths: dict[Recipe, int] = {}
        self._probed: set[Recipe] = set()
        self.learner = Learner(self)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads the model for itself."""
        return Pipeline, (self.model, self.store)

    @cached_property
    def encoder(self) -> WordEncoder:
        return self.model.opened(self.store)

    def prepare(self, embedder: Embedder, recipe: Recipe) -> None:
        """Converts, indexes and fits in this process. A run has its workers do the same."""
        self.model.prepare([embedder], self.store, Executor())
        fits = fits_of(recipe.transform, recipe.view)
        Executor().map(*fitting_work(self.model, fits, self.store, lambda: self.encoder))
        Executor().map(*merging_work(self.model, fits, self.store))
        if recipe.composition.is_fitted and not recipe.fit:
            self.learner.fit(recipe)
            tell_of_fit(embedder, recipe, self.store)

    def readers(self, batch: Batch, views: Collection[View]) -> Iterator[ViewReader]:
        encoding, words = self.encoder.encode(batch.texts, views), BatchWords(batch, self.fitted, self._parsers)
        return (ViewReader(self.model, self.encoder, encoding, view, words) for view in views)

    def preferences(self, view: View) -> Preferences:
        return cast("PreferenceEncoder", self.encoder).preferences(view)

    def compose(self, batch: Batch, recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Vectors, Ints]]:
        """Each recipe's vectors and coverage. The vectors have width 0 if no word has shown the embedder's width."""
        by_view = grouped(recipes, lambda recipe: recipe.view)
        for (view, own), reader in zip(by_view.items(), self.readers(batch, by_view), strict=True):
            for alike in grouped(own, lambda recipe: recipe.transform).values():
                if view.reads_roles:
                    yield from _of_phrases(self.preferences(view), phrases_in(batch.trees[BY_ROLES.id]), alike)
                else:
                    yield from ((recipe, *self._from_words(batch, reader, recipe)) for recipe in alike)

    def compose_in_parts(
        self, batch: Batch, numbers: range, recipes: Sequence[Recipe]
    ) -> Iterator[tuple[Ints, Recipe, Vectors, Ints]]:
        """As many texts at a time as suit the model, each time with their numbers. A part may come twice."""
        parts = list(parts_of(batch.texts, numbers, self.encoder.characters_per_batch))[::-1]
        while parts:
            texts = batch.part(part := parts.pop())
            try:
                yield from ((part, *composed) for composed in self.compose(texts, recipes))
            except Exception as error:
                if not is_device_full(error):
                    raise
                if len(part) == 1:
                    raise IcdsError("The GPU has too little free memory for even one text.") from None
                log.warning("%s", SMALLER_BATCHES)
                self.encoder.characters_per_batch = sum(map(len, texts.texts)) // 2 + 1
                parts += np.array_split(part, 2)

    def vectors(
        self, batch: Batch, recipe: Recipe, advance: Callable[[int], None] = lambda _: None
    ) -> tuple[Vectors, Ints]:
        """Of any number of texts, in order; and their coverage."""
        size = len(batch.texts)
        vectors, coverage, parts = np.zeros((size, 0), np.float32), coverage_table({}, size), []
        for part, _, found, counts in self.compose_in_parts(batch, range(size), [recipe]):
            coverage[part] = counts
            if sparse.issparse(found) or recipe.keeps_words:
                parts.append((part, found))
            elif len(part) == size and (part[:-1] < part[1:]).all():
                vectors = found
            elif found.shape[1]:
                vectors = vectors if vectors.shape[1] else np.zeros((size, found.shape[1]), found.dtype)
                vectors[part] = found
            advance(len(part))
        if parts:
            numbers, rows = zip(*parts, strict=True)
            whole = WordSets.joined(rows) if recipe.keeps_words else sparse.vstack(rows, format="csr")
            return whole[np.argsort(np.concatenate(numbers))], coverage
        return vectors, coverage

    def _from_words(self, batch: Batch, reader: ViewReader, recipe: Recipe) -> tuple[Vectors, Ints]:
        composition, spread = self.learner.composition(recipe), None
        vectors: Vectors
        if composition.needs_pooling:
            vectors, counts = reader.pooled(composition.name)
        else:
            words_read = reader.prepare(recipe)
            leaves, counts, spread = words_read.leaves, dict(words_read.counts), words_read.leaves.spread
            if not composition.needs_all_words:
                program = words_read.program
                if composition.may_meet_bound:
                    counts["merges"] = sums_by_item(program.steps == MERGE, program.offsets)
                    counts["bounded"] = np.zeros(len(batch.texts), np.int64)
                vectors = composition.apply(leaves.table, program, counts.get("bounded"))
            elif not (leaves.table.shape[1] or recipe.gives_no_vector):
                vectors = np.zeros((len(batch.texts), 0), np.float32)
            else:
                vectors = composition.of_words(words_read.embedded)
                if isinstance(vectors, Folded):
                    vectors, counts["backed_off"] = vectors[0], vectors[1] | counts.get("backed_off", False)
                if composition.needs_checking:
                    vectors = self._checked(vectors, recipe, batch, words_read)
        # Known words can still compose to nothing, as under a large μ.
        is_zero = vectors.is_zero if recipe.gives_no_vector else ~vectors.any(axis=1)
        if recipe.keeps_words:  # an unknown word may still match by its spelling
            counts = counts | {"empty": is_zero}
        coverage = coverage_table(counts | {"zero": is_zero}, len(batch.texts))
        return spread(vectors) if spread and not recipe.gives_no_vector else vectors, coverage

    def _checked(self, vectors: Floats, recipe: Recipe, batch: Batch, words_read: Prepared) -> Floats:
        """What a plug-in, or a composition written like one, gave for a batch."""
        name = recipe.composition.name
        if vectors.ndim != 2 or len(vectors) != len(batch.texts) or not vectors.shape[1]:
            raise IcdsError(
                f"The composition {name} must return a row for each of {plural(len(batch.texts), 'text')}, "
                f"not the shape {vectors.shape}."
            )
        if self._widths.setdefault(recipe, vectors.shape[1]) != vectors.shape[1]:
            raise IcdsError(f"The composition {name} must return vectors of one width, whatever the batch.")
        vectors = np.where(words_read.counts["empty"][:, None], 0, vectors)
        if not (finite := np.isfinite(vectors).all(axis=1)).all():
            text = excerpt(batch.texts[int(finite.argmin())])
            raise IcdsError(f"The composition {name} returned NaN or infinity for {text}.")
        if recipe not in self._probed and len(filled := np.flatnonzero(~words_read.counts["empty"])) > 1:
            self._probed.add(recipe)
            _, alone, _ = next(self.compose(batch.part(filled[-1:]), [recipe]))
            if not are_alike(alone[0], vectors[filled[-1]], _ROUNDING) and np.isfinite(alone).all():
                raise IcdsError(
                    f"The composition {name} gives {excerpt(batch.texts[filled[-1]])} another vector when it is alone. "
                    "A text's vector must depend neither on the other texts nor on chance."
                )
        with np.errstate(over="ignore"):  # an overflow is reported with the score
            return vectors.astype(np.float32)

"""What a system takes from its corpus: fits that are made once and stored, and the corpus in its embedder's space."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.compositions.learnt import FITTED_RELATIONS, Fitted
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.compositions.trees import Pairs, Trees
from icds_core.algebra.measures import measure
from icds_core.algebra.similarity import Similarity
from icds_core.base.arrays import Arrays, Floats, Ints, read_arrays, runs_of, unit_rows, write_arrays
from icds_core.base.errors import IcdsError
from icds_core.base.progress import log
from icds_core.base.store import Store, digest, source_checksum
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import PHRASES_FILE, Corpus
from icds_core.embedders.base import Embedder, Model
from icds_core.embedders.view import PLAIN
from icds_core.preferences.observed import CorpusSpace
from icds_core.preferences.selection import PreferenceModel
from icds_core.preferences.settings import PreferenceOptions, at_most
from icds_core.preferences.slots import Lemma
from icds_core.preferences.spaces import DenseSpace
from icds_core.preferences.thematic_fit import Item, ThematicFit
from icds_core.preferences.windows import Reduced, WindowSpace
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.tokens import PARSE_COLUMNS, Sentence, parse_table
from icds_core.systems.batch import Batch
from icds_core.systems.recipe import Recipe
from icds_core.transforms import fitting

if TYPE_CHECKING:
    from icds_core.systems.pipeline import Pipeline

STAGE = "composition-fits"
AS_LEMMAS = GivenTrees("lemmas", "lemmas", ("sequence", "dependency"))  # a word for each text, with its labels
MOST_HELD_OUT, HELD_OUT_SHARE = 1_000, 0.05  # of the phrases, on which a fit is tested
_FILE = "fit.safetensors"


def index_of(corpus: Corpus) -> PreferenceModel:
    """The counts alone, with no space."""
    return PreferenceModel(corpus, None, PreferenceOptions(min_word=1, min_triple=1))


def learning_key(model: Model, recipe: Recipe) -> str:
    """It covers all that a recipe takes from its corpus."""
    composition, transform = recipe.composition, recipe.transform
    modules = list(map(source_checksum, (composition, Contexts, CorpusSpace, ThematicFit, Trees, measure, Learner)))
    code = model.versions, modules, composition.plugin and composition.plugin.key
    words = recipe.view.identity, transform and (fitting.STAGE_VERSION, transform.identity, transform.versions)
    return digest(code, model.key, words, composition.identity, recipe.corpus and recipe.corpus.id, recipe.held_out)


def tell_of_fit(embedder: Embedder, recipe: Recipe, store: Store, dataset: str | None = None) -> None:
    if (stored := store.get(STAGE, learning_key(embedder.model, recipe))) and (facts := stored.facts)["tested"]:
        log.info(
            "%s was fitted on %s phrases of %s. For %s others, the observed vector has the median rank %s among "
            "those of all the phrases; under the plain sum, %s.",
            f"{recipe.composition.name} over {embedder.name}"
            + (f", for {dataset}," if dataset and recipe.held_out else ""),
            f"{facts['phrases']:,}",
            recipe.corpus and recipe.corpus.name,
            *(f"{number:,.0f}" for number in (facts["tested"], *facts["ranks"])),
        )


class Learner:
    """For the recipes of one pipeline."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline, self._model, self._store = pipeline, pipeline.model, pipeline.store
        self._contexts, self._spaces, self._phrases = cache(Contexts), lru_cache(2)(self._space), lru_cache(1)(_phrases)
        self.composition = lru_cache(8)(self._composition)

    def space(self, recipe: Recipe) -> CorpusSpace:
        words = Recipe(recipe.view, COMPOSITIONS["sum"], AS_LEMMAS, transform=recipe.transform)
        return self._spaces(words, recipe.corpus)

    def _space(self, recipe: Recipe, corpus: Corpus) -> CorpusSpace:
        model = self._pipeline.preferences(recipe.view) if recipe.view.preferences else None
        embed, open_index = partial(self._of_lemmas, recipe), partial(index_of(corpus).slots, self._store)
        space = CorpusSpace(self._contexts(corpus), embed, open_index, model)
        if not model or not isinstance(model.space, DenseSpace) or recipe.transform:
            return space
        table, options = model.space.table, model.options
        if isinstance(table, Reduced) and isinstance(windows := table.space, WindowSpace):
            weigh = partial(windows.of_counts, measure=str(options.association), contexts=at_most(options.contexts))
            return replace(space, of_counts=lambda counts: table.project(weigh(counts)))
        return space

    def _of_lemmas(self, recipe: Recipe, words: Sequence[Lemma]) -> Any:
        """Each word is a text of its own. The recipe is a sum, whose parser is AS_LEMMAS."""
        if recipe.view.context == PLAIN and not recipe.transform:
            rows = self._pipeline.preferences(recipe.view).space.vectors(words)
            return rows if recipe.view.is_sparse else rows.toarray().astype(np.float32)
        texts = [lemma for lemma, _ in words]
        sentences = [[Sentence([lemma], [(0, len(lemma))], [lemma], [pos], [-1], ["root"])] for lemma, pos in words]
        parses = parse_table(texts, sentences, ["sequence", *PARSE_COLUMNS[: recipe.reads_parses]])
        return self._pipeline.vectors(Batch(texts, {AS_LEMMAS.id: parses}), recipe)[0]

    def _composition(self, recipe: Recipe) -> Composition:
        """With what it has `learnt`."""
        composition: Any = recipe.composition
        if composition.needs_corpus:
            composition = replace(composition, learnt=(self.fit_of if composition.is_fitted else self.space)(recipe))
        return cast("Composition", composition)

    def measure(self, recipe: Recipe, similarity: Similarity, items: Sequence[Item]) -> Floats:
        """By one of the similarities that ask the corpus. NaN for an item that cannot be scored."""
        return measure(similarity, self.composition(recipe), self.space(recipe), items)

    def fit_of(self, recipe: Recipe) -> Arrays:
        return recipe.fit or read_arrays(self._store.require(STAGE, learning_key(self._model, recipe)).file(_FILE))

    def fit(self, recipe: Recipe) -> None:
        """Unless the store has it. Some phrases are held out, to test it on."""
        composition, space = cast("Fitted", recipe.composition), self.space(recipe)
        if recipe.fit or self._store.get(STAGE, key := learning_key(self._model, recipe)):
            return
        options = composition.options
        phrases = self._phrases(space, options.min_count, options.phrases)
        scored = space.contexts.lemma_pairs(recipe.held_out)
        names = zip(phrases.head_lemmas, phrases.dependent_lemmas, strict=True)
        usable = np.flatnonzero([pair not in scored for pair in names])
        if not len(usable):
            raise IcdsError(
                f"{space.contexts.corpus.name} has no phrase of two known words {options.min_count} times, "
                f"to fit `{composition.name}` on. It takes a larger corpus, or a lower `min_count`."
            )
        order = np.random.RandomState(0).permutation(usable)
        tested, fitted = np.split(order, [min(MOST_HELD_OUT, int(HELD_OUT_SHARE * len(order)))])
        composition = replace(composition, learnt=composition.fit(phrases[np.sort(fitted)]))
        with self._store.put(STAGE, key) as draft:
            lemmas = {lemma for pair in scored for lemma in pair}
            write_arrays(composition.for_words(lemmas) if lemmas else composition.learnt, draft.folder / _FILE)
            draft.facts = {"phrases": len(fitted), "tested": len(tested)}
            if len(tested):
                own, observed = phrases[tested], unit_rows(phrases.observed)
                both = composition.fold(Trees.of_pairs(own)).vectors, own.heads + own.dependents
                draft.facts["ranks"] = [_median_rank(each.astype(np.float32), observed, tested) for each in both]


def _median_rank(composed: Floats, observed: Floats, own: Ints) -> float:
    """Of each one's own observed vector, among all."""
    parts = ((composed[run] @ observed.T, own[run]) for run in runs_of(np.ones_like(own), 100))
    return float(np.median([np.sum(row >= row[at]) for part in parts for row, at in zip(*part, strict=True)]))


def _phrases(space: CorpusSpace, min_count: int, most: int) -> Pairs:
    """The commonest of those that have an observed vector, and whose words both have one."""
    found = space.contexts.phrases.filter(pl.col("relation").is_in(FITTED_RELATIONS), pl.col("count") >= min_count)
    found = found.sort(-pl.col("count"), "row").head(most)
    table, rows = space.distinct_vectors(space.words_of(found))
    pairs = Pairs.of(found, table[rows])
    observed = space.observed(space.contexts.around(PHRASES_FILE, found["row"].to_numpy()))
    observed = (observed * np.linalg.norm(pairs.heads + pairs.dependents, axis=1, keepdims=True)).astype(np.float32)
    return replace(pairs, observed=observed, counts=found["count"].to_numpy())[pairs.are_known & observed.any(axis=1)]

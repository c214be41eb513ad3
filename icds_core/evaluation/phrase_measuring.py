"""The worker that composes a shard's phrases with a preference model, and keeps a few numbers for each pair."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy import sparse

from icds_core.algebra.composition import INCREMENTAL
from icds_core.algebra.similarity import from_plugin
from icds_core.arrays import Floats, Ints
from icds_core.embedding.embedders import Model
from icds_core.evaluation.cells import Recipe
from icds_core.evaluation.composer import COVERAGE, coverage_table
from icds_core.evaluation.measuring import MeasureJob, Measurement, MeasureWorker, store_measurement
from icds_core.evaluation.pair_measuring import sparse_products
from icds_core.preferences.incremental import Composed, Composer
from icds_core.preferences.selection import Preferences
from icds_core.preferences.spaces import Rows, lengths
from icds_core.store import Store
from icds_core.syntax.parsers import ROLES
from icds_core.syntax.phrases import Phrase, phrases_in

PAIRS_AT_A_TIME = 400


class PhraseWorker:
    def __init__(self, model: Model, store: Store) -> None:
        self._model, self._store, self._in_context = model, store, MeasureWorker(model, store)

    def run(self, job: MeasureJob) -> None:
        self._in_context.run(
            replace(job, measurements=[each for each in job.measurements if not each.recipe.by_phrases])
        )
        if own := [each for each in job.measurements if each.recipe.by_phrases]:
            self._measure(replace(job, measurements=own))

    def _measure(self, job: MeasureJob) -> None:
        phrases = phrases_in(job.batch.trees[ROLES.id])
        for view in dict.fromkeys(each.recipe.view for each in job.measurements):
            preferences = self._model.preference_model(view).open(self._store)
            own = [each for each in job.measurements if each.recipe.view == view]
            values: dict[str, list[Floats]] = {each.key: [] for each in own}
            coverage = {each.key: np.zeros((len(phrases), len(COVERAGE)), np.int32) for each in own}
            for start in range(0, len(job.shard.pairs), PAIRS_AT_A_TIME):
                texts, pairs = np.unique(job.shard.pairs[start : start + PAIRS_AT_A_TIME], return_inverse=True)
                batch = PhraseBatch(preferences, [phrases[text] for text in texts])
                for each in own:
                    vectors, coverage[each.key][texts] = batch.composed(each.recipe)
                    values[each.key].append(_compared(each, vectors, pairs.reshape(-1, 2)))
            for each in own:
                store_measurement(self._store, each.key, np.concatenate(values[each.key]), coverage[each.key])


def _compared(measurement: Measurement, vectors: Rows, pairs: Ints) -> Floats:
    if measurement.similarity:
        dense = vectors.toarray()
        return from_plugin(measurement.similarity, dense, pairs[:, 0], dense, pairs[:, 1])[:, None]
    return sparse_products(vectors, pairs)


class PhraseBatch:
    def __init__(self, preferences: Preferences, phrases: Sequence[Phrase]) -> None:
        order = sorted(range(len(phrases)), key=lambda place: phrases[place].roles)
        groups = [list(own) for _, own in groupby((phrases[place] for place in order), lambda phrase: phrase.roles)]
        self._groups = [(own[0], Composer(preferences, own)) for own in groups]
        self._places = np.argsort(order)

    def composed(self, recipe: Recipe) -> tuple[Rows, Ints]:
        vectors, coverage = zip(*(_composed(*group, recipe) for group in self._groups), strict=True)
        return sparse.vstack(vectors, format="csr")[self._places], np.concatenate(coverage)[self._places]


def _composed(pattern: Phrase, composer: Composer, recipe: Recipe) -> tuple[Rows, Ints]:
    direction, unknown = recipe.direction or "l2r", composer.unknown
    directions = ("l2r", "r2l") if direction == "both" else (direction,)
    if recipe.composition.name == INCREMENTAL:
        composed = composer.read(recipe.readout, direction)
        readouts = ("head", "dependent") if recipe.readout == "text" else (recipe.readout,)
        places = [pattern.place_of(readout, each) for readout in readouts for each in directions]
    else:
        places = (
            [*range(len(pattern.words))] if recipe.readout == "text" else [pattern.place_of(recipe.readout, direction)]
        )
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

"""Composing phrases from their roles, with a preference model."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy import sparse

from icds_core.algebra.compositions.base import INCREMENTAL
from icds_core.base.arrays import Ints
from icds_core.pipeline.coverage import coverage_table
from icds_core.pipeline.recipe import Recipe
from icds_core.preferences.incremental import Composed, Composer
from icds_core.preferences.selection import Preferences
from icds_core.preferences.spaces import Rows, lengths
from icds_core.syntax.phrases import Phrase


class PhraseBatch:
    def __init__(self, preferences: Preferences, phrases: Sequence[Phrase]) -> None:
        order = sorted(range(len(phrases)), key=lambda place: phrases[place].roles)
        groups = [list(alike) for _, alike in groupby((phrases[place] for place in order), lambda phrase: phrase.roles)]
        self._groups = [(alike[0], Composer(preferences, alike)) for alike in groups]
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

"""The embedder over a preference model: each lexical word of a parsed text, in the context of its dependencies."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from icds_core.arrays import Mask
from icds_core.embedding.encoding import Leaves, View
from icds_core.embedding.sparse_words import sparse_leaves
from icds_core.preferences.incremental import Composed, as_lemma
from icds_core.preferences.selection import Preferences
from icds_core.preferences.sentences import SentenceComposer
from icds_core.preferences.spaces import Rows, lengths, unit
from icds_core.syntax.links import linked
from icds_core.syntax.trees import Words


class PreferenceEncoder:
    characters_per_batch = 20_000

    def __init__(self, open_preferences: Callable[[View], Preferences]) -> None:
        self._opened = lru_cache(maxsize=4)(open_preferences)

    def preferences(self, view: View) -> Preferences:
        return self._opened(View(preferences=view.preferences))

    def encode(self, texts: Sequence[str], views: Collection[View]) -> "PreferenceEncoding":
        return PreferenceEncoding(self, np.zeros(len(texts), bool))


@dataclass(frozen=True)
class PreferenceEncoding:
    encoder: PreferenceEncoder
    truncated: Mask
    _composers: dict[object, SentenceComposer] = field(default_factory=dict)

    def leaves(self, view: View, words: Words) -> Leaves:
        """Without parses, as when a transform is fitted on a dense space, each word is looked up as it stands."""
        preferences = self.encoder.preferences(view)
        if words.parses is None:
            return _dense(unit(preferences.space.vectors([(as_lemma(form), "") for form in words.forms])))
        text = linked(words.parses)
        places = text.places_of(words)
        lexical = np.array([text.tags[place] is not None for place in places], bool)
        wanted = np.flatnonzero(lexical if words.wanted is None else lexical & words.wanted)
        composed = Composed(sparse.csr_array((0, preferences.space.width)), np.zeros(0, bool))
        if len(wanted):
            key = view.preferences, words
            composer = self._composers.setdefault(key, SentenceComposer(preferences, text, places[wanted]))
            composed = composer.read(str(view.context))
        placed = sparse.csr_array((np.ones(len(wanted)), (wanted, np.arange(len(wanted)))), (len(places), len(wanted)))
        rows = (placed @ composed.vectors).tocsr()
        # A product's length says how many factors it has, and would let one word decide alone.
        leaves = sparse_leaves(unit(rows), words.offsets) if view.is_sparse else _dense(rows)
        return replace(leaves, filtered=~lexical, backed_off=placed @ composed.backed_off.astype(np.float64) > 0)


def _dense(rows: Rows) -> Leaves:
    return Leaves.from_rows(
        rows.toarray().astype(np.float32), np.where(lengths(rows) > 0, np.arange(rows.shape[0]), -1)
    )

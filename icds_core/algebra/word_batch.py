"""A batch of texts, word by word, as a user's composition gets it."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from icds_core.algebra.embedded_words import EmbeddedWords
from icds_core.base.arrays import Floats, Ints
from icds_core.syntax.tokens import LEMMA


class WordBatch:
    """The words of all the texts stand in one row, in text order. Each array but `offsets` has an item for each.

    Attributes:
        texts: the texts, as a list of strings.
        offsets: text `t` has the words `offsets[t]:offsets[t + 1]`.
        text: the number of each word's text.
        vectors: float32, shape (words, width), after any transform. Of a word in several pieces, their mean.
        known: False for a word that is unknown or filtered out. Its vector is zero.
        words: the forms, as they are written.
        lemmas, pos, heads, relations: the parser's labels, in those of Universal Dependencies whatever the parser.
            A head is a word's place in the batch, or -1 for a root. They raise IcdsError if the parser gives none.
    """

    def __init__(self, source: EmbeddedWords) -> None:
        self._source, self._words = source, source.words
        self.texts, self.offsets, self.text = list(source.texts), self._words.offsets.copy(), self._words.texts.copy()
        self.vectors, self.known = source.vectors(), source.known.copy()

    def __len__(self) -> int:
        return len(self.texts)

    def sum(self, vectors: Floats) -> Floats:
        """Adds up a row for each word into a row for each text."""
        count = len(self._words.numbers)
        summing = sparse.csr_array((np.ones(count), np.arange(count), self._words.offsets), (len(self), count))
        return np.asarray(summing @ vectors)

    @cached_property
    def words(self) -> NDArray[np.object_]:
        return np.array(self._words.types, object)[self._words.numbers]

    @cached_property
    def lemmas(self) -> NDArray[np.object_]:
        return self._source.tokens.select(LEMMA).to_series().to_numpy(writable=True)

    @cached_property
    def pos(self) -> NDArray[np.object_]:
        return self._source.tagged["pos"].fill_null("X").to_numpy(writable=True)

    @cached_property
    def heads(self) -> Ints:
        return self._source.tokens["up"].fill_null(-1).to_numpy(writable=True)

    @cached_property
    def relations(self) -> NDArray[np.object_]:
        return self._source.tokens["relation"].to_numpy(writable=True)

"""A batch of texts, word by word, as a composition that reads labels gets it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.base.errors import IcdsError, counted
from icds_core.base.progress import log
from icds_core.syntax.labels import UNKNOWN, normalised
from icds_core.syntax.tokens import LEMMA, PARSE_COLUMNS, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words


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

    def __init__(self, texts: Sequence[str], words: Words, vectors: Floats, known: Mask, *, dotless_i: bool) -> None:
        self.texts, self.offsets, self.text = list(texts), words.offsets.copy(), words.texts.copy()
        self.vectors, self.known = vectors, known
        self._words, self._dotless_i = words, dotless_i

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
    def _tokens(self) -> pl.DataFrame:
        parses = self._words.parses
        if parses is None or not set(PARSE_COLUMNS) <= set(parses.columns):
            raise IcdsError("This composition reads dependency labels, and the parser gives none. Name another.")
        tokens = tokens_of(parses)[1]
        if tokens.height and tokens["relation"].fill_null("_").is_in(["_"]).all():
            raise IcdsError("This composition reads dependency labels, and the trees have none.")
        tokens = normalised(for_lower_casing(tokens, dotless_i=self._dotless_i))
        if unknown := int((tokens["relation"] == UNKNOWN).sum()):
            log.warning(
                "%s had a label that is neither UD's nor spaCy's English, and so the relation `%s`.",
                counted(unknown, "word"),
                UNKNOWN,
            )
        return tokens

    @cached_property
    def lemmas(self) -> NDArray[np.object_]:
        return self._tokens.select(LEMMA).to_series().to_numpy(writable=True)

    @cached_property
    def pos(self) -> NDArray[np.object_]:
        if self._tokens.height and self._tokens["pos"].fill_null("_").is_in(["_"]).all():
            raise IcdsError("This composition reads parts of speech, and the trees have none.")
        return self._tokens["pos"].fill_null("X").to_numpy(writable=True)

    @cached_property
    def heads(self) -> Ints:
        return self._tokens["up"].fill_null(-1).to_numpy(writable=True)

    @cached_property
    def relations(self) -> NDArray[np.object_]:
        return self._tokens["relation"].to_numpy(writable=True)

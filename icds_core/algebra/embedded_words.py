"""A batch's words with their vectors and labels. All the recipes that read the same words share one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import with_kernels
from icds_core.algebra.program import compile_groups
from icds_core.base.arrays import Floats, Ints, Mask, VectorTable, on_host
from icds_core.base.errors import IcdsError, counted
from icds_core.base.progress import log
from icds_core.syntax.grammars import Grammar
from icds_core.syntax.labels import UNKNOWN, normalised
from icds_core.syntax.roles import WordRoles, find_roles
from icds_core.syntax.tokens import PARSE_COLUMNS, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words


@dataclass(frozen=True, eq=False)
class EmbeddedWords:
    """Word `w` is the rows `first[w]:stop[w]` of `table`."""

    texts: Sequence[str]
    words: Words
    table: VectorTable
    first: Ints
    stop: Ints
    filtered: Mask  # the words that are left out on purpose
    dotless_i: bool = False
    in_context: bool = False  # a word's vector depends on the other words
    _roles: dict[Grammar, WordRoles] = field(default_factory=dict)

    @property
    def known(self) -> Mask:
        return self.stop > self.first

    def pooled(self, offsets: Ints, pooling: str) -> VectorTable:
        """Over the rows of each run of words."""
        kernels, steps = with_kernels(self.table, compile_groups(offsets, self.first, self.stop))
        return kernels.pool(self.table, steps, pooling)

    def means(self) -> VectorTable:
        """A row for each word: the mean of its pieces, or zero."""
        return self.pooled(np.arange(len(self.first) + 1), "mean")

    def vectors(self) -> Floats:
        return on_host(self.means())

    @cached_property
    def tokens(self) -> pl.DataFrame:
        """With UD's labels. Raises IcdsError if the parser gives none."""
        parses = self.words.parses
        if parses is None or not set(PARSE_COLUMNS) <= set(parses.columns):
            raise IcdsError("This system reads dependency labels, and the parser gives none. Name another.")
        tokens = tokens_of(parses)[1]
        if tokens.height and tokens["relation"].fill_null("_").is_in(["_"]).all():
            raise IcdsError("This system reads dependency labels, and the trees have none.")
        tokens = normalised(for_lower_casing(tokens, dotless_i=self.dotless_i))
        if unknown := int((tokens["relation"] == UNKNOWN).sum()):
            log.warning(
                "%s had a label that is neither UD's nor spaCy's, and so the relation `%s`.",
                counted(unknown, "word"),
                UNKNOWN,
            )
        return tokens

    @property
    def tagged(self) -> pl.DataFrame:
        """The tokens, which must have parts of speech."""
        if self.tokens.height and self.tokens["pos"].fill_null("_").is_in(["_"]).all():
            raise IcdsError("This system reads parts of speech, and the trees have none.")
        return self.tokens.with_columns(pl.col("pos").fill_null("X"))

    def roles(self, grammar: Grammar) -> WordRoles:
        if grammar not in self._roles:
            self._roles[grammar] = find_roles(self.tagged, grammar)
        return self._roles[grammar]

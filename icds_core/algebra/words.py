"""A batch's words with their vectors and labels, as a composition gets them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from icds_core.algebra.compositions.base import with_kernels
from icds_core.algebra.kernel import compile_groups
from icds_core.base.arrays import Floats, Ints, Mask, VectorTable, on_host
from icds_core.base.errors import IcdsError, plural
from icds_core.base.progress import log
from icds_core.syntax.labels import UNKNOWN, to_ud
from icds_core.syntax.roles import Grammar, WordRoles, find_roles
from icds_core.syntax.tokens import LEMMA, PARSE_COLUMNS, for_lower_casing, tokens_of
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
    spread: Callable[[Floats, Ints], Any] | None = None  # takes rows of some texts to a sparse space's own columns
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

    def rows(self) -> Any:
        """The words' vectors as sparse rows of the whole space."""
        rows = self.spread(self.vectors(), self.words.texts) if self.spread else sparse.csr_array(self.vectors())
        rows.eliminate_zeros()
        return rows.astype(np.float64)

    @cached_property
    def tokens(self) -> pl.DataFrame:
        """With UD's labels. Raises IcdsError if the parser gives none."""
        parses = self.words.parses
        if parses is None or not set(PARSE_COLUMNS) <= set(parses.columns):
            raise IcdsError("This system reads dependency labels, and the parser gives none. Name another.")
        tokens = tokens_of(parses)[1]
        if tokens.height and tokens["relation"].fill_null("_").is_in(["_"]).all():
            raise IcdsError("This system reads dependency labels, and the trees have none.")
        tokens = to_ud(for_lower_casing(tokens, dotless_i=self.dotless_i))
        if unknown := int((tokens["relation"] == UNKNOWN).sum()):
            if unknown > max(tokens.height / 2, 10):  # a short text may have a few
                raise IcdsError("This system reads UD's labels or spaCy's, and most of the trees' are neither.")
            log.warning(
                "%s had a label that is neither UD's nor spaCy's, and so the relation `%s`.",
                plural(unknown, "word"),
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


class WordBatch:
    """The words of all the texts stand in one row, in text order. Each array but `offsets` has an item for each.

    Attributes:
        texts: the texts, as a list of strings.
        offsets: text `t` has the words `offsets[t]:offsets[t + 1]`.
        text: the number of each word's text.
        vectors: float32, shape (words, width), after any transform. Of a word in several pieces, their mean.
        known: False for a word that is unknown or filtered out. Its vector is zero.
        words: the forms, as they are written. A word such as `e-mail` stands at its head; its other tokens are blank.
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


@dataclass(frozen=True)
class Word:
    form: str
    head: int | None  # its place in the text, or -1; None without a parser
    relation: str
    role: str  # empty for a word that takes none, such as an article
    is_negated: bool
    gave: Floats  # a number for each of the `parts`
    remark: str


@dataclass(frozen=True)
class WordShares:
    """What the words of either text gave adds up to the `total`."""

    parts: tuple[str, ...]
    texts: list[list[Word]]
    total: float
    is_alignment: bool = False


def by_role(words: list[Word]) -> dict[str, float]:
    """What the words of each role gave through their role."""
    totals: dict[str, float] = {}
    for word in (word for word in words if word.role):
        totals[word.role] = totals.get(word.role, 0) + float(word.gave[len(word.gave) // 2])
    return totals


def shares_by_text(
    words: EmbeddedWords,
    roles: WordRoles | None,
    negated: Mask,
    gave: Floats,
    remarks: dict[int, str],
    *,
    with_roles: bool = True,
) -> list[list[Word]]:
    """Of a batch of two texts. `gave` has a row for each word."""

    def word(at: int, start: int) -> Word:
        state = "filtered out" if words.filtered[at] else "" if words.known[at] else "unknown"
        state = state if words.words.forms[at] else "part of a longer word"
        remark = "; ".join(filter(None, (state, remarks.get(at))))
        if roles is None:
            return Word(words.words.forms[at], None, "", "", False, gave[at], remark)
        form, up, relation = words.tokens.select("form", "up", "relation").row(at)
        has_role = with_roles and roles.is_content[at] and words.words.forms[at]
        role, head = roles.of(at) if has_role else "", -1 if up is None else up - start
        return Word(words.words.forms[at] or form, head, relation, role, bool(role and negated[at]), gave[at], remark)

    offsets = words.words.offsets.tolist()
    texts = [[word(at, offsets[text]) for at in range(offsets[text], offsets[text + 1])] for text in (0, 1)]
    return [[each for each in text if each.form or roles is not None] for text in texts]

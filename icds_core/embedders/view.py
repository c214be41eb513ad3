"""The ways of reading an embedder, and the word vectors that it then gives."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from icds_core.base.arrays import Floats, Ints, Mask, VectorTable
from icds_core.syntax.spelling import TREEBANK_ESCAPES, fold_case, plain
from icds_core.syntax.trees import Words, remembered

if TYPE_CHECKING:
    from icds_core.preferences.settings import PreferenceOptions


WordPooling = Literal["pieces", "first", "mean", "alone"]
Precision = Literal["float32", "float16", "bfloat16", "int8"]
PLAIN = "plain"  # as a `context`: the vectors of a word space as they stand, as any table gives its own
Context = Literal["plain", "none", "l2r", "r2l", "both"]
Unknown = Literal["auto", "skip", "zero", "subwords"]
Lowercase = bool | Literal["auto", "fallback"]


@dataclass(frozen=True)
class View:
    """One way of reading an embedder. A setting that does not apply is None, so equal views compare equal."""

    layers: tuple[int, ...] | None = None
    combine: Literal["sum", "concat"] | None = None
    words: WordPooling | None = None
    lowercase: Lowercase | None = None
    unknown: Unknown | None = None
    punctuation: bool | None = None  # whether it is kept
    stopwords_checksum: str | None = None
    preferences: "PreferenceOptions | None" = None
    context: Context | None = None  # the order in which a preference model takes a sentence's dependencies
    compounds: Literal["auto", "whole"] | None = None
    key_pattern: str | None = None  # the pattern in which a table's keys hold their words
    language: str | None = None  # of the texts, where a table's lookups follow it
    dotless_i: bool = False  # I is lower-cased to ı, as in Turkish
    stopwords: frozenset[str] = field(default=frozenset(), compare=False, repr=False)  # lower-cased, and as written
    is_sparse: bool = field(default=False, compare=False)

    @property
    def reads_roles(self) -> bool:
        """Whether the 2021 method composes it from a phrase's roles."""
        return self.preferences is not None and self.context is None

    @property
    def needs_parses(self) -> bool:
        return self.context not in (None, PLAIN)

    @property
    def reads_links(self) -> bool:
        """Whether a preference model puts each word in the context of its dependencies."""
        return self.needs_parses and self.context != "none"

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that apply."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        settings["dotless_i"] = self.dotless_i or None
        settings["preferences"] = self.preferences and self.preferences.model_dump(exclude_none=True)
        return {name: value for name, value in settings.items() if value is not None}

    def spelled(self, words: Sequence[str]) -> list[str]:
        return [fold_case(word, dotless_i=self.dotless_i) if self.lowercase else plain(word) for word in words]

    def stopped(self, words: Words, leaves: "WordVectors | None") -> Mask:
        """Which words are in the stop list. `US` is not `us`, where the table tells them apart."""
        if not self.stopwords:
            return np.zeros(len(words.numbers), bool)
        listed = words.where(lambda word: fold_case(word, dotless_i=self.dotless_i) in self.stopwords)
        if leaves is None or leaves.by_capitals is None:
            return listed
        return listed & ~(leaves.by_capitals & words.where(lambda word: len(word) > 1 and word not in self.stopwords))

    def filtered(self, words: Words, leaves: "WordVectors | None" = None) -> Mask:
        """Which words are left out on purpose."""
        filtered = self.stopped(words, leaves) | (self.punctuation is False and words.where(is_punctuation))
        return filtered if leaves is None or leaves.filtered is None else filtered | leaves.filtered


@remembered
def is_underscore(word: str) -> bool:
    return word[:1] == "_" and not word.strip("_")


@remembered
def is_punctuation(word: str) -> bool:
    if word.isalnum():
        return False
    return word in TREEBANK_ESCAPES or all(mark == "`" or unicodedata.category(mark)[0] == "P" for mark in word)


@dataclass(frozen=True)
class WordVectors:
    """Word `w` of a batch is the rows `first[w]:stop[w]` of `table`; none, if it is to be left out."""

    table: VectorTable
    first: Ints
    stop: Ints
    unknown: Mask
    filtered: Mask | None = None  # the words that the embedder itself leaves out on purpose
    backed_off: Mask | None = None
    unlisted: Mask | None = None  # the words for which a transform had no frequency
    spread: Callable[..., Any] | None = None  # where each text has columns of its own: see `sparse_word_vectors`
    by_capitals: Mask | None = None  # the words that have another key than they would in lower case

    @classmethod
    def from_rows(cls, table: Floats, rows: Ints) -> "WordVectors":
        """One row for each word, and a negative one for an unknown word."""
        first = np.maximum(rows, 0)
        return cls(table, first, first + (rows >= 0), rows < 0)

    @classmethod
    def from_vectors(
        cls, vectors: Sequence[Floats | None], width: int = 0, places: Ints | slice = slice(None)
    ) -> "WordVectors":
        """The words are `vectors[places]`, where None is an unknown one. `width` serves if all are unknown."""
        known = np.array([vector is not None for vector in vectors], bool)
        present = [vector for vector in vectors if vector is not None]
        table = np.array(present, np.float32) if present else np.zeros((0, width), np.float32)
        return cls.from_rows(table, np.where(known, np.cumsum(known) - 1, -1)[places])


class Encoding(Protocol):
    """A batch of texts, as one embedder sees them."""

    @property
    def truncated(self) -> Mask | bool:
        """Which texts were too long for the model."""

    def word_vectors(self, view: View, words: Words) -> WordVectors: ...


class WordEncoder:
    """A model that has been loaded. A subclass gives `word_vectors`; or `encode`, if its views can share work."""

    characters_per_batch = 100_000
    truncated = False

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        """Of all the words of a batch. Punctuation and stop words are left out afterwards."""
        raise NotImplementedError

    def encode(self, texts: Sequence[str], views: Collection[View]) -> Encoding:
        """Does the expensive work for a batch once, for all the views that will be asked of it."""
        return self

    def worth_keeping(self, view: View, words: Sequence[str]) -> dict[str, Floats]:
        """Lone words, by their spelling under the view. Empty where it is as quick to embed them again."""
        return {}

    def recall(self, view: View, vectors: Mapping[str, Floats]) -> None:
        """Takes back what was `worth_keeping`."""


class Vocabulary(WordEncoder):
    """An encoder that knows which words it has, so that those which a tokeniser cuts up can be put together."""

    def finds(self, view: View, forms: list[str]) -> Mask:
        raise NotImplementedError

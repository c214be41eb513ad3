"""What every embedder offers: the vectors of a batch's words, as rows of a table."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from icds_core.arrays import Floats, Ints, Mask, Table
from icds_core.syntax.alignment import TREEBANK_ESCAPES
from icds_core.syntax.trees import Words

if TYPE_CHECKING:
    from icds_core.embedding.sparse_words import OwnColumns
    from icds_core.preferences.settings import PreferenceOptions

WordVectors = Literal["pieces", "first", "mean", "alone"]
Precision = Literal["float32", "float16", "bfloat16", "int8"]
Context = Literal["none", "l2r", "r2l", "both"]
Unknown = Literal["skip", "zero", "subwords"]


@dataclass(frozen=True)
class View:
    """One way of reading an embedder. A setting that does not apply is None, so equal views compare equal."""

    layers: tuple[int, ...] | None = None
    combine: Literal["sum", "concat"] | None = None
    words: WordVectors | None = None
    lowercase: bool | None = None
    unknown: Unknown | None = None
    punctuation: bool | None = None  # whether it is kept
    stopwords_checksum: str | None = None
    preferences: "PreferenceOptions | None" = None
    context: Context | None = None  # the order in which a preference model takes a sentence's dependencies
    stopwords: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    is_bag: bool = field(default=False, compare=False)

    @property
    def is_sparse(self) -> bool:
        return self.is_bag or bool(self.preferences and self.preferences.association)

    @property
    def identity(self) -> dict[str, Any]:
        """Without the settings that do not apply, so that a new one leaves existing identities alone."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        settings["preferences"] = self.preferences and self.preferences.model_dump(exclude_none=True)
        return {name: value for name, value in settings.items() if value is not None}

    def spelled(self, words: Sequence[str]) -> list[str]:
        return [word.lower() for word in words] if self.lowercase else list(words)

    def filtered(self, words: Sequence[str]) -> Mask:
        """Which words this view leaves out on purpose."""
        if self.punctuation is not False and not self.stopwords:
            return np.zeros(len(words), bool)
        verdicts = {
            word: unicodedata.normalize("NFC", word).lower() in self.stopwords
            or (self.punctuation is False and is_punctuation(word))
            for word in set(words)
        }
        return np.array([verdicts[word] for word in words], bool)


def is_punctuation(word: str) -> bool:
    return word in TREEBANK_ESCAPES or all(mark == "`" or unicodedata.category(mark)[0] == "P" for mark in word)


@dataclass(frozen=True)
class Leaves:
    """Word `w` of a batch is the rows `first[w]:stop[w]` of `table`; none, if it is to be left out."""

    table: Table
    first: Ints
    stop: Ints
    unknown: Mask
    filtered: Mask | None = None  # the words that the embedder itself leaves out on purpose
    backed_off: Mask | None = None
    unlisted: Mask | None = None  # the words for which a transform had no frequency
    columns: "OwnColumns | None" = None  # where each text has columns of its own

    @classmethod
    def from_rows(cls, table: Floats, rows: Ints) -> "Leaves":
        """One row for each word, and a negative one for an unknown word."""
        first = np.maximum(rows, 0)
        return cls(table, first, first + (rows >= 0), rows < 0)

    @classmethod
    def from_vectors(
        cls, vectors: Sequence[Floats | None], width: int = 0, places: Ints | slice = slice(None)
    ) -> "Leaves":
        """The words are `vectors[places]`, where None is an unknown one. `width` serves if all are unknown."""
        known = np.array([vector is not None for vector in vectors], bool)
        present = [vector for vector in vectors if vector is not None]
        table = np.array(present, np.float32) if present else np.zeros((0, width), np.float32)
        return cls.from_rows(table, np.where(known, np.cumsum(known) - 1, -1)[places])


class Encoding(Protocol):
    """A batch of texts, as one embedder sees them."""

    @property
    def truncated(self) -> Mask:
        """Which texts were too long for the model."""

    def leaves(self, view: View, words: Words) -> Leaves: ...


class Encoder(Protocol):
    characters_per_batch: int

    def encode(self, texts: Sequence[str], views: Collection[View]) -> Encoding:
        """Does the expensive work for a batch once, for all the views that will be asked of it."""


def distinct(words: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct words, and each word's place among them."""
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(word, len(places)) for word in words], np.int64)
    return list(places), numbers

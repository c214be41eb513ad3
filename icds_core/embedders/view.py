"""The ways of reading an embedder."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from icds_core.base.arrays import Mask
from icds_core.syntax.alignment import TREEBANK_ESCAPES
from icds_core.syntax.spelling import folded, plain
from icds_core.syntax.trees import Words

if TYPE_CHECKING:
    from icds_core.preferences.settings import PreferenceOptions

WordPooling = Literal["pieces", "first", "mean", "alone"]
Precision = Literal["float32", "float16", "bfloat16", "int8"]
Context = Literal["none", "l2r", "r2l", "both"]
Unknown = Literal["skip", "zero", "subwords"]
Lowercase = bool | Literal["fallback"]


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
    compounds: Literal["whole"] | None = None
    key_pattern: str | None = None  # the pattern in which a table's keys hold their words
    dotless_i: bool = False  # it follows from the dataset's language, and so is no part of the identity
    stopwords: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    is_sparse: bool = field(default=False, compare=False)

    @property
    def reads_roles(self) -> bool:
        """Whether the 2021 method composes it from a phrase's roles."""
        return self.preferences is not None and self.context is None

    @property
    def identity(self) -> dict[str, Any]:
        """Without the settings that do not apply, so that a new one leaves existing identities alone."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        del settings["dotless_i"]
        settings["preferences"] = self.preferences and self.preferences.model_dump(exclude_none=True)
        return {name: value for name, value in settings.items() if value is not None}

    def spelled(self, words: Sequence[str]) -> list[str]:
        return [folded(word, dotless_i=self.dotless_i) if self.lowercase else plain(word) for word in words]

    def stopped(self, words: Words) -> Mask:
        """Which words are in the stop list."""
        return _tested(
            words, lambda word: folded(word, dotless_i=self.dotless_i) in self.stopwords, bool(self.stopwords)
        )

    def filtered(self, words: Words) -> Mask:
        """Which words this view leaves out on purpose."""
        return self.stopped(words) | _tested(words, is_punctuation, self.punctuation is False)


def _tested(words: Words, test: Callable[[str], bool], applies: bool) -> Mask:
    if not applies:
        return np.zeros(len(words.numbers), bool)
    return np.fromiter(map(test, words.types), bool, len(words.types))[words.numbers]


def is_punctuation(word: str) -> bool:
    if word.isalnum():
        return False
    return word in TREEBANK_ESCAPES or all(mark == "`" or unicodedata.category(mark)[0] == "P" for mark in word)

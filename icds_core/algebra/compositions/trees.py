"""Compositions that tell a head from its dependent, and so fold a dependency tree from its leaves upward."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from icds_core.algebra.compositions.base import OfWords
from icds_core.algebra.similarity import Share
from icds_core.algebra.words import EmbeddedWords
from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.base.settings import Settings
from icds_core.syntax.tokens import LEMMA

Labels = NDArray[np.object_]
_SMALLEST, _LARGEST = 1e-15, 1e15  # of a norm


@dataclass(frozen=True)
class Pairs:
    """Heads with their dependents. Each attribute has a row or an item for each pair.

    Attributes:
        heads, dependents: their vectors, of shape (pairs, width). In a tree, each is that of its phrase so far.
        relations: in the labels of Universal Dependencies, as in `amod` or `obj`.
        head_lemmas, dependent_lemmas: in lower case.
        observed: for `fit`, each phrase's own vector, as long as the sum of its words.
        counts: for `fit`, how often the corpus has each phrase.
    """

    heads: Floats
    dependents: Floats
    relations: Labels
    head_lemmas: Labels
    dependent_lemmas: Labels
    observed: Any = None
    counts: Any = None

    @classmethod
    def of(cls, phrases: pl.DataFrame, vectors: Floats) -> "Pairs":
        """`vectors` are those of all the heads, and then of all the dependents."""
        heads, dependents = np.split(vectors, 2)
        return cls(heads, dependents, *(phrases[name].to_numpy() for name in ("relation", "head", "dependent")))

    @property
    def are_known(self) -> Mask:
        return np.asarray(self.heads.any(axis=1) & self.dependents.any(axis=1))

    def __len__(self) -> int:
        return len(self.relations)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Pairs":
        return Pairs(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trees:
    """The known words of some texts. A root's head is -1."""

    vectors: Floats
    heads: Ints
    relations: Labels
    lemmas: Labels
    texts: Ints
    count: int  # of texts

    @classmethod
    def of_words(cls, words: EmbeddedWords) -> "Trees":
        """The dependents of an unknown word hang from the nearest known word above it, by the relation `dep`."""
        known, heads = words.known, words.tokens["up"].fill_null(-1).to_numpy()
        above = heads
        while (is_lost := (above >= 0) & ~known[above]).any():
            above = np.where(is_lost, heads[above], above)
        relations = np.where(above == heads, words.tokens["relation"].to_numpy(), "dep")
        labels = relations[known], words.tokens.select(LEMMA).to_series().to_numpy()[known], words.words.texts[known]
        places = np.where(above >= 0, np.cumsum(known)[above] - 1, -1)[known]
        return cls(words.vectors()[known].astype(np.float64), places, *labels, len(words.texts))

    @classmethod
    def of_pairs(cls, pairs: Pairs) -> "Trees":
        rows = np.arange(len(pairs))
        vectors, heads = np.vstack([pairs.heads, pairs.dependents]), np.concatenate([rows * 0 - 1, rows])
        labels = np.tile(pairs.relations, 2), np.concatenate([pairs.head_lemmas, pairs.dependent_lemmas])
        return cls(vectors.astype(np.float64), heads, *labels, np.tile(rows, 2), len(rows))

    def pairs(self, dependents: Ints, vectors: NDArray[Any]) -> Pairs:
        heads = self.heads[dependents]
        labels = self.relations[dependents], self.lemmas[heads], self.lemmas[dependents]
        return Pairs(vectors[heads], vectors[dependents], *labels)

    def steps(self) -> list[Ints]:
        """The dependents that can join their heads together. A head takes its object first, and then the nearest."""
        depths, above = np.zeros(len(self.heads), np.int64), self.heads
        while (above >= 0).any():
            depths, above = depths + (above >= 0), np.where(above >= 0, self.heads[above], -1)
        words = pl.DataFrame({"head": self.heads, "depth": depths, "is_later": self.relations != "obj"})
        word, words = pl.col("word"), words.with_columns(word=np.arange(words.height)).filter(pl.col("head") >= 0)
        words = words.sort("is_later", (word - pl.col("head")).abs(), word)
        steps = words.with_columns(turn=pl.int_range(pl.len()).over("head")).group_by("depth", "turn").agg(word)
        return [each.to_numpy() for each in steps.sort(-pl.col("depth"), "turn")["word"]]

    def by_text(self, words: Ints, vectors: Floats) -> Floats:
        """Adds up a row for each of these words."""
        sums = np.zeros((self.count, vectors.shape[1]))
        np.add.at(sums, self.texts[words], vectors)
        return sums


class Folded(NamedTuple):
    vectors: Floats
    backed_off: Mask  # the texts in which a word had nothing learnt for it, so that something more general stood in


class TreeComposition(OfWords, ABC):
    usual_parser = "spacy"

    @abstractmethod
    def merge(self, pairs: Pairs) -> Floats:
        """The vector of each head with its dependent."""

    def fold(self, trees: Trees) -> Folded:
        """A text of several sentences is their sum."""
        vectors, roots = trees.vectors.copy(), np.flatnonzero(trees.heads < 0)
        for dependents in trees.steps():
            vectors[trees.heads[dependents]] = self.merge(trees.pairs(dependents, vectors))
        return Folded(trees.by_text(roots, vectors[roots]), np.zeros(trees.count, bool))

    def of_words(self, words: EmbeddedWords) -> Folded:
        vectors, backed_off = self.fold(Trees.of_words(words))
        return Folded(vectors.astype(np.float32), backed_off)


class Head(TreeComposition):
    takes_sparse = True

    def merge(self, pairs: Pairs) -> Floats:
        return pairs.heads


class WeightOptions(Settings):
    """The head's share: under each of these relations, with any preposition, and `alpha` under the others."""

    alpha: Share = 0.5
    nsubj: Share | None = None
    obj: Share | None = None
    iobj: Share | None = None
    obl: Share | None = None
    amod: Share | None = None
    compound: Share | None = None
    nmod: Share | None = None
    advmod: Share | None = None


@dataclass(frozen=True)
class Weighted(TreeComposition):
    options: WeightOptions = field(default_factory=WeightOptions)

    takes_sparse = True

    def merge(self, pairs: Pairs) -> Floats:
        own = self.options.model_dump(exclude_none=True)
        alphas = np.array([own.get(each.partition(":")[0], self.options.alpha) for each in pairs.relations])[:, None]
        return np.asarray(alphas * pairs.heads + (1 - alphas) * pairs.dependents)


class DilationOptions(Settings):
    k: Annotated[float, Field(gt=0, le=1_000)] = 2
    along: Literal["dependent", "head"] = "dependent"  # the word in whose direction the other is stretched


@dataclass(frozen=True)
class Dilation(TreeComposition):
    options: DilationOptions = field(default_factory=DilationOptions)

    takes_sparse = True

    def merge(self, pairs: Pairs) -> Floats:
        stretched, axis = (pairs.heads, pairs.dependents)[:: 1 if self.options.along == "dependent" else -1]
        square, dot = (np.sum(axis * each, axis=1, keepdims=True) for each in (axis, stretched))
        return _in_range(square * stretched + (self.options.k - 1) * dot * axis)


class Convolution(TreeComposition):
    def merge(self, pairs: Pairs) -> Floats:
        return _in_range(np.fft.irfft(np.fft.rfft(pairs.heads) * np.fft.rfft(pairs.dependents), pairs.heads.shape[1]))


def _in_range(vectors: Floats) -> Floats:
    """Products of norms grow with the depth. Scaling a part of one changes no direction above it."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * (norms.clip(_SMALLEST, _LARGEST) / np.where(norms > 0, norms, 1)))

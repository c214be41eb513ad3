"""The models in which a verb is a matrix. They take a phrase's own roles, and never form a sentence's matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.algebra.compositions.base import OfWords
from icds_core.algebra.words import EmbeddedWords
from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.preferences.observed import CorpusSpace
from icds_core.preferences.slots import DEPENDENT, HEAD
from icds_core.preferences.spaces import Rows, place_rows
from icds_core.syntax.tokens import LEMMA

_NARROW = 2_048  # dimensions, up to which a verb's whole matrix is worth keeping
_EVENTS_AT_A_TIME = 5_000


@dataclass(frozen=True)
class Tensors:
    """Text `t` is left[t] ⊗ right[t], times its verb's matrix element by element if it has one.

    With an empty `right`, it is the plain vector left[t], which has nothing in common with any matrix.
    """

    left: Rows
    right: Rows
    is_plain: Mask
    verbs: list[str] | None = None
    matrix: Callable[[str, tuple[int, ...], tuple[int, ...]], Floats] | None = None  # some rows and columns of one

    @property
    def is_zero(self) -> Mask:
        return np.asarray(self._squares == 0)

    @cached_property
    def _squares(self) -> Floats:
        return self._dots(texts := np.arange(len(self.is_plain)), texts)

    def products(self, pairs: Ints) -> Floats:
        """‖a‖², ‖b‖² and ⟨a, b⟩ of each pair of texts."""
        return np.column_stack([self._squares[pairs], self._dots(*pairs.T)])

    def _dots(self, a: Ints, b: Ints) -> Floats:
        """⟨V ⊙ (s ⊗ o), V' ⊙ (s' ⊗ o')⟩ = (s ⊙ s')ᵀ (V ⊙ V') (o ⊙ o')."""
        left, right = (each[a].multiply(each[b]).tocsr() for each in (self.left, self.right))
        dots = np.asarray(left.sum(axis=1) * np.where(self.is_plain[a] & self.is_plain[b], 1, right.sum(axis=1)))
        if self.verbs and self.matrix:
            whole = tuple(range(left.shape[1])) if left.shape[1] <= _NARROW else None
            both = np.flatnonzero((np.diff(left.indptr) > 0) & (np.diff(right.indptr) > 0))
            for *verbs, at in sorted((self.verbs[a[at]], self.verbs[b[at]], at) for at in both):
                rows, columns = (whole or tuple(each[[at]].indices.tolist()) for each in (left, right))
                s, o = left[[at]][:, rows].toarray()[0], right[[at]][:, columns].toarray()[0]
                one, other = (self.matrix(verb, rows, columns) for verb in verbs)
                dots[at] = s @ ((one * other) @ o)
        return dots


@dataclass(frozen=True)
class _Clauses:
    """For each phrase: its verb or modifier, and its arguments with their adjectives added. A missing one is zero."""

    functors: Rows
    first: Rows  # the subject, or the only argument
    second: Rows  # the object, where there are both
    slots: list[tuple[str, str]]  # the functor's lemma, and the relation with its first argument
    is_transitive: Mask

    @classmethod
    def of(cls, words: EmbeddedWords) -> "_Clauses":
        relation, up = pl.col("relation"), pl.col("up")
        tokens = words.tokens.with_columns(word=LEMMA, text=words.words.texts)
        has = {name: (relation == name).any().over("text") for name in ("nsubj", "obj")}
        own = pl.when(up.gather(up).is_not_null()).then(relation.gather(up)).otherwise(relation)
        is_functor = pl.when(has["nsubj"] | has["obj"]).then(up.is_null()).otherwise(up.is_not_null())
        first = pl.coalesce(*(pl.when(has[name]).then(pl.lit(name)) for name in has), relation)
        tokens = tokens.with_columns(is_functor=is_functor, is_second=(own == "obj") & has["nsubj"], relation=first)
        functor, second = tokens["is_functor"].to_numpy(), tokens["is_second"].to_numpy()
        vectors, size = words.rows(), (len(words.texts), tokens.height)
        functors, firsts, seconds = [
            sparse.csr_array((mask.astype(float), np.arange(size[1]), words.words.offsets), size) @ vectors
            for mask in (functor, ~functor & ~second, second)
        ]
        facts = tokens.group_by("text", maintain_order=True).agg(
            pl.col("word").filter("is_functor").first(),
            pl.col("relation").first(),
            pl.col("is_second").any(),
        )
        return cls(functors, firsts, seconds, facts.select("word", "relation").rows(), facts["is_second"].to_numpy())


class Kronecker(OfWords):
    needs_roles = takes_sparse = True

    def of_words(self, words: EmbeddedWords) -> Tensors:
        clauses = _Clauses.of(words)
        left, right = (clauses.functors.multiply(each).tocsr() for each in (clauses.first, clauses.second))
        return Tensors(left, right, ~clauses.is_transitive)


@dataclass(frozen=True)
class Relational(OfWords):
    """V = Σ sᵢ ⊗ oᵢ over the verb's events. A word with one argument is the sum of those that it was seen with."""

    copied: str | None = None  # `subject` or `object`
    learnt: CorpusSpace = field(default=None, compare=False, repr=False)  # type: ignore[assignment]

    needs_roles = needs_corpus = takes_sparse = True

    def of_words(self, words: EmbeddedWords) -> Tensors:
        clauses, space = _Clauses.of(words), self.learnt
        verbs, is_plain = [lemma for lemma, _ in clauses.slots], ~clauses.is_transitive
        plain, transitive, width = np.flatnonzero(is_plain), np.flatnonzero(~is_plain), clauses.first.shape[1]
        events = _Events(space, [verbs[at] for at in transitive], width)
        left = clauses.first[transitive]
        if self.copied and len(transitive):
            is_subject = self.copied == "subject"
            kept, other = (clauses.first, clauses.second)[:: 1 if is_subject else -1]
            sums = [events.applied(verbs[at], other[[at]], to_object=is_subject) for at in transitive]
            left = kept[transitive].multiply(sparse.vstack(sums, format="csr")).tocsr()
        left = place_rows(left, transitive, len(verbs))
        if len(plain):
            expected = _arguments(space, [clauses.slots[at] for at in plain], width)
            left += place_rows(clauses.first[plain].multiply(expected).tocsr(), plain, len(verbs))
        if self.copied:
            return Tensors(left, sparse.csr_array(left.shape), np.ones(len(verbs), bool))
        return Tensors(left, clauses.second, is_plain, verbs, lru_cache(16)(events.matrix))


def _widened(vectors: Any, width: int) -> Any:
    """An embedder that is asked about no word, or knows none, may not show its width."""
    return vectors if vectors.shape[1] else np.zeros((vectors.shape[0], width))


def _arguments(space: CorpusSpace, slots: list[tuple[str, str]], width: int) -> Rows:
    """For each functor and relation, the sum of the arguments over the corpus's occurrences."""
    index, found = space.slots, []
    for lemma, relation in slots:
        pos, side = {"amod": ("ADJ", DEPENDENT), "compound": ("NOUN", DEPENDENT)}.get(relation, ("VERB", HEAD))
        found.append(index.find(index.numbers([(lemma, pos)]), relation, side)[0])
    fillers = np.unique((counts := index.matrix(np.array(found))).indices)
    vectors = space.embed(index.words.select("lemma", "pos")[fillers].rows())
    return counts[:, fillers] @ sparse.csr_array(_widened(vectors, width))


class _Events:
    """Those of some verbs, with the vectors of their nouns."""

    def __init__(self, space: CorpusSpace, verbs: list[str], width: int) -> None:
        events = space.contexts.events.filter(pl.col("verb").is_in(verbs)).collect()
        nouns = [word for role in ("subject", "object") for word in events.select(role, f"{role}_pos").rows()]
        vectors, rows = space.distinct_vectors(nouns)
        self._events = events.select("verb", "count", subject=rows[: events.height], object=rows[events.height :])
        self._vectors, self._of_verb = _widened(vectors, width), cache(self._gather)

    def _gather(self, verb: str) -> tuple[Any, Any]:
        """The verb's distinct subjects, and for each the sum of its objects."""
        own = self._events.filter(verb=verb)
        subjects, places = np.unique(own["subject"].to_numpy(), return_inverse=True)
        shape = len(subjects), self._vectors.shape[0]
        counts = sparse.csr_array((own["count"].cast(pl.Float32).to_numpy(), (places, own["object"].to_numpy())), shape)
        return self._vectors[subjects], counts @ self._vectors

    def applied(self, verb: str, noun: Rows, *, to_object: bool) -> Rows:
        """V o = Σ sᵢ⟨oᵢ, o⟩, or else Vᵀ s."""
        kept, met = self._of_verb(verb)[:: 1 if to_object else -1]
        return sparse.csr_array((met @ noun.T).T @ kept)

    def matrix(self, verb: str, rows: tuple[int, ...], columns: tuple[int, ...]) -> Floats:
        total, (subjects, objects) = np.zeros((len(rows), len(columns))), self._of_verb(verb)
        for start in range(0, subjects.shape[0], _EVENTS_AT_A_TIME):
            run = slice(start, start + _EVENTS_AT_A_TIME)
            s, o = subjects[run][:, list(rows)], objects[run][:, list(columns)]
            total += s.toarray().T @ o.toarray() if sparse.issparse(s) else s.T @ o
        return total

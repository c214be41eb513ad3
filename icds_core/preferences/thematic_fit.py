"""Thematic fit: how well a dependent suits a head's slot, as in *eat pizza* against *eat honour*."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StrictBool
from scipy import sparse

from icds_core.base.arrays import Floats, distinct, grouped, unit_rows
from icds_core.base.errors import unknown_name
from icds_core.base.settings import Settings
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import HEAD, MISSING, Lemma, Slots
from icds_core.preferences.spaces import Rows

Relations = tuple[str, ...]  # several mean their union
Item = tuple[str, Relations, str]  # head, relations, dependent
Words = Sequence[Lemma]
Embed = Callable[[Words], Any]  # a row for each word, zero for an unknown one

_NOUNS = ("NOUN", "NOUN")
_PARTS_OF_SPEECH = {"amod": ("NOUN", "ADJ"), "compound": _NOUNS, "nmod": _NOUNS, "advmod": ("VERB", "ADV")}
_RIVALS: dict[Relations, Relations] = {("nsubj",): ("obj",), ("obj",): ("nsubj",)}
_ITEMS_AT_A_TIME, _WORDS_AT_A_TIME, _WORDS_TO_CENTRE_BY = 128, 8192, 10_000
_RIDGE = 0.3  # of the mean variance


class SmoothedOptions(Settings):
    sharpness: Annotated[float, Field(gt=0, le=100)] = 9  # nearness is exp(sharpness * (cosine - 1))
    centre: StrictBool = True  # takes the commonest words' mean from every vector
    head_prior: float = 0.4  # the weight of log P(head)
    dependent_prior: float = 0.75  # that of log P(dependent)
    cosine: float = 1  # that of the two words' cosine
    cosine_cap: Annotated[float, Field(ge=0, le=1)] = 0.4  # nearer to the head than this, a word is no better a filler
    linear: float = 0.25  # the weight of the linear model
    agency: float = 1  # that of the penalty on a subject that looks like an object
    rival: float = 0.25  # that of the role's share in the pair's probabilities as subject and as object
    thin: Annotated[float, Field(ge=0)] = 100_000  # the summed weight at which a relation's pairs are half trusted


class _Side:
    """The unit vectors of a relation's heads or of its dependents, and each one's share of the pairs' weight."""

    def __init__(self, vectors: Floats, shares: Floats) -> None:
        self.vectors, self.shares, self.mean = vectors, shares, shares @ vectors
        covariance = (vectors.T * shares) @ vectors - np.outer(self.mean, self.mean)
        self.covariance = covariance + (_RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))

    def nearness(self, words: Floats, sharpness: float) -> Floats:
        return np.exp(sharpness * (self.vectors @ words.T - 1), dtype=np.float64)


class _Relation:
    def __init__(self, weights: Rows, heads: Floats, dependents: Floats) -> None:
        self.total, self.shares = weights.sum(), weights / weights.sum()
        self.heads, self.dependents = _Side(heads, self.shares.sum(axis=1)), _Side(dependents, self.shares.sum(axis=0))
        cross = (heads - self.heads.mean).T @ (self.shares @ dependents)
        # Between two vectors less their means, it gives the PMI to first order, were the pairs Gaussian.
        self.linear = np.linalg.solve(self.heads.covariance, cross) @ np.linalg.inv(self.dependents.covariance)


class ThematicFit:
    """Each method gives the items' scores, and NaN for one that it cannot score."""

    def __init__(self, slots: Slots, embed: Embed) -> None:
        self._slots, self._embed, self._pairs = slots, embed, cache(partial(_pairs_of, slots))
        self._relation, self._near = lru_cache(6)(self._embed_pairs), lru_cache(4096)(self._near_pairs)

    def probability(self, items: Sequence[Item], *, is_share: bool = True) -> Floats:
        """count(head, relation, dependent) / count(head, relation); or else the first of those."""

        def score(relations: Relations, heads: Words, dependents: Words) -> Floats:
            counts, row_of, column_of = self._pairs(relations)
            rows = counts[[row_of.get(head, MISSING) for head in heads]]
            seen = rows[np.arange(len(heads)), [column_of.get(word, MISSING) for word in dependents]]
            return _ratio(seen, rows.sum(axis=1) if is_share else 1)

        return _by_relation(self._slots, items, score)

    def smoothed(self, items: Sequence[Item], options: SmoothedOptions) -> Floats:
        """Every pair of the relation counts, by how near its words are to the item's. It takes dense vectors."""
        return _by_relation(self._slots, items, partial(self._smoothed, options))

    def _smoothed(self, options: SmoothedOptions, relations: Relations, heads: Words, dependents: Words) -> Floats:
        centre, sharpness, other = options.centre, options.sharpness, _RIVALS.get(relations)
        if (own := self._relation(relations, centre)) is None:
            return np.full(len(heads), np.nan)
        head, dependent = self._vectors(heads, centre), self._vectors(dependents, centre)
        pair, of_head, of_dependent = self._near(relations, centre, sharpness, heads, dependents)
        linear = _dots((head - own.heads.mean) @ own.linear, dependent - own.dependents.mean)
        cosine = np.minimum(_cosines(head, dependent), options.cosine_cap)  # NaN without a vector, and so is the score
        trust = 1 / (1 + np.sqrt(options.thin / own.total))  # few pairs leave more to the table
        scores: Floats = options.head_prior * np.log(of_head) + options.dependent_prior * np.log(of_dependent)
        scores += trust * np.log(pair / of_head / of_dependent)
        scores += (options.cosine * cosine + options.linear * linear) / trust
        if other and (options.rival or options.agency) and (rival := self._relation(other, centre)):
            as_other = self._near(other, centre, sharpness, heads, dependents)[0]
            scores += options.rival * (pair / (pair + as_other) - 0.5)
            if relations == ("nsubj",):  # Fisher's discriminant gives the log odds of subject against object
                subjects, objects = own.dependents, rival.dependents
                axis = np.linalg.solve((subjects.covariance + objects.covariance) / 2, subjects.mean - objects.mean)
                scores += options.agency * np.minimum((dependent - (subjects.mean + objects.mean) / 2) @ axis, 0)
        return scores

    def _near_pairs(self, relations: Relations, centre: bool, sharpness: float, *words: Words) -> Floats:
        """Three rows: the smoothed probabilities of each pair, of its head and of its dependent."""
        own: Any = self._relation(relations, centre)
        by_head = own.heads.nearness(self._vectors(words[0], centre), sharpness)
        near = own.shares @ own.dependents.nearness(self._vectors(words[1], centre), sharpness)
        return np.stack([(by_head * near).sum(axis=0), own.heads.shares @ by_head, near.sum(axis=0)])

    def _embed_pairs(self, relations: Relations, centre: bool) -> _Relation | None:
        """Of the pairs whose words both have a vector. Each weighs the root of its count."""
        counts, *words = self._pairs(relations)
        heads, dependents = (self._vectors(list(side), centre) for side in words)
        rows, columns = np.flatnonzero(heads.any(axis=1)), np.flatnonzero(dependents.any(axis=1))
        weights = counts[rows][:, columns].sqrt()
        return _Relation(weights, heads[rows], dependents[columns]) if weights.nnz else None

    @cached_property
    def _mean(self) -> Floats:
        """Of the commonest words' unit vectors."""
        common = self._slots.words.sort("total", descending=True, maintain_order=True).head(_WORDS_TO_CENTRE_BY)
        vectors = unit_rows(self._embed(common.select("lemma", "pos").rows()))
        return np.asarray(vectors.sum(axis=0) / max(int(vectors.any(axis=1).sum()), 1))

    def _vectors(self, words: Words, centre: bool) -> Floats:
        """Of length 1, or 0."""
        runs = (
            unit_rows(self._embed(words[at : at + _WORDS_AT_A_TIME])) for at in range(0, len(words), _WORDS_AT_A_TIME)
        )
        parts = (unit_rows(run - self._mean * run.any(axis=1, keepdims=True)) if centre else run for run in runs)
        return np.concatenate([self._mean[None][:0], *parts])


def prototype(preferences: Preferences, items: Sequence[Item]) -> Floats:
    """The dependent's cosine with the head's preference, as the model itself builds that for composing."""
    index = preferences.slots

    def score(relations: Relations, heads: Words, dependents: Words) -> Floats:
        weights = sum(preferences.weights(index.find(index.numbers(heads), each, HEAD)) for each in relations)
        return _cosines(preferences.sums(weights), preferences.space.vectors(dependents))

    return _by_relation(index, items, score)


def parts_of_speech(relations: Relations) -> tuple[str, str]:
    return _PARTS_OF_SPEECH.get(relations[0].partition(":")[0], ("VERB", "NOUN"))


def _by_relation(slots: Slots, items: Sequence[Item], score: Callable[[Relations, Words, Words], Floats]) -> Floats:
    scores = np.empty(len(items))
    for listed, places in grouped(range(len(items)), lambda place: items[place][1]).items():
        if not (relations := tuple(relation for relation in slots.relations if relation in listed)):
            raise unknown_name("relation", listed[0], slots.relations, f"{slots.corpus} has no such dependency.")
        head_pos, dependent_pos = parts_of_speech(relations)
        for run in (places[start : start + _ITEMS_AT_A_TIME] for start in range(0, len(places), _ITEMS_AT_A_TIME)):
            heads = tuple((slots.as_lemma(items[at][0]), head_pos) for at in run)
            scores[run] = score(relations, heads, tuple((slots.as_lemma(items[at][2]), dependent_pos) for at in run))
    return scores


def _pairs_of(index: Slots, relations: Relations) -> tuple[Rows, dict[Lemma, int], dict[Lemma, int]]:
    """The counts, each head's row and each dependent's column. By lemma, as a tagger takes many a noun for a name."""
    parts: Rows = sum(index.matrix(index.find(np.arange(index.words.height), each, HEAD)) for each in relations)
    seen = parts.tocoo()
    lemmas, places = zip(*(distinct(index.words["lemma"].gather(side).to_list()) for side in seen.coords), strict=True)
    sides = zip(lemmas, parts_of_speech(relations), strict=True)
    heads, dependents = ({(lemma, pos): place for place, lemma in enumerate(side)} for side, pos in sides)
    shape = len(heads) + 1, len(dependents) + 1  # the last row and column are empty, and `MISSING` finds them
    return sparse.csr_array((seen.data, places), shape), heads, dependents


def _dots(one: Any, other: Any) -> Floats:
    return np.asarray((one * other).sum(axis=1), np.float64)


def _ratio(above: Any, below: Any) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))


def _cosines(one: Any, other: Any) -> Floats:
    return _ratio(_dots(one, other), np.sqrt(_dots(one, one) * _dots(other, other)))

"""Thematic fit: how well a dependent suits a head's slot, as in *eat pizza* against *eat honour*."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, distinct, unit_rows
from icds_core.base.errors import unknown_name
from icds_core.base.settings import Settings
from icds_core.preferences.selection import Preferences
from icds_core.preferences.settings import Limit, at_most
from icds_core.preferences.slots import HEAD, MISSING, Lemma, Slots
from icds_core.preferences.spaces import Rows, association, strongest, unit

Item = tuple[str, tuple[str, ...], str]  # head, relations (several mean their union), dependent
Embed = Callable[[Sequence[Lemma]], Any]  # an array or a csr_array: a row for each word, zero for an unknown one

_NOUNS = ("NOUN", "NOUN")
_PARTS_OF_SPEECH = {"amod": ("NOUN", "ADJ"), "compound": _NOUNS, "nmod": _NOUNS, "advmod": ("VERB", "ADV")}
_ITEMS_AT_A_TIME = 256


class ProbabilityOptions(Settings):
    """It has none."""


class PrototypeOptions(Settings):
    fillers: Limit = 50


class SmoothedOptions(Settings):
    head_sharpness: Annotated[float, Field(gt=0, le=40)] = 12
    dependent_sharpness: Annotated[float, Field(gt=0, le=40)] = 12
    prior: float = 0.5
    cosine: float = 3


@dataclass(frozen=True)
class _Pairs:
    """A relation's counts, with a row for each head and a column for each dependent."""

    counts: Rows
    heads: dict[Lemma, int]
    dependents: dict[Lemma, int]


class ThematicFit:
    """Each method gives the items' scores, and NaN for one that it cannot score."""

    def __init__(self, slots: Slots, embed: Embed) -> None:
        self._slots, self._embed = slots, embed
        self._pairs = cache(partial(_pairs_of, slots))
        self._tables = lru_cache(4)(self._embed_pairs)

    def probability(self, items: Sequence[Item], options: ProbabilityOptions) -> Floats:
        """count(head, relation, dependent) / count(head, relation)."""

        def score(relations: tuple[str, ...], heads: list[Lemma], dependents: list[Lemma]) -> Floats:
            pairs = self._pairs(relations)
            rows = pairs.counts[[pairs.heads.get(head, MISSING) for head in heads]]
            seen = rows[np.arange(len(heads)), [pairs.dependents.get(word, MISSING) for word in dependents]]
            return _ratio(seen, rows.sum(axis=1))

        return _by_relation(self._slots, items, score)

    def prototype(self, items: Sequence[Item], options: PrototypeOptions) -> Floats:
        """The dependent's cosine with the sum of the slot's fillers of highest local mutual information."""
        index = self._slots

        def score(relations: tuple[str, ...], heads: list[Lemma], dependents: list[Lemma]) -> Floats:
            slots = [index.find(index.numbers(heads), relation, HEAD) for relation in relations]
            seen = sum(_counts(index, each) for each in slots).tocoo()
            totals = sum(np.where(each == MISSING, 0, index.totals[each]) for each in slots)[seen.row]
            local = seen.data * association("ppmi", seen.data, index.word_totals[seen.col], totals, index.total)
            kept = np.flatnonzero(local > 0)
            kept = kept[strongest(seen.row[kept], local[kept], seen.data[kept], at_most(options.fillers))]
            fillers, columns = np.unique(seen.col[kept], return_inverse=True)
            chosen = sparse.csr_array((np.ones(len(kept)), (seen.row[kept], columns)), (len(heads), len(fillers)))
            vectors = self._embed(dependents + index.words[fillers].select("lemma", "pos").rows())
            return _cosines(chosen @ vectors[len(heads) :], vectors[: len(heads)])

        return _by_relation(index, items, score)

    def smoothed(self, items: Sequence[Item], options: SmoothedOptions) -> Floats:
        """Every pair of the relation counts, by how near its two words are to the item's."""

        def score(relations: tuple[str, ...], heads: list[Lemma], dependents: list[Lemma]) -> Floats:
            weights, all_heads, all_dependents = self._tables(relations)
            head, dependent = _unit(self._embed(heads)), _unit(self._embed(dependents))
            by_head = _nearness(all_heads, head, options.head_sharpness)
            by_dependent = weights @ _nearness(all_dependents, dependent, options.dependent_sharpness)
            given = _ratio((by_head * by_dependent).sum(axis=0), weights.sum(axis=1) @ by_head)
            alone = _ratio(by_dependent.sum(axis=0), weights.sum())
            return np.log(given) - options.prior * np.log(alone) + options.cosine * _cosines(head, dependent)

        return _by_relation(self._slots, items, score)

    def _embed_pairs(self, relations: tuple[str, ...]) -> tuple[Rows, Any, Any]:
        """The weights of the pairs whose words both have a vector, and those vectors."""
        pairs = self._pairs(relations)
        tables = [_unit(self._embed(list(words))) for words in (pairs.heads, pairs.dependents)]
        rows, columns = (np.flatnonzero(_dots(table, table)) for table in tables)
        return pairs.counts[rows][:, columns].sqrt(), tables[0][rows], tables[1][columns]


def preference_prototype(preferences: Preferences, items: Sequence[Item]) -> Floats:
    """The dependent's cosine with the head's preference, as the model itself builds that for composing."""
    index = preferences.slots

    def score(relations: tuple[str, ...], heads: list[Lemma], dependents: list[Lemma]) -> Floats:
        weights = sum(preferences.weights(index.find(index.numbers(heads), each, HEAD)) for each in relations)
        return _cosines(preferences.sums(weights), preferences.space.vectors(dependents))

    return _by_relation(index, items, score)


def _parts_of_speech(relations: tuple[str, ...]) -> tuple[str, str]:
    return _PARTS_OF_SPEECH.get(relations[0].partition(":")[0], ("VERB", "NOUN"))


def _by_relation(slots: Slots, items: Sequence[Item], score: Callable[..., Floats]) -> Floats:
    groups, scores = defaultdict(list), np.empty(len(items))
    for place, (_, relations, _) in enumerate(items):
        groups[relations].append(place)
    for listed, places in groups.items():
        relations = tuple(relation for relation in slots.relations if relation in listed)
        if not relations:
            raise unknown_name("relation", listed[0], slots.relations, f"{slots.corpus} has no such dependency.")
        head_pos, dependent_pos = _parts_of_speech(relations)
        places.sort(key=lambda place: items[place][2])
        for start in range(0, len(places), _ITEMS_AT_A_TIME):
            run = places[start : start + _ITEMS_AT_A_TIME]
            heads = [(slots.as_lemma(items[place][0]), head_pos) for place in run]
            scores[run] = score(relations, heads, [(slots.as_lemma(items[place][2]), dependent_pos) for place in run])
    return scores


def _counts(index: Slots, slots: Ints) -> Rows:
    """A row for each slot, and a column for each word of the index."""
    entries, shape = index.entries(slots), (len(slots), index.words.height)
    return sparse.csr_array((entries.counts.astype(np.float64), (entries.owner, entries.fillers)), shape)


def _pairs_of(index: Slots, relations: tuple[str, ...]) -> _Pairs:
    """By lemma: the relation says more of a part of speech than a tagger does, which takes many a noun for a name."""
    words = np.arange(index.words.height)
    seen = sum(_counts(index, index.find(words, relation, HEAD)) for relation in relations).tocoo()
    names, places = [], []
    for numbers, pos in zip((seen.row, seen.col), _parts_of_speech(relations), strict=True):
        lemmas, place = distinct(index.words["lemma"].gather(numbers).to_list())
        names.append({(lemma, pos): number for number, lemma in enumerate(lemmas)})
        places.append(place)
    shape = len(names[0]) + 1, len(names[1]) + 1  # the last are empty, and `MISSING` finds them
    return _Pairs(sparse.csr_array((seen.data, tuple(places)), shape), *names)


def _unit(vectors: Any) -> Any:
    return unit(vectors) if sparse.issparse(vectors) else unit_rows(vectors)


def _dots(one: Any, other: Any) -> Floats:
    return np.asarray((one * other).sum(axis=1), np.float64)


def _ratio(above: Any, below: Any) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))


def _cosines(one: Any, other: Any) -> Floats:
    return _ratio(_dots(one, other), np.sqrt(_dots(one, one) * _dots(other, other)))


def _nearness(table: Any, words: Any, sharpness: float) -> Floats:
    """Of unit vectors: a row for each of the table's, and a column for each of the words'."""
    cosines = table @ words.T
    return np.exp(sharpness * ((cosines.toarray() if sparse.issparse(cosines) else cosines) - 1), dtype=np.float64)

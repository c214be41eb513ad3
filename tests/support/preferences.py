"""Opening a preference model, and the 2021 method written out plainly with dictionaries, to compare it with."""

import math
from collections import Counter, defaultdict

from icds_core.base.executor import Executor
from icds_core.base.store import Store
from icds_core.catalog.finder import Finder
from icds_core.embedders.registry import EmbedderSpec, find_embedder
from icds_core.preferences.selection import prepare


def open_model(corpus, name="explicit-2021", **options):
    found = find_embedder(EmbedderSpec(name=name, **options), "en", Finder(), corpus)
    model = found.model.preference_model(found.view)
    prepare([model], Store(), Executor())
    return model.open(Store())


def by_context(preferences, vector):
    """An explicit vector as {(word, relation, the side that this word is on): value}."""
    contexts = preferences.slots.describe(vector.indices).select("word", "relation", "side").rows()
    return {context: value for context, value in zip(contexts, vector.data, strict=True) if value}


def plus(*vectors):
    return {key: sum(vector.get(key, 0) for vector in vectors) for key in set().union(*vectors)}


def times(vector, factor):
    return {key: value * factor for key, value in vector.items()}


def unit(vector):
    return times(vector, 1 / (math.hypot(*vector.values()) or 1))


class Plain:
    """Each lemma has one part of speech here. With a `table`, the space is dense."""

    def __init__(self, counts, options, table=None):
        self.options, self.table = options, table
        self.fillers, self.contexts = defaultdict(Counter), defaultdict(Counter)
        for head, _, relation, dependent, _, count in counts.rows():
            for word, slot in ((dependent, (head, relation, "head")), (head, (dependent, relation, "dependent"))):
                self.fillers[slot][word] += count
                self.contexts[word][slot] += count
        self.total = 2 * counts["count"].sum()

    def strength(self, word, slot, measure):
        seen, row, column, total = (
            self.fillers[slot][word],
            self.contexts[word].total(),
            self.fillers[slot].total(),
            self.total,
        )
        if measure == "count":
            return seen
        if seen * total <= row * column:
            return 0
        if measure == "ppmi":
            return math.log2(seen * total / (row * column))
        cells = [(seen, row, column), (row - seen, row, total - column), (column - seen, total - row, column)]
        cells.append((total - row - column + seen, total - row, total - column))
        return 2 * sum(cell * math.log(cell * total / (a * b)) for cell, a, b in cells if cell)

    def kept(self, slot):
        if self.contexts[slot[0]].total() < self.options.min_word:
            return []
        return [
            word
            for word, count in self.fillers[slot].items()
            if count >= self.options.min_triple and self.contexts[word].total() >= self.options.min_word
        ]

    def vector(self, word):
        if self.table is not None:
            return dict(enumerate(self.table.get(word, ())))
        slots = [slot for slot in self.contexts[word] if word in self.kept(slot)]
        totals = sorted((fillers.total() for fillers in self.fillers.values()), reverse=True)
        slots = [slot for slot in slots if self.fillers[slot].total() >= totals[: _limit(self.options.dimensions)][-1]]
        weights = {slot: self.strength(word, slot, self.options.association) for slot in slots}
        ranked = sorted(weights, key=lambda slot: (-weights[slot], -self.fillers[slot].total()))
        return {slot: weights[slot] for slot in ranked[: _limit(self.options.contexts)] if weights[slot]}

    def preference(self, slot, factors=None):
        factors = dict.fromkeys(self.kept(slot), 1) if factors is None else factors
        likelihood = {word: math.log1p(self.strength(word, slot, "log_likelihood")) for word in self.kept(slot)}
        scheme = self.options.filler_weights
        weights = {
            word: factors.get(word, 0)
            * (
                1
                if scheme == "equal"
                else likelihood[word]
                if scheme == "log_likelihood"
                else self.strength(word, slot, scheme)
            )
            for word in likelihood
        }
        ranked = sorted(
            filter(weights.get, weights),
            key=lambda word: (-likelihood[word] * factors[word], -self.fillers[slot][word]),
        )
        scale = unit if self.options.unit_fillers else dict
        return plus(
            *(times(scale(self.vector(word)), weights[word]) for word in ranked[: _limit(self.options.fillers)])
        )

    def in_context(self, verb, relation, other, other_relation):
        support, own = Counter(), (other, other_relation, "dependent")
        for middle in self.kept(own):
            for noun in self.kept(further := (middle, relation, "head")):
                support[noun] += self.strength(middle, own, "ppmi") * self.strength(noun, further, "ppmi")
        factors = support if self.options.in_context == "weighted" else dict.fromkeys(support, 1)
        return self.preference((verb, relation, "head"), factors) or self.preference((verb, relation, "head"))

    def combined(self, word, *preferences):
        vector, preferences = self.vector(word), list(filter(None, preferences))
        if self.table is None:
            return {key: value * math.prod(each.get(key, 0) for each in preferences) for key, value in vector.items()}
        return vector and plus(
            unit(vector), *(times(unit(each), self.options.preference_length) for each in preferences)
        )

    def mean(self, one, other):
        return times(plus(one, other) if self.table else plus(unit(one), unit(other)), 0.5)

    def read(self, phrase, readout, direction):
        if direction == "both":
            return self.mean(self.read(phrase, readout, "l2r"), self.read(phrase, readout, "r2l"))
        if readout == "text":
            return self.mean(self.read(phrase, "head", direction), self.read(phrase, "dependent", direction))
        subject, verb, object = phrase
        roles = [("subject", subject, "nsubj"), ("object", object, "obj")]
        first, last = roles if direction == "l2r" else roles[::-1]
        if readout == "head":
            return self.combined(verb, *(self.preference((word, relation, "dependent")) for _, word, relation in roles))
        if readout == first[0]:
            return self.combined(first[1], self.preference((verb, first[2], "head")))
        return self.combined(last[1], self.in_context(verb, last[2], *first[1:]))


def _limit(value):
    return None if value == "all" else value

"""Composing a word with what its neighbours expect of it, in a phrase or a parsed sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints, Mask
from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import LEXICAL
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import DEPENDENT, HEAD, MISSING
from icds_core.preferences.spaces import Rows, lengths, placed, scaled
from icds_core.syntax.labels import normalised
from icds_core.syntax.phrases import POS_OF, RELATION_OF, Phrase
from icds_core.syntax.tokens import LEMMA, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words

# From the numbers of some words, to distinct rows of weights and each word's row.
Choice = Callable[[Ints], tuple[Rows, Ints]]


@dataclass(frozen=True)
class Composed:
    vectors: Rows
    backed_off: Mask  # a slot was never seen filled, so a more general preference, or none, stood in


class Composer:
    """Phrases that all have the same roles. What several read-outs need is worked out once."""

    def __init__(self, preferences: Preferences, phrases: Sequence[Phrase]) -> None:
        self._preferences, self._space, self._pattern = preferences, preferences.space, phrases[0]
        self._words = [
            [(preferences.slots.as_lemma(phrase.words[place]), POS_OF[role]) for phrase in phrases]
            for place, role in enumerate(self._pattern.roles)
        ]
        self.bare = [self._space.vectors(words) for words in self._words]
        self._done: dict[tuple[int, int | None], Composed] = {}

    @cached_property
    def _numbers(self) -> list[Ints]:
        return [np.array([self._preferences.slots.word(*word) for word in words], np.int64) for words in self._words]

    @cached_property
    def unknown(self) -> Mask:
        """For each phrase and word, whether it has no vector."""
        return np.stack([lengths(rows) == 0 for rows in self.bare], axis=1)

    def read(self, readout: str, direction: str) -> Composed:
        if direction == "both":
            return self._mean(self.read(readout, "l2r"), self.read(readout, "r2l"))
        if readout == "text":
            return self._mean(self.read("head", direction), self.read("dependent", direction))
        return self.word(self._pattern.place_of(readout, direction), direction)

    def word(self, place: int, direction: str) -> Composed:
        """The word at a place of the phrase, in context."""
        first = self._pattern.dependents(direction)[0]
        earlier = first if place != first and self._pattern.parent(place) == self._pattern.head else None
        if (place, earlier) not in self._done:
            is_head = place == self._pattern.head
            self._done[place, earlier] = (
                self._with_dependents(place, []) if is_head else self._dependent(place, earlier)
            )
        return self._done[place, earlier]

    def _mean(self, one: Composed, other: Composed) -> Composed:
        return Composed(self._space.mean(one.vectors, other.vectors), one.backed_off | other.backed_off)

    def _relation(self, place: int) -> str:
        return RELATION_OF[self._pattern.roles[place]]

    def _with_dependents(self, place: int, of_its_head: list[Composed]) -> Composed:
        """A word with what its head and its dependents expect of it. ⊙ commutes, so the direction plays no part."""
        bare = self.bare[place]
        found = of_its_head + [
            expected(self._preferences, bare, [self._of_slot(below, self._relation(below), DEPENDENT)])
            for below in range(len(self.bare))
            if self._pattern.parent(below) == place
        ]
        backed_off = np.logical_or.reduce([each.backed_off for each in found])
        return Composed(self._space.combine(bare, [each.vectors for each in found]), backed_off)

    def _dependent(self, place: int, earlier: int | None) -> Composed:
        head, bare = self._pattern.parent(place), self.bare[place]
        choices = [self._of_slot(head, self._relation(place), HEAD)]
        if earlier is not None:
            choices.insert(0, partial(self._in_context, place, earlier))
        return self._with_dependents(place, [expected(self._preferences, bare, choices)])

    def _of_slot(self, place: int, relation: str, side: int) -> Choice:
        def weights(phrases: Ints) -> tuple[Rows, Ints]:
            words, places = np.unique(self._numbers[place][phrases], return_inverse=True)
            return self._preferences.weights(self._preferences.slots.find(words, relation, side)), places

        return weights

    def _in_context(self, place: int, earlier: int, phrases: Ints) -> tuple[Rows, Ints]:
        pairs = np.stack([self._numbers[self._pattern.head][phrases], self._numbers[earlier][phrases]])
        (verbs, others), places = np.unique(pairs, axis=1, return_inverse=True)
        weights = self._preferences.weights_in_context(verbs, self._relation(place), others, self._relation(earlier))
        return weights, places.ravel()


def expected(preferences: Preferences, words: Rows, choices: Sequence[Choice], first: Ints | int = 0) -> Composed:
    """For each word, the earliest choice from its `first` on that has fillers, or else the neutral preference."""
    space, count = preferences.space, words.shape[0]
    total, lacking, backed_off = sparse.csr_array(words.shape), np.ones(count, bool), np.zeros(count, bool)
    unit_fillers = bool(preferences.options.unit_fillers)
    for turn, choice in enumerate(choices):
        if len(asking := np.flatnonzero(lacking & (first <= turn))):
            vectors, seen = space.sums_for(words[asking], *choice(asking), unit_fillers=unit_fillers)
            total += placed(vectors, asking, count)
            lacking[asking] = ~seen
            backed_off[asking] |= lacking[asking]
    return Composed(total + scaled(space.neutral(words), lacking.astype(np.float64)), backed_off)


_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")
_RELATIVE_CLAUSES = ("relcl", "acl:relcl")


@dataclass(frozen=True)
class Linked:
    words: Words
    lemmas: list[str]
    tags: list[str | None]  # None for a word that is not lexical
    links: pl.DataFrame  # `head`, `dependent` and `relation`, where a word is its number in the batch

    def places_of(self, words: Words) -> Ints:
        """Each of these words' numbers here. They are the same words, or some of them."""
        parsed = self.words
        if np.array_equal(words.offsets, parsed.offsets):
            return np.arange(len(words.forms))
        stride = int(parsed.ends.max(initial=0)) + 1
        ours, theirs = (
            np.repeat(np.arange(len(parsed.offsets) - 1) * stride, np.diff(each.offsets)) + each.starts
            for each in (parsed, words)
        )
        return np.searchsorted(ours, theirs)


def linked(parses: pl.DataFrame, *, dotless_i: bool = False) -> Linked:
    """In "a tree that shades the house", the tree is taken for the subject of "shades"."""
    words, tokens = tokens_of(parses)
    if tokens.height and not tokens["pos"].is_in(_UNIVERSAL_TAGS).any():
        raise IcdsError("A preference model needs each word's universal part-of-speech tag, and the trees have none.")
    tokens = for_lower_casing(tokens, dotless_i=dotless_i)
    up, relation, lexical = pl.col("up"), pl.col("relation"), pl.col("pos").is_in(LEXICAL).fill_null(False)
    tokens = normalised(tokens.with_columns(relative=relation.is_in(_RELATIVE_CLAUSES).fill_null(False)))
    tokens = tokens.with_columns(word=LEMMA, row=pl.int_range(pl.len()), lexical=lexical)
    # Where a predicate has taken its copula's place, it heads the clause.
    clauses = tokens.filter("relative").select(clause=pl.when(relation == "cop").then(up).otherwise("row"))["clause"]
    stands_in = pl.col("word").is_in(_RELATIVE_PRONOUNS) & up.is_in(clauses.implode()) & ~lexical
    stands_in &= relation.str.contains("^(nsubj|obj|iobj|obl:.*)$")
    links = tokens.select("relation", head=up, dependent=pl.when(stands_in).then(up.gather(up)).otherwise("row"))
    resolved = pl.Series(tokens.select(stands_in.fill_null(False)).to_series())
    links = links.filter(~tokens["row"].is_in(tokens.filter(resolved)["up"].implode())).drop_nulls()
    links = links.filter(tokens["lexical"].gather(links["head"]) & tokens["lexical"].gather(links["dependent"]))
    tags = tokens.select(pl.when("lexical").then("pos")).to_series().to_list()
    return Linked(words, tokens["word"].to_list(), tags, links)


_UNIVERSAL_TAGS = [*LEXICAL, *"ADP AUX CCONJ DET INTJ NUM PART PRON PUNCT SCONJ SYM X".split()]


_STEPS_AT_A_TIME = 500
_NOUNS = ("NOUN", "PROPN")
_ARGUMENT = "^(nsubj|obj|iobj|obl:.*)$"


class SentenceComposer:
    """A batch of linked words. Only those at `wanted` places are put in context, a row for each."""

    def __init__(self, preferences: Preferences, text: Linked, wanted: Ints) -> None:
        self._preferences, self._slots, self._text, self._wanted = preferences, preferences.slots, text, wanted
        self.bare = preferences.space.vectors([(text.lemmas[at], str(text.tags[at])) for at in wanted])
        self._done: dict[str, Composed] = {}

    @cached_property
    def _numbers(self) -> Ints:
        words = list(zip(self._text.lemmas, self._text.tags, strict=True))
        numbers = {word: self._slots.word(word[0], word[1]) if word[1] else MISSING for word in set(words)}
        return np.array([numbers[word] for word in words], np.int64)

    def read(self, direction: str) -> Composed:
        if direction not in self._done:
            self._done[direction] = self._read(direction)
        return self._done[direction]

    def _read(self, direction: str) -> Composed:
        space, count = self._preferences.space, len(self._wanted)
        if direction == "both":
            one, other = self.read("l2r"), self.read("r2l")
            return Composed(space.mean(one.vectors, other.vectors), one.backed_off | other.backed_off)
        backed_off, preferences = np.zeros(count, bool), []
        steps = self._steps(direction) if direction != "none" else pl.DataFrame()
        if steps.height:
            rows = steps["row"].to_numpy()
            parts = [self._expected(part) for part in steps.iter_slices(_STEPS_AT_A_TIME)]
            vectors = sparse.vstack([part.vectors for part in parts], format="csr")
            found = Composed(vectors, np.concatenate([part.backed_off for part in parts]))
            backed_off[rows[found.backed_off]] = True
            turns = steps.select(pl.int_range(pl.len()).over("row")).to_series().to_numpy()
            for in_turn in (np.flatnonzero(turns == turn) for turn in range(turns.max() + 1)):
                idle = np.setdiff1d(np.arange(count), rows[in_turn])
                neutral = placed(space.neutral(self.bare[idle]), idle, count)
                preferences.append(placed(found.vectors[in_turn], rows[in_turn], count) + neutral)
        return Composed(space.combine(self.bare, preferences), backed_off)

    def _expected(self, steps: pl.DataFrame) -> Composed:
        words = self.bare[steps["row"].to_numpy()]
        choices = [partial(choice, steps) for choice in (self._in_context, self._of_slot, self._of_commonest_slot)]
        return expected(self._preferences, words, choices, steps["earlier"].is_null().cast(pl.Int64).to_numpy())

    def _steps(self, direction: str) -> pl.DataFrame:
        """A step for each end of each link: the word's `row`, and its `partner`, which is on that `side`.

        A verb that has met a noun argument expects its next one in the context of that `earlier` one.
        """
        tags, links = pl.Series(self._text.tags, dtype=pl.String), self._text.links
        is_argument = (tags.gather(links["head"]) == "VERB") & tags.gather(links["dependent"]).is_in(_NOUNS)
        links = links.with_columns(is_argument=is_argument & links["relation"].str.contains(_ARGUMENT))

        def before(column: str) -> pl.Expr:
            return pl.when("is_argument").then(pl.col(column).shift().over("head", "is_argument"))

        links = links.sort("dependent", descending=direction == "r2l")
        met = links.with_columns(earlier=before("dependent"), through=before("relation"))
        ends = [
            met.select("relation", "earlier", "through", word="dependent", partner="head", side=pl.lit(HEAD)),
            links.select("relation", word="head", partner="dependent", side=pl.lit(DEPENDENT)),
        ]
        rows = pl.DataFrame({"word": self._wanted.astype(np.int64), "row": np.arange(len(self._wanted))})
        return pl.concat(ends, how="diagonal").join(rows, on="word").sort("row", "partner", "relation")

    def _by_kind(self, steps: pl.DataFrame, kinds: list[str], weigh: Callable[..., Rows]) -> tuple[Rows, Ints]:
        """Calls `weigh(steps, *kind)` for each kind of step, and gives the rows with each step's place among them."""
        groups = steps.with_row_index("step").partition_by(kinds, as_dict=True)
        weights = sparse.vstack([weigh(alike, *kind) for kind, alike in groups.items()], format="csr")
        return weights, np.argsort(np.concatenate([alike["step"].to_numpy() for alike in groups.values()]))

    def _of(self, steps: pl.DataFrame, column: str) -> Ints:
        return self._numbers[steps[column].to_numpy()]

    def _in_context(self, steps: pl.DataFrame, chosen: Ints) -> tuple[Rows, Ints]:
        def weigh(alike: pl.DataFrame, relation: str, through: str) -> Rows:
            if not {relation, through} <= set(self._slots.relations):
                return sparse.csr_array((alike.height, self._slots.words.height))
            return self._preferences.weights_in_context(
                self._of(alike, "partner"), relation, self._of(alike, "earlier"), through
            )

        return self._by_kind(steps[chosen], ["relation", "through"], weigh)

    def _of_slot(self, steps: pl.DataFrame, chosen: Ints) -> tuple[Rows, Ints]:
        slots = [self._slots_of(word, [relation], side) for word, relation, side in self._partners(steps[chosen])]
        return self._weights([found[0] if len(found) else MISSING for found in slots])

    def _of_commonest_slot(self, steps: pl.DataFrame, chosen: Ints) -> tuple[Rows, Ints]:
        """For a preposition that the partner was never seen with, the one that it was seen with most."""
        commonest = []
        for word, relation, side in self._partners(steps[chosen]):
            found = self._slots_of(word, self._with_any_preposition.get(relation.partition(":")[0], []), side)
            commonest.append(
                found[np.argmax(self._slots.totals[found])] if len(found) and relation != "nmod:poss" else MISSING
            )
        return self._weights(commonest)

    @cached_property
    def _with_any_preposition(self) -> dict[str, list[str]]:
        relations = [name for name in self._slots.relations if name != "nmod:poss"]
        return {kind: [name for name in relations if name.startswith(f"{kind}:")] for kind in ("obl", "nmod")}

    def _partners(self, steps: pl.DataFrame) -> list[tuple[int, str, int]]:
        return list(zip(self._of(steps, "partner").tolist(), steps["relation"], steps["side"], strict=True))

    def _slots_of(self, word: int, relations: list[str], side: int) -> Ints:
        found = self._slots.find_each(word, relations, side)
        return found[found != MISSING]

    def _weights(self, slots: list[int]) -> tuple[Rows, Ints]:
        distinct, places = np.unique(np.array(slots, np.int64), return_inverse=True)
        return self._preferences.weights(distinct), places

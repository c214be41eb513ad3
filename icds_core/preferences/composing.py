"""Composing a word with what its neighbours expect of it, in a phrase or a parsed sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints, Mask
from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import LEXICAL
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import DEPENDENT, HEAD, MISSING
from icds_core.preferences.spaces import Rows, Space, lengths, place_rows, scale_rows
from icds_core.syntax.labels import to_ud, with_plain_prepositions
from icds_core.syntax.phrases import POS_OF, RELATION_OF, Phrase
from icds_core.syntax.spelling import has_dotless_i
from icds_core.syntax.tokens import LEMMA, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words

UNIVERSAL_TAGS = [*LEXICAL, *"ADP AUX CCONJ DET INTJ NUM PART PRON PUNCT SCONJ SYM X".split()]
_NOUNS = ("NOUN", "PROPN")
_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")
_RELATIVE_CLAUSES = ("relcl", "acl:relcl")
_ARGUMENT = "^(nsubj|obj|iobj|obl:.*)$"
_STEPS_AT_A_TIME = 500


@dataclass(frozen=True)
class Linked:
    """The words of some texts, and the dependencies among the lexical ones."""

    lemmas: list[str]
    tags: list[str | None]  # None for a word that is not lexical
    links: pl.DataFrame  # `relation`, `head` and `dependent`, where a word is its number in the batch


def link_words(parses: pl.DataFrame, language: str | None = None) -> tuple[Words, Linked]:
    """In "a tree that shades the house", the tree is taken for the subject of "shades"."""
    words, tokens = tokens_of(parses)
    if tokens.height and not tokens["pos"].is_in(UNIVERSAL_TAGS).any():
        raise IcdsError("A preference model needs each word's universal part-of-speech tag, and the trees have none.")
    tokens = for_lower_casing(tokens, dotless_i=has_dotless_i(language))
    up, relation, lexical = pl.col("up"), pl.col("relation"), pl.col("pos").is_in(LEXICAL).fill_null(False)
    tokens = to_ud(tokens.with_columns(relative=relation.is_in(_RELATIVE_CLAUSES).fill_null(False)))
    tokens = with_plain_prepositions(tokens, language).with_columns(
        word=LEMMA, row=pl.int_range(pl.len()), lexical=lexical
    )
    # Where a predicate has taken its copula's place, it heads the clause.
    clauses = tokens.filter("relative").select(clause=pl.when(relation == "cop").then(up).otherwise("row"))["clause"]
    stands_in = pl.col("word").is_in(_RELATIVE_PRONOUNS) & up.is_in(clauses.implode()) & ~lexical
    stands_in &= relation.str.contains(_ARGUMENT)
    links = tokens.select("relation", head=up, dependent=pl.when(stands_in).then(up.gather(up)).otherwise("row"))
    resolved = pl.Series(tokens.select(stands_in.fill_null(False)).to_series())
    links = links.filter(~tokens["row"].is_in(tokens.filter(resolved)["up"].implode())).drop_nulls()
    links = links.filter(tokens["lexical"].gather(links["head"]) & tokens["lexical"].gather(links["dependent"]))
    tags = tokens.select(pl.when("lexical").then("pos")).to_series().to_list()
    return words, Linked(tokens["word"].to_list(), tags, links)


@dataclass(frozen=True)
class Composed:
    vectors: Rows
    backed_off: Mask  # a slot was never seen filled, so a more general preference, or none, stood in

    def mean(self, other: "Composed", space: Space) -> "Composed":
        return Composed(space.mean(self.vectors, other.vectors), self.backed_off | other.backed_off)


class SentenceComposer:
    """Puts the words at the `wanted` places in context, a row for each. Each direction is worked out once."""

    def __init__(self, preferences: Preferences, text: Linked, wanted: Ints) -> None:
        self._preferences, self._slots, self._text, self._wanted = preferences, preferences.slots, text, wanted
        self.bare = preferences.space.vectors([(text.lemmas[at], str(text.tags[at])) for at in wanted])
        self._done: dict[str, Composed] = {}

    def read(self, direction: str) -> Composed:
        if direction == "both":
            return self.read("l2r").mean(self.read("r2l"), self._preferences.space)
        if direction not in self._done:
            self._done[direction] = self._combined(pl.DataFrame() if direction == "none" else self._steps(direction))
        return self._done[direction]

    def _steps(self, direction: str) -> pl.DataFrame:
        """A step for each end of each link: the word's `row`, and the number of its `partner`, which is on that `side`.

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
        steps = pl.concat(ends, how="diagonal").join(rows, on="word").sort("row", "partner", "relation")
        numbers = pl.Series(self._slots.numbers(list(zip(self._text.lemmas, tags.fill_null(""), strict=True))))
        return steps.with_columns(numbers.gather(steps[name]).alias(name) for name in ("partner", "earlier"))

    def _combined(self, steps: pl.DataFrame) -> Composed:
        """Each word takes its steps in turn."""
        space, count = self._preferences.space, len(self._wanted)
        backed_off, preferences = np.zeros(count, bool), []
        if steps.height:
            # Steps that have the same partner share their sums, if they are taken together.
            rows, order = steps["row"].to_numpy(), np.argsort(steps["partner"].to_numpy(), kind="stable")
            parts = list(map(self._expected, steps[order].iter_slices(_STEPS_AT_A_TIME)))
            vectors, places = sparse.vstack([part.vectors for part in parts], format="csr"), np.argsort(order)
            backed_off[rows[order][np.concatenate([part.backed_off for part in parts])]] = True
            turns = steps.select(pl.int_range(pl.len()).over("row")).to_series().to_numpy()
            for in_turn in (np.flatnonzero(turns == turn) for turn in range(turns.max() + 1)):
                idle = np.setdiff1d(np.arange(count), rows[in_turn])
                neutral = place_rows(space.neutral(self.bare[idle]), idle, count)
                preferences.append(place_rows(vectors[places[in_turn]], rows[in_turn], count) + neutral)
        return Composed(space.combine(self.bare, preferences), backed_off)

    def _expected(self, steps: pl.DataFrame) -> Composed:
        """For each step, the most specific preference that has fillers, or else the neutral one."""
        space, words, count = self._preferences.space, self.bare[steps["row"].to_numpy()], steps.height
        total, lacking, backed_off = sparse.csr_array(words.shape), np.ones(count, bool), np.zeros(count, bool)
        unit_fillers = bool(self._preferences.options.unit_fillers)
        has_preposition = steps["relation"].str.contains("^(obl|nmod)(:|$)") & (steps["relation"] != "nmod:poss")
        for weigh, applies in (
            (self._in_context, steps["earlier"].is_not_null().to_numpy()),
            (self._of_slot, True),
            (self._of_commonest_slot, has_preposition.to_numpy()),
        ):
            if len(asking := np.flatnonzero(lacking & applies)):
                vectors, seen = space.sums_for(words[asking], *weigh(steps[asking]), unit_fillers=unit_fillers)
                total += place_rows(vectors, asking, count)
                lacking[asking] = ~seen
                backed_off[asking] |= lacking[asking]
        return Composed(total + scale_rows(space.neutral(words), lacking.astype(np.float64)), backed_off)

    # Each of these gives distinct rows of the fillers' weights, and each step's place among them.

    def _in_context(self, steps: pl.DataFrame) -> tuple[Rows, Ints]:
        weights, places = list[Rows](), np.zeros(steps.height, np.int64)
        for (relation, through), alike in steps.with_row_index().group_by("relation", "through", maintain_order=True):
            pairs, own = np.unique(alike.select("partner", "earlier").to_numpy(), axis=0, return_inverse=True)
            places[alike["index"].to_numpy()] = sum(each.shape[0] for each in weights) + own.ravel()
            weights.append(self._preferences.weights_in_context(pairs[:, 0], relation, pairs[:, 1], through))
        return sparse.vstack(weights, format="csr"), places

    def _of_slot(self, steps: pl.DataFrame) -> tuple[Rows, Ints]:
        names = self._slots.relations
        relations = steps["relation"].replace_strict(names, range(len(names)), default=MISSING).to_numpy()
        return self._weights(self._slots.of(steps["partner"].to_numpy(), relations, steps["side"].to_numpy()))

    def _of_commonest_slot(self, steps: pl.DataFrame) -> tuple[Rows, Ints]:
        """For a preposition that the partner was never seen with, the one that it was seen with most."""
        commonest = []
        for partner, relation, side in steps.select("partner", "relation", "side").rows():
            found = self._slots.of(partner, self._with_any_preposition[relation.partition(":")[0]], side)
            found = found[found != MISSING]
            commonest.append(found[np.argmax(self._slots.totals[found])] if len(found) else MISSING)
        return self._weights(np.array(commonest))

    @cached_property
    def _with_any_preposition(self) -> dict[str, Ints]:
        names = pl.Series(self._slots.relations)
        kinds = {kind: names.str.starts_with(f"{kind}:") & (names != "nmod:poss") for kind in ("obl", "nmod")}
        return {kind: np.flatnonzero(is_of_kind) for kind, is_of_kind in kinds.items()}

    def _weights(self, slots: Ints) -> tuple[Rows, Ints]:
        distinct, places = np.unique(slots, return_inverse=True)
        return self._preferences.weights(distinct), places


class Composer:
    """Phrases that all have the same roles. Each is composed as a sentence whose tree those roles give."""

    def __init__(self, preferences: Preferences, phrases: Sequence[Phrase]) -> None:
        self._preferences, self._pattern = preferences, phrases[0]
        roles, starts = self._pattern.roles, np.arange(len(phrases)) * len(self._pattern.roles)
        links = pl.concat(
            pl.DataFrame({"relation": RELATION_OF[role], "head": starts + parent, "dependent": starts + place})
            for place, role in enumerate(roles)
            if (parent := self._pattern.parent(place)) >= 0
        )
        lemmas = [preferences.slots.as_lemma(word) for phrase in phrases for word in phrase.words]
        text = Linked(lemmas, [POS_OF[role] for _ in phrases for role in roles], links)
        self._composers = [SentenceComposer(preferences, text, starts + place) for place in range(len(roles))]
        self.bare = [each.bare for each in self._composers]
        self.unknown = np.stack([lengths(rows) == 0 for rows in self.bare], axis=1)  # for each phrase and word

    def read(self, readout: str, direction: str) -> Composed:
        if direction == "both":
            return self.read(readout, "l2r").mean(self.read(readout, "r2l"), self._preferences.space)
        if readout == "text":
            return self.read("head", direction).mean(self.read("dependent", direction), self._preferences.space)
        return self.word(self._pattern.place_of(readout, direction), direction)

    def word(self, place: int, direction: str) -> Composed:
        """The word at a place of the phrase, in context."""
        slots, pattern = self._preferences.slots, self._pattern
        for at, role in enumerate(pattern.roles):
            is_needed = role in RELATION_OF and (at == place or pattern.parent(at) in (place, pattern.head))
            if is_needed and (relation := RELATION_OF[role]) not in slots.relations:
                raise IcdsError(
                    f"{slots.corpus} has no `{relation}` dependency at all, and the phrases need that relation."
                )
        # As ⊙ commutes, the direction plays no part for the head.
        return self._composers[place].read("l2r" if place == pattern.head else direction)

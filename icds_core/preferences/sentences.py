"""The 2021 method for any dependency tree: each lexical word is combined with what each of its partners expects."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints
from icds_core.preferences.incremental import Composed, expected
from icds_core.preferences.links import Linked
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import DEPENDENT, HEAD, MISSING
from icds_core.preferences.spaces import Rows, placed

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

"""Looking into a preference model: a slot's fillers, and a vector's contexts and neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, runs_of
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.replacing import replacing
from icds_core.base.tables import write_parts
from icds_core.corpus.folder import LEXICAL
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import SIDES, Slots
from icds_core.preferences.spaces import VALUES_AT_A_TIME, ExplicitSpace, Rows, unit

NEIGHBOURS_AMONG = 5_000  # the commonest words of a part of speech; rarer ones have noisy vectors
EXPORT_FORMAT_VERSION = 1
EXPORT = pl.Schema(
    dict.fromkeys(("word", "pos", "relation", "side"), pl.String)
    | {"dimension": pl.Int64}
    | dict.fromkeys(("context_word", "context_pos", "context_relation", "context_side"), pl.String)
    | {"value": pl.Float64}
)
_SLOTS_AT_A_TIME = 16


def words_called(slots: Slots, name: str) -> Ints:
    """`run` is each word with that lemma; `run/VERB` is one."""
    lemma, _, pos = name.rpartition("/")
    wanted = {"lemma": lemma, "pos": pos.upper()} if pos.upper() in LEXICAL and lemma else {"lemma": name}
    wanted["lemma"] = slots.as_lemma(wanted["lemma"])
    found = slots.words.with_row_index().filter(**wanted)["index"]
    if not len(found):
        raise IcdsError(f"The counts do not have '{name}'. They hold lemmas of {', '.join(LEXICAL)} only.")
    return found.to_numpy().astype(np.int64)


def slots_of(slots: Slots, words: Ints, relations: Sequence[str], side: str | None) -> Ints:
    """Those that have fillers, the best filled first. No `relations` means all."""
    if unknown := [name for name in relations if name not in slots.relations]:
        raise unknown_name("relation", unknown[0], slots.relations)
    numbers = np.array([slots.relations.index(name) for name in dict.fromkeys(relations or slots.relations)])
    sides = np.array([SIDES.index(side)] if side else range(len(SIDES)))
    found = slots.of(words[:, None, None], numbers[:, None], sides).ravel()
    found = found[slots.sizes(found) > 0]
    return found[np.argsort(-slots.totals[found], kind="stable")]


@dataclass(frozen=True)
class Inspector:
    preferences: Preferences

    def fillers(self, slot: int) -> pl.DataFrame:
        """Those that are summed, the strongest first, each with its `share` of the weights."""
        preferences, wanted = self.preferences, np.array([slot])
        entries = preferences.slots.entries(wanted)
        weights = preferences.weights(wanted).toarray()[0, entries.fillers]
        table = preferences.slots.words[entries.fillers].select(
            "name",
            "pos",
            count=entries.counts,
            log_likelihood=preferences.strengths(wanted, entries, "log_likelihood"),
            share=weights / (weights.sum() or 1),
        )
        return table.filter(pl.col("share") > 0).sort("share", "log_likelihood", descending=True, maintain_order=True)

    def preference(self, slots: Ints) -> Rows:
        return self.preferences.sums(self.preferences.weights(slots))

    def contexts(self, vector: Rows, top: int) -> list[tuple[str, float]]:
        """The strongest, with their values at unit length. A dense space has none."""
        if not isinstance(self.preferences.space, ExplicitSpace):
            return []
        vector = unit(vector)
        places = np.argsort(-vector.data, kind="stable")[:top]
        names = [
            {"head": f"{relation} of", "dependent": f"has {relation}", None: "near"}[side] + f" {word}/{pos}"
            for word, pos, relation, side in self.preferences.space.contexts(vector.indices[places]).rows()
        ]
        return list(zip(names, vector.data[places].tolist(), strict=True))

    def neighbours(self, vector: Rows, pos: str, top: int, *, but: str = "") -> list[tuple[str, float]]:
        """The nearest common words of a part of speech, by cosine."""
        space, words = self.preferences.space, self.preferences.slots.words.with_row_index()
        words = words.filter(pl.col("pos") == pos, pl.col("lemma") != but)
        words = words.sort("total", descending=True, maintain_order=True).head(NEIGHBOURS_AMONG)
        numbers, direction = words["index"].to_numpy().astype(np.int64), unit(vector).T.tocsr()
        runs = runs_of(space.sizes(numbers), VALUES_AT_A_TIME)
        cosines = np.concatenate([(unit(space.rows(numbers[run])) @ direction).toarray()[:, 0] for run in runs])
        nearest = words.select("lemma", cosine=cosines).filter(pl.col("cosine") > 0)
        return nearest.sort("cosine", descending=True, maintain_order=True).head(top).rows()

    def export(self, slots: Ints, target: Path, facts: dict[str, object]) -> None:
        """A row for each value of each slot's preference vector that is not zero."""
        parts = (self._exported(slots[at : at + _SLOTS_AT_A_TIME]) for at in range(0, len(slots), _SLOTS_AT_A_TIME))
        with replacing(target):
            write_parts(parts, EXPORT, target, EXPORT_FORMAT_VERSION, facts)

    def _exported(self, slots: Ints) -> pl.DataFrame:
        values, space = self.preference(slots).tocoo(), self.preferences.space
        table = space.slots.describe(slots)[values.row].with_columns(dimension=values.col, value=values.data)
        if isinstance(space, ExplicitSpace):
            table = table.hstack(space.contexts(values.col).select(pl.all().name.prefix("context_")))
        return pl.concat([EXPORT.to_frame(), table], how="diagonal_relaxed")

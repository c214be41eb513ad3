"""Dependency counts, indexed by slot.

A slot is a word with a relation and a side, such as `eat` as the head of `obj`. Its fillers are the words seen on
the other side. To each filler the slot is a context, so slots are also the dimensions of the explicit space.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, places_in
from icds_core.base.errors import IcdsError
from icds_core.preferences.mapped import mapped
from icds_core.syntax.spelling import folded

HEAD, DEPENDENT = 0, 1  # the side that a slot's own word is on
SIDES = ("head", "dependent")
MISSING = -1

WORDS_FILE = "words.parquet"
KEYS, ENDS, TOTALS, FILLERS, COUNTS = "keys.int64", "ends.int64", "totals.int64", "fillers.int32", "counts.int64"


def slot_key(word: Any, relation: Any, side: Any, relations: int) -> Any:
    """Sorts by word. A slot's key and that of the relation's other side differ only in the last bit."""
    return (word * relations + relation) * 2 + side


def word_name(lemma: Any, pos: Any) -> Any:
    return lemma + "/" + pos


@dataclass(frozen=True)
class Entries:
    """The fillers of several slots. `owner` is each one's place in the list of slots."""

    owner: Ints
    fillers: Ints
    counts: Ints


@dataclass(frozen=True)
class Slots:
    """Totals are of all the counts, before any floor, so a floor moves no association."""

    corpus: str
    folder: Path
    relations: list[str]
    total: int  # twice the dependencies, since each gives a context to both its words
    dotless_i: bool = False  # by the corpus's language

    def as_lemma(self, word: str) -> str:
        return folded(word, dotless_i=self.dotless_i)

    @cached_property
    def words(self) -> pl.DataFrame:
        """`name`, `lemma`, `pos` and `total`, in order of name. A word's number is its row."""
        return pl.read_parquet(self.folder / WORDS_FILE, glob=False)

    @cached_property
    def word_totals(self) -> Ints:
        return self.words["total"].to_numpy()

    @cached_property
    def _arrays(self) -> dict[str, Ints]:
        return {name: mapped(self.folder, name) for name in (KEYS, ENDS, TOTALS, FILLERS, COUNTS)}

    @property
    def keys(self) -> Ints:
        return self._arrays[KEYS]

    @property
    def totals(self) -> Ints:
        return self._arrays[TOTALS]

    @property
    def offsets(self) -> Ints:
        return self._arrays[ENDS]

    @property
    def filled(self) -> tuple[Ints, Ints, Ints]:
        """The slots' offsets, and the fillers and counts that those point into."""
        return self.offsets, self._arrays[FILLERS], self._arrays[COUNTS]

    @cached_property
    def _found(self) -> dict[tuple[str, str], int]:
        return {}

    def word(self, lemma: str, pos: str) -> int:
        """A noun that was only seen as a proper noun is taken as that."""
        number = self._found.get((lemma, pos), MISSING)
        if number == MISSING and (number := self._search(lemma, pos)) != MISSING:
            self._found[lemma, pos] = number
        return number

    def _search(self, lemma: str, pos: str) -> int:
        names = self.words["name"]
        for name in (word_name(lemma, tag) for tag in ((pos, "PROPN") if pos == "NOUN" else (pos,))):
            place = int(names.search_sorted(name, "left"))
            if place < len(names) and names[place] == name:
                return place
        return MISSING

    def with_keys(self, keys: Ints) -> Ints:
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, MISSING)

    def find(self, words: Ints, relation: str, side: int) -> Ints:
        """Each word's slot, or `MISSING`."""
        if relation not in self.relations:
            raise IcdsError(f"{self.corpus} has no `{relation}` dependency at all, and the phrases need that relation.")
        keys = slot_key(np.asarray(words, np.int64), self.relations.index(relation), side, len(self.relations))
        return self.with_keys(keys)

    def find_each(self, word: int, relations: list[str], side: int) -> Ints:
        """A word's slot for each of these relations that the corpus has, or `MISSING`."""
        numbers = np.array([self._relation_numbers[name] for name in relations if name in self._relation_numbers], int)
        return self.with_keys(slot_key(word, numbers, side, len(self.relations)))

    @cached_property
    def _relation_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.relations)}

    def parts(self, slots: Ints) -> tuple[Ints, Ints, Ints]:
        """The word, relation and side of each slot."""
        rest, sides = np.divmod(self.keys[slots], 2)
        return *np.divmod(rest, len(self.relations)), sides

    def sizes(self, slots: Ints) -> Ints:
        """How many fillers each has."""
        return np.where(slots == MISSING, 0, self.offsets[slots + 1] - self.offsets[slots])

    def entries(self, slots: Ints) -> Entries:
        starts, sizes = self.offsets[slots], self.sizes(slots)
        places, owner = places_in(starts, starts + sizes), np.repeat(np.arange(len(slots)), sizes)
        return Entries(owner, self._arrays[FILLERS][places].astype(np.int64), self._arrays[COUNTS][places])

"""The embedder over a static table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from icds_core.arrays import Mask
from icds_core.embedding.encoding import Leaves, View, distinct
from icds_core.embedding.static_table import UNKNOWN, StaticTable
from icds_core.syntax.trees import Words


@dataclass
class StaticEncoder:
    table: StaticTable
    characters_per_batch: int = 1_000_000

    def encode(self, texts: Sequence[str], views: Collection[View]) -> "StaticEncoding":
        return StaticEncoding(self.table, np.zeros(len(texts), bool))


@dataclass(frozen=True)
class StaticEncoding:
    table: StaticTable
    truncated: Mask

    def leaves(self, view: View, words: Words) -> Leaves:
        forms, numbers = distinct(words.forms)
        forms = view.spelled(forms)
        rows = self.table.rows_of(forms)
        if view.unknown != "subwords":
            return Leaves.from_rows(self.table.vectors, rows[numbers])
        unknown = rows == UNKNOWN
        vectors, present = self.table.vectors[np.maximum(rows, 0)], ~unknown
        for place in np.flatnonzero(unknown):
            if (vector := self.table.from_subwords(forms[place])) is not None:
                vectors[place], present[place] = vector, True
        return Leaves(vectors, numbers, numbers + present[numbers], unknown[numbers])

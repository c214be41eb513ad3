"""A file's rows of strings, which can be read one by one, or a whole column at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import overload

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, Mask, offsets_of, places_in

_ROWS_AT_A_TIME = 1_000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # Python's, which are more than those of Polars


@dataclass(slots=True)  # not frozen, which is slow for a million
class FileRow:
    line: int
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Rows(Sequence[FileRow]):
    """Row `i` stands on `lines[i]`, and has the cells from `starts[i]` to `stops[i]`."""

    lines: Ints
    starts: Ints
    stops: Ints
    cells: pl.Series

    @classmethod
    def of(cls, rows: Sequence[FileRow]) -> "Rows":
        offsets = offsets_of([len(row.cells) for row in rows])
        cells = pl.Series(list(chain.from_iterable(row.cells for row in rows)), dtype=pl.String)
        return cls(np.array([row.line for row in rows], np.int64), offsets[:-1], offsets[1:], cells)

    @classmethod
    def of_columns(cls, columns: Sequence[pl.Series]) -> "Rows":
        """Their names are the row on line 0."""
        whole = [each for column in columns for each in (pl.Series([column.name]), column)]
        cells = pl.concat([pl.Series(dtype=pl.String), *whole])
        order = np.arange(len(cells)).reshape(len(columns), -1 if columns else 0).T
        lines = np.arange(len(order))
        return cls(lines, lines * len(columns), (lines + 1) * len(columns), cells.gather(order.ravel()))

    def __len__(self) -> int:
        return len(self.lines)

    @overload
    def __getitem__(self, which: int) -> FileRow: ...
    @overload
    def __getitem__(self, which: slice | Ints | Mask) -> "Rows": ...
    def __getitem__(self, which: int | slice | Ints | Mask) -> "FileRow | Rows":
        if isinstance(which, int | np.integer):
            return FileRow(int(self.lines[which]), self.cells[self.starts[which] : self.stops[which]].to_list())
        return Rows(self.lines[which], self.starts[which], self.stops[which], self.cells)

    def __iter__(self) -> Iterator[FileRow]:
        for start in range(0, len(self), _ROWS_AT_A_TIME):
            some = self[start : start + _ROWS_AT_A_TIME]
            cells, bounds = self.cells.gather(places_in(some.starts, some.stops)).to_list(), offsets_of(some.widths)
            for line, (first, stop) in zip(some.lines.tolist(), pairwise(bounds.tolist()), strict=True):
                yield FileRow(line, cells[first:stop])

    @property
    def widths(self) -> Ints:
        return self.stops - self.starts

    def column(self, place: int) -> pl.Series:
        """Null in a row that is too short."""
        places = pl.Series(self.starts + min(place, len(self.cells)))
        return self.cells.gather(places.set(pl.Series(self.widths <= place), None))

    def are_filled(self, first: int = 0) -> Mask:
        """Whether each row has anything in its cells from that place on."""
        filled_before = offsets_of((self.cells.str.len_bytes() > 0).to_numpy())
        return filled_before[self.stops] > filled_before[np.minimum(self.starts + first, self.stops)]

    def tidied(self) -> "Rows":
        """With no spaces around a cell, and without the empty rows."""
        stripped = replace(self, cells=self.cells.str.strip_chars(_SPACES))
        return stripped[stripped.are_filled()]

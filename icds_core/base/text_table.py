"""A table for people to read."""

import re
from dataclasses import dataclass, field

from icds_core.base.errors import printable


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    expendable: tuple[str, ...] = ()  # columns to leave out, in this order, where there is too little room

    def lines(self, room: int | None = None) -> list[str]:
        names, *rows = ([printable(cell) for cell in row] for row in (self.columns, *self.rows))
        columns = [_padded(name, [row[place] for row in rows]) for place, name in enumerate(names)]
        for name in self.expendable:
            if room and sum(len(cells[0]) + 2 for cells in columns) - 2 > room:
                columns = [cells for cells in columns if cells[0].strip() != name]
        header, *body = ("  ".join(cells) for cells in zip(*columns, strict=True))
        return [header.rstrip(), "─" * min(len(header), room or len(header)), *(line.rstrip() for line in body)]


def _padded(name: str, cells: list[str]) -> list[str]:
    numeric = any(map(re.compile(r"[0-9]|null").search, cells)) and all(
        re.fullmatch(r"[-0-9.,*†?%<\[\] ]*|null", cell) for cell in cells
    )
    width = max(map(len, [name, *cells]))
    return [cell.rjust(width) if numeric else cell.ljust(width) for cell in [name, *cells]]


def as_figure(value: float | None) -> str:
    return "null" if value is None else f"{value:.4f}"


def as_interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{low:.3f}, {high:.3f}]"


def as_p(p: float | None) -> str:
    return "" if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}"

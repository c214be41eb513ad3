"""A table for people to read."""

import re
import textwrap
from dataclasses import dataclass, field
from itertools import zip_longest

from icds_core.base.errors import printable


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    expendable: tuple[str, ...] = ()  # columns to leave out, in this order, where there is too little room
    lead: list[str] = field(default_factory=list)  # sentences that go before it

    def lines(self, room: int | None = None) -> list[str]:
        """Where there is too little room, columns of words go on in the next line. Nothing is cut."""
        rows = [[printable(cell) for cell in row] for row in (self.columns, *self.rows)]
        columns = [_Column(list(cells)) for cells in zip(*rows, strict=True)]

        def excess() -> int:
            return sum(each.width + 2 for each in columns) - 2 - room if room else 0

        for name in self.expendable:
            if excess() > 0:
                columns = [each for each in columns if each.cells[0] != name]
        while excess() > 0 and (wide := [each for each in columns if each.width > each.narrowest]):
            max(wide, key=lambda each: each.width - each.narrowest if each.is_numeric else each.width).width -= 1
        header, *body = (_row(columns, at) for at in range(len(rows)))
        rule = "─" * (sum(each.width + 2 for each in columns) - 2)
        return [*header, rule, *(line for lines in body for line in lines)]


class _Column:
    def __init__(self, cells: list[str]) -> None:
        self.cells, self.width, body = cells, max(map(len, cells)), cells[1:]
        self.is_numeric = any(map(re.compile(r"[0-9]|null").search, body)) and all(
            re.fullmatch(r"[-+0-9.,*†‡?%<\[\] ]*|null", cell) for cell in body
        )
        whole = [*cells[0].split(), *(body if self.is_numeric else (word for cell in body for word in cell.split()))]
        self.narrowest = max(map(len, whole), default=0)

    def lines(self, row: int) -> list[str]:
        cell = self.cells[row]
        parts = [cell] if len(cell) <= self.width else wrapped(cell, self.width)
        return [part.rjust(self.width) if self.is_numeric else part.ljust(self.width) for part in parts]


def _row(columns: list[_Column], at: int) -> list[str]:
    return [
        "  ".join(part or " " * column.width for part, column in zip(parts, columns, strict=True)).rstrip()
        for parts in zip_longest(*(column.lines(at) for column in columns))
    ]


def wrapped(text: str, room: int | None) -> list[str]:
    """Only at spaces, so that a name or a path stays whole. An interval does too."""
    if not room or len(text) <= room:
        return [text]
    held = re.sub(r"(?<=\d,) (?=-?\d[\d.]*\])", "\0", text)
    return [
        line.replace("\0", " ") for line in textwrap.wrap(held, room, break_long_words=False, break_on_hyphens=False)
    ]


def as_figure(value: float | None) -> str:
    return "null" if value is None else f"{value:.4f}"


def as_interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{low:z.3f}, {high:z.3f}]"


def as_p(p: float | None) -> str:
    return "" if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}"

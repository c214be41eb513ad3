"""A table for people to read, and how it looks in a terminal. `reports.formats` writes it in the other forms."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from icds_core.base.errors import printable

_GAP = 2  # between columns
_NUMERIC = re.compile(r"[-+0-9.,*†‡?%<\[\] ]*|null")


@dataclass(frozen=True)
class Score:
    """A cell that stays a number until its table is written."""

    value: float | None
    low: float | None = None
    high: float | None = None
    top: float | None = None  # the highest value that it competes with
    mark: str = ""  # † or ‡, where it is clearly worse or better than what it is tested against
    chosen_on_test: bool = False
    remark: str = ""  # stands beside it, in parentheses


def _join(value: str, marks: str, interval: str, is_best: bool) -> str:
    return value + marks + interval


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]  # each a text, a `Score`, or None where there is nothing
    notes: list[str] = field(default_factory=list)
    expendable: tuple[str, ...] = ()  # columns to leave out, in this order, where there is too little room
    lead: list[str] = field(default_factory=list)  # sentences that go before it
    caption: str = ""  # in a paper, in place of the title
    rules: Sequence[int] = ()  # in LaTeX, the rows that have a line above them
    digits: int = 4  # of its scores
    intervals: bool = False  # whether its scores show theirs

    def without(self, *names: str) -> Self:
        kept = [at for at, name in enumerate(self.columns) if name not in names]
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, columns=[self.columns[at] for at in kept], rows=rows)

    def texts(
        self, text: Callable[[str], str] = str, score: Callable[[str, str, str, bool], str] = _join
    ) -> list[list[str]]:
        """The header and the rows. `score` gets a value, its marks, what follows them, and whether it is the best."""
        digits = self.digits

        def written(cell: str | Score | None) -> str:
            if not isinstance(cell, Score):
                return text(cell or "")
            remark = cell.remark and f" ({text(cell.remark)})"
            if cell.value is None:
                return "null" + remark
            has_interval = self.intervals and cell.low is not None
            interval = f" [{cell.low:.{digits}f}, {cell.high:.{digits}f}]" if has_interval else ""
            is_best = cell.top is not None and round(cell.value, digits) >= round(cell.top, digits)  # to a reader
            return score(f"{cell.value:z.{digits}f}", "*" * cell.chosen_on_test + cell.mark, remark + interval, is_best)

        return [list(map(written, row)) for row in (self.columns, *self.rows)]

    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures alone. Those stand to the right, and are never broken."""
        return [
            all(map(_NUMERIC.fullmatch, cells)) and bool(re.search("[0-9]|null", "".join(cells)))
            for _, *cells in zip(*self.texts(), strict=True)
        ]

    def lines(self, room: int | None = None) -> list[str]:
        """Where there is too little room, columns of words go on in the next line. Nothing is cut."""
        from rich import box, cells, console, table, text  # `icds --help` has no need of it

        header, *rows = self.texts(printable)
        numeric, widths, narrowest = self.numeric(), [], []
        for is_numeric, name, *body in zip(numeric, header, *rows, strict=True):
            unbroken = name.split() + (body if is_numeric else " ".join(body).split())
            narrowest.append(max(map(cells.cell_len, unbroken), default=0))
            widths.append(max(map(cells.cell_len, "\n".join([name, *body]).split("\n"))))
        # Rich would cut words to keep to the room, so it is told the widths.
        while room and sum(widths) + _GAP * (len(widths) - 1) > room:
            if spare := [name for name in self.expendable if name in self.columns]:
                return self.without(spare[0]).lines(room)
            if not (wide := [at for at, width in enumerate(widths) if width > narrowest[at]]):
                break
            widths[max(wide, key=lambda at: widths[at] - narrowest[at] * numeric[at])] -= 1
        grid = table.Table(
            box=box.HORIZONTALS, show_header=False, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for width, is_numeric in zip(widths, numeric, strict=True):
            grid.add_column(width=width, justify="right" if is_numeric else "left")
        grid.add_row(*map(text.Text, header), end_section=True)  # a `Text` is never taken as markup
        for row in rows:  # a figure may end in a space, which stands for a mark
            padded = (cell.rjust(width * right) for cell, width, right in zip(row, widths, numeric, strict=True))
            grid.add_row(*(text.Text(cell, justify="left") for cell in padded))
        drawn = io.StringIO()
        console.Console(file=drawn, width=sum(widths) + _GAP * len(widths), height=1, color_system=None).print(grid)
        return [line.rstrip() for line in drawn.getvalue().split("\n")[:-1]]


def wrap(text: str, room: int | None) -> list[str]:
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
    """With the decimals that it takes to show that it leaves out zero."""
    if low is None or high is None:
        return ""
    gap = max(low, -high)
    digits = -math.floor(math.log10(gap)) if 1e-9 < gap <= 5e-4 else 3
    return f"[{low:z.{digits}f}, {high:z.{digits}f}]"


def as_p(p: float | None) -> str:
    """Never rounded up to 0.05."""
    return "" if p is None else "<0.0001" if p < 1e-4 else "0.0499" if 0.0499 < p < 0.05 else f"{p:.4f}"

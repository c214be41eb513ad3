"""A table as LaTeX that keeps to the page of the class `article`, and needs no package but booktabs.

Widths are counted in digits, of which two make an em. `saving.js` lays out the report's changing tables alike.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from icds_core.base.text_table import Score, TextTable

_BREAK = "\ue000"  # stands where a long word may be broken
MARKS = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",  # after a line break, these would be read as its argument
    "*": "{*}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "→": r"$\rightarrow$",
    "·": r"$\cdot$",
    "−": "$-$",
    _BREAK: r"\allowbreak{}",
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
# Of Computer Modern, rounded up. The first that fits a character holds. A hyphen before a digit is a minus sign.
_WIDTHS = {
    r"[.,:;'!|il\[\]·]": 0.56,
    r"[ fj]|-(?!\d)": 0.67,
    "[trs()I_]": 0.79,
    "[cez]": 0.89,
    "[0-9aog/*†‡]": 1.0,
    "[m%#]": 1.67,
    "[b-vxyJS]": 1.12,
    "[BCEFLPTZ]": 1.45,
    "[^MW→]": 1.56,
    ".": 2.06,
}
_PIECE = r"\S{1,18}(?!\S)|\S{1,17}[-/_=.,]|\S{18}"  # of a word, that is never broken
_ROOM, _LINES = 77, 44  # the least that a page has at 10, 11 and 12 points, in \footnotesize
_NORMAL_ROOM, _NORMAL_LINES = 65, 36
_GAP, _NORMAL_GAP = 1.5, 2.4  # between columns
_NARROWEST = 14  # of a column of sentences
_CAPTION_ROOM = 48  # characters of a caption that take the height of one small line
_MOST_WAITING = 10  # LaTeX stops when it holds too many floats
FOR_SCRIPT = {
    "marks": MARKS,
    "widths": list(_WIDTHS.items()),
    "piece": _PIECE,
    "room": _ROOM,
    "lines": _LINES,
    "gap": _GAP,
    "narrowest": _NARROWEST,
    "captionRoom": _CAPTION_ROOM,
    "mostWaiting": _MOST_WAITING,
}
_ANY_MARK, _SIZES = re.compile("|".join(f"({each})" for each in _WIDTHS)), list(_WIDTHS.values())


def latex_text(plain: str) -> str:
    marks = (MARKS.get(mark, mark) for mark in unicodedata.normalize("NFC", " ".join(plain.split())))
    return re.sub(r"-(?=-)", "-{}", "".join(mark for mark in marks if mark.isprintable()))


def _breakable(plain: str) -> str:
    """With a minus sign before a figure, and places to break a path or a checksum."""
    signed = re.sub(r"(?<![^ \[(])-(?=\d)", "−", plain)
    return latex_text(re.sub(r"\S{25,}", lambda word: _BREAK.join(re.findall(_PIECE, word[0])), signed))


def _width(plain: str) -> float:
    return sum(_SIZES[(found.lastindex or 1) - 1] for found in _ANY_MARK.finditer(plain))


def _longest_piece(plain: str) -> float:
    words = (re.findall(_PIECE, word) if len(word) >= 25 else re.split(r"(?<=\w-)", word) for word in plain.split())
    return max((_width(piece) for pieces in words for piece in pieces), default=0)


def _score(value: str, marks: str, interval: str, is_best: bool) -> str:
    raised = "$^{" + marks.replace("†", r"\dagger").replace("‡", r"\ddagger") + "}$"
    parts = [rf"\textbf{{{value}}}" if is_best else value, marks and (raised if interval else rf"\rlap{{{raised}}}")]
    return "".join([*parts, interval and rf" {{\footnotesize{interval}}}"]).replace("-", "$-$")


def _as_wide(value: str, marks: str, interval: str, is_best: bool) -> str:
    """A text as wide as `_score` makes it. Bold is wider, and a lone mark at the end stands in the gap."""
    return value + "f" * is_best * math.ceil(len(value) / 5) + (marks if interval else marks[1:]) + interval


class _Column:
    """Its `width` lies between the `least` that stays legible, and the `natural` one that breaks nothing."""

    def __init__(self, table: TextTable) -> None:
        """Of a table with one column. Figures are never broken, but their header and their caveats may be."""
        has_scores = any(isinstance(cell, Score) for (cell,) in table.rows)
        plain = [cell for (cell,) in table.texts(score=_as_wide)]
        self.written = [cell for (cell,) in table.texts(_breakable, _score)]
        self.is_numeric = has_scores or table.numeric()[0]
        self.widths = list(map(_width, plain))
        self.width = self.natural = max(self.widths)
        least: float = _NARROWEST * (self.natural > 2 * _NARROWEST)
        if self.is_numeric:
            least = max((_width(re.sub(r" \(.*\)", "", cell)) for cell in plain[1:]), default=0)
        self.least = min(self.natural, max(least, *map(_longest_piece, plain)))
        self.text = self.widths[0] if self.is_numeric else sum(self.widths)  # how much of it can be broken

    @property
    def form(self) -> str:
        return "r" if self.is_numeric else "l" if self.width == self.natural else f"p{{{self.width / 2:.1f}em}}"

    def cell(self, at: int) -> str:
        if self.widths[at] <= self.width:
            return self.written[at]
        if self.is_numeric:
            unbroken = re.sub(r"(?<=\d,) ", "~", self.written[at])  # an interval
            return rf"\parbox[t]{{{self.width / 2:.1f}em}}{{\raggedleft {unbroken}\strut}}"
        return rf"\raggedright {self.written[at]}"

    def lines(self, at: int) -> int:
        return 1 if self.widths[at] <= self.width else math.ceil(1.3 * self.widths[at] / self.width)


def _columns(table: TextTable) -> list[_Column]:
    return [
        _Column(replace(table, columns=[name], rows=[[row[at]] for row in table.rows]))
        for at, name in enumerate(table.columns)
    ]


def _fits(columns: Sequence[_Column]) -> bool:
    return sum(each.least + _GAP for each in columns) <= _ROOM


def _bands(table: TextTable) -> list[list[_Column]]:
    """Where there are too many columns, those that name a row become one, and the rest go on in further tables."""
    if _fits(columns := _columns(table)):
        return [columns]
    names = next((at for at, each in enumerate(columns) if each.is_numeric), 1)
    if names > 1:
        header, *rows = ([" · ".join(filter(None, row[:names])), *row[names:]] for row in (table.columns, *table.rows))
        columns = _columns(replace(table, columns=header, rows=rows))
    first, *others = columns
    first.least = max(first.least, min(first.natural, _ROOM / 3))
    bands = [[first]]
    for column in others:
        if len(bands[-1]) > 1 and not _fits([*bands[-1], column]):
            bands.append([first])
        bands[-1].append(column)
    return bands


def _narrow(columns: Sequence[_Column]) -> None:
    """Each step takes a digit from the column that this costs the fewest lines."""
    for each in columns:
        each.width = min(each.natural, _ROOM)
    while sum(each.width + _GAP for each in columns) > _ROOM:
        if not (wide := [each for each in columns if each.width > each.least]):
            break
        column = min(wide, key=lambda each: each.text / each.width**2)
        column.width = max(column.least, column.width - 1)


def _floats(bands: Sequence[Sequence[_Column]], rules: Sequence[int], used: float) -> Iterator[list[str]]:
    """The lines of each page's tabulars. The caption has `used` so many lines of the first."""
    page: list[str] = []
    for columns in bands:
        _narrow(columns)
        end = r" \tabularnewline" if columns[-1].form[0] == "p" else r" \\"  # which \raggedright takes for itself
        header, *rows = (
            (" & ".join(each.cell(at) for each in columns) + end, max(each.lines(at) for each in columns))
            for at in range(len(columns[0].written))
        )
        start = [rf"\begin{{tabular}}{{{''.join(each.form for each in columns)}}}", r"\toprule", header[0], r"\midrule"]
        finish, frame = [r"\bottomrule", r"\end{tabular}"], header[1] + 2
        if page and used + frame + sum(lines for _, lines in rows) > _LINES:
            yield page
            page, used = [], 2
        page, used = [*page, *[r"\par\medskip"] * bool(page), *start], used + frame
        for at, (row, lines) in enumerate(rows):
            if at and used + lines > _LINES:
                yield page + finish
                page, used = [*start], 2 + frame
            page.append(r"\midrule " * (at in rules and page[-1] != r"\midrule") + row)
            used += lines + (at in rules) / 2
        page += finish
    yield page


def as_latex(table: TextTable, label: str) -> str:
    """One that is longer than a page goes on in further floats, under one number."""
    caption = " ".join(filter(None, [table.caption or (table.title and f"{table.title}."), *legend(table)]))
    bands, used = _bands(table), len(caption) / _CAPTION_ROOM + 2
    is_narrow = len(bands) == 1 and sum(each.natural + _NORMAL_GAP for each in bands[0]) <= _NORMAL_ROOM
    is_normal = is_narrow and len(table.rows) + len(table.rules) + used + 3 <= _NORMAL_LINES
    lines = [r"% Needs \usepackage{booktabs}."]
    for at, tabulars in enumerate(_floats(bands, table.rules, used)):
        lines += [r"\clearpage"] * (at > 0 and at % _MOST_WAITING == 0)
        lines += [r"\begin{table}", r"\centering" + r"\footnotesize\setlength{\tabcolsep}{3pt}" * (not is_normal)]
        first = [rf"\caption{{{_breakable(caption)}}}", rf"\label{{{label}}}"]
        lines += [*tabulars, *([rf"\par\smallskip \tablename~\ref{{{label}}}, continued."] if at else first)]
        lines.append(r"\end{table}")
    return "\n".join(lines)


def legend(table: TextTable) -> list[str]:
    """Its notes, after those on what its scores look like."""
    scores = [cell for row in table.rows for cell in row if isinstance(cell, Score)]
    bold = ["The best is in bold."] * any(each.top is not None for each in scores)
    return [*bold, *["Brackets hold 95% intervals."] * (table.intervals and bool(scores)), *table.notes]

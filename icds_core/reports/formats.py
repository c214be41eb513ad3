"""Writing a table as text, CSV, Markdown or LaTeX. In each, a user's text stays text."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl
import polars.selectors

from icds_core.base.text_table import TextTable
from icds_core.reports.paper_table import Figure, PaperCell, PaperTable

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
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
}
_GREEK = {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
LATEX_MARKS = _LATEX | _GREEK


def spreadsheet_csv(table: pl.DataFrame) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe in front. Lists become JSON."""
    nested = [name for name, dtype in table.schema.items() if dtype.is_nested()]
    table = table.with_columns(
        pl.when(pl.col(name).is_not_null())
        .then(pl.struct(v=name).struct.json_encode().str.slice(5).str.head(-1))
        .alias(name)
        for name in nested
    ).with_columns(polars.selectors.duration().dt.to_string("iso"))
    formula, text = r"^\s*[=+\-@]|^[\t\r]", pl.col(pl.String)
    risky = text.str.contains(formula) & ~text.str.contains(r"^[-+]?\d+(\.\d+)?$|^-$")
    guarded = table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    return guarded.rename(lambda name: f"'{name}" if re.search(formula, name) and name != "-" else name).write_csv()


def as_frame(table: PaperTable, intervals: bool) -> pl.DataFrame:
    """A pivot's values, and a last column that says if some were chosen on the test data."""
    columns: dict[str, pl.Series] = {}
    for at, name in enumerate(table.columns):
        cells = [cell.value if isinstance(cell := row[at], Figure) else cell for row in table.rows]
        columns[name if name not in columns else f"{name} ({at + 1})"] = pl.Series(cells, strict=False)
        for end in ("low", "high") if intervals and _numeric(table)[at] else ():
            columns[f"{name} ci_{end}"] = pl.Series(
                [getattr(row[at], end, None) for row in table.rows], dtype=pl.Float64
            )
    chosen = [any(isinstance(cell, Figure) and cell.chosen_on_test for cell in row) for row in table.rows]
    return pl.DataFrame(columns | ({"chosen_on_test": pl.Series(chosen)} if any(chosen) else {}))


def as_paper_table(frame: pl.DataFrame, notes: list[str]) -> PaperTable:
    def cell(value: object) -> PaperCell:
        return Figure(value) if isinstance(value, float) else None if value is None else str(value)

    return PaperTable("", frame.columns, [list(map(cell, row)) for row in frame.rows()], notes)


def _figure(figure: Figure, digits: int, intervals: bool) -> tuple[str, str, str]:
    """The value, its marks, and its interval."""
    if figure.value is None:
        return "null", "", ""
    interval = f" [{figure.low:.{digits}f}, {figure.high:.{digits}f}]" if intervals and figure.low is not None else ""
    return f"{figure.value:z.{digits}f}", "*" * figure.chosen_on_test + figure.mark, interval


def _body(table: PaperTable, text: Callable[[str], str], figure: Callable[[Figure], str]) -> list[list[str]]:
    def written(cell: PaperCell) -> str:
        return figure(cell) if isinstance(cell, Figure) else text(" ".join((cell or "").split()))

    return [list(map(written, table.columns)), *(list(map(written, row)) for row in table.rows)]


def _numeric(table: PaperTable) -> list[bool]:
    return [
        name == "n" or any(isinstance(row[at], Figure) for row in table.rows) for at, name in enumerate(table.columns)
    ]


def as_text_table(table: PaperTable, digits: int, intervals: bool) -> TextTable:
    header, *rows = _body(table, str, lambda figure: "".join(_figure(figure, digits, intervals)))
    return TextTable(table.title, header, rows, table.notes)


def _legend(table: PaperTable, intervals: bool) -> list[str]:
    figures = [cell for row in table.rows for cell in row if isinstance(cell, Figure)]
    bold = ["The best is in bold."] * any(each.top is not None for each in figures)
    return [*bold, *["Brackets hold 95% intervals."] * (intervals and bool(figures)), *table.notes]


def as_markdown(table: PaperTable, digits: int, intervals: bool) -> str:
    def text(plain: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$#])", r"\\\1", " ".join(plain.split()))

    def figure(cell: Figure) -> str:
        value, marks, interval = _figure(cell, digits, intervals)
        return (f"**{value}**" if cell.is_best(digits) else value) + text(marks) + interval

    header, *rows = _body(table, text, figure)
    rule = ["---:" if numeric else "---" for numeric in _numeric(table)]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return (
        "\n\n".join(
            filter(
                None, [text(table.caption or table.title), "\n".join(lines), text(" ".join(_legend(table, intervals)))]
            )
        )
        + "\n"
    )


def latex_text(plain: str) -> str:
    marks = (LATEX_MARKS.get(mark, mark) for mark in unicodedata.normalize("NFC", " ".join(plain.split())))
    return re.sub(r"-(?=-)", "-{}", "".join(mark for mark in marks if mark.isprintable()))


def as_latex(table: PaperTable, digits: int, intervals: bool, label: str) -> str:
    def figure(cell: Figure) -> str:
        value, marks, interval = (part.replace("-", "$-$") for part in _figure(cell, digits, intervals))
        raised = marks.replace("†", r"\dagger").replace("‡", r"\ddagger")
        raised = (f"$^{{{raised}}}$" if intervals else f"\\rlap{{$^{{{raised}}}$}}") if marks else ""
        return (
            (f"\\textbf{{{value}}}" if cell.is_best(digits) else value)
            + raised
            + (f" {{\\footnotesize{interval}}}" if interval else "")
        )

    header, *rows = (" & ".join(row) + r" \\" for row in _body(table, latex_text, figure))
    rows = [r"\midrule " * (at in table.rules) + row for at, row in enumerate(rows)]
    caption = [table.caption or (table.title and f"{table.title}."), *_legend(table, intervals)]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering" + r"\footnotesize\setlength{\tabcolsep}{4pt}" * bool(table.rules),  # a suite's table is wide
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in _numeric(table))}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{latex_text(' '.join(caption))}}}",
        rf"\label{{{label}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"

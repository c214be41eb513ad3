"""Writing a table as CSV or Markdown. In each, a user's text stays text."""

import re
from collections.abc import Callable

import polars as pl
import polars.selectors

from icds_core.base.errors import printable
from icds_core.base.text_table import Score, TextTable
from icds_core.reports.latex import legend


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


def as_frame(table: TextTable) -> pl.DataFrame:
    """A pivot's values, and a last column that says if some were chosen on the test data."""
    columns: dict[str, pl.Series] = {}
    for at, name in enumerate(table.columns):
        cells = [row[at] for row in table.rows]
        values = [getattr(cell, "value", cell) for cell in cells]
        columns[name if name not in columns else f"{name} ({at + 1})"] = pl.Series(values, strict=False)
        for end in ("low", "high") if table.intervals and any(isinstance(cell, Score) for cell in cells) else ():
            columns[f"{name} ci_{end}"] = pl.Series([getattr(cell, end, None) for cell in cells], dtype=pl.Float64)
        if any(remarks := [getattr(cell, "remark", None) or None for cell in cells]):
            columns[f"{name} caveat"] = pl.Series(remarks, dtype=pl.String)
    chosen = [any(isinstance(cell, Score) and cell.chosen_on_test for cell in row) for row in table.rows]
    return pl.DataFrame(columns | ({"chosen_on_test": pl.Series(chosen)} if any(chosen) else {}))


def as_markdown(table: TextTable, *, section: bool = False, clean: Callable[[str], str] = str) -> str:
    """A `section` of a page has a heading, and a paragraph for each note. Every text goes through `clean` first."""

    def text(plain: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$#])", r"\\\1", printable(" ".join(clean(plain).split())))

    def score(value: str, marks: str, interval: str, is_best: bool) -> str:
        return (f"**{value}**" if is_best else value) + text(marks) + interval

    header, *rows = table.texts(text, score)
    rule = ["---:" if numeric else "---" for numeric in table.numeric()]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)) if rows or not section else ""
    title = table.title and f"### {text(table.title)}" if section else text(table.caption or table.title)
    notes = ("\n\n" if section else " ").join(map(text, legend(table)))
    return "\n\n".join(filter(None, [title, text(" ".join(table.lead)), grid, notes]))

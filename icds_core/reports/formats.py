"""Writing a table as CSV, Markdown or LaTeX, and citations as BibTeX. In each, a user's text stays text."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import polars as pl
import polars.selectors

from icds_core.base.errors import printable
from icds_core.base.text_table import Score, TextTable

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


def _legend(table: TextTable) -> list[str]:
    scores = [cell for row in table.rows for cell in row if isinstance(cell, Score)]
    bold = ["The best is in bold."] * any(each.top is not None for each in scores)
    return [*bold, *["Brackets hold 95% intervals."] * (table.intervals and bool(scores)), *table.notes]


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
    notes = ("\n\n" if section else " ").join(map(text, _legend(table)))
    return "\n\n".join(filter(None, [title, text(" ".join(table.lead)), grid, notes]))


def latex_text(plain: str) -> str:
    marks = (LATEX_MARKS.get(mark, mark) for mark in unicodedata.normalize("NFC", " ".join(plain.split())))
    return re.sub(r"-(?=-)", "-{}", "".join(mark for mark in marks if mark.isprintable()))


def as_latex(table: TextTable, label: str) -> str:
    def score(value: str, marks: str, interval: str, is_best: bool) -> str:
        raised = "$^{" + marks.replace("†", r"\dagger").replace("‡", r"\ddagger") + "}$"
        parts = [
            rf"\textbf{{{value}}}" if is_best else value,
            marks and (raised if interval else rf"\rlap{{{raised}}}"),
            interval and rf" {{\footnotesize{interval}}}",
        ]
        return "".join(parts).replace("-", "$-$")

    header, *rows = (" & ".join(row) + r" \\" for row in table.texts(latex_text, score))
    rows = [r"\midrule " * (at in table.rules) + row for at, row in enumerate(rows)]
    caption = [table.caption or (table.title and f"{table.title}."), *_legend(table)]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering" + r"\footnotesize\setlength{\tabcolsep}{4pt}" * bool(table.rules),  # a suite's table is wide
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric())}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{latex_text(' '.join(caption))}}}",
        rf"\label{{{label}}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


_CITATION = re.compile(
    r"(?P<authors>.+?)(?P<editor>, editor)? \((?P<year>\d{4})\)\. (?P<title>.+?)\."
    r"(?: (?P<venue>(?!doi:).+?)\.?)?(?: doi:(?P<doi>\S+))?"
)
_JOURNAL = re.compile(r"(?P<journal>.+) (?P<volume>\d+)(?:\((?P<number>\d+)\))?")


def as_bibtex(citations: Sequence[str]) -> str:
    """One that is written otherwise becomes a note."""
    entries: dict[str, str] = {}
    for citation in citations:
        kind, fields = _fields(citation)
        letters = unicodedata.normalize("NFKD", re.split(r"[ ,]", citation)[0]).lower()
        key = (re.sub("[^a-z]", "", letters) or "source") + fields.get("year", "")
        key += "x" * sum(other.rstrip("x") == key.rstrip("x") for other in entries)
        entries[key] = (
            f"@{kind}{{{key},\n" + "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items()) + "}\n"
        )
    return "\n".join(entries.values())


def _fields(citation: str) -> tuple[str, dict[str, str]]:
    if not (found := _CITATION.fullmatch(citation)):
        return "misc", {"note": latex_text(citation)}
    names = re.split(r", | and ", found["authors"].removesuffix(" et al."))
    people = " and ".join(
        [*(f"{{{latex_text(name)}}}" for name in names), *["others"] * found["authors"].endswith("al.")]
    )
    fields = {"editor" if found["editor"] else "author": people, "title": f"{{{latex_text(found['title'])}}}"}
    fields |= {name: "".join(filter(str.isprintable, found[name])) for name in ("year", "doi") if found[name]}
    venue = found["venue"] or ""
    if journal := _JOURNAL.fullmatch(venue):
        return "article", fields | {name: latex_text(text) for name, text in journal.groupdict().items() if text}
    if venue.startswith("Proceedings"):
        return "inproceedings", fields | {"booktitle": latex_text(venue)}
    if found["editor"] and venue:
        return "book", fields | {"publisher": latex_text(venue)}
    return "misc", fields | ({"howpublished": latex_text(venue)} if venue else {})

"""Any table that a user may have saved, as rows of strings. The format is told from the content."""

import csv
import io
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError, describe, excerpt
from icds_core.textfiles import read_text, require_file

LARGEST_FILE_BYTES = 2**30
NOT_A_VALUE = "\0"  # stands for a cell that is a fault only if its column is used
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_DELIMITERS = ("\t", ";", ",", "|", " ")
_QUOTED_FIELD = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]  # without the empty ones
    named: bool = False  # the format itself says that the first row holds the columns' names
    delimiter: str | None = None


def binary_format(path: Path) -> str | None:
    """By the file's first bytes; None for text."""
    with path.open("rb") as stream:
        return {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}.get(stream.read(4))


def read_table(
    path: Path, *, encoding: str | None, delimiter: str | None, quoted: bool | None, sheet: str | None
) -> Table:
    size = require_file(path).stat().st_size
    if size > LARGEST_FILE_BYTES:
        raise IcdsError(f"{path} has {size / 2**30:.1f} GiB; a pair file may have {LARGEST_FILE_BYTES // 2**30}.")
    kind = binary_format(path)
    if kind == "parquet":
        table = _parquet(path)
    elif kind == "workbook":
        table = _workbook(path, sheet)
    else:
        text = read_text(path, encoding)
        is_json = re.match(r'(.*\n){0,2}\s*(\[\s*)?\{\s*"', text) and not delimiter
        table = _json(path, text) if is_json else _delimited(path, text, delimiter, quoted)
    rows = [Row(row.line, [cell.strip() for cell in row.cells]) for row in table.rows]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise IcdsError(f"{path} is empty.")
    return Table(rows, table.named, table.delimiter)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else str(value)
    return NOT_A_VALUE if isinstance(value, list | dict | bytes) or _HALF_A_CHARACTER.search(text) else text


def _parquet(path: Path) -> Table:
    import polars as pl

    try:
        frame = pl.read_parquet(path, glob=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise IcdsError(f"{path} is a damaged Parquet file: {describe(error)}") from error
    rows = [Row(line, [_cell(value) for value in row]) for line, row in enumerate(frame.iter_rows(), 1)]
    return Table([Row(0, frame.columns), *rows], named=True)


def _workbook(path: Path, sheet: str | None) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in book.sheet_names:
            raise IcdsError(f"{path} has no sheet '{sheet}'. It has: {', '.join(book.sheet_names)}.")
        tables = {name: _sheet(book, name) for name in ([sheet] if sheet else book.sheet_names)}
    except fastexcel.FastExcelError as error:
        raise IcdsError(f"{path} cannot be read as a workbook: {describe(error)}") from error
    filled = {name: rows for name, rows in tables.items() if any(sum(map(bool, row.cells)) > 1 for row in rows)}
    if len(filled) > 1:
        raise IcdsError(f"{path} has several sheets ({', '.join(filled)}). Choose one with the option `sheet`.")
    return Table(next(iter(filled.values()), []))


def _sheet(book: Any, name: str) -> list[Row]:
    frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return [Row(line, [_cell(value) for value in row]) for line, row in enumerate(frame.iter_rows(), 1)]


def _json(path: Path, text: str) -> Table:
    as_array = text.lstrip().startswith("[")
    records = []
    for line, part in enumerate([text] if as_array else text.split("\n"), 1):
        if part.strip():
            try:
                value = json.loads(part, parse_float=str, parse_int=str, parse_constant=str)
            except json.JSONDecodeError as error:
                raise IcdsError(f"{path}, line {line + error.lineno - 1}: not valid JSON: {error.msg}.") from None
            records += list(enumerate(value, 1)) if as_array else [(line, value)]
    for line, record in records:
        if not isinstance(record, dict):
            raise IcdsError(f"{path}, line {line}: expected a JSON object, not {excerpt(json.dumps(record))}.")
    names = list(dict.fromkeys(name for _, record in records for name in record))
    rows = [Row(line, [_cell(record.get(name)) for name in names]) for line, record in records]
    return Table([Row(0, names), *rows], named=True)


def _delimited(path: Path, text: str, delimiter: str | None, quoted: bool | None) -> Table:
    if hint := re.match(r"sep=(.)\n", text):  # Excel's own way to name the delimiter
        delimiter, text = delimiter or hint[1], text[hint.end() - 1 :]
    delimiter = delimiter or _guess_delimiter(text)
    lines = text.split("\n")
    if delimiter == " " and not quoted and not re.search(r'(?m)(^| )"', text):
        return Table([Row(line, part.split()) for line, part in enumerate(lines, 1)], delimiter=" ")
    if quoted is None:
        quoted = delimiter != "\t" or _tabs_are_quoted(text)
    if not quoted:
        return Table([Row(line, part.split(delimiter)) for line, part in enumerate(lines, 1)], delimiter=delimiter)
    return Table(_csv_rows(path, text, delimiter), delimiter=delimiter)


def _csv_rows(path: Path, text: str, delimiter: str) -> list[Row]:
    csv.field_size_limit(LARGEST_FILE_BYTES)
    trimmed = re.sub(r'(?m)" +$', '"', text)
    reader = csv.reader(io.StringIO(trimmed), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise IcdsError(
            f"{path}, line {line}: the quotation marks do not pair up ({error}). "
            "If they are part of the texts, set the option `quoted: false`."
        ) from None
    return rows


def _tabs_are_quoted(text: str) -> bool:
    """Tab-separated files come both ways: quotes as plain characters (STS), or quoted as a spreadsheet does.

    They count as quoted only if every quotation mark fits that reading, with no field that swallows a tab.
    """
    fields = re.findall(r'(?:^|(?<=[\t\n]))"(?:[^"\t]|"")*"(?=[\t\n]|$)|[^\t\n]+', text)
    with_quotes = [field for field in fields if '"' in field]
    return bool(with_quotes) and all(_QUOTED_FIELD.fullmatch(field) for field in with_quotes)


def _guess_delimiter(text: str) -> str:
    """The first delimiter that gives most rows the same three or more fields."""
    sample = text[:200_000]
    best, best_share = "\t", 0.0
    for delimiter in _DELIMITERS:
        bare = sample if delimiter == "\t" else _QUOTED_FIELD.sub("x", sample)
        lines = [line for line in bare.split("\n") if line.strip()][:500]
        widths = Counter(len(line.split(None if delimiter == " " else delimiter)) for line in lines)
        wide = sum(count for width, count in widths.items() if width >= (2 if delimiter == "\t" else 3))
        if 2 * wide > len(lines) and delimiter == "\t":
            return delimiter
        if set(widths) == {2} and re.fullmatch(r"\w+[,;]\w+", lines[0].strip()):
            return delimiter  # a header of only two columns, which the reader will say
        share = max((count for width, count in widths.items() if width >= 3), default=0) / max(len(lines), 1)
        if share > best_share + (0.3 if best_share > 0.5 else 0):
            best, best_share = delimiter, share
    return best

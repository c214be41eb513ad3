"""Reading a user's table, however it was saved, and writing Parquet in parts."""

import ast
import csv
import io
import json
import re
import subprocess
import sys
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base import workbook_process
from icds_core.base.errors import IcdsError, describe, excerpt, unknown_name
from icds_core.base.files import decode, first_bytes, is_compressed, require_file
from icds_core.base.folders import written_aside

VERSION_KEY = "icds_format_version"  # in every file's Parquet metadata
ROWS_ABOVE_HEADER = 30
NOT_A_VALUE = "\0"  # stands for a cell that is a fault only if its column is used

LARGEST_FILE_BYTES = 2**30
# A small file must not unpack to more than the machine holds. So past these sizes, a table must be large on disk too.
UNPACKED_BYTES, UNPACKED_BYTES_PER_BYTE = 2**23, 50
CELLS, CELLS_PER_BYTE = 4_000_000, 5
PARQUET_TEXT_BYTES, PARQUET_TEXT_BYTES_PER_BYTE = 2**27, 200
WORKBOOK_BYTES = 2**28  # of its XML

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # Python's, which are more than those of Polars
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_DELIMITERS = ("\t", ";", ",", "|", " ")
_QUOTED_FIELD = re.compile(r'"(?:[^"]|"")*"')
_FIELD_OF_CSV = re.compile(rf"(?m)(?<=[,;]){_QUOTED_FIELD.pattern}(?=[,;]|$)|^{_QUOTED_FIELD.pattern}(?=[,;])")
_JSON_START = r'(.*\n){0,2}\s*(\[\s*)?\{\s*"|\s*\[\s*\[\s*["\d]'
_LIKE_A_NUMBER = re.compile(r"[-+−.,]*\d[-+\d.,eE]*|(?i:true|false)")
_LITERAL = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""

Line = tuple[int, list[str]]  # its number, and its cells


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]
    unit: str = "line"

    @property
    def place(self) -> str:
        return f"{self.unit} {self.line}"

    @property
    def where(self) -> str:
        return f"{self.path}, {self.place}"

    @property
    def excerpt(self) -> str:
        return excerpt(" | ".join(self.cells).replace(NOT_A_VALUE, ""))

    @cached_property
    def names(self) -> list[str]:
        """Its cells as a header's: in lower case, and without spaces or punctuation."""
        return list(map(plain_name, self.cells))

    def places(self, pattern: str) -> list[int]:
        """Of the names that match."""
        return [place for place, name in enumerate(self.names) if re.fullmatch(pattern, name)]

    def place_of(self, name: str, advice: str = "") -> int:
        if not (places := self.places(plain_name(name))):
            raise IcdsError(f"{self.path}: {unknown_name('column', name, self.cells)}")
        if len(places) > 1:
            raise IcdsError(f"{self.path} has more than one column '{name}'. {advice}".strip())
        return places[0]


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file, which may differ in width. Every cell is a string."""

    path: Path
    frame: pl.DataFrame  # each row's `line`, and the list of its `cells`
    named: bool = False  # the format itself says that the first row holds the columns' names
    unit: str = "line"  # what `line` counts

    @classmethod
    def of(cls, path: Path, lines: Sequence[Line]) -> "Table":
        """A line with no cell is left out. Polars takes one long list many times faster than many short ones."""
        cells = pl.Series("cells", [cell for _, cells in lines for cell in cells], pl.String)
        rows = np.repeat(np.arange(len(lines)), [len(cells) for _, cells in lines])
        frame = pl.DataFrame([pl.Series("row", rows).set_sorted(), cells]).group_by("row", maintain_order=True).all()
        numbers = pl.Series("line", [line for line, _ in lines], pl.Int64)
        return cls(path, frame.select(numbers[frame["row"]], "cells"))

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, which: slice | pl.Series) -> "Table":
        return replace(self, frame=self.frame[which])

    @cached_property
    def rows(self) -> list[Row]:
        return [Row(self.path, line, cells, self.unit) for line, cells in self.frame.iter_rows()]

    def row(self, number: int) -> Row:
        line, cells = self.frame.row(number)
        return Row(self.path, line, cells, self.unit)

    def first(self, test: pl.Series) -> Row | None:
        return self.row(test.arg_true()[0]) if test.any() else None

    def find_header(self, test: Callable[[Row], Any]) -> int | None:
        """The number of the first row that passes, of those near the top."""
        return next((at for at, row in enumerate(self[:ROWS_ABOVE_HEADER].rows) if test(row)), None)

    @property
    def widths(self) -> pl.Series:
        return self.frame["cells"].list.len()

    def column(self, place: int) -> pl.Series:
        """Null in a row that is too short."""
        return self.frame["cells"].list.get(min(place, 2**31), null_on_oob=True)

    def check_widths(self, least: int, most: int | None) -> None:
        """Blank cells at a row's end are not too many."""
        if row := self.first(self.widths < least):
            raise IcdsError(f"{row.where} has too few fields, where {least} are needed: {row.excerpt}.")
        wide = self[(self.widths > (2**31 if most is None else most)).arg_true()]
        if row := wide.first(wide.frame["cells"].list.slice(most or 0).list.join("") != ""):
            raise IcdsError(
                f"{row.where} has {len(row.cells)} fields, where {most} are expected. "
                "Put a text or number that holds the delimiter in quotation marks."
            )

    def select(self, *names: str) -> pl.DataFrame:
        """Each row's `line`, and its cells in the columns that the first row names so."""
        header, body = self.row(0), self[1:]
        places = list(map(header.place_of, names))
        body.check_widths(max(places) + 1, len(header.cells))
        return body.frame.select("line", *map(pl.Series.alias, map(body.column, places), names))


def in_nfc(cells: pl.Series) -> pl.Series:
    """In Unicode's form NFC, as this Python knows it."""
    others = (cells.str.len_bytes() > cells.str.len_chars()).arg_true()
    normal = [unicodedata.normalize("NFC", cell) for cell in cells[others]]
    return cells.scatter(others, normal) if normal else cells


def binary_format(path: Path) -> str | None:
    """By the file's first bytes; None for text."""
    with path.open("rb") as stream:
        return {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}.get(stream.read(4))


def text_of(path: Path, encoding: str | None = None) -> str:
    """Of a file that is plain, or compressed with gzip, bzip2 or xz."""
    if not is_compressed(require_file(path)):
        return decode(path.read_bytes(), path, encoding)
    most = min(LARGEST_FILE_BYTES, max(UNPACKED_BYTES, UNPACKED_BYTES_PER_BYTE * path.stat().st_size))
    if len(data := first_bytes(path, most + 1)) > most:
        raise IcdsError(
            f"{path} unpacks to over {most >> 20} MiB, far more than its size. If that is meant, unpack it."
        )
    return decode(data, path, encoding)


def _check_cells(path: Path, cells: int) -> None:
    if cells > CELLS and cells > (most := max(CELLS, CELLS_PER_BYTE * path.stat().st_size)):
        raise IcdsError(f"{path} has over {most:,} cells, far more than its size. If that is meant, save it as CSV.")


def read_table(
    path: Path,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    sheet: str | None = None,
) -> Table:
    """With no spaces around a cell, and without the empty rows. The format is told from the content."""
    size = require_file(path).stat().st_size
    if size > LARGEST_FILE_BYTES:
        raise IcdsError(f"{path} has {size / 2**30:.1f} GiB; a pair file may have {LARGEST_FILE_BYTES // 2**30}.")
    if kind := binary_format(path):
        table = _read_parquet(path) if kind == "parquet" else _read_workbook(path, sheet)
    else:
        text = text_of(path, encoding)
        is_json = re.match(_JSON_START, text) and not delimiter
        table = _read_json(path, text) if is_json else _read_delimited(path, text, delimiter, quoted)
    frame = table.frame.with_columns(pl.col("cells").list.eval(pl.element().str.strip_chars(_SPACES)))
    if (frame := frame.filter(pl.col("cells").list.eval(pl.element() != "").list.any())).is_empty():
        raise IcdsError(f"{path} is empty.")
    return replace(table, frame=frame)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list) and all(isinstance(each, str) and _cell(each) == each for each in value):
        return NOT_A_VALUE + json.dumps(value)
    text = "" if value is None else str(value)
    return NOT_A_VALUE if isinstance(value, list | dict | bytes) or _HALF_A_CHARACTER.search(text) else text


def texts_in(cell: str) -> list[str] | None:
    """If the cell holds a list: as JSON and Parquet can, or as pandas writes one into a CSV.

    Raises ValueError for a list of anything but texts.
    """
    written = cell.removeprefix(NOT_A_VALUE)
    literals, between = re.findall(_LITERAL, written), re.sub(_LITERAL, "'", written)
    if not (written == "[]" or (literals and re.fullmatch(r"\[.*\]|\(.*,.*\)", between, re.DOTALL))):
        return None
    if not re.fullmatch(r"[\[(](?:\s*(?:'|np\.str_\('\))\s*,?)*[\])]", between):
        if re.fullmatch(r"(?:[\s\d.,'()\[\]]|None|null|nan|NaN|<NA>|array)*", between):
            raise ValueError
        return None  # prose in brackets
    try:
        texts = [json.loads(each) if each[0] == '"' else ast.literal_eval(each) for each in literals]
    except SyntaxError:
        raise ValueError from None
    if any(_cell(text) != text for text in texts):
        raise ValueError
    return texts


def _read_parquet(path: Path) -> Table:
    try:
        lazy = pl.scan_parquet(path, glob=False)
        _check_cells(path, lazy.select(pl.len()).collect().item() * len(lazy.collect_schema()))
        frame = lazy.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise IcdsError(f"{path} is a damaged Parquet file: {describe(error)}") from error
    texts = (column.cast(pl.String) for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    most = max(PARQUET_TEXT_BYTES, PARQUET_TEXT_BYTES_PER_BYTE * path.stat().st_size)
    if sum(column.str.len_bytes().cast(pl.Int64).sum() for column in texts) > most:
        raise IcdsError(
            f"{path} holds over {most >> 20} MiB of text, far more than its size. If that is meant, save it as CSV."
        )
    cells = [_cells(column).fill_null("") for column in frame]
    body = pl.select(cells=pl.concat_list(cells) if cells else pl.Series(dtype=pl.List(pl.String)))
    rows = pl.concat([pl.DataFrame({"cells": [frame.columns]}, body.schema), body])
    return Table(path, rows.with_row_index("line"), named=True, unit="row")


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.Float64).cast(pl.String).replace("NaN", "nan")
    if column.dtype == pl.String or column.dtype.is_integer():
        return column.cast(pl.String)
    return pl.Series(list(map(_cell, column.to_list())), dtype=pl.String)


def _read_workbook(path: Path, wanted: str | None) -> Table:
    too_large = IcdsError(
        f"{path} is too large to read as a workbook. Remove any stray cell far from the table, or save it as CSV."
    )
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > WORKBOOK_BYTES:
            raise too_large
    sheets, count = dict[str, list[Line]](), 0
    command = [sys.executable, "-P", workbook_process.__file__, str(path), *filter(None, [wanted])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for record in (json.loads(line) for line in process.stdout or () if line.endswith(b"\n")):
            if "error" in record:
                raise IcdsError(f"{path} {record['error']}")
            _check_cells(path, count := count + len(record["cells"]))
            sheets.setdefault(record["sheet"], []).append((record["line"], record["cells"]))
    if process.returncode:
        raise too_large
    filled = [name for name, lines in sheets.items() if any(sum(map(bool, cells)) > 1 for _, cells in lines)]
    if len(filled) > 1:
        raise IcdsError(f"{path} has several sheets ({', '.join(filled)}). Choose one with the option `sheet`.")
    return Table.of(path, sheets[filled[0]] if filled else [])


def _read_json(path: Path, text: str) -> Table:
    """An object on each line, or one value that holds all the rows."""
    is_whole = not re.match(r"\s*\{.*\}\s*\n\s*\S|\s*\[.*\]\s*\n\s*\[", text)
    records, unit = list[tuple[int, Any]](), "item" if is_whole else "line"
    for line, part in enumerate([text] if is_whole else text.split("\n"), 1):
        if part.strip():
            try:
                value = json.loads(part, parse_float=str, parse_int=str, parse_constant=str)
            except json.JSONDecodeError as error:
                raise IcdsError(f"{path}, line {line + error.lineno - 1}: not valid JSON: {error.msg}.") from None
            records += enumerate(_rows_in(value), 1) if is_whole else [(line, value)]
    if all(isinstance(record, list) for _, record in records):
        return replace(Table.of(path, [(line, list(map(_cell, record))) for line, record in records]), unit=unit)
    for line, record in records:
        if not isinstance(record, dict):
            raise IcdsError(f"{path}, {unit} {line}: expected a JSON object, not {excerpt(json.dumps(record))}.")
    names = list(dict.fromkeys(name for _, record in records for name in record))
    lines = [(line, [_cell(record.get(name)) for name in names]) for line, record in records]
    return replace(Table.of(path, [(0, list(map(_cell, names))), *lines]), named=True, unit=unit)


def _rows_in(value: Any) -> Any:
    """They may be a list, or stand under `data`, or by their numbers, or column by column as pandas writes them."""
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("data"), list):
        return [*filter(None, [value.get("columns")]), *value["data"]]
    if not all(isinstance(each, dict) for each in value.values()):
        return [value]
    keys = list(dict.fromkeys(key for each in value.values() for key in each))
    is_by_column = all(map(str.isdecimal, keys))
    return [{name: value[name].get(key) for name in value} for key in keys] if is_by_column else value.values()


def _read_delimited(path: Path, text: str, delimiter: str | None, quoted: bool | None) -> Table:
    if hint := re.match(r"sep=(.)\n", text):  # Excel's own way to name the delimiter
        delimiter, text = delimiter or hint[1], text[hint.end() - 1 :]
    delimiter = delimiter or _guess_delimiter(text)
    if delimiter == " " and not quoted and not re.search(r'(?m)(^| )"', text):
        return Table.of(path, list(enumerate(map(str.split, text.split("\n")), 1)))
    if quoted or (quoted is None and (delimiter != "\t" or _tabs_are_quoted(text))):
        return Table.of(path, _quoted_lines(path, text, delimiter, is_sure=bool(quoted)))
    return Table(path, pl.Series("cells", text.split("\n")).str.split(delimiter).to_frame().with_row_index("line", 1))


def _quoted_lines(path: Path, text: str, delimiter: str, *, is_sure: bool) -> list[Line]:
    csv.field_size_limit(LARGEST_FILE_BYTES)
    trimmed = re.sub(r'(?m)" +$', '"', text)
    reader = csv.reader(io.StringIO(trimmed), delimiter=delimiter, strict=True, skipinitialspace=True)
    lines, long, line = [], [], 1
    try:
        for cells in reader:
            lines.append((line, cells))
            if reader.line_num > line:
                long.append((line, reader.line_num, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise IcdsError(
            f"{path}, line {line}: the quotation marks do not pair up ({error}). "
            "If they are part of the texts, set the option `quoted: false`."
        ) from None
    written = text.split("\n") if long and not is_sure else []
    stray = [(first, last) for first, last, cells in long if _are_rows(written[first - 1 : last], cells, delimiter)]
    if stray and 2 * (len(long) - len(stray)) <= len(lines):  # else running on is the file's layout, as in SemRel
        raise IcdsError(
            f"{path}, line {stray[0][0]}: a quotation mark opens a text that runs to line {stray[0][1]}, over what "
            "look like rows. If they are rows, set the option `quoted: false`; if it is one text, `quoted: true`."
        )
    return lines


def _are_rows(written: list[str], cells: list[str], delimiter: str) -> bool:
    """Whether the lines that were read as `cells` are rows themselves: as wide, and with a number where those have."""
    numbers, edge = [at for at, cell in enumerate(cells) if _LIKE_A_NUMBER.fullmatch(cell)], re.escape(" " + delimiter)

    def is_row(line: str) -> bool:
        fields = re.sub(rf'(?<![^{edge}])"[^"]*"(?![^{edge}])', "0", line).split(delimiter.strip(" ") or None)
        if len(fields) > len(cells):  # the stray mark may have been meant to hide a comma
            return any(_LIKE_A_NUMBER.fullmatch(fields[at - len(cells)].strip(' "')) for at in numbers if at)
        scores = (fields[at].strip(' "') or "0" for at in numbers)  # a row may have none
        return len(fields) == len(cells) and (not numbers or any(map(_LIKE_A_NUMBER.fullmatch, scores)))

    return bool(written) and ((is_row(written[0]) and is_row(written[-1])) or any(map(is_row, written[1:-1])))


def _tabs_are_quoted(text: str) -> bool:
    """Tab-separated files come both ways: quotes as plain characters (STS), or quoted as a spreadsheet does.

    They count as quoted only if every quotation mark fits that reading, with no field that swallows a tab.
    """
    bare, quoted = re.subn(r'"(?<![^\t\n]")(?:[^"\t]|"")*"(?=[\t\n]|$)', "", text)
    return quoted > 0 and '"' not in bare


def _guess_delimiter(text: str) -> str:
    """The first delimiter that gives most rows the same three or more fields."""
    sample = text[:200_000]
    best, best_share = "\t", 0.0
    fewest = (
        3 if re.match(r"\w+(,\w+){2,}\n", sample) else 2
    )  # of tabbed fields. Below such names, one tab is in a cell
    for delimiter in _DELIMITERS:
        bare = (_FIELD_OF_CSV if delimiter == "\t" else _QUOTED_FIELD).sub("x", sample)
        lines = [line for line in bare.split("\n") if line.strip()][:500]
        widths = Counter(len(line.split(None if delimiter == " " else delimiter)) for line in lines)
        wide = sum(count for width, count in widths.items() if width >= fewest)
        if 2 * wide > len(lines) and delimiter == "\t":
            return delimiter
        if set(widths) == {2} and re.fullmatch(r"\w+[,;]\w+", lines[0].strip()):
            return delimiter  # a header of only two columns, which the reader will say
        share = max((count for width, count in widths.items() if width >= 3), default=0) / max(len(lines), 1)
        if share > best_share + (0.3 if best_share > 0.5 else 0):
            best, best_share = delimiter, share
    return best


def map_table(file: Path) -> pl.DataFrame:
    """An Arrow file of the store's. It opens at once, and a node's workers share its memory."""
    import pyarrow as pa

    return pl.DataFrame(pl.from_arrow(pa.ipc.open_file(pa.memory_map(str(file))).read_all(), rechunk=False))


def write_parts(
    parts: Iterable[pl.DataFrame], columns: pl.Schema, target: Path, version: int, facts: Mapping[str, object]
) -> None:
    """One part at a time, with the facts as metadata. The same parts give the same bytes, and so the same keys."""
    from pyarrow import parquet

    notes = {VERSION_KEY: str(version)} | {f"icds_{name}": str(value) for name, value in facts.items()}
    schema = columns.to_frame().to_arrow().schema.with_metadata(notes)
    with written_aside(target) as scratch, parquet.ParquetWriter(scratch, schema, compression="zstd") as writer:
        for part in parts:
            writer.write_table(part.rechunk().to_arrow().cast(schema), row_group_size=250_000)

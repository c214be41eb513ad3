"""Reading a user's table, however it was saved, and writing Parquet in parts."""

import ast
import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import overload

import numpy as np
import polars as pl

from icds_core.base import workbook_process
from icds_core.base.arrays import Ints, Mask, offsets_of, places_in
from icds_core.base.errors import IcdsError, counted, describe, excerpt
from icds_core.base.files import decoded, first_bytes, is_compressed, require_file
from icds_core.base.paths import written_aside
from icds_core.base.progress import log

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


LARGEST_FILE_BYTES = 2**30
# A small file must not unpack to more than the machine holds. So past these sizes, a table must be large on disk too.
UNPACKED_BYTES, UNPACKED_BYTES_PER_BYTE = 2**23, 50
CELLS, CELLS_PER_BYTE = 4_000_000, 5
PARQUET_TEXT_BYTES, PARQUET_TEXT_BYTES_PER_BYTE = 2**27, 200
WORKBOOK_BYTES = 2**28  # of its XML
NOT_A_VALUE = "\0"  # stands for a cell that is a fault only if its column is used
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_DELIMITERS = ("\t", ";", ",", "|", " ")
_QUOTED_FIELD = re.compile(r'"(?:[^"]|"")*"')


_LITERAL = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""


@dataclass(frozen=True)
class Table:
    rows: Rows  # without the empty ones
    named: bool = False  # the format itself says that the first row holds the columns' names
    delimiter: str | None = None


def binary_format(path: Path) -> str | None:
    """By the file's first bytes; None for text."""
    with path.open("rb") as stream:
        return {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}.get(stream.read(4))


def text_of(path: Path, encoding: str | None = None) -> str:
    """Of a file that is plain, or compressed with gzip, bzip2 or xz."""
    if not is_compressed(require_file(path)):
        return decoded(path.read_bytes(), path, encoding)
    most = min(LARGEST_FILE_BYTES, max(UNPACKED_BYTES, UNPACKED_BYTES_PER_BYTE * path.stat().st_size))
    if len(data := first_bytes(path, most + 1)) > most:
        raise IcdsError(
            f"{path} unpacks to over {most >> 20} MiB, far more than its size. If that is meant, unpack it."
        )
    return decoded(data, path, encoding)


def _check_cells(path: Path, cells: int) -> None:
    if cells > CELLS and cells > (most := max(CELLS, CELLS_PER_BYTE * path.stat().st_size)):
        raise IcdsError(f"{path} has over {most:,} cells, far more than its size. If that is meant, save it as CSV.")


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
        text = text_of(path, encoding)
        is_json = re.match(r'(.*\n){0,2}\s*(\[\s*)?\{\s*"', text) and not delimiter
        table = _json(path, text) if is_json else _delimited(path, text, delimiter, quoted)
    if not (rows := table.rows.tidied()):
        raise IcdsError(f"{path} is empty.")
    return Table(rows, table.named, table.delimiter)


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


def _parquet(path: Path) -> Table:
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
    return Table(Rows.of_columns([_cells(each).fill_null("").alias(each.name) for each in frame]), named=True)


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String or column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float():  # Polars writes some otherwise than Python does. By their bits, since -0.0 equals 0.0
        bits, places = np.unique(column.cast(pl.Float64).to_numpy().view(np.int64), return_inverse=True)
        written = pl.Series(list(map(str, bits.view(np.float64).tolist())), dtype=pl.String)
        return written.gather(places).set(column.is_null(), None)
    return pl.Series(list(map(_cell, column.to_list())), dtype=pl.String)


def _workbook(path: Path, sheet: str | None) -> Table:
    filled = {
        name: rows for name, rows in _sheets(path, sheet).items() if any(sum(map(bool, row.cells)) > 1 for row in rows)
    }
    if len(filled) > 1:
        raise IcdsError(f"{path} has several sheets ({', '.join(filled)}). Choose one with the option `sheet`.")
    return Table(Rows.of(next(iter(filled.values()), [])))


def _sheets(path: Path, wanted: str | None) -> dict[str, list[FileRow]]:
    too_large = IcdsError(
        f"{path} is too large to read as a workbook. Remove any stray cell far from the table, or save it as CSV."
    )
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > WORKBOOK_BYTES:
            raise too_large
    sheets, cells = dict[str, list[FileRow]](), 0
    command = [sys.executable, "-P", workbook_process.__file__, str(path), *filter(None, [wanted])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for record in (json.loads(line) for line in process.stdout or () if line.endswith(b"\n")):
            if "error" in record:
                raise IcdsError(f"{path} cannot be read as a workbook: {record['error']}")
            if wanted and wanted not in record.get("sheets", [wanted]):
                raise IcdsError(f"{path} has no sheet '{wanted}'. It has: {', '.join(record['sheets'])}.")
            if "cells" in record:
                _check_cells(path, cells := cells + len(record["cells"]))
                sheets.setdefault(record["sheet"], []).append(FileRow(record["line"], record["cells"]))
    if process.returncode:
        raise too_large
    return sheets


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
    rows = [FileRow(line, [_cell(record.get(name)) for name in names]) for line, record in records]
    return Table(Rows.of([FileRow(0, list(map(_cell, names))), *rows]), named=True)


def _delimited(path: Path, text: str, delimiter: str | None, quoted: bool | None) -> Table:
    if hint := re.match(r"sep=(.)\n", text):  # Excel's own way to name the delimiter
        delimiter, text = delimiter or hint[1], text[hint.end() - 1 :]
    delimiter = delimiter or _guess_delimiter(text)
    if delimiter == " " and not quoted and not re.search(r'(?m)(^| )"', text):
        return Table(_plain_rows(text, None), delimiter=" ")
    if quoted is None:
        quoted = delimiter != "\t" or _tabs_are_quoted(text)
    return Table(_csv_rows(path, text, delimiter) if quoted else _plain_rows(text, delimiter), delimiter=delimiter)


def _plain_rows(text: str, delimiter: str | None) -> Rows:
    return Rows.of([FileRow(line, part.split(delimiter)) for line, part in enumerate(text.split("\n"), 1)])


def _csv_rows(path: Path, text: str, delimiter: str) -> Rows:
    csv.field_size_limit(LARGEST_FILE_BYTES)
    trimmed = re.sub(r'(?m)" +$', '"', text)
    reader = csv.reader(io.StringIO(trimmed), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(FileRow(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise IcdsError(
            f"{path}, line {line}: the quotation marks do not pair up ({error}). "
            "If they are part of the texts, set the option `quoted: false`."
        ) from None
    if long := [row for row in rows if any("\n" in cell for cell in row.cells)]:
        log.warning(
            "%s: a text runs over several lines in %s, first from line %d to %d. If stray quotation marks have "
            "swallowed rows, set the option `quoted: false`.",
            path,
            counted(len(long), "row"),
            long[0].line,
            long[0].line + "".join(long[0].cells).count("\n"),
        )
    return Rows.of(rows)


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


VERSION_KEY = "icds_format_version"  # in every file's Parquet metadata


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


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

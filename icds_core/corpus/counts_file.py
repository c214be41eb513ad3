"""The file of dependency counts: what the corpus flow writes, and what may be made elsewhere."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from icds_core.base.errors import IcdsError, describe
from icds_core.datasets.columns import place_of, plain_name
from icds_core.datasets.rows import FileRow
from icds_core.datasets.tables import read_table
from icds_core.io.parquet_parts import VERSION_KEY

FORMAT_VERSION = 1
TRIPLE = ("head", "head_pos", "relation", "dependent", "dependent_pos")
COUNTS = pl.Schema(dict.fromkeys(TRIPLE, pl.String) | {"count": pl.Int64})
LEXICAL = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
ROWS_PER_BATCH = 2_000_000
_NOT_NORMALISED = ("dobj", "pobj", "nsubjpass", "nsubj:pass", "agent", "obl:agent")


def parquet_files(path: Path) -> list[Path]:
    """The file, or a folder's Parquet files; none for a table in another format."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*.parquet") if not file.name.startswith((".", "_")))
    with path.open("rb") as stream:
        return [path] if stream.read(4) == b"PAR1" else []


def checked_facts(path: Path) -> dict[str, str]:
    """Refuses what does not have the columns of counts. Gives the notes of a file that the corpus flow wrote."""
    files, notes = parquet_files(path), {}
    for file in files:
        with _faults_named(file), file.open("rb") as stream:
            notes = pl.read_parquet_metadata(stream)
            _places(file, list(pl.scan_parquet(file, glob=False).collect_schema()))
        if notes.get(VERSION_KEY, str(FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise IcdsError(f"{file} has format version {notes[VERSION_KEY]}; this release reads {FORMAT_VERSION}.")
    if not files and (path.is_dir() or not _has_header(path)):
        raise IcdsError(
            f"{path} holds no counts, which are a table with the columns {', '.join(COUNTS)}. "
            "If it is a corpus's text, count it first with `icds corpus build`, and name the folder that this writes."
        )
    return {name.removeprefix("icds_"): value for name, value in notes.items()} if len(files) == 1 else {}


def _has_header(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(4_096)
    return start.startswith(b"PK") or re.search(rb"(?i)head.?pos", start.replace(b"\0", b"")) is not None


@contextmanager
def _faults_named(file: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (pl.exceptions.PolarsError, ArrowException) as error:
        raise IcdsError(f"{file} cannot be read as counts: {describe(error)}") from error


def _places(path: Path, names: list[str]) -> list[int]:
    return [place_of(name, FileRow(0, names), path) for name in COUNTS]


def batches_of(path: Path) -> Iterator[pl.DataFrame]:
    """Checked rows, with lemmas in lower case. A triple may stand in several rows."""
    from pyarrow import parquet

    files = parquet_files(path)
    if not files:
        yield _from_other_table(path)
    for file in files:
        with _faults_named(file), parquet.ParquetFile(file, pre_buffer=False) as reader:
            names = reader.schema_arrow.names
            wanted, first = [names[place] for place in _places(file, names)], 1
            for batch in reader.iter_batches(ROWS_PER_BATCH, columns=wanted):
                rows = pl.DataFrame(batch).select(
                    pl.col(old).alias(new) for old, new in zip(wanted, COUNTS, strict=True)
                )
                yield _checked(rows, f"{file}, row", range(first, first := first + rows.height))


def _from_other_table(path: Path) -> pl.DataFrame:
    rows = read_table(path, encoding=None, delimiter=None, quoted=None, sheet=None).rows
    at = next((at for at, row in enumerate(rows) if "headpos" in map(plain_name, row.cells)), 0)
    places, width, rows = _places(path, rows[at].cells), len(rows[at].cells), rows[at + 1 :]
    if odd := next((row for row in rows if len(row.cells) <= max(places) or any(row.cells[width:])), None):
        raise IcdsError(f"{path}, line {odd.line} has {len(odd.cells)} fields, where {width} are expected.")
    cells = [[row.cells[place] for place in places] for row in rows]
    table = pl.DataFrame(cells, dict.fromkeys(COUNTS, pl.String), orient="row")
    return _checked(table, f"{path}, line", [row.line for row in rows])


def _checked(rows: pl.DataFrame, where: str, numbers: Sequence[int]) -> pl.DataFrame:
    rows = rows.with_columns(pl.col(TRIPLE).cast(pl.String), pl.col("count").cast(pl.Float64, strict=False))
    count, relation = pl.col("count"), pl.col("relation").str.to_lowercase()
    for faulty, cause in (
        (pl.any_horizontal(pl.col(TRIPLE).fill_null("") == ""), "a word, tag or relation is missing"),
        (
            ~(count.is_between(0, 2**53) & (count % 1 == 0)).fill_null(False),
            "the count is not a whole number of 0 or more",
        ),
        (
            relation.is_in(_NOT_NORMALISED),
            "the relation is not normalised (`obj` for dobj and passive subjects, `obl:in`)",
        ),
    ):
        if len(found := rows.select(faulty.arg_true()).to_series()):
            raise IcdsError(f"{where} {numbers[found[0]]}: {cause}.")
    return rows.with_columns(
        pl.col("head", "dependent").str.normalize("NFC").str.to_lowercase(),
        pl.col("head_pos", "dependent_pos").str.to_uppercase(),
        relation,
        count.cast(pl.Int64),
    )

"""Writing a table that is too large to hold."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from icds_core.io.atomic import written_aside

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

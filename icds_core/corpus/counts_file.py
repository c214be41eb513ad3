"""The file of dependency counts: what the corpus flow writes, and what may be made elsewhere."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from icds_core.paths import written_aside
from icds_core.results.schema import VERSION_KEY

FORMAT_VERSION = 1
TRIPLE = ("head", "head_pos", "relation", "dependent", "dependent_pos")
COUNTS = pl.Schema(dict.fromkeys(TRIPLE, pl.String) | {"count": pl.Int64})
LEXICAL = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")


def write_counts(parts: Iterable[pl.DataFrame], target: Path, facts: Mapping[str, object]) -> None:
    """One part at a time. The same parts give the same bytes, so a rebuilt corpus keeps its results."""
    from pyarrow import parquet

    notes = {VERSION_KEY: str(FORMAT_VERSION)} | {f"icds_{name}": str(value) for name, value in facts.items()}
    schema = COUNTS.to_frame().to_arrow().schema.with_metadata(notes)
    with written_aside(target) as scratch, parquet.ParquetWriter(scratch, schema, compression="zstd") as writer:
        for part in parts:
            writer.write_table(part.rechunk().to_arrow().cast(schema), row_group_size=250_000)

"""Building the index of slots from a file of counts, with only a part of it in memory at a time."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.corpus.counts_file import LEXICAL, batches_of
from icds_core.errors import IcdsError
from icds_core.preferences import slots
from icds_core.preferences.mapped import append, runs_of
from icds_core.preferences.slots import SIDES, slot_key, word_name

ENTRIES_PER_PART = 4_000_000

_count = pl.col("count")


def write_index(counts: Path, folder: Path, *, min_word: int, min_triple: int) -> dict[str, Any]:
    """Fills the folder, and returns the facts that go with it."""
    left_out = Counter[str]()
    words, relations = _vocabulary(_lexical(counts, left_out))
    total = int(words["total"].sum())
    left_out[f"words in fewer than {min_word} dependencies"] = int((words["total"] < min_word).sum())
    words = words.filter(pl.col("total") >= min_word).sort("name")
    if not words.height:
        raise IcdsError(f"{counts} has no {', '.join(LEXICAL)} that takes part in {min_word} or more dependencies.")
    words.drop("rows").write_parquet(folder / slots.WORDS_FILE)
    runs = runs_of(words["rows"].to_numpy(), ENTRIES_PER_PART)
    part_of_word = pl.Series(np.repeat(np.arange(len(runs)), [run.stop - run.start for run in runs]))
    append(folder, {slots.ENDS: [0]})
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        for number, batch in enumerate(_lexical(counts, Counter())):
            entries = _entries(batch, words["name"], relations).with_columns(part=pl.lit(part_of_word).gather("word"))
            for (part,), own in entries.drop("word").partition_by("part", include_key=False, as_dict=True).items():
                own.write_parquet(Path(scratch, f"{part}-{number}"), compression="lz4")
        written = 0
        for part in range(len(runs)):
            entries = pl.read_parquet(list(Path(scratch).glob(f"{part}-*")), glob=False)
            written += _append_slots(entries, folder, written, min_triple)
    return {"relations": relations, "total": total, "left_out": +left_out}


def _lexical(counts: Path, left_out: Counter[str]) -> Iterator[pl.DataFrame]:
    for batch in batches_of(counts):
        kept = batch.filter(pl.col("head_pos").is_in(LEXICAL), pl.col("dependent_pos").is_in(LEXICAL))
        left_out[f"rows with a word that is no {', '.join(LEXICAL)}"] += batch.height - kept.height
        names = {side: word_name(pl.col(side), pl.col(f"{side}_pos")) for side in SIDES}
        yield kept.filter(_count > 0).select("relation", "count", **names)


def _vocabulary(batches: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
    words = pl.DataFrame(schema={"name": pl.String, "total": pl.Int64, "rows": pl.Int64})
    relations: set[str] = set()
    for batch in batches:
        sides = [batch.select(name=side, total=_count, rows=pl.lit(1, pl.Int64)) for side in SIDES]
        words = pl.concat([words, *sides]).group_by("name").sum()
        relations.update(batch["relation"].unique())
    parts = pl.col("name").str.extract_groups(r"(?s)^(?<lemma>.*)/(?<pos>[A-Z]+)$")
    return words.with_columns(parts.alias("parts")).unnest("parts"), sorted(relations)


def _entries(batch: pl.DataFrame, names: pl.Series, relations: list[str]) -> pl.DataFrame:
    """Each triple from both sides. A filler below the floor is null, and still adds to its slot's total."""
    numbers = pl.int_range(len(names), dtype=pl.Int64, eager=True)
    batch = batch.with_columns(
        pl.col(*SIDES).replace_strict(names, numbers, default=None),
        pl.col("relation").replace_strict(relations, range(len(relations)), return_dtype=pl.Int64),
    )
    return pl.concat(
        batch.drop_nulls(own).select(
            "count", word=own, key=slot_key(pl.col(own), pl.col("relation"), side, len(relations)), filler=other
        )
        for side, (own, other) in enumerate((SIDES, SIDES[::-1]))
    )


def _append_slots(entries: pl.DataFrame, folder: Path, written: int, min_triple: int) -> int:
    entries = entries.group_by("key", "filler").agg(_count.sum()).sort("key", "filler")
    entries = entries.with_columns(kept=pl.col("filler").is_not_null() & (_count >= min_triple))
    own = entries.group_by("key", maintain_order=True).agg(_count.sum(), pl.col("kept").sum().cast(pl.Int64))
    kept = entries.filter("kept")
    arrays = {slots.KEYS: own["key"], slots.TOTALS: own["count"], slots.ENDS: own["kept"].cum_sum() + written}
    arrays |= {slots.FILLERS: kept["filler"], slots.COUNTS: kept["count"]}
    append(folder, {name: values.to_numpy() for name, values in arrays.items()})
    return kept.height

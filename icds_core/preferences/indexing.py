"""Building the index of slots from a file of counts, with only a part of it in memory at a time."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import runs_of
from icds_core.base.errors import IcdsError
from icds_core.corpus.counts_file import LEXICAL, batches_of
from icds_core.preferences import slots
from icds_core.preferences.mapped import append
from icds_core.preferences.slots import SIDES, slot_key, word_name

ENTRIES_PER_PART = 4_000_000

_count = pl.col("count")


def write_index(counts: Path, folder: Path, *, min_word: int, min_triple: int) -> dict[str, Any]:
    """Fills the folder, and returns the facts that go with it."""
    left_out = Counter[str]()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as name:
        scratch, batches = Path(name), []
        for number, batch in enumerate(_lexical(counts, left_out)):  # checking is slow, and they are read twice
            batches.append(scratch / f"batch{number}")
            batch.write_parquet(batches[-1], compression="lz4", statistics=False)
        words, relations = _vocabulary(map(_read, batches))
        total = int(words["total"].sum())
        left_out[f"words in fewer than {min_word} dependencies"] = int((words["total"] < min_word).sum())
        words = words.filter(pl.col("total") >= min_word).sort("name")
        if not words.height:
            raise IcdsError(f"{counts} has no {', '.join(LEXICAL)} that takes part in {min_word} or more dependencies.")
        words.drop("rows").write_parquet(folder / slots.WORDS_FILE)
        append(folder, {slots.ENDS: [0]})
        written = 0
        for entries in _in_runs_of_words(map(_read, batches), words, relations, scratch):
            written += _append_slots(entries, words.height, folder, written, min_triple)
    return {"relations": relations, "total": total, "left_out": +left_out}


def _read(file: Path) -> pl.DataFrame:
    return pl.read_parquet(file, glob=False)


def _in_runs_of_words(
    batches: Iterator[pl.DataFrame], words: pl.DataFrame, relations: list[str], scratch: Path
) -> Iterator[pl.DataFrame]:
    """Deals the entries out to files by their word, and gives them back a run at a time."""
    runs = runs_of(words["rows"].to_numpy(), ENTRIES_PER_PART)
    part_of_word = pl.Series(np.repeat(np.arange(len(runs)), [run.stop - run.start for run in runs]))
    for number, batch in enumerate(batches):
        entries = _entries(batch, words["name"], relations).with_columns(part=pl.lit(part_of_word).gather("word"))
        for (part,), in_part in entries.drop("word").partition_by("part", include_key=False, as_dict=True).items():
            in_part.write_parquet(scratch / f"{part}-{number}", compression="lz4", statistics=False)
    for part in range(len(runs)):
        yield pl.concat(map(_read, scratch.glob(f"{part}-*")))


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
        batch.drop_nulls(column).select(
            "count", word=column, key=slot_key(pl.col(column), pl.col("relation"), side, len(relations)), filler=other
        )
        for side, (column, other) in enumerate((SIDES, SIDES[::-1]))
    )


def _append_slots(entries: pl.DataFrame, words: int, folder: Path, written: int, min_triple: int) -> int:
    keys, fillers = entries["key"].to_numpy(), entries["filler"].fill_null(-1).to_numpy()
    order = np.argsort((keys - keys.min()) * (words + 1) + fillers)
    keys, fillers = keys[order], fillers[order]
    triples = np.flatnonzero(np.diff(keys, prepend=-1) | np.diff(fillers, prepend=-2))
    keys, fillers, counts = (
        keys[triples],
        fillers[triples],
        np.add.reduceat(entries["count"].to_numpy()[order], triples),
    )
    firsts, kept = np.flatnonzero(np.diff(keys, prepend=-1)), (fillers >= 0) & (counts >= min_triple)
    ends = written + np.cumsum(np.add.reduceat(kept.astype(np.int64), firsts))
    append(folder, {slots.KEYS: keys[firsts], slots.TOTALS: np.add.reduceat(counts, firsts), slots.ENDS: ends})
    append(folder, {slots.FILLERS: fillers[kept], slots.COUNTS: counts[kept]})
    return int(kept.sum())

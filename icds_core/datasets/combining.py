"""Datasets that are made of others: a mean over several, and the pairs that no test set holds."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from icds_core.base.arrays import Mask
from icds_core.base.errors import IcdsError
from icds_core.datasets.dataset import CHOICE, Dataset, make_items

MeanKind = Literal["plain", "fisher"]


def as_mean(parts: Mapping[str, Dataset], mean: MeanKind) -> Dataset:
    """Each part is a subset. Parts with the very same scores, such as translations, are resampled together."""
    has_questions, frames = all(part.has_questions for part in parts.values()), []
    details = json.dumps({"mean": mean} | ({"task": CHOICE} if has_questions else {}))
    for name, part in parts.items():
        alike = [other for other, each in parts.items() if each.items["gold"].equals(part.items["gold"])]
        if part.binary:  # labels are equal by their layout alone
            alike = [name]
        is_grouped = len(alike) > 1 or part.items["group"].count()
        group = (
            f"{alike[0]} " + pl.Series(parts[alike[0]].units).cast(pl.String) if is_grouped else pl.lit(None, pl.String)
        )
        frame = part.items.select("text_a", "text_b", "gold", source_id=pl.col("item_id").cast(pl.String))
        frames.append(frame.with_columns(subset=pl.lit(name), group=group, details=pl.lit(details)))
    return Dataset(make_items("The mean", **pl.concat(frames).to_dict()))


def _pair_keys(dataset: Dataset) -> pl.Series:
    sides = pl.col("text_a", "text_b").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|</?strong>", "")
    return dataset.items.select(
        pl.concat_str(pl.min_horizontal(sides), pl.max_horizontal(sides), separator=" ")
    ).to_series()


def shared_pairs(dataset: Dataset, others: Sequence[Dataset]) -> Mask:
    """Its items that one of the others holds, in either order and whatever the case or spacing."""
    theirs = pl.concat([pl.Series([], dtype=pl.String), *map(_pair_keys, others)])
    return dataset.with_whole_questions(_pair_keys(dataset).is_in(theirs.implode()).to_numpy())


def unseen_pairs(parts: Mapping[str, Dataset], others: Sequence[Dataset]) -> Dataset:
    """The rated pairs of the parts that none of the others holds, each once. They keep their subsets."""
    if odd := [name for name, part in parts.items() if part.task or part.trees is not None]:
        raise IcdsError(f"Pairs can be taken only from sets of plain rated pairs, which {odd[0]} is not.")
    every = Dataset(pl.concat(part.items for part in parts.values()))
    kept = every.items.filter(~shared_pairs(every, others) & _pair_keys(every).is_first_distinct().to_numpy())
    lost, total = every.items.height - kept.height, every.items.height
    note = f"{lost:,} of {total:,} pairs are left out, as a test set holds them or they stand twice"
    return Dataset(make_items("What the test sets leave", **kept.drop("item_id").to_dict()), notes=[note])

"""A dataset: rated pairs of texts, with the trees that came with them, if any."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, Mask, renumbered
from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest, digest_of_list
from icds_core.datasets.targets import targets_of, without_marks
from icds_core.syntax.phrases import PHRASE_SHAPE, phrases_in

T = TypeVar("T")
POOLED = "all"
FEWEST_PAIRS = 3
# The tasks that an item can name in its `details`. A direction is a choice between the two orders of a pair.
CHANGE, RANKING, CHOICE, DIRECTION = "change", "ranking", "choice", "direction"

ITEM_COLUMNS = pl.Schema(
    {
        "item_id": pl.Int64(),  # the pair's place in its source, from 0, counting pairs that were left out
        "source_id": pl.String(),
        "text_a": pl.String(),
        "text_b": pl.String(),
        "subset": pl.String(),
        "group": pl.String(),  # pairs that are not independent, such as those of one definition
        "gold": pl.Float64(),
        "ratings": pl.List(pl.Float64),
        "raters": pl.List(pl.String),
        "word_a": pl.String(),  # the word that a text defines or is about
        "word_b": pl.String(),
        "details": pl.String(),  # JSON
    }
)


@dataclass(frozen=True)
class Dataset:
    items: pl.DataFrame
    trees: pl.DataFrame | None = None  # `text`, and a column of trees for each shape
    unscored: int = 0  # pairs of the source that have no gold score, or could not be built
    notes: list[str] = field(default_factory=list)  # what was left out or assumed
    uncertain_trees: int = 0  # texts whose dependency trees leave open which of two equal words is meant
    reading: str | None = None  # how its file was read, where the reader had to choose
    has_other_texts: bool = False  # than its file gives by default
    known_id: str | None = None  # saves hashing a stored dataset again
    known_pairs: Ints | None = field(default=None, compare=False)  # and numbering its texts
    _derived: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def derived(self, make: Callable[["Dataset"], T]) -> T:
        """What `make` gives for it, worked out once."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast("T", self._derived[make])

    @cached_property
    def id(self) -> str:
        """A hash of the content, whatever file format it came in."""
        if self.known_id:
            return self.known_id
        frames = [self.items] if self.trees is None else [self.items, self.trees]
        used = [column for frame in frames for column in frame if column.null_count() < len(column)]
        return digest({column.name: _digest_of(column) for column in used}, self.unscored)[:16]

    @cached_property
    def binary(self) -> bool:
        return set(self.items["gold"].unique()) == {0.0, 1.0}

    @cached_property
    def roles(self) -> set[str] | None:
        """The roles that every phrase has; None where the texts are not given word by word."""
        if self.trees is None or PHRASE_SHAPE not in self.trees.columns:
            return None
        return set.intersection(*(set(phrase.roles) for phrase in phrases_in(self.trees)))

    @cached_property
    def has_raters(self) -> bool:
        return not self.items["ratings"].null_count()

    @cached_property
    def texts(self) -> pl.Series:
        """The distinct texts, in the order in which they first stand."""
        is_new = np.diff(np.maximum.accumulate(self.pairs.T.ravel()), prepend=-1) > 0
        return self._both_sides.filter(is_new)

    @property
    def _both_sides(self) -> pl.Series:
        return pl.concat([self.items["text_a"], self.items["text_b"]]).alias("text")

    @cached_property
    def targets(self) -> Ints | None:
        """For each of `texts`, the span of its target in `bare_texts`."""
        return targets_of(self.texts)

    @cached_property
    def bare_texts(self) -> pl.Series:
        """`texts` as an embedder gets them. Two that differ only in their target are then equal."""
        return self.texts if self.targets is None else without_marks(self.texts)

    @cached_property
    def task(self) -> str | None:
        """What the pairs of one group ask together, if anything."""
        return self._details.get("task")

    @cached_property
    def mean(self) -> str | None:
        """`plain` or `fisher`, if its score is the mean of those of its subsets, each of which is a dataset."""
        return self._details.get("mean")

    @cached_property
    def _details(self) -> dict[str, str]:
        return dict(json.loads(self.items["details"][0] or "{}"))

    @property
    def has_questions(self) -> bool:
        """Whether each group is a question, with one right pair."""
        return self.task in (CHOICE, DIRECTION)

    @cached_property
    def has_candidates(self) -> bool:
        """Whether each group holds one first text, with right and wrong partners for it."""
        groups = self.items["group"].n_unique()
        return self.binary and self.groups is not None and self.items.select("group", "text_a").n_unique() == groups

    def with_whole_questions(self, left_out: Mask) -> Mask:
        """A question that lacks a candidate would be an easier one, so it is left out whole."""
        return np.isin(self.units, self.units[left_out]) if self.has_questions else left_out

    @cached_property
    def pairs(self) -> Ints:
        """Each item's two places in `texts`: shape (items, 2)."""
        if self.known_pairs is not None:
            return self.known_pairs
        rows = self._both_sides.to_frame().with_row_index("row")
        first = rows.select(pl.col("row").min().over("text")).to_series().to_numpy()
        return np.stack(np.split(renumbered(first, len(first))[1], 2), axis=1)

    @cached_property
    def subsets(self) -> dict[str, Ints]:
        """The items of the whole dataset, under `POOLED`, and of each named subset."""
        named = self.items.with_row_index("row").drop_nulls("subset").group_by("subset", maintain_order=True)
        parts = {name: np.array(rows) for name, rows in named.agg("row").iter_rows()}
        return {POOLED: np.arange(self.items.height), **parts}

    @cached_property
    def units(self) -> Ints:
        """The number of what each item is resampled with: its group, or else itself."""
        if self.items["group"].null_count() == self.items.height:
            return np.arange(self.items.height)
        alone = pl.when(pl.col("group").is_null()).then(pl.int_range(pl.len()))
        return (
            self.items.select(pl.struct("group", alone=alone).rank("dense")).to_series().to_numpy().astype(np.int64) - 1
        )

    @cached_property
    def groups(self) -> Ints | None:
        group = self.items["group"]
        return None if group.null_count() else group.rank("dense").to_numpy().astype(np.int64) - 1


def _digest_of(column: pl.Series) -> str:
    return digest_of_list(part.to_series().to_list() for part in column.to_frame().iter_slices(2_000))


def make_items(where: str, **columns: Any) -> pl.DataFrame:
    """An items table from the columns that a source has; the others are null."""
    count = len(columns["gold"])
    if count < FEWEST_PAIRS:
        raise IcdsError(f"{where} has {count} scored pairs; a score needs at least {FEWEST_PAIRS}.")
    columns.setdefault("item_id", range(count))
    items = pl.DataFrame(
        pl.Series(name, columns[name], dtype)
        if columns.get(name) is not None
        else pl.repeat(None, count, dtype=dtype, eager=True).alias(name)
        for name, dtype in ITEM_COLUMNS.items()
    )
    if (items["subset"] == POOLED).any():
        raise IcdsError(f"{where} has a subset called '{POOLED}', the name of the pooled figure. Rename it.")
    return items

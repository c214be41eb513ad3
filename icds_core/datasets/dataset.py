"""A dataset: its table of items, what follows from that, and the datasets that are made from others."""

import json
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, TypeVar, cast

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, Mask, renumber
from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.store import digest, digest_of_list
from icds_core.syntax.phrases import PHRASE_SHAPE, Phrase, phrase_table, phrases_in
from icds_core.syntax.texts import IDIOM
from icds_core.syntax.trees import SHAPES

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

_OPEN, _CLOSE = "<strong>", "</strong>"
MARKED = re.compile(f"{_OPEN}(.+?){_CLOSE}")
_CHUNK = re.compile(rf"(?:{MARKED.pattern}|\S)+")  # what spaces part, with a marked target in one piece


def _targets_of(texts: pl.Series) -> Ints | None:
    """Each target's span in its text without the tags; None unless every text has just one."""
    counts = (some.str.count_matches(tag, literal=True) for some in (texts[:1], texts) for tag in (_OPEN, _CLOSE))
    if not all((each == 1).all() for each in counts):
        return None
    spans = np.array([(text.index(_OPEN), text.index(_CLOSE) - len(_OPEN)) for text in texts], np.int64)
    return spans if (spans[:, 0] < spans[:, 1]).all() else None


def _marks_note(texts: pl.Series) -> str | None:
    """Tags that mark no targets may be a text's own HTML, and so they stay in it."""
    if not (tagged := int(texts.str.contains_any([_OPEN, _CLOSE]).sum())) or _targets_of(texts) is not None:
        return None
    odd = next(text for text in texts if _targets_of(pl.Series([text])) is None)
    return f"the {_OPEN} tags in {plural(tagged, 'text')} stay there, as {excerpt(odd)} marks no single target"


@dataclass(frozen=True, kw_only=True)
class Remarks:
    """What a reader says of its source, beside the items."""

    unscored: int = 0  # pairs of the source that have no gold score, or could not be built
    notes: list[str] = field(default_factory=list)  # what was left out or assumed
    uncertain_trees: int = 0  # texts whose dependency trees leave open which of two equal words is meant
    reading: str | None = None  # how its file was read, where the reader had to choose
    has_other_texts: bool = False  # than its file gives by default
    odd_score: float | None = None  # one that may be a grade, or stand for no score

    @property
    def remarks(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Remarks)}


@dataclass(frozen=True)
class Dataset(Remarks):
    items: pl.DataFrame
    trees: pl.DataFrame | None = None  # `text`, and a column of trees for each shape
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
        return self.both_sides.filter(is_new)

    @property
    def both_sides(self) -> pl.Series:
        return pl.concat([self.items["text_a"], self.items["text_b"]]).alias("text")

    @cached_property
    def targets(self) -> Ints | None:
        """For each of `texts`, the span of its target in `bare_texts`."""
        return _targets_of(self.texts)

    @cached_property
    def bare_texts(self) -> pl.Series:
        """`texts` as an embedder gets them. Two that differ only in their target are then equal."""
        return self.texts if self.targets is None else self.texts.str.replace_all(f"{_OPEN}|{_CLOSE}", "")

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
        texts, first = self.both_sides, np.arange(2 * self.items.height)
        hashes = texts.hash()  # they rule most texts out in a tenth of the time
        in_order = hashes.sort()
        may_repeat = hashes.is_in(in_order.filter(in_order == in_order.shift()).unique().implode())
        rows = texts.to_frame().with_row_index("row").filter(may_repeat)
        first[rows["row"]] = rows.select(pl.col("row").min().over("text")).to_series()
        return np.stack(np.split(renumber(first, len(first))[1], 2), axis=1)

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
        ranks = self.items.select(pl.struct("group", alone=alone).rank("dense")).to_series()
        return ranks.to_numpy().astype(np.int64) - 1

    @cached_property
    def groups(self) -> Ints | None:
        return None if self.items["group"].null_count() else self.units


def _digest_of(column: pl.Series) -> str:
    return digest_of_list(part.to_series().to_list() for part in column.to_frame().iter_slices(2_000))


def make_items(where: str, **columns: Any) -> pl.DataFrame:
    """An items table from the columns that a source has; the others are null. A string stands in every row."""
    count = len(columns["gold"])
    if count < FEWEST_PAIRS:
        raise IcdsError(f"{where} has {count} scored pairs; a score needs at least {FEWEST_PAIRS}.")
    columns.setdefault("item_id", range(count))
    items = pl.DataFrame(
        pl.repeat(given, count, dtype=dtype, eager=True).alias(name)
        if isinstance(given := columns.get(name), str | None)
        else pl.Series(name, given, dtype)
        for name, dtype in ITEM_COLUMNS.items()
    )
    if (items["subset"] == POOLED).any():
        raise IcdsError(f"{where} has a subset called '{POOLED}', the name of the pooled figure. Rename it.")
    return items


def items_of(where: str, names: Sequence[str], rows: Sequence[Sequence[object]], **others: Any) -> pl.DataFrame:
    """`make_items` for a source that gives a row at a time."""
    return make_items(where, **{name: [row[at] for row in rows] for at, name in enumerate(names)}, **others)


@dataclass(frozen=True)
class DatasetFacts(Remarks):
    id: str
    pairs: int
    texts: int  # distinct ones
    task: str | None
    roles: list[str] | None
    has_groups: bool
    has_targets: bool
    has_candidates: bool
    marks: str | None  # a note on marked targets

    @classmethod
    def of(cls, dataset: Dataset) -> "DatasetFacts":
        return cls(
            id=dataset.id,
            pairs=dataset.items.height,
            texts=len(dataset.texts),
            task=dataset.task,
            roles=None if dataset.roles is None else sorted(dataset.roles),
            has_groups=dataset.groups is not None,
            has_targets=dataset.targets is not None,
            has_candidates=dataset.has_candidates,
            marks=_marks_note(dataset.both_sides),
            **dataset.remarks,
        )


def _order(text: str, count: int) -> list[int]:
    """Stored scores rest on this order. Only `random()` is promised to be the same in every release of Python."""
    chance = random.Random(MARKED.sub(r"\1", text))
    return sorted(range(count), key=lambda _: chance.random())


def _shuffle(text: str) -> str:
    chunks = [found[0] for found in _CHUNK.finditer(text)]
    return " ".join(chunks[at] for at in _order(text, len(chunks)))


def with_phrases(dataset: Dataset, phrases: Mapping[str, Phrase]) -> Dataset:
    """One in the place of each text."""
    texts = pl.col("text_a", "text_b").replace_strict({text: each.text for text, each in phrases.items()})
    return Dataset(dataset.items.with_columns(texts), phrase_table(dict.fromkeys(phrases.values())))


def with_shuffled_words(dataset: Dataset) -> Dataset:
    """Trees and roles that came with the texts keep their shape, and other words take the places in them."""
    trees, texts = dataset.trees, {text: _shuffle(text) for text in dataset.texts}
    if trees is not None and PHRASE_SHAPE in trees.columns:
        phrases = {
            each.text: Phrase(tuple(each.words[at] for at in _order(each.text, len(each.words))), each.roles)
            for each in phrases_in(trees)
        }
        return with_phrases(dataset, phrases)
    if trees is not None:
        trees = pl.DataFrame([_shuffle_row(row) for row in trees.to_dicts()], trees.schema)
    return Dataset(dataset.items.with_columns(pl.col("text_a", "text_b").replace_strict(texts)), trees)


def _shuffle_row(row: dict[str, Any]) -> dict[str, Any]:
    spans = [found.span() for found in _CHUNK.finditer(row["text"])]
    order, moves = _order(row["text"], len(spans)), np.zeros(max(len(spans), 1), np.int64)
    for at, start in zip(order, accumulate((spans[at][1] - spans[at][0] + 1 for at in order), initial=0), strict=False):
        moves[at] = start - spans[at][0]
    shuffled: dict[str, Any] = row | {"text": _shuffle(row["text"])}
    for shape in (shape for shape in SHAPES if shape in row):
        tree = row[shape]
        moved = moves[np.maximum(np.searchsorted([start for start, _ in spans], tree["starts"], "right") - 1, 0)]
        places = np.argsort(tree["starts"] + moved, kind="stable").tolist()
        shuffled[shape] = tree | {end: (tree[end] + moved)[places].tolist() for end in ("starts", "ends")}
        shuffled[shape] |= {name: [tree[name][at] for at in places] for name in ("words", "wanted") if name in tree}
        if shape == "dependency_l2r":
            shuffled |= {name: [row[name][at] for at in places] for name in ("lemmas", "tags") if name in row}
    return shuffled


def as_mean(parts: Mapping[str, Dataset], mean: Literal["plain", "fisher"]) -> Dataset:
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
    if dataset.task == IDIOM:  # one list has `grass root`, and one `grass roots`
        sides = sides.str.strip_suffix("s")
    keys = pl.concat_str(pl.min_horizontal(sides), pl.max_horizontal(sides), separator=" ")
    return dataset.items.select(keys).to_series()


def shared_pairs(dataset: Dataset, others: Sequence[Dataset]) -> Mask:
    """Its items that one of the others holds, in either order and whatever the case or spacing."""
    theirs = pl.concat([pl.Series([], dtype=pl.String), *map(_pair_keys, others)])
    return dataset.with_whole_questions(_pair_keys(dataset).is_in(theirs.implode()).to_numpy())


def unseen(parts: Mapping[str, Dataset], others: Sequence[Dataset]) -> Dataset:
    """The rated pairs of the parts that none of the others holds, each once. They keep their subsets."""
    if odd := [name for name, part in parts.items() if part.task not in (None, IDIOM) or part.trees is not None]:
        raise IcdsError(f"Pairs can be taken only from sets of plain rated pairs, which {odd[0]} is not.")
    every = Dataset(pl.concat(part.items for part in parts.values()))
    kept = every.items.filter(~shared_pairs(every, others) & _pair_keys(every).is_first_distinct().to_numpy())
    lost, total = every.items.height - kept.height, every.items.height
    note = f"{lost:,} of {total:,} pairs are left out, as a test set holds them or they stand twice"
    return Dataset(make_items("What the test sets leave", **kept.drop("item_id").to_dict()), notes=[note])

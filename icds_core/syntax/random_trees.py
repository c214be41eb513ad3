"""Random trees over a text's words. The same words always get the same tree."""

import random
from collections.abc import Callable, Sequence
from operator import itemgetter

import polars as pl

from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, dependency_codes


def with_random_trees(table: pl.DataFrame) -> pl.DataFrame:
    """Of a table of parses. The words keep their order and their labels."""
    for shape in (shape for shape in SHAPES[1:] if shape in table.columns):
        codes = [_codes(words, shape) for words in table[shape].struct.field("words").to_list()]
        table = table.with_columns(pl.col(shape).struct.with_fields(pl.Series("codes", codes, pl.List(pl.Int32))))
    return table


def with_random_relations(table: pl.DataFrame) -> pl.DataFrame:
    """Each text's relations change places. A word's relation tells its role even where its head is wrong."""
    if "relations" not in table.columns:
        return table
    shuffled = []
    for text, relations in table.select("dependency_l2r", "relations").iter_rows():
        chance = random.Random(" ".join(["relations", *text["words"]])).random
        shuffled.append(
            [relation for _, relation in sorted(((chance(), each) for each in relations), key=itemgetter(0))]
        )
    return table.with_columns(pl.Series("relations", shuffled, pl.List(pl.String)))


def _codes(words: Sequence[str], shape: str) -> list[int]:
    if len(words) < 2:
        return [OPEN, *range(len(words)), CLOSE]
    chance = random.Random(" ".join(words)).random
    if shape == "constituency":
        return _brackets(len(words), chance)
    order, heads = sorted(range(len(words)), key=lambda _: chance()), [-1] * len(words)
    for placed, word in enumerate(order[1:], 1):  # each hangs from one of those that were drawn before it
        heads[word] = order[int(chance() * placed)]
    return [OPEN, *dependency_codes(heads, head_first=shape == "dependency_l2r"), CLOSE]


def _brackets(count: int, chance: Callable[[], float]) -> list[int]:
    """Two neighbours are joined at a time."""
    parts = [[word] for word in range(count)]
    while len(parts) > 1:
        at = int(chance() * (len(parts) - 1))
        parts[at : at + 2] = [[OPEN, *parts[at], *parts[at + 1], CLOSE]]
    return parts[0]

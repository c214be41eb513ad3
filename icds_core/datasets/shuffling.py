"""A dataset with the words of each text in a random order. A text always gets the same one.

Raise the measurements' STAGE_VERSION with any change to that order.
"""

import random
import re
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from icds_core.datasets.dataset import Dataset
from icds_core.datasets.targets import MARKED
from icds_core.syntax.phrases import PHRASE_SHAPE, Phrase, phrase_table, phrases_in
from icds_core.syntax.trees import SHAPES

_CHUNK = re.compile(rf"(?:{MARKED.pattern}|\S)+")  # what spaces part, with a marked target in one piece


def _order(text: str, count: int) -> list[int]:
    """Only `random()` is promised to give the same numbers in every release of Python."""
    chance = random.Random(MARKED.sub(r"\1", text))
    return sorted(range(count), key=lambda _: chance.random())


def _shuffled(text: str) -> str:
    chunks = [found[0] for found in _CHUNK.finditer(text)]
    return " ".join(chunks[at] for at in _order(text, len(chunks)))


def with_shuffled_words(dataset: Dataset) -> Dataset:
    """Trees and roles that came with the texts keep their shape, and other words take the places in them."""
    trees, texts = dataset.trees, {text: _shuffled(text) for text in dataset.texts}
    if trees is not None and PHRASE_SHAPE in trees.columns:
        phrases = {
            each.text: Phrase(tuple(each.words[at] for at in _order(each.text, len(each.words))), each.roles)
            for each in phrases_in(trees)
        }
        trees, texts = phrase_table(phrases.values()), {text: each.text for text, each in phrases.items()}
    elif trees is not None:
        trees = pl.DataFrame([_shuffled_row(row) for row in trees.to_dicts()], trees.schema)
    return Dataset(dataset.items.with_columns(pl.col("text_a", "text_b").replace_strict(texts)), trees)


def _shuffled_row(row: dict[str, Any]) -> dict[str, Any]:
    spans = [found.span() for found in _CHUNK.finditer(row["text"])]
    order, moves = _order(row["text"], len(spans)), np.zeros(max(len(spans), 1), np.int64)
    for at, start in zip(order, accumulate((spans[at][1] - spans[at][0] + 1 for at in order), initial=0), strict=False):
        moves[at] = start - spans[at][0]
    shuffled: dict[str, Any] = row | {"text": _shuffled(row["text"])}
    for shape in (shape for shape in SHAPES if shape in row):
        tree = row[shape]
        moved = moves[np.maximum(np.searchsorted([start for start, _ in spans], tree["starts"], "right") - 1, 0)]
        places = np.argsort(tree["starts"] + moved, kind="stable").tolist()
        shuffled[shape] = tree | {end: (tree[end] + moved)[places].tolist() for end in ("starts", "ends")}
        shuffled[shape]["words"] = [tree["words"][at] for at in places]
        if shape == "dependency_l2r":
            shuffled |= {name: [row[name][at] for at in places] for name in ("lemmas", "tags") if name in row}
    return shuffled

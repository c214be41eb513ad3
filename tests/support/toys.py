"""Small made-up vectors and pairs. The ratings are model-labelled, and mean nothing."""

import json
from pathlib import Path

import numpy as np

import icds_core

WORDS = ["the", "old", "cat", "chased", "a", "mouse", "dog", "sleeps", "owl", "hunts", "tea", "is", "cold", "."]
VECTORS = dict(zip(WORDS, np.random.RandomState(0).normal(size=(len(WORDS), 6)).round(3), strict=True))
PAIRS = [
    ("The old cat chased a mouse.", "A cat chased the mouse.", 4.5),
    ("The dog sleeps.", "The old owl hunts.", 1.5),
    ("The tea is cold.", "A cat sleeps.", 0.25),
    ("A mouse hunts.", "The owl hunts a mouse.", 3.0),
    ("The cat is old.", "The dog is old.", 3.5),
]


def write_vectors(name, vectors):
    lines = [" ".join([word, *map(str, vector)]) for word, vector in vectors.items()]
    Path(name).write_text("\n".join(lines) + "\n", "utf-8")


def write_pairs(name, rows, header=("text_a", "text_b", "gold")):
    Path(name).write_text("".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]), "utf-8")


def write_suite(name, **settings):
    Path(name).write_text(json.dumps(settings, default=str, ensure_ascii=False), "utf-8")
    return name


def pooled(dataset, metric="pearson", **settings):
    """The rows of one metric over the whole dataset."""
    return icds_core.score(dataset, **settings).filter(subset="all", metric=metric).to_dicts()

"""A made-up study, large enough for statistics: its ratings are the sum's cosine with noise."""

from pathlib import Path

import numpy as np

import icds_core
from tests.support import toys

# A name that would run as a formula, as markup or as SQL wherever it is not kept as text.
ODD_NAME = "=1+1 <img src=x onerror=alert(1)></script> $a_b$ 50% & {c} \\d | ' λ #"
AXES = {"composition": ["sum", "inf", "avg"], "similarity": ["cosine", "dot"], "direction": ["l2r", "r2l"]}


def write_pairs(name, seed, count=90):
    random, rows = np.random.RandomState(seed), []
    for at in range(count):
        texts = [random.choice(toys.WORDS[:-1], 4) for _ in "ab"]
        a, b = (sum(toys.VECTORS[word] for word in text) for text in texts)
        gold = a @ b / np.linalg.norm(a) / np.linalg.norm(b) + random.normal(0, 0.2)
        rows.append((*map(" ".join, texts), round(gold, 3), "xy"[at % 2]))
    toys.write_pairs(name, rows, ("text_a", "text_b", "gold", "subset"))


def run(out="results", **settings):
    """In the working folder."""
    toys.write_vectors("vectors.txt", toys.VECTORS)
    toys.write_vectors("narrow.txt", {word: vector[:2] for word, vector in toys.VECTORS.items() if word != "owl"})
    for seed, name in enumerate(("dev.tsv", "test.tsv")):
        if not Path(name).exists():
            write_pairs(name, seed)
    embedders = ["vectors.txt", {"name": "narrow.txt", "label": ODD_NAME}]
    return icds_core.score(["dev.tsv", "test.tsv"], embedder=embedders, language="en", out=out, **AXES | settings)

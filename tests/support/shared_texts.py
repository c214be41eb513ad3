"""A made-up dataset in which each of 40 texts stands in six pairs. Its ratings are random, and mean nothing."""

import numpy as np

from tests.support import toys


def write(name="shared.tsv"):
    random = np.random.RandomState(0)
    texts, worth = [" ".join(random.choice(toys.WORDS[:-1], 3)) for _ in range(40)], random.normal(size=40)
    pairs = random.permutation(np.tile(np.arange(40), 6)).reshape(-1, 2)
    rows = [(texts[a], texts[b], round(worth[a] + worth[b], 2), "xy"[at % 2]) for at, (a, b) in enumerate(pairs)]
    toys.write_pairs(name, rows, ("text_a", "text_b", "gold", "subset"))
    toys.write_vectors("vectors.txt", toys.VECTORS)


TABLE = {"name": "vectors.txt", "lowercase": True, "compounds": "cut"}  # as the stored folder has it
SETTINGS = {"embedder": TABLE, "composition": "sum", "similarity": ["cosine", "icm"], "language": "en"}

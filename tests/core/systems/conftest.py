from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

from tests.support import released, toys
from tests.support.manual import plugin_examples

TABLE = {"embedder": "vectors.txt"}
FIT = {"fit_on": "words.txt"}
SYSTEMS = {
    "table": TABLE | {"direction": "r2l", "similarity": {"name": "icm", "beta": 1.5}},
    "pickled table": {"embedder": {"name": "vectors.kv", "stopwords": "stop.txt"}, "composition": "product"},
    "whitened": TABLE | {"preset": "whitened", "transform": {"name": "whiten", "alpha": 1, "p": "counts.txt"} | FIT},
    "sif": TABLE | {"transform": {"name": "usif", "components": 2} | FIT, "similarity": "euclidean"},
    "tree": TABLE | {"parser": "mine.py:chain", "structure": "dependency", "composition": "mine.py:product"},
    "labels": TABLE | {"parser": "spacy", "composition": {"name": "mine.py:by_role", "arguments": {"subject": 3}}},
    "plug-ins": {
        "embedder": {"name": "mine.py:Table", "arguments": {"file": "vectors.npz"}, "lowercase": True},
        "transform": {"name": "mine.py:LessMedian"} | FIT,
        "similarity": "mine.py:overlap",
    },
    "sentence encoder": {"embedder": "dense-model"},
    "transformer": {"embedder": {"name": "dense-model", "layer": 1, "words": "mean"}, "composition": "joint"},
    "words alone": {"embedder": {"name": "dense-model", "words": "alone"}, "composition": "mean"},
    "overlap": {"embedder": "overlap"},
    "tfidf": {"embedder": {"name": "tfidf", "documents": "words.txt"}},
    "explicit": {"embedder": "explicit", "corpus": "counts.csv", "parser": "spacy"},
    "dense": {"embedder": {"name": "dense", "vectors": "vectors.txt"}, "corpus": "counts.csv", "parser": "spacy"},
}


@pytest.fixture
def files(toy):
    """All that the systems name, but for the models."""
    Path("mine.py").write_text("\n\n".join(plugin_examples()))
    Path("words.txt").write_text("".join(f"{text}\n" for pair in toys.PAIRS for text in pair[:2]))
    Path("counts.txt").write_text("".join(f"{word} {2 + n}\n" for n, word in enumerate(toys.WORDS)))
    Path("counts.csv").write_text(released.COUNTS.replace("vole", "mouse").replace("see", "chase"))
    Path("stop.txt").write_text("the\n")
    np.savez("vectors.npz", **toys.VECTORS)
    (table := KeyedVectors(6)).add_vectors(list(toys.VECTORS), list(toys.VECTORS.values()))
    table.save("vectors.kv")


@pytest.fixture(params=SYSTEMS)
def settings(request, files):
    chosen = SYSTEMS[request.param]
    if "spacy" in str(chosen):
        request.getfixturevalue("spacy_model")
    if "dense-model" in str(chosen):
        Path("dense-model").symlink_to(request.getfixturevalue("tiny_models")["dense"])
    return chosen

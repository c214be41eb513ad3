import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.embedders.baselines import BagEncoder
from tests.support import reference, toys
from tests.support.commands import table

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]
PAIRS = [("the cat saw The dog", "a dog", 1), ("owl", "owl owl", 3), ("tea", "the mouse", 2), ("a cat", "a dog", 0)]


def predictions(**settings):
    icds_core.score("pairs.tsv", out="results", **settings)
    return table("predictions")["prediction"].to_list()


@pytest.mark.parametrize("characters", [10, 10_000])
def test_overlap_is_the_cosine_of_two_sets_of_words(characters, monkeypatch, cli):
    monkeypatch.setattr(BagEncoder, "characters_per_batch", characters)
    toys.write_pairs("pairs.tsv", PAIRS)
    assert predictions(embedder="overlap") == pytest.approx([1 / math.sqrt(8), 1, 0, 0.5])
    assert "cosine = 0.5000" in cli("explain", "overlap", "--item", 3)


def test_tfidf_takes_its_weights_from_the_declared_sentences():
    toys.write_pairs("pairs.tsv", PAIRS)
    Path("text.txt").write_text("The cat saw the dog. The owl sat.\na dog\n")
    holding = {"the": 2, "dog": 2, "cat": 1, "saw": 1, "owl": 1, "a": 1}

    def vector(text):
        counts = Counter(text.lower().split())
        return [counts[word] * (1 + math.log(4 / (1 + holding.get(word, 0)))) for word in [*holding, "tea", "mouse"]]

    expected = [reference.cosine(vector(a), vector(b)) for a, b, _ in PAIRS]
    assert predictions(embedder={"name": "tfidf", "documents": "text.txt"}) == pytest.approx(expected)


def test_the_product_keeps_its_direction_where_it_would_underflow():
    vectors = {"a": np.array([0.01, -0.0101, 0.0099]), "b": np.array([1.0, 2, 3])}
    toys.write_vectors("vectors.txt", vectors)
    toys.write_pairs("pairs.tsv", [("a zzz b", "b", 1), ("a " * 401, "a " * 61, 2), ("zzz", "b", 3)])
    a, b = vectors.values()
    expected = [reference.cosine(a * b, b), reference.cosine((100 * a) ** 401, (100 * a) ** 61), 0]
    assert predictions(embedder="vectors.txt", composition="product") == pytest.approx(expected, abs=1e-4)

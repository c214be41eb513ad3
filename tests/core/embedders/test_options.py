import json
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import toys

TABLE = {"the": [1, 0], "cat": [0, 2], "Cat": [0, 8], ".": [4, 4]}


@pytest.mark.parametrize(
    ("options", "composition", "expected"),
    [
        ({}, "sum", [5, 12]),
        ({"lowercase": True}, "sum", [5, 6]),
        ({"lowercase": False}, "sum", [4, 12]),
        ({"punctuation": "drop"}, "sum", [1, 8]),
        ({"stopwords": "stop.txt"}, "sum", [4, 12]),
        ({}, "mean", [5 / 3, 4]),
        ({"unknown": "zero"}, "mean", [5 / 4, 3]),
    ],
)
def test_options_of_a_static_table(options, composition, expected):
    toys.write_vectors("table.txt", TABLE)
    Path("stop.txt").write_bytes(b"\xef\xbb\xbfTHE\r\nof\r\n")
    found = icds_core.compose("The Cat purrs.", embedder={"name": "table.txt", **options}, composition=composition)
    assert found == pytest.approx(expected)


def test_coverage_is_counted_over_distinct_texts_and_options_are_recorded():
    toys.write_vectors("table.txt", TABLE)
    toys.write_pairs("pairs.tsv", [("The cat purrs.", "the", 1), ("The cat purrs.", "owls hoot", 2), ("cat", "the", 3)])
    (row,) = toys.pooled("pairs.tsv", embedder={"name": "table.txt", "punctuation": "drop"})
    counts = [row[name] for name in ("n_tokens", "n_unknown_tokens", "n_filtered_tokens", "n_empty_pairs")]
    assert counts == [8, 3, 1, 1]
    assert row["parser"] == "rules-1"
    assert json.loads(row["options"]) == {
        "lowercase": "auto",
        "compounds": "auto",
        "punctuation": "drop",
        "unknown": "skip",
        "empty_texts": "zero",
    }


def test_an_option_that_does_not_apply_is_refused(toy):
    with pytest.raises(IcdsError, match="is a table, which has no option `layer`"):
        icds_core.compose("cat", embedder={"name": "vectors.txt", "layer": 2})


OWN_EMBEDDER = """
import numpy as np

class Table:
    def __init__(self, file):
        self.rows = {word: np.array(rest, float) for word, *rest in map(str.split, open(file))}

    def __call__(self, texts):
        return [[self.rows.get(word.lower()) for word in text] for text in texts]

def short(texts):
    return [[np.ones(2)] for text in texts]
"""


@pytest.mark.parametrize("name", ["own_embedder.py:Table", "own_embedder:Table"])
def test_a_users_embedder_scores_like_the_table_that_it_wraps_and_follows_its_file(toy, name):
    Path("own_embedder.py").write_text(OWN_EMBEDDER)
    values = []
    for vectors in (toys.VECTORS, {word: np.abs(vector) for word, vector in toys.VECTORS.items() if word != "old"}):
        toys.write_vectors("vectors.txt", vectors)
        own, table = toys.pooled(
            "pairs.tsv", embedder=[{"name": name, "arguments": {"file": "vectors.txt"}}, "vectors.txt"]
        )
        assert (own["value"], own["n_unknown_tokens"]) == (table["value"], table["n_unknown_tokens"])
        values.append(own["value"])
    assert values[0] != values[1]


def test_a_users_embedder_that_drops_words_is_refused(toy):
    Path("own_embedder.py").write_text(OWN_EMBEDDER)
    with pytest.raises(IcdsError, match="an item for each word"):
        icds_core.score("pairs.tsv", embedder="own_embedder.py:short")


def test_a_stop_list_on_one_line_is_refused(toy):
    Path("stop.txt").write_text("the, a, of\n")
    with pytest.raises(IcdsError, match="one word on each line"):
        icds_core.compose("the cat", embedder={"name": "vectors.txt", "stopwords": "stop.txt"})

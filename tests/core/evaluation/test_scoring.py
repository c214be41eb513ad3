import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.evaluation import measuring, shards
from icds_core.systems.batch import parts_of
from tests.support import reference, toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")


def with_cosines(rows, header=("text_a", "text_b", "gold")):
    """Files in which each pair has the cosine given first in its row. None makes a pair with no known word."""
    vectors = {f"w{n}": [row[0], (1 - row[0] ** 2) ** 0.5] for n, row in enumerate(rows) if row[0] is not None}
    toys.write_vectors("vectors.txt", {"x": [2, 0], **vectors})
    toys.write_pairs("pairs.tsv", [("x", f"w{n}", *row[1:]) for n, row in enumerate(rows)], header)


def test_scores_per_subset_and_pooled_are_named_for_what_they_are():
    rows = zip([0.7, 0.8, 0.9, 0.1, 0.2, 0.3], range(6), "AAABBB", strict=True)
    with_cosines(list(rows), ("text_a", "text_b", "gold", "subset"))
    scores = icds_core.score("pairs.tsv", embedder="vectors.txt").filter(metric="spearman")
    assert dict(scores.select("subset", "value").rows()) == pytest.approx({"all": -0.5429, "A": 1, "B": 1}, abs=1e-4)


@pytest.mark.parametrize(("policy", "value", "n"), [("zero", -0.2, 4), ("drop", 1, 3)])
def test_a_pair_with_no_known_word(policy, value, n):
    with_cosines([(0.1, 1), (0.2, 2), (0.3, 3), (None, 4)])
    (row,) = toys.pooled("pairs.tsv", embedder={"name": "vectors.txt", "empty_texts": policy}, out="results")
    assert (row["value"], row["n"], row["n_empty_pairs"]) == (pytest.approx(value, abs=1e-6), n, 1)
    assert table("predictions").select("prediction", "empty").row(3) == (0 if policy == "zero" else None, True)


def test_no_nan_reaches_a_result(toy):
    toys.write_pairs("unknown.tsv", [("x", "y", 1), ("x", "z", 2), ("y", "z", 3)])
    toys.write_pairs("long.tsv", [*toys.PAIRS, ("cat dog " * 100, "cat", 2)])
    settings = {"composition": {"lambda": 100, "mu": 0}, "similarity": ["cosine", "dot", "euclidean", "icm"]}
    scores = icds_core.score(["unknown.tsv", "long.tsv"], embedder="vectors.txt", out="results", **settings)
    assert set(scores.select("dataset", "value", "null_reason").rows()) == {
        ("unknown.tsv", None, "constant predictions"),
        ("long.tsv", None, "1 predictions overflow single precision"),
    }
    assert not table("predictions")["prediction"].is_nan().any()
    assert not scores["beta"].is_nan().any()


def test_similarities_of_two_vectors():
    a, b = np.array([3.0, 0]), np.array([3.0, 4])
    expected = {"cosine": 0.6, "dot": 9, "euclidean": -4}
    assert {name: icds_core.compare(a, b, similarity=name) for name in expected} == pytest.approx(expected)
    assert [icds_core.compare(a, b, similarity={"name": "icm", "beta": beta}) for beta in (1, 1.5, 2)] == [9, -3.5, -16]
    assert icds_core.compare(a, 0 * b) == 0


def test_half_precision_vectors_are_compared_in_more():
    found = [icds_core.compare(np.array([1, 0], np.float16), np.array([1, y], np.float16)) for y in (0.01, 0.02)]
    assert found == pytest.approx([0.99995, 0.99980], abs=1e-6)


def test_beta_is_estimated_over_each_subset_or_group_and_recorded(toy):
    rows = [(a, b, gold + n, name, f"g{name}") for n, name in enumerate("AB") for a, b, gold in toys.PAIRS[n * 2 :][:3]]
    toys.write_pairs("parts.tsv", rows, ("text_a", "text_b", "gold", "subset", "group"))
    betas = ["estimated", "per_group", 2.5]
    similarities = [{"name": "icm", "beta": beta} for beta in betas]
    scores = icds_core.score("parts.tsv", embedder="vectors.txt", similarity=similarities, out="results").filter(
        metric="pearson"
    )
    a, b = (np.array([icds_core.compose(row[side], embedder="vectors.txt") for row in rows], float) for side in (0, 1))
    total, dot = (a**2 + b**2).sum(axis=1), (a * b).sum(axis=1)
    parts = {"all": slice(6), "A": slice(3), "B": slice(3, 6)}
    estimated, per_group, fixed = scores.partition_by("config_id")
    assert dict(estimated.select("subset", "beta").rows()) == pytest.approx(
        {name: total[part].sum() / (total - dot)[part].sum() for name, part in parts.items()}
    )
    pooled, grouped = (table("predictions").filter(config_id=own["config_id"][0]) for own in (estimated, per_group))
    assert pooled["prediction"].mean() == pytest.approx(0, abs=1e-5)
    assert grouped["prediction"][:3].mean() == pytest.approx(0, abs=1e-5)
    assert pooled["subset_prediction"].to_list() == pytest.approx(grouped["prediction"].to_list())
    assert (fixed["beta"][0], fixed["note"][0].split("; ")[0]) == (2.5, "β is outside (1, 2)")
    assert [json.loads(own["options"][0])["beta"] for own in (estimated, per_group, fixed)] == [*betas[:2], "fixed"]


@pytest.mark.parametrize("spill", [False, True])
@pytest.mark.parametrize("repeated_side", [0, 1])
def test_predictions_do_not_depend_on_shards_batches_or_memory(toy, monkeypatch, repeated_side, spill):
    random = np.random.RandomState(0)
    texts = [list(map(str, random.choice(toys.WORDS[:-1], random.randint(1, 6)))) for _ in range(40)]
    pairs = [(texts[random.randint(8)], texts[random.randint(40)])[:: 1 - 2 * repeated_side] for _ in range(90)]
    toys.write_pairs("many.tsv", [(" ".join(a), " ".join(b), n) for n, (a, b) in enumerate(pairs)])
    Path("mine.py").write_text("def lopsided(a, b):\n    return a[0] - 2 * b[1]\n")
    monkeypatch.setattr(shards, "MOST_HELD_TEXTS", 3)
    monkeypatch.setattr(shards, "MOST_TEXTS", 10)
    monkeypatch.setattr(measuring, "MEMORY_PER_JOB_BYTES", 0 if spill else 2**20)
    monkeypatch.setattr("icds_core.systems.pipeline.parts_of", lambda texts, numbers, _: parts_of(texts, numbers, 30))
    rows = toys.pooled("many.tsv", embedder="vectors.txt", similarity=["icm", "mine.py:lopsided"], out="results")
    a, b = (np.array([reference.fold(pair[side], toys.VECTORS, "inf") for pair in pairs]) for side in (0, 1))
    total, dot = (a**2 + b**2).sum(axis=1), (a * b).sum(axis=1)
    expected = [total - total.sum() / (total - dot).sum() * (total - dot), a[:, 0] - 2 * b[:, 1]]
    for row, values in zip(rows, expected, strict=True):
        found = table("predictions").filter(pl.col("config_id") == row["config_id"])["prediction"]
        assert found.to_list() == pytest.approx(values, abs=1e-4)

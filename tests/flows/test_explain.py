import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import toys
from tests.support.commands import table
from tests.support.corpora import counts_table


def scored(dataset="pairs.tsv", **settings):
    return icds_core.score(dataset, out="results", **settings)["config_id"][0]


def prediction(config, item):
    return table("predictions").filter(config_id=config, item_id=item)["prediction"][0]


@pytest.mark.parametrize("direction", ["l2r", "r2l"])
def test_every_node_shows_the_information_content_of_its_own_words(toy, cli, direction):
    toys.write_pairs("pairs.tsv", [("The cat chased unicorns owl.", "A dog sleeps", 1), *toys.PAIRS])
    embedder = {"name": "vectors.txt", "punctuation": "drop"}
    config = scored(embedder=embedder, direction=direction, similarity="icm")
    shown = cli("explain", config[:8], "--item", 0)
    assert "Unknown: unicorns\n  Filtered out: .\n" in shown
    nodes = re.findall(r"(?m)^[ │├└]*\[?([\w ]+?)\]?  IC (\S+)$", shown)
    inner = {"l2r": "The cat chased", "r2l": "cat chased owl"}[direction]
    assert [words for words, _ in nodes[:1]] == ["The cat chased owl"]
    assert (len(nodes), inner in dict(nodes)) == (7 + 5, True)
    for words, content in nodes:
        vector = icds_core.compose(words, embedder=embedder, direction=direction)
        assert float(content) == pytest.approx(vector @ vector, rel=1e-3)
    assert float(shown.split()[-1]) == pytest.approx(prediction(config, 0), abs=2e-4)


@pytest.mark.parametrize(("model", "composition"), [("bert", "inf"), ("dense", "model")])
def test_a_transformers_pieces_and_its_own_pooling(toy, cli, tiny_models, model, composition):
    config = scored(embedder=tiny_models[model], composition=composition)
    shown = cli("explain", config, "--item", 1)
    assert "Tokens: " in shown
    assert ("there is no tree" in shown) == (composition == "model")
    assert float(shown.split()[-1]) == pytest.approx(prediction(config, 1), abs=2e-4)


def test_a_preference_models_cosine_is_traced_to_shared_contexts(cli):
    counts_table().write_parquet("counts.parquet")
    rows = [
        ("coach", "run", "team", "lead", 6),
        ("athlete", "run", "race", "lead", 2),
        ("coach", "train", "club", "run", 3),
    ]
    toys.write_pairs("phrases.tsv", rows, ("subject", "verb", "object", "landmark", "score"))
    config = scored(
        "phrases.tsv",
        embedder={"name": "explicit-2021", "association": "count"},
        corpus="counts.parquet",
        readout="head",
    )
    shown = cli("explain", config, "--item", 0)
    assert "run (verb): IC 20 alone, 148 in context (l2r)" in shown
    parts = re.findall(r"/NOUN \(([\d.]+)\)", shown)
    assert sum(map(float, parts)) == pytest.approx(prediction(config, 0), abs=2e-3)


def test_a_changed_model_or_an_unknown_item_is_refused(toy, cli):
    config = scored(embedder="vectors.txt")
    with pytest.raises(IcdsError, match="has no item 99"):
        cli("explain", config, "--item", 99)
    Path("vectors.txt").write_text("cat 1 2\ndog 2 1\n")
    with pytest.raises(IcdsError, match="has changed or is not at hand"):
        cli("explain", config, "--item", 0)


def test_the_pairs_on_which_two_configurations_disagree_most(study, cli):
    a, b = table("scores").filter(embedder="vectors.txt", composition="sum")["config_id"].unique(maintain_order=True)
    with pytest.raises(IcdsError, match=r"Choose one with --dataset: dev\.tsv, test\.tsv"):
        cli("explain", a, b)
    ranks = [
        table("predictions").filter(config_id=each, dataset="test.tsv").select(pl.col("prediction").rank())
        for each in (a, b)
    ]
    gaps = np.abs(ranks[0].to_numpy() - ranks[1].to_numpy())[:, 0]
    listed = re.findall(r"(?m)^ *(\d+) .*%", cli("explain", a, b, "--dataset", "test.tsv", "--top", 3))
    assert gaps[list(map(int, listed))].tolist() == sorted(gaps, reverse=True)[:3]

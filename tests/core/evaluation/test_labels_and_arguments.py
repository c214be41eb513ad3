"""Sweeping a plug-in's arguments, and naming systems for tables."""

from pathlib import Path

import pytest

import icds_core
from icds_core.migrations import open_results
from icds_core.results.filters import with_labels
from icds_core.results.labels import setup_label
from tests.support import toys

pytestmark = pytest.mark.usefixtures("toy", "no_report")
PLAIN = {"embedder": "vectors.txt", "language": "en"}


@pytest.fixture(autouse=True)
def _plugins():
    Path("mine.py").write_text(
        "def blend(a, b, k=1, how='add', weights=(1, 1), **others):\n"
        "    return weights[0] * a + k * weights[1] * (b if how == 'add' else -b)\n"
        "def embed(texts, k):\n"
        "    return [[[len(word), k, ord(word[0])] for word in text] for text in texts]\n"
    )


def blend(**arguments):
    return {"name": "mine.py:blend", "arguments": arguments}


def values(composition):
    return {row["config_id"]: row["value"] for row in toys.pooled("pairs.tsv", composition=composition, **PLAIN)}


def labels():
    return sorted(map(setup_label, with_labels(open_results("results").scores()).filter("is_main").to_dicts()))


def test_a_sweep_of_arguments_gives_the_systems_that_are_written_out():
    expected = values([blend(k=k, how=how) for k in (2, 3) for how in ("add", "subtract")])
    assert len(set(expected.values())) == 4
    assert values(blend(k=[2, 3], how=["add", "subtract"])) == expected
    assert values(blend(k={"from": 2, "to": 3}, how=["add", "subtract"])) == expected


def test_a_list_in_a_list_and_other_mappings_are_values():
    (nested,) = values(blend(weights=[[1, 2]], none=[], way={"from": "en", "to": "es"})).values()
    assert [nested] == list(values(blend(k=2)).values())


def test_a_stored_list_is_not_swept_again():
    (row,) = toys.pooled("pairs.tsv", composition=blend(weights=[[1, 2]]), out="results", **PLAIN)
    assert icds_core.best().config_id == row["config_id"]
    assert [each["value"] for each in toys.pooled("pairs.tsv", config=row["config_id"])] == [row["value"]]


def test_an_embedders_arguments_are_swept_under_its_label():
    rows = toys.pooled("pairs.tsv", embedder={"name": "mine.py:embed", "label": "E", "arguments": {"k": [1, 50]}})
    assert [row["embedder"] for row in rows] == ["E k=1", "E k=50"]
    assert rows[0]["value"] != rows[1]["value"]


def test_a_sweep_too_large_is_refused_before_it_is_laid_out():
    wide = {"from": 1, "to": 1000}
    with pytest.raises(icds_core.IcdsError, match="1,000,000,000 cells"):
        values(blend(a=wide, b=wide, c=wide))


def test_a_label_names_a_part_and_changes_no_id():
    plain = values([blend(k=[2, 3]), "max"])
    named = [blend(k=[2, 3]) | {"label": "Mine"}, {"name": "max", "label": "Peak"}]
    rows = toys.pooled(
        "pairs.tsv", composition=named, similarity={"name": "cosine", "label": "cos"}, out="results", **PLAIN
    )
    assert {row["config_id"]: row["value"] for row in rows} == plain
    assert labels() == [
        "vectors.txt · Mine k=2 · sequence · l2r · cos",
        "vectors.txt · Mine k=3 · sequence · l2r · cos",
        "vectors.txt · Peak · cos",
    ]
    assert icds_core.Encoder.from_results("results", "composition=Peak").config_id == rows[2]["config_id"]


def test_a_label_names_a_system_but_not_its_controls_and_never_joins_two(cli):
    icds_core.score("pairs.tsv", composition="inf", label="Ours", controls="shuffled", out="results", **PLAIN)
    assert labels() == ["Ours", "vectors.txt control=shuffled · inf · sequence · l2r · cosine"]
    icds_core.score("pairs.tsv", composition="avg", label="Ours", out="results", **PLAIN)
    icds_core.score("pairs.tsv", composition=["sum", {"name": "max", "label": "sum"}], out="results", **PLAIN)
    assert len(set(labels())) == 5
    assert labels()[:2] == ["Ours avg", "Ours inf"]
    assert "Theirs scores" in cli("score", "pairs.tsv", "--embedder", "vectors.txt", "--label", "Theirs")

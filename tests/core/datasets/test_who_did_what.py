"""The generated set that needs structure."""

import re

import numpy as np
import polars as pl
import pytest

import icds_core
from tests.support import toys


def test_the_two_answers_have_the_same_words_and_the_right_one_keeps_the_agent():
    items = icds_core.load_dataset("who-did-what")
    assert dict(items["subset"].value_counts().rows()) == dict.fromkeys(["fronted", "passive", "adjectives"], 100)
    for question in items.partition_by("group"):
        (text, right), (_, wrong) = question.sort("gold", descending=True).select("text_a", "text_b").rows()
        assert sorted(right.split()) == sorted(wrong.split())
        agent = text.partition("ed the ")[0].rpartition(" ")[0]
        place = f"by {agent} " if " was " in right else f"day {agent} "
        assert place in right
        assert place not in wrong


@pytest.mark.usefixtures("no_report")
def test_a_bag_of_words_guesses_and_roles_knows_with_no_parser():
    words = sorted(set(" ".join(icds_core.load_dataset("who-did-what")["text_b"]).split()))
    toys.write_vectors(
        "vectors.txt", dict(zip(words, np.random.default_rng(0).normal(size=(len(words), 100)), strict=True))
    )
    roles = {"name": "roles", "negation": "negators"}
    scores = icds_core.score("who-did-what", embedder="vectors.txt", composition=["sum", roles]).filter("is_main")
    assert scores.filter(composition="sum")["value"].to_list() == [0.5] * 4
    assert scores.filter(pl.col("composition") == "roles")["value"].min() > 0.95


@pytest.mark.usefixtures("toy", "no_report", "spacy_model")
def test_a_system_keeps_one_row_and_one_label_where_a_set_brings_its_trees(cli):
    words = {*" ".join(icds_core.load_dataset("who-did-what")["text_b"]).split(), *toys.WORDS}
    toys.write_vectors(
        "vectors.txt", dict(zip(sorted(words), np.random.default_rng(0).normal(size=(len(words), 9)), strict=True))
    )
    common = {"embedder": "vectors.txt", "language": "en", "out": "results"}
    sets, parsed = ["pairs.tsv", "who-did-what"], {"structure": "dependency", "parser": "spacy"}
    icds_core.score(sets, composition="inf", label="Ours", **parsed, **common)
    scores = icds_core.score(sets, composition=["avg", "ind"], **parsed, **common)
    shown = cli("results", "--pivot", "dataset")
    rows = [line for line in shown.splitlines() if len(re.findall(r"\d\.\d{3}", line)) == 2]
    assert len(rows) == 3
    assert sum(bool(re.match(r"Ours +-?\d", row)) for row in rows) == 1
    assert "On who-did-what, the set's own trees replace the parser." in shown
    assert "parser=spacy" in repr(icds_core.best(scores))

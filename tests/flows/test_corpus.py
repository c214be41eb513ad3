import json
import re
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest

from tests.support import toys
from tests.support.commands import icds, table
from tests.support.corpora import counts_table


@pytest.mark.operations
def test_from_a_real_dump_to_scores_through_prefect_and_ray(spacy_model, prefect_url):
    command = ("corpus", "build", "wikipedia-tiny", "--parser", "spacy", "--words", "12k", "--out", "wiki")
    first = icds(*command)
    record = json.loads(Path("wiki/corpus.json").read_text())
    assert 12_000 <= record["words"] == pl.read_parquet("wiki/articles.parquet")["words"].sum() < 30_000
    counts = pl.read_parquet("wiki/counts.parquet")
    assert counts["count"].sum() == record["dependencies"] > record["words"] / 3
    assert {"nsubj", "obj", "amod", "obl:in", "nmod:of"} < set(counts["relation"])
    assert re.search(r"99 +redirects", first.stdout)
    assert "Starting Ray" in first.stderr

    common = counts.filter(relation="amod").sort("count", descending=True, maintain_order=True).head(9)
    phrases = common.select("dependent", "head").rows()
    toys.write_pairs(
        "phrases.tsv",
        [(*a, *b, place) for place, (a, b) in enumerate(pairwise(phrases))],
        ("adjective", "noun", "adjective2", "noun2", "score"),
    )
    toys.write_suite("suite.yaml", datasets=["phrases.tsv"], embedders=["explicit-2021", "dense"], language="en")
    shown = icds("run", "suite.yaml", "--corpus", "wiki").stdout
    assert f"dense [wiki, {record['words']:,} words]" in shown
    assert table("scores").filter(metric="harmonic_mean")["value"].is_not_null().to_list() == [True, True]


def test_bad_input_is_refused_before_any_server_starts():
    Path("corpus.txt").write_text("Owls hunt.\n")
    for options, cause in [
        (["--words", "many"], "'many' is not a number of words"),
        (["--parser", "rules-1"], "stanza or spacy"),
    ]:
        failed = icds("corpus", "build", "corpus.txt", *options, fails=True)
        assert cause in failed.stderr
        assert "Prefect" not in failed.stderr


def test_the_commands_that_show_what_was_learnt():
    counts_table().write_parquet("counts.parquet")
    model = ("--corpus", "counts.parquet", "--embedder", "{name: explicit-2021, association: count}")
    expects = icds("corpus", "expects", "run", "obj", *model).stdout
    assert re.search(r"race/NOUN +3 +[\d.]+ +0.5000\nteam/NOUN +1 ", expects)
    assert re.search(rf"obj of run/VERB +{4 / 21**0.5:.3f}", expects)

    composed = icds("corpus", "compose", "coach run team", "run", *model).stdout
    assert re.search(rf"has nsubj athlete/NOUN +{3 / 20**0.5:.3f} +has obj team/NOUN +{12 / 148**0.5:.3f}", composed)
    assert re.search(r"lead +0.224 +train +0.697", composed)

    icds("corpus", "export", "run", "coach/NOUN", "--relation", "nsubj", *model)
    exported = pl.read_parquet("preferences.parquet")
    assert {
        (row[0], row[1]): row[2] for row in exported.select("word", "context_word", "value").rows()
    } == pytest.approx(
        {("run", "run"): 4, ("run", "lead"): 1}
        | {("coach", word): value for word, value in {"coach": 3, "manager": 1, "team": 3, "club": 1}.items()}
    )
    assert "would be lost" in icds("corpus", "export", "run", *model, "--out", "counts.parquet", fails=True).stderr
    assert "do not have 'eats'" in icds("corpus", "expects", "eats", "obj", *model, fails=True).stderr

"""The answer across datasets, and its winner as an encoder."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata

import icds_core
from flows.cli.summary import print_outcome
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import make_suite
from icds_core.run import evaluate
from tests.support import toys

COMPOSITIONS = ["sum", "max", "inf", "avg"]
SETTINGS = {"embedder": "vectors.txt", "composition": COMPOSITIONS, "language": "en"}
SETS = ["a.tsv", "b.tsv", "c.tsv", "d.tsv"]


@pytest.fixture(autouse=True)
def _sets(toy, no_report):
    """`max` gives the gold scores of three sets, and `sum` those of c.tsv."""
    chance = np.random.default_rng(0)
    for name, composition in zip(SETS, ("max", "max", "sum", "max"), strict=True):
        a, b = ([" ".join(chance.choice(toys.WORDS[:-1], 5)) for _ in range(60)] for _ in "ab")
        gold = icds_core.Encoder(embedder="vectors.txt", composition=composition).similarity_pairwise(a, b)
        toys.write_pairs(name, zip(a, b, gold, strict=True))


def answer(**settings):
    settings = {"datasets": SETS, "embedders": "vectors.txt", "compositions": COMPOSITIONS, "language": "en"} | settings
    return evaluate(make_suite("mine", settings), load_catalog(), Executor(), out=None).answer()


def test_the_winner_has_the_best_mean_rank_and_its_losses_are_named():
    scores = icds_core.score(SETS, **SETTINGS).filter("is_main").pivot("dataset", index="composition", values="value")
    ranks = dict(zip(scores["composition"], rankdata(-scores[SETS].to_numpy(), axis=0).mean(axis=1), strict=True))
    assert min(ranks, key=ranks.get) == "max"
    table = answer()
    assert f"is vectors.txt · max, with a mean rank of {ranks['max']:.1f} among the 4 that" in table.lead[0]
    gap = 1 - scores.filter(composition="max")["c.tsv"].item()
    assert table.lead[-1].endswith(f"the best of 4 compositions is max. It loses most to sum on c.tsv, by {gap:.3f}.")
    _, a, b, c, _ = table.texts()
    assert (a[2], a[4:], b[4:]) == ("1.000", ["", ""], ["", ""])
    assert c[2:] == [f"{1 - gap:.3f}", "1.000", "vectors.txt · sum", "1.000"]


def test_a_choice_on_development_data_goes_before_the_mean_rank():
    table = answer(choose_on="c.tsv")
    assert table.lead[0] == "The system chosen on c.tsv is vectors.txt · sum."
    assert [row[0] for row in table.rows] == ["a.tsv", "b.tsv", "d.tsv"]
    assert "composition=sum" in repr(icds_core.best(icds_core.score(SETS, choose_on="c.tsv", **SETTINGS)))


def test_only_systems_that_were_scored_on_every_set_take_part():
    grids = [{"compositions": ["sum", "avg"]}, {"compositions": "max", "datasets": SETS[:2]}]
    table = answer(datasets=SETS[:3], grids=grids)
    assert "vectors.txt · sum, with a mean rank of 1.0 among the 2 that" in table.lead[0]
    assert [row[4] for row in table.rows] == ["vectors.txt · max", "vectors.txt · max", None]
    assert answer(grids=[{"compositions": "sum", "datasets": SETS[2]}, grids[1]]) is None
    assert answer(datasets=SETS[0]) is None


def test_a_control_never_wins_but_is_named_where_it_does_as_well():
    pairs = pl.read_csv("a.tsv", separator="\t").rows()
    toys.write_pairs("a.tsv", [(a, b, len({*a.split()} & {*b.split()})) for a, b, _ in pairs])
    table = answer(datasets=SETS[:2], controls="overlap")
    assert "The best system is vectors.txt" in table.lead[0]
    assert table.lead[1] == "A control does as well on a.tsv."


def test_best_encodes_as_the_winner_scored():
    scores = icds_core.score(SETS, out="results", **SETTINGS)
    texts, expected = ["the old cat", "a dog sleeps"], icds_core.Encoder(embedder="vectors.txt", composition="max")
    for encoder in (icds_core.best(scores), icds_core.best(), icds_core.best(Path("results"))):
        assert encoder.config_id == expected.config_id
        assert np.array_equal(encoder.encode(texts), expected.encode(texts))
    assert "composition=sum" in repr(icds_core.best(scores, dataset="c.tsv"))
    icds_core.score("c.tsv", out="results", **SETTINGS | {"composition": "avg"})
    assert "composition=avg" in repr(icds_core.best())  # of the latest run
    assert "composition=max" in repr(icds_core.best(dataset="a.tsv"))


def test_best_says_why_there_is_none():
    apart = [
        icds_core.score(name, **SETTINGS | {"composition": each})
        for name, each in zip(SETS, ("sum", "max"), strict=False)
    ]
    with pytest.raises(icds_core.IcdsError, match=r"on each of a\.tsv, b\.tsv\. Name one as `dataset`"):
        icds_core.best(pl.concat(apart))
    with pytest.raises(icds_core.IcdsError, match="lacks the column `run_id`"):
        icds_core.best(apart[0].select("value"))


def test_the_short_answer_keeps_to_80_columns_with_a_long_path(capsys):
    suite = make_suite("mine", {"datasets": SETS, "embedders": "vectors.txt", "compositions": COMPOSITIONS})
    out = Path("a folder with a long name " * 8)
    print_outcome(evaluate(suite, load_catalog(), Executor(), out=out), out, top=5, subsets=False, in_full=False)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], max(map(len, lines))) == ("Across 4 datasets", 80)
    assert len(lines) < 25
    assert "".join(lines).endswith(f"{out}/report.html")


def test_of_several_that_were_chosen_none_is_called_the_one(cli):
    embedders = ["vectors.txt", {"name": "vectors.txt", "label": "other", "stopwords": True}]
    assert answer(embedders=embedders, choose_on="c.tsv").lead[0].startswith("Of 2 systems that were chosen")
    icds_core.score(SETS, out="results", controls="overlap", **SETTINGS)
    said = " ".join(cli("results", "--best-per", "composition", "--choose-on", "c.tsv").split())
    assert "the highest of those chosen on development data" in said

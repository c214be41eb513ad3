"""Means over datasets."""

import json

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import study as made_up
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")

MEAN = {"name": "mean", "of": ["dev.tsv", "test.tsv"], "label": "both"}


@pytest.fixture(autouse=True)
def _files(toy):
    made_up.write_pairs("dev.tsv", 0, 60)
    made_up.write_pairs("test.tsv", 1, 150)


def by_dataset(dataset, metric="pearson", **settings):
    return {row["dataset"]: row for row in toys.pooled(dataset, metric, embedder="vectors.txt", **settings)}


def width(row):
    return row["ci_high"] - row["ci_low"]


@pytest.mark.parametrize("metric", ["pearson", "spearman", "harmonic_mean"])
def test_each_dataset_counts_alike_with_the_very_score_that_it_has_alone(metric):
    *parts, mean = by_dataset(MEAN | {"metric": metric}, metric, similarity="icm").values()
    assert mean["value"] == pytest.approx(np.mean([part["value"] for part in parts]), abs=1e-12)
    assert (mean["n"], mean["config_id"]) == (210, parts[0]["config_id"])
    assert width(mean) == pytest.approx(np.hypot(*map(width, parts)) / 2, rel=0.15)
    fisher = by_dataset(MEAN | {"metric": metric, "fisher": True}, metric, similarity="icm")["both"]
    assert fisher["value"] == pytest.approx(np.tanh(np.arctanh([part["value"] for part in parts]).mean()))


def test_neither_a_copy_nor_a_translation_narrows_the_interval():
    rows = icds_core.load_dataset("test.tsv").select("text_a", "text_b", "gold").rows()
    toys.write_pairs("copy.tsv", rows[::-1])
    toys.write_pairs("translation.tsv", [(a.upper(), b.upper(), gold) for a, b, gold in rows])
    for other in ("copy.tsv", "translation.tsv"):
        found = by_dataset(MEAN | {"of": ["test.tsv", other]})
        assert width(found["both"]) == pytest.approx(width(found["test.tsv"]), rel=0.12)


def test_it_is_tested_like_any_score_and_so_is_a_mean_taken_afterwards(cli):
    icds_core.score(MEAN | {"fisher": True}, embedder="vectors.txt", composition=["sum", "max"], out="results")
    tests = json.loads(cli("compare", "composition=sum", "composition=max", "--average", "--format", "json"))
    stored, afterwards = (next(each for each in tests if each["dataset"] == name) for name in ("both", "Fisher mean"))
    assert stored["differs"] and stored["ci_low"] > 0
    for name in ("n", "difference", "ci_low", "p"):
        assert afterwards[name] == pytest.approx(stored[name])
    with pytest.raises(IcdsError, match=r"both is a mean. Choose one of its datasets: dev.tsv, test.tsv"):
        cli("explain", "composition=sum", "--dataset", "both", "--item", 0)
    assert "IC(a)" in cli("explain", "composition=sum", "--dataset", "test.tsv", "--item", 0)
    assert icds_core.Encoder.from_results("results", "composition=sum").encode(["a cat"]).shape == (1, 6)


def test_a_changed_dataset_changes_the_mean_and_a_null_score_leaves_it_null():
    before = by_dataset(MEAN)["both"]["value"]
    made_up.write_pairs("dev.tsv", 5, 60)
    assert by_dataset(MEAN)["both"]["value"] != before
    toys.write_pairs("dev.tsv", [(a, b, 1) for a, b, _ in toys.PAIRS])
    assert by_dataset(MEAN)["both"]["null_reason"] == "dev.tsv: constant gold"


def test_a_mean_leaves_the_tables_with_the_old_version_of_its_dataset(caplog):
    by_dataset(MEAN, out="results")
    by_dataset("dev.tsv", out="results")
    assert "both" in table("scores")["dataset"]
    made_up.write_pairs("dev.tsv", 5, 60)
    by_dataset("dev.tsv", out="results")
    assert all("both" not in table(name)["dataset"] for name in ("scores", "items", "predictions"))
    assert "both: the dataset dev.tsv changed" in caplog.text


def test_it_can_be_chosen_on_for_other_datasets_than_its_own(cli):
    rows = toys.pooled(
        [MEAN, "pairs.tsv"], embedder="vectors.txt", composition=["max", "sum"], choose_on="both", out="results"
    )
    assert [(row["dataset"], row["composition"]) for row in rows if row["selection"]] == [("pairs.tsv", "sum")]
    (shown,) = json.loads(cli("results", "--choose-on", "both", "--format", "json"))
    assert (shown["dataset"], shown["composition"]) == ("pairs.tsv", "sum")


def test_what_makes_no_mean_is_refused():
    toys.write_pairs("labels.tsv", [(a, b, int(gold > 2)) for a, b, gold in toys.PAIRS])
    for options, message in (
        ({"of": ["dev.tsv", "labels.tsv"]}, "needs a `metric`.*pearson on dev.tsv, roc_auc on labels.tsv"),
        ({"of": ["dev.tsv", "dev.tsv"]}, "named twice"),
        ({"of": ["dev.tsv"]}, "two or more"),
        ({"metric": "spearmen"}, "Did you mean 'spearman'"),
    ):
        with pytest.raises(IcdsError, match=message):
            by_dataset(MEAN | options)


def test_a_datasets_main_metric_leads_its_rows(cli):
    icds_core.score("dev.tsv", embedder="overlap", out="results")
    scores = icds_core.score({"name": "dev.tsv", "metric": "spearman"}, embedder="vectors.txt", out="results")
    assert scores.group_by("subset").agg(pl.first("metric"))["metric"].to_list() == ["spearman"] * 3
    assert "Spearman" in cli("results")

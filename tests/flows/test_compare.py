import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.stats.intervals import holm, williams
from tests.support import study as made_up
from tests.support import toys
from tests.support.commands import snapshot, table
from tests.support.study import ODD_NAME

pytestmark = pytest.mark.usefixtures("study")

SUM = "embedder=vectors.txt,composition=sum,similarity=cosine"
AVG = "embedder=vectors.txt,composition=avg,similarity=cosine,direction=l2r"


@pytest.fixture
def compared(cli):
    return lambda *arguments: json.loads(cli("compare", *arguments, "--resamples", "1000", "--format", "json"))


def predictions(config, dataset="test.tsv"):
    return table("predictions").filter(config_id=config, dataset=dataset).sort("item_id")


def test_williams_is_given_by_name_and_to_pearson_alone_and_all_are_corrected_together(compared, cli):
    rows = compared(SUM, AVG, "--metric", "pearson", "--metric", "spearman", "--test", "williams")
    assert [(row["metric"], row["test"]) for row in rows] == [("pearson", "williams"), ("spearman", "bootstrap")] * 2
    assert [row["p_holm"] for row in rows] == holm([row["p"] for row in rows])
    row = rows[2]
    a, b = (predictions(row[side]) for side in ("config_a", "config_b"))
    r = np.corrcoef([a["gold"], a["prediction"], b["prediction"]])
    assert (row["t"], row["p"]) == pytest.approx(williams(r[0, 1], r[0, 2], r[1, 2], 90))
    assert row["ci_low"] < row["difference"] == pytest.approx(r[0, 1] - r[0, 2])
    assert "A is better" in cli("compare", SUM, AVG)


def test_only_pairs_that_both_scored_count(compared):
    Path("few.txt").write_text("".join(f"{word} {at} 1 {at % 3}\n" for at, word in enumerate(toys.WORDS[:5])))
    icds_core.score("test.tsv", embedder={"name": "few.txt", "empty_texts": "drop"}, out="results")
    (row,) = compared(SUM, "few.txt")
    kept = predictions(row["config_b"])["prediction"].is_not_null()
    own = predictions(row["config_a"]).filter(kept)
    assert row["n"] == kept.sum() < 90
    assert row["value_a"] == pytest.approx(stats.pearsonr(own["gold"], own["prediction"]).statistic)


def test_identical_systems_are_called_so_and_count_once(compared, cli):
    random = np.random.RandomState(0)
    toys.write_pairs(
        "two.tsv", [(*(" ".join(random.choice(toys.WORDS[:-1], 2)) for _ in "ab"), at % 7) for at in range(60)]
    )
    icds_core.score("two.tsv", embedder="vectors.txt", composition=["sum", "inf", "avg", "max"], out="two")
    rows = compared(*(f"composition={name}" for name in ("sum", "inf", "avg", "max")), "--results", "two")
    assert [row["test"] for row in rows] == [
        "identical",
        "identical",
        "bootstrap",
        "identical",
        "bootstrap",
        "bootstrap",
    ]
    assert {(row["p"], row["differs"]) for row in rows if row["test"] == "identical"} == {(None, False)}
    assert rows[2]["p_holm"] == rows[2]["p"] == rows[5]["p_holm"]
    shown = cli("results", "--results", "two", "--where", "composition!=max", "--format", "markdown")
    assert shown.count("**") == 2 * 3


def test_a_test_names_the_unit_that_it_draws(compared):
    pl.read_csv("test.tsv", separator="\t").with_columns(group=pl.int_range(90) // 3).write_csv("grouped.csv")
    icds_core.score("grouped.csv", embedder="vectors.txt", composition=["sum", "avg"], out="grouped")
    (row,) = compared("composition=sum", "composition=avg", "--results", "grouped")
    assert (row["test"], row["unit"], row["widening"]) == ("bootstrap", "groups", None)


def test_a_fisher_mean_is_tested_on_the_predictions_that_its_subsets_rest_on(compared):
    icds_core.score("test.tsv", embedder="vectors.txt", composition="sum", similarity=["cosine", "icm"], out="icm")
    (row,) = compared("similarity=cosine", "similarity=icm", "--metric", "pearson_fisher_mean", "--results", "icm")
    stored = table("scores", "icm").filter(metric="pearson_fisher_mean")
    assert [row["value_a"], row["value_b"]] == pytest.approx(stored["value"].to_list())
    assert row["ci_low"] < row["difference"] < row["ci_high"]
    assert (row["p"] < 0.05) == (row["ci_low"] > 0 or row["ci_high"] < 0)


def test_different_versions_of_a_dataset_are_refused(compared):
    made_up.write_pairs("test.tsv", seed=9)
    made_up.run(out="other", composition="ind")
    arguments = (
        SUM,
        "embedder=vectors.txt,composition=ind,similarity=dot,direction=l2r",
        "--results",
        "results",
        "--results",
        "other",
    )
    with pytest.raises(IcdsError, match=r"results and other hold different versions of test\.tsv"):
        compared(*arguments)
    assert len(compared(*arguments, "--dataset", "dev.tsv")) == 1


def test_an_unclear_configuration_and_missing_predictions(compared):
    with pytest.raises(IcdsError, match="fits 10 configurations, which differ in composition"):
        compared(SUM, ODD_NAME)
    for file in Path("results/predictions").rglob("*.parquet"):
        file.unlink()
    with pytest.raises(IcdsError, match="predictions were not kept"):
        compared(SUM, AVG)


@pytest.mark.parametrize(
    "arguments", [["results", "--format", "latex", "--top", "2"], ["compare", SUM, AVG], ["report"]]
)
def test_reading_the_tables_loads_no_heavy_library(arguments):
    code = f"import sys; from flows.cli import app; app({arguments}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"ray", "prefect", "torch", "polars"} & set(loaded) == {"polars"}


def test_imported_predictions_are_scored_and_compared_like_ours(cli, compared):
    own = predictions(compared(SUM, AVG, "--dataset", "test.tsv")[0]["config_b"])
    Path("theirs.txt").write_text("".join(f"{value}\n" for value in own["prediction"]))
    cli("import", "test.tsv", "theirs.txt", "--name", "their system")
    columns = ("subset", "metric", "value", "ci_low", "ci_high", "n")
    theirs, ours = (
        table("scores").filter(dataset="test.tsv", **where).select(columns)
        for where in ({"embedder": "their system"}, {"config_id": own["config_id"][0]})
    )
    assert theirs.equals(ours)
    assert [row["test"] for row in compared("their system", AVG, SUM, "--against-first")] == ["identical", "bootstrap"]

    Path("theirs.txt").write_text("\n" + "".join(f"{-value}\n" for value in own["prediction"][1:]))
    assert "no prediction for 1 pair" in cli("import", "test.tsv", "theirs.txt", "--name", "their system")
    (row,) = table("scores").filter(embedder="their system", subset="all", metric="pearson").to_dicts()
    assert (row["n"], row["value"] < 0) == (89, True)


def test_one_name_for_two_systems_in_two_folders_is_never_taken_for_one(cli, compared, monkeypatch):
    monkeypatch.setattr("icds_core.run.try_report", lambda *_: None)
    for folder, seed in (("one", 1), ("two", 2)):
        values = np.random.RandomState(seed).normal(size=90).astype(str)
        values[seed] = ""
        Path("pred.txt").write_text("\n".join(values))
        cli("import", "test.tsv", "pred.txt", "--out", folder)
    both = ("--results", "one", "--results", "two")
    with pytest.raises(IcdsError, match="'pred' fits 2 configurations"):
        compared("pred", SUM, *both, "--results", "results")
    (row,) = compared("folder=one", "folder=two", *both)
    assert (row["n"], row["test"]) == (88, "bootstrap")
    assert all(text in cli("results", *both) for text in ("pred in one", "pred in two"))


def test_an_import_shows_what_it_read_and_a_shifted_one_leaves_the_scores(cli, caplog):
    def write(first):
        Path("theirs.csv").write_text("item_id,pred\n" + "".join(f"{at + first},{at % 7}\n" for at in range(90)))

    write(0)
    with caplog.at_level("INFO", "icds"):
        cli("import", "test.tsv", "theirs.csv")
    assert "read the column 'pred', matched by item_id. The first of 90 predictions is 0, for '" in caplog.text
    before = snapshot("results")
    write(1)
    with pytest.raises(IcdsError, match="runs from 1 to 90, and the dataset's from 0 to 89"):
        cli("import", "test.tsv", "theirs.csv")
    assert snapshot("results") == before


@pytest.mark.usefixtures("no_report")
def test_an_interval_that_is_clear_only_before_holms_correction_is_called_so(cli, compared):
    gold = table("items").filter(dataset="test.tsv")["gold"].to_numpy()
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(0, gold.std(), 90)
        Path(f"s{seed}.txt").write_text("\n".join(map(str, gold + noise * (1.5 if seed == 5 else 1))))
        cli("import", "test.tsv", f"s{seed}.txt", "--out", "six")
    arguments = [*(f"s{seed}" for seed in range(6)), "--results", "six"]
    doubtful = [row for row in compared(*arguments) if row["ci_low"] * row["ci_high"] > 0 and not row["differs"]]
    shown = cli("compare", *arguments, "--resamples", "1000", "--format", "markdown")
    assert shown.count("not clear after Holm") == len(doubtful) > 0

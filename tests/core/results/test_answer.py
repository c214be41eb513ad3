import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import make_suite
from icds_core.migrations import open_results
from icds_core.reports import ranking
from icds_core.reports.ranking import in_order
from icds_core.results.comparison import Comparer
from icds_core.results.filters import filter_scores, with_labels
from icds_core.results.tables import Evidence
from icds_core.run import evaluate
from icds_core.stats import bootstrap
from tests.support import toys
from tests.support.commands import table


def answer(**settings):
    settings = {"datasets": "test.tsv", "embedders": "vectors.txt", "language": "en"} | settings
    return evaluate(make_suite("mine", settings), load_catalog(), Executor(), out=Path("new"), report=False).answers[0]


@pytest.mark.usefixtures("study")
def test_a_changes_interval_is_that_of_the_median_difference_in_the_same_resamples():
    found = answer(compositions=["sum", "avg"], similarities=["euclidean", "dot", "icm"])
    change = next(each for each in found.ranking.changes if each.axis == "composition")
    rows = table("predictions", "new").join(table("scores", "new").unique("config_id"), "config_id").sort("item_id")
    differences, others = [], ("euclidean", "dot", "icm")
    for counts in np.hstack(list(bootstrap.draws(90, 1_000))).T:
        drawn = np.repeat(np.arange(90), counts)
        parts = rows.partition_by("composition", "similarity", as_dict=True)
        r = {
            key: np.corrcoef(part["gold"].to_numpy()[drawn], part["prediction"].to_numpy()[drawn])[0, 1]
            for key, part in parts.items()
        }
        differences.append(np.median([r["avg", each] - r["sum", each] for each in others]))
    assert (change.before, change.after, change.settings) == ("sum", "avg", 3)
    # Of 1,000 resamples of 90 pairs, the expanded percentile leaves out 21 at each end.
    assert (change.low, change.high) == pytest.approx(np.sort(differences)[[21, -22]], abs=1e-6)


def test_where_texts_are_shared_each_test_is_the_one_that_compare_makes(toy):
    chance = np.random.RandomState(0)
    texts = [" ".join(chance.choice(toys.WORDS, 4)) for _ in range(40)]
    toys.write_pairs("test.tsv", [(a, b, len({*a.split()} & {*b.split()})) for a, b in chance.choice(texts, (200, 2))])
    found = answer(compositions=["sum", "avg", "max", "inf"])
    rows = in_order(filter_scores(with_labels(open_results("new").scores()), []))
    comparer = Comparer(rows, "bootstrap", 1_000)
    for at, entrant in enumerate(found.ranking.entrants[1:], 1):
        test = comparer.compare(0, at)
        assert test.verdict.widening > 1
        assert entrant.behind == pytest.approx([test.difference, test.verdict.low, test.verdict.high])
    assert ranking.tested_ranking(rows, "bootstrap", Evidence()).entrants == found.ranking.entrants


@pytest.mark.usefixtures("study")
def test_the_same_predictions_are_one_system_and_a_control_is_never_the_best():
    found = answer(compositions=["mean", "sum", "max"], controls="overlap")
    first, *others = found.ranking.entrants
    assert [found.by_id[each]["composition"] for each in first.ids[:2]] == ["sum", "mean"]
    assert {each.mark for each in others} == {"worse"}
    said = " ".join(found.sentences())
    assert said.startswith("The best of 2 systems, controls aside, is vectors.txt · sum,")
    assert "above the best control, overlap" in said

    toys.write_vectors("noise.txt", dict(zip(toys.WORDS, np.random.RandomState(1).normal(size=(14, 1)), strict=True)))
    said = " ".join(answer(embedders="noise.txt", compositions=["sum", "max"], controls="overlap").sentences())
    assert re.search(r"best of 2 systems, controls aside, is noise.txt.* below the best control, overlap", said)


@pytest.mark.usefixtures("study")
def test_with_no_room_for_all_each_embedders_best_is_tested_and_the_rest_are_counted(monkeypatch):
    monkeypatch.setattr(ranking, "FEWEST_TESTED", 4)
    monkeypatch.setattr(ranking, "MOST_TESTED", 4)
    found = answer(embedders=["vectors.txt", "narrow.txt"], compositions=["sum", "inf", "avg", "ind", "joint"])
    tested = [found.leader(each)["embedder"] for each in found.ranking.entrants if each.mark]
    assert tested == ["vectors.txt"] * 3 + ["narrow.txt"]
    assert "Not tested against it: 6." in " ".join(found.sentences())
    assert all(each.low is None for each in found.ranking.changes)
    mixed = [replace(found.ranking.changes[0], low=-1, high=1), *found.ranking.changes[1:]]
    assert replace(found, ranking=replace(found.ranking, changes=mixed)).what_mattered() is None


@pytest.mark.usefixtures("study")
def test_the_terminal_gives_the_choice_first_in_eighty_columns(cli):
    axes = [
        f"--{axis}={value}"
        for axis, values in {
            "composition": ("sum", "inf", "avg"),
            "direction": ("l2r", "r2l"),
            "similarity": ("cosine", "icm"),
        }.items()
        for value in values
    ]
    long = "--embedder={name: vectors.txt, punctuation: drop, stopwords: true, lowercase: false}"
    printed = cli("score", "dev.tsv", "test.tsv", long, "--embedder=narrow.txt", *axes, "--choose-on=dev.tsv")
    assert printed.startswith("The choice\nEach configuration was chosen on dev.tsv, by Pearson.")
    assert max(map(len, printed.splitlines())) <= 80
    assert "subset x" not in printed
    assert "sum → inf" in printed or "sum → avg" in printed


@pytest.mark.usefixtures("study")
def test_pairs_come_with_their_lengths_depths_and_unknown_words():
    Path("trees.txt").write_text("(S (NP the (N old owl)) hunts)\n(S tea is cold)\n(S (NP a cat) sleeps)\n")
    texts = ["the old owl hunts", "tea is cold", "a cat sleeps"]
    toys.write_pairs("few.tsv", [(texts[0], texts[1], 1), (texts[1], texts[2], 2), (texts[2], texts[0], 4)])
    settings = {"embedder": "narrow.txt", "parser": "trees.txt", "structure": "constituency", "out": "new"}
    config = icds_core.score("few.tsv", **settings)["config_id"][0][:8]
    pairs = icds_core.load_pairs(config, results="new")
    assert pairs.select("id", "text_a", "words_a", "depth_a", "unknown_a", "unknown_b").rows() == [
        (config, texts[0], 4, 3, ["owl"], []),
        (config, texts[1], 3, 1, [], []),
        (config, texts[2], 3, 2, [], ["owl"]),
    ]
    assert pairs["prediction"].to_list() == table("predictions", "new")["prediction"].to_list()
    assert pairs["rank_error"].to_list() == pytest.approx(
        ((pairs["prediction"].rank() - pl.Series([1, 2, 3])) / 3).to_list()
    )
    two = icds_core.load_pairs(
        *(f"embedder=vectors.txt,composition=sum,similarity={each}" for each in ("cosine", "dot"))
    )
    assert (two.height, two["depth_a"].count(), set(two["words_b"])) == (4 * 90, 0, {4})


def test_a_transformers_pairs_have_words_and_any_system_can_have_a_parsers_depths(toy, tiny_models, spacy_model):
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("The ξ sleeps.", "Tea.", 1)])
    config = icds_core.score("pairs.tsv", embedder=tiny_models["dense"], out="results")["config_id"][0][:8]
    last = icds_core.load_pairs(config, parser="spacy").row(-1, named=True)
    assert (last["words_a"], last["unknown_a"], last["depth_b"]) == (4, ["ξ"], 1)


@pytest.mark.usefixtures("study")
def test_the_figure_to_report_is_the_chosen_systems_and_never_a_controls():
    toys.write_vectors("noise.txt", dict(zip(toys.WORDS, np.random.RandomState(1).normal(size=(14, 1)), strict=True)))
    settings = {"embedders": "noise.txt", "compositions": ["sum", "max"], "controls": "overlap", "choose_on": "dev.tsv"}
    found = answer(datasets=["test.tsv", "dev.tsv"], **settings)
    (chosen,) = (row for row in found.rows if row["selection"] and row["embedder"] == "noise.txt")
    assert found.rows[0]["embedder"] == "overlap"
    assert found.sentences()[0].startswith(
        f"The system chosen on dev.tsv is {found.name(chosen)}. Its Pearson {chosen['value']:.4f}"
    )
    assert re.match(r"That best system is [\d.]+ below the best control", found.sentences()[-1])


@pytest.mark.usefixtures("study")
def test_the_report_leads_with_the_figure_to_report_and_no_control_is_called_chosen(cli):
    axes = ["--embedder", "vectors.txt", "--composition", "sum", "--composition", "max", "--control", "overlap"]
    printed = cli("score", "dev.tsv", "test.tsv", *axes, "--choose-on", "dev.tsv", "--out", "new")
    assert printed.count("(chosen)") == 1
    assert re.findall(r"<h3>(\w+\.tsv): ", Path("new/report.html").read_text()) == ["test.tsv", "dev.tsv"]


@pytest.mark.usefixtures("study")
def test_the_answer_and_the_controls_table_give_one_interval_for_one_gap(cli):
    cli(
        "score", "test.tsv", "--embedder", "vectors.txt", "--composition", "max", "--control", "overlap", "--out", "new"
    )
    page = Path("new/report.html").read_text()
    (interval,) = re.findall(r"the difference lies in (\[.*?\])", page)
    assert f">{interval}</td>" in page.partition('<section id="controls">')[2]


@pytest.mark.usefixtures("study")
def test_a_perfect_system_with_gaps_has_no_rank_error_and_a_caption_claims_nothing_of_it(cli):
    gold = table("items").filter(dataset="test.tsv")["gold"]
    Path("theirs.txt").write_text("".join(f"{value**3}\n" if at % 5 != 1 else "\n" for at, value in enumerate(gold)))
    cli("import", "test.tsv", "theirs.txt")
    errors = icds_core.load_pairs("theirs")["rank_error"]
    assert (errors.null_count(), errors.abs().max()) == (18, 0)
    latex = cli("results", "--dataset", "test.tsv", "--format", "latex", "--no-marks")
    assert "that have such an option, and do not name it, a word is looked up as it is written" in latex


def test_a_control_is_not_called_the_best_where_no_system_has_a_score(toy):
    toys.write_vectors("none.txt", {"zebra": [1, 2], "yak": [2, 1]})
    assert (
        answer(datasets="pairs.tsv", embedders="none.txt", controls="overlap")
        .sentences()[0]
        .startswith("Only controls")
    )

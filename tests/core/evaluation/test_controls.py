"""Systems that cannot know the answer, and how the tables set them beside the others."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from wordfreq import zipf_frequency

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.datasets.dataset import Dataset, make_items, with_shuffled_words
from icds_core.syntax.phrases import Phrase, phrase_table, phrases_in, sentence_of
from icds_core.syntax.tokens import heads_in, parse_table, with_random_trees
from icds_core.syntax.trees import SHAPES, dependency_codes
from tests.support import study as made_up
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("toy")
PHRASE = Phrase(
    ("old", "cat", "chased", "grey", "mouse"), ("subject_adjective", "subject", "verb", "object_adjective", "object")
)


def predictions(row):
    return table("predictions").filter(config_id=row["config_id"], dataset=row["dataset"])["prediction"].to_list()


def control_of(row):
    return json.loads(row["options"]).get("control")


def test_length_and_frequency_are_compared_in_each_way_that_the_task_allows():
    rows = [("poodle", "dog", 3), ("the old cat.", "cat", 2), ("tea", "a zzqx", 1)]
    toys.write_pairs("mine.tsv", rows)
    found = toys.pooled({"name": "mine.tsv", "ordered": True}, embedder=["length", "frequency"], out="results")
    by_form = {(row["embedder"], row["similarity"]): predictions(row) for row in found}
    assert [by_form["length", form] for form in ("euclidean", "a_minus_b", "b_minus_a")] == [
        [0, -2, -1],
        [0, 2, -1],
        [0, -2, 1],
    ]
    assert by_form["frequency", "b_minus_a"][0] == pytest.approx(
        zipf_frequency("dog", "en") - zipf_frequency("poodle", "en")
    )
    assert [row["similarity"] for row in toys.pooled("mine.tsv", embedder="length")] == ["euclidean"]
    toys.write_pairs("choice.tsv", [("a", "b c", "d"), ("e f", "g h i", "j k")], ("anchor", "positive", "negative"))
    scores = {row["similarity"]: row["value"] for row in toys.pooled("choice.tsv", "accuracy", embedder="length")}
    assert scores == {"euclidean": 0, "b": 1, "minus_b": 0}


def test_shuffled_is_the_same_system_on_a_file_of_shuffled_texts(cli):
    made_up.write_pairs("mine.tsv", 0, 30)
    rows = toys.pooled(
        "mine.tsv", embedder="vectors.txt", composition=["sum", "inf"], controls="shuffled", out="results"
    )
    assert [(row["composition"], control_of(row)) for row in rows] == [
        ("sum", None),
        ("inf", None),
        ("inf", "shuffled"),
    ]
    items = icds_core.load_dataset("mine.tsv")
    shuffled = with_shuffled_words(Dataset(items)).items
    assert [sorted(text.split()) for text in shuffled["text_a"]] == [sorted(text.split()) for text in items["text_a"]]
    assert (shuffled["text_a"] != items["text_a"]).sum() > 20
    toys.write_pairs("shuffled.tsv", shuffled.select("text_a", "text_b", "gold").rows())
    (by_hand,) = toys.pooled("shuffled.tsv", embedder="vectors.txt", out="results")
    assert predictions(by_hand) == pytest.approx(predictions(rows[2]), abs=1e-6)
    told = cli("explain", "control=shuffled", "--item", 0)
    assert shuffled["text_a"][0] in told and "not the stored prediction" not in told
    with pytest.raises(IcdsError, match="is the control `shuffled`"):
        icds_core.Encoder.from_results("results", "control=shuffled")
    assert icds_core.Encoder.from_results("results", "composition=inf").config_id == rows[1]["config_id"]


def test_given_trees_and_roles_keep_their_shape_under_other_words():
    items = make_items("", text_a=[PHRASE.text] * 3, text_b=[PHRASE.text] * 3, gold=[1, 2, 3])
    by_roles = with_shuffled_words(Dataset(items, phrase_table([PHRASE])))
    (phrase,) = phrases_in(by_roles.trees)
    assert (phrase.roles, phrase.text) == (PHRASE.roles, by_roles.texts.item())
    assert phrase.words != PHRASE.words and sorted(phrase.words) == sorted(PHRASE.words)
    parses = parse_table([PHRASE.text], [[sentence_of(PHRASE)]], SHAPES)
    before, after = parses.row(0, named=True), with_shuffled_words(Dataset(items, parses)).trees.row(0, named=True)
    assert (after["text"], after["lemmas"], after["relations"]) == (phrase.text, [*phrase.words], before["relations"])
    for shape, tree in ((shape, after[shape]) for shape in SHAPES):
        assert [phrase.text[start:end] for start, end in zip(tree["starts"], tree["ends"], strict=True)] == tree[
            "words"
        ]
        assert (tree["words"], tree["codes"]) == ([*phrase.words], before[shape]["codes"])


def test_a_random_tree_is_a_tree_over_the_same_words_in_both_directions():
    parses = parse_table([PHRASE.text], [[sentence_of(PHRASE)]], SHAPES)
    before, after = parses.row(0, named=True), with_random_trees(parses).row(0, named=True)
    heads = heads_in(np.array(after["dependency_l2r"]["codes"]), 5).tolist()
    assert heads != sentence_of(PHRASE).heads
    assert after["dependency_r2l"]["codes"][1:-1] == dependency_codes(heads, head_first=False)
    assert [code for code in after["constituency"]["codes"] if code >= 0] == [0, 1, 2, 3, 4]
    assert after["constituency"] != before["constituency"] and after["sequence"] == before["sequence"]


def test_only_a_system_with_a_tree_gets_a_random_one_and_a_file_of_trees_cannot_be_shuffled(caplog):
    texts = [text for pair in toys.PAIRS for text in pair[:2]]
    Path("trees.txt").write_text("".join(f"(S {text.replace('.', ' .')})\n" for text in texts))
    settings = {
        "parser": "trees.txt",
        "structure": ["sequence", "constituency"],
        "controls": ["shuffled", "random-trees"],
    }
    rows = toys.pooled("pairs.tsv", embedder="vectors.txt", **settings, out="results")
    assert [(row["structure"], control_of(row)) for row in rows][1:] == [
        ("constituency", None),
        ("constituency", "random-trees"),
    ]
    assert predictions(rows[1]) != predictions(rows[2])
    assert "has no trees for shuffled words" in caplog.text


def test_the_run_the_results_and_the_report_say_where_the_system_does_not_beat_a_control(cli, monkeypatch):
    monkeypatch.setattr("flows.cli.summary.WIDTH", 200)  # so that a row is a line
    made_up.write_pairs("meaning.tsv", 0, 200)
    sizes = np.random.RandomState(0).randint(1, 9, (60, 2))
    toys.write_pairs("sizes.tsv", [("cat " * a, "tea old " * b, -abs(a - 2 * b)) for a, b in sizes])
    Path("length").write_text("a file that happens to have this name")
    printed = cli("score", "meaning.tsv", "sizes.tsv", "--embedder", "vectors.txt", "--controls", "--out", "results")
    meaning, lengths = printed.partition("beside the best control")[2].splitlines()[3:5]
    assert (
        lengths.split()[0] == "sizes.tsv" and " length · euclidean " in lengths and lengths.endswith("does not beat it")
    )
    assert "control=shuffled" in meaning and "beat it" in meaning  # the ratings are those of a sum
    assert "does not beat the best control on" in cli("results", "--embedder", "vectors.txt", "--format", "latex")
    assert "does not beat it" in Path("results/report.html").read_text()
    assert (
        cli("score", "meaning.tsv", "--embedder", "vectors.txt", "--composition", "sum", "--controls").count("beats it")
        == 1
    )


def test_each_system_is_tested_against_its_own_control_by_itself(cli):
    """The ratings are the cosines of `avg`, which depends much on order, over the first of the two tables."""
    made_up.write_pairs("mine.tsv", 0, 80)
    (row,) = toys.pooled("mine.tsv", embedder="vectors.txt", composition="avg", out="results")
    texts = table("items").select("text_a", "text_b").rows()
    toys.write_pairs("mine.tsv", [(*pair, gold) for pair, gold in zip(texts, predictions(row), strict=True)])
    toys.write_vectors(
        "other.txt", {word: np.random.RandomState(at).normal(size=2) for at, word in enumerate(toys.WORDS)}
    )
    settings = ["--embedder", "other.txt", "--composition", "avg", "--control", "shuffled"]
    lines = (
        cli("score", "mine.tsv", "--embedder", "vectors.txt", *settings).partition("on shuffled words")[2].splitlines()
    )
    assert [("vectors.txt" in line, line.endswith("*")) for line in lines[3:5]] == [(True, True), (False, False)]


def test_a_control_is_known_by_what_it_is_and_not_by_its_label(cli):
    toys.write_vectors("narrow.txt", {word: vector[:2] for word, vector in toys.VECTORS.items()})
    icds_core.score("pairs.tsv", embedder=["vectors.txt", {"name": "narrow.txt", "label": "frequency"}], out="results")
    assert "control" not in cli("results")
    icds_core.score("pairs.tsv", embedder={"name": "overlap", "label": "bag"}, out="results")
    assert "the best control" in cli("results")


def test_a_language_with_no_frequencies_goes_without_those_controls(caplog):
    for language, expected in (("es", 5), ("gl", 3)):
        rows = toys.pooled("pairs.tsv", embedder="vectors.txt", composition="sum", controls=True, language=language)
        assert len(rows) == expected
    assert "Skipped the embedder frequency: wordfreq has no frequencies for the language gl" in caplog.text


def test_a_shuffled_control_is_never_chosen():
    for seed, name in enumerate(("dev.tsv", "test.tsv")):
        made_up.write_pairs(name, seed, 30)
    icds_core.score("dev.tsv", embedder="vectors.txt", controls="shuffled", out="results")
    shuffled = table("scores").filter(pl.col("options").str.contains("shuffled")).row(0, named=True)
    texts = table("items").select("text_a", "text_b").rows()
    toys.write_pairs("dev.tsv", [(*pair, gold) for pair, gold in zip(texts, predictions(shuffled), strict=True)])
    rows = toys.pooled(["dev.tsv", "test.tsv"], embedder="vectors.txt", controls="shuffled", choose_on="dev.tsv")
    assert [(row["dataset"], control_of(row)) for row in rows if row["selection"]] == [("test.tsv", None)]

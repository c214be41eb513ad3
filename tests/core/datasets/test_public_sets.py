from pathlib import Path

import numpy as np
import pytest

from icds_core import load_dataset, score
from icds_core.base.errors import IcdsError
from icds_core.datasets.dataset import Dataset, shared_pairs
from tests.support import toys


@pytest.mark.parametrize(("name", "pairs"), [("simlex999", 999), ("wordsim353", 353)])
def test_sets_shipped_in_gensim(name, pairs):
    assert load_dataset(name).height == pairs


@pytest.mark.parametrize(
    ("name", "pairs"),
    {
        "stsb-test": 1379,
        "stsb-dev": 1500,
        "stsb-train": 5749,
        "sick": 9840,
        "sick-train": 4439,
        "sick-trial": 495,
        "sick-test": 4906,
        "sts2015-headlines": 750,
        "men": 3000,
        "men-lemmas": 3000,
        "def2def-2022": 2993,
        "sts2012": 3108,
        "sts2013": 1500,
        "sts2014": 3750,
        "sts2015": 3000,
        "sts2016": 1186,
        "sts2017-es": 250,
        "sts-dev-clean": 1355,
        "stsb-dev-de": 1500,
        "stsb-test-pt": 1379,
        "paws-test": 8000,
        "cannot-dev": 6878,
        "comparisons-dev": 2004,
        "events": 1258,
        "visla": 1276,
        "semantoneg": 3 * 3152,
        "hyperlex-test": 269,
        "sick-entailment": 2 * 791,
    }.items(),
)
def test_sets_in_the_mirror(mirror, name, pairs):
    assert load_dataset(name).height == pairs


def test_public_files_read_the_same_when_named_by_path(mirror):
    assert load_dataset(mirror / "stsbenchmark/sts-test.csv").equals(load_dataset("stsb-test"))
    assert load_dataset(mirror / "men/MEN_dataset_lemma_form_full").row(0, named=True)["text_a"] == "sun"
    other_release = load_dataset(mirror / "sick/SICK_trial.txt")
    assert (other_release.height, other_release["gold"][0], other_release["source_id"][0]) == (500, 3.6, "4")


def test_the_articles_sts_subsets_and_semevals_unscored_pairs_are_counted(mirror, toy):
    sizes = dict(load_dataset("sts-2022")["subset"].value_counts().rows())
    assert sizes == {"MSRpar": 223, "MSRvid": 250, "answer-answer": 254, "images": 250, "track5": 125}
    (row,) = toys.pooled("sts2015-headlines", embedder="vectors.txt")
    assert (row["n"], row["n_unscored"]) == (750, 750)


def test_the_subsets_of_the_sets_that_come_in_several_files(mirror, caplog):
    sizes = {name: dict(load_dataset(name)["subset"].value_counts().rows()) for name in ("sts3k", "sts2017")}
    assert sizes["sts3k"] == {"adversarial": 1664, "non-adversarial": 1065, "negative": 71}
    assert (len(sizes["sts2017"]), sizes["sts2017"]["track6.tr-en"]) == (7, 250)
    assert "The licence of sts3k is not stated" in caplog.text and "licence of sts2017" not in caplog.text


def test_the_seven_sets_hold_most_of_stsb_dev_and_none_of_the_clean_set(mirror):
    dev, clean, seven = (Dataset(load_dataset(name)) for name in ("stsb-dev", "sts-dev-clean", "seven-set-mean"))
    assert shared_pairs(dev, [seven]).sum() >= 1131 and not shared_pairs(clean, [seven]).any()


def test_a_bag_of_words_is_at_chance_on_the_same_words_in_another_order(mirror):
    table = mirror / "vectors_sample/vectors.bin"
    scores = score("comparisons-test", embedder=[table, "tfidf"], composition="sum", similarity=["cosine", "euclidean"])
    assert scores.filter(subset="same")["value"].to_list() == [0.5] * 4


def test_frequency_gives_word2def_away_but_not_the_balanced_one_and_tells_a_little_of_hyperlex(mirror):
    scores = score(["word2def-2022", "hyperlex"], embedder="frequency")
    assert scores.filter(similarity="b")["value"].item() == pytest.approx(0.919, abs=0.002)
    nouns = scores.filter(similarity="b_minus_a", subset="N", metric="spearman")
    assert nouns["value"].item() == pytest.approx(0.28, abs=0.01)
    balanced = load_dataset("word2def-balanced").group_by("text_b").agg("gold")["gold"]
    assert set(zip(balanced.list.len(), balanced.list.sum(), strict=True)) == {(726, 1)}


def test_word2def_2022_is_the_articles_very_sample(mirror):
    items = load_dataset("word2def-2022")
    assert (items.height, items["gold"].sum(), items["group"].n_unique()) == (75_649, 749, 749)
    pool = (mirror / "icds2022/comparison_words.txt").read_text().split()
    drawn = [pool[place] for place in np.random.RandomState(30).permutation(30_000)[:100]]
    assert items["text_b"][:101].to_list() == ["abandon", *drawn]
    assert items.filter(group="colour", gold=1)["text_b"].item() == "color"


def test_released_trees_are_parsed_as_literals_and_never_run():
    tree = "[open('ran', 'w').name]"
    toys.write_pairs("texts", [("x", "x", *[tree] * 4)], ("identifier", "text", "seq", "syn", "dep_left", "dep_right"))
    with pytest.raises(IcdsError, match="line 2: a tree of 'x' is no list of words"):
        load_dataset({"name": "word2def-balanced", "texts": "./texts"})
    assert not Path("ran").exists()

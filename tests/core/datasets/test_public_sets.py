from pathlib import Path

import numpy as np
import pytest

from icds_core import load_dataset
from icds_core.datasets.released import read_released_pairs
from icds_core.errors import IcdsError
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
        read_released_pairs(Path("texts"), Path("pairs"))
    assert not Path("ran").exists()

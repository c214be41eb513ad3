"""The word that is looked up is the word that is meant."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.syntax.spelling import plain, plain_places
from tests.support import reference, toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")

PARTS = {word: [0, 1] for word in "hot dog t shirt u s c + - _ . new york".split()}
COMPOUNDS = ["hot_dog", "t-shirt", "u.s.", "c++", "new york"]


def summed(text, language="en", parser=None, **options):
    embedder = {"name": "vectors.txt", **options}
    return icds_core.compose(text, embedder=embedder, composition="sum", language=language, parser=parser).tolist()


def scored(rows, language="en", **options):
    toys.write_pairs("pairs.tsv", rows)
    return toys.pooled("pairs.tsv", embedder={"name": "vectors.txt", **options}, composition="sum", language=language)[
        0
    ]


@pytest.mark.parametrize("parser", [None, "spacy"])
def test_a_text_that_is_one_word_of_the_table_is_that_word(parser, request, caplog):
    if parser:
        request.getfixturevalue("spacy_model")
    toys.write_vectors("vectors.txt", PARTS | {word: [4, 0] for word in COMPOUNDS})
    for text in (*COMPOUNDS, "T\u2011Shirt", " hot_dog "):
        assert summed(text, parser=parser) == [4, 0]
    assert "cuts up" not in caplog.text


def test_within_sentences_the_cuts_stay_and_are_counted_and_an_option_keeps_the_words(caplog):
    toys.write_vectors("vectors.txt", PARTS | {"t-shirt": [4, 0], "c++": [2, 0], "dog.": [9, 9]})
    assert summed("hot (t-shirt) dog.") == [0, 6]
    assert summed("hot (t-shirt) dog.", compounds="whole") == [4, 3]
    rows = [("hot t-shirt", "t-shirt", 1), ("c++ hot", "dog", 2), ("hot dog.", "c++", 3)]
    cut, whole = scored(rows), scored(rows, compounds="whole")
    assert "pairs.tsv: the tokeniser cuts up a word of the table in 2 places. `compounds: whole`" in caplog.text
    assert ("in 2 places" in cut["note"], "places" in whole["note"]) == (True, False)
    assert (cut["n_tokens"], whole["n_tokens"], json.loads(whole["options"])["compounds"]) == (14, 10, "whole")
    assert scored(rows, compounds="cut")["config_id"] == cut["config_id"] != whole["config_id"]


@pytest.mark.parametrize(
    ("direction", "tree"),
    [("l2r", ["sleeps", ["t-shirt", "the", "old"]]), ("r2l", [["the", "old", "t-shirt"], "sleeps"])],
)
def test_a_whole_word_stands_in_the_tree_where_its_head_stood(direction, tree):
    vectors = toys.VECTORS | dict(
        zip(["t", "-", "shirt", "t-shirt"], np.random.RandomState(1).normal(size=(4, 6)), strict=True)
    )
    toys.write_vectors("vectors.txt", vectors)
    words = zip(["the", "old", "t", "-", "shirt", "sleeps"], [5, 5, 5, 5, 6, 0], strict=True)
    Path("trees.conllu").write_text(
        "".join(f"{at}\t{w}\t_\t_\t_\t_\t{head}\tdep\t_\t_\n" for at, (w, head) in enumerate(words, 1))
    )
    settings = {"parser": "trees.conllu", "structure": "dependency", "direction": direction, "composition": "avg"}
    found = icds_core.compose(
        "the old t-shirt sleeps", embedder={"name": "vectors.txt", "compounds": "whole"}, **settings
    )
    expected = icds_core.compose(tree, embedder="vectors.txt", direction=direction, composition="avg")
    assert found == pytest.approx(expected, abs=1e-6)


def test_lower_casing_follows_the_language_in_tables_stop_lists_and_frequencies():
    toys.write_vectors("vectors.txt", {"ılık": [1, 0], "ilik": [0, 2]})
    assert [summed("ILIK", "tr"), summed("İLİK", "tr"), summed("ILIK", "az"), summed("ILIK")] == [
        [1, 0],
        [0, 2],
        [1, 0],
        [0, 2],
    ]
    Path("stop.txt").write_text("ILIK\n")
    assert summed("ılık ilik", "tr", stopwords="stop.txt") == [0, 2]
    Path("counts.txt").write_text("ILIK 1\nİLİK 3\n")
    norm = {"name": "norm", "alpha": 1, "p": "counts.txt"}
    found = icds_core.compose("ILIK", embedder="vectors.txt", transform=norm, language="tr")
    assert found == pytest.approx([np.log(4), 0])


def test_one_languages_lookups_are_not_served_for_another():
    toys.write_vectors("vectors.txt", {"ılık": [1, 0], "ilik": [0, 2], "su": [3, 1]})
    toys.write_pairs("pairs.tsv", [("ILIK", "su", 3), ("ilik", "su", 1), ("su", "su", 4)])
    Path("none.conllu").write_text("1\tsu\t_\t_\t_\t_\t0\troot\t_\t_\n")
    english, turkish = (
        toys.pooled("pairs.tsv", embedder="vectors.txt", parser="none.conllu", language=code)[0]
        for code in ("en", "tr")
    )
    assert english["config_id"] != turkish["config_id"]
    assert turkish["value"] == pytest.approx(np.corrcoef([3, 1, 4], [3 / 10**0.5, 1 / 10**0.5, 1])[0, 1])


def test_what_lower_casing_loses_or_changes_is_counted_and_an_option_tries_the_written_form(caplog):
    toys.write_vectors("vectors.txt", {"Paris": [1, 0], "Essen": [0, 2], "essen": [3, 3], "der": [5, 0], "Der": [5, 0]})
    assert [summed(word, "de") for word in ("Paris", "Essen")] == [[0, 0], [3, 3]]
    assert [summed(word, "de", lowercase="fallback") for word in ("Paris", "Essen", "ESSEN")] == [
        [1, 0],
        [0, 2],
        [3, 3],
    ]
    rows = [("Paris", "Essen", 1), ("Der Essen", "essen", 2), ("der", "essen", 3)]
    scored(rows, "de")
    assert "loses 1 token that the table holds, and gives 2 another vector. `lowercase: fallback`" in caplog.text
    caplog.clear()
    assert (scored(rows, "de", lowercase="fallback")["n_unknown_tokens"], "lower-casing" in caplog.text) == (0, False)
    with pytest.raises(IcdsError, match="needs a static table"):
        icds_core.score("pairs.tsv", embedder={"name": "overlap", "lowercase": "fallback"})


@pytest.mark.parametrize("parser", [None, "spacy"])
def test_typography_does_not_change_a_word(parser, request):
    if parser:
        request.getfixturevalue("spacy_model")
    toys.write_vectors("vectors.txt", {"it": [2, 0], "was": [0, 2], "n't": [-4, 0], "fine": [0, 8]})
    apostrophes = [f"it wasn{mark}t fine" for mark in "'’‘ʼ´`′"]
    unseen = [f"{mark}it wa{mark}sn't fi{mark}ne{mark}" for mark in "\u00ad\u200b\u200c\u200d\u200e\u2060\ufeff"]
    for text in (*apostrophes, *unseen, "it\u00a0wasn't ﬁne", "ｉｔ wasn't fine"):
        assert summed(text, parser=parser) == [-2, 10], ascii(text)


def test_a_key_with_a_curly_mark_serves_both_spellings_and_trees_fit_either():
    toys.write_vectors("vectors.txt", {"was": [0, 2], "n’t": [-4, 0]})
    Path("trees.conllu").write_text("1\twas\t_\t_\t_\t_\t0\troot\t_\t_\n2\tn’t\t_\t_\t_\t_\t1\tneg\t_\t_\n")
    for parser in (None, "trees.conllu"):
        assert summed("wasn't", parser=parser) == summed("wa\u00adsn’t", parser=parser) == [-4, 2]
    assert summed(["was", "n’t"]) == [-4, 2]


@pytest.mark.parametrize("text", ["می\u200cخواهم", "пʼять", "แมว\u200bกิน", "👩\u200d🔬", "5′ ``a''", "x² ½ µm", "，"])
def test_what_belongs_to_a_spelling_stays(text):
    assert plain(text) == text


@given(st.text("ab ’…ﬁ\u00ad\u200b`t", max_size=12))
def test_each_plain_character_has_its_place_in_the_text(text):
    places = list(plain_places(text))
    assert (len(places), places[-1], places) == (len(plain(text)) + 1, len(text), sorted(places))
    assert all(text[at] == letter for letter, at in zip(plain(text), places, strict=False) if letter in "ab")


@pytest.mark.parametrize(
    ("key", "pattern"), [("/c/en/{}", "/c/en/{word}"), ("{}_NOUN", "{word}_*"), ("{}|VERB", "{word}|*")]
)
def test_keys_in_a_pattern_are_shown_with_the_option_that_makes_them_match(key, pattern, toy, caplog):
    expected = scored(toys.PAIRS)["value"]
    others = {"/c/fr/cat": np.ones(6), "cat_X": np.ones(6)}
    toys.write_vectors("vectors.txt", {key.format(word): vector for word, vector in toys.VECTORS.items()} | others)
    assert scored(toys.PAIRS)["value"] is None
    assert f"look like '{key.format('the')}'" in caplog.text
    assert f'`key_pattern: "{pattern}"`' in caplog.text
    caplog.clear()
    assert (scored(toys.PAIRS, key_pattern=pattern)["value"], caplog.text) == (expected, "")
    with pytest.raises(IcdsError, match="fits no key of the table, whose keys are such as"):
        scored(toys.PAIRS, key_pattern="en:{word}")
    with pytest.raises(IcdsError, match="stands in quotation marks"):
        scored(toys.PAIRS, key_pattern={"word": None})


def test_chinese_words_and_split_sentences_need_no_parser():
    vectors = dict(zip(["猫", "狗", "鱼", "喜欢", "睡觉"], np.random.RandomState(0).normal(size=(5, 4)), strict=True))
    toys.write_vectors("vectors.txt", vectors)
    for rows in (
        [("猫", "狗", 8), ("猫", "鱼", 3), ("狗", "鱼", 1)],
        [("猫 喜欢 鱼。", "狗 睡觉", 2), ("猫 睡觉", "狗 睡觉", 8), ("鱼", "狗 喜欢 猫", 1)],
    ):
        cosines = [
            reference.cosine(*(sum(vectors[w] for w in text.strip("。").split()) for text in row[:2])) for row in rows
        ]
        assert scored(rows, "zh")["value"] == pytest.approx(
            np.corrcoef(cosines, [row[2] for row in rows])[0, 1], abs=1e-5
        )
    with pytest.raises(IcdsError, match="language without spaces"):
        scored([("猫喜欢吃鱼", "狗在睡觉。", 2), ("猫睡觉。", "狗", 8), ("鱼", "狗很喜欢猫", 1)], "zh")


@pytest.mark.parametrize("lines", ['"the"\n"a"\n', "'the',\n'a',\n", "the,\na;\n", "“The”\n“a”\n", '["the",\n"a"]\n'])
def test_a_quoted_stop_list_filters(lines, toy):
    Path("stop.txt").write_text(lines)
    assert summed("The cat a", stopwords="stop.txt") == summed("cat")


def test_a_stop_list_that_matches_nothing_is_reported(toy, caplog):
    Path("stop.txt").write_text("the/DT\n")
    assert scored(toys.PAIRS, stopwords="stop.txt", punctuation="drop")["n_filtered_tokens"] == 10
    assert "no token is in the stop list stop.txt, which has 'the/dt'" in caplog.text


def test_python_says_what_the_terminal_would(toy, caplog):
    scored([("x", "y", 1), ("x", "z", 2), ("y", "z", 3)])
    assert "3 of 3 tokens are unknown. Check the embedder's language. Its keys are such as 'the'" in caplog.text
    assert "no score for 1 configuration (constant predictions)" in caplog.text
    icds_core.score("pairs.tsv", embedder=["vectors.txt", {"name": "gone.txt", "optional": True}], out="results")
    assert "Skipped the embedder gone.txt" in caplog.text
    assert "tokens are unknown" in table("runs")["warnings"][0]


def test_a_table_whose_words_all_point_one_way_is_pointed_out(caplog):
    toys.write_vectors("vectors.txt", {word: 1 + 0.05 * vector for word, vector in toys.VECTORS.items()})
    scored(toys.PAIRS)
    assert "nearly all point the same way (the median cosine among the first 14 is 0.99" in caplog.text

"""The word that is looked up is the word that is meant."""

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
OLD = {"lowercase": True, "compounds": "cut", "unknown": "skip"}


def reader(keys, parser=None, language="en", **options):
    """Writes a table with an axis for each key. The function gives the keys that a text is composed of."""
    keys = keys.split()
    toys.write_vectors("vectors.txt", dict(zip(keys, np.eye(len(keys)), strict=True)))
    embedder = {"name": "vectors.txt", **options}
    encoder = icds_core.Encoder(embedder=embedder, composition="sum", language=language, parser=parser)
    return lambda text: sorted(np.repeat(keys, encoder.encode([text])[0].round().astype(int)).tolist())


def summed(text, language="en", parser=None, **options):
    embedder = {"name": "vectors.txt", **options}
    return icds_core.compose(text, embedder=embedder, composition="sum", language=language, parser=parser).tolist()


def scored(rows, language="en", **options):
    toys.write_pairs("pairs.tsv", rows)
    return toys.pooled("pairs.tsv", embedder={"name": "vectors.txt", **options}, composition="sum", language=language)[
        0
    ]


@pytest.mark.parametrize("parser", [None, "spacy"])
def test_a_text_that_is_one_word_of_the_table_is_that_word(parser, request):
    if parser:
        request.getfixturevalue("spacy_model")
    toys.write_vectors("vectors.txt", PARTS | {word: [4, 0] for word in COMPOUNDS})
    for text in (*COMPOUNDS, "T\u2011Shirt", " hot_dog "):
        assert summed(text, parser=parser) == summed(text, parser=parser, **OLD) == [4, 0]


@pytest.mark.parametrize("parser", [None, "spacy"])
def test_a_key_is_whole_within_a_sentence_and_underscores_bind(parser, request):
    if parser:
        request.getfixturevalue("spacy_model")
    cases = {
        "cold ice_cream": "cold ice_cream",
        "new e-mail, learn c#.": "new e-mail learn c# .",
        "E-mail (new-mail) cow.": "e-mail new - mail cow .",
        "cash_cow": "",
        "cold cash__cow ice_cream_cow": "cold",
        "_cash_ _ cow": "cash cow",
    }
    read = reader("cold ice cream ice_cream new e - mail e-mail learn c # c# cash cow _ . cow. new- -mail", parser)
    assert {text: read(text) for text in cases} == {text: sorted(keys.split()) for text, keys in cases.items()}


def test_the_old_values_cut_within_sentences_but_rebuild_no_lone_word():
    read = reader("hot t - shirt t-shirt cash _ cow Hot", **OLD)
    assert (read("Hot t-shirt"), read("hot cash_cow")) == (["-", "hot", "shirt", "t"], ["_", "cash", "cow", "hot"])
    assert read("cash_cow") == []
    assert summed("Hot t-shirt", **OLD | {"compounds": "whole"}) == summed(["hot", "t-shirt"])


def test_an_unknown_compound_is_counted_and_no_embedder_of_words_rebuilds_it():
    toys.write_vectors("vectors.txt", {"cash": [1, 0], "cow": [0, 1], "_": [1, 1], "a": [2, 1]})
    row = scored([("cash_cow", "cash cow", 1), ("a cash_cow", "cow", 2), ("a", "cash", 3)])
    assert (row["n_tokens"], row["n_unknown_tokens"], row["n_empty_pairs"]) == (8, 2, 1)
    overlap = icds_core.Encoder(embedder="overlap").similarity(["a cash_cow"], ["a cash cow"])
    assert overlap == pytest.approx(1 / 6**0.5)
    Path("mine.py").write_text("def embed(texts):\n    return [[[len(w), len(t)] for w in t] for t in texts]\n")
    assert icds_core.compose("a cash_cow b", embedder="mine.py:embed", composition="sum").tolist() == [10, 9]


@pytest.mark.parametrize("parser", [None, "spacy"])
def test_capitals_choose_the_key_where_they_say_something(parser, request):
    if parser:
        request.getfixturevalue("spacy_model")
    cases = {
        **{word: word for word in ("Lisbon", "Turkey", "turkey", "US", "us", "CATS")},
        **dict.fromkeys(("lisbon", "LISBOn"), "Lisbon"),
        "Turkey's": "Turkey",
        "Bill the client": "bill the client",
        '"Bill the client." Bill Bill now': "bill the client bill Bill",
        "hit Bill": "Bill",
        "CATS SLEEP": "cats sleep",
        "CATS sleep": "CATS sleep",
        "US cats sleep": "US cats sleep",
        "US Cats Sleep in the Turkey": "US cats sleep the turkey",
        "Cats in Turkey": "cats Turkey",
        "Lisbon Cats": "Lisbon cats",
    }
    read = reader("Lisbon LISBON Turkey turkey Bill bill the client CATS Cats cats SLEEP Sleep sleep US us", parser)
    assert {text: read(text) for text in cases} == {text: sorted(keys.split()) for text, keys in cases.items()}


def test_capitals_follow_the_language():
    read = reader("Essen essen kaltes Kaltes Straße", language="de")
    assert [read(text) for text in ("Kaltes Essen", "STRASSE")] == [["Essen", "kaltes"], ["Straße"]]
    read = reader("Iğdır İzmir ilik", language="tr")
    assert [read(text) for text in ("ığdır", "İZMİR", "ILIK")] == [["Iğdır"], ["İzmir"], []]


def test_a_word_in_a_column_of_its_own_starts_no_sentence():
    vectors = {"Bill": [1, 0], "bill": [0, 1], "hit": [0, 0.5], "ran": [0, 0.25]}
    toys.write_vectors("vectors.txt", vectors)
    rows = [("Bill", "hit", "ran", 1), ("bill", "hit", "ran", 3), ("Bill", "ran", "ran", 2)]
    toys.write_pairs("phrases.tsv", rows, ("subject", "verb", "landmark", "score"))
    icds_core.score("phrases.tsv", embedder="vectors.txt", composition="sum", out="results")
    assert table("predictions")["prediction"].explode().min() == pytest.approx(reference.cosine([1, 0.5], [1, 0.25]))


def test_a_stop_list_spares_a_name_with_a_key_of_its_own_unless_it_lists_that():
    Path("stop.txt").write_text("us\nthe\ni\nreuters\nMay\n")
    read = reader("US us The the I i Reuters May may saw", stopwords="stop.txt")
    assert read("The US saw us, I saw Reuters in May") == ["US", "saw", "saw"]


def test_a_transform_is_fitted_on_the_words_that_are_composed_and_weighs_each_row():
    vectors = dict(zip("Bill bill e - mail e-mail _".split(), np.eye(7), strict=True))
    toys.write_vectors("vectors.txt", vectors)
    Path("text.txt").write_text("Bill e-mail _ Bill\nmail e-mail\n")
    for weighted, shares in ((True, [1, 1, 0, 0, 1, 2, 0]), (False, [1, 1, 0, 0, 2, 2, 0])):
        transform = {"name": "centre", "fit_on": "text.txt", "weighted": weighted}
        found = icds_core.compose("e", embedder="vectors.txt", transform=transform)
        assert found == pytest.approx(vectors["e"] - np.array(shares) / sum(shares))
    Path("counts.txt").write_text("bill 1\ne-mail 3\n")
    norm = {"name": "norm", "alpha": 1, "p": "counts.txt"}
    found = icds_core.compose("Bill e-mail Bill", embedder="vectors.txt", transform=norm, composition="sum")
    assert found == pytest.approx([np.log(4), np.log(4), 0, 0, 0, np.log(4 / 3), 0])


@pytest.mark.parametrize(("language", "parser"), [("en", None), ("it", None), ("en", "spacy")])
@pytest.mark.parametrize("in_table", "'’ʼ´")
def test_apostrophes_of_any_shape_find_the_tables_own_keys(language, parser, in_table, request):
    if parser:
        request.getfixturevalue("spacy_model")
    keys = "aujourd'hui aujourd hui dell' dell acqua acqua' п'ять".replace("'", in_table)
    read = reader(keys, parser, language)
    for mark in "'’‘ʼ´`′":
        found = read("Dell'acqua aujourd'hui, п'ять".replace("'", mark))
        assert found == sorted("dell' acqua aujourd'hui п'ять".replace("'", in_table).split()), mark
    assert read("hui ‘acqua’") == ["acqua", "hui"]


@pytest.mark.parametrize(
    ("structure", "tree"),
    [("sequence", ["un", "dell'", "acqua", "bene"]), ("dependency", ["bene", [["acqua", "dell'"], "un"]])],
)
def test_an_elision_that_the_parser_left_whole_is_cut_in_its_tree(structure, tree):
    keys = ["un", "dell'", "acqua", "bene"]
    toys.write_vectors("vectors.txt", dict(zip(keys, np.random.RandomState(1).normal(size=(4, 6)), strict=True)))
    words = zip(["un", "dell'acqua", "bene"], [2, 3, 0], strict=True)
    Path("trees.conllu").write_text(
        "".join(f"{at}\t{w}\t_\t_\t_\t_\t{head}\tdep\t_\t_\n" for at, (w, head) in enumerate(words, 1))
    )
    settings = {"embedder": "vectors.txt", "composition": "avg"}
    found = icds_core.compose("un dell'acqua bene", parser="trees.conllu", structure=structure, **settings)
    assert found == pytest.approx(icds_core.compose(tree, **settings), abs=1e-6)


@pytest.mark.usefixtures("spacy_model")
def test_a_compound_has_the_role_of_its_head():
    vectors = dict(zip(["dogs", "wear", "old", "shirts"], np.random.RandomState(1).normal(size=(4, 6)), strict=True))
    toys.write_vectors("vectors.txt", vectors | {"t-shirts": vectors["shirts"]})
    encoder = icds_core.Encoder(embedder="vectors.txt", composition="roles", parser="spacy")
    whole, plain_word = encoder.encode(["dogs wear old t-shirts", "dogs wear old shirts"])
    assert whole == pytest.approx(plain_word, abs=1e-6)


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
    found = icds_core.compose("the old t-shirt sleeps", embedder="vectors.txt", **settings)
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


def test_the_other_rules_of_case(toy):
    toys.write_vectors("vectors.txt", {"Paris": [1, 0], "Essen": [0, 2], "essen": [3, 3]})
    texts = "Paris", "paris", "Essen wir", "ESSEN"
    assert [summed(text, "de", lowercase=True) for text in texts] == [[0, 0], [0, 0], [3, 3], [3, 3]]
    assert [summed(text, "de", lowercase="fallback") for text in texts] == [[1, 0], [0, 0], [0, 2], [3, 3]]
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


@pytest.mark.parametrize("key", ["/c/en/{}", "{}_NOUN"])
def test_conceptnets_keys_and_tagged_ones_match(key, toy, caplog):
    expected = scored(toys.PAIRS)["value"]
    others = {"/c/fr/cat": np.ones(6), "cat_X": np.ones(6)}
    toys.write_vectors("vectors.txt", {key.format(word): vector for word, vector in toys.VECTORS.items()} | others)
    assert (scored(toys.PAIRS)["value"], caplog.text) == (expected, "")
    assert summed(key.format("cat")) == summed("CAT") == pytest.approx(toys.VECTORS["cat"])


def test_conceptnets_keys_follow_the_language():
    toys.write_vectors("vectors.txt", {"/c/en/chat": [1, 0], "/c/fr/chat": [0, 2]})
    assert (summed(["chat"]), summed(["chat"], "fr")) == ([1, 0], [0, 2])
    with pytest.raises(IcdsError, match='No key of the table fits "/c/de/'):
        summed("chat", "de")


@pytest.mark.parametrize(
    ("key", "pattern"),
    [
        ("en:{}", "en:{word}"),
        ("{}-n", "{word}-*"),
        ("{}|VERB", "{word}|*"),
        ("{}#1", "{word}#*"),
        ("w_{}", "w_{word}"),
        ("<{}>", "<{word}>"),
    ],
)
def test_keys_of_another_pattern_are_refused_with_the_option_that_makes_them_match(key, pattern, toy):
    expected = scored(toys.PAIRS)["value"]
    toys.write_vectors("vectors.txt", {key.format(word): vector for word, vector in toys.VECTORS.items()})
    with pytest.raises(IcdsError) as refusal:
        scored(toys.PAIRS)
    assert f"look like '{key.format('the')}'" in str(refusal.value)
    assert f'`key_pattern: "{pattern}"`' in str(refusal.value)
    assert scored(toys.PAIRS, key_pattern=pattern)["value"] == expected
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
    assert "no token is in the stop list stop.txt, which has 'the/DT'" in caplog.text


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

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")

ROWS = [
    ("cat", "chased", "mouse", "hunts", 6),
    ("owl", "hunts", "mouse", "chased", 5),
    ("dog", "is", "tea", "sleeps", 1),
]
HEADER = ("subject", "verb", "object", "landmark", "score")
TEXTS = [(f"{s} {v} {o}", f"{s} {landmark} {o}", gold) for s, v, o, landmark, gold in ROWS]


def loaded(rows, header, **options):
    toys.write_pairs("phrases.tsv", rows, header)
    return icds_core.load_dataset({"name": "phrases.tsv", **options}).select("text_a", "text_b", "gold").rows()


@pytest.mark.parametrize(
    ("name", "pairs", "ratings", "first"),
    [
        ("ml2008", 120, 3_600, ("thought stray", "thought roam", ["subject", "verb"])),
        ("gs2011", 199, 2_500, ("family provide home", "family supply home", ["subject", "verb", "object"])),
        ("ml2010", 324, 5_832, ("use knowledge", "exercise influence", ["verb", "object"])),
        ("ks2013", 194, 8_322, ("company register account", "company file account", ["subject", "verb", "object"])),
        ("ks2014", 108, 2_603, ("author write book", "delegate buy land", ["subject", "verb", "object"])),
    ],
)
def test_the_public_phrase_sets(mirror, name, pairs, ratings, first):
    items = icds_core.load_dataset(name)
    assert (items.height, items["ratings"].list.len().sum()) == (pairs, ratings)
    assert (items["text_a"][0], items["text_b"][0], json.loads(items["details"][0])["roles_a"]) == first
    assert items["gold"].to_list() == pytest.approx(items["ratings"].list.mean().to_list())


def test_the_second_phrase_is_a_landmark_or_words_or_a_text():
    assert loaded(ROWS, HEADER) == TEXTS
    assert loaded(ROWS, ("Subj", "Verb 1", "OBJ", "Verb 2", "Rating")) == TEXTS
    assert (
        loaded(
            [(*row[:3], text[1], row[4]) for row, text in zip(ROWS, TEXTS, strict=True)],
            (*HEADER[:3], "phrase2", "gold"),
        )
        == TEXTS
    )
    named = dict(zip((*HEADER[:4], "gold"), "vwxyz", strict=True))
    assert loaded(ROWS, "vwxyz", columns=named) == TEXTS
    assert loaded(ROWS[1:], ROWS[0], columns={role: place for place, role in enumerate(named, 1)}) == TEXTS


def test_repeated_phrases_are_averaged_even_if_the_raters_column_is_not_known(caplog):
    rows = [(*row[:4], row[4] + shift, worker) for row in ROWS for worker, shift in (("w1", -1), ("w2", 1))]
    assert loaded(rows, (*HEADER, "worker")) == TEXTS
    assert "columns: {rater: NAME}" in caplog.text
    loaded([*rows, ("CAT", *rows[0][1:])], (*HEADER, "rater"))
    assert "only case, spaces or punctuation set 1 pair apart" in caplog.text


def test_a_blank_role_is_left_out_and_unlike_phrases_are_pointed_out(caplog):
    rows = [("cat", "is", "tea", "", "hunts", 2), ("word", "mean", "", "word", "say", 3), ("a", "b", "c", "d", "e", 1)]
    found = loaded(rows, (*HEADER[:3], "subject2", "verb2", "score"))
    assert found[:2] == [("cat is tea", "hunts tea", 2), ("word mean", "word say", 3)]
    assert "different roles in 1 row, first on line 2" in caplog.text


def test_a_pair_file_with_a_subject_column_stays_a_pair_file():
    assert loaded([("s1", "v", *row) for row in TEXTS], ("subject", "verb", "sentence1", "sentence2", "score")) == TEXTS


@pytest.mark.parametrize(
    ("rows", "header", "cause"),
    [
        ([*ROWS, ("cat", "", "mouse", "hunts", 1)], HEADER, "line 5: a phrase has the roles 'subject object'"),
        ([*ROWS, ("cat", "is", "mouse", "", 1)], HEADER, "line 5: a phrase has the roles 'subject object'"),
        (
            [*ROWS, ("cat", "is", "", "hunts", 1), ("", "cat", "is", "dog", 1)],
            HEADER,
            "line 6: 'cat is' has other roles",
        ),
        (ROWS, (*HEADER[:3], "note", "score"), "no `landmark` or second phrase"),
        (ROWS, ("x", "verb", "noun", "verb2", "score"), "`noun` may be the subject or the object"),
        (ROWS, ("x", "adjective", "noun", "landmark", "score"), "a `landmark` stands for the verb"),
        (ROWS, (*HEADER[:4], "x"), "no column called `score`"),
        (ROWS, ("subject", "verb", "noun", "landmark", "score"), "`noun` may be the subject or the object"),
    ],
)
def test_bad_phrase_files(rows, header, cause):
    with pytest.raises(IcdsError, match=cause):
        loaded(rows, header)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_trees_and_read_outs_come_from_the_columns(toy):
    loaded(ROWS, HEADER)
    scores = icds_core.score(
        "phrases.tsv",
        embedder="vectors.txt",
        structure=["dependency", "constituency"],
        readout=["text", "head"],
        out="results",
    )
    assert set(scores["parser"]) == {"roles"}
    assert scores["metric"][0] == "harmonic_mean"
    first = table("predictions").filter(item_id=0).join(scores.filter(metric="pearson"), on="config_id")
    trees = {
        "dependency": [[verb, "cat", "mouse"] for verb in ("chased", "hunts")],
        "constituency": [["cat", [verb, "mouse"]] for verb in ("chased", "hunts")],
    }
    expected = {(name, "inf"): icds_core.compare(*pair, embedder="vectors.txt") for name, pair in trees.items()}
    expected[None, None] = cosine(toys.VECTORS["chased"], toys.VECTORS["hunts"])
    assert {row[:2]: row[2] for row in first.select("structure", "composition", "prediction").rows()} == pytest.approx(
        expected, abs=1e-6
    )


def test_scores_on_single_ratings_and_the_raters_agreement(toy):
    ratings = {"ann": [7, 4, 1, 2], "bob": [5, 6, 2, 1], "cy": [6, 2, 3, None], "dee": [None, 4, 4, 4]}
    phrases = [row[:4] for row in ROWS] + [("cat", "sleeps", "tea", "is")]
    rows = [(*phrase, own[at], rater) for rater, own in ratings.items() for at, phrase in enumerate(phrases) if own[at]]
    loaded(rows, (*HEADER, "participant"))
    scores = icds_core.score("phrases.tsv", embedder="vectors.txt", composition="sum", out="results")
    found = {metric: (pytest.approx(value), n) for metric, value, n in scores.select("metric", "value", "n").rows()}
    predicted = dict(zip(phrases, table("predictions")["prediction"], strict=True))
    single = [row[4] for row in rows], [predicted[row[:4]] for row in rows]
    assert found["pearson"] == (stats.pearsonr([6, 4, 2.5, 7 / 3], list(predicted.values())).statistic, 4)
    assert found["pearson_on_ratings"] == (stats.pearsonr(*single).statistic, 14)
    assert found["spearman_on_ratings"] == (stats.spearmanr(*single).statistic, 14)
    # Each rater beside the others' means. Dee's ratings do not vary, so she has no correlation.
    others = {"ann": [5.5, 4, 3, 2.5], "bob": [6.5, 10 / 3, 8 / 3, 3], "cy": [6, 14 / 3, 7 / 3]}
    each = [stats.spearmanr(ratings[rater][: len(means)], means).statistic for rater, means in others.items()]
    assert found["rater_agreement"] == (np.mean(each), 3)


def test_a_transformers_read_out_is_the_first_piece_of_the_word(tiny_models):
    import torch
    from transformers import AutoModel, AutoTokenizer

    folder = tiny_models["bert"]
    rows = [("cats", "chased", "mouse owls", "hunts", 6), *ROWS[1:]]
    loaded(rows, HEADER)
    embedder = {"name": folder, "layer": [-2, -1], "combine": "concat"}
    scores = icds_core.score("phrases.tsv", embedder=embedder, readout=["subject", "head", "object"], out="results")
    tokeniser, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)

    def vector(words, place):
        pieces = tokeniser(" ".join(words), return_tensors="pt")
        with torch.no_grad():
            states = model(**pieces, output_hidden_states=True).hidden_states
        piece = pieces.char_to_token(sum(len(word) + 1 for word in words[:place]))
        return torch.cat([state[0, piece] for state in states[-2:]]).numpy()

    first = table("predictions").filter(item_id=0).join(scores.filter(metric="pearson"), on="config_id")
    assert dict(first.select("readout", "prediction").rows()) == pytest.approx(
        {
            readout: cosine(*(vector(["cats", verb, "mouse owls"], place) for verb in ("chased", "hunts")))
            for place, readout in enumerate(["subject", "head", "object"])
        },
        abs=1e-5,
    )


WITH_ADJECTIVES = ("adj_subj", "subj", "landmark", "verb", "adj_obj", "obj", "score")
ADJECTIVE_ROWS = [
    ("old", "cat", "hunts", "chased", "cold", "mouse", 6),
    ("", "owl", "chased", "hunts", "old", "mouse", 5),
    ("cold", "dog", "sleeps", "is", "", "tea", 1),
]


def test_a_subjects_and_an_objects_adjectives_are_part_of_the_phrase(toy):
    assert loaded(ADJECTIVE_ROWS, WITH_ADJECTIVES)[:2] == [
        ("old cat chased cold mouse", "old cat hunts cold mouse", 6),
        ("owl hunts old mouse", "owl chased old mouse", 5),
    ]
    trees = {
        "constituency": lambda verb: [["old", "cat"], [verb, ["cold", "mouse"]]],
        "dependency": lambda verb: [verb, ["cat", "old"], ["mouse", "cold"]],
    }
    for structure, tree in trees.items():
        icds_core.score("phrases.tsv", embedder="vectors.txt", structure=structure, out=structure)
        expected = icds_core.compare(tree("chased"), tree("hunts"), embedder="vectors.txt")
        assert table("predictions", structure)["prediction"][0] == pytest.approx(expected, abs=1e-6)
    assert loaded(ADJECTIVE_ROWS, WITH_ADJECTIVES, adjectives="drop") == TEXTS


def test_no_column_of_words_is_dropped_unannounced(caplog):
    assert loaded([("often", *row) for row in ROWS], ("adverb", *HEADER), columns={"group": "verb"}) == TEXTS
    assert "and left out 'adverb'. The first of 3 pairs is 'cat chased mouse' (subject, verb, object)" in caplog.text


def test_roles_with_at_signs_between_them(toy, caplog):
    expected = loaded(ROWS, HEADER), icds_core.load_dataset("phrases.tsv")
    lines = [f"{a.replace(' ', '@')} {b.replace(' ', '@')} {gold}\n" for a, b, gold in expected[0]]
    Path("theirs.txt").write_text("".join(lines))
    assert icds_core.load_dataset("theirs.txt").equals(expected[1])
    assert "'cat chased mouse' (subject, verb, object) against 'cat hunts mouse'" in caplog.text
    assert toys.pooled("theirs.txt", embedder="vectors.txt", readout="head")[0]["n_unknown_tokens"] == 0
    Path("theirs.txt").write_text("".join([*lines, "cat@is@a@cat cat@is 1\n"]))
    with pytest.raises(IcdsError, match="line 4: 'cat@is@a@cat' is not subject@verb@object"):
        icds_core.load_dataset("theirs.txt")
    for texts in (("thanks @owl", "mail me@example.org"), ("lunch @ home", "meet me @ noon")):
        posts = [(texts[0], f"{texts[1]} {score}", score) for score in range(3)]
        assert loaded(posts, ("text_a", "text_b", "gold")) == posts
    with pytest.raises(IcdsError, match="line 2: 'devour' is not subject@verb@object"):
        loaded([("cat@eat@fish", "devour", score) for score in range(3)], ("text_a", "text_b", "gold"))

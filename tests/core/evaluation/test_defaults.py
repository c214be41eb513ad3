"""What a dataset or an embedder implies, where the user names nothing."""

import json
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core import Encoder, IcdsError
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import make_suite, one_spec
from icds_core.run import evaluate
from tests.support import corpora, study, toys

pytestmark = pytest.mark.usefixtures("toy", "no_report")

TYPES = [("dog", "cat", 1), ("cat", "dog", 4), ("owl", "dog", 2), ("tea", "owl", 3)]
ORDERED = {"name": "types.tsv", "ordered": True}


@pytest.mark.parametrize(
    "system",
    [
        {"embedder": {"name": "explicit", "context": "both", "min_word": 1, "min_triple": 1}, "corpus": "corpus"},
        {"embedder": "words.txt", "structure": "dependency", "composition": "roles"},
        {"embedder": "words.txt", "structure": "dependency", "composition": "mine.py:skew"},
    ],
    ids=["preferences", "roles", "a tree"],
)
def test_a_phrases_columns_give_its_roles_whatever_parser_is_named(system, tmp_path):
    corpora.build(corpora.write_clauses(), language="en")
    words = ["train", "lead", "run", "team", "club", "race"]
    toys.write_vectors("words.txt", dict(zip(words, toys.VECTORS.values(), strict=False)))
    phrases = ["train team lead club", "run team lead team", "run race train team", "lead club run race"]
    rows = [(*each.split(), at) for at, each in enumerate(phrases)]
    toys.write_pairs("phrases.tsv", rows, ("verb1", "object1", "verb2", "object2", "score"))
    (tmp_path / "mine.py").write_text(
        "skew = lambda a, b: a + 3 * b\n"
        "def as_compounds(texts):\n"
        "    noun = lambda word, head: dict(form=word, upos='NOUN', head=head, deprel='compound' if head else 'root')\n"
        "    return [[[noun(text.split()[0], 2), noun(text.split()[1], 0)]] for text in texts]\n"
    )
    (named,), (unnamed,) = (
        toys.pooled("phrases.tsv", parser=each, **system) for each in ("mine.py:as_compounds", None)
    )
    assert unnamed["value"] is not None
    assert (named["value"], named["config_id"], named["parser"]) == (unnamed["value"], unnamed["config_id"], "roles")


def test_ordered_pairs_are_compared_by_inclusion():
    toys.write_pairs("types.tsv", TYPES)
    icds_core.score([ORDERED, "pairs.tsv"], embedder="vectors.txt", out="results")
    scores = icds_core.scan("scores").collect()
    assert dict(scores.select("dataset", "similarity").unique().rows()) == {
        "types.tsv": "inclusion",
        "pairs.tsv": "cosine",
    }
    found = icds_core.scan("predictions").filter(dataset="types.tsv").collect()["prediction"]
    vectors = [(toys.VECTORS[a], toys.VECTORS[b]) for a, b, _ in TYPES]
    assert found.to_list() == pytest.approx([a @ b / (b @ b) for a, b in vectors], abs=1e-6)


def test_a_mean_is_of_one_similarity():
    toys.write_pairs("types.tsv", TYPES)
    mean = {"name": "mean", "of": [ORDERED, "pairs.tsv"], "label": "both"}
    with pytest.raises(IcdsError, match="Only some datasets of both are ordered, so name one `similarity`"):
        icds_core.score(mean, embedder="vectors.txt")
    assert set(icds_core.score(mean, embedder="vectors.txt", similarity="dot")["similarity"]) == {"dot"}


@pytest.fixture
def tables_in_two_languages(monkeypatch):
    toys.write_vectors("tr.txt", {"ılık": [1, 0], "ilik": [0, 2], "su": [1, 1]})
    toys.write_pairs("tr.tsv", [("ILIK", "ılık", 3), ("ILIK", "su", 2), ("ILIK", "ilik", 1)])
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [{"path": "tr.txt"}]}
    entries = {"turkish": entry | {"language": "tr"}, "spanish": entry | {"language": "es"}}
    monkeypatch.setenv("ICDS_CATALOG", toys.write_suite("mine.yaml", entries=entries))


@pytest.mark.usefixtures("tables_in_two_languages")
def test_texts_with_no_language_have_that_of_the_embedder():
    (row,) = toys.pooled("tr.tsv", "spearman", embedder="turkish", out="results")
    assert (row["language"], row["value"]) == ("tr", pytest.approx(1))
    assert icds_core.compose("ILIK", embedder="turkish").tolist() == [1, 0]
    assert icds_core.load_pairs(row["config_id"]).height == 3
    assert toys.pooled("tr.tsv", embedder="turkish", language="en")[0]["language"] == "en"
    with pytest.raises(IcdsError, match=r"made for es and tr\. Set the `language`"):
        icds_core.score("tr.tsv", embedder=["turkish", "spanish"])


@pytest.mark.outside
def test_a_presets_english_model_is_not_used_on_another_language():
    with pytest.raises(IcdsError, match=r"The preset's minilm is for English\. Name an `embedder` for texts in es"):
        Encoder(preset="roles", language="es")


def test_a_preset_reads_its_own_table_as_it_was_chosen_and_any_other_by_the_defaults():
    def options(embedder):
        return one_spec("test", {"preset": "whitened", "embedders": embedder}, load_catalog())[0].embedder.options

    as_chosen = {"punctuation": "drop", "lowercase": True, "compounds": "cut", "unknown": "skip"}
    assert options(None) == options("en_core_web_lg") == as_chosen
    assert options("vectors.txt") == {"punctuation": "drop"}
    (row,) = toys.pooled("pairs.tsv", embedder="vectors.txt", preset="whitened")
    assert json.loads(row["options"])["punctuation"] == "drop"


def test_texts_that_are_taken_for_english_must_read_so_under_an_english_list_of_frequencies():
    spanish = "El gato viejo duerme junto al fuego|Una niña pequeña corre por la playa|Los hombres comen pescado fresco"
    spanish += "|Ella quiere comprar otra casa nueva|Nuestro perro siempre tiene mucha hambre"
    texts = spanish.split("|")
    toys.write_pairs("pares.tsv", [(text, texts[at - 1], at) for at, text in enumerate(texts)])
    toys.write_vectors("es.txt", {word: [len(word), at] for at, word in enumerate(" ".join(texts).lower().split())})
    weighed = {"embedder": "es.txt", "transform": {"name": "norm", "alpha": 1}}
    with pytest.raises(IcdsError, match=r"pares\.tsv does not read as English\. Set its `language`: es seems to fit"):
        icds_core.score("pares.tsv", **weighed)
    for settings in (weighed | {"language": "es"}, weighed | {"language": "en"}, {"embedder": "es.txt"}):
        assert toys.pooled("pares.tsv", **settings)[0]["value"] is not None
    assert toys.pooled("pairs.tsv", **weighed | {"embedder": "vectors.txt"})[0]["language"] == "en"


def test_single_ratings_with_no_rater_column_are_averaged():
    toys.write_pairs("single.tsv", [(a, b, gold + step) for step in (-1, 0.25, 0.75) for a, b, gold in toys.PAIRS])
    (single,), (means,) = (toys.pooled(name, embedder="vectors.txt") for name in ("single.tsv", "pairs.tsv"))
    assert (single["n"], single["value"]) == (5, pytest.approx(means["value"]))


def test_a_system_that_leaves_out_its_hard_pairs_is_not_the_best(cli):
    toys.write_pairs("many.tsv", [(f"a{at}", f"b{at}", at) for at in range(20)])
    predicted = [(19 - at if at % 4 == 1 else at) / 20 for at in range(20)]
    for name, kept in (("every", range(20)), ("easy", [at for at in range(20) if at % 4 != 1])):
        toys.write_pairs(f"{name}.tsv", [(at, predicted[at]) for at in kept], ("item_id", "prediction"))
        cli("import", "many.tsv", f"{name}.tsv", "--name", name, "--language", "en")
    lines = cli("results", "--format", "markdown").splitlines()
    every, easy = (next(line for line in lines if f"| {name} " in line) for name in ("every", "easy"))
    assert "**" in every
    assert ("1.000" in easy, "(25% empty)" in easy, "**" in easy) == (True, True, False)


def test_a_gain_is_credited_to_all_that_changed():
    study.write_pairs("made-up.tsv", 0, 150)
    Path("mine.py").write_text("same = lambda vectors: vectors\n")
    Path("stop.txt").write_text("\n".join(toys.WORDS[:5]))
    changed = {"embedders": {"name": "vectors.txt", "stopwords": "stop.txt"}, "transforms": "mine.py:same"}
    suite = make_suite(
        "test", {"datasets": "made-up.tsv", "compositions": "sum", "grids": [{"embedders": "vectors.txt"}, changed]}
    )
    (answer,) = evaluate(suite, load_catalog(), Executor(), out=None).answers
    assert "the transform together with the embedder's options" in answer.what_mattered()


def test_a_cell_of_several_words_is_its_whole_key_or_the_sum_of_its_words():
    axes = dict(zip(["buy", "sports", "car", "ice_cream", "ice", "cream"], np.eye(6), strict=True))
    toys.write_vectors("words.txt", axes)
    rows = [
        ("buy", one, "buy", other, at)
        for at, (one, other) in enumerate(
            [("sports car", "ice cream"), ("sports car", "car"), ("ice cream", "cream"), ("red car", "car")]
        )
    ]
    toys.write_pairs("cells.tsv", rows, ("verb1", "object1", "verb2", "object2", "score"))
    icds_core.score("cells.tsv", embedder="words.txt", composition="sum", out="results")
    found = icds_core.scan("predictions").collect()["prediction"].to_list()
    assert found == pytest.approx([1 / 6**0.5, 2 / 6**0.5, 1 / 2, 1])


def test_a_mark_gives_no_vector_to_a_text_of_unknown_words():
    vectors = Encoder(embedder="vectors.txt", composition="sum").encode(["สวัสดี.", "The สวัสดี.", "."])
    assert vectors.any(axis=1).tolist() == [False, True, True]


def test_a_contraction_is_stopped_by_its_parts():
    toys.write_vectors("own.txt", {"cat": [1, 0], "don't": [0, 1], "do": [0, 1], "n't": [0, 1]})
    Path("stop.txt").write_text("do\nn't\n")
    stopping = {"name": "own.txt", "stopwords": "stop.txt"}
    assert icds_core.compose("cat don't", embedder=stopping, composition="sum").tolist() == [1, 0]


@pytest.mark.parametrize("scores", [(2, 1, -2, 0, -999), (0.8, 1.2, -0.4, 0, 999), (4, 3, 2, -1, -999)])
def test_a_code_for_no_score_is_seen_among_negative_scores(scores):
    toys.write_pairs("coded.tsv", [(a, b, score) for (a, b, _), score in zip(toys.PAIRS, scores, strict=True)])
    with pytest.raises(IcdsError, match=f"unlabelled: {scores[-1]}"):
        icds_core.score("coded.tsv", embedder="vectors.txt")


def test_a_stray_quote_before_a_comma_loses_no_row():
    Path("stray.csv").write_text(
        'a,b,score\n"a cat, too,a dog,1\nthe car",a bus,2\n' + "tea,cat,3\nowl,cat,4\ndog,owl,5\n"
    )
    with pytest.raises(IcdsError, match="line 2: a quotation mark opens a text that runs to line 3"):
        icds_core.load_dataset("stray.csv")


def test_a_language_code_may_have_capitals():
    assert toys.pooled("pairs.tsv", embedder="vectors.txt", language="pt-BR")[0]["language"] == "pt-br"

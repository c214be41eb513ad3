"""What a dataset or an embedder implies, where the user names nothing."""

import json

import pytest

import icds_core
from icds_core import Encoder, IcdsError
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import one_spec
from tests.support import corpora, toys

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

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from model2vec import StaticModel
from scipy import stats
from sentence_transformers import SentenceTransformer

import icds_core
from icds_core.base.arrays import unit_rows
from tests.support import toys
from tests.support.commands import icds

WITHOUT_ICDS = """
import json, sys
sys.modules.update(dict.fromkeys(["icds_core", "flows", "tasks"]))
from sentence_transformers import SentenceTransformer
model = SentenceTransformer("exported", device="cpu")
print(json.dumps(model.similarity_pairwise(*map(model.encode, json.load(open("texts.json")))).tolist()))
"""
TEXTS = [*(pair[0] for pair in toys.PAIRS), "", "Mr. Owl’s TEA isn't cold… qq 3.5 U.S. mr. o'clock Jr.'s"]


@pytest.mark.parametrize(
    "options",
    [
        {"lowercase": True, "compounds": "cut"},
        {"lowercase": False},
        {"lowercase": True, "punctuation": "drop", "stopwords": "stop.txt"},
    ],
)
def test_a_static_system_is_a_plain_table_with_our_words(files, cli, options):
    words = [*toys.WORDS, "mr.", "Mr.", "mr", "'s", "n't", "...", "3.5", "u.s.", "o'clock", "jr.", "The"]
    toys.write_vectors(
        "vectors.txt", dict(zip(words, np.random.RandomState(1).normal(size=(len(words), 4)), strict=True))
    )
    settings = {"embedder": {"name": "vectors.txt", **options}, "transform": {"name": "sif", "fit_on": "words.txt"}}
    flags = [part for name, value in settings.items() for part in (f"--{name}", json.dumps(value))]
    assert "needs no ICDS" in cli("export", *flags, "--out", "exported")
    ours = pytest.approx(unit_rows(icds_core.Encoder(**settings).encode(TEXTS)), abs=1e-5)
    assert SentenceTransformer("exported", device="cpu").encode(TEXTS) == ours
    assert StaticModel.from_pretrained("exported").encode(TEXTS) == ours


def test_the_default_lookups_are_exported_as_a_table_and_the_command_says_where_it_differs(cli):
    words = ["Lisbon", "turkey", "Turkey", "ice", "cream", "ice_cream", "cash", "cow", "_", "e", "mail", "e-mail"]
    toys.write_vectors("vectors.txt", dict(zip(words, np.eye(len(words)), strict=True)))
    shown = " ".join(cli("export", "--embedder", "vectors.txt", "--composition", "sum", "--out", "exported").split())
    assert all(part in shown for part in ("needs no ICDS", "`Turkey` has the vector of `turkey`", "cuts `e-mail`"))
    ours, theirs = icds_core.Encoder(embedder="vectors.txt", composition="sum"), StaticModel.from_pretrained("exported")
    alike = ["Lisbon ice_cream", "cash_cow lisbon", "cash _ cow"]
    expected = unit_rows(ours.encode([*alike, "turkey", "ice e mail"]))
    assert theirs.encode([*alike, "Turkey", "ice e-mail"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("table", ["sample", pytest.param("en_core_web_lg", marks=pytest.mark.reproduction)])
def test_whitened_scores_alike_where_there_is_no_icds(mirror, cli, table):
    embedder = mirror / "vectors_sample/vectors.bin" if table == "sample" else table
    cli("export", "--preset", "whitened", "--embedder", embedder, "--out", "exported")
    pairs = icds_core.load_dataset("stsb-test")
    Path("texts.json").write_text(json.dumps([pairs[side].to_list() for side in ("text_a", "text_b")]))
    theirs = json.loads(icds("-c", WITHOUT_ICDS, command=[sys.executable]).stdout)
    (ours,) = toys.pooled("stsb-test", preset="whitened", embedder=embedder)
    assert stats.pearsonr(pairs["gold"], theirs).statistic == pytest.approx(ours["value"], abs=0.002)


def test_any_other_system_is_a_module(files, cli):
    shown = cli(
        "export", "--embedder", "vectors.txt", "--composition", "mine.py:product", "--similarity", "dot", "--out", "e"
    )
    assert "trust_remote_code=True" in shown
    encoder = icds_core.Encoder(embedder="vectors.txt", composition="mine.py:product", similarity="dot")
    SentenceTransformer("e", device="cpu", trust_remote_code=True).save("again", create_model_card=False)
    model = SentenceTransformer("again", device="cpu", trust_remote_code=True)
    vectors = model.encode(TEXTS, batch_size=2)
    assert np.array_equal(vectors, encoder.encode(TEXTS))
    assert model.similarity(vectors, vectors).numpy() == pytest.approx(
        encoder.similarity(TEXTS, TEXTS), rel=1e-4, abs=1e-5
    )


@pytest.mark.parametrize("how", [{}, {"words": "alone"}])
def test_a_sentence_encoder_as_it_is_and_as_a_table_of_common_words(tiny_models, cli, how):
    embedder, texts = {"name": tiny_models["dense"], **how}, ["The old dog is cold.", "A cat, a mouse"]
    composition = "sum" if how else "model"
    shown = cli(
        "export", "--embedder", json.dumps(embedder), "--composition", composition, "--words", 6000, "--out", "e"
    )
    assert "needs no ICDS" in shown
    ours = unit_rows(icds_core.Encoder(embedder=embedder, composition=composition).encode(texts))
    assert SentenceTransformer("e", device="cpu").encode(texts) == pytest.approx(ours, abs=1e-5)


def test_sparse_vectors_are_refused(cli):
    with pytest.raises(icds_core.IcdsError, match="sparse"):
        cli("export", "--embedder", "overlap", "--out", "exported")

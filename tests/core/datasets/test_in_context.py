"""CoSimLex and RELPRON. The small files' ratings are model-labelled, and mean nothing."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers as hf
from scipy import stats
from sklearn.metrics import average_precision_score

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import corpora, reference, toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")

HEADER = "word1 word2 context1 context2 sim1 sim2 word1_context1 word2_context1 word1_context2 word2_context2".split()
PROPERTIES = [
    "SBJ coach_N: manager_N that train_V team_N ",
    "SBJ coach_N: athlete_N that lead_V club_N",
    "OBJ race_N: club_N that athlete_N run_V",
    "OBJ club_N: team_N that manager_N lead_V",
]


@pytest.fixture(autouse=True)
def _catalog(monkeypatch):
    entry = {"kind": "dataset", "licence": "none", "citation": "none", "language": "en"}
    entries = {
        f"my-{name}": entry | {"format": name, "sources": [{"path": f"{name}.txt"}]} for name in ("cosimlex", "relpron")
    }
    monkeypatch.setenv("ICDS_CATALOG", toys.write_suite("catalog.yaml", entries=entries))


def write_contexts(count=12):
    random, rows = np.random.RandomState(0), []
    for _ in range(count):
        one, other, *rest = random.permutation(toys.WORDS[:-1])
        first = f"{other} {rest[0]} <strong>{one}</strong> {rest[1]} <strong>{other}</strong>."
        second = f"<strong>{other}</strong> {rest[2]} ice-<strong>{one}s</strong>"
        rows.append([one, other, first, second, *random.uniform(0, 10, 2).round(2), one, other, f"{one}s", other])
    toys.write_pairs("cosimlex.txt", rows, [name.capitalize() for name in HEADER])
    return rows


def test_the_marked_words_are_compared_in_each_context_and_the_change_is_scored(tiny_models, cli):
    rows, folder = write_contexts(), tiny_models["bert"]
    model, tokeniser = hf.AutoModel.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)

    def similarity(context):
        parts = [tokeniser.tokenize(part) for part in context.replace("</", "<").split("<strong>")]
        ids = tokeniser.convert_tokens_to_ids(["[CLS]", *(piece for part in parts for piece in part), "[SEP]"])
        states = model(torch.tensor([ids])).last_hidden_state[0, 1:-1].detach().split(list(map(len, parts)))
        return reference.cosine(states[1].mean(0).numpy(), states[3].mean(0).numpy())

    scores = icds_core.score("my-cosimlex", embedder=[folder, {"name": folder, "layer": 1}], out="results")
    own = scores.filter(config_id=scores["config_id"][0])
    predicted, gold = (
        np.array([[similarity(row[2]), similarity(row[3])] for row in rows]),
        np.array([row[4:6] for row in rows]),
    )
    assert table("predictions").filter(config_id=own["config_id"][0])["prediction"].to_list() == pytest.approx(
        predicted.ravel(), abs=1e-5
    )
    first = own.row(0, named=True)
    assert (first["metric"], first["readout"]) == ("change", "target")
    assert first["value"] == pytest.approx(
        reference.cosine(np.diff(predicted).ravel(), np.diff(gold).ravel()), abs=1e-4
    )
    assert first["ci_low"] < first["value"] < first["ci_high"]
    in_second = own.filter(subset="context 2", metric="pearson")["value"].item()
    assert in_second == pytest.approx(stats.pearsonr(predicted[:, 1], gold[:, 1]).statistic, abs=1e-4)
    assert "bootstrap" in cli("compare", *scores["config_id"].unique())
    assert f"cosine = {predicted[0, 1]:.4f}" in cli("explain", first["config_id"], "--item", 1)


def test_a_static_table_predicts_no_change_and_whole_texts_make_no_sense():
    write_contexts()
    toys.write_vectors("vectors.txt", toys.VECTORS | {f"{word}s": vector for word, vector in toys.VECTORS.items()})
    scores = icds_core.score("my-cosimlex", embedder="vectors.txt")
    assert scores.select("metric", "value", "null_reason").row(0) == ("change", None, "no change is predicted")
    assert scores.filter(metric="pearson")["value"].null_count() == 0
    with pytest.raises(IcdsError, match="takes the read-out `target`"):
        icds_core.score("my-cosimlex", embedder="vectors.txt", readout="text")


def test_marks_that_stay_in_the_texts_are_counted(caplog):
    toys.write_pairs(
        "some.tsv",
        [("<strong>cat</strong>", f"<strong>{word}</strong>", 1) for word in ("dog", "owl")]
        + [("<strong>cat</strong>", "tea", 2)],
    )
    icds_core.load_dataset("some.tsv")
    assert "the <strong> tags in 5 texts stay there, as 'tea' marks no single target" in caplog.text


def test_your_own_pairs_may_mark_targets(toy):
    with pytest.raises(IcdsError, match="needs one <strong>"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", readout="target")
    words = ["cat", "dog", "owl"]
    toys.write_pairs(
        "pairs.tsv",
        [("a <strong>mouse</strong> sleeps", f"the <strong>{word}</strong>", n) for n, word in enumerate(words)],
    )
    icds_core.score("pairs.tsv", embedder="vectors.txt", readout="target", out="results")
    expected = [reference.cosine(toys.VECTORS["mouse"], toys.VECTORS[word]) for word in words]
    assert table("predictions")["prediction"].to_list() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("parser", [None, "rules-1"])
def test_a_baseline_composes_a_clauses_content_words_without_that(parser):
    Path("relpron.txt").write_text("\n".join(PROPERTIES))
    words = sorted(set(re.findall(r"(\w+)_[NV]", " ".join(PROPERTIES))))
    vectors = dict(zip([*words, "that"], np.random.RandomState(0).randn(len(words) + 1, 5), strict=True))
    Path("words.txt").write_text("".join(f"{word} {' '.join(map(str, each))}\n" for word, each in vectors.items()))
    icds_core.score("my-relpron", embedder="words.txt", composition="sum", parser=parser, out="results")
    pairs = table("items").select(pl.col("text_a", "text_b").str.replace_all("</?strong>| that", "")).rows()
    expected = [reference.cosine(vectors[a], sum(map(vectors.get, b.split()))) for a, b in pairs]
    assert table("predictions")["prediction"].to_list() == pytest.approx(expected, abs=1e-5)


def test_map_is_the_mean_of_each_terms_average_precision_ties_included():
    Path("relpron.txt").write_text("\n".join(PROPERTIES))
    corpora.counts_table().write_parquet("counts.parquet")
    settings = {"corpus": "counts.parquet", "readout": ["text", "target"], "out": "results"}
    rows = toys.pooled("my-relpron", "map", embedder=["overlap", "explicit-2021"], **settings)
    assert len(rows) == 4 and rows[0]["n"] == 12
    for row in rows:
        own = (
            table("predictions")
            .filter(config_id=row["config_id"])
            .join(table("items")["item_id", "group"], on="item_id")
        )
        terms = [average_precision_score(term["gold"], term["prediction"]) for term in own.partition_by("group")]
        assert row["value"] == pytest.approx(np.mean(terms))
    assert rows[0]["value"] < 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("relpron", "SBJ coach_N: manager_N that team_N train_V", "line 1: expected a line such as"),
        ("relpron", "", "has 0 scored pairs"),
        ("cosimlex", "word1\tword2\tsim1\na\tb\t1", "Unknown column 'context1'"),
        ("cosimlex", "\t".join(HEADER) + "\na\tb\ta b\ta b\t1\t2\ta\tb\ta\tb", "line 2: a context must mark"),
    ],
)
def test_a_malformed_file_is_named(name, text, message):
    Path(f"{name}.txt").write_text(text)
    with pytest.raises(IcdsError, match=message):
        icds_core.load_dataset(f"my-{name}")


def test_the_public_files_have_their_published_sizes(mirror):
    assert icds_core.load_dataset("cosimlex").height == 2 * 340
    for split, terms, properties in (("dev", 65, 518), ("test", 73, 569)):
        items = icds_core.load_dataset(f"relpron-{split}")
        assert (items.height, items["gold"].sum()) == (terms * properties, properties)


def test_the_word2def_to_choose_on_shares_no_word_or_definition_with_mens(mirror):
    dev, men = icds_core.load_dataset("word2def-dev"), icds_core.load_dataset("def2def")
    assert dev.filter(gold=1).height > 500
    assert not dev["text_b"].is_in(pl.concat([men["word_a"], men["word_b"]]).implode()).any()
    assert not dev["text_a"].is_in(pl.concat([men["text_a"], men["text_b"]]).implode()).any()

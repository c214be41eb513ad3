import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import TRIPLE
from tests.support import toys
from tests.support.commands import table
from tests.support.corpora import CLAUSES, counts_table

pytestmark = pytest.mark.usefixtures("no_report")

PHRASES = [
    ("coach", "run", "team", "lead", 6),
    ("athlete", "run", "race", "train", 2),
    ("manager", "train", "club", "run", 3),
    ("unicorn", "run", "team", "gallop", 1),
]


@pytest.fixture(autouse=True)
def _files():
    counts_table().write_parquet("counts.parquet")
    toys.write_pairs("phrases.tsv", PHRASES, ("subject", "verb", "object", "landmark", "score"))


def scored(corpus="counts.parquet", embedder="explicit-2021", **settings):
    return toys.pooled("phrases.tsv", embedder=embedder, corpus=corpus, language="en", **settings)


def test_unknown_words_unseen_slots_and_zero_products_are_counted():
    (row,) = scored(readout="head")
    names = ("n_tokens", "n_unknown_tokens", "n_empty_pairs", "n_backed_off_texts", "n_collapsed_pairs")
    assert [row[name] for name in names] == [24, 3, 1, 2, 1]
    assert scored(readout="head", embedder={"name": "explicit-2021", "empty_texts": "drop"})[0]["n"] == 3


def as_parts(counts):
    Path("parts").mkdir()
    counts.head(3).write_parquet("parts/0.parquet")
    counts.tail(-3).write_parquet("parts/1.parquet")
    return "parts"


def as_other_types(counts):
    changed = counts.with_columns(
        pl.col("head").str.to_titlecase().cast(pl.Categorical), pl.col("count").cast(pl.Float32), note=pl.lit("-")
    )
    changed.select(reversed(changed.columns)).rename(str.upper).write_parquet("other.pq")
    return "other.pq"


def as_csv(counts):
    counts.write_csv("counts.csv", separator=";", include_bom=True, line_terminator="\r\n")
    return "counts.csv"


def summed(counts):
    counts.group_by(TRIPLE).sum().write_parquet("summed.parquet")
    return "summed.parquet"


@pytest.mark.parametrize("save", [as_parts, as_other_types, as_csv, summed])
def test_counts_made_elsewhere_give_the_same_score_however_they_are_saved(save):
    assert scored(save(counts_table()))[0]["value"] == scored()[0]["value"] is not None


def test_rows_that_are_not_lexical_are_left_out_with_a_warning(caplog):
    pl.concat([counts_table(), counts_table().head(2).with_columns(dependent_pos=pl.lit("PRON"))]).write_parquet(
        "more.parquet"
    )
    assert scored("more.parquet")[0]["value"] == scored()[0]["value"]
    assert "left out 2 rows with a word that is no NOUN" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop("head_pos"), "Unknown column 'head_pos'"),
        (lambda table: table.with_columns(pl.col("count") - 2), "row 3: the count is not a whole number"),
        (lambda table: table.with_columns(pl.col("count") / 2), "row 3: the count is not a whole number"),
        (
            lambda table: table.with_columns(pl.col("head").replace("lead", None)),
            "row 3: a word, tag or relation is missing",
        ),
        (
            lambda table: table.with_columns(pl.col("relation").replace("obj", "dobj")),
            "row 2: the relation is not normalised",
        ),
        (lambda table: table.with_columns(head_pos=pl.lit("VB")), "has no NOUN, PROPN"),
        (lambda table: table.clear(), "has no NOUN, PROPN"),
        (lambda table: table.filter(relation="nsubj"), "has no `obj` dependency"),
    ],
)
def test_bad_counts_get_one_message(change, cause):
    change(counts_table()).write_parquet("bad.parquet")
    with pytest.raises(IcdsError, match=rf"bad\.parquet.*{cause}"):
        scored("bad.parquet")


def test_text_is_not_taken_for_counts():
    Path("corpus.txt").write_text("Owls hunt voles.\n")
    for name in ("corpus.txt", "wikipedia-tiny"):
        with pytest.raises(IcdsError, match="icds corpus build"):
            scored(name)


def test_two_corpora_stand_side_by_side_and_a_changed_one_replaces_its_own_scores():
    counts_table(CLAUSES | {"coach run team": 9}).write_parquet("other.parquet")
    before = [scored(name, out="results")[0]["value"] for name in ("counts.parquet", "other.parquet")]
    counts_table(CLAUSES | {"athlete lead race": 9}).write_parquet("other.parquet")
    after = scored("other.parquet", out="results")[0]["value"]
    current = table("scores").filter(metric="pearson")
    assert len({*before, after}) == 3
    assert {json.loads(options)["corpus"]: value for options, value in current.select("options", "value").rows()} == {
        "counts.parquet": before[0],
        "other.parquet": after,
    }


@pytest.mark.parametrize(
    ("dataset", "settings", "cause"),
    [
        ("pairs.tsv", {"embedder": "explicit"}, "needs phrases whose words have roles, which pairs.tsv does not give"),
        ("pairs.tsv", {"embedder": "vectors.txt", "readout": "head"}, "the read-out `head` needs phrases"),
        ("phrases.tsv", {"embedder": "vectors.txt", "composition": "incremental"}, "needs a preference model"),
        ("phrases.tsv", {"embedder": "vectors.txt", "direction": ["l2r", "both"]}, "has the direction `both`"),
        ("phrases.tsv", {"embedder": {"name": "dense", "contexts": 5}}, "has no option `contexts`"),
        ("phrases.tsv", {"embedder": {"name": "vectors.txt", "fillers": 5}}, "has no option `fillers`"),
        ("phrases.tsv", {"embedder": {"name": "explicit", "fillers": 0}}, "neither a whole number above 0 nor `all`"),
        ("phrases.tsv", {"embedder": "dense"}, "has no word2vec vectors"),
    ],
)
def test_what_cannot_be_is_refused(toy, dataset, settings, cause):
    with pytest.raises(IcdsError, match=cause):
        icds_core.score(dataset, corpus="counts.parquet", **settings)


def test_a_users_file_goes_before_a_preference_model_of_its_name():
    toys.write_vectors("dense", {"owl": np.array([3.0, 4.0])})
    assert icds_core.compose("owl", embedder="dense").tolist() == [3, 4]

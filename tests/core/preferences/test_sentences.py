"""Preferences on whole dependency trees."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import COUNTS
from icds_core.preferences import composing
from icds_core.preferences.composing import SentenceComposer, link_words
from icds_core.syntax.parsers.spacy import SpacyParser
from icds_core.syntax.parsers.tree_files import TreeFile
from icds_core.syntax.tokens import parse_table
from tests.support import corpora, reference, toys
from tests.support.commands import table
from tests.support.preferences import Plain, by_context, open_model

pytestmark = pytest.mark.usefixtures("no_report")

OTHERS = [
    ("team", "NOUN", "amod", "young", "ADJ", 2),
    ("coach", "NOUN", "amod", "young", "ADJ", 1),
    ("run", "VERB", "obl:in", "club", "NOUN", 3),
    ("run", "VERB", "obl:with", "team", "NOUN", 1),
    ("train", "VERB", "obl:at", "race", "NOUN", 1),
]
LONG = (
    "The/the/DET/2/det coaches/coach/NOUN/3/nsubj ran/run/VERB/0/root young/young/ADJ/5/amod teams/team/NOUN/3/obj "
    "at/at/ADP/7/case clubs/club/NOUN/3/obl yesterday/yesterday/ADV/3/advmod"
)


def parsed(tree):
    Path("trees.conllu").write_text(corpora.conllu(tree))
    texts = [" ".join(word.split("/")[0] for word in tree.split())]
    return link_words(parse_table(texts, TreeFile(Path("trees.conllu")).parse(texts), ["dependency_l2r"]))[1]


def links_of(text):
    return {(text.lemmas[head], relation, text.lemmas[other]) for relation, head, other in text.links.rows()}


def predictions(dataset, **settings):
    (row,) = toys.pooled(dataset, out="results", **settings)
    return table("predictions").filter(config_id=row["config_id"])["prediction"].to_list()


@pytest.mark.parametrize("name", ["explicit", "explicit-2021", "dense", "dense-2021"])
def test_on_subject_verb_object_it_is_the_2021_method(name, monkeypatch):
    monkeypatch.setattr(composing, "_STEPS_AT_A_TIME", 5)
    Path("text.conllu").write_text(corpora.clauses(300, seed=0))
    corpora.build("text.conllu", language="en")
    toys.write_pairs(
        "phrases.tsv", [*corpora.CLAUSE_PAIRS, ("yeti", "see", "cat", "owl", "zap", "fox", 2)], corpora.CLAUSE_COLUMNS
    )
    random = np.random.RandomState(0)
    toys.write_vectors("vectors.txt", {word: random.normal(size=5) for word in corpora.NOUNS + corpora.VERBS})
    model = {"name": name, "corpus": "corpus"} | ({"vectors": "vectors.txt"} if "dense" in name else {})
    for direction in ("l2r", "r2l", "both"):
        for readout in ("head", "subject", "object"):
            of_2021 = predictions("phrases.tsv", embedder=model, readout=readout, direction=direction)
            of_trees = predictions("phrases.tsv", embedder=model | {"context": direction}, readout=readout)
            assert np.std(of_2021) > 0.01
            assert of_trees == pytest.approx(of_2021, abs=1e-5)


def test_every_word_of_a_longer_tree_meets_each_partner_and_backs_off():
    counts = pl.concat([corpora.counts_table(), pl.DataFrame(OTHERS, COUNTS, orient="row")])
    counts.write_parquet("counts.parquet")
    preferences = open_model("counts.parquet", association="count")
    plain, text = Plain(counts, preferences.options), parsed(LONG)
    composer = SentenceComposer(preferences, text, np.array([1, 2, 3, 4, 6]))

    def of(*slot):
        return plain.preference(slot)

    # `run` was never seen with "at", and most often with "in"; the corpus has no `advmod` at all.
    verb = [of("coach", "nsubj", "dependent"), of("team", "obj", "dependent"), of("club", "obl:in", "dependent")]
    expected = [
        plain.combined("coach", of("run", "nsubj", "head")),
        plain.combined("run", *verb),
        plain.combined("young", of("team", "amod", "head")),
        plain.combined("team", plain.in_context("run", "obj", "coach", "nsubj"), of("young", "amod", "dependent")),
        plain.combined("club", of("run", "obl:in", "head")),
    ]
    found = composer.read("l2r")
    assert all(expected)
    for row, vector in enumerate(expected):
        named = {
            (word, relation, side): value
            for (word, relation, side), value in by_context(preferences, found.vectors[[row]]).items()
        }
        assert sorted(named.values()) == pytest.approx(sorted(filter(None, vector.values())))
    assert found.backed_off.tolist() == [False, True, False, False, True]
    assert (composer.read("r2l").vectors[[3]] != found.vectors[[3]]).nnz
    assert not (composer.read("none").vectors != composer.bare).nnz


def test_a_relative_pronoun_stands_for_its_noun_in_either_scheme(spacy_model):
    clause = "teams/team/NOUN/0/root that/that/PRON/4/obj coaches/coach/NOUN/4/nsubj train/train/VERB/1/acl:relcl"
    assert links_of(parsed(clause)) == {("train", "obj", "team"), ("train", "nsubj", "coach")}
    texts = ["The dog that chased the cat was bitten by a snake in the garden.", ""]
    text = link_words(parse_table(texts, SpacyParser(spacy_model).parse(texts), ["dependency_l2r"]))[1]
    assert {
        ("chase", "nsubj", "dog"),
        ("chase", "obj", "cat"),
        ("bite", "obj", "dog"),
        ("bite", "nsubj", "snake"),
    } < links_of(text)


@pytest.mark.parametrize("name", ["explicit-2021", "dense-2021"])
def test_the_words_in_context_go_to_the_2022_compositions(name, cli):
    corpora.counts_table().write_parquet("counts.parquet")
    clauses = ["coach run team", "manager lead team", "athlete run race", "coach train club"]
    corpora.write_clauses("trees.conllu", dict.fromkeys(clauses, 1))
    texts = ["{} {}s {} .".format(*clause.split()) for clause in clauses]
    toys.write_pairs("pairs.tsv", [(texts[0], other, place) for place, other in enumerate(texts[1:])])
    random = np.random.RandomState(0)
    vectors = {word: random.normal(size=4).round(3) for word in sorted({*" ".join(clauses).split()})}
    toys.write_vectors("vectors.txt", vectors)
    options = {"vectors": "vectors.txt"} if "dense" in name else {"association": "count"}
    plain = Plain(
        corpora.counts_table(),
        open_model("counts.parquet", name, **options).options,
        vectors if "dense" in name else None,
    )
    words = [[plain.read(clause.split(), role, "both") for role in ("head", "subject", "object")] for clause in clauses]
    keys = sorted({key for own in words for word in own for key in word})

    def composed(own):
        rows = np.array([[word.get(key, 0) for key in keys] for word in own])
        rows = rows if "dense" in name else rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
        return reference.fold([0, 1, 2], dict(enumerate(rows)), "inf")

    settings = {"embedder": {"name": name, **options}, "corpus": "counts.parquet", "structure": "dependency"}
    found = predictions("pairs.tsv", parser="trees.conllu", **settings)
    assert found == pytest.approx([reference.cosine(composed(words[0]), composed(own)) for own in words[1:]], abs=1e-5)
    assert table("scores")["n_filtered_tokens"][0] == 4
    assert f"cosine = {found[0]:.4f}" in cli("explain", name, "--item", 0)
    with pytest.raises(IcdsError, match="needs dependency trees"):
        icds_core.score("pairs.tsv", parser="rules-1", **settings)
    with pytest.raises(IcdsError, match="with `context: none`" if "dense" in name else "needs dense vectors"):
        icds_core.score("pairs.tsv", parser="trees.conllu", transform="centre", **settings)

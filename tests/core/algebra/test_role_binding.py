import json
import logging
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.compositions.roles import signs_of
from icds_core.algebra.properties import Search, check_composition
from icds_core.base.errors import IcdsError
from icds_core.syntax.phrases import Phrase, sentence_of
from icds_core.syntax.tokens import parse_table, with_random_relations
from icds_core.syntax.trees import SHAPES
from tests.support import labelled, reference, toys

pytestmark = pytest.mark.usefixtures("no_report")

TEXTS = [*map(labelled.text_of, labelled.TREES)]
V = toys.VECTORS


@pytest.fixture(autouse=True)
def _trees(toy):
    labelled.write_conllu("trees.conllu", labelled.TREES)
    toys.write_pairs("pairs.tsv", [(TEXTS[0], text, gold) for gold, text in enumerate(TEXTS[1:])])


def encoder(embedder="vectors.txt", parser="trees.conllu", language="en", **options):
    composition = {"name": "roles", "negation": "negators", **options}
    return icds_core.Encoder(embedder=embedder, parser=parser, composition=composition, language=language)


def unit(vector):
    return vector / np.linalg.norm(vector)


def pair(a, b):
    return signs_of("pair", len(a)) * a * np.roll(b, 1) / np.sqrt(np.linalg.norm(a) * np.linalg.norm(b))


def expected(whole, roles, pairs, rho=0.3, share=0.4):
    structure = np.sqrt(1 - share) * unit(roles) + np.sqrt(share) * unit(pairs)
    return pytest.approx(np.concatenate([np.sqrt(1 - rho) * unit(whole), np.sqrt(rho) * unit(structure)]), abs=1e-5)


def by_roles(agent, verb, patient):
    return signs_of("agent", len(verb)) * (agent - patient) + 0.5 * signs_of("predicate", len(verb)) * verb


def neighbours(*words):
    return sum(0.7**gap * pair(a, b) for at, a in enumerate(words) for gap, b in enumerate(words[at + 1 : at + 4]))


def test_a_vector_is_what_the_formula_gives():
    old, cat, chased, mouse = (V[word] for word in ("old", "cat", "chased", "mouse"))
    whole, roles = sum(V[word] for word in TEXTS[0].split()), by_roles(old + cat, chased, mouse)
    usual, written = neighbours(old, cat, chased, mouse), neighbours(mouse, chased, old, cat)
    edges = pair(old, cat) + pair(cat, chased) + pair(mouse, chased)
    for kind, pairs in {"written": written, "usual": usual, "both": written + usual, "edges": edges}.items():
        assert encoder(rho=0.3, pair_share=0.4, pairs=kind).encode(TEXTS[2]) == expected(whole, roles, pairs)
    assert encoder(rho=0.3, pair_share=0.4).encode(TEXTS[3]) == expected(whole, -roles, -usual)
    within = by_roles(reference.fold(["old", "cat"], V, "inf"), chased, mouse)
    assert encoder(rho=0.3, pair_share=0.4, within="inf").encode(TEXTS[0]) == expected(whole, within, usual)


def test_a_contextual_word_is_bound_without_the_texts_mean(tiny_models):
    model = {"name": tiny_models["bert"], "words": "mean"}
    words = icds_core.Encoder(embedder=model, parser="trees.conllu", composition=_words_plugin()).encode(TEXTS[0])
    words = words.reshape(6, -1).astype(float)
    _, old, cat, chased, _, mouse = words - words.mean(axis=0)
    assert encoder(model, rho=0.3, pair_share=0.4).encode(TEXTS)[0] == expected(
        words.sum(axis=0), by_roles(old + cat, chased, mouse), neighbours(old, cat, chased, mouse)
    )


def _words_plugin():
    Path("mine.py").write_text("def words(batch):\n    return batch.vectors.reshape(len(batch), -1)\n")
    return "mine.py:words"


def test_the_signs_never_change():
    """Saved vectors must stay comparable with new ones."""
    assert "".join("+" if sign > 0 else "-" for sign in signs_of("agent", 16)) == "+++-+-++-+-+++-+"


def test_rho_mixes_the_cosine_of_the_sum_with_that_of_the_structure():
    plain = icds_core.Encoder(embedder="vectors.txt", composition="sum").similarity(TEXTS, TEXTS)
    none, some, only = (encoder(rho=rho).similarity(TEXTS, TEXTS) for rho in (0, 0.25, 1))
    assert none == pytest.approx(plain, abs=1e-6)
    assert some == pytest.approx(0.75 * plain + 0.25 * only, abs=1e-6)


def test_a_real_parser_sets_a_passive_above_a_swap_and_a_negation(spacy_model):
    wide = np.random.default_rng(0).normal(size=(len(V), 200))
    toys.write_vectors("wide.txt", dict(zip(V, wide, strict=True)))
    others = ["The cat was chased by the dog.", "The cat chased the dog.", "The dog never chased the cat."]
    found = encoder("wide.txt", "spacy", pairs="usual", rho=0.3)
    passive, swapped, negated = found.similarity("The dog chased the cat.", others)[0]
    assert (passive, negated) == pytest.approx((1, 0.4), abs=1e-5)
    assert swapped < 0.7
    odd = ["", "zzz", "the", "Cat.", "dog dog"]
    assert np.linalg.norm(found.encode(odd), axis=1) == pytest.approx([0, 0, 1, 1, 1])
    assert found.encode(odd) == pytest.approx(np.array([found.encode(text) for text in odd]), abs=1e-6)


def test_a_lone_word_in_context_has_no_structure_however_it_is_rounded(tiny_models, spacy_model):
    vectors = encoder(tiny_models["bert"], "spacy").encode(["cat", "catdogs", "the cat sleeps"])
    assert np.hsplit(vectors, 2)[1].any(axis=1).tolist() == [False, False, True]


def test_options_are_swept_labelled_and_found_again(cli):
    swept = {"name": "roles", "rho": [0.1, 0.5], "negators": ["never", "nope"], "negation": "negators"}
    scores = icds_core.score(
        "pairs.tsv", embedder="vectors.txt", parser="trees.conllu", composition=swept, out="results"
    )
    assert {json.loads(each)["composition_options"]["rho"] for each in scores["options"]} == {0.1, 0.5}
    assert "rho=0.1" in cli("results")
    found = icds_core.Encoder.from_results("results", "rho=0.5")
    assert found.encode(TEXTS) == pytest.approx(encoder(rho=0.5).encode(TEXTS))


def test_a_language_without_negators_is_refused_until_they_are_listed(caplog):
    with pytest.raises(IcdsError, match=r"knows no negators of the language fi.*negation: none"):
        encoder(language="fi", negation="verbs")
    assert encoder(language="fi", negation="none", rho=1).similarity(TEXTS[0], TEXTS[3]) == pytest.approx(1)
    with caplog.at_level(logging.WARNING, "icds"):
        encoder(language="fi", negation="verbs", negators="ei")
    assert "sees none in the language fi" in caplog.text
    assert encoder(language="fi", negators="Never", rho=1).similarity(TEXTS[0], TEXTS[3]) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"composition": {"name": "roles", "rho": 2}}, "`rho` is 2"),
        ({"composition": {"name": "roles", "roh": 0.2}}, "rho"),
        ({"composition": {"name": "sum", "rho": 0.2}}, "'rho'"),
        ({"parser": "rules-1"}, "reads dependency labels"),
        ({"embedder": "overlap"}, "sparse vectors of overlap cannot go to `roles`"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, message):
    usual = {"embedder": "vectors.txt", "parser": "trees.conllu", "composition": {"name": "roles", "negation": "none"}}
    with pytest.raises(IcdsError, match=message):
        icds_core.score("pairs.tsv", **usual | settings)


def test_it_sees_structure_but_its_norm_is_no_information():
    verdicts = check_composition(COMPOSITIONS["roles"], Search(trials=200))
    assert [number for number, example in verdicts.items() if example is None] == [3, 6]


@pytest.mark.outside
def test_the_preset_takes_a_phrase_sets_own_roles():
    header = [f"{role}_{side}" for side in "ab" for role in ("subject", "verb", "object")] + ["gold"]
    others = [("cat", "chased", "dog"), ("dog", "chased", "cat"), ("owl", "hunts", "tea")]
    toys.write_pairs("phrases.tsv", [(*others[0], *other, -at) for at, other in enumerate(others)], header)
    scores = icds_core.score("phrases.tsv", preset="roles", embedder="vectors.txt", out="results")
    assert set(scores["parser"]) == {"roles"}
    same, swapped, _ = icds_core.scan("predictions", "results").collect()["prediction"]
    assert same == pytest.approx(1) and swapped < 0.9


def test_on_a_random_tree_the_relations_change_places_too():
    """With its labels, a passive would keep its active's roles under any heads."""
    composition = {"name": "roles", "negation": "none", "pair_share": 0, "rho": 1}
    settings = {"embedder": "vectors.txt", "parser": "trees.conllu", "composition": composition}
    icds_core.score("pairs.tsv", **settings, controls="random-trees", out="results")
    own, control = (
        icds_core.scan("predictions", "results").filter(item_id=1).collect()["prediction"].sort(descending=True)
    )
    assert own == pytest.approx(1) and control < 0.9
    table = parse_table(["a"], [[sentence_of(Phrase(("a", "b", "c"), ("subject", "verb", "object")))]], SHAPES)
    before, after = (each["relations"][0].to_list() for each in (table, with_random_relations(table)))
    assert before != after and sorted(before) == sorted(after)

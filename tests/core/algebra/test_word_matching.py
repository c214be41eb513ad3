"""The alignments, and the similarities that have a direction."""

import numpy as np
import pytest
from scipy.optimize import linprog

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import labelled, toys
from tests.support.commands import table

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]
A, B = "the old cat chased", "a dog sleeps"


def alike(a, b, embedder="vectors.txt", parser=None, **similarity):
    return icds_core.compare(a, b, embedder=embedder, parser=parser, similarity=similarity)


def cosines_and_weights(power):
    vectors = [np.array([toys.VECTORS[word] for word in text.split()]) for text in (A, B)]
    a, b = (np.linalg.norm(each, axis=1) for each in vectors)
    return vectors[0] @ vectors[1].T / np.outer(a, b), a**power / sum(a**power), b**power / sum(b**power)


@pytest.mark.parametrize("power", [0, 1, 2])
def test_greedy_gives_each_word_its_best_partner(power):
    cosines, of_a, of_b = cosines_and_weights(power)
    from_a, from_b = cosines.max(axis=1) @ of_a, cosines.max(axis=0) @ of_b
    assert alike(A, B, name="greedy", power=power) == pytest.approx((from_a + from_b) / 2, abs=1e-6)
    assert alike(A, B, name="greedy", power=power, directed=True) == pytest.approx(from_b, abs=1e-6)


def test_transport_is_the_optimum_of_its_linear_program():
    cosines, of_a, of_b = cosines_and_weights(1)
    margins = np.vstack([np.kron(np.eye(4), np.ones(3)), np.kron(np.ones(4), np.eye(3))])
    best = -linprog(-cosines.ravel(), A_eq=margins, b_eq=[*of_a, *of_b]).fun
    assert alike(A, B, name="transport", power=1) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("name", ["greedy", "transport"])
def test_a_match_across_roles_counts_for_less(name):
    toys.write_vectors("apart.txt", dict(zip(["old", "cat", "chased", "mouse"], np.eye(4), strict=True)))
    active, swapped, passive = map(labelled.text_of, labelled.TREES[:3])
    settings = {"embedder": "apart.txt", "parser": labelled.write_conllu("trees.conllu", labelled.TREES), "name": name}
    assert alike(active, swapped, **settings) == pytest.approx(1)
    assert alike(active, swapped, roles=0.4, **settings) == pytest.approx((1 + 3 * 0.6) / 4)
    assert alike(active, passive, roles=0.4, **settings) == pytest.approx(1)


def test_spellings_match_unknown_words_and_keep_numbers_apart():
    toys.write_vectors(
        "few.txt",
        {"owl": [2, 0, 0], "2": [0, 1, 0], "3": [0, 1, 0], "two": [0, 4, 3], "hunt": [0, 0, 1], "hunts": [1, 0, 0]},
    )
    trees = labelled.write_conllu(
        "trees.conllu", ["hunts/VERB/0/root/hunt", "hunt/VERB/0/root", "2/NUM/0/root", "two/NUM/0/root"]
    )

    def both(a, b, match="forms", **others):
        return [alike(a, b, "few.txt", name="greedy", match=each, **others) for each in ("vectors", match)]

    assert both("owl 2", "owl 3") == pytest.approx([1, 4 / 5])
    assert both("1,000", "1000") == pytest.approx([0, 1])
    assert both("owl Zed", "owl Quux") == pytest.approx([1, 1 / 2])
    assert both("Zed", "zed") == pytest.approx([0, 1])
    assert both("", "owl") == [0, 0]
    assert both("hunts", "hunt", "lemmas", parser=trees) == pytest.approx([0, 1])
    assert both("2", "two", "lemmas", parser=trees) == pytest.approx([0.8, 0.8])


def test_a_text_of_unknown_words_that_match_is_not_empty_and_a_bag_is_not_its_own_control(spacy_model):
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("Zed", "Zed sleeps", 2)])
    similarity, controls = {"name": "greedy", "match": "lemmas", "roles": [0, 0.5]}, ["shuffled", "random-trees"]
    rows = toys.pooled("pairs.tsv", embedder="vectors.txt", similarity=similarity, controls=controls)
    assert [(row["parser"], row["n_empty_pairs"]) for row in rows] == [("spacy", 0)] * 4


def test_a_named_similarity_replaces_a_presets():
    settings = {"embedder": "vectors.txt", "transform": "none", "similarity": "dot", "composition": "sum"}
    assert icds_core.compare(A, B, preset="aligned", **settings) == icds_core.compare(A, B, **settings)


def test_an_alignment_is_one_cell_whatever_the_compositions_and_is_saved_like_any_system(tiny_models):
    similarities = ["cosine", "greedy", {"name": "greedy", "power": 1}]
    embedders = ["vectors.txt", tiny_models["bert"]]
    scores = icds_core.score(
        "pairs.tsv", embedder=embedders, composition=["sum", "inf"], similarity=similarities, out="results"
    )
    aligned = scores.filter(similarity="greedy", metric="pearson")
    assert (scores["config_id"].n_unique(), aligned["composition"].to_list()) == (8, [None] * 4)
    left, right = ([pair[side] for pair in toys.PAIRS] for side in (0, 1))
    for config_id in aligned["config_id"][1:3]:
        icds_core.Encoder.from_results("results", config_id).save("saved")
        loaded, stored = icds_core.Encoder.load("saved"), table("predictions").filter(config_id=config_id)
        assert loaded.similarity_pairwise(left, right) == pytest.approx(stored["prediction"].to_numpy(), abs=1e-5)
        assert loaded.similarity(left, right[:3]).diagonal() == pytest.approx(
            stored["prediction"][:3].to_numpy(), abs=1e-5
        )
    assert loaded.similarity([], right).shape == (0, 5)


@pytest.mark.parametrize("at_a_time", [1, 60, 10_000])
@pytest.mark.parametrize("options", [{}, {"directed": True, "power": 0}, {"match": "forms", "power": 1}])
def test_each_with_each_is_what_the_pairs_give(options, at_a_time, monkeypatch):
    monkeypatch.setattr("icds_core.algebra.word_matching._WORD_PAIRS_AT_A_TIME", at_a_time)
    encoder = icds_core.Encoder(embedder="vectors.txt", similarity={"name": "greedy", **options})
    left, right = [A, "", "zzz 7", "cat zzz", A, "dog"], ["zzz", B, "the 8 zzz cat", "", B]
    pairs = encoder.similarity_pairwise([a for a in left for _ in right], right * len(left))
    assert encoder.similarity(left, right).ravel() == pytest.approx(pairs, abs=1e-6)


def test_an_alignment_has_no_vectors_to_give_or_take(cli):
    encoder = icds_core.Encoder(embedder="vectors.txt", similarity="greedy")
    options = "--embedder", "vectors.txt", "--similarity", "greedy", "--out"
    for attempt in (
        lambda: encoder.encode([A]),
        lambda: cli("export", *options, "model"),
        lambda: cli("encode", "vectors.txt", *options, "out.npy"),
    ):
        with pytest.raises(IcdsError, match="gives no vector"):
            attempt()
    with pytest.raises(IcdsError, match="takes texts, not vectors"):
        encoder.similarity(np.ones((1, 6)), [A])
    with pytest.raises(IcdsError, match="cannot go to an alignment"):
        icds_core.score("pairs.tsv", embedder="overlap", similarity="transport")
    with pytest.raises(IcdsError, match="'directed'"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", similarity={"name": "transport", "directed": True})


def test_inclusion_and_contrast_ask_how_much_of_the_second_text_the_first_holds():
    poodle, dog, zero = np.array([2.0, 3.0]), np.array([2.0, 0.0]), np.zeros(2)
    pairs = (poodle, dog), (dog, poodle), (dog, zero)
    assert [icds_core.compare(*pair, similarity="inclusion") for pair in pairs] == pytest.approx([1, 4 / 13, 0])
    assert [icds_core.compare(*pair, similarity="contrast") for pair in pairs] == pytest.approx([4, -0.5, 0])
    even = {"name": "contrast", "alpha_a": 1, "beta": 1.2}
    assert icds_core.compare(poodle, dog, similarity=even) == pytest.approx(17 - 1.2 * 13)


def test_only_a_symmetric_similarity_is_marked_on_ordered_pairs():
    similarities = ["inclusion", "contrast", {"name": "greedy", "directed": True}, "greedy"]
    rows = toys.pooled({"name": "pairs.tsv", "ordered": True}, embedder="vectors.txt", similarity=similarities)
    assert [row["similarity"] for row in rows if "no direction can be seen" in row["note"]] == ["greedy"]


def test_greedy_in_pieces_is_greedy_at_once(toy, monkeypatch):
    encoder, texts = icds_core.Encoder(embedder="vectors.txt", similarity="greedy"), [each[0] for each in toys.PAIRS]
    at_once = encoder.similarity(texts, texts[1:])
    monkeypatch.setattr("icds_core.algebra.word_matching._WORD_PAIRS_AT_A_TIME", 9)
    monkeypatch.setattr("icds_core.systems.comparing.CHARACTERS_TO_ALIGN", 30)
    assert encoder.similarity(texts, texts[1:]) == pytest.approx(at_once, abs=1e-6)
    assert encoder.similarity_pairwise(texts[:-1], texts[1:]) == pytest.approx(at_once.diagonal(), abs=1e-6)

"""The field's composition models, each beside a plain version that forms the whole matrices."""

import json
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.algebra.compositions.learnt import TransWeightOptions
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.compositions.trees import Pairs, Trees
from icds_core.algebra.properties import Search, check_composition
from icds_core.base.errors import IcdsError
from icds_core.systems import learning
from tests.support import toys, village
from tests.support.commands import table
from tests.support.corpora import conllu
from tests.support.manual import code_blocks
from tests.support.preferences import open_model
from tests.support.village import PAIRS, POS, VECTORS, cosine, unit

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(autouse=True)
def _village():
    village.write()


def predictions(dataset="clauses.tsv", **settings):
    settings = {"embedder": "table.txt", "corpus": "village"} | settings
    (config_id,) = icds_core.score(dataset, **settings, out="results")["config_id"].unique()
    rows = table("predictions").filter(config_id=config_id)
    return rows.filter(dataset=dataset).sort("item_id")["prediction"].to_list()


def vectors_of(embedder):
    if embedder == "table.txt":
        return VECTORS
    return dict(zip(POS, open_model("village", embedder).space.vectors(list(POS.items())).toarray(), strict=True))


def of_two(name, h, d, relation):
    alpha, width = {"obj": 0.3}.get(relation, 0.8), len(h)
    return {
        "head": lambda: h,
        "weighted": lambda: alpha * h + (1 - alpha) * d,
        "dilation": lambda: (d @ d) * h + 3 * (d @ h) * d,
        "along the head": lambda: (h @ h) * d + (h @ d) * h,
        "convolution": lambda: np.array([[h[(i - j) % width] for j in range(width)] for i in range(width)]) @ d,
    }[name]()


def of_three(name, vectors, subject, verb, thing):
    s, v, o = (vectors[word] for word in (subject, verb, thing))
    own = [(a, b, n) for (a, its, b), n in village.events().items() if its == verb]
    matrix = sum(n * np.outer(vectors[a], vectors[b]) for a, b, n in own)
    whole = {
        "kronecker": np.outer(v, v) * np.outer(s, o),
        "relational": matrix * np.outer(s, o),
        "copy_subject": s * (matrix @ o),
        "copy_object": o * (matrix.T @ s),
    }
    return whole[name] if name in whole else of_two(name, of_two(name, v, o, "obj"), s, "nsubj")


WRITTEN = {
    "weighted": {"name": "weighted", "alpha": 0.8, "obj": 0.3},
    "dilation": {"name": "dilation", "k": 4},
    "along the head": {"name": "dilation", "along": "head"},
}
OF_ANY_SPACE = ["head", *WRITTEN, "kronecker", "relational", "copy_subject", "copy_object"]


@pytest.mark.parametrize("embedder", ["table.txt", "window", "explicit"])
def test_the_unfitted_models_on_a_phrase_set(embedder, monkeypatch):
    if embedder == "explicit":  # as its real width would have it
        monkeypatch.setattr("icds_core.algebra.compositions.tensors._NARROW", 0)
    vectors = vectors_of(embedder)
    for name in OF_ANY_SPACE + ["convolution"] * (embedder == "table.txt"):
        both = [[of_three(name, vectors, *clause) for clause in pair] for pair in PAIRS]
        found = predictions(embedder=embedder, composition=WRITTEN.get(name, name), similarity="dot")
        expected = [np.vdot(a, b) for a, b in both]
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-6 * max(expected)), name
        # A verb and a noun share no dependency context.
        assert (len(set(found)) > 3) != ((embedder, name) == ("explicit", "kronecker"))


def test_the_tensor_models_on_two_words_and_with_adjectives():
    rows = [("tame", "cow", "deep", "reef", 1), ("muddy", "hen", "tame", "cow", 2), ("salty", "net", "deep", "net", 3)]
    toys.write_pairs("two.tsv", rows, ("adjective", "noun", "adjective2", "noun2", "score"))
    nouns = {word: sum(VECTORS[each[2]] for each in village.lemmas() if each[1] == word) for word in POS}
    for name, functors in (("kronecker", VECTORS), ("relational", nouns), ("copy_object", nouns)):
        expected = [cosine(functors[a] * VECTORS[n], functors[b] * VECTORS[m]) for a, n, b, m, _ in rows]
        assert predictions("two.tsv", composition=name) == pytest.approx(expected, abs=1e-5)
    rows = [("tame", s, v, "deep", o, "feed", at) for at, (s, v, o) in enumerate(village.CLAUSES)]
    toys.write_pairs("five.tsv", rows, ("adj_subj", "subj", "verb", "adj_obj", "obj", "landmark", "score"))
    whole = [np.outer(VECTORS["tame"] + VECTORS[s], VECTORS["deep"] + VECTORS[o]) for s, _, o in village.CLAUSES]
    verbs = {word: np.outer(vector, vector) for word, vector in VECTORS.items()}
    expected = [cosine(verbs[row[2]] * each, verbs["feed"] * each) for row, each in zip(rows, whole, strict=True)]
    assert predictions("five.tsv", composition="kronecker") == pytest.approx(expected, abs=1e-5)


def test_the_tensor_models_need_roles(toy):
    with pytest.raises(IcdsError, match="`kronecker` needs phrases whose words have roles"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", composition="kronecker")
    with pytest.raises(IcdsError, match="`relational` needs phrases whose words have roles"):
        icds_core.Encoder(embedder="table.txt", composition="relational", corpus="village")


def encoder(composition, *sentences, **settings):
    Path("trees.conllu").write_text(conllu(*sentences))
    settings = {"embedder": "table.txt", "corpus": "village", "parser": "trees.conllu"} | settings
    return icds_core.Encoder(composition=composition, **settings)


SENTENCE = (
    "tame/tame/ADJ/2/amod cow/cow/NOUN/3/nsubj feed/feed/VERB/0/root hay/hay/NOUN/5/compound barn/barn/NOUN/3/obj "
    "deep/deep/ADJ/7/amod qq/qq/NOUN/3/obl"
)
TEXT = "tame cow feed hay barn deep qq"


def folded(merge, vectors=VECTORS):
    """The object first, and then the nearest. `deep` has lost its noun, and so hangs from the verb."""
    subject = merge(vectors["cow"], vectors["tame"], "amod", "tame")
    thing = merge(vectors["barn"], vectors["hay"], "compound", "hay")
    clause = merge(merge(vectors["feed"], thing, "obj", "feed"), subject, "nsubj", "feed")
    return merge(clause, vectors["deep"], "dep", None)


@pytest.mark.parametrize("name", ["head", *WRITTEN, "convolution"])
def test_they_fold_any_dependency_tree(name):
    found = encoder(WRITTEN.get(name, name), SENTENCE).encode(TEXT)
    assert found == pytest.approx(folded(lambda h, d, relation, _: of_two(name, h, d, relation)), rel=1e-4)


@pytest.mark.parametrize("name", ["dilation", "convolution"])
def test_a_deep_tree_keeps_a_direction(name):
    words = [*POS] * 20
    chain = " ".join(f"{word}/{word}/NOUN/{at}/{'nmod' if at else 'root'}" for at, word in enumerate(words))
    expected = VECTORS[words[-1]]
    for word in words[-2::-1]:
        expected = unit(of_two(name, VECTORS[word], expected, "nmod"))
    assert cosine(encoder(WRITTEN.get(name, name), chain).encode(" ".join(words)), expected) == pytest.approx(1)


def examples(relation, left_out=()):
    """The head, the dependent and the observed vector of each phrase, over the length of their sum; and its words."""
    counts = Counter(link for each in village.lemmas() for link in links_of(each))
    observed = village.observed_of()
    for (head, its, dependent), seen in (each for each in village.around().items() if isinstance(each[0], tuple)):
        if (
            its == relation
            and counts[head, its, dependent] >= 5
            and not any({head, dependent} <= set(each) for each in left_out)
        ):
            length = np.linalg.norm(VECTORS[head] + VECTORS[dependent])
            yield VECTORS[head] / length, VECTORS[dependent] / length, observed(seen), head, dependent


def links_of(words):
    return [(words[h], r, words[d]) for h, r, d in ((2, "amod", 1), (3, "nsubj", 2), (3, "obj", 4), (7, "compound", 6))]


def ridge(inputs, targets, strength, prior):
    """The matrix M for which M x is nearest to the targets, and M to the prior."""
    x, y = np.array(inputs).T, np.array(targets).T
    return (y @ x.T + strength * prior) @ np.linalg.inv(x @ x.T + strength * np.eye(len(x)))


def fitted(name, left_out=()):
    def merge(h, d, relation, functor):
        if relation == "dep" or not (rows := list(examples(relation, left_out))):
            return h + d
        if name == "full_additive":
            both = ridge([np.r_[a, b] for a, b, *_ in rows], [row[2] for row in rows], 2, np.hstack([np.eye(5)] * 2))
            return both[:, :5] @ h + both[:, 5:] @ d
        at = int(relation in ("amod", "compound"))  # the functor's place
        pairs = [(row[1 - at], row[2] - (name == "plf") * row[at], row[3 + at]) for row in rows]
        matrix = ridge(*[[each[part] for each in pairs] for part in (0, 1)], 2, np.eye(5))
        if own := [each for each in pairs if each[2] == functor]:
            matrix = ridge(*[[each[part] for each in own] for part in (0, 1)], 0.5, matrix)
        return (h, d)[at] + matrix @ (h, d)[1 - at]

    return merge


def written(name):
    return {"name": name, "ridge": 2} | ({} if name == "full_additive" else {"shrinkage": 0.5})


@pytest.mark.parametrize("name", ["full_additive", "lexical_function", "plf"])
def test_the_fitted_models_and_that_a_scored_phrase_stays_out_of_the_fit(name, monkeypatch):
    monkeypatch.setattr(learning, "MOST_HELD_OUT", 0)
    # A lexical function has a matrix in place of its vector.
    vectors = {
        word: each * (name != "lexical_function" or word not in "tame hay feed") for word, each in VECTORS.items()
    }
    assert encoder(written(name), SENTENCE).encode(TEXT) == pytest.approx(folded(fitted(name), vectors), abs=1e-3)

    def clause(merge, s, v, o):
        return merge(merge(VECTORS[v] * (name != "lexical_function"), VECTORS[o], "obj", v), VECTORS[s], "nsubj", v)

    blind, seeing = (
        [cosine(clause(merge, *a), clause(merge, *b)) for a, b in PAIRS]
        for merge in (fitted(name, village.CLAUSES), fitted(name))
    )
    assert predictions(composition=written(name)) == pytest.approx(blind, abs=1e-4)
    assert blind != pytest.approx(seeing, abs=1e-3)


def test_a_word_with_no_example_backs_off_and_is_counted():
    rows = [("reef", "cow", "tame", "cow", 1), ("tame", "hen", "deep", "cow", 2), ("salty", "net", "deep", "crab", 3)]
    toys.write_pairs("two.tsv", rows, ("adjective", "noun", "adjective2", "noun2", "score"))
    (row,) = toys.pooled("two.tsv", embedder="table.txt", corpus="village", composition="lexical_function")
    assert row["n_backed_off_texts"] == 1
    found = encoder("lexical_function", "reef/reef/ADJ/2/amod cow/cow/NOUN/0/root").encode("reef cow")
    assert found == pytest.approx(VECTORS["reef"] + VECTORS["cow"])


def test_transweight_learns_what_no_sum_can_and_is_the_network_that_it_holds():
    random = np.random.RandomState(0)
    heads, dependents = random.normal(size=(2, 3_100, 4))
    names = np.full(3_100, "amod", object)
    phrases = Pairs(heads, dependents, names, names, names, np.abs(heads) - np.abs(dependents[:, ::-1]))
    model = replace(COMPOSITIONS["transweight"], options=TransWeightOptions(maps=16, epochs=30, dropout=0))
    learnt, tested = model.fit(phrases[:3_000]), phrases[3_000:]
    found = replace(model, learnt=learnt).fold(Trees.of_pairs(tested)).vectors
    assert np.mean(list(map(cosine, found, tested.observed))) > 0.9
    assert all(np.array_equal(learnt[name], again) for name, again in model.fit(phrases[:3_000]).items())
    maps, biases = learnt["maps.weight"].reshape(16, 4, 8), learnt["maps.bias"].reshape(16, 4)
    for h, d, vector in zip(tested.heads, tested.dependents, found, strict=True):
        hidden = np.maximum(maps @ np.r_[h, d] * 2 / np.linalg.norm(h + d) + biases, 0)
        whole = np.einsum("itj,tj->i", learnt["weighting.weight"].reshape(4, 16, 4), hidden) + learnt["weighting.bias"]
        assert vector == pytest.approx(unit(whole) * np.linalg.norm(h + d), abs=1e-4)


def test_a_fit_is_tested_on_phrases_that_it_did_not_see_and_is_made_once(caplog, monkeypatch):
    kind, given = type(COMPOSITIONS["full_additive"]), []
    monkeypatch.setattr(learning, "HELD_OUT_SHARE", 0.25)
    monkeypatch.setattr(kind, "fit", lambda _, phrases: given.append(phrases) or {"obj": np.eye(10, 5)})
    with caplog.at_level(logging.INFO, "icds"):
        encoder("full_additive", SENTENCE)
        encoder("full_additive", SENTENCE)
    (seen,) = [set(zip(each.head_lemmas, each.relations, each.dependent_lemmas, strict=True)) for each in given]
    rows = [(name, *row) for name in ("amod", "compound", "nsubj", "obj") for row in examples(name)]
    ranks = [
        [sum(other[3] @ vector >= own @ vector for other in rows) for vector in (h + d * (name != "obj"), h + d)]
        for name, h, d, own, head, dependent in rows
        if (head, name, dependent) not in seen
    ]
    assert len(ranks) == len(rows) // 4
    said = "{} phrases of village. For {} others, the observed vector has the median rank {:.0f} among "
    said += "those of all the phrases; under the plain sum, {:.0f}."
    assert said.format(len(seen), len(ranks), *np.median(ranks, axis=0)) in caplog.text


def test_the_manuals_composition_with_a_fit(monkeypatch):
    monkeypatch.setattr(learning, "MOST_HELD_OUT", 0)
    Path("mine.py").write_text("\n\n".join(code_blocks("how-to/composition.md")))
    rows = [row for name in ("amod", "compound", "nsubj", "obj") for row in examples(name)]
    scales = np.array([np.linalg.norm(VECTORS[row[3]] + VECTORS[row[4]]) for row in rows])[:, None]
    heads, dependents, observed = ((np.array([row[at] for row in rows]) * scales).ravel() for at in range(3))
    a, b = np.linalg.lstsq(np.column_stack([heads, dependents]), observed)[0]
    (made := encoder("mine.py:Shares", SENTENCE)).save("saved")
    assert made.encode(TEXT) == pytest.approx(folded(lambda h, d, *_: a * h + b * d), abs=1e-3)
    assert icds_core.Encoder.load("saved", trust_code=True).encode(TEXT) == pytest.approx(made.encode(TEXT))
    assert predictions(composition={"name": "mine.py:Shares", "phrases": 9}) != predictions(
        composition="mine.py:Shares"
    )


def test_an_export_holds_the_fit(cli):
    from sentence_transformers import SentenceTransformer

    made = encoder("plf", SENTENCE)
    cli(
        "export",
        "--out",
        "model",
        *"--embedder table.txt --composition plf --corpus village --parser trees.conllu".split(),
    )
    Path("village").rename("gone")
    assert SentenceTransformer("model", trust_remote_code=True).encode(TEXT) == pytest.approx(made.encode(TEXT))


@pytest.mark.parametrize("name", ["full_additive", "lexical_function", "transweight"])
def test_a_saved_fit_needs_no_corpus(name, monkeypatch):
    (made := encoder(name, SENTENCE)).save("saved")
    assert not list(Path("saved").rglob("*.parquet"))
    Path("village").rename("gone")
    monkeypatch.setenv("ICDS_STORE", "another")
    loaded = icds_core.Encoder.load("saved")
    assert (loaded.config_id, loaded.encode(TEXT).tolist()) == (made.config_id, made.encode(TEXT).tolist())


def test_a_phrase_moves_toward_its_own_vector_as_far_as_it_is_idiomatic_and_attested():
    phrases = [*village.LITERAL, village.IDIOM, "gate goat"]
    sentences = ["{0}/{0}/NOUN/2/compound {1}/{1}/NOUN/0/root".format(*each.split()) for each in phrases]
    found, moved = encoder({"name": "observed", "attested": 50, "strength": 0.9}, *sentences).encode(phrases), []
    for phrase, vector in zip(phrases, found, strict=True):
        first, second = phrase.split()
        expected = composed = VECTORS[first] + VECTORS[second]
        if count := sum(each[-2:] == [first, second] for each in village.lemmas()):
            own = village.observed_of()(village.around()[second, "compound", first])
            share = 0.9 * (1 - max(cosine(own, composed), 0)) * count / (count + 50)
            expected = (1 - share) * composed + share * own * np.linalg.norm(composed)
        assert vector == pytest.approx(expected, abs=1e-4)
        moved.append(1 - cosine(vector, composed))
    assert np.argmax(moved) == 2


def test_the_window_space_is_ppmi_and_its_reduction_keeps_the_leading_directions():
    seen, counts = village.around(), Counter(word for each in village.lemmas() for word in each if word in POS)
    columns = sorted(POS, key=lambda word: (-counts[word], word))[:12]
    joint = np.array([[seen[word][context] for context in columns] for word in POS], float)
    with np.errstate(divide="ignore"):
        expected = np.maximum(np.log2(joint * joint.sum() / np.outer(joint.sum(axis=1), joint.sum(axis=0))), 0)
    found = open_model("village", "window", dimensions=12).space.vectors(list(POS.items())).toarray()
    assert found == pytest.approx(expected, abs=1e-5)
    basis = np.linalg.svd(expected / np.linalg.norm(expected, axis=1, keepdims=True))[2][:3]
    found = open_model("village", "window", dimensions=12, svd=3).space.vectors(list(POS.items())).toarray()
    assert found @ found.T == pytest.approx(expected @ basis.T @ basis @ expected.T, abs=1e-4)


@pytest.mark.parametrize("name", ["window", "explicit"])
def test_a_word_space_is_an_ordinary_embedder(name):
    vectors = vectors_of(name)
    toys.write_vectors("copy.txt", vectors)
    for settings in ({"composition": "inf", "similarity": "icm"}, {"composition": "product"}, {"transform": "norm"}):
        copied = predictions(embedder="copy.txt", **settings)
        assert predictions(embedder=name, **settings) == pytest.approx(copied, abs=1e-5 * max(copied))
    plain = icds_core.Encoder(embedder={"name": name, "context": "plain"}, corpus="village", composition="sum")
    assert plain.encode("The Goats, near hens").toarray()[0] == pytest.approx(vectors["goat"] + vectors["hen"])
    Path("words.txt").write_text("\n".join([*POS] * 2))
    whiten = {"name": "whiten", "fit_on": "words.txt"}
    for settings in ({"transform": whiten}, {"composition": "convolution"}, {"composition": "plf"}):
        (row,) = toys.pooled("clauses.tsv", embedder=name, corpus="village", **settings)
        assert json.loads(row["options"])["svd"] == 300 and row["value"] is not None


def test_what_a_verb_expects_given_its_subject_is_counted():
    model = open_model("village", "explicit", in_context="events", fillers="all")
    verb, subject = model.slots.numbers([("feed", "VERB"), ("gate", "NOUN")])
    for relation, other, at in (("obj", "nsubj", 2), ("nsubj", "obj", 0)):
        weights = model.weights_in_context(np.array([verb]), relation, np.array([subject]), other)
        found = dict(zip(model.slots.words["lemma"][weights.indices], weights.data, strict=True))
        events = village.events().items()
        assert found == pytest.approx(
            {each[at]: n for each, n in events if (each[1], each[2 - at]) == ("feed", "gate")}
        )


@pytest.mark.parametrize("name", ["relational", "plf", "observed"])
def test_explain_gives_the_stored_prediction(name, cli):
    stored = predictions(composition=name)[3]
    assert f"cosine = {stored:.4f}" in cli("explain", f"composition={name}", "--item", "3")


def test_a_model_that_reads_words_in_context_cannot_learn_from_a_corpus():
    with pytest.raises(IcdsError, match="`plf` needs one vector for each word of a corpus, so give dense `context"):
        encoder("plf", SENTENCE, embedder={"name": "dense", "context": "both", "vectors": "table.txt"})


@pytest.mark.parametrize("composition", ["relational", "copy_subject"])
def test_words_that_the_corpus_never_has_as_functors_give_the_zero_vector(composition):
    nouns = ["cow", "hen", "goat", "reef"]
    for roles, words in ((("subject", "verb", "object"), ("cow", "hay")), (("adjective", "noun"), ("hen",))):
        rows = [(*words, noun, *words, "net", at) for at, noun in enumerate(nouns)]
        toys.write_pairs("unseen.tsv", rows, (*roles, *(f"{role}2" for role in roles), "score"))
        found = icds_core.score("unseen.tsv", embedder="table.txt", corpus="village", composition=composition)
        assert found["n_collapsed_pairs"][0] == 4


def test_the_properties_of_those_that_are_functions_of_two_vectors():
    def holding(name):
        return [at for at, example in check_composition(COMPOSITIONS[name], Search(100)).items() if example is None]

    assert holding("head") == [3]  # it ignores b, and so any structure
    assert holding("weighted") == [6]  # half of a + b
    for name in ("plf", "kronecker"):
        with pytest.raises(IcdsError, match="no function of two word vectors"):
            holding(name)

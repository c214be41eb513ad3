"""Each score against a version that forms the whole matrices, on made-up counts."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import COUNTS
from icds_core.preferences import thematic_fit
from icds_core.preferences.thematic_fit import (
    SmoothedOptions,
    ThematicFit,
    prototype,
)
from tests.support import toys
from tests.support.preferences import Plain, open_model, plus, unit

VERBS, NOUNS = ["eat", "cut", "see", "ask", "hum"], ["cook", "cake", "knife", "park", "child", "song", "bread", "gnu"]
WORDS = VERBS + NOUNS
RELATIONS = [("nsubj",), ("obj",), ("obl:in", "obl:at")]
ITEMS = list(product(VERBS, RELATIONS, NOUNS))
USUAL = {"sharpness": 12, "centre": False, "dependent_prior": 0.5, "cosine": 3, "cosine_cap": 1}
USUAL |= dict.fromkeys(("head_prior", "linear", "agency", "rival", "thin"), 0)

_random = np.random.default_rng(0)
# By relation, with a row for each head and a column for each dependent.
SEEN = {relation: np.zeros((len(WORDS), len(WORDS)), int) for relation in sum(RELATIONS, ())}
for _counts in SEEN.values():
    _counts[: len(VERBS), len(VERBS) :] = _random.integers(-30, 60, (len(VERBS), len(NOUNS))).clip(0)
SEEN["obj"][WORDS.index("hum")] = SEEN["obl:at"][WORDS.index("ask")] = 0
TABLE = _random.normal(0.5, 1, (len(WORDS), 6))
TABLE[WORDS.index("gnu")] = 0


def counts_of(seen=SEEN):
    rows = [
        (WORDS[head], "VERB", relation, WORDS[dependent], "NOUN", int(counts[head, dependent]))
        for relation, counts in seen.items()
        for head, dependent in np.argwhere(counts)
    ]
    return pl.DataFrame(rows, COUNTS, orient="row")


def embed(words, table=TABLE):
    return np.array([table[WORDS.index(word)] if word in WORDS else 0 * table[0] for word, _ in words])


def fit_of(counts=None, embed=embed):
    (counts_of() if counts is None else counts).write_parquet("counts.parquet")
    return ThematicFit(open_model("counts.parquet").slots, embed)


def of_items(whole):
    """`whole` gives the scores of all the heads by all the dependents."""
    matrices = {relations: whole(relations) for relations in RELATIONS}
    return np.array([matrices[relations][WORDS.index(head), WORDS.index(noun)] for head, relations, noun in ITEMS])


def seen(relations):
    return sum(SEEN[relation] for relation in relations)


def units(rows):
    """NaN for a zero row."""
    with np.errstate(invalid="ignore"):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_probability_is_the_share_of_the_slot():
    with np.errstate(invalid="ignore"):
        expected = of_items(lambda relations: seen(relations) / seen(relations).sum(axis=1, keepdims=True))
    assert np.isnan(expected).sum() == len(NOUNS)
    np.testing.assert_allclose(fit_of().probability(ITEMS), expected)


@pytest.mark.parametrize("name", ["explicit-2021", "explicit", "dense"])
def test_a_preference_model_is_asked_for_its_own_preference(name):
    counts_of().write_parquet("counts.parquet")
    toys.write_vectors("vectors.txt", table := dict(zip(WORDS[:-1], TABLE[:-1].round(2).tolist(), strict=True)))
    preferences = open_model("counts.parquet", name, **({"vectors": "vectors.txt"} if name == "dense" else {}))
    plain = Plain(counts_of(), preferences.options, table if name == "dense" else None)

    def cosine(head, relations, noun):
        one = unit(plus(*(plain.preference((head, relation, "head")) for relation in relations)))
        other = unit(plain.vector(noun))
        return sum(value * other.get(key, 0) for key, value in one.items()) if one and other else np.nan

    np.testing.assert_allclose(prototype(preferences, ITEMS), [cosine(*item) for item in ITEMS], atol=1e-6)


def test_smoothed_can_be_the_usual_formula():
    vectors = units(TABLE)
    cosines = vectors @ vectors.T
    nearness = np.exp(12 * (cosines - 1))

    def score(head, relations, noun):
        head, noun = WORDS.index(head), WORDS.index(noun)
        heads, nouns = np.nonzero(seen(relations)[:, :-1])  # the last has no vector
        weights = np.sqrt(seen(relations)[heads, nouns])
        given = np.average(nearness[noun, nouns], weights=weights * nearness[head, heads])
        return np.log(given) - np.log(np.average(nearness[noun, nouns], weights=weights)) / 2 + 3 * cosines[head, noun]

    np.testing.assert_allclose(fit_of().smoothed(ITEMS, SmoothedOptions(**USUAL)), [score(*item) for item in ITEMS])


def plainly_smoothed(options):
    vectors = units(TABLE)[:-1]
    vectors = units(vectors - vectors.mean(axis=0)) if options.centre else vectors
    cosines = vectors @ vectors.T
    nearness = np.exp(options.sharpness * (cosines - 1))

    def parts(relations):
        weights = np.sqrt(seen(relations)[:-1, :-1])
        heads, nouns = np.nonzero(weights)
        pairs = np.hstack([vectors[heads], vectors[nouns]])
        covariance = np.cov(pairs.T, aweights=weights[heads, nouns], bias=True).reshape(2, 6, 2, 6)
        own = [covariance[side, :, side] for side in (0, 1)]
        own = [each + 0.3 * np.trace(each) / 6 * np.eye(6) for each in own]
        means = np.average(pairs, axis=0, weights=weights[heads, nouns]).reshape(2, 6)
        return weights.sum(), weights / weights.sum(), means, own, covariance[0, :, 1]

    def whole(relations):
        total, shares, means, own, cross = parts(relations)
        pair = nearness @ shares @ nearness
        head, noun = (nearness @ shares.sum(axis=1))[:, None], nearness @ shares.sum(axis=0)
        linear = (vectors - means[0]) @ np.linalg.inv(own[0]) @ cross @ np.linalg.inv(own[1]) @ (vectors - means[1]).T
        trust = total**0.5 / (total**0.5 + options.thin**0.5)
        scores = trust * np.log(pair / (head * noun))
        scores += options.head_prior * np.log(head) + options.dependent_prior * np.log(noun)
        scores += (options.cosine * cosines.clip(None, options.cosine_cap) + options.linear * linear) / trust
        if len(relations) == 1:
            _, rivals, rival_means, rival_own, _ = parts(tuple({"nsubj", "obj"} - set(relations)))
            scores += options.rival * (pair / (pair + nearness @ rivals @ nearness) - 0.5)
        if relations == ("nsubj",):  # the log odds of two Gaussians with one covariance
            inverse = np.linalg.inv((own[1] + rival_own[1]) / 2)
            far = [np.diag((vectors - mean) @ inverse @ (vectors - mean).T) for mean in (means[1], rival_means[1])]
            assert (far[1] < far[0])[len(VERBS) :].any()
            scores += options.agency * ((far[1] - far[0]) / 2).clip(None, 0)
        return np.pad(scores, (0, 1), constant_values=np.nan)

    return of_items(whole)


def test_smoothed_with_every_term_whatever_was_asked_before():
    fit = fit_of()
    others = {"head_prior": -1, "dependent_prior": 2, "cosine_cap": 0.1, "linear": 3, "rival": 4, "thin": 50}
    for values in ({}, others, {"sharpness": 3}, {"centre": False}, {"rival": 0}, {"agency": 0}, USUAL, {}):
        options = SmoothedOptions(**values)
        np.testing.assert_allclose(
            fit.smoothed(ITEMS, options), plainly_smoothed(options), atol=1e-5
        )  # the ridge's floor


METHODS = {"probability": (), "smoothed": (SmoothedOptions(),)}


@pytest.mark.parametrize("method", METHODS)
def test_an_item_scores_the_same_alone_in_capitals_and_beside_a_relation_never_seen(method, monkeypatch):
    together = getattr(fit_of(), method)(ITEMS, *METHODS[method])
    monkeypatch.setattr(thematic_fit, "_ITEMS_AT_A_TIME", 7)
    monkeypatch.setattr(thematic_fit, "_WORDS_AT_A_TIME", 3)
    score = getattr(fit_of(), method)
    np.testing.assert_allclose(score(ITEMS[::-1], *METHODS[method])[::-1], together)
    for (head, relations, noun), expected in list(zip(ITEMS, together, strict=True))[::7]:
        item = head.upper(), ("obl:under", *relations[::-1]), noun.title()
        np.testing.assert_allclose(score([item], *METHODS[method]), [expected])
    assert score([], *METHODS[method]).shape == (0,)


@pytest.mark.parametrize("method", METHODS)
def test_unknown_words_and_relations(method):
    score, options = getattr(fit_of(), method), METHODS[method]
    assert np.isnan(score([("zap", ("obj",), "cake")], *options)).all()
    np.testing.assert_equal(score([("eat", ("obj",), "zap")], *options), [0 if method == "probability" else np.nan])
    with pytest.raises(IcdsError, match=r"Unknown relation 'dobj'\. Did you mean 'obj'"):
        score([("eat", ("dobj",), "cake")], *options)


def test_a_noun_counts_also_where_it_was_tagged_as_a_name():
    rows = [
        ("eat", "VERB", "obj", *filler) for filler in (("cake", "NOUN", 1), ("cake", "PROPN", 2), ("gnu", "NOUN", 1))
    ]
    fit = fit_of(pl.DataFrame(rows, COUNTS, orient="row"))
    assert fit.probability([("eat", ("obj",), "cake")]).tolist() == [0.75]


def test_parts_of_speech_follow_from_the_relation():
    wanted = {"amod": ("NOUN", "ADJ"), "nmod:of": ("NOUN", "NOUN"), "advmod": ("VERB", "ADV"), "obj": ("VERB", "NOUN")}
    rows = [("cut", head, relation, "cook", dependent, 1) for relation, (head, dependent) in wanted.items()]
    table = {"VERB": [1, 0], "NOUN": [1, 1], "ADJ": [-1, 3], "ADV": [-1, -2]}
    fit = fit_of(pl.DataFrame(rows, COUNTS, orient="row"), lambda words: np.array([table[pos] for _, pos in words]))
    items = [("cut", (relation,), "cook") for relation in wanted]
    # Each relation has only this pair, so every probability is 1 and the cosine is left.
    cosines = np.array([2 / 20**0.5, 1, -1 / 5**0.5, 1 / 2**0.5])
    assert fit.smoothed(items, SmoothedOptions(**USUAL)) == pytest.approx(3 * cosines)


def test_smoothed_needs_no_rival_but_needs_a_pair_with_vectors():
    only_gnus = SEEN["obj"] * (np.array(WORDS) == "gnu")
    fit = fit_of(counts_of({"nsubj": SEEN["nsubj"], "obj": only_gnus}))
    items = [("eat", ("nsubj",), "cook"), ("eat", ("obj",), "cook")]
    found, without = (fit.smoothed(items, SmoothedOptions(**values)) for values in ({}, {"agency": 0, "rival": 0}))
    assert found[0] == without[0]
    assert np.isnan(found[1])

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icds_core.algebra.compositions.registry import COMPOSITIONS, CompositionSpec, composition_with, find_composition
from icds_core.algebra.properties import Search, check_composition, check_similarity
from icds_core.algebra.similarity import Similarity, SimilaritySpec, find_similarity
from icds_core.catalog.finder import Finder

few = settings(max_examples=20)
SEEDS = st.integers(0, 1000)


def held(verdicts):
    return {number for number, example in verdicts.items() if example is None}


def held_by(lambda_, mu, seed, **search):
    return held(check_composition(composition_with(lambda_, mu), Search(1000, seed, **search)))


@pytest.mark.parametrize("seed", range(3))
def test_table_2_of_the_article(seed):
    compositions = {"mean": set(), "sum": {3}, "avg": {6}, "ind": {3, 4, 6}, "joint": {3, 5, 6}, "inf": {3, 4, 5, 6}}
    assert {
        name: held(check_composition(COMPOSITIONS[name], Search(seed=seed))) for name in compositions
    } == compositions
    similarities = {"euclidean": {7, 8}, "cosine": {7, 9}, "dot": {7, 9}, "icm": {7, 8, 9}}
    found = {name: held(check_similarity(Similarity(name, 1.5), Search(seed=seed))) for name in similarities}
    assert found == similarities


@few
@given(ratio=st.floats(0.05, 0.95), share=st.floats(0.01, 1), seed=SEEDS)
def test_theorem_1_holds_inside_its_bound(ratio, share, seed):
    assert held_by(1, ratio * share, seed, smallest_ratio=ratio) == {3, 4, 5, 6}


@few
@given(ratio=st.floats(0.05, 0.95), excess=st.floats(0.001, 1), seed=SEEDS)
def test_theorem_1_fails_outside_its_bound(ratio, excess, seed):
    assert 4 not in held_by(1, ratio + excess, seed, smallest_ratio=ratio)
    assert 5 not in held_by(1, 0.001 - excess, seed, smallest_ratio=ratio)
    for lambda_ in (1 + excess, 1 - excess):
        assert 3 not in held_by(lambda_, ratio / 2, seed, smallest_ratio=ratio)


@few
@given(mu=st.floats(1e-4, 1), seed=SEEDS)
def test_no_constant_mu_meets_the_bound_for_all_norms(mu, seed):
    assert held_by(1, mu, seed) == {3, 5, 6}


@few
@given(inside=st.floats(1.001, 1.999), beyond=st.floats(0, 0.9), seed=SEEDS)
def test_icm_has_all_three_exactly_for_beta_between_1_and_2(inside, beyond, seed):
    def of(beta):
        return held(check_similarity(Similarity("icm", beta), Search(1000, seed)))

    assert (of(inside), of(1 - beyond), of(2 + beyond)) == ({7, 8, 9}, {7, 9}, {7, 8})


def test_a_counter_example_is_a_true_one():
    example = check_composition(COMPOSITIONS["joint"], Search())[4]
    assert example == f"‖a‖ = 1, ‖b‖ = 0.1 at 60° give ‖a∘b‖ = {(1 + 0.01 - 0.05) ** 0.5:.4f}"


def test_a_users_functions_are_tested_too():
    Path("mine.py").write_text("add = lambda a, b: a + b\nnear = lambda a, b: -((a - b) ** 2).sum()\n")
    assert held(check_composition(find_composition(CompositionSpec(name="mine.py:add"), Finder()), Search(300))) == {3}
    assert held(check_similarity(find_similarity(SimilaritySpec(name="mine.py:near"), Finder()), Search(300))) == {7, 8}

"""An interval and its p never disagree about 0.05."""

import json
from pathlib import Path

import numpy as np
import pytest

from icds_core.datasets.dataset import Dataset, as_mean, make_items
from icds_core.stats.estimators import estimator_of
from icds_core.stats.intervals import contrasts, paired_bootstrap, paired_williams
from icds_core.stats.metrics import METRICS, without_ending
from icds_core.stats.names import uncorrected_note
from tests.support import toys

OF_LABELS = ("roc_auc", "accuracy", "map")
FIGURES = [*METRICS, "pearson_fisher_mean", "harmonic_mean_fisher_mean", "spearman_on_ratings", "fisher", "plain"]


def made_up(figure, size, random, *, shared):
    """A dataset, and the name of the figure in its scores. `fisher` and `plain` are means over datasets."""
    if figure in ("fisher", "plain"):
        parts = {name: made_up("spearman", size // 2, random, shared=shared)[0] for name in "ab"}
        return as_mean(parts, figure), "spearman"
    rows = np.arange(size)
    text_a, text_b = random.integers(size // 2, size=(2, size)) if shared else (rows, size + rows)
    gold = rows % 2.0 if figure in OF_LABELS else random.normal(size=size)
    columns = {"group": (rows // 2).astype(str)} if figure in ("accuracy", "map", "change") else {}
    columns |= {"subset": (rows % 2).astype(str)} if figure.endswith("mean") else {}
    columns |= {"ratings": np.c_[gold - 1, gold + 1].tolist()} if figure.endswith("ratings") else {}
    return Dataset(
        make_items("made up", text_a=text_a.astype(str), text_b=text_b.astype(str), gold=gold, **columns)
    ), figure


def verdict_of(dataset, name, *systems, test=None):
    one, other = (estimator_of(name, dataset, np.arange(len(each)), each) for each in systems)
    return test(one, other) if test else paired_bootstrap(one, other, METRICS[without_ending(name)], 1_000)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("figure", "test"), [*((each, None) for each in FIGURES), ("pearson", paired_williams)])
def test_they_agree_on_both_sides_of_the_very_point_where_p_passes_the_level(figure, test, shared):
    """Disagreements hide in a narrow band, so each trial closes in on it, by halving one system's advantage."""
    crossings = 0
    for seed in range(4):
        random = np.random.default_rng(seed)
        dataset, name = made_up(figure, (48, 120)[seed % 2], random, shared=shared)
        gold = dataset.items["gold"].to_numpy()
        noise, ends, seen = random.normal(size=(2, len(gold))), [0.0, 4.0], set()
        for _ in range(12):
            advantage = np.mean(ends)
            systems = advantage * gold + noise[0], noise[1]
            verdict = verdict_of(dataset, name, *systems[:: 1 if seed < 2 else -1], test=test)
            assert (verdict.p < 0.05) == (not verdict.low <= 0 <= verdict.high)
            ends[verdict.p < 0.05] = advantage
            seen.add(verdict.p < 0.05)
        crossings += len(seen) == 2
    assert crossings >= 2


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("figure", FIGURES)
def test_one_pair_of_a_hundred_decides_nothing_though_the_others_differ_by_rounding(figure, shared):
    for seed in range(25):
        random = np.random.default_rng(seed)
        dataset, name = made_up(figure, 100, random, shared=shared)
        gold = dataset.items["gold"].to_numpy()
        one = 0.7 + 0.05 * (gold + random.normal(size=100))
        other = one.astype(np.float32).astype(float)
        other[gold.argmax()] = 0
        verdict = verdict_of(dataset, name, one, other)
        assert verdict.low <= 0 <= verdict.high
        assert verdict.p > 0.5


@pytest.mark.parametrize("common", [0, 3], ids=["settings apart", "settings alike"])
def test_the_median_of_thirteen_null_changes_is_seldom_called_clear(common):
    p_values = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        dataset, name = made_up("pearson", 100, random, shared=bool(seed % 2))
        noise = random.normal(size=(13, 2, 100)) + common * random.normal(size=(2, 100))
        predictions = (3 * dataset.items["gold"].to_numpy() + noise).reshape(26, 100)
        systems = [estimator_of(name, dataset, np.arange(100), each) for each in predictions]
        (verdict,) = contrasts(systems, [[(at, at + 1) for at in range(0, 26, 2)]], METRICS[name], 1_000)
        assert (verdict.p < 0.05) == (not verdict.low <= 0 <= verdict.high)
        p_values.append(verdict.p)
    assert np.mean(np.array(p_values) < 0.05) <= 0.09


def test_a_note_names_the_intervals_that_the_corrected_p_seems_to_contradict():
    tests = [("clear", 0.1, 0.2, 0.01), ("a", -0.2, -0.1, 0.08), ("tie", 0, 0.2, 0.7), ("none", None, None, None)]
    assert uncorrected_note(tests)[0].endswith("That is so for a.")
    assert not uncorrected_note(tests[2:])


@pytest.mark.usefixtures("toy", "no_report")
def test_the_command_on_two_systems_that_differ_on_one_pair(cli):
    gold, noise = np.random.default_rng(0).normal(size=(2, 100))
    toys.write_pairs("hundred.tsv", [(f"a{at}", f"b{at}", value) for at, value in enumerate(gold)])
    for name, values in (("one", gold + noise), ("other", np.where(gold == gold.max(), -5, gold + noise))):
        Path(f"{name}.txt").write_text("\n".join(map(str, values)))
        cli("import", "hundred.tsv", f"{name}.txt")
    (row,) = json.loads(cli("compare", "one", "other", "--format", "json"))
    assert row["ci_low"] == 0 < row["difference"] < row["ci_high"]
    assert row["p"] == pytest.approx(2 * 0.99**100, abs=0.03)  # a resample misses that pair so often
    (row,) = json.loads(cli("compare", "one", "other", "--test", "williams", "--format", "json"))
    assert (row["p"] < 0.05, row["ci_low"] > 0) == (True, True)

from functools import partial
from itertools import combinations

import numpy as np
import pytest

import icds_core
from bench import calibration
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.stats import bootstrap
from icds_core.stats.estimators import Scorer, estimator_of
from icds_core.stats.intervals import SharedTexts, paired_bootstrap
from icds_core.stats.metric import Observations
from icds_core.stats.metrics import METRICS, without_ending
from icds_core.stats.summary import estimate_score

pytestmark = pytest.mark.usefixtures("no_report")

GRADED = ("pearson", "spearman", "harmonic_mean")


def dataset(pairs, gold, **columns):
    text_a, text_b = np.asarray(pairs).T.astype(str)
    return Dataset(make_items("made up", text_a=text_a, text_b=text_b, gold=np.asarray(gold, float), **columns))


def whole(data, predictions, metric="pearson"):
    return estimator_of(metric, data, np.arange(len(predictions)), predictions), METRICS[without_ending(metric)]


@pytest.mark.parametrize(
    "metric", [*GRADED, *(f"{name}_fisher_mean" for name in GRADED), "spearman_on_ratings", "roc_auc"]
)
def test_an_influence_is_what_one_more_copy_of_the_pair_changes(metric):
    random, copies = np.random.default_rng(0), 300
    gold = random.integers(2 if metric == "roc_auc" else 7, size=24)
    predictions, ratings = (gold + random.normal(0, 2, 24)).round(), gold[:, None] + random.integers(3, size=(24, 2))

    def sample(rows):
        data = dataset(np.c_[rows, rows], gold[rows], subset=(rows % 2).astype(str), ratings=ratings[rows].tolist())
        return whole(data, predictions[rows], metric)

    once, name = sample(np.arange(24))
    moved = [sample(np.r_[np.tile(np.arange(24), copies), row])[0].measured(name).value for row in once.items]
    assert once.influence(name) == pytest.approx((np.array(moved) - once.measured(name).value) * copies, abs=2e-4)


def test_influences_on_the_metrics_of_tasks():
    random, groups = np.random.default_rng(1), np.repeat(np.arange(6), 2)
    gold, predictions = random.normal(size=(2, 12))

    def sample(task, rows, group, gold):
        data = dataset(
            np.c_[rows, rows], gold[rows], group=group.astype(str), details=[f'{{"task": "{task}"}}'] * len(rows)
        )
        return Scorer(data, np.arange(len(rows)), predictions[rows])

    once, rows = sample("change", np.arange(12), groups, gold), np.r_[np.tile(np.arange(12), 500), 4, 5]
    moved = sample("change", rows, np.arange(len(rows)) // 2, gold).measured(METRICS["change"]).value
    assert once.influence(METRICS["change"])[4:6].sum() == pytest.approx(
        (moved - once.measured(METRICS["change"]).value) * 500, rel=0.01
    )

    terms, relevant = np.arange(12) // 6, np.array([1.0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1])
    once = sample("ranking", np.arange(12), terms, relevant)
    for row in np.flatnonzero(relevant == 0):
        rows = np.r_[np.tile(np.arange(12), 500), row]
        moved = sample("ranking", rows, terms[rows], relevant).measured(METRICS["map"]).value
        assert once.influence(METRICS["map"])[row] == pytest.approx(
            (moved - once.measured(METRICS["map"]).value) * 500, abs=1e-4
        )
    first = sample("ranking", np.arange(6), terms[:6], relevant).measured(METRICS["map"]).value
    assert once.influence(METRICS["map"])[:6].sum() == pytest.approx((first - once.measured(METRICS["map"]).value) / 2)


@pytest.mark.parametrize("units", [np.arange(80), np.arange(80) % 17])
def test_rows_are_linked_once_if_they_share_a_text_on_either_side_and_no_unit(units):
    random = np.random.default_rng(2)
    pairs, values = random.integers(12, size=(80, 2)), random.normal(size=80)
    linked = [(i, j) for i, j in combinations(range(80), 2) if {*pairs[i]} & {*pairs[j]} and units[i] != units[j]]
    shared = SharedTexts(pairs, units)
    assert shared.links == 2 * len(linked)
    assert shared._across_units(values[None]).item() == pytest.approx(2 * sum(values[i] * values[j] for i, j in linked))


@pytest.mark.parametrize("first_texts", [np.arange(200), np.zeros(200, int)], ids=["none shared", "one query"])
def test_without_shared_texts_an_interval_is_that_of_independent_pairs(first_texts):
    gold, noise = np.random.default_rng(3).normal(size=(2, 200))
    found = estimate_score(*whole(dataset(np.c_[first_texts, 200 + np.arange(200)], gold), gold + noise))
    plain = bootstrap.percentile_interval(
        METRICS["pearson"].resampled(Observations(gold, gold + noise, np.arange(200), 200), 1_000), 200
    )
    assert ((found.low, found.high), found.note) == (pytest.approx(plain), "interval: bootstrap of pairs")


def test_two_queries_give_a_wide_interval_whichever_has_more_pairs():
    gold, noise = np.random.default_rng(3).normal(size=(2, 100))
    for first in (50, 51, 70):
        data = dataset(np.c_[np.arange(100) < first, 2 + np.arange(100)], gold)
        found = estimate_score(*whole(data, gold + noise))
        assert found.high - found.low > 1


def test_writing_every_pair_four_times_narrows_nothing():
    gold, *noise = np.random.default_rng(4).normal(size=(3, 300))
    widths = []
    for rows in (np.arange(300), np.tile(np.arange(300), 4)):
        data = dataset(np.c_[rows, 300 + rows], gold[rows])
        one, other = (whole(data, (gold + own)[rows])[0] for own in noise)
        score, verdict = (
            estimate_score(one, METRICS["spearman"]),
            paired_bootstrap(one, other, METRICS["pearson"], 2_000),
        )
        widths.append([score.high - score.low, verdict.high - verdict.low])
    assert widths[1] == pytest.approx(widths[0], rel=0.08)
    assert score.note == "interval: bootstrap of pairs, widened 2.01 times for shared texts"


# A true rate of 0.05 is seen between 0.02 and 0.09 in 300 trials, but for one time in two hundred.
@pytest.mark.parametrize("family", [("pearson", "spearman"), ("roc_auc",), ("pearson_fisher_mean",)])
def test_levels_hold_where_each_text_stands_in_eight_pairs(family, monkeypatch):
    monkeypatch.setattr(calibration, "PAIRS_FOR_THE_TRUTH", 100_000)
    pairs = np.random.default_rng(5).permuted(np.tile(np.arange(150), 8)).reshape(-1, 2)
    for coverage, rejections in calibration.simulated_rates(calibration.with_hard_texts, pairs, family, 300):
        assert 0.91 <= coverage <= 0.98
        assert 0.02 <= rejections <= 0.09


def test_levels_hold_on_real_pairs_and_predictions(mirror, monkeypatch):
    monkeypatch.setattr(calibration, "PAIRS_FOR_THE_TRUTH", 100_000)
    real = calibration.real_predictions("def2def-2022")
    model = partial(calibration.with_text_effects, share=0.5)
    (simulated,), (null,) = (
        calibration.simulated_rates(model, real.pairs, ["pearson"], 300),
        calibration.null_rates(real, ["pearson"], 300),
    )
    (halves,) = calibration.halves_differ(real, ["pearson"], 300)
    assert all(0.02 <= rate <= 0.09 for rate in (1 - simulated[0], simulated[1], 1 - null[0], null[1], halves))


def test_the_cosine_is_not_clearly_better_than_icm_on_def2def(mirror, cli):
    vectors = mirror / "vectors_sample/vectors.bin"
    icds_core.score("def2def-2022", embedder=vectors, composition="inf", similarity=["cosine", "icm"], out="results")

    def p(*options):
        shown = cli("compare", "similarity=cosine", "similarity=icm", "--format", "csv", *options).splitlines()
        return float(shown[1].split(",")[shown[0].split(",").index("p")])

    assert (p(), p("--test", "williams")) == (pytest.approx(0.26, abs=0.03), pytest.approx(0.04, abs=0.005))

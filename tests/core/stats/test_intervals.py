import numpy as np
import pytest
from scipy import stats

from icds_core.datasets.dataset import POOLED, Dataset, make_items
from icds_core.stats import bootstrap
from icds_core.stats.estimators import Scorer, measure
from icds_core.stats.intervals import holm, identical, paired_bootstrap, williams
from icds_core.stats.metrics import METRICS
from icds_core.stats.summary import estimate_score, scores_of, task_of


def dataset(gold, **columns):
    texts = [str(at) for at in range(len(gold))]
    return Dataset(make_items("made up", text_a=texts, text_b=texts, gold=np.asarray(gold, float), **columns))


def scored(data, predictions):
    predicted = {name: (items, np.asarray(predictions, np.float32)[items]) for name, items in data.subsets.items()}
    return {(each.subset, each.metric): each.measured for each in scores_of(data, predicted)}


def covers(measured, truth):
    return measured.low <= truth <= measured.high


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("count", [13, 60])
def test_a_resample_scores_as_its_rows_written_out_would(binary, count, monkeypatch):
    monkeypatch.setattr(bootstrap, "_VALUES_AT_A_TIME", 150)
    monkeypatch.setattr(bootstrap, "_blocks", {})  # or other tests would get these narrow ones
    random = np.random.RandomState(0)
    gold, predictions = random.randint(2 if binary else 40, size=90).astype(float), random.randint(12, size=90) / 7
    units = random.permutation(np.arange(90) % count)
    sample = Scorer(dataset(gold, group=[f"{unit:02}" for unit in units]), np.arange(90), predictions)
    found = {each.name: sample.resampled(each, 25) for each in task_of(sample.dataset).metrics(pooled=True)}
    counts = np.hstack(list(bootstrap.draws(count, 25)))
    assert counts.shape == (count, 25)
    assert set(counts.sum(axis=0)) == {count}
    parts = [np.hstack(list(bootstrap.draws(count, part))) for part in (range(3), range(3, 22), range(22, 25))]
    assert np.array_equal(np.hstack(parts), counts)
    for at, drawn in enumerate(counts.T):
        rows = np.repeat(np.arange(90), drawn[units])
        expected = {name: measure(name, gold[rows], predictions[rows]).value for name in found}
        assert {name: values[at] for name, values in found.items()} == pytest.approx(expected)


# With 500 trials, a true coverage of 0.95 is seen within 0.03 all but twice in a thousand.
TRIALS, ABOUT_95 = 500, pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(("size", "rho"), [(30, 0.3), (120, 0.8)])
def test_intervals_of_correlations_cover_the_truth(size, rho):
    random, spearman = np.random.default_rng(1), 6 / np.pi * np.arcsin(rho / 2)
    truths = {"pearson": rho, "spearman": spearman, "harmonic_mean": stats.hmean([rho, spearman])}
    hits = []
    for _ in range(TRIALS):
        gold, predictions = random.multivariate_normal([0, 0], [[1, rho], [rho, 1]], size).T
        found = scored(dataset(gold), predictions)
        hits.append([covers(found[POOLED, name], truth) for name, truth in truths.items()])
    assert np.mean(hits, axis=0).tolist() == [ABOUT_95] * 3


def test_an_auc_must_be_resampled_by_definition():
    random, labels = np.random.default_rng(2), np.tile([1] * 5 + [0] * 10, 50)
    by_definition, by_row = dataset(labels, group=np.repeat(np.arange(50), 15).astype(str)), dataset(labels)
    truth = stats.norm.cdf(1.5 / np.sqrt(3))
    hits = []
    for _ in range(TRIALS):
        predictions = random.normal(size=750) + labels * np.repeat(random.normal(1.5, 1, 50), 15)
        hits.append([covers(scored(data, predictions)[POOLED, "roc_auc"], truth) for data in (by_definition, by_row)])
    assert np.mean(hits, axis=0)[0] == ABOUT_95
    assert np.mean(hits, axis=0)[1] < 0.88


def test_single_ratings_are_resampled_by_pair():
    random, hits = np.random.default_rng(3), []
    for _ in range(TRIALS):
        meaning, predictions = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 60).T
        ratings = meaning[:, None] + random.normal(0, 0.5, (60, 8))
        data = dataset(ratings.mean(axis=1), ratings=ratings.tolist())
        found = estimate_score(Scorer(data, np.arange(60), predictions, on_ratings=True), METRICS["pearson"])
        hits.append(covers(found, 0.5 / np.sqrt(1.25)))
    assert np.mean(hits) == ABOUT_95


def test_the_fisher_mean_of_subsets_and_its_interval():
    random, rhos, sizes, hits = np.random.default_rng(4), (0.2, 0.8), (40, 90), []
    for _ in range(TRIALS):
        parts = [
            random.multivariate_normal([0, 0], [[1, rho], [rho, 1]], size)
            for rho, size in zip(rhos, sizes, strict=True)
        ]
        gold, predictions = np.vstack(parts).T
        found = scored(dataset(gold, subset=np.repeat(["a", "b"], sizes)), predictions)[POOLED, "pearson_fisher_mean"]
        hits.append(covers(found, np.tanh(np.arctanh(rhos).mean())))
    assert found.value == pytest.approx(np.tanh(np.mean([np.arctanh(np.corrcoef(part.T)[0, 1]) for part in parts])))
    assert np.mean(hits) == ABOUT_95


def test_what_cannot_be_known_is_said():
    few = scored(dataset([1, 2, 3, 4]), [1, 3, 2, 4])[POOLED, "pearson"]
    assert (few.low, few.high, "too few" in few.note) == (-1, 1, True)
    perfect = scored(dataset(np.arange(40), subset=["a", "b"] * 20), np.arange(40) ** 2)
    assert "understates the doubt" in perfect[POOLED, "spearman"].note
    assert "subset a has no correlation, or a perfect one" in perfect[POOLED, "spearman_fisher_mean"].null_reason
    assert scored(dataset(np.arange(40)), np.ones(40))[POOLED, "pearson"].low is None


def test_williams_gives_the_worked_example():
    assert williams(0.7, 0.6, 0.8, 100) == pytest.approx((2.1802, 0.0317), abs=5e-5)


def test_two_pearson_correlations_carry_williams_beside_the_bootstrap():
    gold, *noise = np.random.default_rng(0).normal(size=(3, 80))
    samples = [Scorer(dataset(gold), np.arange(80), gold + own) for own in noise]
    verdict, r = paired_bootstrap(*samples, METRICS["pearson"], 1_000), np.corrcoef([gold, *(gold + noise)])
    assert verdict.test == "bootstrap"
    assert (verdict.williams_t, verdict.williams_p) == pytest.approx(williams(r[0, 1], r[0, 2], r[1, 2], 80))
    assert paired_bootstrap(*samples, METRICS["spearman"], 1_000).williams_t is None


def test_the_paired_bootstrap_cries_wolf_one_time_in_twenty():
    random, p_values = np.random.default_rng(5), []
    for _ in range(TRIALS):
        gold, shared = random.normal(size=(2, 60))
        samples = [Scorer(dataset(gold), np.arange(60), gold + shared + random.normal(size=60)) for _ in "ab"]
        p_values.append(paired_bootstrap(*samples, METRICS["spearman"], 500).p)
    assert np.mean(np.array(p_values) > 0.05) == ABOUT_95


def test_a_huge_difference_survives_a_correction_for_many_tests():
    gold, *noise = np.random.default_rng(0).normal(size=(3, 20))
    samples = [
        Scorer(dataset(gold), np.arange(20), sign * gold + 0.3 * own) for sign, own in zip((1, -1), noise, strict=True)
    ]
    assert paired_bootstrap(*samples, METRICS["pearson"], 1_000).p * 1_000 < 0.05


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_identical_means_within_rounding_or_rescaled_and_no_more():
    values = np.random.RandomState(0).uniform(0.9, 1, 500).astype(np.float32)
    assert identical(values, np.nextafter(values, np.float32(2)))
    assert identical(values, 300 * values - 7)
    assert not identical(values, -values)
    assert not identical(*(np.append(own, -1e9) for own in (values, values[::-1])))
    assert not identical(values, values + 1e-4 * (np.arange(500) == 7))


@pytest.mark.parametrize("units", [2, 12, 5_000])
def test_an_interval_ends_at_numpys_quantiles(units):
    values = np.random.RandomState(0).normal(size=(3, 997))
    tail = stats.norm.cdf(np.sqrt(units / (units - 1)) * stats.t.ppf(0.025, units - 1))
    expected = np.quantile(values, [tail, 1 - tail], axis=1)
    assert bootstrap.percentile_interval(values, units) == pytest.approx(expected, abs=1e-12)

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from icds_core.stats.estimators import measure
from icds_core.stats.metrics import harmonic_mean


def values(gold, predictions, binary=False):
    names = ["roc_auc"] if binary else ["pearson", "spearman", "harmonic_mean"]
    found = {name: measure(name, np.array(gold, float), np.array(predictions, np.float32)) for name in names}
    return {name: each.value if each.null_reason is None else each.null_reason for name, each in found.items()}


def test_correlations_and_auc_agree_with_scipy_on_tied_data():
    random = np.random.RandomState(0)
    gold, predictions = random.randint(5, size=200), random.randint(9, size=200)
    found = values(gold, predictions)
    assert found["pearson"] == pytest.approx(stats.pearsonr(gold, predictions).statistic)
    assert found["spearman"] == pytest.approx(stats.spearmanr(gold, predictions).statistic)
    positives, negatives = predictions[gold > 2], predictions[gold <= 2]
    wins = stats.mannwhitneyu(positives, negatives).statistic
    assert values(gold > 2, predictions, True) == {"roc_auc": pytest.approx(wins / len(positives) / len(negatives))}


def test_six_equal_scores_have_an_auc_of_a_half_in_any_order():
    assert {values(labels, [0.3] * 6, True)["roc_auc"] for labels in permutations([1, 1, 1, 0, 0, 0])} == {0.5}


@pytest.mark.parametrize(
    ("gold", "predictions", "reason"),
    [
        ([1, 2, 3], [0.5, 0.5, 0.5], "constant predictions"),
        ([1, 2, 3], [1, 0.99999994, 1.0000001], "constant predictions"),
        ([2, 2, 2], [1, 2, 3], "constant gold"),
        ([1, 2], [1, 2], "fewer than 3 pairs"),
        ([1, 2, 3], [1, np.inf, np.nan], "2 predictions overflow single precision"),
    ],
)
def test_a_figure_that_does_not_exist_has_a_reason(gold, predictions, reason):
    assert set(values(gold, predictions).values()) == {reason}


def test_the_harmonic_mean_is_a_flagged_plain_mean_where_signs_differ():
    assert harmonic_mean(np.array([0.2, -0.2, 0, -0.2]), np.array([0.6, -0.6, 0, 0.6])) == pytest.approx(
        [0.3, -0.3, 0, 0.2]
    )
    gold = np.arange(6.0)
    assert measure("harmonic_mean", gold, gold**2).note is None
    assert "plain mean" in measure("harmonic_mean", gold, np.array([1, 2, 3, 4, 5, -99])).note

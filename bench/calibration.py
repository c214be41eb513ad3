"""How often intervals hold the truth, and tests call equal systems different: python bench/calibration.py [TRIALS]

It needs ICDS_MIRROR. Every trial is seeded, and goes through the code that gives the product's own intervals and tests.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import icds_core
from icds_core.base.arrays import Floats, Ints
from icds_core.base.folders import mirror
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.stats.estimators import Estimator, estimator_of
from icds_core.stats.intervals import RESAMPLES, paired_bootstrap
from icds_core.stats.metrics import METRICS, without_ending
from icds_core.stats.names import FISHER_MEAN
from icds_core.stats.summary import estimate_score

DATASETS = ("def2def-2022", "men", "sick-test", "gs2011")
# The metrics of one family come from the same resamples.
FAMILIES = (("pearson", "spearman", "harmonic_mean"), ("roc_auc",), ("pearson" + FISHER_MEAN,))
PAIRS_FOR_THE_TRUTH = 500_000


@dataclass(frozen=True)
class Draw:
    """Pairs of numbered texts, their gold scores, and the predictions of two systems that are equally good."""

    pairs: Ints
    gold: Floats
    systems: tuple[Floats, Floats]


Drawing = Callable[[np.random.Generator], Draw]


def _apart(size: int) -> Ints:
    return np.arange(2 * size).reshape(-1, 2)


def with_text_effects(pairs: Ints, share: float, random: np.random.Generator) -> Draw:
    """A pair's texts decide `share` of the variance of its rating and of each system's error."""

    def effect() -> Floats:
        of_texts = random.normal(size=pairs.max() + 1)[pairs].sum(axis=1) / np.sqrt(2)
        return np.sqrt(share) * of_texts + np.sqrt(1 - share) * random.normal(size=len(pairs))

    gold, common = effect(), effect()
    return Draw(pairs, gold.round(1), (gold + common + effect(), gold + common + effect()))


def with_hard_texts(pairs: Ints, random: np.random.Generator) -> Draw:
    """Each system gets a fifth of the texts wrong, and knows nothing of their pairs. Its predictions are skewed."""
    gold = random.uniform(-1.7, 1.7, len(pairs)).round(1)

    def system() -> Floats:
        is_known = (random.random(pairs.max() + 1) > 0.2)[pairs].all(axis=1)
        return np.exp((np.where(is_known, gold, 0) + random.normal(0, 0.6, len(pairs))) / 2)

    return Draw(pairs, gold, (system(), system()))


def both_ways(real: Draw) -> Draw:
    """Every row twice, once with the systems swapped."""
    one, other = real.systems
    return Draw(np.tile(real.pairs, (2, 1)), np.tile(real.gold, 2), (np.r_[one, other], np.r_[other, one]))


def swapped_by_texts(real: Draw, random: np.random.Generator) -> Draw:
    """The systems change places on half of the pairs, and chance decides that text by text."""
    swapped = random.normal(size=real.pairs.max() + 1)[real.pairs].sum(axis=1) > 0
    one, other = real.systems
    return Draw(real.pairs, real.gold, (np.where(swapped, other, one), np.where(swapped, one, other)))


def rows_of(draw: Draw, rows: Ints) -> Draw:
    return Draw(draw.pairs[rows], draw.gold[rows], (draw.systems[0][rows], draw.systems[1][rows]))


def drawn_from(population: Draw, size: int, random: np.random.Generator) -> Draw:
    """Rows that are drawn one by one are independent, so each gets texts of its own."""
    return replace(rows_of(population, random.integers(len(population.gold), size=size)), pairs=_apart(size))


def _samples(draw: Draw, metric: str, threshold: float) -> list[Estimator]:
    """For ROC-AUC, ratings above the threshold are positive. For a Fisher mean, the pairs are dealt into subsets."""
    size, gold = len(draw.gold), (draw.gold > threshold).astype(float) if metric == "roc_auc" else draw.gold
    text_a, text_b, subset = (pl.Series(own).cast(pl.String) for own in (*draw.pairs.T, np.arange(size) % 3))
    items = make_items("a trial", item_id=np.arange(size), text_a=text_a, text_b=text_b, gold=gold, subset=subset)
    dataset = Dataset(items, known_id=str(hash(draw.pairs.tobytes())))
    return [estimator_of(metric, dataset, np.arange(size), system) for system in draw.systems]


def rates(drawing: Drawing, population: Draw, family: Sequence[str], trials: int) -> Floats:
    """For each metric, how often the interval holds the population's score, and how often the test rejects."""
    threshold, names = float(np.median(population.gold)), [METRICS[without_ending(name)] for name in family]
    truth, outcomes = _samples(population, names[0].name, threshold)[0].measured, np.zeros((len(names), 2))
    for trial in range(trials):
        one, other = _samples(drawing(np.random.default_rng([1, trial])), family[0], threshold)
        for at, name in enumerate(names):
            interval, verdict = estimate_score(one, name), paired_bootstrap(one, other, name, RESAMPLES)
            outcomes[at] += interval.low <= truth(name).value <= interval.high, verdict.p < 0.05
    return outcomes / trials


def simulated_rates(model: Callable[..., Draw], pairs: Ints, family: Sequence[str], trials: int) -> Floats:
    """The truth is the score on very many pairs that share no text."""
    population = model(_apart(PAIRS_FOR_THE_TRUTH), random=np.random.default_rng(0))
    return rates(lambda random: model(pairs, random=random), population, family, trials)


def null_rates(real: Draw, family: Sequence[str], trials: int) -> Floats:
    population = both_ways(real)
    return rates(partial(drawn_from, population, len(real.gold)), population, family, trials)


def swapped_rejections(real: Draw, family: Sequence[str], trials: int) -> Floats:
    """The real pairs stay as they are, so an interval has nothing to cover."""
    return rates(partial(swapped_by_texts, real), both_ways(real), family, trials)[:, 1]


def halves_differ(real: Draw, family: Sequence[str], trials: int) -> Floats:
    """How often the pairs within two random halves of the texts give scores that differ at 0.05."""
    threshold, differ = float(np.median(real.gold)), np.zeros(len(family))
    for trial in range(trials):
        sides = np.random.default_rng([2, trial]).integers(2, size=real.pairs.max() + 1)[real.pairs].sum(axis=1)
        halves = [_samples(rows_of(real, np.flatnonzero(sides == side)), family[0], threshold)[0] for side in (0, 2)]
        for at, metric in enumerate(family):
            scores = (estimate_score(half, METRICS[without_ending(metric)]) for half in halves)
            low, high = sorted(scores, key=lambda each: each.value)
            differ[at] += high.value - low.value > np.hypot(low.high - low.value, high.value - high.low)
    return differ / trials


def real_predictions(name: str) -> Draw:
    """The cosine against ICM, of the sum of the sample vectors. Each system is standardised, which moves no score."""
    with tempfile.TemporaryDirectory() as out:
        vectors = mirror() / "vectors_sample/vectors.bin"
        icds_core.score(name, embedder=vectors, composition="sum", similarity=["cosine", "icm"], out=out)
        dataset, predictions = (
            Dataset(icds_core.scan("items", out).collect()),
            icds_core.scan("predictions", out).collect(),
        )
    one, other = (own.sort("item_id")["prediction"].to_numpy() for own in predictions.partition_by("config_id"))
    standard = [(own.astype(float) - own.mean()) / own.std() for own in (one, other)]
    return Draw(dataset.pairs, dataset.items["gold"].to_numpy(), (standard[0], standard[1]))


def _lines(name: str, real: Draw, family: Sequence[str], trials: int) -> str:
    models = [partial(with_text_effects, share=0), partial(with_text_effects, share=0.5), with_hard_texts]
    with threadpool_limits(1):
        found = [simulated_rates(model, real.pairs, family, trials) for model in models]
        found.append(null_rates(real, family, trials))
        swapped, halves = swapped_rejections(real, family, trials), halves_differ(real, family, trials)
    cells = [["{:.3f}, {:.3f}".format(*each[at]) for each in found] for at in range(len(family))]
    return "\n".join(
        f"| `{name}` | `{metric}` | {' | '.join(cells[at])} | {swapped[at]:.3f} | {halves[at]:.3f} |"
        for at, metric in enumerate(family)
    )


def main(trials: int = 2_000) -> None:
    print(f"Coverage and rejections in {trials:,} trials.\n")
    print("| set | metric | independent | text effects | hard texts | exact null | swapped by texts | halves differ |")
    print("|---" * 8 + "|")
    real = {name: real_predictions(name) for name in DATASETS}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(_lines, name, real[name], family, trials) for name in DATASETS for family in FAMILIES]
        for job in jobs:
            print(job.result(), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Testing configurations against each other, from the predictions that a results folder holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from icds_core.arrays import Floats, Ints
from icds_core.datasets.dataset import Dataset
from icds_core.errors import IcdsError
from icds_core.results.labels import setup_label
from icds_core.results.tables import Row, stored_dataset, stored_predictions
from icds_core.stats.differences import Verdict, holm, identical, paired_bootstrap, williams
from icds_core.stats.names import BINARY_METRICS, CHANGE, GRADED_METRICS, MAP, ON_RATINGS
from icds_core.stats.samples import Sample

TESTABLE = (*GRADED_METRICS, *BINARY_METRICS, MAP, CHANGE, *(name + ON_RATINGS for name in GRADED_METRICS))
RESAMPLES = 10_000
ALPHA = 0.05
NOT_KEPT = "predictions were not kept"


@dataclass(frozen=True)
class Comparison:
    a: Row  # rows of the scores
    b: Row
    verdict: Verdict
    n: int = 0  # pairs that both scored
    value_a: float | None = None  # on those pairs
    value_b: float | None = None
    question: object = None  # equal for comparisons that ask the same, since their systems are identical
    p_holm: float | None = None

    @property
    def difference(self) -> float | None:
        return None if self.value_a is None or self.value_b is None else self.value_a - self.value_b

    @property
    def differs(self) -> bool | None:
        """None if it could not be tested."""
        return False if self.verdict.test == "identical" else None if self.p_holm is None else self.p_holm < ALPHA


def _require_one_version(rows: Sequence[Row]) -> None:
    if other := next((row for row in rows if row["dataset_id"] != rows[0]["dataset_id"]), None):
        raise IcdsError(
            f"{rows[0]['folder']} and {other['folder']} hold different versions of {other['dataset']}, so "
            f"{setup_label(rows[0])} and {setup_label(other)} cannot be compared. Score both on one version."
        )


class Comparer:
    """Rows of the scores that share a dataset, a subset and a metric."""

    def __init__(
        self, rows: Sequence[Row], resamples: int = RESAMPLES, at_hand: tuple[Dataset, list[Floats]] | None = None
    ) -> None:
        """Unless they are `at_hand`, the dataset and each row's predictions are read from the rows' folders."""
        _require_one_version(rows)
        self._rows, self._resamples, self._dataset = rows, resamples, at_hand[0] if at_hand else stored_dataset(rows[0])
        self._metric, self._on_ratings = rows[0]["metric"].removesuffix(ON_RATINGS), ON_RATINGS in rows[0]["metric"]
        self._items = self._dataset.subsets[rows[0]["subset"]]
        found = at_hand[1] if at_hand else (stored_predictions(row, self._dataset) for row in rows)
        self._predictions = [None if own is None else own[self._items] for own in found]
        self._resampled = cache(self._resample)

    @cached_property
    def _twins(self) -> list[int]:
        """For each row, the first whose predictions are the same."""

        def same(one: Floats | None, other: Floats | None) -> bool:
            if (
                one is None
                or other is None
                or not np.array_equal(np.isnan(one), np.isnan(other))
                or np.isnan(one).all()
            ):
                return False
            return identical(one[~np.isnan(one)], other[~np.isnan(other)])

        own = self._predictions
        twins: list[int] = []
        for at in range(len(own)):
            twins.append(next((first for first in dict.fromkeys(twins) if same(own[first], own[at])), at))
        return twins

    def _sample(self, at: int, places: Ints) -> Sample:
        predictions = self._predictions[at]
        assert predictions is not None
        return Sample.of(self._dataset, self._items[places], predictions[places], on_ratings=self._on_ratings)

    def _resample(self, at: int, places: bytes) -> Floats:
        return self._sample(at, np.frombuffer(places, np.int64)).resampled(self._resamples, only=self._metric)[
            self._metric
        ]

    def compare(self, a: int, b: int) -> Comparison:
        rows, one, other = (self._rows[a], self._rows[b]), self._predictions[a], self._predictions[b]
        if one is None or other is None:
            return Comparison(*rows, Verdict(NOT_KEPT))
        places = np.flatnonzero(~np.isnan(one) & ~np.isnan(other)).astype(np.int64)
        samples = self._sample(a, places), self._sample(b, places)
        first, second = (sample.measured[self._metric] for sample in samples)
        twins, units = (self._twins[a], self._twins[b]), samples[0].distinct_units
        if first.value is None or second.value is None:
            verdict = Verdict(first.null_reason or second.null_reason or "")
        elif twins[0] == twins[1] or identical(one[places], other[places]):
            verdict = Verdict("identical")
        else:
            verdict = paired_bootstrap(np.subtract(*(self._resampled(at, places.tobytes()) for at in twins)), units)
            if (
                self._metric == "pearson" and units == len(samples[0].gold) > 3
            ):  # Williams's test needs independent rows
                t, p = williams(first.value, second.value, float(np.corrcoef(one[places], other[places])[0, 1]), units)
                verdict = replace(verdict, test="williams", statistic=t, p=p) if np.isfinite(t) else verdict
        question = *(rows[0][name] for name in ("dataset_id", "subset", "metric")), frozenset(twins)
        return Comparison(*rows, verdict, len(places), first.value, second.value, question)


def corrected(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Holm's correction over the distinct questions."""
    asked = {each.question: each.verdict.p for each in reversed(comparisons) if each.verdict.p is not None}
    after = dict(zip(asked, holm(list(asked.values())), strict=True))
    return [each if each.verdict.p is None else replace(each, p_holm=after[each.question]) for each in comparisons]


def against_best(rows: Sequence[Row], resamples: int = RESAMPLES) -> list[bool | None]:
    """For ranked rows of one figure, whether each is worse than the first after Holm's correction.

    None if it is untested, or better on the pairs that both scored.
    """
    if len(rows) < 2 or rows[0]["metric"] not in TESTABLE or rows[0].get("dataset_id") is None:
        return [None] * len(rows)
    comparer = Comparer(rows, resamples)
    tests = corrected([comparer.compare(0, at) for at in range(1, len(rows))])
    return [False, *(None if each.differs and (each.difference or 0) < 0 else each.differs for each in tests)]


def compare_setups(
    setups: Sequence[pl.DataFrame], pairs: Sequence[tuple[int, int]], resamples: int
) -> tuple[list[tuple[tuple[int, int], Comparison]], list[str]]:
    """Each pair of configurations on each figure that both have, corrected together; and notes on the rest."""
    figures: dict[tuple[str, ...], dict[int, Row]] = {}
    for at, setup in enumerate(setups):
        for row in setup.to_dicts():
            earlier = figures.setdefault((row["dataset"], row["subset"], row["metric"]), {}).setdefault(at, row)
            _require_one_version([earlier, row])
    found, notes = [], []
    for (dataset, _, metric), rows in figures.items():
        shared, places = [pair for pair in pairs if set(pair) <= set(rows)], list(rows)
        if metric not in TESTABLE:
            notes.append(f"There is no test for {metric}.")
        elif shared:
            comparer = Comparer(list(rows.values()), resamples)
            found += [(pair, comparer.compare(*map(places.index, pair))) for pair in shared]
        if len(shared) < len(pairs):
            notes.append(f"Not all of them were scored on {dataset}.")
    if not found:
        raise IcdsError(" ".join(["These configurations share no score that can be tested.", *dict.fromkeys(notes)]))
    if all(each.verdict.test == NOT_KEPT for _, each in found):
        raise IcdsError(f"Their {NOT_KEPT}. Run the suite again with `predictions: all`; its work is reused.")
    return list(zip((pair for pair, _ in found), corrected([each for _, each in found]), strict=True)), list(
        dict.fromkeys(notes)
    )

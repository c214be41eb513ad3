"""Testing configurations against each other, from the predictions that a results folder holds."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError
from icds_core.results.labels import setup_label
from icds_core.results.tables import Evidence, Row
from icds_core.stats.estimators import Estimator, estimator_of
from icds_core.stats.intervals import Verdict, holm, identical, paired_bootstrap, paired_williams
from icds_core.stats.metric import Metric
from icds_core.stats.metrics import METRICS, is_score, without_ending
from icds_core.stats.names import ALPHA, PairedTest

RESAMPLES = 10_000
NOT_KEPT = "predictions were not kept"


@dataclass(frozen=True)
class Comparison:
    a: Row  # rows of the scores
    b: Row
    verdict: Verdict
    n: int = 0  # pairs or questions that both scored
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


def are_twins(one: Floats | None, other: Floats | None, same: Callable[[Floats, Floats], bool]) -> bool:
    """Whether two systems' predictions were kept, are of the same pairs, and are the `same` on those."""
    if one is None or other is None or not np.array_equal(known := ~np.isnan(one), ~np.isnan(other)):
        return False
    return bool(known.any()) and same(one[known], other[known])


class Comparer:
    """Rows of the scores that share a dataset, a subset and a metric."""

    def __init__(
        self,
        rows: Sequence[Row],
        test: PairedTest,
        resamples: int = RESAMPLES,
        evidence: Evidence | None = None,
    ) -> None:
        _require_one_version(rows)
        evidence = evidence or Evidence()
        self._rows, self._resamples, self._dataset = rows, resamples, evidence.dataset(rows[0])
        self._test = test
        self._metric = evidence.metrics[without_ending(rows[0]["metric"])]
        self._items = self._dataset.subsets[rows[0]["subset"]]
        self._predictions = [None if each is None else each[self._items] for each in map(evidence.predictions, rows)]
        plugin = self._metric.plugin
        if plugin and any(json.loads(row["sources"]).get(f"metric {plugin.label}") != plugin.edition for row in rows):
            raise IcdsError(f"The metric {plugin.label} has changed since these scores were made. Score them again.")
        self._sample, self._kept = cache(self._make_sample), evidence.resampled

    @cached_property
    def _twins(self) -> list[int]:
        """For each row, the first whose predictions are the same."""
        twins: list[int] = []
        for at, own in enumerate(self._predictions):
            alike = (first for first in dict.fromkeys(twins) if are_twins(self._predictions[first], own, self._same))
            twins.append(next(alike, at))
        return twins

    def _same(self, one: Floats, other: Floats) -> bool:
        """A shift or a scale may move a metric whose range is not known, such as an error."""
        return np.array_equal(one, other) if self._metric.lowest is None else identical(one, other)

    def _make_sample(self, at: int, places: bytes) -> Estimator:
        predictions, row, shared = self._predictions[at], self._rows[at], np.frombuffer(places, np.int64)
        assert predictions is not None
        estimator = estimator_of(row["metric"], self._dataset, self._items[shared], predictions[shared])
        if len(shared) == np.count_nonzero(~np.isnan(predictions)) and (kept := self._kept(row)) is not None:
            estimator.kept[self._metric.name, len(kept)] = kept
        return estimator

    def compare(self, a: int, b: int) -> Comparison:
        rows, one, other = (self._rows[a], self._rows[b]), self._predictions[a], self._predictions[b]
        if one is None or other is None:
            return Comparison(*rows, Verdict(NOT_KEPT))
        places = np.flatnonzero(~np.isnan(one) & ~np.isnan(other)).astype(np.int64)
        metric, twins = self._metric, (self._twins[a], self._twins[b])
        first, second = (self._sample(at, places.tobytes()).measured(metric) for at in (a, b))
        if first.value is None or second.value is None:
            verdict = Verdict(first.null_reason or second.null_reason or "")
        elif twins[0] == twins[1] or self._same(one[places], other[places]):
            verdict = Verdict("identical")
        else:
            samples = self._sample(twins[0], places.tobytes()), self._sample(twins[1], places.tobytes())
            asked = paired_williams(*samples) if self._test == "williams" and metric.name == "pearson" else None
            verdict = asked or paired_bootstrap(*samples, metric, self._resamples)
        count = len(places) if metric.counts == "pair" else self._sample(a, places.tobytes()).count(metric)
        question = *(rows[0][name] for name in ("dataset_id", "subset", "metric")), frozenset(twins)
        return Comparison(*rows, verdict, count, first.value, second.value, question)


def with_holm(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Holm's correction over the distinct questions."""
    asked = {each.question: each.verdict.p for each in reversed(comparisons) if each.verdict.p is not None}
    after = dict(zip(asked, holm(list(asked.values())), strict=True))
    return [each if each.verdict.p is None else replace(each, p_holm=after[each.question]) for each in comparisons]


def compare_setups(
    setups: Sequence[pl.DataFrame],
    pairs: Sequence[tuple[int, int]],
    test: PairedTest,
    resamples: int,
    plugins: Sequence[Metric] = (),
) -> tuple[list[tuple[tuple[int, int], Comparison]], list[str]]:
    """Each pair of configurations on each figure that both have, corrected together; and notes on the rest."""
    evidence = Evidence()
    evidence.metrics = metrics = METRICS | {each.name: each for each in plugins}
    figures: dict[tuple[str, ...], dict[int, Row]] = {}
    for at, setup in enumerate(setups):
        for row in setup.to_dicts():
            earlier = figures.setdefault((row["dataset"], row["subset"], row["metric"]), {}).setdefault(at, row)
            _require_one_version([earlier, row])
    found, notes = [], []
    for (dataset, _, metric), rows in figures.items():
        shared, places = [pair for pair in pairs if set(pair) <= set(rows)], list(rows)
        if without_ending(metric) not in metrics or any(row["dataset_id"] is None for row in rows.values()):
            notes.append(f"There is no test for {metric}{', unless --metric names it' * is_score(metric)}.")
        elif shared:
            comparer = Comparer(list(rows.values()), test, resamples, evidence)
            found += [(pair, comparer.compare(*map(places.index, pair))) for pair in shared]
        if len(shared) < len(pairs):
            notes.append(f"Not all of them were scored on {dataset}.")
    if not found:
        raise IcdsError(" ".join(["These configurations share no score that can be tested.", *dict.fromkeys(notes)]))
    if all(each.verdict.test == NOT_KEPT for _, each in found):
        raise IcdsError(f"Their {NOT_KEPT}. Run the suite again with `predictions: all`; its work is reused.")
    corrected = with_holm([each for _, each in found])
    return [(pair, each) for (pair, _), each in zip(found, corrected, strict=True)], list(dict.fromkeys(notes))

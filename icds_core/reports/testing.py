"""Testing a dataset's systems against each other."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.reports.standing import Change, Entrant, Mark, Standing, changes_among, is_chosen, plainest, systems
from icds_core.results.comparison import Comparer, Comparison, corrected
from icds_core.results.tables import Evidence, Row
from icds_core.stats.estimators import estimator_of
from icds_core.stats.intervals import RESAMPLES, Verdict, contrasts, identical
from icds_core.stats.metrics.base import ranks
from icds_core.stats.metrics.registry import METRICS, without_ending
from icds_core.stats.names import PairedTest

MOST_SYSTEMS = 120
PAIRS_SHOWN = 5
_MOST_CHARACTERS = 300  # of a text


def head_to_head(
    predictions: Mapping[str, Floats], scores: Sequence[float], verdicts: Sequence[Verdict], items: pl.DataFrame
) -> dict[str, Any]:
    """Each array has an entry for each two of the systems, in the order of `itertools.combinations`."""
    if len(predictions) < 2:
        return {}
    ranked = np.stack([ranks(each).astype(np.float32) for each in predictions.values()])
    apart = _furthest_apart(ranked, min(PAIRS_SHOWN, items.height))
    used, places = np.unique(apart, return_inverse=True)
    sides = [(ranked[each[:, None], apart] - 0.5) / items.height for each in np.triu_indices(len(ranked), 1)]
    texts = pl.col("text_a", "text_b")
    cut = (
        pl.when(texts.str.len_chars() > _MOST_CHARACTERS).then(texts.str.head(_MOST_CHARACTERS) + "…").otherwise(texts)
    )
    return {
        "ids": list(predictions),
        "tests": _packed(
            [
                (a - b, each.low, each.high, each.p)
                for (a, b), each in zip(combinations(scores, 2), verdicts, strict=True)
            ],
            "<f4",
        ),
        "pairs_shown": apart.shape[1],
        "apart": _packed(places, "<u2"),
        "ranks": _packed(np.rint(100 * np.stack(sides, -1)), "u1"),
        "gold": [items["gold"].min(), items["gold"].max()],
        "items": items[used].select("item_id", cut, "gold").rows(),
    }


def _packed(values: Any, dtype: str) -> str:
    return base64.b64encode(np.array(values, float).astype(dtype).tobytes()).decode()


@njit(cache=True, nogil=True)
def _furthest_apart(ranked: Floats, count: int) -> Ints:
    """For each two rows, the places where they differ most. Of equals, the first."""
    found = np.zeros((len(ranked) * (len(ranked) - 1) // 2, count), np.int64)
    gaps, couple = np.empty(count, np.float32), 0
    for one in range(len(ranked)):
        for other in range(one + 1, len(ranked)):
            gaps[:] = -1
            for item in range(ranked.shape[1]):
                gap = abs(ranked[one, item] - ranked[other, item])
                if gap > gaps[count - 1]:
                    at = count - 1
                    while at > 0 and gap > gaps[at - 1]:
                        gaps[at], found[couple, at] = gaps[at - 1], found[couple, at - 1]
                        at -= 1
                    gaps[at], found[couple, at] = gap, item
            couple += 1
    return found


MOST_PREDICTIONS = 20_000_000  # that are held at once
FEWEST_TESTED, MOST_TESTED = 20, 500
_NEAR = 2e-3  # the scores of equal predictions differ only by rounding


def tested_standing(rows: Sequence[Row], test: PairedTest, evidence: Evidence) -> Standing:
    """`rows` are `in_order`. Those whose predictions were not kept, or are too many, stay untested."""
    scored = [row for row in rows if row["value"] is not None]
    if len(scored) < 2 or without_ending(rows[0]["metric"]) not in METRICS:
        return Standing.untested(rows)
    dataset, metric = evidence.dataset(rows[0]), METRICS[without_ending(rows[0]["metric"])]
    room = int(np.clip(MOST_PREDICTIONS // dataset.items.height, FEWEST_TESTED, MOST_TESTED))
    found = ((row["config_id"], evidence.predictions(row)) for row in _foremost(scored)[:room])
    predictions = {name: values for name, values in found if values is not None}
    groups = _twins(rows, predictions)
    best, *_ = [*systems([group[0] for group in groups]), groups[0][0]]
    if best["config_id"] not in predictions:
        return replace(Standing.untested(rows), entrants=[Entrant(_ids(group)) for group in groups])
    is_unscored = np.isnan(predictions[best["config_id"]])
    items, tested = np.flatnonzero(~is_unscored), [group for group in groups if group[0]["config_id"] in predictions]
    alike = [group for group in tested if np.array_equal(np.isnan(predictions[group[0]["config_id"]]), is_unscored)]
    place = {name: at for at, group in enumerate(alike) for name in _ids(group)}
    estimators = []
    for leader, *_ in alike:
        estimators.append(estimator_of(leader["metric"], dataset, items, predictions[leader["config_id"]][items]))
        if (kept := evidence.resampled(leader)) is not None:
            estimators[-1].kept[metric.name, RESAMPLES] = kept

    first = place[best["config_id"]]
    shown = sorted({first, *(place[row["config_id"]] for row in _foremost([each[0] for each in alike])[:MOST_SYSTEMS])})
    couples = [*((first, at) for at in range(len(alike))), *combinations(shown, 2)]
    changes = _weighed_changes(systems(rows), place, len(alike))
    weights = np.zeros((len(couples), len(alike)))
    np.add.at(weights, (np.arange(len(couples))[:, None], np.array(couples)), [1, -1])
    weights = np.vstack([weights, *(each for _, each in changes if each is not None)])
    verdicts = contrasts(estimators, weights, metric, RESAMPLES)

    against: dict[str, Comparison] = {}
    for leader in (group[0] for group in tested if group[0] is not best):
        if (name := leader["config_id"]) in place and not (test == "williams" and metric.name == "pearson"):
            values = best["value"], leader["value"]
            against[name] = Comparison(best, leader, verdicts[place[name]], len(items), *values, question=name)
        else:
            against[name] = replace(Comparer([best, leader], test, RESAMPLES, evidence).compare(0, 1), question=name)
    against = dict(zip(against, corrected(list(against.values())), strict=True))
    of_changes = iter(verdicts[len(couples) :])
    return Standing(
        [_entrant(group, best, against.get(group[0]["config_id"])) for group in groups],
        [
            change if each is None else replace(change, low=(verdict := next(of_changes)).low, high=verdict.high)
            for change, each in changes
        ],
        head_to_head(
            {name: predictions[name][items] for name in (alike[at][0]["config_id"] for at in shown)},
            [alike[at][0]["value"] for at in shown],
            verdicts[len(alike) : len(couples)],
            dataset.items[items],
        ),
    )


def _ids(rows: Sequence[Row]) -> list[str]:
    return [row["config_id"] for row in rows]


def _foremost(rows: Sequence[Row]) -> list[Row]:
    """Where there is no room for all: the top few, the chosen, each embedder's best, and then the others by score."""
    leading = {row["embedder_label"]: row["config_id"] for row in reversed(rows)}
    first = {*_ids(rows[: FEWEST_TESTED // 2]), *_ids(systems(rows)[:1]), *_ids(list(filter(is_chosen, rows)))}
    return sorted(
        rows, key=lambda row: (row["config_id"] not in first, leading[row["embedder_label"]] != row["config_id"])
    )


def _twins(rows: Sequence[Row], predictions: dict[str, Floats]) -> list[list[Row]]:
    def same(one: Row, other: Row) -> bool:
        a, b = (predictions.get(row["config_id"]) for row in (one, other))
        if a is None or b is None or not np.array_equal(is_missing := np.isnan(a), np.isnan(b)):
            return False
        a, b = a[~is_missing], b[~is_missing]
        with np.errstate(all="ignore"):  # a look at a few pairs rules most out
            return not np.corrcoef(a[:200], b[:200])[0, 1] < 0.999 and identical(a, b)

    groups: list[list[Row]] = []
    open_groups: list[list[Row]] = []
    for row in rows:
        if row["config_id"] not in predictions:
            groups.append([row])
            continue
        open_groups = [group for group in open_groups if group[0]["value"] - row["value"] < _NEAR]
        if group := next((group for group in open_groups if same(group[0], row)), None):
            group.append(row)
        else:
            groups.append([row])
            open_groups.append(groups[-1])
    return list(map(plainest, groups))


def _weighed_changes(rows: Sequence[Row], place: dict[str, int], width: int) -> list[tuple[Change, Floats | None]]:
    """With the weights on the tested systems, unless the change rests on others too."""
    found: list[tuple[Change, Floats | None]] = []
    for change, weights in changes_among(rows):
        places = [place.get(rows[at]["config_id"], -1) for at in weights]
        found.append((change, None if -1 in places else np.bincount(places, [*weights.values()], width).astype(float)))
    return found


def _entrant(group: Sequence[Row], best: Row, test: Comparison | None) -> Entrant:
    if test is None or test.differs is None or test.difference is None:
        return Entrant(_ids(group), "best" if group[0] is best else None)
    mark: Mark = "tied" if not test.differs else "worse" if test.difference > 0 else "better"
    low, high = test.verdict.low, test.verdict.high
    return Entrant(_ids(group), mark, None if low is None or high is None else [test.difference, low, high])

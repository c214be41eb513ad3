"""How a dataset's systems rank when they are tested against each other."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.store import LostWorkError, Store, digest
from icds_core.reports.effects import USUAL, Change, Couple, changes_among, choice_of
from icds_core.results.caveats import best_first
from icds_core.results.comparison import NOT_KEPT, Comparer, Comparison, are_twins, with_holm
from icds_core.results.labels import AXES, IS_CONTROL, label_of, setup_label
from icds_core.results.tables import Evidence, Row
from icds_core.stats.estimators import estimator_of
from icds_core.stats.intervals import RESAMPLES, Verdict, contrasts, identical, with_williams
from icds_core.stats.metric import ranks
from icds_core.stats.metrics import METRICS, without_ending
from icds_core.stats.names import PairedTest

STAGE = "rankings"
STAGE_VERSION = 5
_FILE, _HEAD_TO_HEAD = "ranking.json", "head-to-head.json"
MOST_PREDICTIONS = 20_000_000  # that are held at once
FEWEST_TESTED, MOST_TESTED = 20, 500
MOST_HEAD_TO_HEAD = 200  # systems of which the report holds each two's test
PAIRS_SHOWN, _MOST_CHARACTERS = 5, 300  # of those on which two differ most, and of their texts
_NEAR = 2e-3  # the scores of equal predictions differ only by rounding

Mark = Literal["best", "tied", "worse", "better"]


@dataclass(frozen=True)
class Entrant:
    """Configurations that give the same predictions. The first stands for them all."""

    ids: list[str]
    mark: Mark | None = None  # beside the best system, after Holm's correction; None if untested
    behind: list[float] | None = None  # the best system's score less its own, and the ends of that interval
    williams: float | None = None  # his t for that difference, where it is to be shown beside the mark
    untested: str = ""  # why it has no mark


@dataclass(frozen=True)
class Ranking:
    entrants: list[Entrant]  # the best first
    changes: list[Change]
    head_to_head: dict[str, Any] = field(default_factory=dict)  # only the report needs it

    @classmethod
    def untested(cls, rows: Sequence[Row], why: str = "") -> "Ranking":
        """From the scores alone."""
        return cls([_untested([row], why) for row in rows], [each for each, _ in changes_among(systems(rows))])

    def save(self, key: str, store: Store) -> None:
        with store.put(STAGE, key) as draft:
            parts = {"entrants": [*map(asdict, self.entrants)], "changes": [*map(asdict, self.changes)]}
            (draft.folder / _FILE).write_text(json.dumps(parts))
            (draft.folder / _HEAD_TO_HEAD).write_text(json.dumps(self.head_to_head))

    @classmethod
    def stored(cls, key: str, store: Store, *, whole: bool) -> "Ranking | None":
        if (stored := store.get(STAGE, key)) is None:
            return None
        try:
            parts = json.loads(stored.file(_FILE).read_bytes())
            head_to_head = json.loads(stored.file(_HEAD_TO_HEAD).read_bytes()) if whole else {}
        except LostWorkError:
            return None
        entrants, changes = [Entrant(**each) for each in parts["entrants"]], parts["changes"]
        return cls(entrants, [Change(**each) for each in changes], head_to_head)


def in_order(scores: pl.DataFrame) -> list[Row]:
    """The prepared rows of one figure, the best first. Nothing else about their order shows in a ranking."""
    return list(best_first(scores.with_columns(is_control=IS_CONTROL), "config_id").to_dicts())


def systems(rows: Sequence[Row]) -> list[Row]:
    """Those that have a score that is not thin, and are no control."""
    return [row for row in rows if row["value"] is not None and not (row["is_control"] or row["is_thin"])]


def is_chosen(row: Row) -> bool:
    return str(row["selection"]).startswith("chosen")


def _plainest(rows: Sequence[Row]) -> list[Row]:
    """Of configurations with the same predictions, the one that a reader would expect comes first."""

    def oddness(row: Row) -> tuple[object, ...]:
        unusual = sum(
            choice_of(row, axis) not in ("", *usual) for axis, usual in USUAL.items() if axis != "composition"
        )
        unfit, label = (row["is_thin"], row["is_control"]), setup_label(row)
        return unfit, not is_chosen(row), unusual, len(label), label, row["config_id"]

    return sorted(rows, key=oddness)


def ranking_key(rows: Sequence[Row], test: PairedTest) -> str:
    names = ["dataset_id", "subset", "metric", "config_id", "sources", "value", "n", "selection", "is_thin"]
    names += map(label_of, AXES)
    return digest(STAGE_VERSION, test, [[row[name] for name in names] for row in rows])


def tested_ranking(rows: Sequence[Row], test: PairedTest, evidence: Evidence) -> Ranking:
    """`rows` are `in_order`. Those whose predictions were not kept, or are too many, stay untested."""
    scored = [row for row in rows if row["value"] is not None]
    if len(scored) < 2:
        return Ranking.untested(rows, "no other system has a score")
    if without_ending(rows[0]["metric"]) not in METRICS:
        return Ranking.untested(rows, "the metric is a plug-in, which only `icds compare --metric` runs")
    dataset, metric = evidence.dataset(rows[0]), METRICS[without_ending(rows[0]["metric"])]
    room = int(np.clip(MOST_PREDICTIONS // dataset.items.height, FEWEST_TESTED, MOST_TESTED))
    found = {row["config_id"]: evidence.predictions(row) for row in _foremost(scored)[:room]}
    predictions = {name: values for name, values in found.items() if values is not None}
    groups = _twins(rows, predictions)
    best, *_ = [*systems([group[0] for group in groups]), groups[0][0]]
    if best["config_id"] not in predictions or best["is_thin"]:
        why = "every score rests on too little" if best["is_thin"] else f"the best system's {NOT_KEPT}"
        return replace(Ranking.untested(rows), entrants=[_untested(group, why) for group in groups])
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
    leaders = _foremost([group[0] for group in alike])[:MOST_HEAD_TO_HEAD]
    shown = sorted({first, *(place[name] for name in _ids(leaders))})
    couples = [*((first, at) for at in range(len(alike))), *combinations(shown, 2)]
    changes = list(_testable_changes(systems(rows), place))
    questions = [*([couple] for couple in couples), *(each for _, each in changes if each is not None)]
    verdicts = contrasts(estimators, questions, metric, RESAMPLES)

    against: dict[str, Comparison] = {}
    for leader in (group[0] for group in tested if group[0] is not best and not group[0]["is_thin"]):
        if (name := leader["config_id"]) in place and not (test == "williams" and metric.name == "pearson"):
            values = best["value"], leader["value"]
            verdict = verdicts[place[name]]
            if test == "both":
                verdict = with_williams(verdict, estimators[first], estimators[place[name]], metric)
            against[name] = Comparison(best, leader, verdict, len(items), *values, question=name)
        else:
            against[name] = replace(Comparer([best, leader], test, RESAMPLES, evidence).compare(0, 1), question=name)
    against = dict(zip(against, with_holm(list(against.values())), strict=True))
    of_changes = iter(verdicts[len(couples) :])
    entrants = [
        Entrant(_ids(group), "best")
        if group[0] is best
        else _entrant(group, against[name], test == "both")
        if (name := group[0]["config_id"]) in against
        else _untested(group, f"its {NOT_KEPT}" if name in found else f"only the leading {room} are tested")
        for group in groups
    ]
    with_intervals = [
        change if each is None else replace(change, low=(verdict := next(of_changes)).low, high=verdict.high)
        for change, each in changes
    ]
    of_shown = {name: predictions[name][items] for name in (alike[at][0]["config_id"] for at in shown)}
    scores, between = [alike[at][0]["value"] for at in shown], verdicts[len(alike) : len(couples)]
    return Ranking(
        entrants, with_intervals, _head_to_head(of_shown, scores, between, dataset.items.filter(~is_unscored))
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
    def same(a: Floats, b: Floats) -> bool:
        with np.errstate(all="ignore"):  # a look at a few pairs rules most out
            return not np.corrcoef(a[:200], b[:200])[0, 1] < 0.999 and identical(a, b)

    groups: list[list[Row]] = []
    open_groups: list[list[Row]] = []
    for row in rows:
        if (own := predictions.get(row["config_id"])) is None:
            groups.append([row])
            continue
        open_groups = [group for group in open_groups if group[0]["value"] - row["value"] < _NEAR]
        alike = (group for group in open_groups if are_twins(predictions[group[0]["config_id"]], own, same))
        if group := next(alike, None):
            group.append(row)
        else:
            groups.append([row])
            open_groups.append(groups[-1])
    return list(map(_plainest, groups))


def _testable_changes(rows: Sequence[Row], place: dict[str, int]) -> Iterator[tuple[Change, list[Couple] | None]]:
    """With the places of its couples among the tested systems, unless the change rests on others too."""
    places = [place.get(row["config_id"], -1) for row in rows]
    for change, couples in changes_among(rows):
        placed = [(places[at], places[partner]) for at, partner in couples]
        yield change, None if any(-1 in each for each in placed) else placed


def _untested(group: Sequence[Row], why: str) -> Entrant:
    own = "it has no score" if group[0]["value"] is None else "its score rests on too little" * group[0]["is_thin"]
    return Entrant(_ids(group), untested=own or why)


def _entrant(group: Sequence[Row], test: Comparison, shows_williams: bool) -> Entrant:
    if test.differs is None or test.difference is None:
        return _untested(group, test.verdict.test)
    mark: Mark = "tied" if not test.differs else "worse" if test.difference > 0 else "better"
    low, high = test.verdict.low, test.verdict.high
    behind = None if low is None or high is None else [test.difference, low, high]
    return Entrant(_ids(group), mark, behind, test.verdict.williams_t if shows_williams else None)


def _head_to_head(
    predictions: Mapping[str, Floats], scores: Sequence[float], verdicts: Sequence[Verdict], items: pl.DataFrame
) -> dict[str, Any]:
    """Each array has an entry for each two of the systems, in the order of `itertools.combinations`."""
    if len(predictions) < 2:
        return {}
    ranked = np.stack([ranks(each).astype(np.float32) for each in predictions.values()])
    apart = _furthest_apart(ranked, min(PAIRS_SHOWN, items.height))
    used, places = np.unique(apart, return_inverse=True)
    sides = [(ranked[each[:, None], apart] - 0.5) / items.height for each in np.triu_indices(len(ranked), 1)]
    cut = pl.col("text_a", "text_b").str.replace(f"(?s)^(.{{{_MOST_CHARACTERS}}}).+", "${1}…")
    tests = [
        (a - b, each.low, each.high, each.p) for (a, b), each in zip(combinations(scores, 2), verdicts, strict=True)
    ]
    return {
        "ids": list(predictions),
        "tests": _pack(tests, "<f4"),
        "pairs_shown": apart.shape[1],
        "apart": _pack(places, "<u2" if len(used) <= 2**16 else "<u4"),
        "ranks": _pack(np.rint(100 * np.stack(sides, -1)), "u1"),
        "gold": [items["gold"].min(), items["gold"].max()],
        "items": items[used].select("item_id", cut, "gold").rows(),
    }


def _pack(values: Any, dtype: str) -> str:
    return base64.b64encode(np.array(values, float).astype(dtype).tobytes()).decode()


def _furthest_apart(ranked: Floats, count: int) -> Ints:
    """For each two rows, the places where they differ most. Of equals, the first."""
    found = []
    for at, row in enumerate(ranked[:-1], 1):
        gaps, places = np.abs(ranked[at:] - row), []
        for _ in range(count):  # far faster than a sort, for so few
            places.append(gaps.argmax(axis=1))
            gaps[np.arange(len(gaps)), places[-1]] = -1
        found.append(np.column_stack(places))
    return np.concatenate(found)

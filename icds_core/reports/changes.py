"""Where two runs, or two systems, differ."""

import json
from collections.abc import Sequence

import polars as pl

from icds_core.base.errors import IcdsError, plural
from icds_core.base.folders import Location
from icds_core.base.text_table import TextTable
from icds_core.datasets.dataset import POOLED
from icds_core.migrations import open_results
from icds_core.reports.effects import SMALLEST_MOVE
from icds_core.results.caveats import SEES_DIRECTION, caveat_legend, figure_of
from icds_core.results.filters import with_labels
from icds_core.results.labels import AXES, setup_label
from icds_core.results.tables import Evidence, Row

MOST_ROWS = 30
# A cell as its user names it. `config_id` would not do: it changes with the model, which is what moves a score.
_NAMES = ("dataset", "metric", *AXES, "lambda", "mu")


def changed_scores(out: Location, suite: str, scores: pl.DataFrame) -> TextTable:
    """Of each cell's main score, all pairs pooled. The first note sums it up."""
    runs, history = map(open_results(out).scan, ("runs", "history"))
    packages = dict(runs.select("run_id", "packages").collect().rows())
    runs = runs.filter(pl.col("run_id") != scores["run_id"][0], suite=suite).select("run_id", "finished")
    with_scores = runs.join(history.select("run_id").unique(), on="run_id").collect()
    columns = ["dataset", "configuration", "metric", "before", "now", "change", "what changed"]
    if not with_scores.height:
        return TextTable("Scores that moved", columns, [], [f"This is the first run of {suite} in these tables."])
    last = with_scores.sort("finished")["run_id"][-1]
    before, now = _by_name(history.filter(run_id=last).collect()), _by_name(scores)
    both = [(before[name], now[name]) for name in now if name in before]
    moved = sorted((pair for pair in both if _size(*pair) >= SMALLEST_MOVE), key=lambda pair: -_size(*pair))
    rows = [
        [
            *(new["dataset"], setup_label(new), new["metric"], figure_of(old), figure_of(new)),
            "" if None in (old["value"], new["value"]) else f"{new['value'] - old['value']:+.4f}",
            _cause(old, new, is_upgraded=packages[last] != packages[new["run_id"]]),
        ]
        for old, new in moved[:MOST_ROWS]
    ]
    summary = (
        f"Since the run {last}, {len(moved):,} of {plural(len(both), 'score')} moved; "
        f"{len(now) - len(both):,} new, {len(before) - len(both):,} no longer scored."
    )
    cut = [f"The {MOST_ROWS} largest moves are shown; `history` has both runs."] if len(moved) > MOST_ROWS else []
    legend = caveat_legend(row for pair in moved[:MOST_ROWS] for row in pair)
    return TextTable("Scores that moved", columns, rows, [summary, *cut, *legend])


def _by_name(scores: pl.DataFrame) -> dict[tuple[object, ...], Row]:
    found: dict[tuple[object, ...], Row] = {}
    for row in with_labels(scores).filter("is_main", subset=POOLED).iter_rows(named=True):
        options = json.loads(row["options"]) | {"corpus_words": None, SEES_DIRECTION: None}
        beta = row["beta"] if options.get("beta") == "fixed" else None
        found[*(row[name] for name in _NAMES), json.dumps(options, sort_keys=True), beta] = row
    return found


def _size(old: Row, new: Row) -> float:
    if old["value"] is None or new["value"] is None:
        return 0 if old["value"] == new["value"] else float("inf")
    return float(abs(new["value"] - old["value"]))


def _cause(old: Row, new: Row, *, is_upgraded: bool) -> str:
    """All that changed, since nothing tells which of them moved the score."""
    before, now = json.loads(old["sources"]), json.loads(new["sources"])
    changed = ["the dataset"] * (old["dataset_id"] != new["dataset_id"])
    changed += [name for name in now | before if before.get(name) != now.get(name)]
    return ", ".join(changed + ["the software"] * (is_upgraded or not changed))


def disagreements(rows: Sequence[Row]) -> pl.DataFrame:
    """The items, with `A`, perhaps `B`, and their ranks as shares. One configuration is set against the gold scores."""
    evidence = Evidence()
    items, names = evidence.dataset(rows[0]).items.select("item_id", "text_a", "text_b", "gold"), ["gold"]
    for name, row in zip("AB", rows, strict=False):
        if (predictions := evidence.predictions(row)) is None:
            raise IcdsError(
                f"The predictions of {setup_label(row)} were not kept. Run it again with `predictions: all`."
            )
        items = items.with_columns(pl.Series(name, predictions, nan_to_null=True)).drop_nulls(name)
        names.append(name)
    items = items.with_columns(((pl.col(names).rank() - 0.5) / pl.len()).name.suffix(" rank"))
    gap = (pl.col(names[-1]).rank() - pl.col(names[-2]).rank()).abs()
    return items.sort(gap, descending=True, maintain_order=True)

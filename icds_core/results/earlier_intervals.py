"""Stored intervals that name no method. They take pairs that share a text to be independent, and are too narrow."""

import numpy as np
import polars as pl

from icds_core.base.errors import counted
from icds_core.base.progress import log
from icds_core.results.tables import HAS_EARLIER_INTERVAL, scan, stored_dataset, stored_predictions
from icds_core.stats.metrics.registry import METRICS, without_ending
from icds_core.stats.names import INTERVAL_NOTE, method_of

WITHHELD = INTERVAL_NOTE + "none, since the stored one ignores shared texts and the predictions were not kept"
_ENDS = pl.Schema({"row": pl.UInt32(), "ci_low": pl.Float64(), "ci_high": pl.Float64(), "method": pl.String()})


def with_current_intervals(scores: pl.DataFrame) -> pl.DataFrame:
    """Widens such intervals as a run would now, from the stored predictions. Without those, a row has no interval."""
    numbered = scores.with_row_index("row")
    earlier = numbered.filter(HAS_EARLIER_INTERVAL)
    if not earlier.height:
        return scores
    parts = earlier.partition_by("folder", "dataset", "dataset_id", maintain_order=True)
    ends = pl.DataFrame([each for part in parts for each in _ends(part)], _ENDS, orient="row")
    if withheld := int((ends["method"] == WITHHELD).sum()):
        log.warning(
            "No interval is shown for %s: the stored ones ignore shared texts, and the predictions were not kept. "
            "Run their suite again.",
            counted(withheld, "score"),
        )
    updated = numbered.with_columns(method=pl.lit(None, pl.String)).update(ends, on="row", include_nulls=True)
    note = pl.when(pl.col("method").is_not_null()).then(
        pl.concat_str("note", "method", separator="; ", ignore_nulls=True)
    )
    return updated.with_columns(note=note.otherwise("note")).sort("row").drop("row", "method")


def _ends(rows: pl.DataFrame) -> list[tuple[int, float | None, float | None, str]]:
    """`rows` are of one dataset in one folder."""
    from icds_core.stats.estimators import estimator_of
    from icds_core.stats.intervals import shared_texts, unit_of, widened, widening_of

    first = rows.row(0, named=True)
    dataset, table = stored_dataset(first), scan("predictions", first["folder"])
    found: list[tuple[int, float | None, float | None, str]] = []
    for row in rows.iter_rows(named=True):
        items, low, high, factor = dataset.subsets[row["subset"]], row["ci_low"], row["ci_high"], None
        if shared_texts(dataset, items):
            if (predictions := stored_predictions(row, dataset, table)) is None:
                found.append((row["row"], None, None, WITHHELD))
                continue
            scored = items[~np.isnan(predictions[items])]
            metric = METRICS[without_ending(row["metric"])]
            if factor := widening_of(estimator_of(row["metric"], dataset, scored, predictions[scored]), metric)[0]:
                low, high = widened(low, row["value"], high, factor, metric.lowest)
        found.append((row["row"], low, high, INTERVAL_NOTE + method_of(unit_of(dataset), [factor])))
    return found

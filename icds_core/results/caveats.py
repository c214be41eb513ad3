"""What a leaderboard would say beside its figures, for those who get the bare scores."""

from collections.abc import Iterator

import polars as pl

from icds_core.base.errors import counted
from icds_core.datasets.dataset import POOLED
from icds_core.results.leaderboard import Presets, embedder_of, gaps_of
from icds_core.results.tables import Row


def caveats(scores: pl.DataFrame, presets: Presets) -> Iterator[str]:
    main = scores.filter(subset=POOLED).unique(["dataset", "config_id"], keep="first", maintain_order=True)
    grouped: dict[str, list[Row]] = {}
    for row in main.iter_rows(named=True):
        grouped.setdefault(f"{embedder_of(row, presets)} on {row['dataset']}", []).append(row)
    for where, rows in grouped.items():
        reasons = [row["null_reason"] for row in rows if row["null_reason"]]
        nulls = [f"no score for {counted(len(reasons), 'configuration')} ({reasons[0]})"] if reasons else []
        if found := gaps_of(rows) + nulls:
            yield f"{where}: {', '.join(found)}."

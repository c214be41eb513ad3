"""The pairs that two rankings place furthest apart."""

from collections.abc import Sequence

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.results.labels import setup_label
from icds_core.results.tables import Row, stored_dataset, stored_predictions


def disagreements(rows: Sequence[Row]) -> pl.DataFrame:
    """The items, with `A`, perhaps `B`, and their ranks as shares. One configuration is set against the gold scores."""
    dataset = stored_dataset(rows[0])
    items, names = dataset.items.select("item_id", "text_a", "text_b", "gold"), ["gold"]
    for name, row in zip("AB", rows, strict=False):
        predictions = stored_predictions(row, dataset)
        if predictions is None:
            raise IcdsError(
                f"The predictions of {setup_label(row)} were not kept. Run it again with `predictions: all`."
            )
        items = items.with_columns(pl.Series(name, predictions, nan_to_null=True)).drop_nulls(name)
        names.append(name)
    items = items.with_columns(((pl.col(names).rank() - 0.5) / pl.len()).name.suffix(" rank"))
    gap = (pl.col(names[-1]).rank() - pl.col(names[-2]).rank()).abs()
    return items.sort(gap, descending=True, maintain_order=True)

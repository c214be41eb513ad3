"""What a row of the scores rests on: its dataset, and its predictions."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.datasets.combining import as_mean
from icds_core.datasets.dataset import Dataset
from icds_core.results.tables import Row, scan, stored_dataset, stored_predictions
from icds_core.stats.metrics.base import Metric
from icds_core.stats.metrics.registry import METRICS


class Evidence:
    """From the rows' own folders. A run gives its own, which need not have been written."""

    metrics: Mapping[str, Metric] = METRICS

    def __init__(self) -> None:
        self._datasets: dict[tuple[str, str, str], Dataset] = {}
        self._tables: dict[str, pl.LazyFrame] = {}

    def dataset(self, row: Row) -> Dataset:
        if (key := (row["folder"], row["dataset"], row["dataset_id"])) not in self._datasets:
            parts = {part["dataset_label"]: self.dataset(part) for part in row.get("parts") or ()}
            self._datasets[key] = as_mean(parts, "fisher") if parts else stored_dataset(row)
        return self._datasets[key]

    def resampled(self, row: Row) -> Floats | None:
        """Its score in the resamples of its interval, where those are at hand."""
        return None

    def predictions(self, row: Row) -> Floats | None:
        """One for each item, with NaN where there is none. None if they were not kept."""
        if not row.get("parts"):
            if (folder := row["folder"]) not in self._tables:
                self._tables[folder] = scan("predictions", folder)
            return stored_predictions(row, self.dataset(row), self._tables[folder])
        found = [each for each in map(self.predictions, row["parts"]) if each is not None]
        return np.concatenate(found) if len(found) == len(row["parts"]) else None

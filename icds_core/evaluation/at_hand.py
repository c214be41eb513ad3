"""A run's own datasets and predictions, for the tests and choices that it makes before anything is written."""

from collections.abc import Sequence
from typing import cast

from icds_core.base.arrays import Floats
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.scoring import Scored
from icds_core.results.evidence import Evidence
from icds_core.results.tables import Row, rests_on_subsets
from icds_core.stats.metrics.registry import METRICS


class RunEvidence(Evidence):
    def __init__(self, scored: Sequence[Scored]) -> None:
        super().__init__()
        self._scored = {(each.cell.dataset.name, each.cell.config_id): each for each in scored}
        self.metrics = METRICS | {metric.name: metric for each in scored[:1] for metric in each.cell.metrics}

    def dataset(self, row: Row) -> Dataset:
        return self._scored[row["dataset"], row["config_id"]].cell.dataset.data

    def resampled(self, row: Row) -> Floats | None:
        scored = self._scored[row["dataset"], row["config_id"]]
        is_main = all(row[name] == scored.rows[0][name] for name in ("subset", "metric"))
        return scored.resampled() if is_main else None

    def predictions(self, row: Row) -> Floats:
        arrays = self._scored[row["dataset"], row["config_id"]].predictions()
        of_subsets = arrays.get("subset_prediction") if rests_on_subsets(row) else None
        return cast("Floats", arrays["prediction"] if of_subsets is None else of_subsets)

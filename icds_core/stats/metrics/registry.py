"""Which metric a name stands for: one of ours, or a user's."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.plugins import Plugin, installed_names
from icds_core.stats.metrics.base import Metric, Observations
from icds_core.stats.metrics.classification import Accuracy, MeanAveragePrecision, RocAuc
from icds_core.stats.metrics.correlation import Change, HarmonicMean, Pearson, Spearman
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, IN_BOUND, ON_RATINGS

if TYPE_CHECKING:
    from icds_core.catalog.finder import Finder


class PluginMetric(Metric):
    plugin: Plugin

    def __init__(self, plugin: Plugin) -> None:
        self.name = self.title = plugin.label
        self.plugin = plugin

    def value(self, rows: Observations) -> float:
        with self.plugin.running(), np.errstate(all="ignore"):
            value = np.asarray(self.plugin.function()(rows.gold.copy(), rows.predictions.copy()), np.float64)
        if value.size != 1:
            raise IcdsError(f"The metric {self.name} must return one number, not shape {value.shape}.")
        return value.item() if np.isfinite(value.item()) else np.nan


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Pearson(),
        Spearman(),
        HarmonicMean(),
        RocAuc(),
        MeanAveragePrecision(),
        Change(),
        Accuracy(),
    )
}
_ENDINGS = {ON_RATINGS: " on single ratings", FISHER_MEAN: ", Fisher mean of the subsets"}


def find_metrics(names: Iterable[str], finder: "Finder") -> tuple[Metric, ...]:
    def find(name: str) -> Metric:
        if name in METRICS:
            return METRICS[name]
        if plugin := finder.plugin(name, "metrics"):
            return PluginMetric(plugin.loaded())
        raise unknown_name("metric", name, [*METRICS, *installed_names("metrics")], "Your own is written file.py:name.")

    return tuple(map(find, dict.fromkeys(names)))


def without_ending(name: str) -> str:
    """The metric behind a name in the tables."""
    return name.removesuffix(ON_RATINGS).removesuffix(FISHER_MEAN)


def is_score(name: str) -> bool:
    """Whether it says how good a system is, and so can be chosen by."""
    return name not in (AGREEMENT, IN_BOUND)


def is_correlation(name: str) -> bool:
    return name == AGREEMENT or getattr(METRICS.get(without_ending(name)), "is_correlation", False)


def counted_by(name: str) -> str:
    """What the `n` of its rows counts."""
    return METRICS[name].counts if name in METRICS else "pair"


def column_title(name: str) -> str:
    return METRICS[name].title if name in METRICS else name


def metric_title(name: str) -> str:
    bare = without_ending(name)
    title = (
        (METRICS[bare].long_title or METRICS[bare].title)
        if bare in METRICS
        else bare
        if is_score(name)
        else bare.replace("_", " ")
    )
    return title + _ENDINGS.get(name.removeprefix(bare), "")


def is_plain_score(name: str) -> bool:
    return is_score(name) and without_ending(name) == name

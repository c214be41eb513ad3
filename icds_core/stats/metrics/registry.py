"""Which metric a name stands for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from icds_core.base.errors import unknown_name
from icds_core.plugins import installed_names
from icds_core.stats.metrics.accuracy import Accuracy
from icds_core.stats.metrics.average_precision import MeanAveragePrecision
from icds_core.stats.metrics.base import Metric
from icds_core.stats.metrics.change import Change
from icds_core.stats.metrics.harmonic_mean import HarmonicMean
from icds_core.stats.metrics.pearson import Pearson
from icds_core.stats.metrics.plugin import PluginMetric
from icds_core.stats.metrics.roc_auc import RocAuc
from icds_core.stats.metrics.spearman import Spearman
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, IN_BOUND, ON_RATINGS

if TYPE_CHECKING:
    from icds_core.catalog.finder import Finder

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

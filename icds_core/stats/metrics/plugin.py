"""A user's own metric: a function of the gold scores and the predictions."""

import numpy as np

from icds_core.base.errors import IcdsError
from icds_core.plugins import Plugin
from icds_core.stats.metrics.base import Metric, Observations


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

"""The heat maps, which `charts` draws."""

from icds_core.reports.charts import heat_maps

__all__ = ["heat_maps"]

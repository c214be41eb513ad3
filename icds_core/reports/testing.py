"""The tests of a dataset's systems, which `standing` makes."""

from icds_core.reports.standing import tested_standing

__all__ = ["tested_standing"]

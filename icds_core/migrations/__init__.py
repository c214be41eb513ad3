"""Opening what earlier releases stored. Nothing below this package knows an old format."""

from pathlib import Path

import polars as pl

from icds_core.base.folders import Location
from icds_core.migrations.results_1 import MigratingResults
from icds_core.results.tables import Results


def open_results(*folders: Location) -> Results:
    """The results in some folders or s3:// addresses, by default ./results, whichever release wrote them."""
    return MigratingResults(*folders)


def scan(table: str, *folders: str | Path) -> pl.LazyFrame:
    """A result table as a lazy frame: `scores`, `predictions`, `items`, `history` or `runs`.

    It spans the given folders or s3:// addresses, by default ./results, and a last column `folder`
    tells them apart.
    It keeps to the files as they are now, whatever a run writes later.
    Raises IcdsError for a folder that holds no results, or results of a later release.
    """
    return open_results(*folders).scan(table)

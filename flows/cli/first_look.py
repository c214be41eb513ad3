"""The plan that a command makes before its flow starts, so that bad input is reported before a server is waited for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from flows.run_options import RunOptions
from icds_core.base.errors import ClusterError
from icds_core.base.progress import log
from icds_core.catalog.finder import BlockedError, Finder
from icds_core.evaluation.computing import forecast
from icds_core.evaluation.plan import Plan, make_plan
from icds_core.evaluation.suite import Suite
from icds_core.evaluation.writer import ResultsFolder
from tasks.cluster import cluster_address
from tasks.runner import started_early


def first_look(suite: Suite, out: Path, finder: Finder, *, skip_unavailable: bool, builds: bool = False) -> Plan | None:
    """It downloads nothing. None if no plan can be made without a download, or without reading a large file."""
    ResultsFolder(out)
    planning = partial(make_plan, suite, finder, skip_unavailable=skip_unavailable)
    with suppress(BlockedError):
        return finder.needs.planned(planning, ("read", "build") if builds else ())
    return None


@contextmanager
def ready_for(plan: Plan | None, finder: Finder, where: RunOptions, workers: int | None) -> Iterator[None]:
    """Tells of the downloads to come. A private Ray and its workers start now, if there will be work for them."""
    if finder.needs.downloads:
        log.info("To download: %s.", ", ".join(finder.needs.downloads))
    with ExitStack() as ray:
        if not cluster_address(where.cluster) and (work := forecast(plan, finder)):
            with suppress(ClusterError):  # the flow tries again, and puts the failure on record
                ray.enter_context(started_early(work, where.request(workers), finder.store))
        yield

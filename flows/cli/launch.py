"""What the commands that start a flow do first, so that bad input is reported before a server is waited for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from flows.run_options import RunOptions
from icds_core.base.errors import ClusterError
from icds_core.base.progress import log
from icds_core.base.settings import validated
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import Plan, make_plan
from icds_core.evaluation.scoring import stored_scores
from icds_core.evaluation.writer import ResultsFolder
from icds_core.execution.needs import BlockedError
from icds_core.io.addresses import absolute_place
from icds_core.suite.loading import Suite
from tasks.cluster import cluster_address, require_answer, takes_jobs
from tasks.local_prefect import configure_prefect, prefect_server
from tasks.local_ray import local_ray
from tasks.placement import Request
from tasks.ray_jobs import require_lasting, submit


def checked_options(
    cluster: str | None, store: str | None, cpus: int | None, gpus: float | None, wait: float
) -> RunOptions:
    Request(gpus=gpus)
    if cluster is not None:
        require_answer(cluster)
    values = {"cluster": cluster, "store": store and absolute_place(store), "wait": wait}
    return validated(RunOptions, values | {"cpus_per_worker": cpus, "gpus_per_worker": gpus}, "The options")


def submitted(cluster: str | None, out: Path, store: str | None) -> bool:
    """Whether this very command has been run as a Ray job, which is what an http:// address asks for."""
    require_lasting(out, store, to_submit=takes_jobs(cluster))
    if not (cluster and takes_jobs(cluster)):
        return False
    arguments = iter(sys.argv[1:])
    kept = []
    for argument in arguments:
        if argument == "--cluster":
            next(arguments)
        elif not argument.startswith("--cluster="):
            kept.append(argument)
    submit(cluster, kept)
    return True


def first_look(suite: Suite, out: Path, finder: Finder, *, skip_unavailable: bool, builds: bool = False) -> Plan | None:
    """It downloads nothing. None if no plan can be made without a download, or without reading a large file."""
    ResultsFolder(out)
    planning = partial(make_plan, suite, finder, skip_unavailable=skip_unavailable)
    with suppress(BlockedError):
        return finder.needs.planned(planning, ("read", "build") if builds else ())
    return None


@contextmanager
def servers(look: Callable[[], Plan | None], finder: Finder, where: RunOptions) -> Iterator[None]:
    """While Prefect starts, the plan is made. A private Ray starts then too, if there will be work for it."""

    def meanwhile() -> None:
        plan = look()
        if finder.needs.downloads:
            log.info("To download: %s.", ", ".join(finder.needs.downloads))
        if plan and not cluster_address(where.cluster) and _surely_has_work(plan, finder):
            with suppress(ClusterError):  # the flow tries again, and puts the failure on record
                ray.enter_context(local_ray())

    configure_prefect()
    with where.store_chosen(), ExitStack() as ray, prefect_server(meanwhile):
        yield


def _surely_has_work(plan: Plan, finder: Finder) -> bool:
    """A download may fail, and leave nothing to do."""
    if any(need.kind == "build" for need in finder.needs.unmet.values()):
        return True
    return not finder.needs.downloads and not all(stored_scores(plan.cells, finder.store))

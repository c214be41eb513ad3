"""What the commands that start a flow do first, so that bad input is reported before a server is waited for."""

import sys
from pathlib import Path

from flows.suites import find_suite
from flows.where import Where
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.evaluation.plan import Plan, make_plan
from icds_core.results.writer import ResultsFolder
from icds_core.settings import validated
from icds_core.storage.addresses import absolute_place
from icds_core.store import open_store
from tasks.cluster import require_answer, takes_jobs
from tasks.placement import Request
from tasks.ray_jobs import require_lasting, submit


def checked_where(cluster: str | None, store: str | None, cpus: int | None, gpus: float | None, wait: float) -> Where:
    Request(gpus=gpus)
    if cluster is not None:
        require_answer(cluster)
    values = {"cluster": cluster, "store": store and absolute_place(store), "wait": wait}
    return validated(Where, values | {"cpus_per_worker": cpus, "gpus_per_worker": gpus}, "The options")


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


def first_look(suite: str, out: Path, catalog: list[Path] | None, corpus: str | None, skip_unavailable: bool) -> Plan:
    """The flow plans again, and downloads."""
    ResultsFolder(out)
    looking = Fetcher(load_catalog(catalog or ()), download=False)
    return make_plan(find_suite(suite).with_corpus(corpus), looking, open_store(), skip_unavailable=skip_unavailable)

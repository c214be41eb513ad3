"""Where a command's flow is to run."""

import re
import sys
from pathlib import Path

from flows.cli.options import as_setting
from icds_core.base.folders import absolute_place
from icds_core.base.settings import validate
from tasks.cluster import require_answer, require_lasting, submit, takes_jobs
from tasks.placement import Request, RunOptions


def checked_options(
    cluster: str | None, store: str | None, cpus: int | None, gpus: float | None, wait: float
) -> RunOptions:
    Request(gpus=gpus)
    if cluster is not None:
        require_answer(cluster)
    values = {"cluster": cluster, "store": store and absolute_place(store), "wait": wait}
    return validate(RunOptions, values | {"cpus_per_worker": cpus, "gpus_per_worker": gpus}, "The options")


def options_unless_submitted(
    out: Path, cluster: str | None, store: str | None, cpus: int | None, gpus: float | None, wait: float
) -> RunOptions:
    """An http:// address asks that this very command be run as a Ray job, after which it ends here."""
    require_lasting(out, store, to_submit=takes_jobs(cluster))
    if not (cluster and takes_jobs(cluster)):
        return checked_options(cluster, store, cpus, gpus, wait)
    from icds_core.base.secrets import require_no_secret

    require_no_secret([as_setting(re.sub(r"^--[\w-]+=", "", each)) for each in sys.argv[1:]], "The Ray job")
    arguments = iter(sys.argv[1:])
    kept = []
    for argument in arguments:
        if argument == "--cluster":
            next(arguments)
        elif not argument.startswith("--cluster="):
            kept.append(argument)
    submit(cluster, kept)
    sys.exit()

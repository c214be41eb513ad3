"""`icds dashboard` and `icds serve`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, CorpusName, as_setting
from icds_core.base.errors import IcdsError

Port = Annotated[int, typer.Option(min=0, max=65535, help="Of the dashboard, on 127.0.0.1; 0 takes a free one.")]


def dashboard(port: Port = 4200) -> None:
    """Start Prefect's server and dashboard on loopback, with this machine's earlier runs. Ctrl-C stops it."""
    from tasks import local_prefect

    local_prefect.configure_prefect()
    with local_prefect.dashboard(port) as (address, process):
        print(f"The dashboard is at {address}", flush=True)
        process.wait()
    raise IcdsError("Prefect's server has stopped. Its log is prefect/server.log in ICDS_HOME.")


def serve(
    cron: Annotated[str, typer.Option(metavar="EXPRESSION", help="When to run, as in '0 3 * * *'.")],
    suites: Annotated[list[str] | None, typer.Argument(metavar="[SUITE]...", help="By default, quick.")] = None,
    timezone: Annotated[str, typer.Option(metavar="NAME", help="Of the schedule, as in Europe/Madrid.")] = "UTC",
    out: options.ResultsOut = Path("results"),
    corpus: CorpusName = None,
    build_corpus: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Build --corpus from this before each evaluation. Options as '{sources: [wiki], parser: spacy}'.",
        ),
    ] = None,
    skip_unavailable: options.SkipUnavailable = False,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    port: Port = 4200,
    catalog: CatalogFiles = None,
) -> None:
    """Run suites, and a corpus build, on a schedule until Ctrl-C.

    The server is the one at PREFECT_API_URL, or a running `icds dashboard`, or else a dashboard of its own.
    """
    from flows.cli.first_look import first_look
    from flows.cli.launch import checked_options
    from flows.suites import find_suite
    from icds_core.base.settings import validated
    from icds_core.catalog.entries import load_catalog
    from icds_core.catalog.finder import Finder
    from icds_core.corpus.build import find_inputs
    from icds_core.corpus.settings import CorpusSettings
    from icds_core.io.addresses import place_name
    from icds_core.plugins.secrets import require_no_secret
    from tasks import local_prefect
    from tasks.cluster import takes_jobs

    local_prefect.configure_prefect()
    _check_schedule(cron, timezone)
    if takes_jobs(cluster):
        raise IcdsError("`icds serve` runs on a node of its cluster, and needs the head's HOST:PORT.")
    where = checked_options(cluster, store, cpus_per_worker, gpus_per_worker, wait)
    shared: dict[str, Any] = {"catalogs": [*map(place_name, catalog or ())], "workers": workers}
    shared["where"] = where.model_dump(exclude_none=True) | {"folder": str(Path.cwd())}
    counting = {"out": corpus if corpus and build_corpus else "corpus", **shared}
    suites = list(dict.fromkeys(suites or ["quick"]))
    if build_corpus:
        values, corpus = as_setting(build_corpus), f"./{counting['out']}" if corpus is None else corpus
        settings = validated(
            CorpusSettings, values if isinstance(values, dict) else {"sources": [values]}, "--build-corpus"
        )
        require_no_secret(values, "The deployment")
        find_inputs(settings, counting["out"], Finder(load_catalog(catalog or ())))
        counting["settings"] = settings.model_dump(mode="json", exclude_defaults=True)
    with where.store_chosen():
        for suite in suites:
            if build_corpus:  # there may be no counts to plan with yet
                find_suite(suite)
            else:
                first_look(
                    find_suite(suite).with_corpus(corpus),
                    out,
                    Finder(load_catalog(catalog or ())),
                    skip_unavailable=skip_unavailable,
                )
    evaluation = {"out": place_name(out), "corpus": corpus, "skip_unavailable": skip_unavailable, **shared}
    with ExitStack() as stack:
        if not local_prefect.known_server():
            stack.enter_context(local_prefect.dashboard(port))
        stack.enter_context(local_prefect.prefect_server())
        from flows.deployments import serve_flows

        address = str(local_prefect.known_server()).removesuffix("/api")
        print(f"Serving {', '.join(suites)} at '{cron}' ({timezone}). The dashboard is at {address}", flush=True)
        serve_flows([{"suite": suite, **evaluation} for suite in suites], counting, cron, timezone)


def _check_schedule(cron: str, timezone: str) -> None:
    from zoneinfo import available_timezones

    from prefect.schedules import Cron

    from icds_core.base.errors import unknown_name

    if timezone not in {"UTC", *available_timezones()}:
        raise unknown_name("time zone", timezone, available_timezones())
    try:
        Cron(cron)
    except ValueError:
        raise IcdsError(
            f"'{cron}' is not a cron expression, such as '0 3 * * *' for three o'clock each night."
        ) from None

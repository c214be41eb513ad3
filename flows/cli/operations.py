"""`icds dashboard`, `icds serve` and `icds store`."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, CorpusName, StorePlace, as_setting, finder_for, print_table
from icds_core.base.errors import IcdsError
from icds_core.base.privacy import without_secrets
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.base.store import Store
    from icds_core.base.store_upkeep import Item


Command = Callable[..., None]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Of the dashboard, on 127.0.0.1; 0 takes a free one.")]


def as_flow(name: str, *subjects: str, only_with: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Gives a command a failed run in the dashboard if it is refused before its flow begins.

    The first of the parameters `subjects` that is given names the run. With `only_with`, the command is a flow only
    if one of those is given.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def recorded(**given: Any) -> None:
            try:
                command(**given)
            except Exception as error:
                from tasks.cluster import takes_jobs
                from tasks.local_prefect import record_refusal

                is_flow = not only_with or any(map(given.get, only_with))
                if is_flow and not (given.get("dry_run") or takes_jobs(given.get("cluster"))):  # a job records itself
                    subject = next(filter(None, map(given.get, subjects)), name.removeprefix("icds-"))
                    record_refusal(name, Path(without_secrets(str(subject))).name.removesuffix(".yaml"), error)
                raise

        return recorded

    return decorate


def dashboard(port: Port = 4200) -> None:
    """Start Prefect's server and dashboard on loopback, with this machine's earlier runs. Ctrl-C stops it."""
    from tasks import local_prefect

    local_prefect.configure_prefect()
    with local_prefect.dashboard(port) as (address, process):
        print(f"The dashboard is at {address}", flush=True)
        while process.poll() is None:
            time.sleep(1)  # once Polars is loaded, Ctrl-C does not end a `wait`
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
    from flows.cli.launch import checked_options
    from flows.suites import find_suite
    from icds_core.base.folders import place_name
    from icds_core.base.secrets import require_no_secret
    from icds_core.base.settings import validate
    from icds_core.corpus.build import find_inputs
    from icds_core.corpus.folder import CorpusSettings
    from icds_core.evaluation.plan import dry_plan
    from icds_core.migrations import open_results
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
        settings = validate(
            CorpusSettings, values if isinstance(values, dict) else {"sources": [values]}, "--build-corpus"
        )
        require_no_secret(values, "The deployment")
        find_inputs(settings, counting["out"], finder_for(catalog))
        counting["settings"] = settings.model_dump(mode="json", exclude_defaults=True)
    with where.store_chosen():
        for suite in suites:
            if build_corpus:  # there may be no counts to plan with yet
                find_suite(suite)
            else:
                open_results(out).require_writable()
                found, finder = find_suite(suite).with_corpus(corpus), finder_for(catalog)
                dry_plan(found, finder, skip_unavailable=skip_unavailable, may_build=False)
    evaluation = {"out": place_name(out), "corpus": corpus, "skip_unavailable": skip_unavailable, **shared}
    with ExitStack() as stack:
        if not local_prefect.known_server():
            stack.enter_context(local_prefect.dashboard(port))
        stack.enter_context(local_prefect.prefect_server())
        from flows.deployments import serve_flows
        from tasks.dashboard import settling

        stack.enter_context(settling(with_refused=False))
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


app = typer.Typer(rich_markup_mode=None)


def _opened(place: str | None) -> "Store":
    from icds_core.base.store import open_store

    if place:
        os.environ["ICDS_STORE"] = place
    return open_store()


def _table(title: str, items: Iterable["Item"]) -> TextTable:
    from datetime import date

    from rich.filesize import decimal

    from icds_core.base.arrays import grouped

    by_stage = grouped(items, lambda item: item.stage)
    sizes = {stage: sum(item.size for item in entries) for stage, entries in by_stage.items()}
    used = {stage: date.fromtimestamp(max(item.last_used for item in entries)) for stage, entries in by_stage.items()}
    largest = sorted(sizes, key=lambda stage: -sizes[stage])
    rows = [[stage, f"{len(by_stage[stage]):,}", f"{sizes[stage] / 1e6:,.1f}", str(used[stage])] for stage in largest]
    return TextTable(title, ["stage", "entries", "MB", "last used"], rows, [f"In all {decimal(sum(sizes.values()))}."])


@app.callback(invoke_without_command=True)
def show(context: typer.Context, store: StorePlace = None) -> None:
    """Show what the store holds; prune and verify it."""
    opened = _opened(store)
    if context.invoked_subcommand:
        return
    from rich.filesize import decimal

    from icds_core.base.folders import LocalFolder, home
    from icds_core.base.store_upkeep import contents

    table = _table(f"The store {opened.place}", contents(opened))
    sizes = {
        name: sum(file.size for file in LocalFolder(home()).files(name))
        for name in ("downloads", "stanza", "copies", "prefect")
    }
    if beside := ", ".join(f"{name} {decimal(size)}" for name, size in sizes.items() if size):
        table.notes.append(f"Beside it, in {home()}: {beside}.")
    print_table(table)


@app.command()
def prune(
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="Spare what was used since.")] = 30,
    stage: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this stage. corpus-parses, corpus-word2vec and copies go only if named."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    store: StorePlace = None,
) -> None:
    """Remove old entries, and what killed runs left. It refuses while a run is using the store."""
    from icds_core.base import store_upkeep

    opened = _opened(store)
    if removed := store_upkeep.prune(opened, days=older_than, stages=stage or (), dry_run=dry_run):
        print_table(_table(f"{'To remove' if dry_run else 'Removed'} from {opened.place}", removed))
    else:
        print(f"There is nothing to remove from {opened.place}.")


@app.command()
def verify(store: StorePlace = None) -> None:
    """Read every entry in full, and remove the damaged ones, so that the next run makes them again."""
    from icds_core.base import store_upkeep

    sound, damaged = store_upkeep.verify(_opened(store))
    print(f"Entries: {sound:,} sound, {damaged:,} damaged and removed.")

"""`icds run` and `icds score`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, CorpusName, as_axis, finder_for, option, print_data
from icds_core.base.folders import place_name


def run(
    suite: Annotated[
        str,
        typer.Argument(
            help="A YAML file, or quick, standard, structure, phrases, multilingual, icds-2022, dependency-2021 or "
            "beyond."
        ),
    ] = "quick",
    out: options.ResultsOut = Path("results"),
    embedder: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run it on this model, in place of its own. Repeatable.")
    ] = None,
    controls: options.AllControls = False,
    control: options.SomeControls = None,
    corpus: CorpusName = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its size; download nothing.")] = False,
    skip_unavailable: options.SkipUnavailable = False,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    top: Annotated[int | None, typer.Option(min=1, help="Print each dataset's leaderboard, with so many rows.")] = None,
    subsets: Annotated[bool, typer.Option("--subsets", help="Show a leaderboard for each subset too.")] = False,
    catalog: CatalogFiles = None,
) -> None:
    """Run a suite's grid with Prefect and Ray, and write the result tables."""
    from flows.cli.launch import options_unless_submitted

    where = options_unless_submitted(out, cluster, store, cpus_per_worker, gpus_per_worker, wait)
    from flows.cli.summary import print_outcome, print_plan, showing
    from flows.suites import find_suite
    from icds_core.base.progress import log
    from icds_core.evaluation.plan import dry_plan
    from icds_core.migrations import open_results
    from tasks.local_prefect import prefect_server

    embedders, wanted = as_axis(embedder), controls or control
    with where.store_chosen():
        found = find_suite(suite).with_corpus(corpus).with_embedders(embedders).with_controls(wanted)
        finder = finder_for(catalog)
        open_results(out).require_writable()
        plan = dry_plan(found, finder, skip_unavailable=skip_unavailable, may_build=dry_run)  # before a server starts
        if dry_run:
            print_plan(plan, finder)
            return
        if finder.to_download:
            log.info("To download: %s.", ", ".join(finder.to_download))
        in_full = bool(top or subsets or wanted)
        with showing(partial(print_outcome, out=out, top=top or 5, subsets=subsets, in_full=in_full)) as show:
            with prefect_server():
                from flows.evaluate import evaluate_suite

                inputs = suite, place_name(out), tuple(catalog or ())
                outcome = evaluate_suite(*inputs, skip_unavailable, workers, corpus, where, embedders, wanted)
            show(outcome)


def score(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Catalog names or pair files.")],
    embedder: Annotated[
        list[str] | None,
        option(
            "NAME", "A catalog name, explicit, dense, a control such as tfidf, a path, owner/name, or file.py:name."
        ),
    ] = None,
    transform: Annotated[
        list[str] | None,
        option("NAME", "none (default), or such as centre, sif, '{name: whiten, alpha: 1}' or file.py:name."),
    ] = None,
    preset: Annotated[
        str | None,
        option("NAME", "roles, roles-static, aligned, whitened or whitened-clean: it gives what you leave open."),
    ] = None,
    structure: Annotated[list[str] | None, option("NAME", "sequence (default), constituency or dependency.")] = None,
    direction: Annotated[list[str] | None, option("NAME", "l2r (default), r2l, or for incremental also both.")] = None,
    composition: Annotated[
        list[str] | None,
        option(
            "NAME",
            "sum, avg, ind, joint, inf, inf_squared, mean, max, product, roles, cls, model, incremental, "
            "file.py:function or '{lambda: 1, mu: 0.3}'. By default the model's own way if it has one, "
            "and otherwise inf.",
        ),
    ] = None,
    similarity: Annotated[
        list[str] | None,
        option(
            "NAME",
            "cosine (default), dot, euclidean, icm, '{name: icm, beta: 1.5}', inclusion, contrast, greedy, "
            "transport or file.py:function.",
        ),
    ] = None,
    readout: Annotated[
        list[str] | None,
        option("NAME", "text (default), target, or in phrase sets head, dependent, subject or object."),
    ] = None,
    corpus: CorpusName = None,
    parser: Annotated[
        list[str] | None, option("NAME", "stanza, spacy, a CoNLL-U or bracketed file, or file.py:name.")
    ] = None,
    label: Annotated[str | None, option("TEXT", "What the tables call the system.")] = None,
    choose_on: Annotated[
        list[str] | None, option("DATASET", "Choose each embedder's configuration on this one, for the other datasets.")
    ] = None,
    choose_by: options.ChooseBy = None,
    controls: options.AllControls = False,
    control: options.SomeControls = None,
    metric: Annotated[list[str] | None, option("NAME", "Also report this metric, such as file.py:function.")] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language of a file's texts.")] = None,
    format: Annotated[
        Literal["table", "csv", "json"], typer.Option(help="csv and json print the columns of `scores`.")
    ] = "table",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the tables and the report here.")] = None,
    config: Annotated[str | None, option("ID", "A configuration from a leaderboard, in place of the settings.")] = None,
    results: Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds --config.")] = Path("results"),
    trust_code: options.TrustCode = False,
    top: Annotated[int, typer.Option(min=1, help="Rows of the leaderboard for each dataset.")] = 10,
    subsets: Annotated[bool, typer.Option("--subsets", help="Show a leaderboard for each subset too.")] = False,
    catalog: CatalogFiles = None,
) -> None:
    """Score datasets in this process, with no servers.

    Options repeat, and every combination is scored. Any value may carry options as in a suite:
    --embedder '{name: gpt2, layer: 2}'.
    """
    from flows.cli.summary import print_outcome, showing
    from icds_core.api import score_suite
    from icds_core.base.executor import Executor
    from icds_core.base.progress import log
    from icds_core.catalog.entries import load_catalog
    from icds_core.reports.formats import spreadsheet_csv
    from icds_core.reports.leaderboard import caveats
    from icds_core.run import Run, evaluate

    if not (embedder or preset or config):
        raise typer.BadParameter("it is missing. Give it, or a --preset.", param_hint="--embedder")
    axes = {"datasets": datasets, "embedders": embedder, "structures": structure, "directions": direction}
    axes |= {"compositions": composition, "similarities": similarity, "parsers": parser, "readouts": readout}
    values: dict[str, object] = {name: as_axis(texts) for name, texts in (axes | {"transforms": transform}).items()}
    values |= {"language": language, "preset": preset, "choose_on": choose_on or None, "choose_by": choose_by}
    values |= {"metrics": metric or None, "controls": controls or control or None, "label": label}
    entries = load_catalog(catalog or ())
    suite = score_suite(values, config, results, entries, trust_code=trust_code).with_corpus(corpus)

    def write(outcome: Run) -> None:
        if format == "table":
            print_outcome(outcome, out, top=top, subsets=subsets)
            return
        for line in (*outcome.plan.left_out, *caveats(outcome.scores, outcome.plan.presets)):
            log.info("%s", line)
        print_data(spreadsheet_csv(outcome.scores) if format == "csv" else outcome.scores.write_json() + "\n")

    with showing(write) as show:
        with redirect_stdout(sys.stderr):  # a plug-in that prints must not spoil the CSV
            outcome = evaluate(suite, entries, Executor(), out=out, answer=format == "table")
        show(outcome)


def import_(
    dataset: Annotated[str, typer.Argument(help="A catalog name or a pair file.")],
    file: Annotated[Path, typer.Argument(help="A number on each line, or a table with a `prediction` column.")],
    name: Annotated[str | None, typer.Option(help="The system's name in the tables. By default, the file's.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of the predictions.")] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language of a file's texts.")] = None,
    out: options.ResultsOut = Path("results"),
    catalog: CatalogFiles = None,
) -> None:
    """Score another system's predictions, and add them to the tables to be compared like any other."""
    from flows.cli.summary import print_outcome
    from icds_core.catalog.entries import load_catalog
    from icds_core.evaluation.suite import make_suite
    from icds_core.run import import_predictions

    suite = make_suite("import", {"datasets": as_axis([dataset]), "embedders": name or file.stem, "language": language})
    print_outcome(
        import_predictions(suite, file, load_catalog(catalog or ()), out, column), out, top=None, subsets=True
    )

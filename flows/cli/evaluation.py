"""`icds run` and `icds score`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, CorpusName, as_axis
from icds_core.storage.addresses import place_name


def run(
    suite: Annotated[
        str, typer.Argument(help="A built-in suite (quick, icds-2022, dependency-2021, beyond) or a YAML file.")
    ] = "quick",
    out: options.ResultsOut = Path("results"),
    corpus: CorpusName = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its size; download nothing.")] = False,
    skip_unavailable: options.SkipUnavailable = False,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    top: Annotated[int, typer.Option(min=1, help="Rows of the leaderboard for each dataset.")] = 5,
    subsets: Annotated[bool, typer.Option("--subsets", help="Show a leaderboard for each subset too.")] = False,
    catalog: CatalogFiles = None,
) -> None:
    """Run a suite's grid with Prefect and Ray, and write the result tables."""
    from flows.cli.launch import checked_where, first_look, submitted
    from flows.cli.summary import print_outcome, print_plan, showing
    from icds_core.progress import log
    from icds_core.store import open_store
    from tasks.local_prefect import configure_prefect, prefect_server

    if submitted(cluster, out, store):
        return
    where = checked_where(cluster, store, cpus_per_worker, gpus_per_worker, wait)
    with where.store_chosen():
        plan = first_look(suite, out, catalog, corpus, skip_unavailable)
        if dry_run:
            print_plan(plan, open_store())
            return
    if plan.to_download:
        log.info("To download: %s.", ", ".join(plan.to_download))
    configure_prefect()
    with showing(lambda outcome: print_outcome(outcome, out, top=top, subsets=subsets)) as show:
        with prefect_server():
            from flows.evaluate import evaluate_suite

            outcome = evaluate_suite(
                suite, place_name(out), tuple(catalog or ()), skip_unavailable, workers, corpus, where
            )
        show(outcome)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _axis(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def score(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Catalog names or pair files.")],
    embedder: Annotated[
        list[str] | None,
        _axis("NAME", "A catalog name, explicit, dense, overlap, tfidf, a path, owner/name, or file.py:name."),
    ] = None,
    transform: Annotated[
        list[str] | None,
        _axis(
            "NAME",
            "none (default), norm, centre, standardise, remove_top, whiten, sif, usif, or '{name: whiten, alpha: 1}'.",
        ),
    ] = None,
    preset: Annotated[
        str | None, _axis("NAME", "whitened: a whole recipe, for the settings that you leave open.")
    ] = None,
    structure: Annotated[list[str] | None, _axis("NAME", "sequence (default), constituency or dependency.")] = None,
    direction: Annotated[list[str] | None, _axis("NAME", "l2r (default), r2l, or for incremental also both.")] = None,
    composition: Annotated[
        list[str] | None,
        _axis(
            "NAME",
            "sum, avg, ind, joint, inf, inf_squared, mean, max, product, cls, model, incremental, file.py:function or "
            "'{lambda: 1, mu: 0.3}'. By default the model's own way if it has one, and otherwise inf.",
        ),
    ] = None,
    similarity: Annotated[
        list[str] | None,
        _axis("NAME", "cosine (default), dot, euclidean, icm, '{name: icm, beta: 1.5}' or file.py:function."),
    ] = None,
    readout: Annotated[
        list[str] | None, _axis("NAME", "text (default), target, or in phrase sets head, dependent, subject or object.")
    ] = None,
    corpus: CorpusName = None,
    parser: Annotated[list[str] | None, _axis("NAME", "stanza, spacy, or a CoNLL-U or bracketed file.")] = None,
    choose_on: Annotated[
        list[str] | None, _axis("DATASET", "Choose each embedder's configuration on this one, for the other datasets.")
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language of a file's texts.")] = None,
    format: Annotated[Format, typer.Option(help="csv and json print the columns of `scores`.")] = Format.table,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the result tables here.")] = None,
    catalog: CatalogFiles = None,
) -> None:
    """Score datasets in this process, with no servers.

    Options repeat, and every combination is scored. Any value may carry options as in a suite:
    --embedder '{name: gpt2, layer: 2}'.
    """
    from flows.cli.summary import left_out, print_outcome, showing
    from icds_core.catalog.entries import load_catalog
    from icds_core.evaluation.run import Outcome, evaluate
    from icds_core.evaluation.work import Runner
    from icds_core.progress import log
    from icds_core.results.formats import spreadsheet_csv
    from icds_core.suite import make_suite

    if not (embedder or preset):
        raise typer.BadParameter("it is missing. Give it, or a --preset.", param_hint="--embedder")
    axes = {"datasets": datasets, "embedders": embedder, "structures": structure, "directions": direction}
    axes |= {"compositions": composition, "similarities": similarity, "parsers": parser, "readouts": readout}
    suite = make_suite(
        "score",
        {
            "language": language,
            "preset": preset,
            "transforms": as_axis(transform),
            "choose_on": choose_on or None,
            **{name: as_axis(texts) for name, texts in axes.items()},
        },
    ).with_corpus(corpus)

    def write(outcome: Outcome) -> None:
        if format is Format.table:
            print_outcome(outcome, out, top=None, subsets=True)
            return
        for line in left_out(outcome.plan):
            log.info("%s", line)
        sys.stdout.write(
            spreadsheet_csv(outcome.scores) if format is Format.csv else outcome.scores.write_json() + "\n"
        )

    with showing(write) as show:
        with redirect_stdout(sys.stderr):  # a plug-in that prints must not spoil the CSV
            outcome = evaluate(suite, load_catalog(catalog or ()), Runner(), out=out)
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
    from icds_core.evaluation.imported import import_predictions
    from icds_core.suite import make_suite

    suite = make_suite("import", {"datasets": as_axis([dataset]), "embedders": name or file.stem, "language": language})
    print_outcome(
        import_predictions(suite, file, load_catalog(catalog or ()), out, column), out, top=None, subsets=True
    )

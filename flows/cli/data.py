"""`icds data`: the catalog, and the datasets that are built from it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.operations import as_flow
from flows.cli.options import CatalogFiles, as_setting, finder_for, print_table
from icds_core.base.errors import IcdsError
from icds_core.base.text_table import TextTable

app = typer.Typer(
    no_args_is_help=True, help="List, fetch, verify and build datasets and models.", rich_markup_mode=None
)

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Catalog names; by default, all.")]


@app.command("list")
def list_entries(names: Names = None, catalog: CatalogFiles = None) -> None:
    """Show what the catalog holds and what is at hand. Name entries to see their sources and citations."""
    from icds_core.datasets.loading import status_of

    finder = finder_for(catalog)
    entries = [finder.catalog.get(name) for name in names or finder.catalog.names()]
    rows = [
        [each.name, each.entry.kind, status_of(each, finder).word, each.entry.licence, each.entry.description]
        for each in entries
    ]
    notes = [
        f"{each.name}\n  Licence: {each.entry.licence}\n  Cite: {each.entry.citation}"
        + "".join(f"\n  Source: {source}" for source in each.entry.sources)
        for each in (entries if names else ())
    ]
    columns = ["name", "kind", "status", "licence", "description"]
    print_table(TextTable("Catalog", columns, rows, notes, ("licence", "description")))


@app.command()
def fetch(names: Annotated[list[str], typer.Argument(metavar="NAME...")], catalog: CatalogFiles = None) -> None:
    """Download entries, and what they are built from, unless they are at hand."""
    from icds_core.datasets.loading import resources_of

    finder = finder_for(catalog)
    for listed in [finder.catalog.get(name) for name in names]:
        for resource in resources_of(listed, finder):
            print(f"{resource.name}: {resource.path}")
            if resource.name in finder.catalog.listed:
                finder.catalog.get(resource.name).warn_of_licence()


@app.command()
def verify(names: Names = None, catalog: CatalogFiles = None) -> None:
    """Read the files at hand in full, and compare them with their checksums. Downloads nothing."""
    from icds_core.catalog.fetch import Fetcher
    from icds_core.datasets.loading import status_of

    finder = replace(finder_for(catalog), fetcher=Fetcher(afresh=True))
    statuses = {name: status_of(finder.catalog.get(name), finder) for name in names or finder.catalog.names()}
    rows = [[name, each.verdict or each.word] for name, each in statuses.items()]
    print_table(TextTable("Checksums", ["name", "status"], rows))
    faults = [each.fault for each in statuses.values() if each.fault and (names or each.word == "faulty")]
    if faults:
        raise IcdsError("\n".join(dict.fromkeys(faults)))


@app.command()
@as_flow("icds-build-dataset", "pairs")
def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="def2def and word2def by default; options as '{name: word2def, seed: 1}'."
        ),
    ] = None,
    pairs: Annotated[
        str | None, typer.Option(metavar="NAME", help="Word pairs to use: a catalog name or a file.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the Parquet files.")] = Path("datasets"),
    catalog: CatalogFiles = None,
) -> None:
    """Build DEF2DEF or WORD2DEF from WordNet and a set of word pairs, as a Prefect flow."""
    from icds_core.base.settings import validate
    from icds_core.datasets.formats import DatasetSpec
    from icds_core.evaluation.resolver import Resolver
    from icds_core.evaluation.writer import dataset_file_name
    from tasks.local_prefect import prefect_server

    finder = finder_for(catalog)
    datasets = []
    for setting in map(as_setting, names or ["def2def", "word2def"]):
        values = (setting if isinstance(setting, dict) else {"name": setting}) | ({"pairs": pairs} if pairs else {})
        spec = validate(DatasetSpec, values | {"optional": False}, "data build")
        dataset = Resolver(replace(finder, may_build=False)).dataset(spec)
        if dataset is None or not dataset.format.built:
            raise IcdsError(
                f"'{values['name']}' is read as it is. `icds data build` makes def2def and word2def datasets."
            )
        datasets.append(dataset)
    with prefect_server():
        from flows.running import build_dataset

        for dataset in datasets:
            file = out / dataset_file_name(dataset)
            build_dataset(dataset, file)
            print(
                f"{dataset.name}: {dataset.data.items.height:,} pairs of {len(dataset.data.texts):,} texts, in {file}"
            )

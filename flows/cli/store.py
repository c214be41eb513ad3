"""`icds store`."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.options import StorePlace
from flows.cli.output import print_table
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.cache import Store
    from icds_core.cache.upkeep import Item

app = typer.Typer(rich_markup_mode=None)


def _opened(place: str | None) -> "Store":
    from icds_core.cache import open_store

    if place:
        os.environ["ICDS_STORE"] = place
    return open_store()


def _table(title: str, items: Iterable["Item"]) -> TextTable:
    from datetime import date

    from rich.filesize import decimal

    by_stage: dict[str, list[Item]] = {}
    for item in items:
        by_stage.setdefault(item.stage, []).append(item)
    sizes = {stage: sum(item.size for item in entries) for stage, entries in by_stage.items()}
    rows = [
        [
            stage,
            f"{len(entries):,}",
            f"{sizes[stage] / 1e6:,.1f}",
            str(date.fromtimestamp(max(i.last_used for i in entries))),
        ]
        for stage, entries in sorted(by_stage.items(), key=lambda pair: -sizes[pair[0]])
    ]
    return TextTable(title, ["stage", "entries", "MB", "last used"], rows, [f"In all {decimal(sum(sizes.values()))}."])


@app.callback(invoke_without_command=True)
def show(context: typer.Context, store: StorePlace = None) -> None:
    """Show what the store holds; prune and verify it."""
    opened = _opened(store)
    if context.invoked_subcommand:
        return
    from rich.filesize import decimal

    from icds_core.base.home import home
    from icds_core.cache.upkeep import contents
    from icds_core.io.folders import LocalFolder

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
    from icds_core.cache import upkeep

    opened = _opened(store)
    if removed := upkeep.prune(opened, days=older_than, stages=stage or (), dry_run=dry_run):
        print_table(_table(f"{'To remove' if dry_run else 'Removed'} from {opened.place}", removed))
    else:
        print(f"There is nothing to remove from {opened.place}.")


@app.command()
def verify(store: StorePlace = None) -> None:
    """Read every entry in full, and remove the damaged ones, so that the next run makes them again."""
    from icds_core.cache import upkeep

    sound, damaged = upkeep.verify(_opened(store))
    print(f"Entries: {sound:,} sound, {damaged:,} damaged and removed.")

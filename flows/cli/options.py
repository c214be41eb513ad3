"""What the commands share: their options, and how they print."""

import logging
import os
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from icds_core.base.errors import printable
from icds_core.base.progress import Listener, log
from icds_core.base.text_table import TextTable, wrap

if TYPE_CHECKING:
    from icds_core.catalog.finder import Finder

CatalogFiles = Annotated[
    list[Path] | None, typer.Option("--catalog", metavar="FILE", help="A catalog file of your own. Repeatable.")
]
CorpusParser = Annotated[
    str, typer.Option(metavar="NAME", help="stanza, spacy, or '{name: spacy, model: en_core_web_lg}'.")
]
CorpusWords = Annotated[
    str | None, typer.Option(metavar="N", help="Draw whole articles up to this many words, as in 4M.")
]
CorpusLanguage = Annotated[str | None, typer.Option(metavar="CODE", help="The language of the texts.")]
CorpusFormat = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="mediawiki, wikiextractor, jsonl, parquet, conllu, text or wrapped. By default, its content tells.",
    ),
]
CorpusEncoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of text files that are not UTF-8.")]
CorpusName = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="PATH",
        help="For what learns from a corpus: a folder from `icds corpus build`, a table of counts, or a catalog name.",
    ),
]
ResultsFolders = Annotated[
    list[Path] | None,
    typer.Option("--results", metavar="DIR", help="A results folder; by default ./results. Repeatable."),
]
ChooseBy = Annotated[
    str | None, typer.Option(metavar="METRIC", help="The metric that --choose-on goes by.", show_default=False)
]
AllControls = Annotated[bool, typer.Option("--controls", help="Score every control beside the systems.")]
SomeControls = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Only overlap, tfidf, length, frequency, shuffled, random-trees, word-cosine or phrase-count. Repeatable.",
    ),
]
ResultsOut = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The folder or s3:// address for the result tables.")
]
SkipUnavailable = Annotated[
    bool, typer.Option("--skip-unavailable", help="Go on without required entries that cannot be had.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the plug-ins, and load the pickles, that someone else's folder names.")
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A running Ray cluster: HOST:PORT on one of its nodes, or http://HOST:8265 for a job."
    ),
]
StorePlace = Annotated[
    str | None,
    typer.Option("--store", metavar="DIR", help="A folder or s3:// address; by default ICDS_STORE, or in ICDS_HOME."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="The most actors in a pool. By default, what cores and memory allow.")
]
CpusPerWorker = Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, the cores are shared out.")]
GpusPerWorker = Annotated[
    float | None,
    typer.Option(
        min=0, metavar="N", help="Of embedding and Stanza actors: 0, 0.25, 1. By default 1 if there are GPUs."
    ),
]
Wait = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a node that fits, as from an autoscaler.")
]


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def finder_for(files: list[Path] | None) -> "Finder":
    """With the entries of --catalog."""
    from icds_core.catalog.entries import load_catalog
    from icds_core.catalog.finder import Finder

    return Finder(load_catalog(files or ()))


def as_setting(text: str) -> Any:
    """A value as a suite would have it: a name, or a YAML mapping in braces."""
    if not text.lstrip().startswith("{"):
        return text
    from icds_core.base.secrets import mask_secrets
    from icds_core.base.settings import parse_yaml

    return mask_secrets(parse_yaml(text, "The value in braces"))


def as_axis(texts: list[str] | None) -> list[Any] | None:
    return [as_setting(text) for text in texts] if texts else None


WIDTH = 80  # of a run's answer, where it goes to no terminal


def _print_log_line(level: int, message: str) -> None:
    """It finds standard error anew each time, since a progress bar redirects it."""
    room = shutil.get_terminal_size().columns if sys.stderr.isatty() else None
    lines = (message if level < logging.WARNING else f"Warning: {message}").split("\n")
    print(*(part for line in lines for part in wrap(line, room)), sep="\n", file=sys.stderr, flush=True)


def show_log() -> None:
    log.handlers = [listener := Listener(_print_log_line)]
    # A terminal has seen each step's bar, and their timings would push the answer off its screen.
    listener.addFilter(lambda record: record.module != "progress" or not sys.stderr.isatty())
    log.setLevel(logging.INFO)
    log.propagate = False


def print_lines(*lines: str) -> None:
    """For whatever may hold a user's text."""
    print(*map(printable, lines), sep="\n")


def print_data(text: str) -> None:
    """CSV or JSON: exactly as it is, unless it goes to a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)


def print_prose(*paragraphs: str) -> None:
    print_lines(*(line for each in paragraphs for line in wrap(printable(each), _room(WIDTH))))


def print_path(path: str) -> None:
    """A terminal folds a long one by itself, so that it can still be copied whole."""
    print_lines(*([path] if sys.stdout.isatty() else textwrap.wrap(path, WIDTH, drop_whitespace=False)))


def print_table(table: TextTable, width: int | None = None) -> None:
    """It is fitted to the terminal, or else to `width`. No name or figure is ever cut."""
    room = _room(width)
    bold, plain = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ("", "")
    if table.title:
        print(bold + "\n".join(wrap(printable(table.title), room)) + plain)
    lead = [*wrap(" ".join(table.lead), room), ""] if table.lead else []
    notes = (line for note in table.notes for line in wrap(note, room))
    print_lines(*lead, *(table.lines(room) if table.rows or not lead else ()), *notes, "")


def _room(width: int | None) -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else width

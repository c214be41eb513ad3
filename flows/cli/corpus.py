"""`icds corpus build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.options import CatalogFiles, Workers, as_setting
from flows.cli.output import print_table
from icds_core.errors import counted
from icds_core.results.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.corpus.build import Built


def build(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Catalog names, files or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the counts.")] = Path("corpus"),
    parser: Annotated[
        str, typer.Option(metavar="NAME", help="stanza, spacy, or '{name: spacy, model: en_core_web_lg}'.")
    ] = "stanza",
    words: Annotated[
        str | None, typer.Option(metavar="N", help="Draw whole articles up to this many words, as in 4M.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the draw, and of word2vec.")] = 0,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language of the texts.")] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="mediawiki, wikiextractor, jsonl, conllu, text or wrapped. By default, told from the content.",
        ),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text files that are not UTF-8.")] = None,
    relation: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Count only these relations, as in obj or 'obl:*'. Repeatable."),
    ] = None,
    any_words: Annotated[bool, typer.Option("--any-words", help="Also count lemmas that are not all letters.")] = False,
    word2vec: Annotated[bool, typer.Option(help="Train the dense space on the corpus's lemmas.")] = True,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train word2vec again, though it is stored.")] = False,
    workers: Workers = None,
    catalog: CatalogFiles = None,
) -> None:
    """Parse a corpus and count its dependencies, with Prefect and Ray. A stopped run resumes."""
    from icds_core.catalog.entries import load_catalog
    from icds_core.corpus.build import find_inputs
    from icds_core.corpus.settings import CorpusSettings
    from icds_core.settings import validated
    from tasks.local_prefect import configure_prefect, prefect_server

    values = {"sources": sources, "parser": as_setting(parser), "words": words, "seed": seed, "language": language}
    values |= {"format": format, "encoding": encoding, "word2vec": word2vec, "retrain": retrain}
    values |= {"rules": {"alphabetic": not any_words} | ({"relations": relation} if relation else {})}
    settings = validated(CorpusSettings, values, "corpus build")
    find_inputs(settings, out, load_catalog(catalog or ()))  # bad input is reported before a server is waited for
    configure_prefect()
    with prefect_server():
        from flows.corpus import count_corpus

        built = count_corpus(settings, out, tuple(catalog or ()), workers)
    _print_summary(built, out)


def _print_summary(built: "Built", out: Path) -> None:
    record = built.record
    if record["left_out"]:
        rows = [[f"{count:,}", what] for what, count in record["left_out"].items()]
        print_table(TextTable("Left out", ["count", "what"], rows))
    formats = ", ".join(f"{counted(count, 'file')} as {name}" for name, count in record["formats"].items())
    print(f"Read {formats}: {counted(record['words_in_sources'], 'word')}.")
    repeats = f", {record['repeated_articles']:,} of them repeats" if record["repeated_articles"] else ""
    parsed = f"; {built.newly_parsed:,} newly parsed with {record['parser']['model']}" if record["parser"] else ""
    print(f"Took {counted(record['words'], 'word')} in {counted(record['articles'], 'article')}{repeats}{parsed}.")
    print(
        f"Counted {record['dependencies']:,} dependencies, {counted(record['triples'], 'distinct triple')}, into {out}."
    )

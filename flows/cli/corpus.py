"""`icds corpus build`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, as_setting
from flows.cli.output import print_table
from icds_core.io.addresses import place_name


def build(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Catalog names, files, folders or s3:// addresses.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder or s3:// address for the counts.")] = Path(
        "corpus"
    ),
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
            help="mediawiki, wikiextractor, jsonl, parquet, conllu, text or wrapped. By default, its content tells.",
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
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    catalog: CatalogFiles = None,
) -> None:
    """Parse a corpus and count its dependencies, with Prefect and Ray. A stopped run resumes."""
    from flows.cli.launch import checked_options, submitted
    from icds_core.base.settings import validated
    from icds_core.catalog.entries import load_catalog
    from icds_core.catalog.finder import Finder
    from icds_core.corpus.build import find_inputs
    from icds_core.corpus.settings import CorpusSettings
    from tasks.local_prefect import configure_prefect, prefect_server

    if submitted(cluster, out, store):
        return
    where = checked_options(cluster, store, cpus_per_worker, gpus_per_worker, wait)
    values = {"sources": sources, "parser": as_setting(parser), "words": words, "seed": seed, "language": language}
    values |= {"format": format, "encoding": encoding, "word2vec": word2vec, "retrain": retrain}
    values |= {"rules": {"alphabetic": not any_words} | ({"relations": relation} if relation else {})}
    settings = validated(CorpusSettings, values, "corpus build")
    find_inputs(settings, out, Finder(load_catalog(catalog or ())))  # bad input is reported before any server starts
    configure_prefect()
    with prefect_server():
        from flows.corpus import count_corpus

        built = count_corpus(settings, place_name(out), tuple(catalog or ()), workers, where)
    summary = built.summary(out)
    if summary.rows:
        print_table(replace(summary, notes=[]))
    print(*summary.notes, sep="\n")

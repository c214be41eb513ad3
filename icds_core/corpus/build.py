"""A whole corpus, from its files to a folder of counts. The flow and the tests differ only in the runner."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.corpus import parsing, reading, word2vec
from icds_core.corpus.articles import LeftOut
from icds_core.corpus.counting import UNKNOWN_LABELS, Merged, count_corpus
from icds_core.corpus.counts_file import COUNTS, FORMAT_VERSION
from icds_core.corpus.folder import ARTICLES_FILE, COUNTS_FILE, LOCK_FILE, RECORD_FILE, VECTORS_FILE, check_target
from icds_core.corpus.parsing import for_corpora, parse_articles
from icds_core.corpus.pieces import Piece, pieces_of
from icds_core.corpus.reading import read_corpus
from icds_core.corpus.sampling import sample
from icds_core.corpus.settings import CorpusSettings
from icds_core.errors import IcdsError
from icds_core.evaluation.provenance import described
from icds_core.evaluation.work import Runner
from icds_core.hashing import checksum, digest, package_versions
from icds_core.parquet_parts import write_parts
from icds_core.paths import written_aside
from icds_core.progress import log
from icds_core.store import Store
from icds_core.syntax.parsers import TreeSource, find_parser


@dataclass(frozen=True)
class Inputs:
    resources: list[Resource]
    pieces: list[Piece]
    language: str
    parser: TreeSource | None  # None if all is CoNLL-U
    left_out: LeftOut


@dataclass(frozen=True)
class Built:
    record: dict[str, Any]  # as in the folder's corpus.json
    newly_parsed: int


def find_inputs(settings: CorpusSettings, out: Path, catalog: Catalog) -> Inputs:
    """Fetches what is needed, and refuses what can be seen to be wrong before any work is done."""
    check_target(out)
    fetcher, left_out = Fetcher(catalog), Counter[str]()
    resources = [fetcher.find(name, Path.cwd(), "corpus") for name in settings.sources]
    for resource in resources:
        if out.resolve().is_relative_to(resource.path.resolve()):
            raise IcdsError(f"The output folder {out} lies inside the corpus {resource.name}. Choose another.")
    named = (
        piece for each in resources for piece in pieces_of(each.path, settings.format, settings.encoding, left_out)
    )
    pieces = list({(piece.path.resolve(), piece.part): piece for piece in named}.values())
    if not pieces:
        raise IcdsError(f"There are no corpus files in {', '.join(settings.sources)}.")
    language = _language(settings, catalog, pieces)
    needs_parser = any(piece.format != "conllu" for piece in pieces)
    parser = for_corpora(find_parser(settings.parser, language, Path.cwd(), fetcher)) if needs_parser else None
    return Inputs(resources, pieces, language, parser, left_out)


def _language(settings: CorpusSettings, catalog: Catalog, pieces: list[Piece]) -> str:
    declared = {catalog.listed[name].entry.language for name in settings.sources if name in catalog.listed}
    declared |= {piece.language for piece in pieces}
    languages = sorted(filter(None, {settings.language, *declared}))
    if len({language.partition("-")[0] for language in languages}) > 1:
        raise IcdsError(f"The corpus and --language name several languages: {', '.join(languages)}.")
    if not languages:
        log.warning("No --language is set, so the corpus is taken to be English.")
    return settings.language or next(iter(languages), "en")


def build_corpus(settings: CorpusSettings, out: Path, catalog: Catalog, runner: Runner) -> Built:
    store = Store()
    inputs = runner.step("Find the corpus", partial(find_inputs, settings, out, catalog))
    left_out, parser = inputs.left_out, inputs.parser
    whole = read_corpus(inputs.pieces, store, runner, left_out)
    index, newly_parsed = _drawn(whole, settings), 0
    if parser:
        parsed, newly_parsed = parse_articles(index.filter(~pl.col("parsed")), parser, store, runner)
        index = pl.concat([parsed, index.filter("parsed")])
    tokens_key = digest(reading.STAGE_VERSION, parser and parsing.stage_of(parser))
    merged = count_corpus(index, tokens_key, settings.rules, store, runner, left_out)
    if left_out[UNKNOWN_LABELS] > merged.total:
        raise IcdsError("Most of the corpus's labels are neither UD's nor those of spaCy's English models. Use Stanza.")
    if not merged.total:
        raise IcdsError("The corpus has no dependency between two nouns, verbs, adjectives or adverbs (by UD's tags).")
    vectors = None
    if settings.word2vec:
        vectors = word2vec.trained(index, tokens_key, settings.seed, store, runner, again=settings.retrain)
    record = {
        "format_version": FORMAT_VERSION,
        "language": inputs.language,
        "words": int(index["words"].sum()),
        "articles": index.height,
        "repeated_articles": index.height - index["article"].n_unique(),
        "words_in_sources": int(whole["words"].sum()),
        "triples": merged.triples,
        "dependencies": merged.total,
        "left_out": dict((+left_out).most_common()),
        "formats": Counter(format for _, format in {(piece.path, piece.format) for piece in inputs.pieces}),
        "sources": [described(resource, catalog) for resource in inputs.resources],
        "parser": parser and {"name": parser.name, "model": parser.model, "id": parser.id},
        "settings": settings.model_dump(include={"words", "seed", "rules", "format", "encoding"}),
        "word2vec": vectors and word2vec.SETTINGS,
        "packages": package_versions("icds", "mwparserfromhell", "spacy", "stanza", "polars", "gensim"),
    }
    runner.step("Write the counts", partial(_publish, out, record, index, merged, vectors))
    return Built(record, newly_parsed)


def _drawn(whole: pl.DataFrame, settings: CorpusSettings) -> pl.DataFrame:
    if not whole.height:
        raise IcdsError(f"There is no prose in {', '.join(settings.sources)}.")
    if settings.words is None:
        return whole
    if (size := int(whole["words"].sum())) < settings.words:
        log.warning("The corpus has only %s words, fewer than the %s asked for.", f"{size:,}", f"{settings.words:,}")
    return sample(whole, settings.words, settings.seed)


def _publish(out: Path, record: dict[str, Any], index: pl.DataFrame, merged: Merged, vectors: Path | None) -> None:
    """The record comes last and holds the others' checksums, so a folder left half-written is never taken as whole."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / LOCK_FILE):
        facts = {name: record[name] for name in ("words", "language")}
        write_parts(merged.parts(), COUNTS, out / COUNTS_FILE, FORMAT_VERSION, facts)
        with written_aside(out / ARTICLES_FILE) as scratch:
            index.select("title", "article", "words", parses="file").write_parquet(scratch)
        if vectors:
            with written_aside(out / VECTORS_FILE) as scratch:
                shutil.copyfile(vectors, scratch)
        else:
            (out / VECTORS_FILE).unlink(missing_ok=True)  # of other counts; the store still has it
        files = {name: checksum(out / name) for name in (COUNTS_FILE, *([VECTORS_FILE] if vectors else []))}
        with written_aside(out / RECORD_FILE) as scratch:
            scratch.write_text(json.dumps(record | {"files": files}, indent=2, ensure_ascii=False) + "\n", "utf-8")

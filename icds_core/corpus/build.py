"""A whole corpus, from its files to a folder of counts. The stages are fetch, read, parse, count, write and train."""

import json
import math
import shutil
from collections import Counter
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.base.errors import IcdsError, plural
from icds_core.base.executor import Executor, Job
from icds_core.base.folders import Changes, Location, address_from, address_of, open_folder, place_name, transaction
from icds_core.base.plugins import warn_of_no_version
from icds_core.base.privacy import without_home
from icds_core.base.progress import log
from icds_core.base.s3 import RemoteFile, remote_files
from icds_core.base.store import Draft, Stored, digest, package_versions, read_checksum
from icds_core.base.tables import write_parts
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import WIKIPEDIA, Catalog
from icds_core.catalog.fetch import Resource, Shard, provenance_of, shards_of
from icds_core.catalog.finder import Finder
from icds_core.corpus import counting, folder, reading, word2vec
from icds_core.corpus.contexts import TABLES
from icds_core.corpus.folder import ARTICLES_FILE, COUNTS_FILE, RECORD_FILE, VECTORS_FILE, WORDS_FILE, CorpusSettings
from icds_core.corpus.formats import LeftOut
from icds_core.corpus.jobs import MEMORY_BYTES, Tokens, stored_by, words_in
from icds_core.corpus.reading import Piece, pieces_of, read_corpus, sample
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.parsers.registry import find_parser


class CorpusBuild:
    """What the stages hand on. No dataclass, since Prefect would search all that a task gives for futures."""

    resources: list[Resource]
    pieces: list[Piece]
    shards: list[Shard]  # of Wikipedia, which are fetched only as far as they are needed
    language: str
    parser: TreeSource | None  # None if all is CoNLL-U
    index: pl.DataFrame  # of the articles that were drawn
    words_in_sources: int
    newly_parsed = 0  # articles
    tables: dict[str, list[Stored]]  # the parts of each, by its file's name
    record: dict[str, Any]  # as in the folder's corpus.json

    def __init__(self, settings: CorpusSettings, out: Location, finder: Finder, executor: Executor) -> None:
        self.settings, self.out, self.finder, self.store, self.executor = settings, out, finder, finder.store, executor
        self.left_out: LeftOut = Counter()

    @property
    def tokens(self) -> Tokens:
        parses = self.parser and counting.stage_of(self.parser)
        key = digest(reading.STAGE_VERSION, parses, self.language.partition("-")[0])
        once = self.index.group_by("article").agg(pl.min("file"), pl.first("words"), times=pl.len().cast(pl.Int64))
        return Tokens(once.sort("file", "article"), key, self.language)

    def size(self, name: str) -> tuple[int, int]:
        """The rows of the counts or of the events, and what they add up to."""
        rows, totals = zip(*(each.facts[name] for each in self.tables[name]), strict=True)
        return sum(rows), sum(totals)

    def summary(self) -> TextTable:
        record = self.record
        formats = ", ".join(f"{plural(count, 'file')} as {name}" for name, count in record["formats"].items())
        repeats = f", {record['repeated_articles']:,} of them repeats" if record["repeated_articles"] else ""
        parsed = f"; {self.newly_parsed:,} newly parsed with {record['parser']['model']}" if record["parser"] else ""
        triples = plural(record["triples"], "distinct triple")
        notes = [
            f"Read {formats}: {plural(record['words_in_sources'], 'word')}.",
            f"Took {plural(record['words'], 'word')} in {plural(record['articles'], 'article')}{repeats}{parsed}.",
            f"Counted {record['dependencies']:,} dependencies, {triples}, into {place_name(self.out)}.",
            f"Kept {plural(record['events'], 'event')}, and the contexts of {plural(record['phrases'], 'phrase')}.",
        ]
        rows = [[f"{count:,}", what] for what, count in record["left_out"].items()]
        return TextTable("Left out" if rows else "Counted", ["count", "what"], rows, notes)


def find_inputs(settings: CorpusSettings, out: Location, finder: Finder) -> None:
    """Fetches what is needed, and refuses what can be seen to be wrong before any work is done."""
    fetch(CorpusBuild(settings, out, finder, finder.executor))


def find_texts(build: CorpusBuild, *outputs: Location) -> CorpusBuild:
    """None of the `outputs` may lie inside a source."""
    settings, finder, build.resources, named = build.settings, build.finder, [], []
    wikis = [name for name in settings.sources if _is_wikipedia(name, finder)]
    for name in (name for name in settings.sources if name not in wikis):
        resource, files = _source(name, finder)
        if inside := [place_name(out) for out in outputs if _resolved(out).is_relative_to(_resolved(resource.path))]:
            raise IcdsError(f"The output folder {inside[0]} lies inside the corpus {resource.name}. Choose another.")
        build.resources.append(resource)
        named += pieces_of(files, settings.format, settings.encoding, build.left_out)
    build.pieces = list({(piece.path.resolve(), piece.part): piece for piece in named}.values())
    if not (build.pieces or wikis):
        raise IcdsError(f"There are no corpus files in {', '.join(settings.sources)}.")
    build.language = language = _language(settings, finder.catalog, build.pieces)
    needs_parser = wikis or any(piece.format != "conllu" for piece in build.pieces)
    build.parser = find_parser(settings.parser, language, finder).for_corpora() if needs_parser else None
    build.shards = [shard for name in dict.fromkeys(wikis) for shard in shards_of(finder.catalog.get(name), language)]
    return build


def _is_wikipedia(name: str, finder: Finder) -> bool:
    """A user's own file or folder of that name goes first."""
    listed = finder.catalog.listed.get(name)
    return bool(listed and listed.entry.format == WIKIPEDIA and not finder.names_file(name))


def _source(name: str, finder: Finder) -> tuple[Resource, Path | list[RemoteFile]]:
    """A corpus in a bucket stays there, and each worker reads its own ranges."""
    if address := address_from(name, Path.cwd()):
        if not (files := remote_files(address)):
            raise IcdsError(f"The file {address} does not exist.")
        content = digest({str(each).removeprefix(address): each.checksum for each in files})
        return Resource(address, Path(address), content, f"path {address}"), files
    resource = finder.find(name, "corpus")
    return resource, resource.path


def _resolved(place: Location) -> Path:
    return Path(address_of(place) or Path(place).resolve())


def _language(settings: CorpusSettings, catalog: Catalog, pieces: list[Piece]) -> str:
    declared = {catalog.listed[name].entry.language for name in settings.sources if name in catalog.listed}
    declared |= {piece.language for piece in pieces}
    languages = sorted(filter(None, {settings.language, *declared}))
    if len({language.partition("-")[0] for language in languages}) > 1:
        raise IcdsError(f"The corpus and --language name several languages: {', '.join(languages)}.")
    if not languages and (foreign := next(filterfalse(reading.looks_english, pieces[:: len(pieces) // 5 + 1]), None)):
        raise IcdsError(f"{foreign.path} does not read as English. Give the corpus's --language, such as es or en.")
    return settings.language or next(iter(languages), "en")


def build_corpus(
    settings: CorpusSettings, out: Location, catalog: Catalog, executor: Executor, base: Path | None = None
) -> CorpusBuild:
    """All stages in a row. Relative sources start from `base`, by default the working folder."""
    build = CorpusBuild(settings, out, Finder(catalog, base or Path.cwd()), executor)
    with build.store.in_use():
        for stage in (fetch, read, parse, count, write, train):
            stage(build)
    return build


def fetch(build: CorpusBuild) -> CorpusBuild:
    folder.check_target(build.out)
    return find_texts(build, build.out)


def read(build: CorpusBuild) -> CorpusBuild:
    """Indexes the articles, and draws as many as were asked for."""
    words, taken = build.settings.words, 0
    indexes = [read_corpus(build.pieces, build.store, build.executor, build.left_out)]
    if build.shards and words is None:
        size = f"{plural(len(build.shards), 'shard')}, {sum(shard.size for shard in build.shards) / 1e6:,.0f} MB"
        log.warning("With no --words, all of it is fetched: %s.", size)
    for shard in build.shards:  # from the first, until they hold enough
        build.resources.append(resource := shard.fetch())
        build.pieces += (pieces := pieces_of(resource.path, "parquet", None, build.left_out))
        indexes.append(read_corpus(pieces, build.store, build.executor, build.left_out))
        if (taken := taken + words_in(indexes[-1])) >= (words or math.inf):
            break
    if not (whole := pl.concat(indexes)).height:
        raise IcdsError(f"There is no prose in {', '.join(build.settings.sources)}.")
    build.words_in_sources = found = words_in(whole)
    if words and found < words:
        log.warning("The corpus has only %s words, fewer than the %s asked for.", f"{found:,}", f"{words:,}")
    build.index = whole if words is None else sample(whole, words, build.settings.seed)
    return build


def parse(build: CorpusBuild) -> CorpusBuild:
    if parser := build.parser:
        warn_of_no_version([parser.plugin] if parser.plugin else [])
        unparsed = build.index.filter(~pl.col("parsed"))
        parsed, build.newly_parsed = counting.parse_articles(unparsed, parser, build.store, build.executor)
        build.index = pl.concat([parsed, build.index.filter("parsed")])
    return build


def count(build: CorpusBuild) -> CorpusBuild:
    rules, left_out = build.settings.rules, build.left_out
    build.tables = counting.count_corpus(build.tokens, rules, build.store, build.executor, left_out)
    if left_out[counting.UNKNOWN_LABELS] > (total := build.size(COUNTS_FILE)[1]):
        raise IcdsError("Most of the corpus's labels are neither UD's nor those of spaCy's models. Use Stanza.")
    if not total:
        raise IcdsError("The corpus has no dependency between two nouns, verbs, adjectives or adverbs (by UD's tags).")
    return build


def write(build: CorpusBuild) -> CorpusBuild:
    """The counts do not wait for word2vec. Vectors of other counts go; the store still has them."""
    store, out, record, stored = build.store, open_folder(build.out), _record(build), [*build.index["file"].unique()]
    # Those of an earlier build stay. The store's may be of a later training, for another folder.
    vectors = build.settings.word2vec and folder.earlier_vectors(out, word2vec.key_of(build.tokens, build.settings))
    parses = pl.col("file").replace_strict(stored, list(map(without_home, store.each(store.address, stored))))
    files = _packed(build, {name: record[name] for name in ("words", "language")})
    files |= {WORDS_FILE: build.tables[WORDS_FILE][0].file(WORDS_FILE)} | ({VECTORS_FILE: vectors} if vectors else {})
    with transaction(out, folder.LOCK_FILE) as changes:
        build.index.select("title", "article", "words", parses=parses).write_parquet(articles := changes.new_file())
        changes.replace(ARTICLES_FILE, articles)
        build.record = record | {"files": {ARTICLES_FILE: read_checksum(articles)}}
        _stage_files(build, changes, files)
    return build


def _packed(build: CorpusBuild, facts: dict[str, Any]) -> dict[str, Path]:
    """The large tables as the folder holds them, each from a job of its own."""
    key = digest(folder.FORMAT_VERSION, [each.key for each in build.tables[folder.WINDOWS_FILE]], facts)
    job = Job("Packing the counts", partial(_pack, build.tables, facts), None, "tables", MEMORY_BYTES)
    packed = stored_by(job, "packed", {digest(key, name): name for name in TABLES}, build.store, build.executor)
    return {name: stored.file(name) for name, stored in zip(TABLES, packed, strict=True)}


def _pack(tables: dict[str, list[Stored]], facts: dict[str, Any], name: str, draft: Draft) -> None:
    files = (each.file(name) for each in tables[name])
    is_arrow = name in (folder.WINDOWS_FILE, folder.PHRASES_FILE)  # in the store
    parts = (pl.read_ipc(file) if is_arrow else pl.read_parquet(file, glob=False) for file in files)
    write_parts(parts, TABLES[name], draft.folder / name, folder.FORMAT_VERSION, facts)


def train(build: CorpusBuild) -> CorpusBuild:
    if build.settings.word2vec and (build.settings.retrain or VECTORS_FILE not in build.record["files"]):
        vectors = word2vec.dense_vectors(build.tokens, build.settings, build.store, build.executor)
        with transaction(out := open_folder(build.out), folder.LOCK_FILE) as changes:
            if folder.read_record(out)["files"].get(COUNTS_FILE) != build.record["files"][COUNTS_FILE]:
                raise IcdsError(f"{place_name(build.out)} was changed while word2vec was trained. Run this again.")
            _stage_files(build, changes, {VECTORS_FILE: vectors})
    return build


def _stage_files(build: CorpusBuild, changes: Changes, files: dict[str, Path]) -> None:
    """The record comes last and holds all checksums, so half a folder is never taken as whole."""
    changes.replace(VECTORS_FILE, None)
    for name, file in files.items():
        changes.replace(name, copy := shutil.copyfile(file, changes.new_file()))
        build.record["files"][name] = read_checksum(copy)
    key = word2vec.key_of(build.tokens, build.settings) if VECTORS_FILE in files else None
    build.record |= {"word2vec": key and word2vec.SETTINGS, "word2vec_key": key}
    (file := changes.new_file()).write_text(json.dumps(build.record, indent=2, ensure_ascii=False) + "\n", "utf-8")
    changes.replace(RECORD_FILE, file)


def _record(build: CorpusBuild) -> dict[str, Any]:
    index, parser = build.index, build.parser
    return {
        "format_version": folder.FORMAT_VERSION,
        "language": build.language,
        "words": words_in(index),
        "articles": index.height,
        "repeated_articles": index.height - index["article"].n_unique(),
        "words_in_sources": build.words_in_sources,
        **dict(zip(("triples", "dependencies"), build.size(COUNTS_FILE), strict=True)),
        "events": build.size(folder.EVENTS_FILE)[1],
        "phrases": sum(each.facts["phrases"] for each in build.tables[folder.PHRASES_FILE]),
        "left_out": dict((+build.left_out).most_common()),
        "formats": Counter(format for _, format in {(piece.path, piece.format) for piece in build.pieces}),
        "sources": [provenance_of(resource, build.finder.catalog) for resource in build.resources],
        "parser": parser and {"name": parser.name, "model": parser.model, "id": parser.id},
        "settings": build.settings.model_dump(include={"words", "seed", "rules", "format", "encoding"}),
        "packages": package_versions("icds", "mwparserfromhell", "spacy", "stanza", "polars", "gensim"),
    }

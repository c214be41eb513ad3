"""A whole corpus, from its files to a folder of counts. The stages are fetch, read, parse, count, write and train."""

import json
import math
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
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
from icds_core.base.store import Store, digest, package_versions, read_checksum
from icds_core.base.tables import write_parts
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import WIKIPEDIA, Catalog
from icds_core.catalog.fetch import Resource, Shard, provenance_of, shards_of
from icds_core.catalog.finder import Finder
from icds_core.corpus import counting, reading, word2vec
from icds_core.corpus.contexts import EVENTS, LEMMAS, PHRASES, WINDOWS
from icds_core.corpus.counting import UNKNOWN_LABELS, Merged, Tokens, count_corpus, distinct_articles, parse_articles
from icds_core.corpus.folder import (
    ARTICLES_FILE,
    COUNTS,
    COUNTS_FILE,
    EVENTS_FILE,
    FORMAT_VERSION,
    LEMMAS_FILE,
    LOCK_FILE,
    PHRASES_FILE,
    RECORD_FILE,
    VECTORS_FILE,
    WINDOWS_FILE,
    WORDS_FILE,
    CorpusSettings,
    check_target,
)
from icds_core.corpus.formats import LeftOut
from icds_core.corpus.reading import Piece, pieces_of, read_corpus, sample
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.parsers.registry import find_parser

_PACKED = "packed"
_TABLES = {COUNTS_FILE: COUNTS, EVENTS_FILE: EVENTS, LEMMAS_FILE: LEMMAS, WINDOWS_FILE: WINDOWS, PHRASES_FILE: PHRASES}


@dataclass(frozen=True)
class CorpusInputs:
    resources: list[Resource]
    pieces: list[Piece]
    language: str
    parser: TreeSource | None  # None if all is CoNLL-U
    left_out: LeftOut
    shards: list[Shard]  # of Wikipedia, which are fetched only as far as they are needed


class CorpusBuild:
    """What the stages hand on. No dataclass, since Prefect would search all that a task gives for futures."""

    inputs: CorpusInputs
    index: pl.DataFrame  # of the articles that were drawn
    words_in_sources: int
    newly_parsed = 0  # articles
    counts: Merged
    vectors: word2vec.Vectors | None = None
    record: dict[str, Any]  # as in the folder's corpus.json

    def __init__(self, settings: CorpusSettings, out: Location, finder: Finder, executor: Executor) -> None:
        self.settings, self.out, self.finder, self.store, self.executor = settings, out, finder, finder.store, executor

    @property
    def tokens(self) -> Tokens:
        parser, language = self.inputs.parser, self.inputs.language
        key = digest(reading.STAGE_VERSION, parser and counting.stage_of(parser), language.partition("-")[0])
        return Tokens(distinct_articles(self.index), key, language)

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


def find_inputs(settings: CorpusSettings, out: Location, finder: Finder) -> CorpusInputs:
    """Fetches what is needed, and refuses what can be seen to be wrong before any work is done."""
    check_target(out)
    return find_texts(settings, out, finder)


def find_texts(settings: CorpusSettings, out: Location, finder: Finder) -> CorpusInputs:
    """As `find_inputs`, for an `out` that need not be a corpus's folder."""
    catalog, left_out = finder.catalog, Counter[str]()
    resources, named = [], []
    wikis = [name for name in settings.sources if _is_wikipedia(name, finder)]
    for name in (name for name in settings.sources if name not in wikis):
        resource, files = _source(name, finder)
        if _resolved(out).is_relative_to(_resolved(resource.path)):
            raise IcdsError(
                f"The output folder {place_name(out)} lies inside the corpus {resource.name}. Choose another."
            )
        resources.append(resource)
        named += pieces_of(files, settings.format, settings.encoding, left_out)
    pieces = list({(piece.path.resolve(), piece.part): piece for piece in named}.values())
    if not (pieces or wikis):
        raise IcdsError(f"There are no corpus files in {', '.join(settings.sources)}.")
    language = _language(settings, catalog, pieces)
    needs_parser = wikis or any(piece.format != "conllu" for piece in pieces)
    parser = find_parser(settings.parser, language, finder).for_corpora() if needs_parser else None
    shards = [shard for name in dict.fromkeys(wikis) for shard in shards_of(catalog.get(name), language)]
    return CorpusInputs(resources, pieces, language, parser, left_out, shards)


def _is_wikipedia(name: str, finder: Finder) -> bool:
    """A user's own file or folder of that name goes first."""
    listed = finder.catalog.listed.get(name)
    return bool(listed and listed.entry.format == WIKIPEDIA and not finder.names_file(name))


def _read_shards(inputs: CorpusInputs, words: int | None, store: Store, executor: Executor) -> Iterator[pl.DataFrame]:
    """From the first, until they hold so many words. Each joins the `inputs`."""
    if inputs.shards and words is None:
        size = sum(shard.size for shard in inputs.shards) / 1e6
        log.warning(
            "With no --words, all of it is fetched: %s, %s MB.", plural(len(inputs.shards), "shard"), f"{size:,.0f}"
        )
    taken = 0
    for shard in inputs.shards:
        inputs.resources.append(resource := shard.fetch())
        inputs.pieces.extend(pieces := pieces_of(resource.path, "parquet", None, inputs.left_out))
        yield (index := read_corpus(pieces, store, executor, inputs.left_out))
        if (taken := taken + int(index["words"].sum())) >= (words or math.inf):
            return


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
    build.inputs = find_inputs(build.settings, build.out, build.finder)
    return build


def read(build: CorpusBuild) -> CorpusBuild:
    """Indexes the articles, and draws as many as were asked for."""
    inputs, settings = build.inputs, build.settings
    whole = read_corpus(inputs.pieces, build.store, build.executor, inputs.left_out)
    whole = pl.concat([whole, *_read_shards(inputs, settings.words, build.store, build.executor)])
    if not whole.height:
        raise IcdsError(f"There is no prose in {', '.join(settings.sources)}.")
    build.words_in_sources = size = int(whole["words"].sum())
    if settings.words and size < settings.words:
        log.warning("The corpus has only %s words, fewer than the %s asked for.", f"{size:,}", f"{settings.words:,}")
    build.index = whole if settings.words is None else sample(whole, settings.words, settings.seed)
    return build


def parse(build: CorpusBuild) -> CorpusBuild:
    if parser := build.inputs.parser:
        warn_of_no_version([parser.plugin] if parser.plugin else [])
        unparsed = build.index.filter(~pl.col("parsed"))
        parsed, build.newly_parsed = parse_articles(unparsed, parser, build.store, build.executor)
        build.index = pl.concat([parsed, build.index.filter("parsed")])
    return build


def count(build: CorpusBuild) -> CorpusBuild:
    left_out = build.inputs.left_out
    build.counts = count_corpus(build.tokens, build.settings.rules, build.store, build.executor, left_out)
    if left_out[UNKNOWN_LABELS] > (total := build.counts.size(COUNTS_FILE)[1]):
        raise IcdsError("Most of the corpus's labels are neither UD's nor those of spaCy's models. Use Stanza.")
    if not total:
        raise IcdsError("The corpus has no dependency between two nouns, verbs, adjectives or adverbs (by UD's tags).")
    return build


def write(build: CorpusBuild) -> CorpusBuild:
    """The counts do not wait for word2vec. Vectors of other counts go; the store still has them."""
    store, out = build.store, open_folder(build.out)
    build.vectors = word2vec.vectors_in(out, build.tokens, build.settings) if build.settings.word2vec else None
    stored, record = build.index["file"].unique().to_list(), _record(build)
    parses = pl.col("file").replace_strict(stored, list(map(without_home, store.each(store.address, stored))))
    packed = _packed(build, {name: record[name] for name in ("words", "language")})
    with transaction(out, LOCK_FILE) as changes:
        build.index.select("title", "article", "words", parses=parses).write_parquet(articles := changes.new_file())
        changes.replace(ARTICLES_FILE, articles)
        build.record = record | {"files": {ARTICLES_FILE: read_checksum(articles)}}
        _stage_files(build, changes, packed | {WORDS_FILE: build.counts.words_file})
    return build


def _packed(build: CorpusBuild, facts: dict[str, Any]) -> dict[str, Path]:
    """The large tables as the folder holds them, each from a job of its own."""
    store, key = build.store, digest(FORMAT_VERSION, [each.key for each in build.counts.windows.ranges], facts)
    pack = partial(_pack, build.counts, facts, store, key)
    job = Job("Packing the counts", pack, unit="tables", memory_bytes=counting.MEMORY_BYTES)
    build.executor.map(job, [name for name in _TABLES if not store.get(_PACKED, digest(key, name))])
    return {name: store.require(_PACKED, digest(key, name)).file(name) for name in _TABLES}


def _pack(counts: Merged, facts: dict[str, Any], store: Store, key: str, name: str) -> None:
    with store.put(_PACKED, digest(key, name)) as draft:
        write_parts(counts.parts(name), _TABLES[name], draft.folder / name, FORMAT_VERSION, facts)


def train(build: CorpusBuild) -> CorpusBuild:
    if build.settings.word2vec and (build.settings.retrain or not build.vectors):
        build.vectors = word2vec.dense_vectors(build.tokens, build.settings, build.store, build.executor)
        with transaction(out := open_folder(build.out), LOCK_FILE) as changes:
            if (
                json.loads(out.read(RECORD_FILE) or b"{}").get("files", {}).get(COUNTS_FILE)
                != build.record["files"][COUNTS_FILE]
            ):
                raise IcdsError(f"{place_name(build.out)} was changed while word2vec was trained. Run this again.")
            _stage_files(build, changes, {})
    return build


def _stage_files(build: CorpusBuild, changes: Changes, files: dict[str, Path]) -> None:
    """With the vectors. The record comes last and holds all checksums, so half a folder is never taken as whole."""
    vectors, checksums = build.vectors, dict(build.record["files"])
    changes.replace(VECTORS_FILE, None)
    for name, file in (files | ({VECTORS_FILE: vectors.file} if vectors else {})).items():
        changes.replace(name, copy := shutil.copyfile(file, changes.new_file()))
        checksums[name] = read_checksum(copy)
    build.record |= {
        "word2vec": vectors and word2vec.SETTINGS,
        "word2vec_key": vectors and vectors.key,
        "files": checksums,
    }
    (file := changes.new_file()).write_text(json.dumps(build.record, indent=2, ensure_ascii=False) + "\n", "utf-8")
    changes.replace(RECORD_FILE, file)


def _record(build: CorpusBuild) -> dict[str, Any]:
    inputs, index, parser = build.inputs, build.index, build.inputs.parser
    return {
        "format_version": FORMAT_VERSION,
        "language": inputs.language,
        "words": int(index["words"].sum()),
        "articles": index.height,
        "repeated_articles": index.height - index["article"].n_unique(),
        "words_in_sources": build.words_in_sources,
        **dict(zip(("triples", "dependencies"), build.counts.size(COUNTS_FILE), strict=True)),
        "events": build.counts.size(EVENTS_FILE)[1],
        "phrases": build.counts.windows.phrases,
        "left_out": dict((+inputs.left_out).most_common()),
        "formats": Counter(format for _, format in {(piece.path, piece.format) for piece in inputs.pieces}),
        "sources": [provenance_of(resource, build.finder.catalog) for resource in inputs.resources],
        "parser": parser and {"name": parser.name, "model": parser.model, "id": parser.id},
        "settings": build.settings.model_dump(include={"words", "seed", "rules", "format", "encoding"}),
        "packages": package_versions("icds", "mwparserfromhell", "spacy", "stanza", "polars", "gensim"),
    }

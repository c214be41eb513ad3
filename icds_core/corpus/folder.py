"""A corpus's settings and its files, as a folder or a table holds them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from icds_core.base import folders
from icds_core.base.errors import IcdsError, describe
from icds_core.base.executor import Paths
from icds_core.base.folders import Folder, LocalFolder, Location, place_name
from icds_core.base.settings import Settings, validate
from icds_core.base.store import checksum, digest
from icds_core.base.tables import VERSION_KEY, Row, binary_format, in_nfc, read_table
from icds_core.catalog.entries import Language
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec

CorpusFormat = Literal["mediawiki", "wikiextractor", "jsonl", "parquet", "conllu", "text", "wrapped"]

# `obl:*` is `obl` with any preposition, each a relation of its own.
RELATIONS = tuple("nsubj obj iobj amod compound advmod conj appos xcomp nmod:poss obl:* nmod:*".split())
OTHER_RELATIONS = ("acl", "advcl", "ccomp", "csubj", "flat", "nmod", "obl", "parataxis")
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


def _as_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"(\d+|\d+\.\d+(?=[kmbg])|\d{1,3}(?:[,_]\d{3})+)([kmbg]?)", value.strip().lower())):
        raise ValueError(f"'{value}' is not a number of words, such as 500000, 4M or 2.5B.")
    return round(float(re.sub("[,_]", "", found[1])) * _MULTIPLES[found[2]])


def _known_relations(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in (*RELATIONS, *OTHER_RELATIONS)]:
        raise ValueError(f"'{unknown[0]}' is not one of {', '.join((*RELATIONS, *OTHER_RELATIONS))}.")
    return tuple(sorted(set(names)))


class CountingRules(Settings):
    relations: Annotated[tuple[str, ...], AfterValidator(_known_relations)] = tuple(sorted(RELATIONS))
    alphabetic: bool = True  # count only lemmas that are all letters
    window: Annotated[int, Field(ge=1, le=20)] = 5  # how many words on each side are a word's contexts


class CorpusSettings(Settings):
    sources: tuple[str, ...]  # catalog names, files and folders
    format: CorpusFormat | None = None
    encoding: str | None = None
    language: Language | None = None
    parser: ParserSpec = ParserSpec(name="stanza")
    words: Annotated[Annotated[int, Field(gt=0)] | None, BeforeValidator(_as_number)] = None
    seed: int = 0
    rules: CountingRules = CountingRules()
    word2vec: bool = True
    retrain: bool = False


FORMAT_VERSION = 2
_VERSIONS = (1, 2)  # the second adds files to the first
TRIPLE = ("head", "head_pos", "relation", "dependent", "dependent_pos")
COUNTS = pl.Schema(dict.fromkeys(TRIPLE, pl.String) | {"count": pl.Int64})
LEXICAL = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
ROWS_PER_BATCH = 2_000_000
_RAW = ("dobj", "pobj", "nsubjpass", "nsubj:pass", "agent", "obl:agent")  # relations, as a parser gives them


def _parquet_files(path: Path) -> list[Path]:
    """The file, or a folder's Parquet files; none for a table in another format."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*.parquet") if not file.name.startswith((".", "_")))
    return [path] if binary_format(path) == "parquet" else []


def _read_facts(path: Path) -> dict[str, str]:
    """Refuses what does not have the columns of counts. Gives the notes of a file that the corpus flow wrote."""
    files, notes = _parquet_files(path), {}
    for file in files:
        with _faults_named(file), file.open("rb") as stream:
            notes = pl.read_parquet_metadata(stream)
            _columns(file, list(pl.scan_parquet(file, glob=False).collect_schema()))
        if (version := notes.get(VERSION_KEY, "1")) not in map(str, _VERSIONS):
            raise IcdsError(f"{file} has format version {version}; this release reads up to {FORMAT_VERSION}.")
    if not files and (path.is_dir() or not _has_header(path)):
        raise IcdsError(
            f"{path} holds no counts, which are a table with the columns {', '.join(COUNTS)}. "
            "If it is a corpus's text, count it first with `icds corpus build`, and name the folder that this writes."
        )
    return {name.removeprefix("icds_"): value for name, value in notes.items()} if len(files) == 1 else {}


def _has_header(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(4_096)
    return start.startswith(b"PK") or re.search(rb"(?i)head.?pos", start.replace(b"\0", b"")) is not None


@contextmanager
def _faults_named(file: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (pl.exceptions.PolarsError, ArrowException) as error:
        raise IcdsError(f"{file} cannot be read as counts: {describe(error)}") from error


def _columns(file: Path, names: list[str]) -> list[str]:
    """Those of `COUNTS`, as the file spells them."""
    return [names[place] for place in map(Row(file, 0, names).place_of, COUNTS)]


def batches_of(path: Path) -> Iterator[pl.DataFrame]:
    """Checked rows, with lemmas in lower case. A triple may stand in several rows."""
    from pyarrow import parquet

    if not (files := _parquet_files(path)):
        table = read_table(path)
        rows = table[next((at for at, row in enumerate(table.rows) if "headpos" in row.names), 0) :].select(*COUNTS)
        yield _check_counts(rows.drop("line"), f"{path}, line", rows["line"].to_list())
    for file in files:
        with _faults_named(file), parquet.ParquetFile(file, pre_buffer=False) as reader:
            names, first = _columns(file, reader.schema_arrow.names), 1
            for batch in reader.iter_batches(ROWS_PER_BATCH, columns=names):
                rows = pl.DataFrame(batch.select(names).rename_columns(list(COUNTS)))
                yield _check_counts(rows, f"{file}, row", range(first, first := first + rows.height))


def _check_counts(rows: pl.DataFrame, where: str, numbers: Sequence[int]) -> pl.DataFrame:
    rows = rows.with_columns(pl.col(TRIPLE).cast(pl.String), pl.col("count").cast(pl.Float64, strict=False))
    count, relation = pl.col("count"), pl.col("relation").str.to_lowercase()
    is_whole = (count.is_between(0, 2**53) & (count % 1 == 0)).fill_null(False)
    for cause, faulty in {
        "a word, tag or relation is missing": pl.any_horizontal(pl.col(TRIPLE).fill_null("") == ""),
        "the count is not a whole number of 0 or more": ~is_whole,
        "the relation is not normalised (`obj` for dobj and passive subjects, `obl:in`)": relation.is_in(_RAW),
    }.items():
        if len(found := rows.select(faulty.arg_true()).to_series()):
            raise IcdsError(f"{where} {numbers[found[0]]}: {cause}.")
    return rows.with_columns(
        *(in_nfc(rows[side]).str.to_lowercase() for side in ("head", "dependent")),
        pl.col("head_pos", "dependent_pos").str.to_uppercase(),
        relation,
        count.cast(pl.Int64),
    )


COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE = "counts.parquet", "word2vec.bin", "articles.parquet"
WORDS_FILE, LEMMAS_FILE = "words.parquet", "lemmas.parquet"
EVENTS_FILE, WINDOWS_FILE, PHRASES_FILE = "events.parquet", "windows.parquet", "phrases.parquet"
PARTS = (EVENTS_FILE, LEMMAS_FILE, WINDOWS_FILE, PHRASES_FILE)  # that format 1 lacks
RECORD_FILE, LOCK_FILE = "corpus.json", ".corpus.lock"


def _is_built(folder: Folder) -> bool:
    """By the corpus flow, which may have been stopped before it wrote the record."""
    if folder.read(LOCK_FILE) is not None:
        return True
    return re.match(rb'\{\s*"format_version"', folder.read(RECORD_FILE) or b"") is not None


def read_record(folder: Folder) -> dict[str, Any]:
    """One that is missing or unsound lists no `files`."""
    with suppress(ValueError, KeyError, TypeError):
        record = json.loads(folder.read(RECORD_FILE) or b"")
        return {**record, "format_version": record["format_version"], "files": dict(record["files"])}
    return {"files": {}}


def check_target(out: Location) -> None:
    """Before hours of parsing: the folder can be written, and nothing of the user's would be replaced."""
    folder, ours = folders.open_folder(out), (COUNTS_FILE, WORDS_FILE, *PARTS, VECTORS_FILE, ARTICLES_FILE, RECORD_FILE)
    folders.require_writable(folder, f"The output folder {place_name(out)}")
    folders.settle(folder, LOCK_FILE)
    listed = [each.name for each in folder.files()] if folders.address_of(out) else None
    files = read_record(folder)["files"]
    for name in (name for name in ours if (folder.local(name).exists() if listed is None else name in listed)):
        # Older records give no checksum for the articles.
        is_unlisted = name not in files and name in (RECORD_FILE, ARTICLES_FILE) and files and _is_built(folder)
        if not (is_unlisted or (name in files and checksum(folder.local(name)) == files[name])):
            raise IcdsError(
                f"{place_name(out)}/{name} was not made by `icds corpus build`, or was changed since, and would be "
                "replaced. Choose another --out, or remove it."
            )


def earlier_vectors(out: Folder, key: str) -> Path | None:
    """The word2vec vectors of an earlier build, if they were trained on the same lemmas in the same way."""
    with suppress(KeyError, FileNotFoundError):
        record = read_record(out)
        if record["word2vec_key"] == key and checksum(file := out.local(VECTORS_FILE)) == record["files"][VECTORS_FILE]:
            return file
    return None


@dataclass(frozen=True)
class Corpus:
    """Dependency counts, with what is known of the text that they come from."""

    name: str
    counts: Resource
    words: int | None
    language: str | None
    vectors: Resource | str | None  # its own word2vec, or the name of a table that stands in
    parts: Mapping[str, Resource] = field(default_factory=dict, hash=False)  # all of PARTS, or none

    @cached_property
    def id(self) -> str:
        """Of all its counts."""
        return digest(self.counts.checksum, [each.checksum for each in self.parts.values()])[:16]

    @property
    def files(self) -> list[Paths]:
        return [(each.path,) for each in self.parts.values()]

    @property
    def sources(self) -> dict[str, str]:
        """The version behind its name. The same dependencies may have been counted with another window."""
        return {f"corpus {self.name}": self.id if self.parts else self.counts.checksum[:16]}

    @property
    def described(self) -> dict[str, Any]:
        """As the result tables record it."""
        return {"corpus": self.name, "corpus_words": self.words}


def find_corpus(name: str, finder: Finder) -> Corpus:
    """A folder that the corpus flow wrote, a file or folder of counts made elsewhere, or a catalog entry."""
    listed = finder.catalog.listed.get(name)
    if listed and listed.entry.kind == "corpus":
        raise IcdsError(
            f"'{name}' is a corpus's text. Count it with `icds corpus build {name} --out DIR`, and name that folder."
        )
    if not (listed or finder.names_file(name) or name in (finder.saved or ())):
        finder.catalog.get(name, "counts", hint=f"There is no folder {finder.path(name).absolute()} either.")
    resource = finder.find(name, "counts")
    is_built = _is_built(LocalFolder(resource.path))
    files = _built_files(resource, COUNTS_FILE, VECTORS_FILE, *PARTS) if is_built else {COUNTS_FILE: resource}
    counts, vectors = files[COUNTS_FILE], files.get(VECTORS_FILE)
    # It is not the user's own path, so it is never unpickled.
    vectors = vectors and replace(vectors, name=f"{resource.name}/{VECTORS_FILE}", origin=f"in {resource.origin}")
    facts = {} if resource.is_pending else _read_facts(counts.path)
    declared = validate(_EntryOptions, listed.entry.options if listed else {}, f"Catalog entry '{name}'")
    words = int(facts["words"]) if "words" in facts else declared.words
    language = facts.get("language") or (listed.entry.language if listed else None)
    parts = {name: files[name] for name in PARTS} if files.keys() >= set(PARTS) else {}
    return Corpus(resource.name, counts, words, language, vectors or declared.vectors, parts)


class _EntryOptions(Settings):
    words: PositiveInt | None = None
    vectors: str | None = None


def word_counts_in(resource: Resource) -> Resource:
    """The word counts of a folder that the corpus flow wrote. A file stands for itself."""
    return _built_files(resource, WORDS_FILE)[WORDS_FILE] if resource.path.is_dir() else resource


def _built_files(folder: Resource, needed: str, *optional: str) -> dict[str, Resource]:
    again = "Remove the folder and run `icds corpus build` again; it reuses finished work."
    record = read_record(LocalFolder(folder.path))
    if "format_version" not in record:
        raise IcdsError(f"{folder.path} has no sound {RECORD_FILE}. {again}")
    if (version := record["format_version"]) not in _VERSIONS:
        raise IcdsError(f"{folder.path} has format version {version}; this release reads up to {FORMAT_VERSION}.")
    files, found = record["files"], {}
    for name in (needed, *files.keys() & optional):
        file = folder.path / name
        if not file.exists() or checksum(file) != files.get(name):
            raise IcdsError(f"{file} is missing, or is not the file that {RECORD_FILE} describes. {again}")
        found[name] = replace(folder, path=file, checksum=files[name])
    return found

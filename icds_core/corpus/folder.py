"""The folder that the corpus flow writes, and the other things that may stand for a counted corpus."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import PositiveInt

from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.corpus.counts_file import FORMAT_VERSION, checked_facts
from icds_core.errors import IcdsError
from icds_core.hashing import checksum
from icds_core.settings import Settings, validated

COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE = "counts.parquet", "word2vec.bin", "articles.parquet"
RECORD_FILE, LOCK_FILE = "corpus.json", ".corpus.lock"


def _is_built(folder: Path) -> bool:
    """By the corpus flow, which may have been stopped before it wrote the record."""
    if (folder / LOCK_FILE).exists() or not (folder / RECORD_FILE).is_file():
        return (folder / LOCK_FILE).exists()
    with (folder / RECORD_FILE).open("rb") as stream:
        return re.match(rb'\{\s*"format_version"', stream.read(64)) is not None


def check_target(out: Path) -> None:
    """Before hours of parsing: the folder can be written, and nothing of the user's would be replaced."""
    existing = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise IcdsError(f"The output folder {out} cannot be written: {existing} is a file, or is read-only.")
    for name in (COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE, RECORD_FILE):
        if (out / name).exists() and not _is_built(out):
            raise IcdsError(
                f"{out / name} was not made by `icds corpus build`, and would be replaced. Choose another --out."
            )


@dataclass(frozen=True)
class Corpus:
    """Dependency counts, with what is known of the text that they come from."""

    name: str
    counts: Resource
    words: int | None
    language: str | None
    vectors: Resource | str | None  # its own word2vec, or the name of a table that stands in


def find_corpus(name: str, base: Path, fetcher: Fetcher, *, patient: bool = True) -> Corpus:
    """A folder that the corpus flow wrote, a file or folder of counts made elsewhere, or a catalog entry."""
    listed = fetcher.catalog.listed.get(name)
    if listed and listed.entry.kind == "corpus":
        raise IcdsError(
            f"'{name}' is a corpus's text. Count it with `icds corpus build {name} --out DIR`, and name that folder."
        )
    resource = fetcher.find(name, base, "counts", patient=patient)
    counts, vectors = _built_files(resource) if _is_built(resource.path) else (resource, None)
    facts = checked_facts(counts.path)
    declared = validated(_EntryOptions, listed.entry.options if listed else {}, f"Catalog entry '{name}'")
    words = int(facts["words"]) if "words" in facts else declared.words
    language = facts.get("language") or (listed.entry.language if listed else None)
    return Corpus(resource.name, counts, words, language, vectors or declared.vectors)


class _EntryOptions(Settings):
    words: PositiveInt | None = None
    vectors: str | None = None


def _built_files(folder: Resource) -> tuple[Resource, Resource | None]:
    again = "Run `icds corpus build` again; it reuses finished work."
    try:
        record = json.loads((folder.path / RECORD_FILE).read_text("utf-8"))
        version, files = record["format_version"], dict(record["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise IcdsError(f"{folder.path} has no sound {RECORD_FILE}. {again}") from None
    if version != FORMAT_VERSION:
        raise IcdsError(f"{folder.path} has format version {version}; this release reads {FORMAT_VERSION}.")
    found = {}
    for name in (COUNTS_FILE, *files.keys() & {VECTORS_FILE}):
        file = folder.path / name
        if not file.exists() or checksum(file) != files.get(name):
            raise IcdsError(f"{file} is missing, or is not the file that {RECORD_FILE} describes. {again}")
        found[name] = replace(folder, path=file, checksum=files[name])
    vectors = found.get(VECTORS_FILE)
    return found[COUNTS_FILE], vectors and replace(vectors, name=f"{folder.name}/{VECTORS_FILE}")

"""The folder that the corpus flow writes, and the other things that may stand for a counted corpus."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import PositiveInt

from icds_core.base.errors import IcdsError
from icds_core.base.settings import Settings, validated
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.corpus.counts_file import FORMAT_VERSION, checked_facts
from icds_core.io.addresses import Location, address_of, place_name
from icds_core.io.checksums import checksum
from icds_core.io.folders import Folder, LocalFolder, open_folder
from icds_core.io.transactions import require_writable, settle

COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE = "counts.parquet", "word2vec.bin", "articles.parquet"
WORDS_FILE = "words.parquet"
RECORD_FILE, LOCK_FILE = "corpus.json", ".corpus.lock"


def _is_built(folder: Folder) -> bool:
    """By the corpus flow, which may have been stopped before it wrote the record."""
    if folder.read(LOCK_FILE) is not None:
        return True
    return re.match(rb'\{\s*"format_version"', folder.read(RECORD_FILE) or b"") is not None


def check_target(out: Location) -> None:
    """Before hours of parsing: the folder can be written, and nothing of the user's would be replaced."""
    folder, ours = open_folder(out), (COUNTS_FILE, WORDS_FILE, VECTORS_FILE, ARTICLES_FILE, RECORD_FILE)
    require_writable(folder, f"The output folder {place_name(out)}")
    settle(folder, LOCK_FILE)
    present = (
        [each.name for each in folder.files()] if address_of(out) else [n for n in ours if folder.local(n).exists()]
    )
    for name in (name for name in ours if name in present):
        if not _is_as_built(folder, name):
            raise IcdsError(
                f"{place_name(out)}/{name} was not made by `icds corpus build`, or was changed since, and would be "
                "replaced. Choose another --out, or remove it."
            )


def _is_as_built(folder: Folder, name: str) -> bool:
    try:
        files = dict(json.loads(folder.read(RECORD_FILE) or b"")["files"])
    except (ValueError, KeyError, TypeError):
        return False
    if name in files:
        return bool(checksum(folder.local(name)) == files[name])
    return _is_built(folder) and name in (RECORD_FILE, ARTICLES_FILE)  # older records give no checksum for the latter


def earlier_vectors(out: Folder, key: str) -> Path | None:
    """The word2vec vectors of an earlier build, if they were trained on the same lemmas in the same way."""
    with suppress(ValueError, KeyError, TypeError, FileNotFoundError):
        record = json.loads(out.read(RECORD_FILE) or b"")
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


def find_corpus(name: str, finder: Finder) -> Corpus:
    """A folder that the corpus flow wrote, a file or folder of counts made elsewhere, or a catalog entry."""
    listed = finder.catalog.listed.get(name)
    if listed and listed.entry.kind == "corpus":
        raise IcdsError(
            f"'{name}' is a corpus's text. Count it with `icds corpus build {name} --out DIR`, and name that folder."
        )
    resource = finder.find(name, "counts")
    counts, vectors = _counts_and_vectors(resource) if _is_built(LocalFolder(resource.path)) else (resource, None)
    facts = {} if resource.is_pending else checked_facts(counts.path)
    declared = validated(_EntryOptions, listed.entry.options if listed else {}, f"Catalog entry '{name}'")
    words = int(facts["words"]) if "words" in facts else declared.words
    language = facts.get("language") or (listed.entry.language if listed else None)
    return Corpus(resource.name, counts, words, language, vectors or declared.vectors)


class _EntryOptions(Settings):
    words: PositiveInt | None = None
    vectors: str | None = None


def word_counts_in(resource: Resource) -> Resource:
    """The word counts of a folder that the corpus flow wrote. A file stands for itself."""
    return _built_files(resource, WORDS_FILE)[WORDS_FILE] if resource.path.is_dir() else resource


def _counts_and_vectors(folder: Resource) -> tuple[Resource, Resource | None]:
    found = _built_files(folder, COUNTS_FILE, VECTORS_FILE)
    vectors, origin = found.get(VECTORS_FILE), f"in {folder.origin}"  # not the user's own path, so never unpickled
    return found[COUNTS_FILE], vectors and replace(vectors, name=f"{folder.name}/{VECTORS_FILE}", origin=origin)


def _built_files(folder: Resource, needed: str, *optional: str) -> dict[str, Resource]:
    again = "Remove the folder and run `icds corpus build` again; it reuses finished work."
    try:
        record = json.loads((folder.path / RECORD_FILE).read_text("utf-8"))
        version, files = record["format_version"], dict(record["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise IcdsError(f"{folder.path} has no sound {RECORD_FILE}. {again}") from None
    if version != FORMAT_VERSION:
        raise IcdsError(f"{folder.path} has format version {version}; this release reads {FORMAT_VERSION}.")
    found = {}
    for name in (needed, *files.keys() & optional):
        file = folder.path / name
        if not file.exists() or checksum(file) != files.get(name):
            raise IcdsError(f"{file} is missing, or is not the file that {RECORD_FILE} describes. {again}")
        found[name] = replace(folder, path=file, checksum=files[name])
    return found

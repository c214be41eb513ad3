"""Unlabelled text, on which transforms and TF-IDF are fitted. It travels to the workers through the store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.corpus.streams import is_compressed
from icds_core.datasets.loading import DatasetSource, find_dataset
from icds_core.errors import IcdsError, NotFetchedError
from icds_core.hashing import digest
from icds_core.paths import anchored, looks_like_path
from icds_core.store import Store
from icds_core.syntax import tokeniser
from icds_core.syntax.parsers import rules_for
from icds_core.syntax.sentences import Sentence, parse_table
from icds_core.textfiles import read_lines, require_file

STAGE = "texts"
DEFAULT_TEXT = "lee-news"
LARGEST_FILE_BYTES = 2**26
_PAIR_FILES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods")
_NOT_PROSE = re.compile(r'<mediawiki|<doc |\{"|\d+(\t[^\t]*){9}$')
_FILE = "sentences.parquet"


@dataclass(frozen=True)
class Texts:
    id: str  # a hash of the content and of its language
    name: str = field(compare=False)
    resources: tuple[Resource, ...] = field(default=(), compare=False)
    to_download: str | None = field(default=None, compare=False)

    def sentences(self, store: Store) -> pl.DataFrame:
        """Each one's `text`, its words as a `sequence`, and the `whole` text that it is part of."""
        return pl.read_parquet(store.require(STAGE, self.id).file(_FILE), glob=False)


def find_texts(name: str, language: str, base: Path, fetcher: Fetcher, store: Store, *, patient: bool) -> Texts:
    """A dataset, of which only the texts are read, or a plain file with a text on each line."""
    listed = fetcher.catalog.listed.get(name)
    declared = listed.entry.language if listed else None
    if declared and declared.partition("-")[0] != language.partition("-")[0]:
        raise IcdsError(f"'{name}' is in {declared}, but the pairs are in {language}. Name a text of your own.")
    is_file = not listed and (looks_like_path(name) or anchored(name, base).exists())
    if name.lower().endswith(_PAIR_FILES) if is_file else listed and listed.entry.kind == "dataset":
        return texts_of(find_dataset(name, {}, base, fetcher, store, patient=patient), language)
    try:
        resource = fetcher.find(name, base, "corpus", "dataset", patient=patient)
    except NotFetchedError as pending:
        return Texts(digest(name), name, to_download=str(pending))
    if require_file(resource.path).stat().st_size > LARGEST_FILE_BYTES:
        raise IcdsError(f"{resource.name} is too large to fit on. Give a sample of {LARGEST_FILE_BYTES >> 20} MiB.")
    texts = Texts(digest(tokeniser.NAME, language, resource.checksum)[:16], resource.name, (resource,))
    if store.get(STAGE, texts.id) is None:
        _store(texts, _plain_lines(resource), language, store)
    return texts


def _plain_lines(resource: Resource) -> list[str]:
    """A corpus's markup or columns would be fitted on as if they were words."""
    if is_compressed(resource.path):
        raise IcdsError(f"{resource.name} is compressed. Fitting needs a plain file, with a text on each line.")
    lines = read_lines(resource.path)
    if any(_NOT_PROSE.match(line) for line in lines[:20]):
        raise IcdsError(f"{resource.name} has markup or columns. Fitting needs a plain file, with a text on each line.")
    return lines


def texts_of(dataset: DatasetSource, language: str) -> Texts:
    if dataset.to_download:
        return Texts(digest(dataset.name), dataset.name, to_download=dataset.to_download[0])
    lines = dataset.data.bare_texts.unique(maintain_order=True).to_list()
    texts = Texts(digest(tokeniser.NAME, language, lines)[:16], dataset.name, tuple(dataset.resources))
    if dataset.store.get(STAGE, texts.id) is None:
        _store(texts, lines, language, dataset.store)
    return texts


def _store(texts: Texts, lines: Sequence[str], language: str, store: Store) -> None:
    rules = rules_for(language)
    if not rules.structures:
        raise IcdsError(f"{texts.name} cannot be fitted on: {rules.name} finds no words in a language without spaces.")
    wholes, parts, sentences = [], [], []
    for line, own in zip(lines, rules.open().parse(lines), strict=True):
        for sentence in own:
            start, spans = sentence.spans[0][0], sentence.spans
            wholes.append(line.strip())
            parts.append(line[start : spans[-1][1]])
            sentences.append([Sentence(sentence.words, [(first - start, end - start) for first, end in spans])])
    if not sentences:
        raise IcdsError(f"{texts.name} has no text to fit on.")
    table = parse_table(parts, sentences, ["sequence"]).select("text", "sequence", whole=pl.Series(wholes))
    with store.put(STAGE, texts.id) as draft:
        table.write_parquet(draft.folder / _FILE)

"""Finding text to fit on, in a dataset or a plain file."""

import re

from icds_core.base.errors import IcdsError
from icds_core.base.files import is_compressed, read_lines, require_file
from icds_core.base.hashing import digest
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.loading import DatasetSource, find_dataset
from icds_core.syntax import tokeniser
from icds_core.syntax.texts import Texts

LARGEST_FILE_BYTES = 2**26
_PAIR_FILES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods")
_NOT_PROSE = re.compile(r'<mediawiki|<doc |\{"|\d+(\t[^\t]*){9}$')


def find_texts(name: str, language: str, finder: Finder) -> Texts:
    """A dataset, of which only the texts are read, or a plain file with a text on each line."""
    listed, store = finder.catalog.listed.get(name), finder.store
    declared = listed.entry.language if listed else None
    if declared and declared.partition("-")[0] != language.partition("-")[0]:
        raise IcdsError(f"'{name}' is in {declared}, but the pairs are in {language}. Name a text of your own.")
    is_file = finder.names_file(name) and not (listed and finder.path(name).is_dir())
    if name.lower().endswith(_PAIR_FILES) if is_file else listed and listed.entry.kind == "dataset":
        (dataset := find_dataset(name, {}, finder)).read_if_allowed(finder)
        return texts_of(dataset, language)
    resource = finder.find(name, "corpus", "dataset")
    if resource.is_pending:
        return Texts(resource.checksum, name)
    if require_file(resource.path).stat().st_size > LARGEST_FILE_BYTES:
        raise IcdsError(f"{resource.name} is too large to fit on. Give a sample of {LARGEST_FILE_BYTES >> 20} MiB.")
    texts = Texts(digest(tokeniser.NAME, language, resource.checksum)[:16], resource.name, (resource,))
    if not texts.is_in(store):
        texts.save(_plain_lines(resource), language, store)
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
    if not dataset.is_read:
        return Texts(dataset.key, dataset.name)
    lines = dataset.data.bare_texts.unique(maintain_order=True).to_list()
    texts = Texts(digest(tokeniser.NAME, language, lines)[:16], dataset.name, tuple(dataset.resources))
    if not texts.is_in(dataset.store):
        texts.save(lines, language, dataset.store)
    return texts

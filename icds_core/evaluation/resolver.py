"""Turning the names in a suite into datasets and texts to fit on, beside the parts of its systems."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.base.files import is_compressed, read_lines, require_file
from icds_core.base.progress import log
from icds_core.base.store import digest
from icds_core.catalog.entries import MANY_LANGUAGES
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.formats import DatasetSpec
from icds_core.datasets.loading import DatasetSource, find_dataset, find_specified
from icds_core.datasets.ratings import require_roles_of
from icds_core.embedders.registry import EmbedderSpec
from icds_core.evaluation.suite import language_of
from icds_core.stats.summary import task_of
from icds_core.syntax import tokeniser
from icds_core.syntax.texts import FIT, Texts
from icds_core.systems.resolver import SystemResolver
from icds_core.transforms.base import SCORED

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


@dataclass
class Resolver(SystemResolver):
    base: Path | None = None  # the suite's folder
    embedders: Sequence[EmbedderSpec] = ()  # the suite's, which may tell the language of a dataset that names none
    taken_for_english: set[str] = field(default_factory=set)  # such datasets, by name

    texts = staticmethod(find_texts)

    @property
    def datasets(self) -> list[DatasetSource]:
        return [each for each in self._by_name.values() if isinstance(each, DatasetSource)]

    def dataset(self, spec: DatasetSpec) -> DatasetSource | None:
        def find(finder: Finder) -> DatasetSource:
            return self._taken(find_specified(spec, finder), spec.language or self.language, finder)

        return self._once("dataset", spec, "", find)

    def _taken(self, source: DatasetSource, language: str | None, finder: Finder) -> DatasetSource:
        """The one that stands for its name in this run."""
        if source.averaged:
            source.lists["of"] = [self._taken(part, part.language or language, finder) for part in source.averaged]
            languages = {part.language for part in source.averaged}
            source.language = languages.pop() if len(languages) == 1 else MANY_LANGUAGES
        source.take_language(language)
        if not source.language:
            source.language = language_of(self.embedders, finder.catalog)
            self.taken_for_english |= {source.name} if source.language == "en" else set()
            taken = "English" if source.language == "en" else f"in {source.language}, the embedder's language"
            log.warning("%s: no `language` is set, so its texts are taken to be %s.", source.name, taken)
        earlier: DatasetSource = self._by_name.setdefault(f"dataset {source.name}", source)
        if (earlier.key, earlier.language) != (source.key, source.language):
            raise IcdsError(f"Two different datasets are both called '{source.name}'. Give one a `label`.")
        if source.metric and source.metric != (earlier.metric or source.metric):
            raise IcdsError(f"The dataset '{source.name}' is named with two main metrics. Give one a `label`.")
        earlier.metric = earlier.metric or source.metric
        if not earlier.is_read:
            earlier.read_if_allowed(finder)
        if earlier.is_read and earlier.facts.task == FIT:
            details = earlier.data.items["details"].unique()
            require_roles_of(earlier.language, (json.loads(each)["relations"] for each in details))
        if earlier.averaged and earlier.is_read:
            earlier.metric = earlier.metric or _shared_metric(earlier)
        return earlier

    def known_as(self, name: str, dataset: DatasetSource) -> DatasetSource:
        """A file's name depends on the working folder, which may be another than that of its run."""
        self._by_name[f"dataset {name}"] = dataset
        return dataset

    def scored_texts(self, name: str, language: str) -> Texts:
        if (dataset := self._by_name.get(f"dataset {name}")) is None:
            raise IcdsError(f"`fit_on: {SCORED}` needs a dataset that is being scored.")
        return texts_of(dataset, language)

    def scored_phrases(self, name: str) -> tuple[str, ...]:
        dataset = self._by_name.get(f"dataset {name}")
        return dataset.data.derived(_phrases_of) if dataset and dataset.is_read else ()


def _phrases_of(dataset: Dataset) -> tuple[str, ...]:
    whole = dataset.texts if dataset.roles is not None else dataset.items["text_a"] + " " + dataset.items["text_b"]
    return tuple(sorted(set(whole)))


def _shared_metric(mean: DatasetSource) -> str:
    mains = {part.name: part.metric or task_of(part.data).metrics(pooled=True)[0].name for part in mean.averaged}
    if len(set(mains.values())) > 1:
        each = ", ".join(f"{metric} on {name}" for name, metric in mains.items())
        raise IcdsError(f"{mean.name} needs a `metric`, since its datasets' main ones differ: {each}.")
    return next(iter(mains.values()))

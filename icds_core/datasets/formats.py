"""The dataset formats that a catalog entry can name: their options, inputs and readers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt

from icds_core.base.executor import located
from icds_core.base.settings import Named, Settings, as_list
from icds_core.base.store import Store
from icds_core.catalog.entries import Catalog, EntryKind, Language
from icds_core.catalog.fetch import Resource
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, read_wordlist, unquoted
from icds_core.datasets.benchmarks import (
    SemEvalOptions,
    read_balanced_word2def,
    read_comparisons,
    read_cosimlex,
    read_released_pairs,
    read_released_word2def,
    read_relpron,
    read_semeval,
    read_sts3k,
)
from icds_core.datasets.dataset import Dataset, as_mean, unseen_pairs
from icds_core.datasets.definitions import WordNet, build_def2def, build_word2def
from icds_core.datasets.minimal_pairs import build_minimal_pairs
from icds_core.datasets.pairs import PairOptions, read_ml2010, read_pairs
from icds_core.syntax.phrases import TARGET
from icds_core.vectors.table import open_table


class DatasetSpec(Named):
    model_config = ConfigDict(extra="allow")  # the format's options, which it checks itself

    name: str
    label: str | None = None
    optional: bool = False
    language: Language | None = None
    metric: str | None = None  # its main one


@dataclass(frozen=True)
class DatasetInputs:
    """What a reader gets: the entry's own file under `file`, and what each of its input options names."""

    files: Mapping[str, Resource]
    datasets: Mapping[str, Dataset]
    catalog: Catalog
    store: Store
    lists: Mapping[str, Mapping[str, Dataset]]  # for each option that lists datasets, those by their names

    def path(self, role: str) -> Path:
        return located(self.files[role].path)

    @property
    def paths(self) -> dict[str, Path]:
        return {role: self.path(role) for role in self.files}

    def words(self, role: str) -> frozenset[str]:
        """An English word list, or the words of a table of vectors."""
        resource = self.files[role]
        if resource.name in self.catalog.names("embedder"):
            return frozenset(open_table(resource, self.store).words())
        return frozenset(map(unquoted, read_wordlist(resource, self.catalog, "en")))


@dataclass(frozen=True)
class DatasetFormat:
    options: type[Settings]
    read: Callable[[DatasetInputs, Any], Dataset]
    inputs: Mapping[str, tuple[EntryKind, ...]]  # the options that name a catalog entry or a path
    has_file: bool = True
    has_files: bool = False  # its entry lists several
    lists: tuple[str, ...] = ()  # the options that list datasets
    built: bool = False  # by `icds data build`, in English
    has_trees: bool = False
    has_groups: bool = False
    has_roles: bool = False  # a file of `pairs` may turn out to have them too
    has_labels: bool = False  # its trees have lemmas, tags and relations
    readouts: tuple[str, ...] | None = None  # where only these make sense; the first is the default


class ReleasedOptions(Settings):
    texts: str


class Def2DefOptions(Settings):
    pairs: str
    wordnet: str = "wordnet"
    use_pos: bool = False


class Word2DefOptions(Def2DefOptions):
    vocabulary: str = "wordfreq-en"
    stopwords: str = DEFAULT_STOPWORDS
    pool_size: PositiveInt = 30_000
    negatives: PositiveInt = 100
    seed: int = Field(30, ge=0, lt=2**32)
    exclude: str | None = None  # a set of word pairs, whose words take no part


class MeanOptions(Settings):
    of: Annotated[tuple[DatasetSpec, ...], BeforeValidator(as_list)]
    fisher: bool = False  # through Fisher's z


class UnseenOptions(Settings):
    of: Annotated[tuple[DatasetSpec, ...], BeforeValidator(as_list)]
    without: Annotated[tuple[DatasetSpec, ...], BeforeValidator(as_list)]


def _mean(inputs: DatasetInputs, options: MeanOptions) -> Dataset:
    return as_mean(inputs.lists["of"], "fisher" if options.fisher else "plain")


def _unseen(inputs: DatasetInputs, _: UnseenOptions) -> Dataset:
    return unseen_pairs(inputs.lists["of"], list(inputs.lists["without"].values()))


def _pairs(inputs: DatasetInputs, options: PairOptions) -> Dataset:
    return read_pairs(inputs.path("file"), options, inputs.path("gold_file") if options.gold_file else None)


@lru_cache(maxsize=1)
def _wordnet(folder: Path, checksum: str) -> WordNet:
    return WordNet(folder)


def _def2def(inputs: DatasetInputs, options: Def2DefOptions) -> Dataset:
    return build_def2def(
        inputs.datasets["pairs"],
        _wordnet(inputs.path("wordnet"), inputs.files["wordnet"].checksum),
        use_pos=options.use_pos,
    )


def _word2def(inputs: DatasetInputs, options: Word2DefOptions) -> Dataset:
    return build_word2def(
        inputs.datasets["pairs"],
        _wordnet(inputs.path("wordnet"), inputs.files["wordnet"].checksum),
        inputs.words("vocabulary"),
        inputs.words("stopwords"),
        **options.model_dump(include={"pool_size", "negatives", "seed", "use_pos"}),
        excluded=inputs.datasets["exclude"].texts if options.exclude else (),
    )


MEAN = "mean"
_of_files = partial(DatasetFormat, inputs={}, has_file=False, has_files=True)
_DEFINITION_INPUTS: dict[str, tuple[EntryKind, ...]] = {"pairs": ("dataset",), "wordnet": ("resource",)}

FORMATS = {
    "pairs": DatasetFormat(PairOptions, _pairs, {"gold_file": ("resource",)}),
    "phrases": DatasetFormat(PairOptions, _pairs, {}, has_roles=True),
    "ml2010": DatasetFormat(Settings, lambda inputs, _: read_ml2010(inputs.path("file")), {}, has_roles=True),
    "released-pairs": DatasetFormat(
        ReleasedOptions,
        lambda inputs, _: read_released_pairs(inputs.path("texts"), inputs.path("file")),
        {"texts": ("resource",)},
        has_trees=True,
    ),
    "released-word2def": DatasetFormat(
        ReleasedOptions,
        lambda inputs, _: read_released_word2def(inputs.path("texts"), inputs.path("file")),
        {"texts": ("resource",)},
        has_trees=True,
        has_groups=True,
    ),
    "balanced-word2def": DatasetFormat(
        ReleasedOptions,
        lambda inputs, _: read_balanced_word2def(inputs.path("texts")),
        {"texts": ("resource",)},
        has_file=False,
        has_trees=True,
        has_groups=True,
    ),
    "semeval": _of_files(SemEvalOptions, lambda inputs, options: read_semeval(inputs.paths, options)),
    "sts3k": _of_files(Settings, lambda inputs, _: read_sts3k(inputs.paths)),
    "comparisons": _of_files(Settings, lambda inputs, _: read_comparisons(inputs.paths)),
    "minimal-pairs": _of_files(Settings, lambda inputs, _: build_minimal_pairs(inputs.paths)),
    MEAN: DatasetFormat(MeanOptions, _mean, {}, has_file=False, lists=("of",)),
    "unseen": DatasetFormat(UnseenOptions, _unseen, {}, has_file=False, lists=("of", "without")),
    "cosimlex": DatasetFormat(
        Settings, lambda inputs, _: read_cosimlex(inputs.path("file")), {}, has_groups=True, readouts=(TARGET,)
    ),
    "relpron": DatasetFormat(
        Settings,
        lambda inputs, _: read_relpron(inputs.path("file")),
        {},
        has_trees=True,
        has_groups=True,
        has_labels=True,
        readouts=("text", TARGET),
    ),
    "def2def": DatasetFormat(Def2DefOptions, _def2def, _DEFINITION_INPUTS, has_file=False, built=True),
    "word2def": DatasetFormat(
        Word2DefOptions,
        _word2def,
        {
            **_DEFINITION_INPUTS,
            "vocabulary": ("wordlist", "embedder"),
            "stopwords": ("wordlist",),
            "exclude": ("dataset",),
        },
        has_file=False,
        built=True,
        has_groups=True,
    ),
}

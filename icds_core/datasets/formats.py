"""The dataset formats that a catalog entry can name: their options, inputs and readers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from icds_core.catalog.entries import Catalog, Kind
from icds_core.catalog.fetch import Resource
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, read_wordlist
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.definitions import build_def2def, build_word2def
from icds_core.datasets.in_context import read_cosimlex, read_relpron
from icds_core.datasets.pairs import PairOptions, read_ml2010, read_pairs
from icds_core.datasets.released import read_released_pairs, read_released_word2def
from icds_core.datasets.wordnet import WordNet
from icds_core.embedding.static_table import open_table
from icds_core.settings import Settings
from icds_core.store import Store
from icds_core.syntax.phrases import TARGET


@dataclass(frozen=True)
class Inputs:
    """What a reader gets: the entry's own file under `file`, and what each of its input options names."""

    files: Mapping[str, Resource]
    datasets: Mapping[str, Dataset]
    catalog: Catalog
    store: Store

    def path(self, role: str) -> Path:
        return self.files[role].path

    def words(self, role: str) -> frozenset[str]:
        """An English word list, or the words of a table of vectors."""
        resource = self.files[role]
        if resource.name in self.catalog.names("embedder"):
            return frozenset(open_table(resource, self.store).words())
        return read_wordlist(resource, self.catalog, "en")


@dataclass(frozen=True)
class Format:
    options: type[Settings]
    read: Callable[[Inputs, Any], Dataset]
    inputs: Mapping[str, tuple[Kind, ...]]  # the options that name a catalog entry or a path
    has_file: bool = True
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


def _pairs(inputs: Inputs, options: PairOptions) -> Dataset:
    return read_pairs(inputs.path("file"), options, inputs.path("gold_file") if options.gold_file else None)


def _def2def(inputs: Inputs, options: Def2DefOptions) -> Dataset:
    return build_def2def(inputs.datasets["pairs"], WordNet(inputs.path("wordnet")), use_pos=options.use_pos)


def _word2def(inputs: Inputs, options: Word2DefOptions) -> Dataset:
    return build_word2def(
        inputs.datasets["pairs"],
        WordNet(inputs.path("wordnet")),
        inputs.words("vocabulary"),
        inputs.words("stopwords"),
        **options.model_dump(include={"pool_size", "negatives", "seed", "use_pos"}),
        excluded=inputs.datasets["exclude"].texts if options.exclude else (),
    )


_DEFINITION_INPUTS: dict[str, tuple[Kind, ...]] = {"pairs": ("dataset",), "wordnet": ("resource",)}

FORMATS = {
    "pairs": Format(PairOptions, _pairs, {"gold_file": ("resource",)}),
    "phrases": Format(PairOptions, _pairs, {}, has_roles=True),
    "ml2010": Format(Settings, lambda inputs, _: read_ml2010(inputs.path("file")), {}, has_roles=True),
    "released-pairs": Format(
        ReleasedOptions,
        lambda inputs, _: read_released_pairs(inputs.path("texts"), inputs.path("file")),
        {"texts": ("resource",)},
        has_trees=True,
    ),
    "released-word2def": Format(
        ReleasedOptions,
        lambda inputs, _: read_released_word2def(inputs.path("texts"), inputs.path("file")),
        {"texts": ("resource",)},
        has_trees=True,
        has_groups=True,
    ),
    "cosimlex": Format(
        Settings, lambda inputs, _: read_cosimlex(inputs.path("file")), {}, has_groups=True, readouts=(TARGET,)
    ),
    "relpron": Format(
        Settings,
        lambda inputs, _: read_relpron(inputs.path("file")),
        {},
        has_trees=True,
        has_groups=True,
        has_labels=True,
        readouts=("text", TARGET),
    ),
    "def2def": Format(Def2DefOptions, _def2def, _DEFINITION_INPUTS, has_file=False, built=True),
    "word2def": Format(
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

"""A suite: the grid of settings that a user asks for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt, model_validator

from icds_core.catalog.entries import Language
from icds_core.embedding.encoding import Context, Precision, Unknown, WordVectors
from icds_core.errors import unknown_name
from icds_core.paths import looks_like_path
from icds_core.preferences.settings import PRESETS, PreferenceOptions
from icds_core.presets import RECIPES
from icds_core.ranges import swept, values_of
from icds_core.settings import Settings, read_yaml, validated
from icds_core.storage.addresses import absolute_place, place_name
from icds_core.syntax.phrases import READOUTS, TARGET
from icds_core.syntax.trees import DIRECTIONS, STRUCTURES

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple) and not value:
        raise ValueError("the list is empty.")
    return value if value is None or isinstance(value, list | tuple) else [value]


def _one_of(kind: str, valid: tuple[str, ...]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in valid:
            raise ValueError(str(unknown_name(kind, name, valid)))
        return name

    return AfterValidator(check)


Axis = Annotated[tuple[T, ...] | None, BeforeValidator(_as_list)]
Count = Annotated[StrictInt, Field(ge=1)]


def _sweeping(*keys: str) -> BeforeValidator:
    return BeforeValidator(partial(swept, keys=keys))


class _Named(Settings):
    """A value of an axis: a bare name, or a mapping with `name` and options."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, str | Path):
            return {"name": str(value)}
        if not isinstance(value, Mapping):
            raise ValueError(f"expected a name or a mapping, not {value!r}.")
        return {key: str(item) if isinstance(item, Path) else item for key, item in value.items()}


class DatasetSpec(_Named):
    model_config = ConfigDict(extra="allow")  # the format's options, which it checks itself

    name: str
    label: str | None = None
    optional: bool = False
    language: Language | None = None


class EmbedderOptions(PreferenceOptions):
    layer: Axis[StrictInt] = None
    combine: Literal["sum", "concat"] | None = None
    words: WordVectors | None = None
    lowercase: bool | None = None
    stopwords: bool | str | None = None  # true takes the language's list
    punctuation: Literal["keep", "drop"] | None = None
    unknown: Unknown | None = None
    empty_texts: Literal["zero", "drop"] | None = None
    revision: str | None = None
    precision: Precision | None = None
    prefix: str | None = None
    arguments: dict[str, Any] | None = None
    corpus: str | None = None
    vectors: str | None = None
    context: Context | None = None
    documents: Axis[str] = None


class EmbedderSpec(_Named, EmbedderOptions):
    name: str
    label: str | None = None
    optional: bool = False
    layers: Annotated[Axis[StrictInt], BeforeValidator(lambda value: value and values_of(value))] = None

    @model_validator(mode="before")
    @classmethod
    def _range_of_layers(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and value.get("layer") is not None and value.get("layers") is not None:
            raise ValueError("`layer` reads one layer, and `layers` sweeps several. Give one of them.")
        if isinstance(value, Mapping) and isinstance(value.get("layer"), Mapping):
            return {**value, "layer": None, "layers": value["layer"]}
        return value

    def in_place_of(self, usual: "EmbedderSpec") -> "EmbedderSpec":
        """With `usual`'s options where it gives none. A preference model has no such options."""
        options = usual.model_dump(include=set(EmbedderOptions.model_fields), exclude_none=True)
        unset = {name: value for name, value in options.items() if getattr(self, name) is None}
        return self if self.name in PRESETS else self.model_copy(update=unset)

    @property
    def each_layer(self) -> list["EmbedderSpec"]:
        return [self.model_copy(update={"layer": (layer,)}) for layer in self.layers or ()] or [self]


TRANSFORMS = ("none", "norm", "centre", "standardise", "remove_top", "whiten", "sif", "usif")


class TransformSpec(_Named):
    name: Annotated[str, _one_of("transform", TRANSFORMS)] = "norm"
    components: Count | None = None
    strength: Annotated[float, Field(gt=0, le=1)] | None = None
    weighted: StrictBool | None = None
    fit_on: Axis[str] = None
    fit_size: Count | None = None
    alpha: Annotated[float, Field(ge=0, le=8)] | None = None
    p: str | None = None
    a: Annotated[float, Field(gt=0)] | None = None
    optional: bool = False


class ParserSpec(_Named):
    name: str
    model: str | None = None
    optional: bool = False


class CompositionSpec(_Named):
    name: str | None = None
    lambda_: float | None = Field(None, alias="lambda")
    mu: float | None = None

    @model_validator(mode="after")
    def _name_or_pair(self) -> Self:
        if (self.name is None) != (self.lambda_ is not None) or (self.lambda_ is None) != (self.mu is None):
            raise ValueError("a composition is either a name, or both `lambda` and `mu`.")
        return self


def _beta(value: Any) -> Any:
    if isinstance(value, str | bool) and value not in ("estimated", "per_group"):
        raise ValueError(f"'{value}' is not a number, `estimated` or `per_group`.")
    return value


class SimilaritySpec(_Named):
    name: str
    beta: Annotated[float | Literal["estimated", "per_group"] | None, BeforeValidator(_beta)] = None


class Grid(Settings):
    preset: Annotated[str, _one_of("preset", tuple(RECIPES))] | None = None
    datasets: Axis[DatasetSpec] = None
    embedders: Axis[EmbedderSpec] = None
    transforms: Annotated[Axis[TransformSpec], _sweeping("components", "strength", "weighted", "alpha", "p", "a")] = (
        None
    )
    parsers: Axis[ParserSpec] = None
    structures: Axis[Annotated[str, _one_of("structure", STRUCTURES)]] = None
    directions: Axis[Annotated[str, _one_of("direction", (*DIRECTIONS, "both"))]] = None
    compositions: Annotated[Axis[CompositionSpec], _sweeping("lambda", "mu")] = None
    readouts: Axis[Annotated[str, _one_of("read-out", (*READOUTS, TARGET))]] = None
    similarities: Annotated[Axis[SimilaritySpec], _sweeping("beta")] = None

    @property
    def size(self) -> int:
        axes = [getattr(self, axis) for axis in _AXES if axis != "embedders"]
        return math.prod(len(axis) for axis in axes if axis) * sum(
            len(each.each_layer) for each in self.embedders or ()
        )

    def completed(self, *outer: "Grid") -> "Grid":
        """Each axis from the first that names it: this grid, its preset, and then likewise the `outer` ones.

        A preset's embedder comes last of all, and its options also go to any embedder that takes its place.
        """
        chain, fallbacks = [], []
        for grid in (self, *outer):
            recipe = Grid(**RECIPES[grid.preset]) if grid.preset else Grid()
            chain += [grid, recipe.model_copy(update={"embedders": None})]
            fallbacks.append(recipe)
        axes: dict[str, Any] = {
            axis: next(filter(None, [getattr(grid, axis) for grid in (*chain, *fallbacks)]), None) for axis in _AXES
        }
        if usual := next((recipe.embedders[0] for recipe in fallbacks if recipe.embedders), None):
            axes["embedders"] = tuple(each.in_place_of(usual) for each in axes["embedders"])
        return Grid.model_construct(**axes)


_AXES = [name for name in Grid.model_fields if name != "preset"]


class Study(Grid):
    """A grid whose best configuration on `choose_on` is scored on `datasets`, and tested `against` others."""

    name: str
    choose_on: Annotated[tuple[DatasetSpec, ...], BeforeValidator(_as_list)]
    grids: Axis[Grid] = None
    against: Axis[Grid] = None

    def blocks(self, suite: Grid) -> list[Grid]:
        return [grid.completed(self, suite) for grid in self.grids or [Grid()]]


class PublishedFigure(Settings):
    """A figure from an article, to be shown beside the best score of the cells that match `where`."""

    source: str
    where: dict[str, str | int | float | list[int] | None]  # values of score columns, or of keys in `options`
    published: float | None = None
    recomputed: float | None = None  # by an independent implementation
    tolerance: float | None = None
    label: str | None = None  # the article's name for the setting
    note: str | None = None


class SuiteSettings(Grid):
    name: str | None = None
    description: str = ""
    language: Language | None = None
    corpus: str | None = None  # of the preference models that name none
    choose_on: Axis[str] = None  # datasets on which each embedder's configuration is chosen for the others
    predictions: Literal["all", "best", "none"] = "all"
    grids: Axis[Grid] = None
    studies: Axis[Study] = None
    published: tuple[PublishedFigure, ...] = ()

    @property
    def blocks(self) -> list[Grid]:
        """Each grid, with the suite's own axes where it names none."""
        return [grid.completed(self) for grid in self.grids or ([] if self.studies else [Grid()])]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        studies = self.studies or ()
        for axis in ("datasets", "embedders"):
            if not all(
                getattr(grid, axis)
                for grid in (*self.blocks, *(grid for each in studies for grid in each.blocks(self)))
            ):
                raise ValueError(f"`{axis}` is missing.")
        for study in studies:
            if not all(rival.completed().embedders for rival in study.against or ()):
                raise ValueError("a grid in `against` has no `embedders`.")
            if any(grid.datasets for grid in (*(study.grids or ()), *(study.against or ()))):
                raise ValueError("the grids of a study are scored on its `datasets`, and name none of their own.")
        if studies and self.choose_on:
            raise ValueError("each of the `studies` has a `choose_on` of its own, so the suite takes none.")
        return self


@dataclass(frozen=True)
class Suite:
    name: str
    settings: SuiteSettings
    base: Path  # relative paths start here

    def with_corpus(self, name: str | None) -> "Suite":
        """`name` comes from the command line, so a path starts from the working folder."""
        if name is None:
            return self
        is_place = looks_like_path(name) or Path(name).exists()
        corpus = absolute_place(name) if is_place else name
        return replace(self, settings=self.settings.model_copy(update={"corpus": corpus}))


def load_suite(path: Path) -> Suite:
    settings = validated(SuiteSettings, read_yaml(path), place_name(path))
    return Suite(settings.name or path.stem, settings, Path(absolute_place(path)).parent)


def make_suite(name: str, values: Mapping[str, Any]) -> Suite:
    """A suite from a command line or a notebook, where None means "not given"."""
    given = {key: value for key, value in values.items() if value is not None}
    return Suite(name, validated(SuiteSettings, given, name), Path.cwd())

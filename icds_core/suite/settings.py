"""A suite: the grid of settings that a user asks for."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from icds_core.algebra.compositions.registry import CompositionSpec
from icds_core.algebra.similarity import SimilaritySpec
from icds_core.base.errors import unknown_name
from icds_core.base.settings import Axis, Settings, as_list, one_of
from icds_core.catalog.entries import Language
from icds_core.datasets.formats import DatasetSpec
from icds_core.embedders.registry import EmbedderSpec
from icds_core.plugins import names_plugin
from icds_core.results.overview import SuiteTable
from icds_core.results.published import PublishedFigure
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS, PairedTest
from icds_core.suite.controls import Controls, baseline_embedders
from icds_core.suite.presets import RECIPES
from icds_core.suite.ranges import LARGEST_GRID, cells_asked, swept
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.phrases import READOUTS, TARGET
from icds_core.syntax.trees import DIRECTIONS, STRUCTURES
from icds_core.transforms.registry import TransformSpec


def _sweeping(axis: str) -> BeforeValidator:
    return BeforeValidator(partial(swept, axis=axis))


class Grid(Settings):
    preset: Annotated[str, one_of("preset", tuple(RECIPES))] | None = None
    datasets: Axis[DatasetSpec] = None
    embedders: Axis[EmbedderSpec] = None
    transforms: Annotated[Axis[TransformSpec], _sweeping("transforms")] = None
    parsers: Axis[ParserSpec] = None
    structures: Axis[Annotated[str, one_of("structure", STRUCTURES)]] = None
    directions: Axis[Annotated[str, one_of("direction", (*DIRECTIONS, "both"))]] = None
    compositions: Annotated[Axis[CompositionSpec], _sweeping("compositions")] = None
    readouts: Axis[Annotated[str, one_of("read-out", (*READOUTS, TARGET))]] = None
    similarities: Annotated[Axis[SimilaritySpec], _sweeping("similarities")] = None

    @model_validator(mode="before")
    @classmethod
    def _within_limit(cls, written: Any) -> Any:
        if isinstance(written, Mapping) and (size := cells_asked(written, _AXES, {})) > LARGEST_GRID:
            raise ValueError(f"it asks for {size:,} cells; the limit is {LARGEST_GRID:,}.")
        return written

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


class Keep(Settings):
    """Only configurations that score this near to the best on `dataset` take part in a choice."""

    dataset: DatasetSpec
    within: Annotated[float, Field(ge=0)]


class Study(Grid):
    """A grid whose best configuration on `choose_on` is scored on `datasets`, and tested `against` others."""

    name: str
    choose_on: Annotated[tuple[DatasetSpec, ...], BeforeValidator(as_list)]
    choose_by: str | None = None
    keep: Keep | None = None
    grids: Axis[Grid] = None
    against: Axis[Grid] = None

    @property
    def dev_sets(self) -> tuple[DatasetSpec, ...]:
        """The one to `keep` comes last."""
        return (*self.choose_on, self.keep.dataset) if self.keep else self.choose_on

    def blocks(self, suite: Grid) -> list[Grid]:
        return [grid.completed(self, suite) for grid in self.grids or [Grid()]]


class SuiteSettings(Grid):
    name: str | None = None
    description: str = ""
    language: Language | None = None
    corpus: str | None = None  # of the preference models that name none
    choose_on: Axis[str] = None  # datasets on which each embedder's configuration is chosen for the others
    choose_by: str | None = None  # by default, their main metrics
    controls: Controls = None  # scored beside the systems
    table: SuiteTable | None = None  # the scores as a paper lays them out
    metrics: Axis[str] = None  # beside those that each dataset gets unasked
    test: PairedTest = "bootstrap"  # of Pearson correlations, in the studies and the report
    predictions: Literal["all", "best", "none"] = "all"
    grids: Axis[Grid] = None
    studies: Axis[Study] = None
    published: tuple[PublishedFigure, ...] = ()

    @property
    def blocks(self) -> list[Grid]:
        """Each grid, with the suite's own axes where it names none."""
        return [grid.completed(self) for grid in self.grids or ([] if self.studies else [Grid()])]

    @property
    def control_grid(self) -> Grid:
        """The controls that are systems of their own, on every dataset that is reported."""
        blocks = (*self.blocks, *(study.blocks(self)[0] for study in self.studies or ()))
        datasets = {repr(spec): spec for grid in blocks for spec in grid.datasets or ()}
        return Grid.model_construct(
            datasets=tuple(datasets.values()), embedders=baseline_embedders(self.controls or ())
        )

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
        known = {
            *(name + ending for name in METRICS for ending in ("", ON_RATINGS, FISHER_MEAN)),
            *(self.metrics or ()),
        }
        for name in filter(None, (self.choose_by, *(study.choose_by for study in studies))):
            if name not in known and not names_plugin(name):
                raise ValueError(f"`choose_by`: {unknown_name('metric', name, known)}")
        if self.choose_by and not (studies or self.choose_on):
            raise ValueError("`choose_by` needs datasets to `choose_on`.")
        if studies and self.choose_on:
            raise ValueError("each of the `studies` has a `choose_on` of its own, so the suite takes none.")
        return self

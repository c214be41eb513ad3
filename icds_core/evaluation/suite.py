"""A suite: the grids of settings that a user asks for."""

import glob
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from icds_core.algebra.compositions.registry import CompositionSpec
from icds_core.algebra.similarity import MEASURE_CONTROLS, SimilaritySpec
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.files import looks_like_path
from icds_core.base.folders import absolute_place, place_name
from icds_core.base.plugins import names_plugin
from icds_core.base.settings import Axis, Settings, as_list, one_of, read_yaml, validate
from icds_core.catalog.entries import LANGUAGE, MANY_LANGUAGES, Catalog, Language, load_built_in
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import DatasetSpec
from icds_core.embedders.baselines import Bag
from icds_core.embedders.registry import EmbedderSpec
from icds_core.evaluation.sweeps import axis_size, items_of, swept
from icds_core.results.records import PublishedFigure, SuiteTable
from icds_core.stats.metrics import METRICS
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS, PairedTest
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.phrases import READOUTS, TARGET
from icds_core.syntax.texts import RANDOM_TREES, SHUFFLED
from icds_core.syntax.trees import DIRECTIONS, STRUCTURES
from icds_core.systems.spec import PRESET_LOOKUP, PRESET_SYSTEMS, SPEC_FIELDS, PresetEmbedder, SystemSpec
from icds_core.transforms.registry import TransformSpec

LARGEST_GRID = 1_000_000


def cells_asked(written: Mapping[str, Any], axes: Collection[str], outer: Mapping[str, int]) -> int:
    """How many cells a suite, a study or a grid asks for, counted as it is written and without expanding it."""
    named = {axis: axis_size(axis, written[axis]) for axis in axes if written.get(axis)}
    sizes = {**outer, **named}
    on_test = {"datasets": sizes.get("datasets", 1)}
    if "name" in written and outer:  # a study, whose grids are scored on its development sets too
        sizes["datasets"] = on_test["datasets"] + len(items_of(written.get("choose_on"))) + bool(written.get("keep"))

    def within(key: str, inherited: Mapping[str, int]) -> int:
        blocks = (block for block in items_of(written.get(key)) if isinstance(block, Mapping))
        return sum(cells_asked(block, axes, {"datasets": 1, **inherited}) for block in blocks)

    cells = (within("grids", sizes) + within("studies", sizes)) or math.prod(sizes.values())
    return max([cells, *named.values()]) + within("against", on_test)  # an axis is expanded even if no grid takes it


BASELINES = ("overlap", "tfidf", "length", "frequency")  # the controls that are embedders
OWN_CONTROLS = (SHUFFLED, RANDOM_TREES, *MEASURE_CONTROLS)  # those that are made from each system
CONTROLS = (*BASELINES, *OWN_CONTROLS)


def _every(value: Any) -> Any:
    return CONTROLS if value is True or value in ("all", ["all"]) else None if value is False else as_list(value)


Controls = Annotated[tuple[Annotated[str, one_of("control", CONTROLS)], ...] | None, BeforeValidator(_every)]


def baseline_embedders(controls: Collection[str]) -> tuple[EmbedderSpec, ...]:
    """Those that need frequencies are skipped in a language that has none."""
    options = {name: {"punctuation": "drop"} if name in Bag.names else {} for name in BASELINES if name in controls}
    return tuple(EmbedderSpec.model_validate({"name": name, "optional": True} | own) for name, own in options.items())


def _sweeping(axis: str) -> BeforeValidator:
    return BeforeValidator(partial(swept, axis=axis))


class _Labelled(Settings):
    label: Annotated[str, Field(min_length=1)] | None = None  # for tables. It is no part of a system


class _Transform(_Labelled, TransformSpec): ...


class _Parser(_Labelled, ParserSpec): ...


class _Composition(_Labelled, CompositionSpec): ...


class _Similarity(_Labelled, SimilaritySpec): ...


class Grid(_Labelled):
    preset: Annotated[str, one_of("preset", tuple(PRESET_SYSTEMS))] | None = None
    datasets: Axis[DatasetSpec] = None
    embedders: Annotated[Axis[EmbedderSpec], _sweeping("embedders")] = None
    transforms: Annotated[Axis[_Transform], _sweeping("transforms")] = None
    parsers: Annotated[Axis[_Parser], _sweeping("parsers")] = None
    structures: Axis[Annotated[str, one_of("structure", STRUCTURES)]] = None
    directions: Axis[Annotated[str, one_of("direction", (*DIRECTIONS, "both"))]] = None
    compositions: Annotated[Axis[_Composition], _sweeping("compositions")] = None
    readouts: Axis[Annotated[str, one_of("read-out", (*READOUTS, TARGET))]] = None
    similarities: Annotated[Axis[_Similarity], _sweeping("similarities")] = None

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
            recipe = Grid(**PRESET_SYSTEMS[grid.preset]) if grid.preset else Grid()
            chain += [grid, recipe.model_copy(update={"embedders": None})]
            fallbacks.append(recipe)
        axes: dict[str, Any] = {
            axis: next(filter(None, [getattr(grid, axis) for grid in (*chain, *fallbacks)]), None) for axis in _AXES
        }
        if usual := next((recipe.embedders[0] for recipe in fallbacks if recipe.embedders), None):
            general = EmbedderSpec(**usual.model_dump(exclude={*PRESET_LOOKUP}, exclude_unset=True))
            axes["embedders"] = tuple(
                PresetEmbedder(**usual.model_dump(exclude_unset=True))
                if each is usual
                else each.in_place_of(usual if each.name == usual.name else general)
                for each in axes["embedders"]
            )
        return Grid.model_construct(**axes, label=next(filter(None, (grid.label for grid in (self, *outer))), None))


def language_of(embedders: Iterable[EmbedderSpec], catalog: Catalog) -> str:
    """Of texts that name none: English, unless an embedder was made for another."""
    listed = filter(None, (catalog.listed.get(each.name) for each in embedders))
    others = sorted({each.entry.language or "en" for each in listed} - {"en", MANY_LANGUAGES})
    if len(others) > 1:
        raise IcdsError(f"The embedders were made for {' and '.join(others)}. Set the `language` of the texts.")
    return others[0] if others else "en"


class _OneSystem(Grid):
    language: Language | None = None
    corpus: str | None = None


def one_spec(where: str, values: Mapping[str, Any], catalog: Catalog) -> tuple[SystemSpec, str | None]:
    """From one value for each axis, with what its preset gives; and its corpus. None means "not given"."""
    given = {name: value for name, value in values.items() if value is not None}
    if not any(isinstance(value, list | tuple) for value in given.values()):
        settings = validate(_OneSystem, given, where)
        axes = {SPEC_FIELDS[name]: axis for name, axis in settings.completed() if axis}
        if all(len(axis) == 1 for axis in axes.values()) and not any(each.layers for each in axes.get("embedder", ())):
            parts = {"embedder": None} | {name: value for name, (value,) in axes.items()}
            language = settings.language or language_of(axes.get("embedder", ()), catalog)
            return SystemSpec.model_construct(**parts, language=language), settings.corpus
    raise IcdsError(f"{where} takes one value for each setting; `score` takes lists.")


_AXES = [name for name in Grid.model_fields if name not in ("preset", "label")]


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
    def every_grid(self) -> list[Grid]:
        """With those of the studies and their rivals, each on all the datasets that it may meet."""
        found = self.blocks
        for study in self.studies or ():
            datasets = (blocks := study.blocks(self))[0].datasets or ()
            found += [grid.model_copy(update={"datasets": (*study.dev_sets, *datasets)}) for grid in blocks]
            found += [grid.completed(Grid.model_construct(datasets=datasets)) for grid in study.against or ()]
        return found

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
        blocks = [*self.blocks, *(grid for each in studies for grid in each.blocks(self))]
        for axis in ("datasets", "embedders"):
            if not all(getattr(grid, axis) for grid in blocks):
                raise ValueError(f"`{axis}` is missing.")
        for study in studies:
            if not all(rival.completed().embedders for rival in study.against or ()):
                raise ValueError("a grid in `against` has no `embedders`.")
            if any(grid.datasets for grid in (*(study.grids or ()), *(study.against or ()))):
                raise ValueError("the grids of a study are scored on its `datasets`, and name none of their own.")
        known = {name + ending for name in METRICS for ending in ("", ON_RATINGS, FISHER_MEAN)}
        known.update(self.metrics or ())
        for name in filter(None, (self.choose_by, *(study.choose_by for study in studies))):
            if name not in known and not names_plugin(name):
                raise ValueError(f"`choose_by`: {unknown_name('metric', name, known)}")
        if self.choose_by and not (studies or self.choose_on):
            raise ValueError("`choose_by` needs datasets to `choose_on`.")
        if studies and self.choose_on:
            raise ValueError("each of the `studies` has a `choose_on` of its own, so the suite takes none.")
        return self


G = TypeVar("G", bound=Grid)


class _Controls(Settings):
    controls: Controls


@dataclass(frozen=True)
class Suite:
    name: str
    settings: SuiteSettings
    base: Path  # relative paths start here
    is_trusted: bool = True  # unless it comes out of a results folder
    pins: Mapping[str, str] = field(default_factory=dict)  # the commits of the hub's models

    def finder(self, finder: Finder) -> Finder:
        """For the names in it."""
        return replace(finder, base=self.base, is_trusted=self.is_trusted, pins=self.pins)

    def with_corpus(self, name: str | None) -> "Suite":
        """`name` comes from the command line, so a path starts from the working folder."""
        if name is None:
            return self
        is_place = looks_like_path(name) or Path(name).exists()
        corpus = absolute_place(name) if is_place else name
        return replace(self, settings=self.settings.model_copy(update={"corpus": corpus}))

    def with_controls(self, names: bool | Sequence[str] | None) -> "Suite":
        """Beside those that it has."""
        if not names:
            return self
        added = validate(_Controls, {"controls": names}, "--control").controls or ()
        controls = tuple(dict.fromkeys([*(self.settings.controls or ()), *added]))
        return replace(self, settings=self.settings.model_copy(update={"controls": controls}))

    def with_embedders(self, named: Sequence[Any] | None) -> "Suite":
        """They take the place of the suite's own `embedders`. A grid or a study that names others is left out."""
        if not named:
            return self
        settings = self.settings
        embedders = [
            _from_working_folder(each) for each in validate(Grid, {"embedders": named}, "--embedder").embedders or ()
        ]
        grids, studies = _open(settings.grids), []
        for study in _open(settings.studies):
            if not study.grids or _open(study.grids):
                studies.append(study.model_copy(update={"grids": _open(study.grids) or None}))
        if (settings.grids or settings.studies) and not (grids or studies):
            raise IcdsError(f"Every grid of the suite {self.name} names its own embedders, so --embedder has no place.")
        changes = {"embedders": tuple(embedders), "grids": grids or None, "studies": tuple(studies) or None}
        return replace(self, settings=settings.model_copy(update=changes))


def _open(grids: Sequence[G] | None) -> tuple[G, ...]:
    """Those that take the suite's embedders."""
    return tuple(grid for grid in grids or () if not (grid.embedders or grid.preset))


def _from_working_folder(spec: EmbedderSpec) -> EmbedderSpec:
    """A path on the command line does not start from the suite's folder."""
    file = spec.name.rpartition(":")[0] if names_plugin(spec.name) else spec.name
    pattern = glob.escape(str(Path(file).expanduser())).replace(LANGUAGE, "*")
    if not glob.glob(pattern) or spec.name in load_built_in().listed:  # noqa: PTH207
        return spec
    return spec.model_copy(update={"name": absolute_place(file) + spec.name.removeprefix(file)})


def load_suite(path: Path) -> Suite:
    settings = validate(SuiteSettings, read_yaml(path), place_name(path))
    return Suite(settings.name or path.stem, settings, Path(absolute_place(path)).parent)


def make_suite(name: str, values: Mapping[str, Any]) -> Suite:
    """A suite from a command line or a notebook, where None means "not given"."""
    given = {key: value for key, value in values.items() if value is not None}
    return Suite(name, validate(SuiteSettings, given, name), Path.cwd())

"""A cell is a system on a dataset. From one grid to its possible cells, and to their controls."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from icds_core.algebra.compositions.registry import COMPOSITIONS, CompositionSpec
from icds_core.algebra.similarity import PHRASE_COUNT, WORD_COSINE, Similarity, SimilaritySpec
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.progress import log
from icds_core.base.store import digest, package_versions, source_checksum
from icds_core.datasets.dataset import Dataset, with_shuffled_words
from icds_core.datasets.lemmas import InLemmas
from icds_core.datasets.loading import DatasetSource
from icds_core.embedders.base import Embedder
from icds_core.embedders.baselines import Bag
from icds_core.evaluation import measuring
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.shards import CutKey
from icds_core.evaluation.suite import OWN_CONTROLS, Grid, SuiteSettings
from icds_core.results.labels import GIVEN_LABELS
from icds_core.stats.metric import Metric
from icds_core.stats.summary import main_metric
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.texts import FIT, IDIOM, SHUFFLED, TextFeatures
from icds_core.systems.recipe import has_lone_words, with_control
from icds_core.systems.resolver import SkippedError
from icds_core.systems.spec import COSINE, SPEC_FIELDS, SystemSpec
from icds_core.systems.system import System, as_json

Position = tuple[object, ...]  # in a grid, but for the dataset
_INCLUSION = SimilaritySpec(name="inclusion")  # where the order of a pair matters, which the cosine cannot see
_OF_TASKS = {FIT: SimilaritySpec(name="smoothed"), IDIOM: SimilaritySpec(name="compositionality")}
_CONTROLS_OF: dict[str | None, tuple[str, ...]] = {FIT: (WORD_COSINE,), IDIOM: (WORD_COSINE, PHRASE_COUNT)}
_PROTOTYPE = SimilaritySpec(name="prototype")


@dataclass(frozen=True, eq=False)
class Cell(System):
    dataset: DatasetSource
    metrics: tuple[Metric, ...] = ()  # beside those of the dataset's task
    parts: tuple["Cell", ...] = ()  # of a mean: the same system on each of its datasets
    labels: dict[str, str] = field(default_factory=dict)  # the user's, by their keys in `options`

    @classmethod
    def mean_of(cls, parts: Sequence["Cell"], dataset: DatasetSource) -> "Cell":
        """It is described as the system on plain texts is."""
        plain = min(parts, key=lambda part: isinstance(part.recipe.parser, GivenTrees))
        return replace(plain, dataset=dataset, parts=tuple(parts))

    @cached_property
    def config_id(self) -> str:
        ids = [part.config_id for part in self.parts] or [super().config_id]
        return ids[0] if len(set(ids)) == 1 else digest(ids)[:16]

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = super().settings | {"dataset": self.dataset.name, "language": self.dataset.language}
        # A control must not pass for the system that it is made from.
        labels = {key: label for key, label in self.labels.items() if key != "label" or not self.recipe.control}
        return settings | {"options": as_json(json.loads(settings["options"]) | labels)} if labels else settings

    @property
    def sources(self) -> dict[str, str]:
        read = (part.dataset for part in self.parts if part.dataset.is_read)  # a dry run downloads none
        return super().sources | {f"dataset {each.name}": each.facts.id for each in read}

    @property
    def given(self) -> Dataset:
        return as_given(self, self.dataset.data, lemmas_for(self, self.dataset))

    @property
    def given_id(self) -> str:
        read_by = [its.corpus.id, source_checksum(its)] if (its := lemmas_for(self, self.dataset)) else []
        return digest(self.dataset.facts.id, self.recipe.control == SHUFFLED, *read_by)

    @cached_property
    def cut(self) -> CutKey:
        transform = self.recipe.transform
        is_fine = self.embedder.model.is_slow or bool(transform and transform.language_model)
        return CutKey(
            self.given_id, is_fine, is_fine and measuring.is_streamed(self.recipe) and not self.similarity.task
        )

    @cached_property
    def measurement_key(self) -> str:
        """Covers everything that can change the numbers measured for its pairs."""
        own = self.similarity.plugin.key if self.similarity.plugin else None
        aligning = self.similarity.alignment and (self.similarity.identity, package_versions("POT"))
        asking = self.similarity.task and self.similarity.identity
        return digest(measuring.STAGE_VERSION, self.given_id, self.vectors_key, own or aligning or asking)


def lemmas_for(system: System, dataset: DatasetSource) -> InLemmas | None:
    """Where a user's words are looked up in a corpus with no parser. The built-in sets are scored as they stand."""
    corpus, texts = system.embedder.model.counted_from or system.recipe.corpus, dataset.features
    return InLemmas(corpus) if corpus and dataset.is_own and (texts.roles is not None or texts.task == FIT) else None


def as_given(system: System, dataset: Dataset, in_lemmas: InLemmas | None) -> Dataset:
    """The pairs as the system gets them."""
    dataset = dataset.derived(in_lemmas) if in_lemmas else dataset
    return dataset.derived(with_shuffled_words) if system.recipe.control == SHUFFLED else dataset


def with_parts(cells: Iterable[Cell]) -> list[Cell]:
    """A mean comes after the cells that it is the mean of."""
    return [each for cell in cells for each in (*cell.parts, cell)]


_Value = tuple[str, object]  # an axis, and which of its values
# When a value of one axis is skipped, the axes whose values might have had their only possible cells with it.
_MAY_NEED = {
    "dataset": {"similarity", "embedder", "readout", "transform"},
    "embedder": {"composition", "direction", "transform"},
    "transform": {"embedder", "composition"},
    "composition": {"embedder", "transform", "readout", "similarity"},
    "parser": {"dataset", "embedder", "structure", "direction", "composition", "readout", "similarity", "transform"},
}


def cells_of(
    grid: Grid, resolver: Resolver, impossible: Counter[str], metrics: tuple[Metric, ...], *, strict: bool = True
) -> Iterator[tuple[Position, Cell]]:
    """A grid's possible cells.

    If `strict`, a value with none is an error, unless what was skipped might have given it one.
    A mean brings its datasets with it, and has a cell for each position that is possible on all of them.
    """
    similarities = [resolver.similarity(spec) for spec in grid.similarities or ()]
    if grid.compositions and similarities and all(each.alignment for each in similarities):
        log.warning("`%s` compares words, so it uses no composition.", similarities[0].name)
    named = [resolver.dataset(spec) for spec in grid.datasets or ()]
    found, possible, refused = dict[tuple[str, Position], Cell](), set[_Value](), dict[_Value, str]()
    excused = set() if all(named) else {*_MAY_NEED["dataset"]}
    for dataset in with_averaged(filter(None, named)):
        if dataset.metric:
            main_metric(dataset.metric, metrics)
        if dataset.averaged:
            yield from _means(dataset, found)
            continue
        if not (dataset.is_read or dataset.is_checked):  # it may turn out to have roles or targets
            excused |= _MAY_NEED["parser"]
        for position, spec in _specs_of(grid, resolver, dataset.features):
            values = [("dataset", dataset.name), *position.items()]
            try:
                system = resolver.system(spec, dataset.features)
            except SkippedError as axis:
                excused |= _MAY_NEED[str(axis)]
            except ImpossibleError as reason:
                impossible[str(reason)] += 1
                is_bag = spec.composition is not None and resolver.composition(spec.composition).order_free
                refused |= {value: str(reason) for value in _used(values, is_bag) if value not in refused}
            else:
                possible.update(_used(values, system.recipe.composition.order_free))
                parts, labels = (system.embedder, system.recipe, system.similarity), _labels(grid, spec)
                cell = Cell(*parts, dataset, metrics, labels=labels, spec=system.spec)
                found[dataset.name, place := tuple(position.items())] = cell
                yield place, cell
    met = {*possible, *refused}
    unused = [name for at, name in enumerate(grid.structures or ()) if ("structure", at) not in met]
    if unused and not excused:
        log.warning("The structure %s is not used, since no composition asked for depends on order.", unused[0])
    for value, cause in refused.items():
        if strict and value not in possible and value[0] not in excused:
            raise IcdsError(f"This is not possible: {cause}.")


def _labels(grid: Grid, spec: SystemSpec) -> dict[str, str]:
    owners = {key: getattr(spec, key.removesuffix("_label"), grid) for key in GIVEN_LABELS}
    return {key: label for key, owner in owners.items() if (label := getattr(owner, "label", None))}


def _specs_of(grid: Grid, resolver: Resolver, texts: TextFeatures) -> Iterator[tuple[dict[str, object], SystemSpec]]:
    """Each combination of the grid's values, with their numbers on the axes that it names."""
    axes: dict[str, Any] = {name: list(enumerate(getattr(grid, axis) or ())) for axis, name in SPEC_FIELDS.items()}
    compositions = axes.pop("composition") or [(None, None)]
    named = axes.pop("similarity")
    del axes["embedder"]
    for number, spec in enumerate(each for swept in grid.embedders or () for each in swept.each_layer):
        embedder = resolver.embedder(spec, texts.language)
        similarities = named or [(0, _usual_similarity(embedder, texts))]
        aligning = [each for each in similarities if resolver.similarity(each[1]).alignment]
        endings = [*product(compositions, [each for each in similarities if each not in aligning])]
        endings += product([(None, None)], aligning)  # they use no composition
        brought = embedder.model.similarities(texts) if embedder else []
        own = [(each.name, SimilaritySpec(name=each.name)) for each in brought]
        others = (axis or [(None, None)] for axis in axes.values())
        for *values, ending in product(*others, [*product(compositions, own)] or endings):
            chosen = dict(zip(SPEC_FIELDS.values(), [(number, spec), *values, *ending], strict=True))
            parts: dict[str, Any] = {name: value for name, (_, value) in chosen.items()}
            position = {name: at for name, (at, _) in chosen.items() if at is not None}
            yield position, SystemSpec.model_construct(**parts, base=resolver.base)


def _usual_similarity(embedder: Embedder | None, texts: TextFeatures) -> SimilaritySpec:
    if texts.task in _OF_TASKS and embedder and has_lone_words(embedder):
        return _PROTOTYPE if texts.task == FIT and embedder.view.preferences else _OF_TASKS[texts.task]
    return _INCLUSION if texts.is_ordered else COSINE


def _used(values: list[_Value], is_order_free: bool) -> list[_Value]:
    return [each for each in values if not (is_order_free and each[0] in ("structure", "direction"))]


def with_averaged(datasets: Iterable[DatasetSource]) -> list[DatasetSource]:
    """Each once, and a mean after the datasets that it is the mean of."""
    return list({each.name: each for dataset in datasets for each in (*dataset.averaged, dataset)}.values())


def _means(mean: DatasetSource, found: Mapping[tuple[str, Position], Cell]) -> Iterator[tuple[Position, Cell]]:
    for position in [position for name, position in found if name == mean.averaged[0].name]:
        parts = [found[part.name, position] for part in mean.averaged if (part.name, position) in found]
        if len({part.similarity.name for part in parts}) > 1:
            raise IcdsError(f"Only some datasets of {mean.name} are ordered, so name one `similarity` for all of them.")
        if len(parts) == len(mean.averaged):
            yield position, Cell.mean_of(parts, mean)


def baseline_cells(
    settings: SuiteSettings, resolver: Resolver, impossible: Counter[str], metrics: tuple[Metric, ...]
) -> list[Cell]:
    if not (grid := settings.control_grid).embedders:
        return []
    apart = replace(resolver, finder=resolver.finder.at(Path(__file__).parent))  # from a user's file called `length`
    cells = (cell for _, cell in cells_of(grid, apart, impossible, metrics, strict=False))
    # An item of thematic fit or an idiom is two different words, so it has no overlap.
    return [cell for cell in cells if not (cell.dataset.features.task and isinstance(cell.embedder.model, Bag))]


def scrambled_cells(cells: Iterable[Cell], controls: Collection[str], impossible: Counter[str]) -> Iterator[Cell]:
    """Each system under each of the controls that are made from it, wherever that makes it another."""
    for cell, control in product(cells, [name for name in OWN_CONTROLS if name in controls]):
        try:
            found = [_scrambled(part, control) for part in cell.parts or [cell]]
        except ImpossibleError as reason:
            impossible[str(reason)] += 1
            continue
        if len(scrambled := list(filter(None, found))) == len(found):
            yield Cell.mean_of(scrambled, cell.dataset) if cell.parts else scrambled[0]


def _scrambled(cell: Cell, control: str) -> Cell | None:
    if cell.similarity.task or control in (WORD_COSINE, PHRASE_COUNT):
        return _without_measure(cell, control)
    recipe = with_control(cell.recipe, control, cell.embedder, cell.dataset.features)
    spec = cell.spec and cell.spec.model_copy(update={"control": control})
    return replace(cell, recipe=recipe, spec=spec) if recipe else None


def _without_measure(cell: Cell, control: str) -> Cell | None:
    """The cosine of the two words, or how often the corpus has their phrase."""
    if not cell.spec or control not in _CONTROLS_OF.get(cell.similarity.task, ()):
        return None
    name, corpus = ("cosine", None) if control == WORD_COSINE else (control, cell.recipe.corpus)
    recipe = replace(cell.recipe, composition=COMPOSITIONS["sum"], control=control, corpus=corpus, held_out=())
    composition = CompositionSpec.model_construct(name="sum")
    parts = {"control": control, "composition": composition, "similarity": SimilaritySpec(name=name)}
    return replace(cell, recipe=recipe, similarity=Similarity(name), spec=cell.spec.model_copy(update=parts))

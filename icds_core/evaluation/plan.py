"""From a suite to its distinct, possible cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from icds_core.base.errors import IcdsError, plural, unknown_name
from icds_core.base.privacy import without_home, without_logins
from icds_core.base.progress import each_warning_once, log
from icds_core.base.store import Store
from icds_core.catalog.finder import Finder, NotFetchedError
from icds_core.catalog.wordlists import other_language
from icds_core.datasets.dataset import FEWEST_PAIRS, shared_pairs
from icds_core.datasets.loading import DatasetSource, pairs_in
from icds_core.embedders.base import Model
from icds_core.evaluation.grid import Cell, baseline_cells, cells_of, scrambled_cells, with_averaged, with_parts
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.studies import StudyPlan, plan_study
from icds_core.evaluation.suite import Suite
from icds_core.stats.metrics import find_metrics
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.texts import Texts
from icds_core.systems.resolver import Failures, Skipped
from icds_core.transforms.base import SCORED
from icds_core.transforms.probabilities import ProbabilitySource


@dataclass
class Plan:
    suite: Suite
    skipped: list[Skipped]
    cells: list[Cell] = field(default_factory=list)
    duplicates: int = 0
    impossible: Counter[str] = field(default_factory=Counter)  # how many cells, by reason
    failures: Failures = field(default_factory=Failures)  # a run adds those that it meets
    studies: list[StudyPlan] = field(default_factory=list)

    def add(self, cells: Iterable[Cell]) -> list[Cell]:
        """Gives those that are new."""
        distinct, before = {(cell.dataset.name, cell.config_id): cell for cell in self.cells}, len(self.cells)
        for cell in cells:
            for part in cell.parts:
                distinct.setdefault((part.dataset.name, part.config_id), part)
            first = distinct.setdefault((cell.dataset.name, cell.config_id), cell)
            first.labels.update(cell.labels | first.labels)
            self.duplicates += first is not cell
        self.cells = list(distinct.values())
        return self.cells[before:]

    def has_failed(self, cell: Cell) -> bool:
        return any(
            each.embedder.model in self.failures or each.recipe.parser in self.failures for each in with_parts([cell])
        )

    @property
    def every_cell(self) -> list[Cell]:
        """With those on the studies' test sets, of which only some will be scored."""
        return [*self.cells, *with_parts(cell for study in self.studies for cell in study.test_cells)]

    @property
    def fitted_on(self) -> list[Texts | ProbabilitySource]:
        transforms = dict.fromkeys(cell.recipe.transform for cell in self.every_cell)
        found = [each for transform in transforms if transform for each in transform.inputs]
        return list(dict.fromkeys([*found, *(each for model in self.models for each in model.fitted_on)]))

    @property
    def datasets(self) -> list[DatasetSource]:
        return list({cell.dataset.name: cell.dataset for cell in self.every_cell}.values())

    @property
    def pairs(self) -> int:
        return pairs_in(self.datasets)

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(cell.embedder.model for cell in self.every_cell))

    @property
    def parsers(self) -> list[TreeSource]:
        return list(dict.fromkeys(cell.recipe.parser for cell in self.every_cell if cell.recipe.parser))

    @property
    def presets(self) -> dict[str, dict[str, Any]]:
        """The options that each embedder's name stands for."""
        return {cell.embedder.name: cell.embedder.preset for cell in self.every_cell}

    @property
    def left_out(self) -> list[str]:
        """A line for each entry that was skipped, and for each reason that made cells impossible."""
        lines = [f"Skipped the {each.kind} {without_logins(each.name)}: {each.reason}" for each in self.skipped]
        return lines + [
            f"Left out {plural(count, 'impossible cell')}: {why}." for why, count in self.impossible.items()
        ]


def _full_name(name: str, datasets: list[str]) -> str:
    """A file may be named without the options that show in its dataset's name, where only one fits."""
    name = without_home(name)
    path, _, options = name.removesuffix(")").partition("(")
    fitting = [each for each in datasets if each.startswith(f"{path}(") and options in each]
    return fitting[0] if len(fitting) == 1 and name not in datasets else name


def fetch(suite: Suite, finder: Finder, *, skip_unavailable: bool = False) -> Resolver:
    """Downloads, builds and reads what the suite names. A misspelt name is refused before any of that."""
    with each_warning_once():
        if finder.may_download:
            with suppress(NotFetchedError):
                _look_up(suite, replace(finder, may_download=False, may_build=False), skip_unavailable)
        return _look_up(suite, finder, skip_unavailable)


def _look_up(suite: Suite, finder: Finder, skip_unavailable: bool) -> Resolver:
    settings = suite.settings
    resolver = Resolver(
        suite.finder(finder), settings.language, skip_unavailable, settings.corpus, Failures(), base=suite.base
    )
    resolver.embedders = [spec for grid in settings.every_grid for spec in grid.embedders or ()]
    for grid in settings.every_grid:
        for composition in grid.compositions or ():
            resolver.composition(composition)
        for similarity in grid.similarities or ():
            resolver.similarity(similarity)
    named = [
        (spec, dataset.features.language)
        for grid in settings.every_grid
        for dataset in with_averaged(filter(None, map(resolver.dataset, grid.datasets or ())))
        for swept in grid.embedders or ()
        for spec in swept.each_layer
        if not dataset.averaged
    ]
    for spec, language in sorted(named, key=lambda each: each[0].optional):  # an optional one may use what these fetch
        resolver.embedder(spec, language)
    return resolver


def make_plan(suite: Suite, resolver: Resolver) -> Plan:
    """`resolver` comes from `fetch`. A parser is fetched here, since it takes the cells to tell whether one is used.

    Raises NotFetchedError in a dry run, if the plan depends on a dataset that is not here.
    """
    settings, failures, finder = suite.settings, resolver.failures, resolver.finder
    assert failures is not None
    plan, metrics = Plan(suite, resolver.skipped, failures=failures), find_metrics(settings.metrics or (), finder)
    plan.add(cell for grid in settings.blocks for _, cell in cells_of(grid, resolver, plan.impossible, metrics))
    plan.add(list(scrambled_cells(plan.cells, settings.controls or (), plan.impossible)))
    planned = (plan_study(study, settings, resolver, plan.impossible, metrics) for study in settings.studies or ())
    plan.studies = list(filter(None, planned))
    plan.add(cell for study in plan.studies for cell in study.dev_cells)
    if plan.cells:
        plan.add(baseline_cells(settings, resolver, plan.impossible, metrics))
    names = [dataset.name for dataset in plan.datasets]
    is_short = not plan.cells or (settings.choose_on and not set(settings.choose_on) < set(names))
    if is_short and not all(dataset.is_read for dataset in resolver.datasets):
        raise NotFetchedError  # what a dataset holds may yet make its cells possible
    if not plan.cells:
        reasons = (each.reason for each in plan.skipped)
        raise failures.as_error() if failures else IcdsError(" ".join(["Nothing is left to score.", *reasons]))
    for failure in failures:
        log.warning("%s failed, and the run goes on without it: %s", failure.name, failure.reason)
    if settings.choose_on:
        in_full = tuple(_full_name(name, names) for name in settings.choose_on)
        plan.suite = suite = replace(suite, settings=settings.model_copy(update={"choose_on": in_full}))
    if unknown := [name for name in suite.settings.choose_on or () if name not in names]:
        raise unknown_name("dataset to choose on", unknown[0], names, "It must be one of those that are scored.")
    if set(names) <= set(suite.settings.choose_on or ()):
        raise IcdsError("There is no dataset to report on, beside those to choose on.")
    return plan


def checks_of(plan: Plan, resolver: Resolver) -> list[Callable[[], None]]:
    """For leaks, and for a wrong language. They read the datasets, and are called before any work is spent."""
    store, meetings = resolver.finder.store, dict[tuple[Texts, str], DatasetSource]()
    for cell in plan.every_cell:
        transform = cell.recipe.transform
        fitted = transform.inputs if transform and SCORED not in str(transform.fit_on).split("+") else []
        for texts in (*fitted, *cell.embedder.model.fitted_on):
            if isinstance(texts, Texts) and not cell.parts:
                meetings[texts, cell.dataset.name] = cell.dataset
    checks = [partial(_warn_of_shared_texts, texts, dataset, store) for (texts, _), dataset in meetings.items()]
    doubtful = {cell.dataset.name: cell.dataset for cell in plan.every_cell if _depends_on_language(cell)}
    checks += [partial(_require_english, doubtful[name]) for name in doubtful.keys() & resolver.taken_for_english]
    for study in plan.studies:
        dev, test = (
            [study.candidates[0][name].dataset for name in names] for names in (study.dev_sets, study.test_sets)
        )
        checks.append(partial(_require_unseen_pairs, study.name, dev, test))
    return [*checks]


def _depends_on_language(cell: Cell) -> bool:
    """Beyond the tokeniser's few rules: by a model, a parser, or a list of words."""
    parser, transform = cell.recipe.parser, cell.recipe.transform
    has_model = cell.embedder.language or (parser and parser.is_stored and parser.reads_any_text and not parser.plugin)
    return bool(has_model or (transform and "wordfreq" in (transform.options.get(name) for name in ("fit_on", "p"))))


def _require_english(dataset: DatasetSource) -> None:
    if language := other_language(dataset.data.bare_texts.head(2_000)):
        raise IcdsError(f"{dataset.name} does not read as English. Set its `language`: {language} seems to fit.")


def _warn_of_shared_texts(texts: Texts, dataset: DatasetSource, store: Store) -> None:
    """A text to fit on that was named for its own sake may still hold some of the texts that are scored."""
    sentences, scored = texts.sentences(store), dataset.data.bare_texts.str.strip_chars().unique()
    if shared := int(scored.is_in(pl.concat([sentences["text"], sentences["whole"]]).implode()).sum()):
        total = plural(len(scored), "text")
        log.warning("%s is fitted on, and holds %s of the %s of %s.", texts.name, f"{shared:,}", total, dataset.name)


def _require_unseen_pairs(study: str, dev: Sequence[DatasetSource], test: Sequence[DatasetSource]) -> None:
    if all((~shared_pairs(each.data, [other.data for other in test])).sum() < FEWEST_PAIRS for each in dev):
        raise IcdsError(
            f"The study '{study}' has nothing to choose on: its test sets hold the pairs of "
            f"{', '.join(each.name for each in dev)}. A study needs test pairs that it has not seen."
        )


def dry_plan(suite: Suite, finder: Finder, *, skip_unavailable: bool, may_build: bool) -> Plan | None:
    """It downloads nothing, and lists that in `finder.to_download`. None if no plan can be made without it."""
    with suppress(NotFetchedError):
        dry = replace(finder, may_download=False, may_build=may_build)
        return make_plan(suite, fetch(suite, dry, skip_unavailable=skip_unavailable))
    return None

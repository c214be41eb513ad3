"""Turning the names in a suite into datasets, embedders and parsers, each found once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

from icds_core.algebra.compositions.base import Composition, OfWords
from icds_core.base.errors import BrokenModelError, IcdsError, InfrastructureError, UnavailableError
from icds_core.base.progress import log
from icds_core.catalog.entries import LANGUAGE, MANY_LANGUAGES
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import DatasetSpec
from icds_core.datasets.loading import DatasetSource, find_specified
from icds_core.datasets.texts import find_texts, texts_of
from icds_core.embedders.base import Embedder
from icds_core.embedders.registry import EmbedderSpec, find_embedder
from icds_core.stats.summary import task_of
from icds_core.syntax.parsers.base import ParserSpec, TreeSource
from icds_core.syntax.parsers.registry import find_parser
from icds_core.syntax.texts import Texts
from icds_core.transforms.base import SCORED, Transform
from icds_core.transforms.registry import TransformSpec, find_transform


@dataclass(frozen=True)
class Failure:
    name: str  # of the model or parser
    reason: str

    def __str__(self) -> str:
        return f"{self.name} failed: {self.reason}"


@dataclass
class Failures:
    by_part: dict[Hashable, Failure] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Failure]:
        return iter(dict.fromkeys(self.by_part.values()))

    def __bool__(self) -> bool:
        return bool(self.by_part)

    def __contains__(self, part: Hashable) -> bool:
        return part in self.by_part

    def add(self, part: Hashable, name: str, error: IcdsError) -> None:
        self.by_part[part] = Failure(name, str(error))

    def as_error(self) -> IcdsError:
        """For a run that has nothing else to show."""
        reasons = {failure.reason for failure in self}
        return IcdsError(reasons.pop() if len(reasons) == 1 else "\n".join(map(str, self)))

    @contextmanager
    def of(self, part: Hashable, name: str, *, others_remain: bool) -> Iterator[None]:
        """Notes an error in the block as that part's, unless it would befall any other too."""
        try:
            yield
        except InfrastructureError:
            raise
        except IcdsError as error:
            self.add(part, name, error)
            if others_remain:
                log.warning("%s failed, and the run goes on without it: %s", name, error)


T = TypeVar("T")


@dataclass(frozen=True)
class Skipped:
    kind: str
    name: str
    reason: str  # with the way to supply it


@dataclass(frozen=True)
class _Asked:
    name: str
    composition: Composition
    optional: bool = False


@dataclass
class Resolver:
    """An entry that cannot be had is None, and listed in `skipped`, if it is optional or `skip_unavailable` is set."""

    finder: Finder
    language: str | None = None
    skip_unavailable: bool = False
    corpus: str | None = None
    failures: Failures | None = None  # where broken models go; without it they are errors
    is_fitted: bool = False  # the transform is a saved system's, and needs no texts
    skipped: list[Skipped] = field(default_factory=list)
    _found: dict[str, Any] = field(default_factory=dict)
    _by_name: dict[str, Any] = field(default_factory=dict)

    def _once(
        self,
        kind: str,
        spec: DatasetSpec | EmbedderSpec | ParserSpec | TransformSpec | _Asked,
        language: str,
        find: Callable[["Resolver"], T],
    ) -> T | None:
        key = f"{kind} {language} {spec!r}"
        if key not in self._found:
            name = spec.name.replace(LANGUAGE, language)
            try:
                self._found[key] = find(replace(self, finder=replace(self.finder, is_optional=spec.optional)))
            except BrokenModelError as error:
                if self.failures is None:
                    raise
                self._found[key] = None
                self.failures.add(name, name, error)
            except UnavailableError as error:
                if not (spec.optional or self.skip_unavailable):
                    raise
                self._found[key] = None
                if (skipped := Skipped(kind, name, str(error))) not in self.skipped:
                    self.skipped.append(skipped)
        return self._found[key]

    @property
    def datasets(self) -> list[DatasetSource]:
        return [each for each in self._by_name.values() if isinstance(each, DatasetSource)]

    def dataset(self, spec: DatasetSpec) -> DatasetSource | None:
        return self._once("dataset", spec, "", lambda own: own._dataset(spec))

    def _dataset(self, spec: DatasetSpec) -> DatasetSource:
        return self._taken(find_specified(spec, self.finder), spec.language or self.language)

    def _taken(self, source: DatasetSource, language: str | None) -> DatasetSource:
        """The one that stands for its name in this run."""
        if source.averaged:
            source.lists["of"] = [self._taken(part, part.language or language) for part in source.averaged]
            languages = {part.language for part in source.averaged}
            source.language = languages.pop() if len(languages) == 1 else MANY_LANGUAGES
        source.take_language(language)
        if not source.language:
            log.warning("%s: no `language` is set, so its texts are taken to be English.", source.name)
            source.language = "en"
        earlier: DatasetSource = self._by_name.setdefault(f"dataset {source.name}", source)
        if (earlier.key, earlier.language) != (source.key, source.language):
            raise IcdsError(f"Two different datasets are both called '{source.name}'. Give one a `label`.")
        if source.metric and source.metric != (earlier.metric or source.metric):
            raise IcdsError(f"The dataset '{source.name}' is named with two main metrics. Give one a `label`.")
        earlier.metric = earlier.metric or source.metric
        if not earlier.is_read:
            earlier.read_if_allowed(self.finder)
        if earlier.averaged and earlier.is_read:
            earlier.metric = earlier.metric or _shared_metric(earlier)
        return earlier

    def embedder(self, spec: EmbedderSpec, language: str) -> Embedder | None:
        return self._once("embedder", spec, language, lambda own: own._embedder(spec, language))

    def _embedder(self, spec: EmbedderSpec, language: str) -> Embedder:
        found = find_embedder(spec, language, self.finder, self.corpus, find_texts)
        if found.language not in (None, language):
            log.warning(
                "%s was made for the language %s, but is used on texts in %s.", found.name, found.language, language
            )
        # Under a fixed name the options tell the models apart.
        is_known = spec.name not in found.model.names and not (found.model.resource and found.model.resource.is_pending)
        key = f"embedder {found.name} {language * (LANGUAGE in spec.name)}"
        if is_known and self._by_name.setdefault(key, found.model.id) != found.model.id:
            raise IcdsError(f"Two different embedders are both called '{found.name}'. Give one a `label`.")
        return found

    def transform(self, spec: TransformSpec, language: str, scored: DatasetSource | None) -> Transform | None:
        """None also for `none`."""

        def texts(finder: Finder, name: str) -> Texts:
            if name != SCORED:
                if (key := f"texts {language} {name}") not in self._found:
                    # A saved system holds the fit, and so has no need of these files.
                    self._found[key] = find_texts(name, language, replace(finder, found={}))
                return cast("Texts", self._found[key])
            if scored is None:
                raise IcdsError(f"`fit_on: {SCORED}` needs a dataset that is being scored.")
            return texts_of(scored, language)

        is_on_scored = scored and SCORED in str(spec.options.get("fit_on"))
        where = f"{language} {scored.name}" if scored and is_on_scored else language

        def find(own: Resolver) -> Transform | None:
            return find_transform(spec, language, own.finder, None if self.is_fitted else partial(texts, own.finder))

        return self._once("transform", spec, where, find)

    def composition(self, composition: Composition, language: str) -> Composition | None:
        if not isinstance(composition, OfWords):
            return composition
        asked = _Asked(composition.name, composition)
        return self._once("composition", asked, language, lambda own: composition.for_language(language, own.finder))

    def parser(self, spec: ParserSpec, language: str) -> TreeSource | None:
        return self._once("parser", spec, language, lambda own: find_parser(spec, language, own.finder))


def _shared_metric(mean: DatasetSource) -> str:
    mains = {part.name: part.metric or task_of(part.data).metrics(pooled=True)[0].name for part in mean.averaged}
    if len(set(mains.values())) > 1:
        each = ", ".join(f"{metric} on {name}" for name, metric in mains.items())
        raise IcdsError(f"{mean.name} needs a `metric`, since its datasets' main ones differ: {each}.")
    return next(iter(mains.values()))

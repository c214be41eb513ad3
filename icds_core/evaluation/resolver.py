"""Turning the names in a suite into datasets, embedders and parsers, each found once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from icds_core.algebra.composition import Composition, composition_named, composition_with
from icds_core.algebra.similarity import Similarity, similarity_named
from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.loading import DatasetSource, find_dataset
from icds_core.embedding.bags import BAGS
from icds_core.embedding.embedders import Embedder, bag_model, find_embedder
from icds_core.embedding.preference_embedders import find_preference_embedder
from icds_core.embedding.texts import Texts, find_texts, texts_of
from icds_core.embedding.transforms.transform import SCORED, Transform, find_transform
from icds_core.errors import BrokenModelError, IcdsError, UnavailableError
from icds_core.evaluation.failures import Failures
from icds_core.paths import anchored
from icds_core.preferences.settings import PRESETS
from icds_core.progress import log
from icds_core.store import Store
from icds_core.suite import CompositionSpec, DatasetSpec, EmbedderSpec, ParserSpec, SimilaritySpec, TransformSpec
from icds_core.syntax.parsers import TreeSource, find_parser

T = TypeVar("T")


@dataclass(frozen=True)
class Skipped:
    kind: str
    name: str
    reason: str  # with the way to supply it


@dataclass
class Resolver:
    """An entry that cannot be had is None, and listed in `skipped`, if it is optional or `skip_unavailable` is set."""

    base: Path
    fetcher: Fetcher
    store: Store
    language: str | None = None
    skip_unavailable: bool = False
    corpus: str | None = None
    failures: Failures | None = None  # where broken models go; without it they are errors
    skipped: list[Skipped] = field(default_factory=list)
    _found: dict[str, Any] = field(default_factory=dict)
    _by_name: dict[str, Any] = field(default_factory=dict)

    def _once(
        self,
        kind: str,
        spec: DatasetSpec | EmbedderSpec | ParserSpec | TransformSpec,
        language: str,
        find: Callable[[], T],
    ) -> T | None:
        key = f"{kind} {language} {spec!r}"
        if key not in self._found:
            try:
                self._found[key] = find()
            except BrokenModelError as error:
                if self.failures is None:
                    raise
                self._found[key] = None
                self.failures.add(spec.name, spec.name, error)
            except UnavailableError as error:
                if not (spec.optional or self.skip_unavailable):
                    raise
                self._found[key] = None
                if (skipped := Skipped(kind, spec.name, str(error))) not in self.skipped:
                    self.skipped.append(skipped)
        return self._found[key]

    def dataset(self, spec: DatasetSpec) -> DatasetSource | None:
        return self._once("dataset", spec, "", lambda: self._dataset(spec))

    def _dataset(self, spec: DatasetSpec) -> DatasetSource:
        options = spec.model_extra or {}
        source = find_dataset(spec.name, options, self.base, self.fetcher, self.store, patient=not spec.optional)
        source.name = spec.label or source.name
        if spec.label and spec.label != spec.name and spec.label in self.fetcher.catalog.listed:
            raise IcdsError(f"The label '{spec.label}' is a name in the catalog. Choose another.")
        asked = spec.language or self.language
        if source.language and asked and asked != source.language:
            raise IcdsError(f"The dataset '{source.name}' is in {source.language}, but `language` is {asked}.")
        if not (source.language or asked):
            log.warning("%s: no `language` is set, so its texts are taken to be English.", source.name)
        source.language = source.language or asked or "en"
        earlier: DatasetSource = self._by_name.setdefault(f"dataset {source.name}", source)
        if (earlier.key, earlier.language) != (source.key, source.language):
            raise IcdsError(f"Two different datasets are both called '{source.name}'. Give one a `label`.")
        return earlier

    def embedder(self, spec: EmbedderSpec, language: str | None = None) -> Embedder | None:
        """With a language, its stop list is read too."""
        own = f"documents in {language}" if spec.name in BAGS else ""
        found = self._once("embedder", spec, own, lambda: self._embedder(spec, language or "en"))
        if found is None or language is None:
            return found
        if found.language not in (None, language):
            log.warning(
                "%s was made for the language %s, but is used on texts in %s.", found.name, found.language, language
            )
        return self._once("embedder", spec, language, lambda: found.in_language(language, self.fetcher))

    def _embedder(self, spec: EmbedderSpec, language: str) -> Embedder:
        is_own = spec.name in self.fetcher.catalog.listed or anchored(spec.name, self.base).exists()
        if spec.name in BAGS and not is_own:
            texts = partial(self._texts, language=language, patient=not spec.optional)
            return find_embedder(spec, self.base, self.fetcher, bag_model(spec, texts))
        if spec.name in PRESETS:  # its corpus is an option, so one name may stand for several models
            return find_preference_embedder(spec, self.corpus, self.base, self.fetcher)
        found = find_embedder(spec, self.base, self.fetcher)
        if (
            not found.model.to_download
            and self._by_name.setdefault(f"embedder {found.name}", found.model.id) != found.model.id
        ):
            raise IcdsError(f"Two different embedders are both called '{found.name}'. Give one a `label`.")
        return found

    def transform(self, spec: TransformSpec, language: str, scored: DatasetSource | None = None) -> Transform | None:
        def texts(name: str) -> Texts:
            if name != SCORED:
                return self._texts(name, language=language, patient=not spec.optional)
            if scored is None:
                raise IcdsError(f"`fit_on: {SCORED}` needs a dataset that is being scored.")
            return texts_of(scored, language)

        where = f"{language} {scored.name}" if scored and SCORED in (spec.fit_on or ()) else language
        finding = partial(find_transform, spec, language, texts, self.base, self.fetcher, self.store)
        return self._once("transform", spec, where, finding)

    def _texts(self, name: str, *, language: str, patient: bool) -> Texts:
        if (key := f"texts {language} {name}") not in self._found:
            self._found[key] = find_texts(name, language, self.base, self.fetcher, self.store, patient=patient)
        return cast("Texts", self._found[key])

    def parser(self, spec: ParserSpec, language: str) -> TreeSource | None:
        return self._once("parser", spec, language, lambda: find_parser(spec, language, self.base, self.fetcher))

    def composition(self, spec: CompositionSpec) -> Composition:
        if spec.lambda_ is not None and spec.mu is not None:
            return composition_with(spec.lambda_, spec.mu)
        return composition_named(str(spec.name), self.base)

    def similarity(self, spec: SimilaritySpec) -> Similarity:
        return similarity_named(spec.name, spec.beta, self.base)

"""From a spec to a system: each name is found once, and each open setting gets its default."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.compositions.registry import COMPOSITIONS, CompositionSpec, find_composition
from icds_core.algebra.similarity import MEASURES, Similarity, SimilaritySpec, find_similarity
from icds_core.algebra.word_matching import WordByWord
from icds_core.base.errors import BrokenModelError, IcdsError, ImpossibleError, UnavailableError
from icds_core.base.progress import log
from icds_core.catalog.entries import LANGUAGE
from icds_core.catalog.finder import Finder
from icds_core.corpus.folder import Corpus
from icds_core.corpus.names import USUAL_CORPUS, named_corpus
from icds_core.embedders.base import Embedder
from icds_core.embedders.preferences import reduced
from icds_core.embedders.registry import EmbedderSpec, find_embedder
from icds_core.preferences.settings import PRESETS
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED, ParserSpec, Rules, TreeSource
from icds_core.syntax.parsers.registry import find_parser
from icds_core.syntax.phrases import TARGET
from icds_core.syntax.texts import IDIOM, TextFeatures, Texts
from icds_core.systems.recipe import Recipe, make_recipe, needs_dense, require_possible, with_usual_context
from icds_core.systems.spec import PresetEmbedder, SystemSpec
from icds_core.systems.system import UNSPLIT, System
from icds_core.transforms.base import SCORED, Transform
from icds_core.transforms.registry import TransformSpec, find_transform, spelled_out

T = TypeVar("T")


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


@dataclass(frozen=True)
class Skipped:
    kind: str
    name: str
    reason: str  # with the way to supply it


class SkippedError(Exception):
    """A system needs a part that was skipped. The argument is that part's axis."""


@dataclass
class SystemResolver(ABC):
    """A part that cannot be had is None, and listed in `skipped`, if it is optional or `skip_unavailable` is set."""

    finder: Finder
    language: str | None = None
    skip_unavailable: bool = False
    corpus: str | None = None
    failures: Failures | None = None  # where broken models go; without it they are errors
    is_fitted: bool = False  # the fits are a saved system's, and need no texts
    skipped: list[Skipped] = field(default_factory=list)
    _found: dict[Hashable, Any] = field(default_factory=dict)
    _by_name: dict[str, Any] = field(default_factory=dict)

    @abstractmethod
    def texts(self, name: str, language: str, finder: Finder) -> Texts:
        """To fit on. The name may be a dataset's, of which a system knows nothing."""

    @abstractmethod
    def scored_texts(self, name: str, language: str) -> Texts:
        """Those of the dataset that is being scored."""

    @abstractmethod
    def scored_phrases(self, name: str) -> tuple[str, ...]:
        """Those of a phrase set or a list of idioms, if it is at hand."""

    def _key(self, kind: str, spec: object, where: str = "") -> Hashable:
        """A grid brings the same objects again and again, and `repr` is slow."""
        return kind, where, self._kept(id(spec), lambda: (spec, repr(spec)))[1]

    def _kept(self, key: Hashable, find: Callable[[], T]) -> T:
        if key not in self._found:
            self._found[key] = find()
        return cast("T", self._found[key])

    def _once(self, kind: str, spec: Any, where: str, find: Callable[[Finder], T]) -> T | None:
        """`where` is a language, and perhaps more that the part depends on."""
        return self._kept(self._key(kind, spec, where), partial(self._unless_skipped, kind, spec, where, find))

    def _unless_skipped(self, kind: str, spec: Any, where: str, find: Callable[[Finder], T]) -> T | None:
        optional, name = getattr(spec, "optional", False), str(spec.name).replace(LANGUAGE, where)
        try:
            return find(replace(self.finder, is_optional=optional))
        except BrokenModelError as error:
            if self.failures is None:
                raise
            self.failures.add(name, name, error)
        except UnavailableError as error:
            if not (optional or self.skip_unavailable):
                raise
            if (skipped := Skipped(kind, name, str(error))) not in self.skipped:
                self.skipped.append(skipped)
        return None

    def embedder(self, spec: EmbedderSpec, language: str) -> Embedder | None:
        return self._once("embedder", spec, language, partial(self._embedder, spec, language))

    def _embedder(self, spec: EmbedderSpec, language: str, finder: Finder) -> Embedder:
        found = find_embedder(spec, language, finder, self.corpus, self.texts)
        if found.language not in (None, language):
            if isinstance(spec, PresetEmbedder):
                raise IcdsError(
                    f"The preset's {found.name} is for English. Name an `embedder` for texts in {language}."
                )
            log.warning(
                "%s was made for the language %s, but is used on texts in %s.", found.name, found.language, language
            )
        # Under a fixed name the options tell the models apart.
        is_known = spec.name not in found.model.names and not (found.model.resource and found.model.resource.is_pending)
        key = f"embedder {found.name} {language * (LANGUAGE in spec.name)}"
        if is_known and self._by_name.setdefault(key, found.model.id) != found.model.id:
            raise IcdsError(f"Two different embedders are both called '{found.name}'. Give one a `label`.")
        return found

    def _transform(self, spec: TransformSpec, texts: TextFeatures) -> tuple[Transform | None, TransformSpec | None]:
        language = texts.language

        def to_fit_on(finder: Finder, name: str) -> Texts:
            if name == SCORED:
                return self.scored_texts(texts.name, language)
            apart = replace(finder, found={})  # a saved system holds the fit, and so has no need of these files
            return self._kept(("texts", language, name), partial(self.texts, name, language, apart))

        def find(finder: Finder) -> tuple[Transform | None, TransformSpec | None]:
            found = find_transform(spec, language, finder, None if self.is_fitted else partial(to_fit_on, finder))
            return found, spelled_out(spec, found) if found else None

        where = f"{language} {texts.name}" if SCORED in str(spec.options.get("fit_on")) else language
        return _needed("transform", self._once("transform", spec, where, find))

    def composition(self, spec: CompositionSpec) -> Composition:
        return self._kept(self._key("composition", spec), partial(find_composition, spec, self.finder))

    def similarity(self, spec: SimilaritySpec) -> Similarity:
        return self._kept(self._key("similarity", spec), partial(find_similarity, spec, self.finder))

    def parser(self, spec: ParserSpec, language: str) -> TreeSource | None:
        return self._once("parser", spec, language, partial(find_parser, spec, language))

    def system(self, spec: SystemSpec, texts: TextFeatures) -> System:
        """The system that the spec stands for on such texts. Raises ImpossibleError, or SkippedError."""
        embedder = _needed("embedder", self._embedder_for(spec, texts))
        transform, transform_spec = self._transform(spec.transform, texts) if spec.transform else (None, None)
        own = {each.name: each for each in embedder.model.similarities(texts)}
        similarity = own.get(spec.similarity.name, own["euclidean"]) if own else self.similarity(spec.similarity)
        readout = spec.readout or (texts.readouts or ["text"])[0]
        named = self.composition(spec.composition) if spec.composition else None
        by_words, has_parser = bool(transform or similarity.alignment), bool(spec.parser) or readout == TARGET
        embedder = with_usual_context(embedder, named, texts, by_words=by_words, has_parser=has_parser)
        composition = self._composition(spec, embedder, transform, similarity, texts.language)
        embedder = reduced(embedder) if needs_dense(transform, composition, similarity) else embedder
        structure, direction = spec.structure or "sequence", spec.direction or "l2r"
        asked = Recipe(embedder.view, composition, None, structure, direction, readout, transform, spec.control)
        require_possible(embedder, asked, similarity, texts)
        parser, parser_spec = (None, None) if similarity.task else self._parser(spec.parser, asked, texts)
        recipe = make_recipe(embedder, replace(asked, parser=parser), similarity, texts)
        if recipe.composition.needs_corpus or similarity.task:
            embedder, recipe = self._with_corpus(embedder, recipe, spec, texts)
        models = embedder.model.resource, transform and transform.language_model
        settled: dict[str, Any] = {"embedder": embedder.spec, "transform": transform_spec, "parser": parser_spec}
        settled |= {"composition": _composition_spec(spec.composition, recipe), "readout": readout}
        settled |= {"structure": recipe.structure, "direction": recipe.direction, "language": texts.language}
        given: dict[str, Any] = {"name": similarity.name, "beta": similarity.beta, **(similarity.written_options or {})}
        settled["similarity"] = spec.similarity if similarity.plugin else SimilaritySpec.model_construct(**given)
        settled["pins"] = {each.origin: each.revision for each in models if each and each.revision}
        return System(embedder, recipe, similarity, spec=spec.model_copy(update=settled))

    def _needs_contexts(self, spec: SystemSpec) -> str | None:
        """What to call the part of it for which a corpus's dependency counts are not enough."""
        if task := MEASURES.get(spec.similarity.name):
            return f"`{spec.similarity.name}`" if task == IDIOM else None
        composition = self.composition(spec.composition) if spec.composition else None
        return f"`{composition.name}`" if composition and composition.needs_corpus else None

    def _embedder_for(self, spec: SystemSpec, texts: TextFeatures) -> Embedder | None:
        """A word space that names no corpus is counted from one that serves the whole system."""
        written, is_open = spec.embedder, not (spec.embedder.options.get("corpus") or self.corpus)
        if is_open and written.name in PRESETS and self._needs_contexts(spec):
            written = written.model_copy(update={"corpus": USUAL_CORPUS})
        return self.embedder(written, texts.language)

    def _with_corpus(
        self, embedder: Embedder, recipe: Recipe, spec: SystemSpec, texts: TextFeatures
    ) -> tuple[Embedder, Recipe]:
        """A saved system holds a composition's fit, and so has no need of its corpus."""
        assert embedder.spec
        name, is_fitted = embedder.spec.options.get("corpus") or self.corpus, recipe.composition.is_fitted
        needs, where = self._needs_contexts(spec), texts.language
        if is_fitted and self.is_fitted:
            return embedder, recipe

        def find(finder: Finder) -> Corpus:
            corpus = named_corpus(name, where, replace(finder, found={}) if is_fitted else finder, needs)
            if (corpus.language or where).partition("-")[0] != where.partition("-")[0]:
                raise IcdsError(f"The corpus {corpus.name} is in {corpus.language}, but the texts are in {where}.")
            return corpus

        corpus = _needed("embedder", self._once("corpus of", spec.embedder, f"{where} {needs} {is_fitted}", find))
        held_out = self.scored_phrases(texts.name) if is_fitted and (texts.roles is not None or texts.task) else ()
        embedder = replace(embedder, spec=embedder.spec.model_copy(update={"corpus": name or corpus.name}))
        return embedder, replace(recipe, corpus=corpus, held_out=held_out)

    def for_plain_texts(
        self, spec: SystemSpec, *, has_trees: bool = False, name: str = "a plain text", task: str | None = None
    ) -> System:
        """`name` is that of the dataset which `fit_on: scored` means. Raises IcdsError."""
        try:
            texts = TextFeatures(name, spec.language, has_trees=has_trees, is_parsed=not has_trees, task=task)
            return replace(self.system(spec, texts), resolver=self)
        except SkippedError as axis:
            reasons = (each.reason for each in self.skipped)
            raise IcdsError(" ".join([f"This needs one `{axis}` that can be had.", *reasons])) from None
        except ImpossibleError as reason:
            raise IcdsError(f"This is not possible: {reason}.") from None

    def _composition(
        self, spec: SystemSpec, embedder: Embedder, transform: Transform | None, similarity: Similarity, language: str
    ) -> Composition:
        """By default a baseline's or a model's own way, unless other settings speak of word vectors; else `inf`."""
        if similarity.alignment:
            found: Composition = WordByWord.for_options(similarity.alignment)
        elif similarity.task and (similarity.name != "compositionality" or not spec.composition):
            found = COMPOSITIONS["mean" if similarity.name == "compositionality" else "sum"]
        elif spec.composition:
            found = self.composition(spec.composition)
        elif embedder.view.reads_roles:
            found = COMPOSITIONS["incremental"]
        else:
            pooling = None if spec.structure or spec.direction or spec.parser else embedder.pooling
            usual = transform.method.composition if transform else pooling
            found = COMPOSITIONS[embedder.composition or usual or "inf"]
        return _needed("composition", self._once("composition", found, language, partial(found.for_language, language)))

    def _parser(
        self, named: ParserSpec | None, asked: Recipe, texts: TextFeatures
    ) -> tuple[TreeSource | None, ParserSpec | None]:
        """Unless one is named: the texts' own trees, or the tokeniser if that will do, or the composition's usual.

        A phrase's columns and a dataset's own labels go before any parser, which could only guess at them.
        """
        parser, composition = named and self.parser(named, texts.language), asked.composition
        if asked.needs_phrases or not asked.needs_words:
            return None, None
        if texts.roles is not None or texts.has_labels:
            for_other_texts = named.model_copy(update={"optional": False}) if named and parser else None
            return RELEASED if texts.has_labels else BY_ROLES, for_other_texts
        if composition.needs_roles:
            return None, None
        if not named:
            is_target = asked.readout == TARGET
            needs_labels = asked.view.needs_parses or (composition.needs_labels and not is_target)
            if texts.has_trees and not needs_labels:
                return RELEASED, None
            if not needs_labels and (composition.order_free or asked.structure == "sequence" or is_target):
                if not texts.is_split:
                    raise ImpossibleError(UNSPLIT)
                return Rules.of(texts.language), None
            parser = self.parser(named := ParserSpec(name=composition.usual_parser), texts.language)
        return _needed("parser", parser or None), named.model_copy(update={"optional": False})


def _needed(axis: str, part: T | None) -> T:
    if part is None:
        raise SkippedError(axis)
    return part


def _composition_spec(written: CompositionSpec | None, recipe: Recipe) -> CompositionSpec | None:
    found = recipe.composition
    if found.plugin or found.keeps_words:
        return written.model_copy(update=found.written_options) if found.plugin and written else None
    named = {"name": found.name} if found.name in COMPOSITIONS else {"lambda": found.lambda_, "mu": found.mu}
    return CompositionSpec.model_construct(**named, **found.written_options or {})

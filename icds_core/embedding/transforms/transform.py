"""A transform with every setting resolved, and finding what its settings name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.corpus.folder import word_counts_in
from icds_core.embedding.embedders import find_embedder, names_hub_model
from icds_core.embedding.model_facts import is_transformer
from icds_core.embedding.texts import DEFAULT_TEXT, Texts
from icds_core.embedding.transforms.frequencies import (
    Probabilities,
    WordFreq,
    of_counts,
    read_word_counts,
    wordfreq_code,
)
from icds_core.errors import IcdsError, NotFetchedError
from icds_core.hashing import digest, package_versions
from icds_core.paths import anchored, looks_like_path
from icds_core.store import Store
from icds_core.store.parcels import located
from icds_core.suite import EmbedderSpec, TransformSpec

WORDFREQ, SCORED = "wordfreq", "scored"
OF_SENTENCES = ("sif", "usif")  # these weigh words by p, and are fitted on the weighted means of sentences
COUNTS_STAGE = "word-counts"
WORDS_TO_FIT_ON = 20_000

_OF_WORDS = {"fit_on": None, "fit_size": None, "weighted": None, "alpha": None, "p": None}
# The options of each transform, with their defaults.
OPTIONS: dict[str, dict[str, Any]] = {
    "none": {},
    "norm": {"alpha": 0.5, "p": None},
    "centre": _OF_WORDS,
    "standardise": _OF_WORDS,
    "remove_top": {"components": 1, **_OF_WORDS},
    "whiten": {"strength": 1.0, **_OF_WORDS},
    "sif": {"a": 1e-3, "components": 1, "fit_on": None, "fit_size": None, "p": None},
    "usif": {"components": 5, "fit_on": None, "fit_size": None, "p": None},
}


@dataclass(frozen=True)
class ProbabilitySource:
    id: str
    kind: Literal["wordfreq", "counts", "model"] = field(compare=False)
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)
    language: str = field(default="", compare=False)
    to_download: str | None = field(default=None, compare=False)

    def open(self, store: Store) -> Probabilities:
        if self.kind == "wordfreq":
            return WordFreq(self.language)
        if self.kind == "counts":
            return of_counts(pl.read_parquet(store.require(COUNTS_STAGE, self.id).file("counts.parquet"), glob=False))
        from icds_core.embedding.transforms.surprisal import Surprisal  # PyTorch takes seconds to import

        assert self.resource is not None
        return Surprisal(located(self.resource.path))


@dataclass(frozen=True)
class Sample:
    """Part of what a transform is fitted on: at most `size` of wordfreq's commonest words, or of a text's sentences."""

    source: Texts | ProbabilitySource
    size: int | None


@dataclass(frozen=True)
class Transform:
    """A setting that does not apply is None."""

    name: str
    samples: tuple[Sample, ...] = ()
    weighted: bool | None = None
    components: int | None = None
    strength: float | None = None
    a: float | None = None
    alpha: float | None = None
    p: ProbabilitySource | None = None
    fit_on: str | None = field(default=None, compare=False)  # as the tables show it
    fit_size: int | None = field(default=None, compare=False)

    @property
    def needs_whole_words(self) -> bool:
        return self.p is not None

    @property
    def reads_context(self) -> bool:
        return self.p is not None and self.p.kind == "model"

    @property
    def inputs(self) -> list[Texts | ProbabilitySource]:
        return [*(sample.source for sample in self.samples), *([self.p] if self.p else [])]

    @property
    def _numbers(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("weighted", "components", "strength", "a", "alpha")}

    @cached_property
    def identity(self) -> dict[str, Any]:
        samples = [(sample.source.id, sample.size) for sample in self.samples]
        return {"name": self.name, "samples": samples, "p": self.p and self.p.id, **self._numbers}

    @property
    def options(self) -> dict[str, Any]:
        return {**self._numbers, "fit_on": self.fit_on, "fit_size": self.fit_size, "p": self.p and self.p.name}

    @property
    def sources(self) -> dict[str, str]:
        """The version behind each name."""
        return {f"{'text' if isinstance(each, Texts) else 'p'} {each.name}": each.id for each in self.inputs}


NO_TRANSFORM = Transform("none")


def find_transform(
    spec: TransformSpec, language: str, texts_named: Callable[[str], Texts], base: Path, fetcher: Fetcher, store: Store
) -> Transform:
    given, name = spec.model_dump(exclude={"name", "optional"}, exclude_none=True), spec.name
    if foreign := sorted(given.keys() - OPTIONS[name].keys()):
        has = f"It has {', '.join(OPTIONS[name])}." if OPTIONS[name] else "To set norms alone, use `norm`."
        raise IcdsError(f"The transform `{name}` has no option `{foreign[0]}`. {has}")
    if name == "none":
        return NO_TRANSFORM
    options = OPTIONS[name] | given
    if "p" in given and options.get("alpha", 0) is None:
        raise IcdsError(f"The transform `{name}` uses `p` only to set norms, so it needs `alpha` too.")
    p_name, p = options.pop("p") or WORDFREQ, None
    if options.get("alpha") or name in OF_SENTENCES:
        p = _find_probabilities(p_name, language, base, fetcher, store, optional=spec.optional)
        if p.kind == "model" and name in OF_SENTENCES:
            raise IcdsError(f"The transform `{name}` needs each word's frequency, and {p.name} is a language model.")
    if name == "norm":
        return Transform(name, p=p, **options)
    names = sorted(set(options["fit_on"] or [DEFAULT_TEXT if name in OF_SENTENCES else WORDFREQ]))
    if name in OF_SENTENCES and WORDFREQ in names:
        raise IcdsError(f"The transform `{name}` is fitted on sentences, and {WORDFREQ} has only words.")
    size = options["fit_size"]
    samples = tuple(
        Sample(_wordfreq(language), size or WORDS_TO_FIT_ON) if each == WORDFREQ else Sample(texts_named(each), size)
        for each in names
    )
    if options.get("weighted", False) is None:
        options["weighted"] = names != [WORDFREQ]  # as the source stands: a list has each word once
    shown = (each if each == SCORED else sample.source.name for each, sample in zip(names, samples, strict=True))
    options["fit_on"] = "+".join(shown)
    return Transform(name, samples, p=p, **options)


def _wordfreq(language: str) -> ProbabilitySource:
    code = wordfreq_code(language)
    return ProbabilitySource(digest(package_versions(WORDFREQ), code)[:16], "wordfreq", WORDFREQ, language=code)


def _find_probabilities(
    name: str, language: str, base: Path, fetcher: Fetcher, store: Store, *, optional: bool
) -> ProbabilitySource:
    if name == WORDFREQ:
        return _wordfreq(language)
    path, catalog = anchored(name, base), fetcher.catalog
    if name in catalog.names("embedder") or is_transformer(path) or names_hub_model(name, path):
        model = find_embedder(EmbedderSpec(name=name, optional=optional), base, fetcher).model
        if model.kind != "transformer":
            raise IcdsError(f"`p` names frequencies or a language model, and {name} is a {model.kind}.")
        return ProbabilitySource(model.id, "model", model.name, model.resource, to_download=model.to_download)
    if not (name in catalog.listed or path.exists() or looks_like_path(name)):
        catalog.get(
            name, "embedder", "wordlist", hint=f"`p` is {WORDFREQ}, a language model, or a file of word counts."
        )
    if name in catalog.names("counts", "corpus"):
        raise IcdsError(f"'{name}' has no counts of words for `p`. A folder from `icds corpus build` has them.")
    try:
        resource = word_counts_in(fetcher.find(name, base, "wordlist", patient=not optional))
    except NotFetchedError as pending:
        return ProbabilitySource(digest(name), "counts", name, to_download=str(pending))
    source = ProbabilitySource(resource.checksum[:16], "counts", resource.name, resource)
    if store.get(COUNTS_STAGE, source.id) is None:
        counts = read_word_counts(resource.path)
        with store.put(COUNTS_STAGE, source.id) as draft:
            counts.write_parquet(draft.folder / "counts.parquet")
    return source

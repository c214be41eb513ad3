"""Which kind of embedder a name stands for, and the options that all kinds share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, StrictInt, model_validator

from icds_core.base.errors import IcdsError, UnavailableError, unknown_name
from icds_core.base.plugins import installed_names
from icds_core.base.privacy import without_home
from icds_core.base.settings import Axis, Named, as_list, require_keys, validate, values_of
from icds_core.base.store import digest
from icds_core.catalog.entries import LANGUAGE, Catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, read_wordlist, unquote_word
from icds_core.embedders.base import Embedder, EmbedderOptions, EmbedderRequest, Model, WordOptions
from icds_core.embedders.baselines import Bag, Surface
from icds_core.embedders.plugin import PluginEmbedder
from icds_core.embedders.preferences import PreferenceEmbedder
from icds_core.embedders.table import StaticEmbedder
from icds_core.embedders.transformer import Transformer
from icds_core.syntax.spelling import fold_case, has_dotless_i
from icds_core.syntax.texts import FindTexts

# The first that claims a name gets it.
EMBEDDERS: list[type[Model]] = [
    PreferenceEmbedder,
    Bag,
    PluginEmbedder,
    Surface,
    Transformer,
    StaticEmbedder,
]


class EmbedderSpec(Named):
    model_config = ConfigDict(extra="allow")  # the options, which are checked once its kind is known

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

    @model_validator(mode="after")
    def _known_keys(self) -> Self:
        require_keys(
            self.model_extra or (),
            {*EmbedderSpec.model_fields, *(key for each in EMBEDDERS for key in each.Options.model_fields)},
        )
        return self

    def in_place_of(self, usual: "EmbedderSpec") -> "EmbedderSpec":
        """With `usual`'s options where it gives none, unless it is known by its name to have no such option."""
        kind = next((each for each in EMBEDDERS if self.name in each.names), None)
        taken = {key: value for key, value in usual.options.items() if not kind or key in kind.Options.model_fields}
        return self.model_copy(update=taken | self.options)

    @property
    def each_layer(self) -> list["EmbedderSpec"]:
        return [self.model_copy(update={"layer": (layer,)}) for layer in self.layers or ()] or [self]


def find_embedder(
    spec: EmbedderSpec, language: str, finder: Finder, corpus: str | None = None, find_texts: FindTexts | None = None
) -> Embedder:
    request = EmbedderRequest(spec.name.replace(LANGUAGE, language), finder, spec.options, language, corpus, find_texts)
    if LANGUAGE in spec.name and not (
        request.names_file or request.name in installed_names("embedders") or ":" in spec.name
    ):
        raise UnavailableError(
            f"There is no embedder {request.name} for the language {language}. "
            "To supply one, give it an entry in your catalog, or name another model with --embedder."
        )
    kind, listed = kind_of(request), request.listed
    if foreign := sorted(request.options.keys() - kind.Options.model_fields.keys()):
        raise IcdsError(
            f"Embedder '{spec.label or request.name}' is a {kind.kind}, which has no option `{foreign[0]}`. "
            f"It has {', '.join(kind.Options.model_fields)}."
        )
    options = validate(kind.Options, request.options, f"Embedder '{request.name}'")
    found = kind.find(request, options)
    if listed:
        found = replace(found, language=listed.entry.language, preset=listed.entry.options)
    if isinstance(options, WordOptions) and options.stopwords:
        start = finder.at(listed.base) if listed and "stopwords" not in spec.options else finder
        wanted = DEFAULT_STOPWORDS if options.stopwords is True else options.stopwords
        found = _with_stop_list(found, start.find(wanted, "wordlist"), language, finder.catalog)
    view = replace(found.view, dotless_i=has_dotless_i(language) and bool(found.view.lowercase or found.stop_list))
    of_any_language = without_home(spec.name).replace(LANGUAGE, "*")
    name = spec.label or (of_any_language if LANGUAGE in spec.name else found.name)
    drop_empty, settled = options.empty_texts == "drop", _settled_options(options, found, corpus)
    if listed and "stopwords" in listed.entry.options.keys() - spec.options.keys():
        del settled["stopwords"]  # its path starts at the entry's catalog
    spelled_out = spec.model_copy(update={**settled, "layers": None, "optional": False})
    return replace(found, name=name, view=view, drop_empty=drop_empty, is_swept=bool(spec.layers), spec=spelled_out)


def _settled_options(options: EmbedderOptions, found: Embedder, corpus: str | None) -> dict[str, Any]:
    """With what the model and the language made of those that were left open."""
    view, settled = found.view, {name: getattr(options, name) for name in type(options).model_fields}
    shown = found.model.options(view)
    usual = {
        "corpus": shown.get("corpus") and (corpus or shown["corpus"]),
        "documents": as_list(shown.get("documents")),
    }
    usual |= {"layer": view.layers, "words": view.words, "lowercase": view.lowercase, "unknown": view.unknown}
    usual |= dict(view.preferences or ())
    settled |= {name: usual.get(name) for name, value in settled.items() if value is None}
    return settled | ({"stopwords": DEFAULT_STOPWORDS} if settled.get("stopwords") is True else {})


def kind_of(request: EmbedderRequest) -> type[Model]:
    if kind := next((each for each in EMBEDDERS if each.claims(request)), None):
        return kind
    name, catalog = request.name, request.finder.catalog
    if name in catalog.listed:
        catalog.get(name, "embedder")  # which says what it is instead
    for listed in catalog.listed.values():
        if any(str(source.hub).endswith(f"/{name}") for source in listed.entry.sources):
            raise IcdsError(f"Unknown embedder '{name}'. Did you mean '{listed.name}'? Hub names are owner/name.")
    fixed = [*(name for each in EMBEDDERS for name in each.names), *installed_names("embedders")]
    hint = f"Others are {', '.join(fixed)}, a path, owner/name on the hub, or file.py:function."
    raise unknown_name("embedder", name, [*catalog.names("embedder"), *fixed], hint)


def _with_stop_list(embedder: Embedder, stop_list: Resource, language: str, catalog: Catalog) -> Embedder:
    lines = () if stop_list.is_pending else read_wordlist(stop_list, catalog, language)
    written, by_case = set(map(unquote_word, lines)), embedder.view.lowercase == "auto"
    words = frozenset(written | {fold_case(word, dotless_i=has_dotless_i(language)) for word in written})
    checksum = digest(sorted(lines if by_case else {line.lower() for line in lines}))
    view = replace(embedder.view, stopwords=words, stopwords_checksum=checksum)
    return replace(embedder, view=view, stop_list=stop_list)

"""From an embedder's name and options to what a worker loads and how it reads it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from icds_core.catalog.entries import Listed
from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.catalog.hub import is_commit
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, read_wordlist
from icds_core.corpus.folder import Corpus
from icds_core.embedding.bags import BAGS, BagEncoder
from icds_core.embedding.custom import CustomEncoder
from icds_core.embedding.encoding import Encoder, Precision, View
from icds_core.embedding.in_context import PreferenceEncoder
from icds_core.embedding.model_facts import ModelFacts, is_transformer, read_model_facts
from icds_core.embedding.static import StaticEncoder
from icds_core.embedding.static_table import open_table
from icds_core.embedding.texts import DEFAULT_TEXT, Texts
from icds_core.embedding.vector_files import is_spacy_model
from icds_core.errors import BrokenModelError, IcdsError, NotFetchedError, UnavailableError
from icds_core.hashing import content_checksum, digest, package_versions
from icds_core.paths import anchored, looks_like_path
from icds_core.plugins import Plugin, find_plugin, names_plugin
from icds_core.plugins.arguments import paths_found, paths_in, with_paths
from icds_core.preferences import model as preferences
from icds_core.preferences.model import PreferenceModel
from icds_core.preferences.settings import PRESETS
from icds_core.settings import validated
from icds_core.store import Store
from icds_core.store.parcels import Paths, located
from icds_core.suite import EmbedderOptions, EmbedderSpec

Kind = Literal["table", "transformer", "plug-in", "preference model", "bag of words", "predictions"]

_OPTIONS: dict[Kind, set[str]] = {
    "table": {"lowercase", "unknown"},
    "transformer": {"layer", "combine", "words", "revision", "lowercase", "unknown", "precision", "prefix"},
    "plug-in": {"lowercase", "unknown", "arguments"},
    "bag of words": {"lowercase", "documents"},
}
_OPTIONS_OF_ALL = {"stopwords", "punctuation", "empty_texts"}
_LIBRARIES: dict[Kind, tuple[str, ...]] = {
    "table": ("gensim",),
    "transformer": ("torch", "transformers", "tokenizers", "sentence-transformers"),
    "plug-in": (),
    "preference model": ("scipy",),
    "bag of words": (),
}
_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".kv", ".gz", ".bz2", ".xz", ".zip", ".model", ".w2v", ".emb")


@dataclass(frozen=True)
class Model:
    """What one worker loads, once. Embedders that differ only in how they read it share it."""

    id: str
    kind: Kind = field(compare=False)
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)
    facts: ModelFacts | None = field(default=None, compare=False)
    plugin: Plugin | None = field(default=None, compare=False)
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)
    to_download: str | None = field(default=None, compare=False)
    corpus: Corpus | None = field(default=None, compare=False)  # a preference model's; its `resource` is a table
    precision: Precision | None = None  # a transformer's, unless it is float32
    prefix: str = ""  # what a transformer reads before each text
    documents: tuple[Texts, ...] = field(default=(), compare=False)  # whose sentences give TF-IDF its weights

    @property
    def key(self) -> str:
        settings = [self.precision, self.prefix] if self.prefix else [self.precision]
        return digest(self.id, *settings) if any(settings) else self.id

    @property
    def parcels(self) -> list[Paths]:
        """What a worker reads outside the store."""
        if self.plugin:
            return [self.plugin.sources.parcel, *((path,) for path in paths_in(self.arguments))]
        return [(self.resource.path,)] if self.facts and self.resource else []

    @property
    def libraries(self) -> dict[str, str | None]:
        own = {"preferences": str(preferences.STAGE_VERSION)} if self.corpus else {}
        return package_versions("numpy", "numba", *_LIBRARIES[self.kind]) | own

    @property
    def uses_gpu(self) -> bool:
        """Where there is one."""
        return self.kind in ("transformer", "plug-in") and self.precision != "int8"

    @property
    def memory_bytes(self) -> int:
        """A generous guess at one worker's needs. A table is shared, and so costs nothing more."""
        if self.kind != "transformer" or self.resource is None:
            return (2 if self.corpus else 1) * 2**30
        files = self.resource.path.rglob("*")
        return 2**30 + 2 * sum(file.stat().st_size for file in files if file.suffix in (".safetensors", ".bin"))

    def preference_model(self, view: View) -> PreferenceModel:
        assert self.corpus is not None and view.preferences is not None
        return PreferenceModel(self.corpus, self.resource, view.preferences)

    def open(self, store: Store) -> Encoder:
        if self.plugin:
            return CustomEncoder(self.plugin, with_paths(self.arguments, lambda path: str(located(path))))
        if self.corpus:
            return PreferenceEncoder(lambda view: self.preference_model(view).open(store))
        if self.kind == "bag of words":
            sentences = (each.sentences(store)["sequence"].struct.field("words") for each in self.documents)
            return BagEncoder([words for each in sentences for words in each.to_list()])
        assert self.resource is not None
        if self.facts is None:
            return StaticEncoder(open_table(self.resource, store))
        from icds_core.embedding.network import Network  # PyTorch takes seconds to import
        from icds_core.embedding.transformer import TransformerEncoder

        folder, facts = located(self.resource.path), self.facts
        return TransformerEncoder(
            Network(folder, layers=facts.layers, has_head=facts.has_head, precision=self.precision, prefix=self.prefix)
        )


@dataclass(frozen=True)
class Embedder:
    name: str
    model: Model
    view: View
    drop_empty: bool
    is_default_view: bool  # no layer or word option was chosen
    language: str | None  # as the catalog declares it
    stop_list: Resource | None
    preset: dict[str, Any] = field(compare=False)  # the options of its catalog entry
    is_swept: bool = field(default=False, compare=False)  # its layer is one of several to choose from

    def in_language(self, language: str, fetcher: Fetcher) -> "Embedder":
        """With the stop list read, which may depend on the language."""
        if self.stop_list is None:
            return self
        words = frozenset(word.lower() for word in read_wordlist(self.stop_list, fetcher.catalog, language))
        return replace(self, view=replace(self.view, stopwords=words, stopwords_checksum=digest(sorted(words))))


def find_embedder(spec: EmbedderSpec, base: Path, fetcher: Fetcher, bag: Model | None = None) -> Embedder:
    """`bag` is the model of one of `BAGS`."""
    listed = fetcher.catalog.get(spec.name, "embedder") if spec.name in fetcher.catalog.listed else None
    preset = listed.entry.options if listed else {}
    own = spec.model_dump(include=set(EmbedderOptions.model_fields), exclude_none=True)
    options = validated(EmbedderOptions, {**preset, **own}, f"Embedder '{spec.name}'")
    model = bag or _find_model(spec, options, listed, base, fetcher)
    name = spec.label or model.name
    given = set(options.model_dump(exclude_none=True))
    if foreign := sorted(given - _OPTIONS[model.kind] - _OPTIONS_OF_ALL):
        raise IcdsError(f"Embedder '{name}' is a {model.kind}, which has no option `{foreign[0]}`.")
    if options.precision not in (None, "float32"):
        model = replace(model, precision=options.precision)
    model = replace(model, prefix=options.prefix or "")
    stop_list = None
    if options.stopwords:
        wanted = DEFAULT_STOPWORDS if options.stopwords is True else options.stopwords
        start = listed.base if listed and "stopwords" not in own else base
        try:
            stop_list = fetcher.find(wanted, start, "wordlist", patient=not spec.optional)
        except NotFetchedError as pending:
            model = replace(model, id=digest(model.id, wanted), to_download=model.to_download or str(pending))
    view = _transformer_view(name, options, model.facts) if model.kind == "transformer" else View()
    if model.kind != "transformer" or view.words == "alone":
        lowercase = model.kind != "plug-in" if options.lowercase is None else options.lowercase
        view = replace(view, lowercase=lowercase, unknown=options.unknown or "skip")
    if bag:
        view = replace(view, unknown=None, is_bag=True)
    if view.unknown == "subwords" and model.kind != "table":
        raise IcdsError(f"Embedder '{name}': `unknown: subwords` needs a fastText model.")
    if view.words != "pieces":
        view = replace(view, punctuation=options.punctuation != "drop")
    is_default = not given & {"layer", "words"}
    language = listed.entry.language if listed else None
    drop_empty = options.empty_texts == "drop"
    return Embedder(name, model, view, drop_empty, is_default, language, stop_list, preset, bool(spec.layers))


def bag_model(spec: EmbedderSpec, texts_named: Callable[[str], Texts]) -> Model:
    if spec.documents and spec.name == "overlap":
        raise IcdsError("Embedder 'overlap' weighs every word alike, and has no option `documents`.")
    documents = tuple(map(texts_named, sorted(set(spec.documents or [DEFAULT_TEXT])))) if spec.name == "tfidf" else ()
    identity, pending = (
        digest(spec.name, [each.id for each in documents])[:16],
        (each.to_download for each in documents),
    )
    return Model(
        identity, "bag of words", spec.name, documents=documents, to_download=next(filter(None, pending), None)
    )


def _transformer_view(name: str, options: EmbedderOptions, facts: ModelFacts | None) -> View:
    words = options.words or "pieces"
    if words != "alone" and (options.lowercase is not None or options.unknown):
        raise IcdsError(
            f"Embedder '{name}': `lowercase` and `unknown` need `words: alone`; in context, the model decides."
        )
    if words == "pieces" and (options.stopwords or options.punctuation == "drop"):
        raise IcdsError(f"Embedder '{name}': leaving words out needs whole words. Add `words: mean` or `words: first`.")
    layers = options.layer or (-1,)
    if facts:
        if outside := [layer for layer in layers if not -facts.layers - 1 <= layer <= facts.layers]:
            raise IcdsError(f"Embedder '{name}' has the layers 0 to {facts.layers}, and no layer {outside[0]}.")
        layers = tuple(layer % (facts.layers + 1) for layer in layers)
    if len(set(layers)) < len(layers):
        raise IcdsError(f"Embedder '{name}': a layer is named twice.")
    if (len(layers) > 1) != (options.combine is not None):
        raise IcdsError(
            f"Embedder '{name}': several layers go with `combine: sum` or `combine: concat`. "
            "To compare layers, list the embedder once for each."
        )
    if words == "alone" and options.layer is None and (facts is None or facts.has_head):
        return View(words=words)
    return View(layers=tuple(sorted(layers)), combine=options.combine, words=words)


def _find_model(
    spec: EmbedderSpec, options: EmbedderOptions, listed: Listed | None, base: Path, fetcher: Fetcher
) -> Model:
    name, path = spec.name, anchored(spec.name, base)
    if listed is None and names_plugin(name):
        return _plugin_model(find_plugin(name, base), options.arguments or {}, base)
    repository = next((source.hub for source in listed.entry.sources if source.hub), None) if listed else None
    if listed is None and names_hub_model(name, path):
        repository = name
    if options.revision and not repository:
        raise IcdsError(f"Embedder '{name}' is not a model on the hub, and so has no `revision`.")
    try:
        if repository and (listed is None or options.revision):
            resource = _from_hub(name, repository, options.revision, fetcher, patient=not spec.optional)
        elif listed or path.exists() or looks_like_path(name):
            resource = fetcher.find(name, base, "embedder", patient=not spec.optional)
        else:
            _suggest_hub_name(name, fetcher)
            hint = f"Others are {', '.join([*PRESETS, *BAGS])}, a path, owner/name on the hub, or file.py:function."
            resource = fetcher.fetch(fetcher.catalog.get(name, "embedder", hint=hint))
    except NotFetchedError as pending:
        kind: Kind = "transformer" if repository else "table"
        return Model(digest(repository or name, options.revision), kind, name, to_download=str(pending))
    if resource.path.is_dir() and is_transformer(resource.path):
        with _as_broken_model():
            facts = read_model_facts(resource.path)
        return Model(resource.checksum[:16], "transformer", resource.name, resource, facts)
    if resource.path.is_dir() and not is_spacy_model(resource.path):
        raise BrokenModelError(
            f"The folder {resource.path} holds neither a transformer (config.json) nor a spaCy model."
        )
    return Model(resource.checksum_with_companions[:16], "table", resource.name, resource)


def _suggest_hub_name(name: str, fetcher: Fetcher) -> None:
    for listed in fetcher.catalog.listed.values():
        if any(str(source.hub).endswith(f"/{name}") for source in listed.entry.sources):
            raise IcdsError(f"Unknown embedder '{name}'. Did you mean '{listed.name}'? Hub names are owner/name.")


def names_hub_model(name: str, path: Path) -> bool:
    shaped = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) is not None
    return shaped and not path.exists() and not name.endswith(_FILE_SUFFIXES)


def _from_hub(name: str, repository: str, revision: str | None, fetcher: Fetcher, *, patient: bool) -> Resource:
    try:
        resource = fetcher.from_hub(name, repository, revision, patient=patient)
    except NotFetchedError:
        raise
    except UnavailableError as error:
        raise UnavailableError(
            f"'{name}' cannot be had: it is no local path, and {error}. To supply it, name a folder that holds it."
        ) from error
    if is_commit(revision) and resource.revision != revision:
        raise UnavailableError(f"'{name}' cannot be had at the commit {revision}. Name a folder that holds it.")
    return resource


@contextmanager
def _as_broken_model() -> Iterator[None]:
    try:
        yield
    except IcdsError as error:
        raise BrokenModelError(str(error)) from error


def _plugin_model(plugin: Plugin, arguments: dict[str, Any], base: Path) -> Model:
    """An argument that names a file or folder is passed as a full path, and its content joins the key."""
    with _as_broken_model():
        plugin.load()
    found = paths_found(arguments, base)
    identity = digest(plugin.checksum, repr(with_paths(found, content_checksum)))
    shown = ", ".join(f"{key}={value}" for key, value in sorted(arguments.items()))
    name = plugin.label + (f"({shown})" if shown else "")
    return Model(identity[:16], "plug-in", name, plugin=plugin, arguments=found)

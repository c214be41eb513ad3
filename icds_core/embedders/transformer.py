"""A transformer, or a static sentence model, from the hub or a folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import StrictInt

from icds_core.base.errors import IcdsError, ImpossibleError, as_broken_model
from icds_core.base.executor import local_path
from icds_core.base.settings import Axis
from icds_core.base.store import Store, digest, package_versions
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import NotFetchedError
from icds_core.embedders.base import Embedder, EmbedderRequest, Model, WordOptions
from icds_core.embedders.model_facts import ModelFacts, read_model_facts
from icds_core.embedders.view import Precision, Unknown, View, WordEncoder, WordPooling

STAGE_VERSION = 2  # of the vectors that a network gives


def is_transformer(folder: Path) -> bool:
    return (folder / "config.json").is_file() or (folder / "modules.json").is_file()


class TransformerOptions(WordOptions):
    layer: Axis[StrictInt] = None
    combine: Literal["sum", "concat"] | None = None
    words: WordPooling | None = None
    unknown: Unknown | None = None
    revision: str | None = None
    precision: Precision = "float32"
    prefix: str = ""


@dataclass(frozen=True)
class Transformer(Model):
    resource: Resource = field(compare=False)
    facts: ModelFacts | None = field(default=None, compare=False)  # None until it is downloaded
    precision: Precision | None = None  # unless it is float32
    prefix: str = ""  # what it reads before each text

    kind = "transformer"
    Options = TransformerOptions
    libraries = ("torch", "transformers", "tokenizers", "sentence-transformers", "onnxruntime")

    @classmethod
    def claims(cls, request: EmbedderRequest) -> bool:
        if not request.names_file:
            return False
        resource, listed = request.resource, request.listed
        is_own_archive = listed and not listed.is_built_in and any(each.member for each in listed.entry.sources)
        if resource.is_pending and is_own_archive:
            raise NotFetchedError  # an archive may hold a table or a transformer
        return bool(request.repository) if resource.is_pending else is_transformer(resource.path)

    @classmethod
    def find(cls, request: EmbedderRequest, options: TransformerOptions) -> Embedder:
        resource, precision = request.resource, None if options.precision == "float32" else options.precision
        with as_broken_model():
            facts = None if resource.is_pending else read_model_facts(resource.path)
        weights = (file for file in resource.path.rglob("*") if file.suffix in (".safetensors", ".bin"))
        is_slow = not (facts and facts.is_static)
        model = replace(
            cls(resource.checksum[:16], resource.name, resource, None, facts, precision, options.prefix),
            is_slow=is_slow,
            uses_gpu=is_slow and precision != "int8",
            memory_bytes=2**30 + 2 * sum(file.stat().st_size for file in weights),
        )
        is_plain = facts and facts.has_head and options.layer is None and options.words is None
        return Embedder(model.name, model, _view(model.name, options, facts), pooling="model" if is_plain else None)

    def open(self, store: Store) -> WordEncoder:
        from icds_core.embedders.network import Network, StaticNetwork
        from icds_core.embedders.network_encoder import TransformerEncoder

        assert self.facts is not None
        network = (StaticNetwork if self.facts.is_static else Network)(
            local_path(self.folder),
            layers=self.facts.layers,
            has_head=self.facts.has_head,
            precision=self.precision,
            prefix=self.prefix,
            kept=(store, digest(self.key, self.versions)),
        )
        return TransformerEncoder(network)

    @property
    def folder(self) -> Path:
        return self.resource.path

    @property
    def key(self) -> str:
        settings = [self.precision, self.prefix] if self.prefix else [self.precision]
        return digest(self.id, *settings) if any(settings) else self.id

    @property
    def versions(self) -> dict[str, str | None]:
        own = {"network": str(STAGE_VERSION), "templates": self.facts.templates if self.facts else None}
        return super().versions | own | (package_versions("model2vec") if self.facts and self.facts.is_static else {})

    @property
    def title(self) -> str:
        return " in ".join(filter(None, (self.name, self.precision)))

    def options(self, view: View) -> dict[str, Any]:
        layers = list(view.layers or ())
        layer: object = layers[0] if len(layers) == 1 else layers or None
        if self.facts and layer == self.facts.layers:
            layer = "last"
        return {"layer": layer, "precision": self.precision, "prefix": self.prefix or None}

    def sees_context(self, view: View) -> bool:
        return view.words != "alone"

    def pooling_view(self, embedder: Embedder, pooling: str) -> View:
        view, facts = embedder.view, self.facts
        if view.words == "alone":
            return super().pooling_view(embedder, pooling)
        if view.stopwords or view.punctuation is False:
            raise ImpossibleError(f"`{pooling}` sees the whole text, so {embedder.name} cannot leave words out of it")
        if pooling == "cls":
            if facts and not facts.has_cls:
                raise ImpossibleError(f"{embedder.name} has no special first token for `cls`")
            return View(layers=view.layers, combine=view.combine)
        if facts and not facts.has_head:
            raise ImpossibleError(f"{embedder.name} is not a sentence encoder, and has no `model` pooling")
        if facts and view.layers != (facts.layers,):
            raise ImpossibleError(f"the `model` pooling of {embedder.name} reads the last layer, and no other")
        return View()


def _view(name: str, options: TransformerOptions, facts: ModelFacts | None) -> View:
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
    view = View(layers=tuple(sorted(layers)), combine=options.combine, words=words)
    if words != "alone":
        return view if words == "pieces" else replace(view, punctuation=options.punctuation == "keep")
    by_head = options.layer is None and (facts is None or (facts.has_head and not facts.is_static))
    reading: dict[str, Any] = {} if by_head else {"layers": view.layers, "combine": view.combine}
    return options.view(name, unknown=options.unknown or "skip", words=words, **reading)

"""What a model's small files say of it: its parts, which weights it loads, and whether it brings code of its own."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from icds_core.base.errors import BrokenModelError, describe

STATIC, TRANSFORMER, ROUTERS = "StaticEmbedding", "Transformer", ("Router", "Asym")
_CONFIGS = ("config.json", "tokenizer_config.json", "processor_config.json", "preprocessor_config.json")


@dataclass(frozen=True)
class Part:
    """A module of a sentence encoder; or the whole of any other model."""

    folder: Path
    type: str
    route: str | None = None  # of the router that it lies in

    @property
    def kind(self) -> str:
        return self.type.rpartition(".")[2]


def read_json(file: Path, take: Callable[[Any], Any] = dict) -> Any:
    try:
        return take(json.loads(file.read_text("utf-8")))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BrokenModelError(f"The model file {file} cannot be read: {describe(error)}") from error


def _modules(folder: Path) -> list[Part]:
    if (folder / "modules.json").is_file():
        return list(
            read_json(
                folder / "modules.json", lambda chain: [Part(folder / each["path"], each["type"]) for each in chain]
            )
        )
    is_static = (folder / "config.json").is_file() and read_json(folder / "config.json").get(
        "model_type"
    ) == "model2vec"
    return [Part(folder, f"sentence_transformers.{STATIC if is_static else TRANSFORMER}")]


def _router_config(router: Part) -> Path:
    return file if (file := router.folder / "router_config.json").is_file() else router.folder / "config.json"


def all_parts(folder: Path) -> Iterator[Part]:
    """With those of every route. A router's are looked for only once it has been given."""
    for part in _modules(folder):
        yield part
        if part.kind in ROUTERS:
            yield from (
                Part(part.folder / name, type) for name, type in read_json(_router_config(part), _types).items()
            )


def _types(config: Any) -> dict[str, str]:
    return dict(config["types"])


def first_part(folder: Path) -> Part:
    """The part that reads a text. In a router, that of the route which `encode` takes."""
    if not (modules := _modules(folder)):
        raise BrokenModelError(f"{folder / 'modules.json'} lists no modules.")
    first = modules[0]

    def on_route(config: Any) -> Part:
        routes, settings = config["structure"], config["parameters"]
        mapped = settings.get("route_mappings") or {}
        choices = (mapped.get("(None, 'text')"), mapped.get("(None, None)"), "text", settings.get("default_route"))
        route = next(name for name in (*choices, *routes) if name in routes)
        return Part(first.folder / routes[route][0], config["types"][routes[route][0]], route)

    return read_json(_router_config(first), on_route) if first.kind in ROUTERS else first


def require_usable(folder: Path, name: object) -> None:
    """Needs no weights. Without its own code, a library would put a stock network in a model's place, or ask."""
    for part in all_parts(folder):
        if not Path(os.path.normpath(part.folder)).is_relative_to(os.path.normpath(folder)):
            raise BrokenModelError(f"The model {name} names the module {part.folder}, which lies outside its folder.")
        custom_code = [f"`auto_map` in {file}" for file in _CONFIGS if _setting(part.folder / file, "auto_map")]
        custom_code += [] if part.type.startswith("sentence_transformers.") else [f"the module {part.type}"]
        if custom_code:
            raise BrokenModelError(
                f"The model {name} needs code of its own ({custom_code[0]}), which ICDS never runs. "
                "If you trust that code, load the model in a plug-in."
            )
    if (kind := first_part(folder).kind) not in (TRANSFORMER, STATIC):
        raise BrokenModelError(f"The model {name} starts with a {kind} module, not a {TRANSFORMER} or a {STATIC}.")


def _setting(file: Path, key: str) -> Any:
    return read_json(file).get(key) if file.is_file() else None


def weights_of(folder: Path, part: Part, names: Collection[str]) -> list[str]:
    """Of a repository's files, the weights that the libraries load for one part."""
    inside = PurePosixPath(part.folder.relative_to(folder))
    beside = {PurePosixPath(name).name: name for name in names if PurePosixPath(name).parent == inside}

    def shards(index: str) -> set[str]:
        return set((_setting(part.folder / index, "weight_map") or {}).values()) if index.endswith(".json") else {index}

    named = _setting(part.folder / "config.json", "transformers_weights")
    choices = [
        named,
        "model.safetensors",
        "model.safetensors.index.json",
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
    ]
    chosen = next((shards(choice) for choice in choices if choice in beside), set())
    return [beside[name] for name in sorted({*chosen, "adapter_model.safetensors"}) if name in beside]

"""What planning needs to know of a transformer, read from its files without loading it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError, describe


@dataclass(frozen=True)
class ModelFacts:
    layers: int  # hidden states count from 0, the embedding layer, to this
    has_head: bool  # a sentence encoder's own pooling
    has_cls: bool  # a special token in front of every text


def is_transformer(folder: Path) -> bool:
    return (folder / "config.json").is_file() or (folder / "modules.json").is_file()


def _read(file: Path, take: Callable[[Any], Any]) -> Any:
    try:
        return take(json.loads(file.read_text("utf-8")))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise IcdsError(f"The model file {file} cannot be read: {describe(error)}") from error


def transformer_folder(folder: Path) -> Path:
    """A sentence encoder may keep its transformer in a folder below its own."""
    modules = folder / "modules.json"
    return folder / str(_read(modules, lambda chain: chain[0]["path"])) if modules.is_file() else folder


def read_model_facts(folder: Path) -> ModelFacts:
    has_head, inner = (folder / "modules.json").is_file(), transformer_folder(folder)
    config = _read(inner / "config.json", dict)
    names = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
    layers = next((config[name] for name in names if isinstance(config.get(name), int)), None)
    if layers is None:
        raise IcdsError(f"{inner / 'config.json'} gives no number of layers, so this is not a text transformer.")
    return ModelFacts(layers, has_head, _starts_with_special_token(inner))


def _starts_with_special_token(folder: Path) -> bool:
    try:
        if (folder / "tokenizer.json").is_file():
            from tokenizers import Tokenizer

            return bool(Tokenizer.from_file(str(folder / "tokenizer.json")).encode("a").special_tokens_mask[0])
        from transformers import AutoTokenizer  # seconds slower

        tokeniser = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        return bool(tokeniser("a", return_special_tokens_mask=True)["special_tokens_mask"][0])
    except Exception as error:
        raise IcdsError(f"The tokeniser in {folder} cannot be read: {describe(error)}") from error

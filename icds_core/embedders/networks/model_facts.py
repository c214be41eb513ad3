"""What planning needs to know of a transformer, read from its files without loading it."""

from dataclasses import dataclass
from pathlib import Path

from icds_core.base.errors import IcdsError, describe
from icds_core.catalog.model_files import STATIC, first_part, read_json, require_usable
from icds_core.io.checksums import files_checksum, visible_files

LOCAL = {"local_files_only": True, "trust_remote_code": False}  # left unset, the second is asked on the terminal
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")


@dataclass(frozen=True)
class ModelFacts:
    layers: int  # hidden states count from 0, the embedding layer, to this
    has_head: bool  # a sentence encoder's own pooling
    has_cls: bool  # a special token in front of every text
    templates: str  # a checksum of the tokeniser's files that are no part of a hub model's id
    is_static: bool = False


def is_transformer(folder: Path) -> bool:
    return (folder / "config.json").is_file() or (folder / "modules.json").is_file()


def read_model_facts(folder: Path) -> ModelFacts:
    require_usable(folder, f"in {folder}")
    first = first_part(folder)
    templates = files_checksum(
        folder, (name for name in visible_files(folder) if name.endswith((".jinja", ".tiktoken")))
    )
    if first.kind == STATIC:
        return ModelFacts(0, True, False, templates, is_static=True)
    has_head = (folder / "modules.json").is_file()
    return ModelFacts(_layers(first.folder), has_head, _starts_with_special_token(first.folder), templates)


def _layers(folder: Path) -> int:
    config = read_json(folder / "config.json")
    if isinstance(config.get("text_config"), dict):
        from transformers import (
            AutoConfig,
        )  # seconds slower, but it knows the sizes that a file leaves at their defaults

        try:
            config = AutoConfig.from_pretrained(folder, **LOCAL).get_text_config().to_dict()
        except Exception as error:
            raise IcdsError(f"{folder / 'config.json'} cannot be read: {describe(error)}") from error
    layers = next((config[name] for name in _LAYERS if isinstance(config.get(name), int)), None)
    if layers is None:
        raise IcdsError(f"{folder / 'config.json'} gives no number of layers, so this is not a text transformer.")
    return int(layers)


def _starts_with_special_token(folder: Path) -> bool:
    try:
        if (folder / "tokenizer.json").is_file():
            from tokenizers import Tokenizer

            return bool(Tokenizer.from_file(str(folder / "tokenizer.json")).encode("a").special_tokens_mask[0])
        from transformers import AutoTokenizer  # seconds slower

        tokeniser = AutoTokenizer.from_pretrained(folder, **LOCAL)
        return bool(tokeniser("a", return_special_tokens_mask=True)["special_tokens_mask"][0])
    except Exception as error:
        raise IcdsError(f"The tokeniser in {folder} cannot be read: {describe(error)}") from error

"""What a model's folder says of it, and how many texts it takes at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError, describe
from icds_core.base.hardware import is_device_full
from icds_core.base.progress import log
from icds_core.base.store import files_checksum, visible_files
from icds_core.catalog.hub import STATIC, first_part, is_sentence_encoder, read_json, require_usable

LOCAL = {"local_files_only": True, "trust_remote_code": False}  # left unset, the second is asked on the terminal
SMALLER_BATCHES = "The GPU ran out of memory, so smaller batches are taken."
_TEMPLATES = (".jinja", ".tiktoken")
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")


@dataclass(frozen=True)
class ModelFacts:
    layers: int  # hidden states count from 0, the embedding layer, to this
    has_head: bool  # a sentence encoder's own pooling
    has_cls: bool  # a special token in front of every text
    templates: str  # a checksum of the tokeniser's files that are no part of a hub model's id
    is_static: bool = False


def read_model_facts(folder: Path) -> ModelFacts:
    require_usable(folder, f"in {folder}")
    first = first_part(folder)
    templates = files_checksum(folder, (name for name in visible_files(folder) if name.endswith(_TEMPLATES)))
    if first.kind == STATIC:
        return ModelFacts(0, True, False, templates, is_static=True)
    has_head = is_sentence_encoder(folder)
    return ModelFacts(_layers(first.folder), has_head, _starts_with_special_token(first.folder), templates)


def _layers(folder: Path) -> int:
    config = read_json(folder / "config.json")
    if isinstance(config.get("text_config"), dict):
        from transformers import AutoConfig  # seconds slower, but it knows the sizes that a file leaves out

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


@dataclass
class TokenBudget:
    """The size of a pass in tokens, padding included. It halves whenever the device runs out of memory."""

    tokens: int
    pad_up_to: int  # a pass that is smaller than this takes in shorter texts too
    shortest_share: float = 0.65  # of its longest text

    def batches(self, lengths: Ints) -> Iterator[Ints]:
        """Of text numbers, the longest first. A text with no token is in none."""
        order = np.argsort(-lengths, kind="stable")
        descending, start = -lengths[order], 0
        while start < len(order) and (longest := -int(descending[start])):
            equal, alike = np.searchsorted(descending, [-longest, -longest * self.shortest_share], "right").tolist()
            stop = min(
                max(equal, min(alike, start + self.pad_up_to // longest)), start + max(1, self.tokens // longest)
            )
            yield order[start:stop]
            start = stop

    def spend(self, lengths: Ints, run: Callable[[Ints], None]) -> None:
        """One pass at a time."""
        before, left = self.tokens, lengths.copy()
        while left.any():
            try:
                for batch in self.batches(left.copy()):
                    run(batch)
                    left[batch] = 0
            except Exception as error:
                if not is_device_full(error) or len(batch) == 1:
                    self.tokens = before  # the memory went to something else, which the caller must shrink
                    raise
                self.tokens = len(batch) * int(lengths[batch[0]]) // 2
                log.warning("%s", SMALLER_BATCHES)

    def spend_on_cores(self, lengths: Ints, run: Callable[[Ints], None]) -> None:
        """A pass on each core at once, which is a fifth faster than all cores on one pass."""
        import torch

        cores, batches = torch.get_num_threads(), list(self.batches(lengths))
        if cores == 1 or len(batches) < 2 * cores:
            return self.spend(lengths, run)

        def alone(batch: Ints) -> None:
            if torch.get_num_threads() != 1:
                torch.set_num_threads(1)
            run(batch)

        try:
            with ThreadPoolExecutor(cores) as pool:
                list(pool.map(alone, sorted(batches, key=lambda batch: -len(batch) * lengths[batch[0]])))
        finally:
            torch.set_num_threads(cores)

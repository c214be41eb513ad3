"""A static sentence model, from model2vec or sentence-transformers: a network that has only its embedding layer."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer

from icds_core.base.errors import IcdsError
from icds_core.catalog.model_files import first_part
from icds_core.embedders.networks.network import ModelInputs, Network, Pieces, text_modules


def _is_model2vec(folder: Path) -> bool:
    if not (file := folder / "model.safetensors").is_file() or not (folder / "config.json").is_file():
        return False
    with safe_open(file, "numpy") as weights:
        return "embeddings" in list(weights.keys())


class StaticNetwork(Network):
    def _load(self, has_head: bool) -> None:
        if self.precision:
            raise IcdsError(f"The model in {self.folder} is a table with no layers, and so takes no `precision`.")
        self._model2vec: Any = None
        if first_part(self.folder).route is None and _is_model2vec(self.folder):
            from model2vec import StaticModel  # unlike sentence-transformers, it skips unknown pieces and cuts texts

            self._model2vec = model = StaticModel.from_pretrained(self.folder)
            table = model.embedding if model.token_mapping is None else model.embedding[model.token_mapping]
            table = table.astype(np.float32) * (1 if model.weights is None else model.weights[:, None])
            self._table, tokeniser, self.longest = torch.as_tensor(table), model.tokenizer, model.max_length
        else:
            self._load_sentence_encoder()
            module = text_modules(self.sentence_encoder, self.folder)[0]
            self._table, tokeniser = module.embedding.weight.detach(), module.tokenizer
            self.longest = (tokeniser.truncation or {}).get("max_length")
        self._table = self._table.to(self.device, torch.float32)
        self._tokeniser = Tokenizer.from_str(tokeniser.to_str())
        self._tokeniser.no_truncation()
        self._tokeniser.no_padding()
        unknown = getattr(self._tokeniser.model, "unk_token", None) or "[UNK]"
        self.unknown_id, self._padding_id = self._tokeniser.token_to_id(unknown), 0
        self.width, self.can_pad, self.head_shares_the_pass = self._table.shape[1], True, False

    def _pieces(self, texts: list[str]) -> list[Pieces]:
        return [
            Pieces(ids, [0] * len(ids), whole.offsets[: len(ids)], len(ids) < len(whole.ids))
            for whole in self._tokeniser.encode_batch(texts, add_special_tokens=False)
            for ids in [whole.ids[: self.longest]]
        ]

    def hidden_states(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        return {0: self._table[inputs["input_ids"]]}

    def own_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        if self._model2vec is None:
            return super().own_vectors(texts)
        return torch.as_tensor(self._model2vec.encode(self.prefixed(texts)))

"""How probable a word is in its context, by a language model that reads from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import transformers

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of
from icds_core.base.errors import IcdsError, describe
from icds_core.base.hardware import device
from icds_core.embedders.networks import cpu_layers
from icds_core.embedders.networks.encoder import pieces_of
from icds_core.embedders.networks.model_facts import LOCAL, TokenBudget
from icds_core.syntax.trees import Words

_TOKENS_PER_PASS = 512  # each has a number for every entry of the vocabulary


class Surprisal:
    def __init__(self, folder: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokeniser = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL)
            self._model, report = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **LOCAL
            )
        except Exception as error:
            raise IcdsError(f"The language model in {folder} cannot be loaded: {describe(error)}") from error
        if self._model.eval().to(device()).device.type == "cpu":
            cpu_layers.speed_up(self._model)
        starts = (self._tokeniser.bos_token_id, self._tokeniser.eos_token_id)
        self._start = next((token for token in starts if token is not None), None)
        self._window = min(getattr(self._model.config, "max_position_embeddings", None) or 1024, 1024) - 1
        if report["missing_keys"] or self._start is None or not self._tokeniser.is_fast or self._looks_ahead():
            raise IcdsError(f"Surprisal needs a model that predicts the next word, such as gpt2; {folder} holds none.")

    @torch.inference_mode()
    def _log_shares(self, runs: Sequence[Sequence[int]]) -> torch.Tensor:
        """Of what may come at each place of some runs of one length."""
        ids = torch.tensor([[self._start, *run[:-1]] for run in runs], device=self._model.device)
        return self._model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits.log_softmax(-1)

    def _looks_ahead(self) -> bool:
        one, other = self._log_shares([[1, 2, 0], [1, 3, 0]])[:, :2]
        return not torch.allclose(one, other, atol=1e-4)

    def _of_pieces(self, texts: list[list[int]], offsets: Ints) -> Floats:
        """A text that is too long is read in windows, so that each piece has at least half a window before it."""
        half, runs = self._window // 2, []
        for ids, offset in zip(texts, offsets, strict=False):
            for start in range(0, max(1, len(ids) - half), self._window - half):
                runs.append((ids[start : start + self._window], offset + start, half if start else 0))
        values = np.zeros(offsets[-1])

        def read(batch: Ints) -> None:
            ids = [runs[at][0] for at in batch]
            shares = self._log_shares(ids)
            surprisals = -shares.gather(2, torch.tensor(ids, device=shares.device)[..., None])[..., 0].cpu().numpy()
            for (_, place, known), row in zip((runs[at] for at in batch), surprisals, strict=True):
                values[place + known : place + len(row)] = row[known:]

        TokenBudget(_TOKENS_PER_PASS, 0).spend(np.array([len(run[0]) for run in runs], np.int64), read)
        return values

    def surprisals(self, texts: Sequence[str], words: Words) -> tuple[Floats, Mask]:
        """A word's is the sum of its pieces', with the space before it."""
        cut = self._tokeniser(list(texts), add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets = offsets_of([len(ids) for ids in cut["input_ids"]])
        spans = np.array(list(chain.from_iterable(cut["offset_mapping"])), np.int64).reshape(-1, 2)
        totals = np.concatenate([[0.0], np.cumsum(self._of_pieces(cut["input_ids"], offsets))])
        owners = np.repeat(np.arange(len(texts)), np.diff(words.offsets))
        spaced = [texts[int(text)].endswith(" ", 0, start) for text, start in zip(owners, words.starts, strict=True)]
        first, stop = pieces_of(replace(words, starts=words.starts - np.array(spaced, np.int64)), spans, offsets)
        return totals[stop] - totals[first], stop == first

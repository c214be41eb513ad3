"""A prefix that a model reads once, because its states do not depend on the text that follows."""

from copy import deepcopy
from typing import Any

import torch

_LONGEST = 1024  # pieces. In longer texts, some models rescale all positions, and so the prefix's too


class ReadPrefix:
    def __init__(self, model: Any, ids: torch.Tensor) -> None:
        """`ids` is one row of pieces."""
        output = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=True, output_hidden_states=True)
        self._ids, self._size = ids, ids.shape[1]
        self._cache, self._states = output.cache, [*output.hidden_states[:-1], output.last_hidden_state]

    def begins(self, inputs: dict[str, torch.Tensor]) -> bool:
        """Not so where the tokeniser joins its end to a text's start."""
        ids = inputs["input_ids"]
        return self._size < ids.shape[1] <= _LONGEST and bool((ids[:, : self._size] == self._ids).all())

    def rest_of(self, inputs: dict[str, torch.Tensor]) -> dict[str, Any]:
        cache = deepcopy(self._cache)  # a pass adds to it
        cache.batch_repeat_interleave(len(inputs["input_ids"]))
        return inputs | {"input_ids": inputs["input_ids"][:, self._size :], "cache": cache}

    def joined(self, rest: dict[int, torch.Tensor]) -> dict[int, torch.Tensor]:
        """Each layer's states, of the prefix and then of the rest."""
        return {at: torch.cat([self._states[at].expand(len(own), -1, -1), own], 1) for at, own in rest.items()}

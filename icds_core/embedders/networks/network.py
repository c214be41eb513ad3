"""A transformer or a static model from the hub, loaded onto its device."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import safe_open
from tokenizers import Tokenizer

from icds_core.base.errors import IcdsError, describe
from icds_core.base.hardware import device
from icds_core.catalog.hub import first_part
from icds_core.embedders.networks import cpu_layers
from icds_core.embedders.networks.model_facts import LOCAL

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


ModelInputs = dict[str, torch.Tensor]

_NO_LIMIT = 10**6  # tokenisers write a huge number for "unknown"
_OF_PREFIX = 2


@dataclass(frozen=True)
class Pieces:
    """One text as the model gets it."""

    ids: list[int]
    special: list[int]  # 1 for a special token, and _OF_PREFIX for a piece of the prefix
    spans: list[tuple[int, int]]
    truncated: bool


class _DeepEnoughError(Exception):
    """Ends a forward pass."""


# The hidden states that this thread's pass is to keep, by layer.
_wanted: ContextVar[dict[int, Any] | None] = ContextVar("wanted", default=None)


def _keep(layer: int, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (states := _wanted.get()) and layer in states:
        states[layer] = args[0] if args else next(iter(kwargs.values()))
        if layer == max(states):
            raise _DeepEnoughError


def text_modules(sentence_encoder: Any, folder: Path) -> list[Any]:
    """Those that a text passes through."""
    (first, *rest), route = sentence_encoder, first_part(folder).route
    return [*(first.sub_modules[route] if route else [first]), *rest]


class Network:
    def __init__(
        self,
        folder: Path,
        *,
        layers: int,
        has_head: bool,
        precision: str | None = None,
        prefix: str = "",
        weight_bits: int | None = None,
    ) -> None:
        """`weight_bits` is for `int8`; by default, what this processor takes."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.folder, self.layers, self.precision, self.prefix = folder, layers, precision, prefix
        self._weight_bits, self._of_prompt = weight_bits, dict[str, Any]()
        halved = precision not in (None, "int8")
        self.device = torch.device("cpu" if precision == "int8" else device())
        self._dtype = getattr(torch, str(precision)) if halved else torch.float32
        self._rounding = 2e-2 if halved else 1e-4  # of a vector's largest element
        self.sentence_encoder: Any = None
        self._read_prefix: ReadPrefix | None = None
        self.model: Any
        try:
            self._load(has_head)
        except IcdsError:
            raise
        except Exception as error:
            raise IcdsError(f"The model in {folder} cannot be loaded: {describe(error)}") from error

    def _load(self, has_head: bool) -> None:
        self._load_plain(first_part(self.folder).folder)  # even under a head, for its check of the weights
        if has_head:
            del self.model
            self._load_sentence_encoder()
            reader, *self._head = text_modules(self.sentence_encoder, self.folder)
            self.model, self.tokeniser = reader.auto_model, reader.tokenizer
            features = reader.preprocess(["a probe"], prompt=self.prefix or None)
            self._of_prompt = {name: features[name] for name in ("prompt_length",) if name in features}
        if not self.tokeniser.is_fast:
            raise IcdsError(f"The tokeniser in {self.folder} gives no character offsets: it needs a tokenizer.json.")
        if self.model.config.is_encoder_decoder:
            self.model = self.model.get_encoder()
        if hasattr(self.model.config, "text_config"):  # it reads pictures too
            towers = (getattr(self.model, name, None) for name in ("language_model", "text_model"))
            self.model = next((tower for tower in towers if tower is not None), self.model)
        # GPT-2 calls its end-of-text token "unknown" too, but its bytes cover every text.
        is_own = self.tokeniser.unk_token_id != self.tokeniser.eos_token_id
        self.unknown_id: int | None = self.tokeniser.unk_token_id if is_own else None
        self._padding_id: int = self.tokeniser.pad_token_id or 0
        self.model.eval().to(self.device)
        self.width = int(self.model.config.get_text_config().hidden_size)
        self.longest = self._longest_input()
        self._can_end_early = self._watch_blocks()
        self.can_pad = self._padding_is_harmless()
        self.head_shares_the_pass = has_head and self._head_shares_the_pass()
        if self.precision == "int8" and not cpu_layers.quantise(self.model, self._weight_bits):
            raise IcdsError(f"The model in {self.folder} has no plain linear layers, which `precision: int8` needs.")
        if self.precision is None and self.device.type == "cpu":
            cpu_layers.speed_up(self.model)
        if hasattr(self.model.config, "use_cache"):
            self.model.config.use_cache = False  # it serves only the generation of text
            if self.prefix and self.precision is None and self.device.type == "cpu":
                self._read_prefix = self._prefix_read_once()

    @torch.inference_mode()
    def _prefix_read_once(self) -> ReadPrefix | None:
        """Where a probe shows that it gives the same states, as in a model that reads from left to right."""
        texts = ["a much longer probe than the other one", *["a probe"] * self.can_pad]
        probe, layers = self._probe(*texts), range(self.layers + 1)
        size = sum(1 for _ in takewhile(bool, self.pieces(texts)[0].special))
        try:
            read = ReadPrefix(self.model, probe["input_ids"][:1, :size])
            ours = read.joined(self._states(read.rest_of(probe), layers))
        except Exception:  # it keeps no cache, or one of its own kind
            return None
        theirs, used = self._states(probe, layers), probe["attention_mask"].bool()
        # Token by token, since a first token's state may be far larger than the others.
        rows = (row for at in layers for row in zip(ours[at][used], theirs[at][used], strict=True))
        return read if all(self._alike(*row) for row in rows) else None

    def _alike(self, ours: torch.Tensor, theirs: torch.Tensor) -> bool:
        return ours.shape == theirs.shape and bool((ours - theirs).abs().max() <= self._rounding * theirs.abs().max())

    def _load_plain(self, folder: Path) -> None:
        self.tokeniser = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL)
        self.model, report = transformers.AutoModel.from_pretrained(
            folder, dtype=self._dtype, output_loading_info=True, **LOCAL
        )
        # The library fills missing weights with random numbers. Only the pooler's are never used here.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(("pooler", "decoder"))):
            raise IcdsError(f"The model in {self.folder} lacks {len(missing)} weights, such as {missing[0]}.")

    def _load_sentence_encoder(self) -> None:
        from sentence_transformers import SentenceTransformer

        self.sentence_encoder = SentenceTransformer(
            str(self.folder), device=str(self.device), model_kwargs={"dtype": self._dtype}, **LOCAL
        ).eval()

    def _longest_input(self) -> int | None:
        positions = getattr(self.model.config, "max_position_embeddings", None)
        padding = getattr(getattr(self.model, "embeddings", None), "padding_idx", None)
        if positions and padding is not None:
            positions -= padding + 1  # RoBERTa's positions start after its padding index
        limits = (self.tokeniser.model_max_length, positions)
        return min((limit for limit in limits if limit and 0 < limit < _NO_LIMIT), default=None)

    def pieces(self, texts: Sequence[str]) -> list[Pieces]:
        found = self._pieces(self.prefixed(texts))
        return [self._from_text_start(each) for each in found] if self.prefix else found

    def _pieces(self, texts: list[str]) -> list[Pieces]:
        options = {"return_offsets_mapping": True, "return_special_tokens_mask": True, "verbose": False}
        whole = self.tokeniser(texts, **options)
        results = []
        for place, text in enumerate(texts):
            truncated = self.longest is not None and len(whole["input_ids"][place]) > self.longest
            cut = self.tokeniser([text], truncation=True, max_length=self.longest, **options) if truncated else whole
            at = 0 if truncated else place
            results.append(
                Pieces(cut["input_ids"][at], cut["special_tokens_mask"][at], cut["offset_mapping"][at], truncated)
            )
        return results

    def prefixed(self, texts: Sequence[str]) -> list[str]:
        return [self.prefix + text for text in texts]

    def _from_text_start(self, pieces: Pieces) -> Pieces:
        """A piece that takes the prefix's last space into the first word belongs to the text."""
        size = len(self.prefix)
        special = [
            flag or _OF_PREFIX * (end <= size) for flag, (_, end) in zip(pieces.special, pieces.spans, strict=True)
        ]
        spans = [(max(start - size, 0), max(end - size, 0)) for start, end in pieces.spans]
        return replace(pieces, special=special, spans=spans)

    def inputs(self, texts: Sequence[Sequence[int]]) -> ModelInputs:
        """Shorter texts are padded at the end, which needs `can_pad`. Any token serves, since it is masked."""
        lengths = np.array([len(ids) for ids in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._padding_id, np.int64)
        ids[mask] = np.fromiter(chain.from_iterable(texts), np.int64)
        arrays = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        return {name: torch.as_tensor(array, device=self.device) for name, array in arrays.items()}

    @torch.inference_mode()
    def hidden_states(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        """(texts, pieces, width) for each layer."""
        if self._read_prefix and self._read_prefix.begins(inputs):
            return self._read_prefix.joined(self._states(self._read_prefix.rest_of(inputs), layers))
        return self._states(inputs, layers)

    def _states(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        if self._can_end_early and max(layers) < self.layers:
            return self._block_inputs(inputs, layers)
        output = self.model(**inputs, output_hidden_states=min(layers) < self.layers)
        return {
            layer: output.last_hidden_state if layer == self.layers else output.hidden_states[layer] for layer in layers
        }

    def _block_inputs(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        """Hidden state k is what block k receives, so the pass can end before the deepest block asked for."""
        states: dict[int, Any] = dict.fromkeys(layers)
        token = _wanted.set(states)
        try:
            with suppress(_DeepEnoughError):
                self.model(**inputs)
        finally:
            _wanted.reset(token)
        return states

    @torch.inference_mode()
    def _watch_blocks(self) -> bool:
        """Whether a probe shows that the blocks' inputs are this architecture's hidden states."""
        lists = (m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == self.layers)
        blocks = next(lists, None)
        if blocks is None:
            return False
        for layer, block in enumerate(blocks):
            block.register_forward_pre_hook(partial(_keep, layer), with_kwargs=True)
        probe = self._probe("a short probe")
        full = self.model(**probe, output_hidden_states=True)
        early = self._block_inputs(probe, range(self.layers))
        return all(
            torch.is_tensor(early.get(layer)) and torch.equal(early[layer], full.hidden_states[layer])
            for layer in range(self.layers)
        )

    def _probe(self, *texts: str) -> ModelInputs:
        return self.inputs([each.ids for each in self.pieces(texts)])

    def _padding_is_harmless(self) -> bool:
        """Not so where positions mix by other means than attention, as by a convolution."""
        alone, padded = (
            self.hidden_states(self._probe("a probe", *others), [self.layers])[self.layers][0]
            for others in ([], ["a much longer probe than the other one"])
        )
        return self._alike(padded[: len(alone)], alone)

    @torch.inference_mode()
    def head(self, inputs: ModelInputs, last_layer: torch.Tensor, *, normalised: bool) -> torch.Tensor:
        """A sentence encoder's own vector for each text, or that vector before it is scaled to length 1."""
        features = {**inputs, **self._of_prompt, "token_embeddings": last_layer}
        for module in self._head:
            if normalised or type(module).__name__ != "Normalize":
                features = module(features)
        return features["sentence_embedding"][:, : self.sentence_encoder.truncate_dim]

    def _head_shares_the_pass(self) -> bool:
        """False where the encoder's own `encode` does more than run its modules on the text's last layer."""
        inputs = self._probe(text := "A short probe.")
        try:
            ours = self.head(inputs, self.hidden_states(inputs, [self.layers])[self.layers], normalised=True)
        except (KeyError, RuntimeError):
            return False
        has_own_prompt = self.sentence_encoder.default_prompt_name and not self.prefix
        return not has_own_prompt and self._alike(ours, self.own_vectors([text]))

    def own_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """By the sentence encoder's own `encode`. The prefix is its prompt, and takes the place of a default one."""
        options = {"prompt": self.prefix or None, "convert_to_tensor": True, "show_progress_bar": False}
        return self.sentence_encoder.encode(list(texts), **options)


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

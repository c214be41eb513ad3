"""A transformer or a static model from the hub, loaded onto its device."""

import json
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from safetensors import safe_open
from tokenizers import Tokenizer
from tokenizers.models import Unigram
from torch.nn.attention import SDPBackend, sdpa_kernel

from icds_core.base.arrays import Ints, Mask, sums_by_item
from icds_core.base.errors import IcdsError, describe
from icds_core.base.hardware import device
from icds_core.base.store import Store, digest, source_checksum
from icds_core.catalog.hub import first_part
from icds_core.embedders import cpu_graph
from icds_core.embedders.cpu_graph import ModelInputs
from icds_core.embedders.model_facts import LOCAL
from icds_core.embedders.view import is_punctuation

_LONGEST = 1024  # pieces. In longer texts, some models rescale all positions, and so the prefix's too
_NO_LIMIT = 10**6  # tokenisers write a huge number for "unknown"
_GRAPHS_KEPT = 3  # each has its own copy of the weights
_SPACE = "▁"  # SentencePiece's
_LONG_PROBE = "a much longer probe than the other one"
# Not cuDNN's, which takes far longer to plan for each new shape of a pass than to run it.
_GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Pieces:
    """One text as the model gets it."""

    ids: list[int]
    special: list[int]  # 1 for a special token, and 2 for a piece of the prefix
    spans: list[tuple[int, int]]
    truncated: bool


class ReadPrefix:
    """What a model that reads from left to right keeps of a prefix, so that it need not read it for each text."""

    def __init__(self, model: Any, ids: torch.Tensor) -> None:
        """`ids` is one row of pieces."""
        output = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=True, output_hidden_states=True)
        self._ids, self._size = ids, ids.shape[1]
        self._cache, self._states = output.cache, [*output.hidden_states[:-1], output.last_hidden_state]

    def begins(self, inputs: ModelInputs) -> bool:
        """Not so where the tokeniser joins its end to a text's start."""
        ids = inputs["input_ids"]
        return self._size < ids.shape[1] <= _LONGEST and bool((ids[:, : self._size] == self._ids).all())

    def rest_of(self, inputs: ModelInputs) -> dict[str, Any]:
        # A pass adds to the cache. A trace follows `clone`, but not a tensor's own `deepcopy`.
        tensors = (each for layer in self._cache.layers for each in vars(layer).values() if torch.is_tensor(each))
        past = deepcopy(self._cache, {id(each): each.clone() for each in tensors})
        past.batch_select_indices(torch.zeros_like(inputs["input_ids"][:, 0]))
        return inputs | {"input_ids": inputs["input_ids"][:, self._size :], "cache": past}

    def joined(self, rest: dict[int, torch.Tensor]) -> dict[int, torch.Tensor]:
        """Each layer's states, of the prefix and then of the rest."""
        return {at: torch.cat([self._states[at].expand(own.shape[0], -1, -1), own], 1) for at, own in rest.items()}


class _DeepEnoughError(Exception):
    """Ends a forward pass."""


# The hidden states that this thread's pass is to keep, by layer.
_wanted: ContextVar[dict[int, Any] | None] = ContextVar("wanted", default=None)


def _keep(layer: int, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (states := _wanted.get()) and layer in states:
        states[layer] = args[0] if args else next(iter(kwargs.values()))
        if layer == max(states):
            raise _DeepEnoughError


def load_pretrained(kind: Any, folder: Path, dtype: torch.dtype) -> tuple[Any, Any, list[str]]:
    """The tokeniser, the model, and the names of the weights that it lacks, which the library fills at random."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL)
    model, report = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True, **LOCAL)
    return tokeniser, model.eval(), sorted(report["missing_keys"])


def _marks_of(tokeniser: Tokenizer) -> Callable[[int], bool]:
    return cache(lambda piece: is_punctuation(str(tokeniser.id_to_token(piece)).removeprefix(_SPACE)))


class Network:
    """A transformer. Probes show which shortcuts leave its numbers as they are, and only those are taken."""

    def __init__(
        self,
        folder: Path,
        *,
        layers: int,
        has_head: bool,
        precision: str | None = None,
        prefix: str = "",
        kept: tuple[Store, str] | None = None,
    ) -> None:
        """`kept` is a store for its graphs, and a key of all that they depend on."""
        self._kept = kept
        self.folder, self.layers, self.precision, self.prefix = folder, layers, precision, prefix
        self._of_prompt, self._has_graphs, self._tracing = dict[str, Any](), False, threading.Lock()
        self._graphs: dict[tuple[int, ReadPrefix | None], cpu_graph.Graph | None] = {}
        self._request: dict[str, str] = {"prompt": prefix} if prefix else {}  # for the sentence encoder's `encode`
        self._reader: Any = None  # its module that holds the transformer
        halved = precision not in (None, "int8")
        self.device = torch.device(device() if layers and precision != "int8" else "cpu")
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
        # Even under a head, for the check of the weights. Only the pooler's and a decoder's are never used here.
        folder = first_part(self.folder).folder
        self.tokeniser, self.model, missing = load_pretrained(transformers.AutoModel, folder, self._dtype)
        if missing := [key for key in missing if not key.startswith(("pooler", "decoder"))]:
            raise IcdsError(f"The model in {self.folder} lacks {len(missing)} weights, such as {missing[0]}.")
        if has_head:
            del self.model
            self._reader, *self._head = self._load_sentence_encoder()
            self.model, self.tokeniser = self._reader.auto_model, self._reader.tokenizer
        if not self.tokeniser.is_fast:
            raise IcdsError(f"The tokeniser in {self.folder} gives no character offsets: it needs a tokenizer.json.")
        if self.model.config.is_encoder_decoder:
            self.model = self.model.get_encoder()
        if hasattr(self.model.config, "text_config"):  # it reads pictures too
            towers = (getattr(self.model, name, None) for name in ("language_model", "text_model"))
            self.model = next((tower for tower in towers if tower is not None), self.model)
        # GPT-2 calls its end-of-text token "unknown" too, but its bytes cover every text.
        is_own = self.tokeniser.unk_token_id != self.tokeniser.eos_token_id
        self._unknown_id: int | None = self.tokeniser.unk_token_id if is_own else None
        self._space_id: int | None = self.tokeniser.backend_tokenizer.token_to_id(_SPACE)
        self._is_mark = _marks_of(self.tokeniser.backend_tokenizer)
        self._padding_id: int = self.tokeniser.pad_token_id or 0
        self.model.eval().to(self.device)
        self.width = int(self.model.config.get_text_config().hidden_size)
        self._read_settings()
        self._can_end_early = self._watch_blocks()
        self.can_pad = self._padding_is_harmless()
        self.head_shares_the_pass = has_head and self._head_shares_the_pass()
        if hasattr(self.model.config, "use_cache"):
            self.model.config.use_cache = False  # it serves only the generation of text
            if self.prefix and self.precision is None and self.device.type == "cpu":
                self._read_prefix = self._prefix_read_once()
        self._has_graphs = self.precision == "int8" or cpu_graph.is_worth_a_graph(self.model)

    @torch.no_grad()
    def _prefix_read_once(self) -> ReadPrefix | None:
        """Where a probe shows that it gives the same states, as in a model that reads from left to right."""
        texts = [_LONG_PROBE, *["a probe"] * self.can_pad]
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

    def _load_sentence_encoder(self) -> list[Any]:
        """Gives the modules that a text passes through."""
        from sentence_transformers import SentenceTransformer

        self.sentence_encoder = SentenceTransformer(
            str(self.folder), device=str(self.device), model_kwargs={"dtype": self._dtype}, **LOCAL
        ).eval()
        (first, *rest), route = self.sentence_encoder, first_part(self.folder).route
        return [*(first.sub_modules[route] if route else [first]), *rest]

    def _read_settings(self) -> None:
        """Cuts texts into pieces as the sentence encoder does, if this is one."""
        limit, given = self.tokeniser.model_max_length, {}
        if (reader := self._reader) is not None:
            lengths = {"query": reader.query_length, "document": reader.document_length}
            given = reader.processing_kwargs.get("text", {}) | reader.processing_kwargs.get("common", {})
            limit = given.get("max_length", lengths.get(self._request.get("task", ""))) or limit
            limit = None if given.get("truncation") in (False, "do_not_truncate") else limit
            features = reader.preprocess(["a probe"], **self._request)
            self._of_prompt = {name: features[name] for name in ("prompt_length",) if name in features}
        self._cutting = {name: given[name] for name in ("add_special_tokens", "split_special_tokens") if name in given}
        self._has_other_settings = bool(given.keys() - {"max_length", "truncation", *self._cutting})
        self.longest = min((each for each in (limit, self._positions()) if each and 0 < each < _NO_LIMIT), default=None)

    def _positions(self) -> int | None:
        if self._reader is not None and getattr(self.model.config, "rope_parameters", None):
            return None  # rotary positions have no end, and a sentence encoder may be set to read on
        positions = getattr(self.model.config, "max_position_embeddings", None)
        padding = getattr(getattr(self.model, "embeddings", None), "padding_idx", None)
        return positions - padding - 1 if positions and padding is not None else positions  # RoBERTa's start late

    def for_task(self, task: str | None, prompt: str | None) -> Self:
        """The same sentence encoder, as it reads a `query` or a `document`. A prefix takes the place of the prompt."""
        other, prompt = copy(self), self.prefix or prompt
        other._request = {name: value for name, value in (("task", task), ("prompt", prompt)) if value is not None}
        other.prefix = prompt or ""
        vars(other).pop("prompted", None)
        if self._reader is not None:
            other._read_settings()
            other.head_shares_the_pass = other._head_shares_the_pass()
        return other

    @cached_property
    def prompted(self) -> Self | None:
        """The same with its default prompt as a prefix, if that gives what its own `encode` does."""
        model = self.sentence_encoder
        if model is None or not model.default_prompt_name or "prompt" in self._request:
            return None
        other = self.for_task(self._request.get("task"), model.prompts[model.default_prompt_name])
        return other if other.head_shares_the_pass else None

    def pieces(self, texts: Sequence[str]) -> list[Pieces]:
        found = self._pieces([self.prefix + text for text in texts])
        return [self._from_text_start(each) for each in found] if self.prefix else found

    def _pieces(self, texts: list[str]) -> list[Pieces]:
        options = {"return_offsets_mapping": True, "return_special_tokens_mask": True, "verbose": False} | self._cutting
        whole = self.tokeniser(texts, return_attention_mask=False, return_token_type_ids=False, **options).data
        results = []
        for place, text in enumerate(texts):
            truncated = self.longest is not None and len(whole["input_ids"][place]) > self.longest
            cut = self.tokeniser([text], truncation=True, max_length=self.longest, **options) if truncated else whole
            at = 0 if truncated else place
            results.append(
                Pieces(cut["input_ids"][at], cut["special_tokens_mask"][at], cut["offset_mapping"][at], truncated)
            )
        return results

    def _from_text_start(self, pieces: Pieces) -> Pieces:
        """A piece that takes the prefix's last space into the first word belongs to the text."""
        size = len(self.prefix)
        special = [flag or 2 * (end <= size) for flag, (_, end) in zip(pieces.special, pieces.spans, strict=True)]
        spans = [(max(start - size, 0), max(end - size, 0)) for start, end in pieces.spans]
        return replace(pieces, special=special, spans=spans)

    def unknown_pieces(self, ids: Ints, offsets: Ints) -> Mask:
        """The unknown token, and a bare space before it. Text `t` has the pieces `offsets[t]:offsets[t + 1]`."""
        unknown = ids == self._unknown_id
        follows = np.append(unknown, False)
        follows[offsets] = False
        return unknown | (follows[1:] & (ids == self._space_id))

    def known_texts(self, ids: Ints, offsets: Ints, unknown: Mask) -> Mask:
        """Not those of nothing but unknown pieces and marks, which would all look alike."""
        has_unknown, others = sums_by_item(unknown, offsets) > 0, ~unknown
        doubtful = np.unique(ids[np.repeat(has_unknown, np.diff(offsets)) & others])
        marks = list(filter(self._is_mark, doubtful.tolist()))
        return np.where(has_unknown, sums_by_item(others & ~np.isin(ids, marks), offsets), np.diff(offsets)) > 0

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
        read = self._read_prefix if self._read_prefix and self._read_prefix.begins(inputs) else None
        if self._has_graphs and max(layers) and inputs["input_ids"].shape[1] <= cpu_graph.LONGEST:
            with self._tracing:
                if (key := (max(layers) if self._can_end_early else self.layers, read)) not in self._graphs:
                    if len(self._graphs) == _GRAPHS_KEPT:
                        del self._graphs[next(iter(self._graphs))]
                    self._graphs[key] = self._make_graph(*key)
                graph = self._graphs[key]
            if graph:
                states = graph(inputs)
                return {layer: states[layer] for layer in layers}
        return self._after(read, inputs, layers)

    def _after(self, read: ReadPrefix | None, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        return read.joined(self._states(read.rest_of(inputs), layers)) if read else self._states(inputs, layers)

    @torch.inference_mode(False)
    def _make_graph(self, depth: int, read: ReadPrefix | None) -> cpu_graph.Graph | None:
        """Of all the layers down to this one."""
        longest = self.pieces([" ".join([_LONG_PROBE] * cpu_graph.LONGEST)])[0].ids[: cpu_graph.LONGEST]
        probes = [self._probe(_LONG_PROBE, *["a probe"] * self.can_pad), self._probe(*"abc"), self.inputs([longest])]

        def run(inputs: ModelInputs) -> list[torch.Tensor]:
            return list(self._after(read, inputs, range(depth + 1)).values())

        kept = self._kept and (
            self._kept[0],
            digest(self._kept[1], depth, bool(read), source_checksum(cpu_graph.Graph)),
        )
        graph = cpu_graph.as_graph(self.model, run, probes, kept)
        if self.precision and not (graph and graph.quantise()):
            raise IcdsError(f"The model in {self.folder} cannot be run in `precision: int8`. Use float32.")
        return graph

    def _states(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        if self._can_end_early and max(layers) < self.layers:
            return self._block_inputs(inputs, layers)
        output = self._forward(inputs, output_hidden_states=min(layers) < self.layers)
        return {
            layer: output.last_hidden_state if layer == self.layers else output.hidden_states[layer] for layer in layers
        }

    def _forward(self, inputs: ModelInputs, **options: bool) -> Any:
        with sdpa_kernel(_GPU_ATTENTION) if self.device.type == "cuda" else nullcontext():
            return self.model(**inputs, **options)

    def _block_inputs(self, inputs: ModelInputs, layers: Collection[int]) -> dict[int, torch.Tensor]:
        """Hidden state k is what block k receives, so the pass can end before the deepest block asked for."""
        states: dict[int, Any] = dict.fromkeys(layers)
        token = _wanted.set(states)
        try:
            with suppress(_DeepEnoughError):
                self._forward(inputs)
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
            for others in ([], [_LONG_PROBE])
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
            ours = self.head(inputs, self._states(inputs, [self.layers])[self.layers], normalised=True)
        except (KeyError, RuntimeError):
            return False
        has_own_prompt = self.sentence_encoder.default_prompt_name and "prompt" not in self._request
        return not (has_own_prompt or self._has_other_settings) and self._alike(ours, self.own_vectors([text]))

    def own_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """By the sentence encoder's own `encode`. The prefix is its prompt, and takes the place of a default one."""
        options = {"convert_to_tensor": True, "show_progress_bar": False, "batch_size": max(len(texts), 1)}
        return self.sentence_encoder.encode(list(texts), **self._request, **options)


def _is_model2vec(folder: Path) -> bool:
    if not (file := folder / "model.safetensors").is_file() or not (folder / "config.json").is_file():
        return False
    with safe_open(file, "numpy") as weights:
        return "embeddings" in list(weights.keys())


class StaticNetwork(Network):
    """A table of sub-word pieces, read as a transformer that has only layer 0."""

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
            module = self._load_sentence_encoder()[0]
            self._table, tokeniser = module.embedding.weight.detach(), module.tokenizer
            self.longest = (tokeniser.truncation or {}).get("max_length")
        self._table = self._table.float()
        self._tokeniser = Tokenizer.from_str(tokeniser.to_str())
        self._tokeniser.no_truncation()
        self._tokeniser.no_padding()
        if isinstance(self._tokeniser.model, Unigram):  # only its JSON tells
            self._unknown_id = json.loads(tokeniser.to_str())["model"]["unk_id"]
        else:
            self._unknown_id = self._tokeniser.token_to_id(self._tokeniser.model.unk_token or "[UNK]")
        self._space_id, self._padding_id = self._tokeniser.token_to_id(_SPACE), 0
        self._is_mark = _marks_of(self._tokeniser)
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
        return torch.as_tensor(self._model2vec.encode([self.prefix + text for text in texts]))

"""The embedder over a transformer: one forward pass serves every layer, pooling and tree."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain

import numpy as np
import torch

from icds_core.base.arrays import (
    Floats,
    Ints,
    Mask,
    VectorTable,
    distinct,
    offsets_of,
    on_host,
    places_in,
    sums_by_item,
)
from icds_core.base.errors import IcdsError
from icds_core.embedders.model_facts import TokenBudget
from icds_core.embedders.network import Network, Pieces
from icds_core.embedders.view import View, WordEncoder, WordVectors
from icds_core.syntax.trees import Words

# On a CPU, padding is wasted work. On a GPU, a pass costs about the same until it is large.
TOKENS_PER_PASS = {"cpu": 1024, "cuda": 65_536}
PAD_UP_TO = {"cpu": 128, "cuda": 65_536}
CHARACTERS_PER_BATCH = {"cpu": 100_000, "cuda": 1_000_000}
COMPOSES_WITH_TORCH = {"cpu": False, "cuda": True}
_VECTORS_REMEMBERED = 200_000


class TransformerEncoder(WordEncoder):
    def __init__(self, network: Network) -> None:
        self.network, kind = network, network.device.type
        self.characters_per_batch = CHARACTERS_PER_BATCH[kind]
        self.budget = TokenBudget(TOKENS_PER_PASS[kind], PAD_UP_TO[kind] if network.can_pad else 0)
        self._alone: dict[View, dict[str, Floats | None]] = {}

    def for_task(self, task: str | None, choose: Callable[[dict[str, str]], str | None]) -> "TransformerEncoder":
        if (model := self.network.sentence_encoder) is None:
            return self
        return TransformerEncoder(self.network.for_task(task, choose(model.prompts)))

    def encode(
        self, texts: Sequence[str], views: Collection[View], *, normalised: bool = True
    ) -> "TransformerEncoding":
        """A view with no layers asks for the sentence encoder's own head."""
        network = self.network
        in_context = [view for view in views if view.words != "alone"]
        alone = frozenset(_as_table(view) for view in views if view.words == "alone")
        # Where most texts are one word, this pass also serves the tables of lone words.
        are_words = in_context and 2 * sum(map(str.isalpha, texts)) > len(texts)
        served = [table for table in alone if table.layers and are_words]
        layers = {layer for view in (*in_context, *served) for layer in view.layers or ()}
        with_head = any(view.layers is None for view in in_context)
        shared_head = with_head and (network.head_shares_the_pass or not normalised)
        forms, numbers = distinct(texts)  # those that differ only in their targets are equal here
        pieces = network.pieces(forms) if in_context else [Pieces([], [], [], False)] * len(forms)
        states, head = self._run(network, pieces, layers, with_head=shared_head, normalised=normalised)
        if with_head and not shared_head:
            head = self._own_vectors(forms, pieces)
        if network.precision and not all(vectors.isfinite().all() for vectors in (*states.values(), head)):
            raise IcdsError(f"The model in {network.folder} overflows {network.precision}. Choose another `precision`.")
        encoding = TransformerEncoding(self, pieces, numbers, states, on_host(head), alone)
        if served:
            self._make_room()
            self._remember(texts, encoding, served)
        return encoding

    def _run(
        self, network: Network, pieces: list[Pieces], layers: set[int], *, with_head: bool, normalised: bool
    ) -> tuple[dict[int, torch.Tensor], torch.Tensor]:
        """Each layer's states of all the pieces in turn; and the head's vector for each text, or one of no width."""
        lengths = np.array([len(text.ids) for text in pieces], np.int64)
        bounds, heads = offsets_of(lengths), list[tuple[Ints, torch.Tensor]]()
        states = {layer: torch.zeros((bounds[-1], network.width), device=network.device) for layer in layers}

        def run(batch: Ints) -> None:
            inputs = network.inputs([pieces[text].ids for text in batch])
            found = network.hidden_states(inputs, layers | {network.layers} if with_head else layers)
            row, column = np.nonzero(np.arange(lengths[batch[0]]) < lengths[batch, None])
            places = torch.as_tensor(np.stack([bounds[batch[row]] + column, row, column]), device=network.device)
            for layer in layers:
                states[layer][places[0]] = found[layer][places[1], places[2]].float()
            if with_head:
                vectors = network.head(inputs, found[network.layers], normalised=normalised)
                heads.append((batch, vectors.float().clone()))

        if layers or with_head:
            (self.budget.spend_on_cores if network.device.type == "cpu" else self.budget.spend)(lengths, run)
        head = torch.zeros((len(pieces), heads[0][1].shape[1] if heads else 0))
        for batch, vectors in heads:
            head[batch] = vectors.cpu()
        return states, head

    def _own_vectors(self, texts: list[str], pieces: list[Pieces]) -> torch.Tensor:
        """The library's own batches of 32 would leave a GPU idle."""
        network, rows = self.network, dict[int, torch.Tensor]()
        if not (network.layers and texts):
            return network.own_vectors(texts).float()
        if prompted := network.prompted:
            return self._run(prompted, prompted.pieces(texts), set(), with_head=True, normalised=True)[1]
        if network.precision == "int8":
            raise IcdsError(f"The `model` pooling of {network.folder} cannot be run in `precision: int8`. Use float32.")

        def run(batch: Ints) -> None:
            rows.update(zip(batch, network.own_vectors([texts[at] for at in batch]).float().cpu(), strict=True))

        self.budget.spend(np.array([len(each.ids) or 1 for each in pieces], np.int64), run)
        return torch.stack([rows[at] for at in range(len(texts))])

    def words_alone(self, view: View, words: Words, others: Collection[View]) -> WordVectors:
        """A static table: each distinct word encoded by itself, before any normalisation. `others` share the pass."""
        self._make_room()
        known = self._alone.setdefault(_as_table(view), {})
        forms, numbers = distinct(view.spelled(words.types))
        if new := [form for form in forms if form not in known]:
            tables = {_as_table(view), *others}
            self._remember(new, self.encode(new, tables, normalised=False), tables)
        return WordVectors.from_vectors([known[form] for form in forms], places=numbers[words.numbers])

    def worth_keeping(self, view: View, words: Sequence[str]) -> dict[str, Floats]:
        if view.words != "alone" or self.network.device.type != "cpu" or not self.network.layers:
            return {}
        known = self._alone.get(_as_table(view), {})
        return {form: vector for form in view.spelled(words) if (vector := known.get(form)) is not None}

    def recall(self, view: View, vectors: Mapping[str, Floats]) -> None:
        self._alone.setdefault(_as_table(view), {}).update(vectors)

    def _make_room(self) -> None:
        if sum(map(len, self._alone.values())) > _VECTORS_REMEMBERED:
            self._alone.clear()

    def _remember(self, forms: Sequence[str], encoding: "TransformerEncoding", tables: Collection[View]) -> None:
        for table in tables:
            vectors = encoding.head if table.layers is None else encoding.piece_means(table)
            found = {form: vectors[at] if encoding.is_known[at] else None for at, form in enumerate(forms)}
            self._alone.setdefault(table, {}).update(found)


def _as_table(view: View) -> View:
    """All that the vector of a word by itself depends on."""
    return View(layers=view.layers, combine=view.combine)


class TransformerEncoding:
    """The pieces of a batch, without the special tokens: text `t` has `offsets[t]:offsets[t + 1]`."""

    def __init__(
        self,
        encoder: TransformerEncoder,
        of_distinct: list[Pieces],
        numbers: Ints,
        states: dict[int, torch.Tensor],
        head: Floats,
        alone: frozenset[View],
    ) -> None:
        """`states` and `head` are of the distinct texts, and `numbers` has each text's place among those.

        `alone` are the tables of lone words that will be asked for.
        """
        self.encoder, self.head, self._alone = encoder, head[numbers], alone
        pieces, bounds = [of_distinct[at] for at in numbers], offsets_of([len(text.ids) for text in of_distinct])
        starts, stops = bounds[numbers], bounds[numbers + 1]
        joined = chain.from_iterable
        plain = np.fromiter(joined(text.special for text in pieces), np.int8) == 0
        self.offsets = offsets_of(sums_by_item(plain, offsets_of(stops - starts)))
        self.spans = np.fromiter(joined(joined(text.spans for text in pieces)), np.int64).reshape(-1, 2)[plain]
        ids = np.fromiter(joined(text.ids for text in pieces), np.int64)[plain]
        self.unknown: Mask = encoder.network.unknown_pieces(ids, self.offsets)
        self.is_known: Mask = encoder.network.known_texts(ids, self.offsets, self.unknown)
        self.truncated: Mask = np.array([text.truncated for text in pieces], bool)
        self.states = {layer: vectors[places_in(starts, stops)[plain]] for layer, vectors in states.items()}
        self._has_cls = all(text.special[:1] == [1] for text in pieces)
        self._first_states = {layer: vectors[starts] for layer, vectors in states.items() if self._has_cls}

    def piece_vectors(self, view: View) -> VectorTable:
        return _for_composing(_combined(self.states, view))

    def cls(self, view: View) -> Floats:
        if not self._has_cls:
            raise IcdsError(f"The model in {self.encoder.network.folder} has no special first token for `cls`.")
        return on_host(_combined(self._first_states, view))

    def piece_means(self, view: View) -> Floats:
        return on_host(_means(_combined(self.states, view), self.offsets[:-1], self.offsets[1:]))

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        if view.words == "alone":
            return self.encoder.words_alone(view, words, self._alone)
        first, stop = pieces_of(words, self.spans, self.offsets)
        known_before = offsets_of(~self.unknown)
        unknown = known_before[stop] == known_before[first]
        if unknown.any():  # a text that has no other words gets no vector
            known_words = sums_by_item(~unknown & ~view.filtered(words), words.offsets) * self.is_known
            stop = np.where(known_words[words.texts] > 0, stop, first)
        table, has_pieces = _combined(self.states, view), stop > first
        if view.words == "mean":
            numbers = np.arange(len(first))
            return WordVectors(_for_composing(_means(table, first, stop)), numbers, numbers + has_pieces, unknown)
        return WordVectors(_for_composing(table), first, first + has_pieces if view.words == "first" else stop, unknown)


def pieces_of(words: Words, spans: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """The run of pieces that overlap each word. Texts are laid far apart on one line, for one search."""
    stride = int(max(spans.max(initial=0), words.ends.max(initial=0))) + 1
    piece_base, word_base = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)) * stride, words.texts * stride
    piece_ends = np.maximum.accumulate(piece_base + spans[:, 1])
    piece_starts = np.maximum.accumulate(piece_base + spans[:, 0])
    first = np.searchsorted(piece_ends, word_base + words.starts, "right")
    stop = np.searchsorted(piece_starts, word_base + words.ends, "left")
    return first, np.where(words.ends > words.starts, np.maximum(first, stop), first)


def _for_composing(table: torch.Tensor) -> VectorTable:
    return table if COMPOSES_WITH_TORCH[table.device.type] else on_host(table)


def _combined(by_layer: dict[int, torch.Tensor], view: View) -> torch.Tensor:
    chosen = [by_layer[layer] for layer in view.layers or ()]
    return torch.cat(chosen, dim=1) if view.combine == "concat" else sum(chosen[1:], chosen[0])


def _means(table: torch.Tensor, first: Ints, stop: Ints) -> torch.Tensor:
    """The mean of each run of rows; zero for an empty run."""
    counts = stop - first
    totals = table.new_zeros((len(first), table.shape[1]))
    for piece in range(int(counts.max(initial=0))):
        longer = np.flatnonzero(counts > piece)
        totals[longer] += table[first[longer] + piece]
    return totals / table.new_tensor(np.maximum(counts, 1)[:, None])

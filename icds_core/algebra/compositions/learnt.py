"""Compositions that learn from a corpus's observed phrases, with no human rating."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveInt

from icds_core.algebra.compositions.trees import Folded, Labels, Pairs, TreeComposition, Trees
from icds_core.algebra.similarity import Share
from icds_core.base.arrays import Arrays, Floats, Ints, Mask, offsets_of, unit_rows
from icds_core.base.settings import Settings
from icds_core.preferences.observed import CorpusSpace, ridge

# Those that are fitted, and whether the head is the function, as a verb is. Under any other, two words are added.
FITTED_RELATIONS = {"amod": False, "compound": False, "nsubj": True, "obj": True}
Ridge = Annotated[float, Field(gt=0)]


class FitOptions(Settings):
    min_count: PositiveInt = 5  # of a phrase to fit on
    phrases: PositiveInt = 100_000  # the most to fit on, the commonest first


@dataclass(frozen=True)
class Fitted(TreeComposition):
    options: FitOptions = field(default_factory=FitOptions)
    learnt: Arrays = field(default_factory=dict, compare=False, repr=False)

    needs_corpus = is_fitted = True

    @abstractmethod
    def fit(self, phrases: Pairs) -> Arrays:
        """What it learns. That is stored, and is what a saved system holds."""

    def for_words(self, lemmas: Collection[str]) -> Arrays:
        """What it has learnt, without what texts of only these words never use."""
        return self.learnt


def _scales(pairs: Pairs) -> Floats:
    """By which every phrase counts alike, however long its words are."""
    norms = np.linalg.norm(pairs.heads + pairs.dependents, axis=1, keepdims=True)
    return np.asarray(np.where(norms > 0, norms, 1))


def _by_relation(pairs: Pairs) -> list[tuple[str, Ints]]:
    return [(name, rows) for name in FITTED_RELATIONS if len(rows := np.flatnonzero(pairs.relations == name))]


class AdditiveOptions(FitOptions):
    ridge: Ridge = 10  # how strongly a relation's matrices are held to the identity


@dataclass(frozen=True)
class FullAdditive(Fitted):
    options: AdditiveOptions = field(default_factory=AdditiveOptions)

    def fit(self, phrases: Pairs) -> Arrays:
        matrices = {}
        for relation, rows in _by_relation(phrases):
            own, identities = phrases[rows], np.tile(np.eye(phrases.heads.shape[1]), (2, 1))
            inputs, rest = np.hstack([own.heads, own.dependents]), own.observed - own.heads - own.dependents
            matrices[relation] = identities + ridge(inputs / _scales(own), rest / _scales(own), self.options.ridge)
        return {name: each.astype(np.float32) for name, each in matrices.items()}

    def merge(self, pairs: Pairs) -> Floats:
        merged = pairs.heads + pairs.dependents
        for relation, rows in (each for each in _by_relation(pairs) if each[0] in self.learnt):
            merged[rows] = np.hstack([pairs.heads[rows], pairs.dependents[rows]]) @ self.learnt[relation]
        return merged


class FunctionOptions(AdditiveOptions):
    shrinkage: Ridge = 1  # how strongly a word's matrix is held to its relation's


@dataclass(frozen=True)
class LexicalFunction(Fitted):
    """A word's matrix is its relation's, plus Σ aᵢ ⊗ xᵢ over the word's own examples. It is never formed."""

    options: FunctionOptions = field(default_factory=FunctionOptions)
    keeps_functor: bool = False  # adds the word's own vector, as the practical lexical function does

    def fit(self, phrases: Pairs) -> Arrays:
        found, slots, examples, coefficients = {}, [], [], []
        for relation, rows in _by_relation(phrases):
            own, scales = phrases[rows], _scales(phrases[rows])
            functors, arguments = (own.heads, own.dependents)[:: 1 if FITTED_RELATIONS[relation] else -1]
            arguments, targets = arguments / scales, (own.observed - self.keeps_functor * functors) / scales
            found[relation] = np.eye(arguments.shape[1]) + ridge(arguments, targets - arguments, self.options.ridge)
            rest, names = targets - arguments @ found[relation], pl.DataFrame({"slot": _slots(own)}).with_row_index()
            for slot, places in names.group_by("slot", maintain_order=True).agg("index").rows():
                x = arguments[places].astype(np.float64)
                slots.append(slot)
                examples.append(arguments[places])
                coefficients.append(np.linalg.solve(x @ x.T + self.options.shrinkage * np.eye(len(x)), rest[places]))
        return {name: each.astype(np.float32) for name, each in found.items()} | _packed(slots, examples, coefficients)

    @cached_property
    def _own(self) -> dict[str, tuple[Floats, Floats]]:
        """The examples and the coefficients of each slot."""
        slots = self.learnt["slots"].tobytes().decode().split("\0")[1:]
        parts = (np.split(self.learnt[name], self.learnt["ends"][1:-1]) for name in ("examples", "coefficients"))
        return dict(zip(slots, zip(*parts, strict=True), strict=False))

    def for_words(self, lemmas: Collection[str]) -> Arrays:
        kept = [slot for slot in self._own if slot.partition(" ")[2] in lemmas]
        return self.learnt | _packed(kept, *([self._own[slot][part] for slot in kept] for part in (0, 1)))

    def merge(self, pairs: Pairs) -> Floats:
        merged, slots = pairs.heads + pairs.dependents, _slots(pairs)
        for relation, rows in (each for each in _by_relation(pairs) if each[0] in self.learnt):
            rows = rows if self.keeps_functor else rows[[slots[row] in self._own for row in rows]]
            arguments = (pairs.dependents if FITTED_RELATIONS[relation] else pairs.heads)[rows]
            merged[rows] += arguments @ self.learnt[relation] - arguments
            for row, argument in zip(rows, arguments, strict=True):
                if own := self._own.get(slots[row]):
                    merged[row] += own[0] @ argument @ own[1]
        return merged

    def fold(self, trees: Trees) -> Folded:
        """Unless it is kept, a word's vector gives way to its matrix. Where it has none, the vector stays."""
        words = np.flatnonzero((trees.heads >= 0) & np.isin(trees.relations, list(FITTED_RELATIONS)))
        has_own: Mask = np.array([slot in self._own for slot in _slots(trees.pairs(words, trees.texts))], np.bool_)
        vectors = trees.vectors.copy()
        if not self.keeps_functor:
            vectors[np.where(_is_head_functor(trees.relations[words]), trees.heads[words], words)[has_own]] = 0
        backed_off = np.bincount(trees.texts[words[~has_own]], minlength=trees.count) > 0
        return Folded(super().fold(replace(trees, vectors=vectors)).vectors, backed_off)


def _is_head_functor(relations: Labels) -> Mask:
    return np.array([FITTED_RELATIONS.get(each, False) for each in relations], bool)


def _slots(pairs: Pairs) -> list[str]:
    """The relation and the functor of each, as in `obj eat`."""
    functors = np.where(_is_head_functor(pairs.relations), pairs.head_lemmas, pairs.dependent_lemmas)
    return [f"{relation} {lemma}" for relation, lemma in zip(pairs.relations, functors, strict=True)]


def _packed(slots: list[str], examples: list[Floats], coefficients: list[Floats]) -> Arrays:
    rows = {"examples": examples, "coefficients": coefficients}
    arrays = {name: np.concatenate(each or [np.zeros((0, 0))], dtype=np.float32) for name, each in rows.items()}
    names = np.frombuffer("\0".join(["", *slots]).encode(), np.uint8)
    return arrays | {"slots": names, "ends": offsets_of(list(map(len, examples)))}


class TransWeightOptions(FitOptions):
    maps: Annotated[int, Field(ge=1, le=200)] = 8
    epochs: PositiveInt = 4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    seed: Annotated[int, Field(ge=0)] = 0


@dataclass(frozen=True)
class TransWeight(Fitted):
    """One network serves all the fitted relations. A phrase is as long as the sum of its words."""

    options: TransWeightOptions = field(default_factory=TransWeightOptions)

    def fit(self, phrases: Pairs) -> Arrays:
        import torch

        options, width = self.options, phrases.heads.shape[1]
        inputs, targets = (torch.tensor(each, dtype=torch.float32) for each in (_joined(phrases), phrases.observed))
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(options.seed)
            maps = torch.nn.Linear(2 * width, options.maps * width)
            weighting = torch.nn.Linear(options.maps * width, width)
            network = torch.nn.Sequential(maps, torch.nn.ReLU(), torch.nn.Dropout(options.dropout), weighting)
            batches = [each for _ in range(options.epochs) for each in torch.randperm(len(inputs)).split(256)]
            optimiser = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
            schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
            for batch in batches:
                optimiser.zero_grad()
                (1 - torch.cosine_similarity(network(inputs[batch]), targets[batch])).mean().backward()
                optimiser.step()
                schedule.step()
        layers = {"maps": maps, "weighting": weighting}
        return {f"{name}.{kind}": each.numpy() for name in layers for kind, each in layers[name].state_dict().items()}

    def merge(self, pairs: Pairs) -> Floats:
        merged, rows = pairs.heads + pairs.dependents, np.isin(pairs.relations, list(FITTED_RELATIONS))
        hidden = np.maximum(self._layer("maps", _joined(pairs[rows]).astype(np.float32)), 0)
        merged[rows] = unit_rows(self._layer("weighting", hidden)) * _scales(pairs[rows])
        return merged

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return np.asarray(inputs @ self.learnt[f"{name}.weight"].T + self.learnt[f"{name}.bias"])


def _joined(pairs: Pairs) -> Floats:
    """[h; d], with elements of about the size that a network starts out with."""
    return np.asarray(np.hstack([pairs.heads, pairs.dependents]) * (np.sqrt(pairs.heads.shape[1]) / _scales(pairs)))


class ObservedOptions(Settings):
    strength: Share = 1  # the furthest that a phrase moves toward its own vector
    attested: Annotated[float, Field(ge=0)] = 20  # the count at which it moves half as far as a very common one


@dataclass(frozen=True)
class Observed(TreeComposition):
    """The sum of the words, in which each phrase moves toward its own vector as far as it is idiomatic and attested."""

    options: ObservedOptions = field(default_factory=ObservedOptions)
    learnt: CorpusSpace = field(default=None, compare=False, repr=False)  # type: ignore[assignment]

    needs_corpus = True

    def merge(self, pairs: Pairs) -> Floats:
        return pairs.heads + pairs.dependents

    def fold(self, trees: Trees) -> Folded:
        words, space = np.flatnonzero(trees.heads >= 0), self.learnt
        pairs, whole = trees.pairs(words, trees.vectors), super().fold(trees)
        labels = {"head": pairs.head_lemmas, "relation": pairs.relations, "dependent": pairs.dependent_lemmas}
        links = pl.DataFrame({name: each.tolist() for name, each in labels.items()}, dict.fromkeys(labels, pl.String))
        found = space.contexts.of_links(links.with_columns(is_head_first=trees.heads[words] < words))
        if not found.height:
            return whole
        seen, owners = np.unique(found["item"].to_numpy(), return_inverse=True)
        observed = space.observed(space.phrase_counts(found["row"].to_numpy(), owners, len(seen)))
        composed, counts = self.merge(pairs[seen]), np.bincount(owners, found["count"].to_numpy())
        idiomatic = 1 - np.sum(observed * unit_rows(composed), axis=1).clip(0, 1)
        shares = self.options.strength * idiomatic * counts / (counts + self.options.attested) * observed.any(axis=1)
        moves = shares[:, None] * (observed * _scales(pairs[seen]) - composed)
        return Folded(whole.vectors + trees.by_text(words[seen], moves), whole.backed_off)

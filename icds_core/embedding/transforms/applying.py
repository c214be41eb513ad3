"""Applying fitted transforms to a batch's word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import numpy as np

from icds_core.arrays import Floats, Mask, on_host
from icds_core.embedding.embedders import Model
from icds_core.embedding.encoding import Leaves, View
from icds_core.embedding.transforms.fitting import Fit, fits_of, smooth_weights, unit_rows
from icds_core.embedding.transforms.linear import LinearMap, Moments, linear_map
from icds_core.embedding.transforms.transform import OF_SENTENCES, ProbabilitySource, Transform
from icds_core.preferences.mapped import places_in
from icds_core.store import Store
from icds_core.syntax.trees import Words


class Fitted:
    """One model's transforms, each read from the store once."""

    def __init__(self, model: Model, store: Store) -> None:
        self._model, self._store = model, store
        self.probabilities = cache(lambda source: source.open(store))
        self._moments = lru_cache(maxsize=8)(self._read_moments)
        self.linear = lru_cache(maxsize=64)(self._linear)

    def _read_moments(self, fits: tuple[Fit, ...]) -> Moments:
        return Moments.mixed([fit.stored(self._model, self._store)[0] for fit in fits])

    def _linear(self, transform: Transform, view: View) -> LinearMap:
        return linear_map(transform, self._moments(tuple(fits_of(transform, view))))

    def a(self, transform: Transform, view: View) -> float:
        return float(fits_of(transform, view)[0].stored(self._model, self._store)[1] or 0)


@dataclass
class Information:
    """−log p of a batch's words, worked out once for every view and transform."""

    fitted: Fitted
    texts: Sequence[str]
    words: Words
    _known: dict[ProbabilitySource, tuple[Floats, Mask]] = field(default_factory=dict)

    def of(self, source: ProbabilitySource) -> tuple[Floats, Mask]:
        if source not in self._known:
            self._known[source] = self.fitted.probabilities(source).surprisals(self.texts, self.words)
        return self._known[source]


class Transformer:
    """One view's leaves, under one transform after another."""

    def __init__(self, leaves: Leaves, view: View, fitted: Fitted) -> None:
        rows = np.unique(places_in(leaves.first, leaves.stop))
        first = np.searchsorted(rows, leaves.first)
        table = on_host(leaves.table[rows])
        self._leaves = replace(leaves, table=table, first=first, stop=first + leaves.stop - leaves.first)
        self._table, self._view, self._fitted = table, view, fitted
        self._mapped: dict[Transform, Floats] = {}  # the last one, since a sweep of α keeps the linear part

    def _map(self, transform: Transform) -> Floats:
        table = self._table.astype(np.float64)
        if not transform.samples:
            return table
        return self._fitted.linear(transform, self._view)(unit_rows(table) if transform.name == "usif" else table)

    def apply(self, transform: Transform, information: Information | None) -> Leaves:
        """`information` is needed if the transform has a `p`. Then each word has one row at most."""
        leaves, smooths = self._leaves, transform.name in OF_SENTENCES
        if not len(self._table):
            return leaves
        if (linear := transform if smooths else replace(transform, alpha=None, p=None)) not in self._mapped:
            self._mapped = {linear: self._map(linear)}
        table = self._mapped[linear]
        table = (table if transform.alpha is None else unit_rows(table)).astype(np.float32)
        if transform.p is None:
            return replace(leaves, table=table)
        assert information is not None
        surprisals, unlisted = information.of(transform.p)
        if smooths:
            a = self._fitted.a(transform, self._view)
            factors = smooth_weights(surprisals, a, unsupervised=transform.name == "usif")
        else:
            factors = np.maximum(surprisals, 0) ** float(transform.alpha or 0)
        # Words that share a vector, as in a pruned table, may differ in p.
        present = leaves.stop > leaves.first
        levels, level = np.unique(factors[present], return_inverse=True)
        kinds, kind = np.unique(leaves.first[present] * len(levels) + level, return_inverse=True)
        rows, levels = kinds // len(levels), levels[kinds % len(levels)].astype(np.float32)
        first = np.zeros(len(present), np.int64)
        first[present] = kind
        table = table[rows] * levels[:, None]
        return replace(leaves, table=table, first=first, stop=first + present, unlisted=unlisted & present)

"""Applying fitted transforms to a batch's word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import numpy as np

from icds_core.base.arrays import Arrays, Floats, Mask, offsets_of, on_host, places_in, renumbered, unit_rows
from icds_core.base.errors import IcdsError
from icds_core.cache import Store
from icds_core.embedders.base import Model
from icds_core.embedders.encoding import WordVectors
from icds_core.embedders.view import View
from icds_core.syntax.trees import Words
from icds_core.transforms.base import Method, Transform
from icds_core.transforms.fitting import Fit, fits_of
from icds_core.transforms.norm import SetsNorms
from icds_core.transforms.probabilities import ProbabilitySource

_ROWS_AT_A_TIME = 1_024


class Fitted:
    """One model's transforms, each read from the store once."""

    def __init__(self, model: Model, store: Store) -> None:
        self.probabilities = cache(lambda source: source.open(store))
        self._statistic = lru_cache(maxsize=8)(lambda fit: fit.stored(model, store))
        self._fitted = lru_cache(maxsize=64)(self._fit)

    def parameters(self, transform: Transform, view: View) -> Arrays:
        if transform.parameters is not None:
            return transform.parameters
        return self._fitted(mapping_of(transform), tuple(fits_of(transform, view)), str(transform.fit_on))

    def _fit(self, method: Method, fits: tuple[Fit, ...], fit_on: str) -> Arrays:
        return method.fit(list(map(self._statistic, fits)), fit_on) if fits else {}


def mapping_of(transform: Transform) -> Method:
    """Without the setting of norms, so that a sweep of α maps the vectors once."""
    method = transform.method
    return method.model_copy(update={"alpha": None, "p": None}) if isinstance(method, SetsNorms) else method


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


class TransformedWords:
    """One view's word vectors, under one transform after another."""

    def __init__(self, leaves: WordVectors, view: View, fitted: Fitted) -> None:
        rows, places = renumbered(places_in(leaves.first, leaves.stop), len(leaves.table))
        first, sizes = np.zeros(len(leaves.first), np.int64), leaves.stop - leaves.first
        first[sizes > 0] = places[offsets_of(sizes)[:-1][sizes > 0]]
        table = on_host(leaves.table[rows])
        self._leaves = replace(leaves, table=table, first=first, stop=first + sizes)
        self._table, self._view, self._fitted = table, view, fitted
        self._mapped: dict[object, Floats] = {}  # the last one

    def apply(self, transform: Transform, information: Information | None) -> WordVectors:
        """`information` is needed if the transform has a `p`. Then each word has one row at most."""
        leaves, method = self._leaves, transform.method
        parameters = self._fitted.parameters(transform, self._view)
        if not len(self._table):
            probe = np.ones((1, self._table.shape[1]), np.float32)  # for the width, which a transform may change
            return replace(leaves, table=_mapped(probe, method, parameters)[:0]) if probe.size else leaves
        if (key := (mapping_of(transform), method.sets_norms, *fits_of(transform, self._view))) not in self._mapped:
            self._mapped = {key: _mapped(self._table, method, parameters)}
        table = self._mapped[key]
        if transform.p is None:
            return replace(leaves, table=table)
        assert information is not None
        surprisals, unlisted = information.of(transform.p)
        factors = method.word_weights(surprisals, parameters)
        present, scales = leaves.stop > leaves.first, np.zeros(len(table))
        rows, factors = leaves.first[present], factors[present]
        scales[rows] = factors
        # Words that share a vector, as in a pruned table, may differ in p. Those get rows of their own.
        differs = scales[rows] != factors
        kinds, kind = np.unique(np.column_stack([rows[differs], factors[differs]]), axis=0, return_inverse=True)
        rows[differs], first = len(table) + kind, np.zeros(len(present), np.int64)
        first[present] = rows
        table = np.concatenate([table, table[kinds[:, 0].astype(np.int64)]])
        table *= np.concatenate([scales, kinds[:, 1]]).astype(np.float32)[:, None]
        return replace(leaves, table=table, first=first, stop=first + present, unlisted=unlisted & present)


def _mapped(table: Floats, method: Method, parameters: Arrays) -> Floats:
    """In double precision, a few rows at a time so that they stay in the processor's cache."""
    mapped = None
    for start in range(0, len(table), _ROWS_AT_A_TIME):
        rows = method.apply(table[start : start + _ROWS_AT_A_TIME].astype(np.float64), parameters)
        mapped = np.empty((len(table), rows.shape[1]), np.float32) if mapped is None else mapped
        if rows.shape[1] != mapped.shape[1]:
            raise IcdsError("A transform must return vectors of one width, whatever the words.")
        mapped[start : start + len(rows)] = unit_rows(rows) if method.sets_norms else rows
    return table if mapped is None else mapped

"""Selectional preferences: which fillers of a slot count, how much, and the sum of their vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, runs_of
from icds_core.preferences.association import association
from icds_core.preferences.settings import PreferenceOptions, at_most
from icds_core.preferences.slots import DEPENDENT, HEAD, Entries, Slots
from icds_core.preferences.spaces import VALUES_AT_A_TIME, Rows, Space, inverse, lengths, scaled, strongest


@dataclass(frozen=True)
class Preferences:
    """A weights matrix has a row for each slot that was asked for, and a column for each word of the index."""

    slots: Slots
    space: Space
    options: PreferenceOptions

    def strengths(self, slots: Ints, entries: Entries, measure: str) -> Floats:
        words, contexts = self.slots.word_totals[entries.fillers], self.slots.totals[slots[entries.owner]]
        return association(measure, entries.counts, words, contexts, self.slots.total)

    def weights(self, slots: Ints) -> Rows:
        parts = []
        for run in runs_of(self.slots.sizes(slots), VALUES_AT_A_TIME):
            entries = self.slots.entries(slots[run])
            parts.append(self._chosen(slots[run], entries, np.ones(len(entries.owner))))
        return sparse.vstack(parts, format="csr")

    def weights_in_context(self, verbs: Ints, relation: str, others: Ints, other_relation: str) -> Rows:
        """What each verb expects through `relation`, once it has the other word through `other_relation`.

        For the object of "coach run": the nouns that are objects both of `run` and of some verb that `coach` is the
        subject of. With `in_context: weighted`, each counts by how strongly `coach`'s verbs select it.
        """
        slots, parts, order = self.slots.find(verbs, relation, HEAD), [], np.argsort(others, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(others[order])) + 1):
            entries = self.slots.entries(slots[alike])
            support = (
                self._support(others[alike[0]], other_relation, relation)[entries.fillers]
                * self._is_noun[entries.fillers]
            )
            parts.append(
                self._chosen(
                    slots[alike], entries, support if self.options.in_context == "weighted" else np.sign(support)
                )
            )
        return sparse.vstack(parts, format="csr")[np.argsort(order)]

    @cached_property
    def _is_noun(self) -> Mask:
        return self.slots.words["pos"].is_in(["NOUN", "PROPN"]).to_numpy()

    @cached_property
    def _is_verb(self) -> Mask:
        return (self.slots.words["pos"] == "VERB").to_numpy()

    def _support(self, word: int, through: str, relation: str) -> Floats:
        """For every word of the index, how far it fills `relation` of the verbs that `word` depends on."""
        slot = self.slots.find(np.array([word]), through, DEPENDENT)
        heads = self.slots.entries(slot)
        is_verb = self._is_verb[heads.fillers]
        further = self.slots.find(heads.fillers[is_verb], relation, HEAD)
        links, support = self.strengths(slot, heads, "ppmi")[is_verb], np.zeros(self.slots.words.height)
        for run in runs_of(self.slots.sizes(further), VALUES_AT_A_TIME):
            reached, weights = self.slots.entries(further[run]), None
            if self.options.in_context == "weighted":
                weights = links[run][reached.owner] * self.strengths(further[run], reached, "ppmi")
            support += np.bincount(reached.fillers, weights, len(support))
        return support

    def _chosen(self, slots: Ints, entries: Entries, factors: Floats) -> Rows:
        """The strongest fillers by log-likelihood, weighted."""
        likelihood, scheme = np.log1p(self.strengths(slots, entries, "log_likelihood")), self.options.filler_weights
        weights = factors * (
            1
            if scheme == "equal"
            else likelihood
            if scheme == "log_likelihood"
            else self.strengths(slots, entries, str(scheme))
        )
        kept = np.flatnonzero(weights > 0)
        most = at_most(self.options.fillers)
        kept = kept[strongest(entries.owner[kept], (likelihood * factors)[kept], entries.counts[kept], most)]
        offsets = offsets_of(np.bincount(entries.owner[kept], minlength=len(slots)))
        return sparse.csr_array((weights[kept], entries.fillers[kept], offsets), (len(slots), self.slots.words.height))

    def sums(self, weights: Rows, columns: Ints | None = None) -> tuple[Rows, Mask]:
        """The preference vectors, within `columns`, and which of them had a filler with a vector."""
        fillers = np.unique(weights.indices).astype(np.int64)
        weights = weights[:, fillers].tocsc()
        width = self.space.width if columns is None else len(columns)
        total, seen = sparse.csr_array((weights.shape[0], width)), np.zeros(weights.shape[0], bool)
        for run in runs_of(self.space.sizes(fillers), VALUES_AT_A_TIME):
            rows, in_run = self.space.rows(fillers[run]), weights[:, run].tocsr()
            sizes = lengths(rows)
            seen |= in_run @ sizes > 0
            rows = scaled(rows, inverse(sizes)) if self.options.unit_fillers else rows
            total += in_run @ (rows if columns is None else rows[:, columns])
        total.sort_indices()
        indices = total.indices if columns is None else columns[total.indices]
        return sparse.csr_array((total.data, indices, total.indptr), (total.shape[0], self.space.width)), seen

"""Selectional preferences: which fillers of a slot count, how much, and the sum of their vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, runs_of
from icds_core.preferences.association import association
from icds_core.preferences.kernels import support_of
from icds_core.preferences.settings import PreferenceOptions, at_most
from icds_core.preferences.slots import DEPENDENT, HEAD, MISSING, Entries, Slots
from icds_core.preferences.spaces import VALUES_AT_A_TIME, Rows, Space, strongest, weighted_sums

_SMALLEST_ROW = 50  # values, whose memory two arrays take however short they are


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
        """The few chosen of a slot's many fillers are remembered, since common words come again in every batch."""
        most = at_most(self.options.fillers)
        if most is None or not len(slots):
            return self._weights(slots)
        known, wanted = self._remembered, slots.tolist()
        if new := [slot for slot in dict.fromkeys(wanted) if slot not in known]:
            rows = self._weights(np.array(new))
            parts = zip(*(np.split(each, rows.indptr[1:-1]) for each in (rows.data, rows.indices)), strict=True)
            found = dict(zip(new, parts, strict=True))
            if (len(known) + len(new)) * max(most, _SMALLEST_ROW) > VALUES_AT_A_TIME:
                known = known | found
            else:
                known.update(found)
        values, fillers = zip(*map(known.__getitem__, wanted), strict=True)
        arrays = np.concatenate(values), np.concatenate(fillers), offsets_of(list(map(len, values)))
        return sparse.csr_array(arrays, (len(slots), self.slots.words.height))

    @cached_property
    def _remembered(self) -> dict[int, tuple[Floats, Ints]]:
        return {}

    def _weights(self, slots: Ints) -> Rows:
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
            support = self._support(others[alike[0]], other_relation, relation, entries.fillers)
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

    def _support(self, word: int, through: str, relation: str, fillers: Ints) -> Floats:
        """For each of the fillers that is a noun, how far it fills `relation` of the verbs that `word` depends on."""
        index, slot = self.slots, self.slots.find(np.array([word]), through, DEPENDENT)
        heads, is_weighted = index.entries(slot), self.options.in_context == "weighted"
        links = self._is_verb[heads.fillers] * (self.strengths(slot, heads, "ppmi") if is_weighted else 1.0)
        further, links = index.find(heads.fillers[links > 0], relation, HEAD), links[links > 0]
        wanted, is_seen = np.zeros(index.words.height, bool), further != MISSING
        wanted[fillers] = self._is_noun[fillers]
        totals = index.word_totals, index.totals, index.total
        return support_of(wanted, further[is_seen], links[is_seen], index.filled, totals, is_weighted)[fillers]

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

    def sums(self, weights: Rows) -> Rows:
        """The preference vectors."""
        return weighted_sums(self.space, weights, unit_fillers=bool(self.options.unit_fillers))[0]

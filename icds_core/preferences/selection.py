"""Selectional preferences, and the model in the store that they are computed from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, runs_of
from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.progress import log
from icds_core.base.store import Store, digest, package_versions
from icds_core.catalog.fetch import Resource
from icds_core.corpus.contexts import AS_NOUN, Contexts
from icds_core.corpus.folder import Corpus
from icds_core.preferences.settings import PreferenceOptions, at_most
from icds_core.preferences.slots import DEPENDENT, HEAD, MISSING, Entries, Slots, add_forms_and_events, write_index
from icds_core.preferences.spaces import (
    VALUES_AT_A_TIME,
    ByLemma,
    DenseSpace,
    ExplicitSpace,
    Rows,
    Space,
    association,
    strongest,
    support_of,
    weighted_sums,
    write_explicit_space,
)
from icds_core.preferences.windows import Reduced, WindowSpace, write_reduction, write_window_space
from icds_core.syntax.labels import plain_relations
from icds_core.vectors.table import open_table

INDEX_STAGE, SPACE_STAGE, SVD_STAGE = "slots", "spaces", "reduced-spaces"
STAGE_VERSION = 2
_SMALLEST_ROW = 50  # values, whose memory two arrays take however short they are


@dataclass(frozen=True)
class Preferences:
    """A weights matrix has a row for each slot that was asked for, and a column for each word of the index."""

    slots: Slots
    space: Space
    options: PreferenceOptions
    _remembered: dict[int, tuple[Floats, Ints]] = field(default_factory=dict, init=False, compare=False, repr=False)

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

    def _weights(self, slots: Ints) -> Rows:
        parts = []
        for run in runs_of(self.slots.sizes(slots), VALUES_AT_A_TIME):
            entries = self.slots.entries(slots[run])
            parts.append(self._chosen(slots[run], entries, np.ones(len(entries.owner))))
        return sparse.vstack(parts, format="csr")

    def weights_in_context(self, verbs: Ints, relation: str, others: Ints, other_relation: str) -> Rows:
        """What each verb expects through `relation`, once it has the other word through `other_relation`.

        For the object of "coach run": the nouns that are objects both of `run` and of some verb that `coach` is the
        subject of. With `in_context: weighted`, each counts by how strongly `coach`'s verbs select it. With `events`,
        it counts by the share of its uses as the object of `run` in which `coach` was the subject.
        """
        slots, parts, order = self.slots.find(verbs, relation, HEAD), [], np.argsort(others, kind="stable")
        is_counted = self.options.in_context == "events" and {relation, other_relation} == {"nsubj", "obj"}
        for alike in np.split(order, np.flatnonzero(np.diff(others[order])) + 1):
            entries, other = self.slots.entries(slots[alike]), others[alike[0]]
            factors: Floats
            if is_counted:
                seen = self.slots.events(verbs[alike][entries.owner], relation, entries.fillers, other)
                factors = seen / entries.counts
            else:
                support = self._support(other, other_relation, relation, entries.fillers)
                factors = support if self.options.in_context == "weighted" else np.sign(support)
            parts.append(self._chosen(slots[alike], entries, factors))
        return sparse.vstack(parts, format="csr")[np.argsort(order)]

    @cached_property
    def _is_of(self) -> dict[str, Mask]:
        """Which words are nouns, and which are verbs."""
        tags = self.slots.words.select(AS_NOUN).to_series()
        return {pos: (tags == pos).to_numpy() for pos in ("NOUN", "VERB")}

    def _support(self, word: int, through: str, relation: str, fillers: Ints) -> Floats:
        """For each of the fillers that is a noun, how far it fills `relation` of the verbs that `word` depends on."""
        index, slot = self.slots, self.slots.find(np.array([word]), through, DEPENDENT)
        heads, is_weighted = index.entries(slot), self.options.in_context == "weighted"
        links = self._is_of["VERB"][heads.fillers] * (self.strengths(slot, heads, "ppmi") if is_weighted else 1.0)
        further, links = index.find(heads.fillers[links > 0], relation, HEAD), links[links > 0]
        wanted, is_seen = np.zeros(index.words.height, bool), further != MISSING
        wanted[fillers] = self._is_of["NOUN"][fillers]
        totals = index.word_totals, index.totals, index.total
        return support_of(wanted, further[is_seen], links[is_seen], index.filled, totals, is_weighted)[fillers]

    def _chosen(self, slots: Ints, entries: Entries, factors: Floats) -> Rows:
        """The strongest fillers by log-likelihood, weighted."""
        likelihood = np.log1p(self.strengths(slots, entries, "log_likelihood"))
        weights = factors
        if (scheme := str(self.options.filler_weights)) != "equal":
            weights = factors * (likelihood if scheme == "log_likelihood" else self.strengths(slots, entries, scheme))
        kept = np.flatnonzero(weights > 0)
        most = at_most(self.options.fillers)
        kept = kept[strongest(entries.owner[kept], (likelihood * factors)[kept], entries.counts[kept], most)]
        offsets = offsets_of(np.bincount(entries.owner[kept], minlength=len(slots)))
        return sparse.csr_array((weights[kept], entries.fillers[kept], offsets), (len(slots), self.slots.words.height))

    def sums(self, weights: Rows) -> Rows:
        """The preference vectors."""
        return weighted_sums(self.space, weights, unit_fillers=bool(self.options.unit_fillers))[0]


@dataclass(frozen=True)
class PreferenceModel:
    corpus: Corpus
    table: Resource | None  # the dense space's; None for the explicit space
    options: PreferenceOptions
    has_windows: bool = False  # as its contexts, in place of dependencies

    @property
    def described(self) -> dict[str, Any]:
        """As the result tables record it."""
        sources = self.corpus.described | {"vectors": self.table and self.table.name}
        return {name: value for name, value in (sources | self.options.model_dump()).items() if value is not None}

    @property
    def floors(self) -> dict[str, Any]:
        return self.options.model_dump(include={"min_word", "min_triple"})

    @property
    def weighting(self) -> dict[str, Any]:
        limits = {name: at_most(getattr(self.options, name)) for name in ("contexts", "dimensions")}
        return {"measure": self.options.association, **limits}

    @cached_property
    def keys(self) -> dict[str, str]:
        """Its entry in each stage of the store."""
        index = digest(STAGE_VERSION, self.corpus.id, self.floors, plain_relations(self.corpus.language))
        space = digest(index, self.weighting, self.has_windows)
        reduced = digest(space, self.options.svd, package_versions("scikit-learn"))
        return {INDEX_STAGE: index, SPACE_STAGE: space, SVD_STAGE: reduced}

    def slots(self, store: Store) -> Slots:
        stored = store.require(INDEX_STAGE, self.keys[INDEX_STAGE])
        relations, total = stored.facts["relations"], stored.facts["total"]
        return Slots(self.corpus.name, stored.folder, relations, total, self.corpus.language)

    def _sparse_space(self, slots: Slots, store: Store) -> ExplicitSpace:
        folder = store.require(SPACE_STAGE, self.keys[SPACE_STAGE]).folder
        return (WindowSpace if self.has_windows else ExplicitSpace)(slots, folder)

    def open(self, store: Store) -> Preferences:
        """After `prepare`."""
        slots = self.slots(store)
        table: ByLemma | Reduced
        if self.table:
            table = ByLemma(open_table(self.table, store))
        elif self.options.svd:
            table = Reduced(self._sparse_space(slots, store), store.require(SVD_STAGE, self.keys[SVD_STAGE]).folder)
        else:
            return Preferences(slots, self._sparse_space(slots, store), self.options)
        return Preferences(slots, DenseSpace(slots, table, self.options.preference_length or 1), self.options)

    def write(self, store: Store, stage: str) -> None:
        corpus = self.corpus
        with store.put(stage, self.keys[stage]) as draft:
            if stage == INDEX_STAGE:
                draft.facts = write_index(local_path(corpus.counts.path), draft.folder, corpus.language, **self.floors)
                if corpus.parts:
                    add_forms_and_events(Contexts(corpus), draft.folder)
            elif stage == SVD_STAGE:
                write_reduction(self._sparse_space(self.slots(store), store), draft.folder, self.options.svd or 0)
            elif self.has_windows:
                write_window_space(self.slots(store), Contexts(corpus), draft.folder, self.weighting)
            else:
                write_explicit_space(self.slots(store), draft.folder, **self.weighting)


def prepare(models: Iterable[PreferenceModel], store: Store, executor: Executor) -> None:
    """Builds the indexes and spaces that the store lacks."""
    models, job = list(models), partial(Job, unit="settings", memory_bytes=3 * 2**30)
    for name, stage, needing in (
        ("Indexing the counts", INDEX_STAGE, models),
        ("Building the word space", SPACE_STAGE, [each for each in models if each.options.association]),
        ("Reducing the word space", SVD_STAGE, [each for each in models if each.options.svd]),
    ):
        wanted, write = {each.keys[stage]: each for each in needing}, methodcaller("write", store, stage)
        work = job(name, write, files=lambda each: [(each.corpus.counts.path,), *each.corpus.files])
        executor.map(work, [model for key, model in wanted.items() if store.get(stage, key) is None])
    for key, model in {each.keys[INDEX_STAGE]: each for each in models}.items():
        for what, count in store.require(INDEX_STAGE, key).facts["left_out"].items():
            report = log.warning if what.startswith("rows") else log.info  # a floor is the user's own choice
            report("%s: left out %s %s.", model.corpus.name, f"{count:,}", what)

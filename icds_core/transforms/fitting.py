"""Fitting a transform, in parts that workers share, and applying it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import cast

import numpy as np
import polars as pl

from icds_core.base.arrays import (
    Arrays,
    Floats,
    Ints,
    Mask,
    grouped,
    offsets_of,
    on_host,
    places_in,
    read_arrays,
    renumber,
    runs_of,
    unit_rows,
    write_arrays,
)
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor, Job, Paths, Work
from icds_core.base.plugins import Plugin
from icds_core.base.store import Store, digest, source_checksum
from icds_core.embedders.base import Model
from icds_core.embedders.compounds import WholeWords
from icds_core.embedders.view import View, WordEncoder, WordVectors
from icds_core.syntax.texts import Texts
from icds_core.syntax.tokens import as_batch, tree_column
from icds_core.syntax.trees import Tree, Words
from icds_core.transforms.base import Divisible, EmbeddedSample, FitSample, Method, SetsNorms, Statistic, Transform
from icds_core.transforms.probabilities import ProbabilitySource, WordFreq

STAGE = "fits"
STAGE_VERSION = 3
SEED = 0
PARTS = 16  # of a sample that a network embeds. It never depends on the workers, so nor does the fit
_PARTS = "fit-parts"
_CHARACTERS_AT_A_TIME = 30_000
_FILE = "statistic.safetensors"
_ROWS_AT_A_TIME = 1_024
WORDS_STAGE = "sample-words"
MOST_BYTES = 2**25  # of one part of a sample, under all its views
_FORMS, _VECTORS = "forms.json", "vectors.safetensors"
Surprisals = tuple[Floats, Mask]  # −log p of each word, and which words have no p of their own


def keep_words(encoder: WordEncoder, forms: Sequence[str], keys: dict[View, str], store: Store) -> None:
    tables = {key: encoder.worth_keeping(view, forms) for view, key in keys.items()}
    if sum(vector.nbytes for table in tables.values() for vector in table.values()) <= MOST_BYTES:
        for key, table in (each for each in tables.items() if each[1]):
            with store.put(WORDS_STAGE, key) as draft:
                (draft.folder / _FORMS).write_text(json.dumps(list(table)))
                write_arrays({"vectors": np.stack(list(table.values()))}, draft.folder / _VECTORS)


def recall_words(encoder: WordEncoder, view: View, keys: Sequence[str], store: Store) -> None:
    """Those that were not kept are embedded when they are needed."""
    for stored in filter(None, (store.get(WORDS_STAGE, key) for key in keys)):
        forms, vectors = json.loads(stored.file(_FORMS).read_bytes()), read_arrays(stored.file(_VECTORS))["vectors"]
        encoder.recall(view, dict(zip(forms, vectors, strict=True)))


@dataclass(frozen=True)
class Fit:
    """One statistic of one sample. Transforms that differ only in what they make of it share it."""

    view: View
    sample: FitSample
    statistic: Statistic
    plugin: Plugin | None

    def key(self, model: Model) -> str:
        statistic = type(self.statistic).__name__, source_checksum(self.statistic), self.statistic.key
        return digest(*self._embedding(model), statistic)

    def words_keys(self, model: Model) -> list[str]:
        """Under which each part of the sample may have left its words' vectors."""
        return [digest(*self._embedding(model), part, PARTS) for part in range(PARTS)]

    def _embedding(self, model: Model) -> tuple[object, ...]:
        sample = self.sample.source.id, self.sample.size
        return STAGE_VERSION, model.key, model.versions, self.view.identity, self.view.dotless_i, sample

    def stored(self, model: Model, store: Store) -> Arrays:
        return read_arrays(store.require(STAGE, self.key(model)).file(_FILE))


def fits_of(transform: Transform | None, view: View) -> list[Fit]:
    if transform is None or transform.parameters is not None:
        return []
    statistic = transform.method.statistic(transform.p)
    return [Fit(view, sample, statistic, transform.plugin) for sample in transform.samples if statistic]


@dataclass(frozen=True)
class FitJob:
    """Fits that share one sample, and so one pass of the model over a part of it."""

    fits: Sequence[Fit]
    part: int
    parts: int


def make_fits(
    model: Model,
    fits: Sequence[Fit],
    store: Store,
    executor: Executor,
    encoder: Callable[[], WordEncoder] | None = None,
) -> None:
    """Those that the store lacks. `encoder` gives one that is open in this process."""
    executor.map(*fitting_work(model, fits, store, encoder))
    executor.map(*merging_work(model, fits, store))


def fitting_work(
    model: Model, fits: Sequence[Fit], store: Store, encoder: Callable[[], WordEncoder] | None = None
) -> Work:
    """It makes each fit that the store lacks, or its parts."""
    missing = (fit for fit in dict.fromkeys(fits) if store.get(STAGE, fit.key(model)) is None)
    jobs = []
    for shared in grouped(missing, lambda fit: fit.sample).values():
        parts = PARTS if model.is_slow and all(isinstance(fit.statistic, Divisible) for fit in shared) else 1
        for part in range(parts):
            if left := [fit for fit in shared if parts == 1 or not store.get(_PARTS, _part_key(fit, model, part))]:
                jobs.append(FitJob(left, part, parts))
    name, load = f"Fitting transforms of {model.name}", partial(FitWorker, model, store, encoder)
    memory, files = model.memory_bytes + 2**30, partial(_files, model)
    return Work(Job(name, FitWorker.run, load, memory_bytes=memory, uses_gpu=model.uses_gpu, files=files), jobs)


def merging_work(model: Model, fits: Sequence[Fit], store: Store) -> Work:
    """It adds up the parts that `fitting_work` has left."""
    divided = [fit for fit in dict.fromkeys(fits) if store.get(STAGE, fit.key(model)) is None]
    return Work(Job(f"Adding up the fits of {model.name}", partial(_merge, model, store), unit="fits"), divided)


def _files(model: Model, job: FitJob) -> list[Paths]:
    return [*model.files, *(paths for fit in job.fits if fit.plugin for paths in fit.plugin.files)]


def _part_key(fit: Fit, model: Model, part: int) -> str:
    return digest(fit.key(model), part, PARTS)


def _merge(model: Model, store: Store, fit: Fit) -> None:
    keys = [_part_key(fit, model, part) for part in range(PARTS)]
    if store.get(STAGE, fit.key(model)) is None:
        parts = [part for key in keys if (part := read_arrays(store.require(_PARTS, key).file(_FILE)))]
        if not parts:
            raise _nothing_known(fit, model)
        _write(cast("Divisible", fit.statistic).merged(parts), STAGE, fit.key(model), store)
    for key in keys:
        store.remove(_PARTS, key)


def _nothing_known(fit: Fit, model: Model) -> IcdsError:
    return IcdsError(f"{model.name} knows no word of {fit.sample.source.name}, to fit a transform on.")


def _write(arrays: Arrays, stage: str, key: str, store: Store) -> None:
    with store.put(stage, key) as draft:
        write_arrays(arrays, draft.folder / _FILE)


class FitWorker:
    def __init__(self, model: Model, store: Store, encoder: Callable[[], WordEncoder] | None = None) -> None:
        self._model, self._store, self._encoder = model, store, encoder() if encoder else model.opened(store)
        self._samples, self._probabilities = cache(partial(_Sample.of, store=store)), cache(lambda p: p.open(store))
        self._repeats = cache(self._count_forms)

    def _count_forms(self, sample: FitSample, view: View) -> Counter[str]:
        """How often each word stands in the whole sample, in any case."""
        counts = Counter[str]()
        for batch in self._samples(sample).batches(0, 1):
            tokens, forest = as_batch(batch["sequence"])
            words, _ = WholeWords(tokens, batch["text"].to_list(), view, self._encoder).in_tree(forest, "sequence")
            counts.update(map(str.lower, words.forms))
        return counts

    def run(self, job: FitJob) -> None:
        fits, model = job.fits, self._model
        sample, totals = self._samples(fits[0].sample), dict.fromkeys(fits)
        views, forms = dict.fromkeys(fit.view for fit in fits), list[str]()
        for batch in sample.batches(job.part, job.parts):
            texts, (tokens, forest) = batch["text"].to_list(), as_batch(batch["sequence"])
            encoding = self._encoder.encode(texts, views)
            for view in views:
                words, _ = WholeWords(tokens, texts, view, self._encoder).in_tree(forest, "sequence")
                forms += words.types
                repeats = self._repeats(fits[0].sample, view)
                weights = {
                    True: batch["share"].to_numpy()[words.texts],
                    False: 1 / np.array([repeats.get(form.lower(), 1) for form in words.types])[words.numbers],
                }
                vectors, word = _used_rows(encoding.word_vectors(view, words), view, words)
                embedded = EmbeddedSample(vectors, word, words, weights, self._probabilities, sample.sentence_length)
                for fit in (fit for fit in fits if fit.view == view and len(vectors)):
                    totals[fit] = fit.statistic.add(totals[fit], embedded)
        if job.parts > 1:
            keep_words(self._encoder, forms, {fit.view: fit.words_keys(model)[job.part] for fit in fits}, self._store)
        for fit, total in totals.items():
            if total is None and job.parts == 1:
                raise _nothing_known(fit, model)
            arrays = {} if total is None else fit.statistic.finish(total)
            place = (STAGE, fit.key(model)) if job.parts == 1 else (_PARTS, _part_key(fit, model, job.part))
            _write(arrays, *place, self._store)


@dataclass(frozen=True)
class _Sample:
    sentences: pl.DataFrame  # the shortest first, each with its `share` of running text
    sentence_length: float  # the mean

    @classmethod
    def of(cls, sample: FitSample, store: Store) -> "_Sample":
        """A listed word is a sentence by itself."""
        if isinstance(sample.source, Texts):
            sentences = sample.source.sentences(store).with_columns(share=1.0)
            sentences = sentences[np.random.RandomState(SEED).permutation(len(sentences))[: sample.size]]
        else:
            shares = WordFreq(sample.source.language).commonest(sample.size or 0)
            trees = tree_column("sequence", [Tree([word], [(0, len(word))], [0]) for word in shares])
            sentences = pl.DataFrame({"text": list(shares), "sequence": trees, "share": list(shares.values())})
        tokens = int(sentences["sequence"].struct.field("words").list.len().sum())
        return cls(sentences.sort(pl.col("text").str.len_chars(), maintain_order=True), tokens / len(sentences))

    def batches(self, part: int, parts: int) -> Iterator[pl.DataFrame]:
        """The parts have about as many characters each."""
        sizes = self.sentences["text"].str.len_chars().to_numpy()
        is_own = offsets_of(sizes)[:-1] * parts // int(sizes.sum()) == part
        own = self.sentences.filter(is_own)
        return (own[run] for run in runs_of(sizes[is_own], _CHARACTERS_AT_A_TIME) if own.height)


def _used_rows(leaves: WordVectors, view: View, words: Words) -> tuple[Floats, Ints]:
    """The vectors that a composition would meet, and the word of each."""
    stop = np.where(view.filtered(words, leaves) | ~words.is_wanted, leaves.first, leaves.stop)
    vectors = on_host(leaves.table[places_in(leaves.first, stop)]).astype(np.float64)
    present = vectors.any(axis=1)
    return vectors[present], np.repeat(np.arange(len(stop)), stop - leaves.first)[present]


class FitCache:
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


@lru_cache(maxsize=1_024)
def mapping_of(transform: Transform) -> Method:
    """Without the setting of norms, so that a sweep of α maps the vectors once."""
    method = transform.method
    return method.model_copy(update={"alpha": None, "p": None}) if isinstance(method, SetsNorms) else method


class TransformedWords:
    """One view's word vectors, under one transform after another."""

    def __init__(self, leaves: WordVectors, view: View, fitted: FitCache) -> None:
        rows, places = renumber(places_in(leaves.first, leaves.stop), len(leaves.table))
        first, sizes = np.zeros(len(leaves.first), np.int64), leaves.stop - leaves.first
        first[sizes > 0] = places[offsets_of(sizes)[:-1][sizes > 0]]
        table = on_host(leaves.table[rows])
        self._leaves = replace(leaves, table=table, first=first, stop=first + sizes)
        self._table, self._view, self._fitted = table, view, fitted
        self._mapped: dict[object, Floats] = {}  # the last one

    def apply(self, transform: Transform, surprisals_by: Callable[[ProbabilitySource], Surprisals]) -> WordVectors:
        """If the transform has a `p`, each word has one row at most."""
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
        surprisals, unlisted = surprisals_by(transform.p)
        factors = method.word_weights(surprisals, parameters)
        present, scales = leaves.stop > leaves.first, np.zeros(len(table))
        rows, factors = leaves.first[present], factors[present]
        scales[rows] = factors
        # Words that share a vector, as in a pruned table, may differ in p. Those get rows of their own.
        differs = scales[rows] != factors
        if differs.any():
            kinds, kind = np.unique(rows[differs] + 1j * factors[differs], return_inverse=True)
            rows[differs], scales = len(table) + kind, np.concatenate([scales, kinds.imag])
            table = np.concatenate([table, table[kinds.real.astype(np.int64)]])
        table, first = table * scales.astype(np.float32)[:, None], np.zeros(len(present), np.int64)
        first[present] = rows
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

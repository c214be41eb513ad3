"""Fitting a transform, in parts that workers share, and applying it."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial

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
from icds_core.base.executor import Job, Paths, Work
from icds_core.base.store import Store, digest, source_checksum
from icds_core.embedders.base import Model
from icds_core.embedders.compounds import WholeWords
from icds_core.embedders.view import View, WordEncoder, WordVectors
from icds_core.syntax.texts import Texts
from icds_core.syntax.tokens import as_batch, tree_column
from icds_core.syntax.trees import Tree, Words
from icds_core.transforms.base import EmbeddedSample, FitSample, Method, SetsNorms, Transform
from icds_core.transforms.linear import added_up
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
    statistic: Hashable
    transform: Transform = field(compare=False)  # any one of them

    def words_keys(self, model: Model) -> list[str]:
        """Under which each part of the sample may have left its words' vectors."""
        return [digest(*self._embedding(model), part, PARTS) for part in range(PARTS)]

    def _embedding(self, model: Model) -> tuple[object, ...]:
        sample = self.sample.source.id, self.sample.size
        return STAGE_VERSION, model.key, model.versions, self.view.identity, self.view.dotless_i, sample

    def place(self, model: Model, part: int | None = None) -> tuple[str, str]:
        """Its stage and key in the store, or those of one of its parts."""
        statistic = self.statistic, source_checksum(type(self.transform.method).gather)
        return STAGE if part is None else _PARTS, digest(*self._embedding(model), statistic, part, PARTS)

    def read(self, model: Model, store: Store, part: int | None = None) -> Arrays:
        return read_arrays(store.require(*self.place(model, part)).file(_FILE))

    def write(self, arrays: Arrays, model: Model, store: Store, part: int | None = None) -> None:
        """A part is empty if the model knows none of its words."""
        if not arrays and part is None:
            raise IcdsError(f"{model.name} knows no word of {self.sample.source.name}, to fit a transform on.")
        with store.put(*self.place(model, part)) as draft:
            write_arrays(arrays, draft.folder / _FILE)


def fits_of(transform: Transform | None, view: View) -> list[Fit]:
    if transform is None or transform.parameters is not None:
        return []
    return [Fit(view, sample, transform.statistic, transform) for sample in transform.samples]


@dataclass(frozen=True)
class FitJob:
    """Fits that share one sample, and so one pass of the model over a part of it."""

    fits: Sequence[Fit]
    part: int | None  # None for the whole sample


def fitting_work(
    model: Model, fits: Sequence[Fit], store: Store, encoder: Callable[[], WordEncoder] | None = None
) -> Work:
    """It makes each fit that the store lacks, or its parts. `encoder` gives one that is open in this process."""
    jobs = []
    for shared in grouped(_missing(model, fits, store), lambda fit: fit.sample).values():
        is_divided = model.is_slow and all(fit.transform.method.is_summed for fit in shared)
        for part in range(PARTS) if is_divided else [None]:
            if left := _missing(model, shared, store, part):
                jobs.append(FitJob(left, part))
    name, load = f"Fitting transforms of {model.name}", partial(FitWorker, model, store, encoder)
    memory, files = model.memory_bytes + 2**30, partial(_files, model)
    return Work(Job(name, FitWorker.run, load, memory_bytes=memory, uses_gpu=model.uses_gpu, files=files), jobs)


def merging_work(model: Model, fits: Sequence[Fit], store: Store) -> Work:
    """It adds up the parts that `fitting_work` has left."""
    job = Job(f"Adding up the fits of {model.name}", partial(_merge, model, store), unit="fits")
    return Work(job, _missing(model, fits, store))


def _missing(model: Model, fits: Sequence[Fit], store: Store, part: int | None = None) -> list[Fit]:
    return [fit for fit in dict.fromkeys(fits) if store.get(*fit.place(model, part)) is None]


def _files(model: Model, job: FitJob) -> list[Paths]:
    return [*model.files, *(paths for fit in job.fits if fit.transform.plugin for paths in fit.transform.plugin.files)]


def _merge(model: Model, store: Store, fit: Fit) -> None:
    if _missing(model, [fit], store):
        parts = [fit.read(model, store, part) for part in range(PARTS)]
        fit.write(added_up(parts) if any(parts) else {}, model, store)
    for part in range(PARTS):
        store.remove(*fit.place(model, part))


class FitWorker:
    def __init__(self, model: Model, store: Store, encoder: Callable[[], WordEncoder] | None = None) -> None:
        self._model, self._store, self._encoder = model, store, encoder() if encoder else model.opened(store)
        self._samples, self._probabilities = cache(partial(_Sample, store=store)), cache(lambda p: p.open(store))
        self._repeats = cache(self._count_forms)

    def _words(self, batch: pl.DataFrame, view: View) -> Words:
        tokens, forest = as_batch(batch["sequence"])
        return WholeWords(tokens, batch["text"].to_list(), view, self._encoder).in_tree(forest, "sequence")[0]

    def _count_forms(self, sample: FitSample, view: View) -> Counter[str]:
        """How often each word stands in the whole sample, in any case."""
        batches = self._samples(sample).batches()
        return Counter(form.lower() for batch in batches for form in self._words(batch, view).forms)

    def run(self, job: FitJob) -> None:
        fits, model = job.fits, self._model
        sample, totals = self._samples(fits[0].sample), dict.fromkeys(fits)
        views, forms = dict.fromkeys(fit.view for fit in fits), list[str]()
        for batch in sample.batches(job.part):
            encoding = self._encoder.encode(batch["text"].to_list(), views)
            for view in views:
                words = self._words(batch, view)
                forms += words.types
                repeats = self._repeats(fits[0].sample, view)
                weights = {
                    True: batch["share"].to_numpy()[words.texts],
                    False: 1 / np.array([repeats.get(form.lower(), 1) for form in words.types])[words.numbers],
                }
                vectors, word = _used_rows(encoding.word_vectors(view, words), view, words)
                embedded = EmbeddedSample(vectors, word, words, weights, self._probabilities, sample.sentence_length)
                for fit in (fit for fit in fits if fit.view == view and len(vectors)):
                    totals[fit] = fit.transform.method.gather(totals[fit], embedded, fit.transform.p)
        if job.part is not None:
            keep_words(self._encoder, forms, {fit.view: fit.words_keys(model)[job.part] for fit in fits}, self._store)
        for fit, total in totals.items():
            fit.write({} if total is None else fit.transform.method.finish(total), model, self._store, job.part)


class _Sample:
    def __init__(self, sample: FitSample, store: Store) -> None:
        """Each sentence has its `share` of running text. A listed word is a sentence by itself."""
        if isinstance(sample.source, Texts):
            sentences = sample.source.sentences(store).with_columns(share=1.0)
            sentences = sentences[np.random.RandomState(SEED).permutation(len(sentences))[: sample.size]]
        else:
            shares = WordFreq(sample.source.language).commonest(sample.size or 0)
            trees = tree_column("sequence", [Tree([word], [(0, len(word))], [0]) for word in shares])
            sentences = pl.DataFrame({"text": list(shares), "sequence": trees, "share": list(shares.values())})
        self.sentence_length = int(sentences["sequence"].struct.field("words").list.len().sum()) / len(sentences)
        self.sentences = sentences.sort(pl.col("text").str.len_chars(), maintain_order=True)

    def batches(self, part: int | None = None) -> Iterator[pl.DataFrame]:
        """The parts have about as many characters each."""
        sizes = self.sentences["text"].str.len_chars().to_numpy()
        is_own = (offsets_of(sizes)[:-1] * PARTS // int(sizes.sum()) == part) | (part is None)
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
        self._statistic = lru_cache(maxsize=8)(lambda fit: fit.read(model, store))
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

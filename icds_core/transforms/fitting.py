"""The worker that embeds a transform's sample, and stores what the fit needs of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from icds_core.base.arrays import Arrays, Floats, Ints, on_host, places_in, runs_of
from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest, source_checksum
from icds_core.cache import Store
from icds_core.cache.input_files import Paths
from icds_core.datasets.texts import Texts
from icds_core.embedders.base import Model
from icds_core.embedders.encoding import WordEncoder, WordVectors
from icds_core.embedders.view import View
from icds_core.execution.work import Work
from icds_core.io.array_files import read_arrays, write_arrays
from icds_core.plugins import Plugin
from icds_core.syntax.sentences import as_batch, tree_column
from icds_core.syntax.trees import Tree, Words
from icds_core.transforms.base import EmbeddedSample, FitSample, Statistic, Transform
from icds_core.transforms.frequencies import WordFreq

STAGE = "fits"
STAGE_VERSION = 3
SEED = 0
_CHARACTERS_AT_A_TIME = 30_000
_FILE = "statistic.safetensors"


@dataclass(frozen=True)
class Fit:
    """One statistic of one sample. Transforms that differ only in what they make of it share it."""

    view: View
    sample: FitSample
    statistic: Statistic
    plugin: Plugin | None

    def key(self, model: Model) -> str:
        sample, kind = (self.sample.source.id, self.sample.size), type(self.statistic)
        statistic = kind.__name__, source_checksum(self.statistic), self.statistic.key
        return digest(
            STAGE_VERSION, model.key, model.versions, self.view.identity, self.view.dotless_i, sample, statistic
        )

    def stored(self, model: Model, store: Store) -> Arrays:
        return read_arrays(store.require(STAGE, self.key(model)).file(_FILE))


def fits_of(transform: Transform | None, view: View) -> list[Fit]:
    if transform is None or transform.parameters is not None:
        return []
    statistic = transform.method.statistic(transform.p)
    return [Fit(view, sample, statistic, transform.plugin) for sample in transform.samples if statistic]


def fit_work(model: Model, fits: Sequence[Fit], store: Store, encoder: Callable[[], WordEncoder] | None = None) -> Work:
    """For those of the fits that the store lacks. `encoder` gives one that is open in this process."""
    by_sample: dict[FitSample, list[Fit]] = {}
    for fit in dict.fromkeys(fits):
        if store.get(STAGE, fit.key(model)) is None:
            by_sample.setdefault(fit.sample, []).append(fit)
    jobs, load = [(1, shared) for shared in by_sample.values()], partial(FitWorker, model, store, encoder)
    work = Work.of(f"Fitting transforms of {model.name}", load, jobs, model.memory_bytes + 2**30, "samples")
    return replace(work, uses_gpu=model.uses_gpu, inputs=partial(_inputs, model))


def _inputs(model: Model, fits: Sequence[Fit]) -> list[Paths]:
    return [*model.files, *(paths for fit in fits if fit.plugin for paths in fit.plugin.files)]


class FitWorker:
    def __init__(self, model: Model, store: Store, encoder: Callable[[], WordEncoder] | None = None) -> None:
        self._model, self._store, self._encoder = model, store, encoder() if encoder else model.open(store)

    def run(self, fits: Sequence[Fit]) -> None:
        """They share one sample, and so one pass of the model."""
        sentences = self._sentences(fits[0].sample)
        forms = sentences["sequence"].struct.field("words").explode().str.to_lowercase()
        repeats = dict(forms.value_counts().iter_rows())
        totals, probabilities = dict.fromkeys(fits), cache(lambda p: p.open(self._store))
        for batch in _batches(sentences):
            texts, (words, _) = batch["text"].to_list(), as_batch(batch["sequence"])
            views = {fit.view for fit in fits}
            encoding = self._encoder.encode(texts, views)
            weights = {
                True: batch["share"].to_numpy()[words.texts],
                False: 1 / np.array([repeats[form] for form in pl.Series(words.forms).str.to_lowercase()]),
            }
            for view in views:
                vectors, word = _used_rows(encoding.word_vectors(view, words), view, words)
                embedded = EmbeddedSample(vectors, word, words, weights, probabilities, len(forms) / len(sentences))
                for fit in (fit for fit in fits if fit.view == view and len(vectors)):
                    totals[fit] = fit.statistic.add(totals[fit], embedded)
        for fit, total in totals.items():
            if total is None:
                raise IcdsError(f"{self._model.name} knows no word of {fit.sample.source.name}, to fit a transform on.")
            arrays = fit.statistic.finish(total)
            for plugin in filter(None, (self._model.plugin, fit.plugin)):
                plugin.require_keyed(self._store)
            with self._store.put(STAGE, fit.key(self._model)) as draft:
                write_arrays(arrays, draft.folder / _FILE)

    def _sentences(self, sample: FitSample) -> pl.DataFrame:
        """Each with its `share` of running text. A listed word is a sentence by itself."""
        if isinstance(sample.source, Texts):
            sentences = sample.source.sentences(self._store).with_columns(share=1.0)
            return sentences[np.random.RandomState(SEED).permutation(len(sentences))[: sample.size]]
        shares = WordFreq(sample.source.language).commonest(sample.size or 0)
        trees = tree_column("sequence", [Tree([word], [(0, len(word))], [0]) for word in shares])
        return pl.DataFrame({"text": list(shares), "sequence": trees, "share": list(shares.values())})


def _batches(sentences: pl.DataFrame) -> Iterator[pl.DataFrame]:
    ordered = sentences.sort(pl.col("text").str.len_chars(), maintain_order=True)
    return (ordered[run] for run in runs_of(ordered["text"].str.len_chars().to_numpy(), _CHARACTERS_AT_A_TIME))


def _used_rows(leaves: WordVectors, view: View, words: Words) -> tuple[Floats, Ints]:
    """The vectors that a composition would meet, and the word of each."""
    stop = np.where(view.filtered(words), leaves.first, leaves.stop)
    vectors = on_host(leaves.table[places_in(leaves.first, stop)]).astype(np.float64)
    present = vectors.any(axis=1)
    return vectors[present], np.repeat(np.arange(len(stop)), stop - leaves.first)[present]

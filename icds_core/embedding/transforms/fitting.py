"""The worker that embeds a transform's sample, and stores its moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from icds_core.arrays import Floats, Ints, offsets_of, on_host
from icds_core.embedding.embedders import Model
from icds_core.embedding.encoding import Encoder, Leaves, View
from icds_core.embedding.texts import Texts
from icds_core.embedding.transforms.frequencies import Frequencies, WordFreq
from icds_core.embedding.transforms.linear import Moments
from icds_core.embedding.transforms.transform import OF_SENTENCES, ProbabilitySource, Sample, Transform
from icds_core.errors import IcdsError
from icds_core.evaluation.work import Work
from icds_core.hashing import digest
from icds_core.preferences.mapped import places_in, runs_of
from icds_core.store import Store
from icds_core.syntax.sentences import as_batch, tree_column
from icds_core.syntax.trees import Tree, Words

STAGE = "fits"
STAGE_VERSION = 1
SEED = 0
_CHARACTERS_AT_A_TIME = 30_000
_FILE = "moments.npz"


@dataclass(frozen=True)
class Fit:
    """One set of moments. Transforms that differ only in what they make of it share it."""

    view: View
    sample: Sample
    weighted: bool | None
    smoothing: tuple[float | None, ProbabilitySource] | None  # SIF's `a`, or None for uSIF; and p

    def key(self, model: Model) -> str:
        smoothing = self.smoothing and (self.smoothing[0], self.smoothing[1].id)
        sample = self.sample.source.id, self.sample.size, self.weighted
        return digest(STAGE_VERSION, model.key, model.libraries, self.view.identity, sample, smoothing)

    def stored(self, model: Model, store: Store) -> tuple[Moments, float | None]:
        """Also gives the `a` that weighed the words."""
        stored = store.require(STAGE, self.key(model))
        with np.load(stored.file(_FILE)) as sums:
            return Moments(stored.facts["count"], stored.facts["weight"], **sums), stored.facts["a"]


def fits_of(transform: Transform | None, view: View) -> list[Fit]:
    if transform is None:
        return []
    smoothing = (transform.a, transform.p) if transform.name in OF_SENTENCES and transform.p else None
    return [Fit(view, sample, transform.weighted, smoothing) for sample in transform.samples]


def smooth_weights(surprisals: Floats, a: float, *, unsupervised: bool) -> Floats:
    """SIF's a / (p + a), or uSIF's a / (p + a/2)."""
    return a / (np.exp(-surprisals) + (a / 2 if unsupervised else a))


def usif_a(shares: Floats, sentence_length: float) -> float:
    """From the share of the vocabulary that is commoner than a walk of one sentence's length would make it."""
    size = len(shares)
    common = float(np.mean(shares > 1 - (1 - 1 / size) ** sentence_length))
    if not common:
        raise IcdsError("`usif` finds no word that is commoner than chance. Its `p` needs a larger vocabulary.")
    return (1 - common) / (common * size / 2)


def unit_rows(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(np.divide(vectors, norms, out=np.zeros_like(vectors), where=norms > 0))


def fit_work(model: Model, fits: Sequence[Fit], store: Store, encoder: Encoder | None = None) -> Work:
    """For those of the fits that the store lacks. An `encoder` that is open already serves in this process."""
    by_sample: dict[Sample, list[Fit]] = {}
    for fit in dict.fromkeys(fits):
        if store.get(STAGE, fit.key(model)) is None:
            by_sample.setdefault(fit.sample, []).append(fit)
    jobs, load = [(1, own) for own in by_sample.values()], partial(FitWorker, model, store, encoder)
    work = Work.of(f"Fitting transforms of {model.name}", load, jobs, model.memory_bytes + 2**30, "samples")
    return replace(work, uses_gpu=model.uses_gpu, inputs=lambda _: model.parcels)


class FitWorker:
    def __init__(self, model: Model, store: Store, encoder: Encoder | None = None) -> None:
        self._model, self._store, self._encoder = model, store, encoder or model.open(store)

    def run(self, fits: Sequence[Fit]) -> None:
        """They share one sample, and so one pass of the model."""
        sentences = self._sentences(fits[0].sample)
        forms = sentences["sequence"].struct.field("words").explode().str.to_lowercase()
        repeats = dict(forms.value_counts().iter_rows())
        smoothed = {fit: self._smoothing(*fit.smoothing, len(forms) / len(sentences)) for fit in fits if fit.smoothing}
        moments = {fit: Moments() for fit in fits}
        for batch in _batches(sentences):
            texts, (words, _) = batch["text"].to_list(), as_batch(batch["sequence"])
            views, owners = {fit.view for fit in fits}, np.repeat(np.arange(len(batch)), np.diff(words.offsets))
            encoding = self._encoder.encode(texts, views)
            weights = {
                True: batch["share"].to_numpy()[owners],
                False: 1 / np.array([repeats[form] for form in pl.Series(words.forms).str.to_lowercase()]),
            }
            for view in views:
                vectors, word = _used_rows(encoding.leaves(view, words), view, words)
                for fit in (fit for fit in fits if fit.view == view):
                    if fit.smoothing:
                        frequencies, a = smoothed[fit]
                        unsupervised = fit.smoothing[0] is None
                        own = smooth_weights(frequencies.surprisals(texts, words)[0], a, unsupervised=unsupervised)
                        means = _means(
                            (unit_rows(vectors) if unsupervised else vectors) * own[word, None], owners[word]
                        )
                        moments[fit].add(means, np.ones(len(means)))
                    else:
                        moments[fit].add(vectors, weights[bool(fit.weighted)][word])
        for fit, sums in moments.items():
            if not sums.count:
                raise IcdsError(f"{self._model.name} knows no word of {fit.sample.source.name}, to fit a transform on.")
            with self._store.put(STAGE, fit.key(self._model)) as draft:
                np.savez(draft.folder / _FILE, first=sums.first, second=sums.second)
                draft.facts = {
                    "count": sums.count,
                    "weight": sums.weight,
                    "a": smoothed[fit][1] if fit.smoothing else None,
                }

    def _smoothing(self, a: float | None, p: ProbabilitySource, sentence_length: float) -> tuple[Frequencies, float]:
        frequencies = cast("Frequencies", p.open(self._store))
        return frequencies, a or usif_a(frequencies.listed, sentence_length)

    def _sentences(self, sample: Sample) -> pl.DataFrame:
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


def _used_rows(leaves: Leaves, view: View, words: Words) -> tuple[Floats, Ints]:
    """The vectors that a composition would meet, and the word of each."""
    stop = np.where(view.filtered(words.forms), leaves.first, leaves.stop)
    vectors = on_host(leaves.table[places_in(leaves.first, stop)]).astype(np.float64)
    present = vectors.any(axis=1)
    return vectors[present], np.repeat(np.arange(len(stop)), stop - leaves.first)[present]


def _means(vectors: Floats, owners: Ints) -> Floats:
    sizes = np.unique(owners, return_counts=True)[1]
    return np.add.reduceat(vectors, offsets_of(sizes)[:-1]) / sizes[:, None] if len(sizes) else vectors

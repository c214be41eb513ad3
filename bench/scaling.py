"""How little a run's driver does, and what more workers gain.

Start-up is what the same suite takes on a thousand pairs, and is taken off each figure. The driver scores so few pairs
itself, which takes too much off its share. So its share with nothing taken off is given too.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import icds_core
from bench.commands import Run, fresh_store, icds, under
from bench.prediction import predicted_seconds, predictions, stages_in
from bench.timing import Row, faster, within
from icds_core.base.folders import mirror

FEW_PAIRS = 1_000
SLEEPER = """
import os, time

def embed(texts):
    start = time.time()
    time.sleep(0.02 * len(texts))
    with open({notes!r}, "a") as notes:
        print(os.getpid(), start, time.time(), file=notes)
    return [[[1.0, len(word)] for word in text] for text in texts]
"""
_TABLE = str(Path(mirror() or ".", "vectors_sample/vectors.bin"))


@dataclass(frozen=True, eq=False)
class Load:
    name: str
    embedders: list[object]
    texts: Callable[[int, np.random.Generator], pl.Series]  # one side of so many pairs
    compositions: tuple[str, ...] = ("sum", "inf")
    similarities: tuple[str, ...] = ("cosine",)


def _distinct_texts(count: int, random: np.random.Generator) -> pl.Series:
    """Of ten words, drawn as often as STS-B has them."""
    words = icds_core.load_dataset("stsb-test")["text_a"].str.split(" ").explode()
    return words.gather(random.integers(len(words), size=10 * count)).reshape((count, 10)).arr.join(" ")


def _sentences(count: int, random: np.random.Generator) -> pl.Series:
    """Those of STS-B, each many times, so that the network's own work does not hide the rest."""
    sentences = icds_core.load_dataset("stsb-test")["text_a"]
    return sentences.gather(random.integers(len(sentences), size=count))


STATIC = Load("a static table, two cells", [_TABLE], _distinct_texts)
EIGHT = Load(
    "a static table, eight cells", [_TABLE], _distinct_texts, ("sum", "avg", "joint", "inf"), ("cosine", "icm")
)
SEVERAL = Load("three models", [_TABLE, "minilm", {"name": "gpt2", "layer": 1}], _sentences)


def run_on(load: Load, pairs: int, scratch: Path, *options: object, watch: bool = True) -> Run:
    random = np.random.default_rng(0)
    texts = {side: load.texts(pairs, random) for side in ("text_a", "text_b")}
    pl.DataFrame(texts | {"gold": random.integers(50, size=pairs) / 10}).write_parquet(scratch / "pairs.parquet")
    suite = {"datasets": "pairs.parquet", "embedders": load.embedders, "language": "en"}
    suite |= {"compositions": load.compositions, "similarities": load.similarities}
    (scratch / "suite.yaml").write_text(json.dumps(suite))
    return icds("run", scratch / "suite.yaml", "--out", scratch / "out", *options, watch=watch)


def _afresh(load: Load, pairs: int, workers: int, *, watch: bool = False) -> tuple[Run, pl.DataFrame]:
    """Watching takes a twentieth of a core, which one worker would not miss, and two would."""
    with fresh_store() as scratch:
        run = run_on(load, pairs, scratch, "--workers", workers, "--cpus-per-worker", 1, watch=watch)
        scores = icds_core.scan("scores", scratch / "out").sort("config_id", "metric")
        return run, scores.select("value", "ci_low", "ci_high").collect()


def driver_rows(pairs: int) -> Iterator[Row]:
    for load in (STATIC, EIGHT, SEVERAL):
        start, tenth, whole = (_afresh(load, count, 2, watch=True)[0] for count in (FEW_PAIRS, pairs // 10, pairs))
        own, every = whole.own_cpu - start.own_cpu, whole.cpu - start.cpu
        memory = f"the driver's memory: {tenth.own_bytes / 1e9:.2f} GB for a tenth, then {whole.own_bytes / 1e9:.2f} GB"
        shares = f"{own / every:.1%} of all, or {whole.own_cpu / whole.cpu:.1%} with start-up"
        work = f"{pairs:,} pairs, {load.name}: the driver's CPU time, {shares}"
        is_met = own < 0.1 * every and whole.own_bytes < 1.5 * tenth.own_bytes
        yield Row(work, whole.own_cpu, whole.cpu, "10%, and 1.5 times the memory", is_met, memory)


def worker_rows(pairs: int) -> Iterator[Row]:
    for load in (STATIC, EIGHT, SEVERAL):
        start = [_afresh(load, FEW_PAIRS, workers)[0] for workers in (1, 2)]
        (one, scores), (two, others) = (_afresh(load, pairs, workers) for workers in (1, 2))
        agreement = within(1e-6, float(np.nanmax(np.abs(scores.to_numpy() - others.to_numpy()))))
        work, seconds = (
            f"{pairs:,} pairs, {load.name}",
            (two.seconds - start[1].seconds, one.seconds - start[0].seconds),
        )
        yield faster(1.7, f"{work}: 2 workers of one core, beside one", *seconds, agreement)
        yield from predictions(work, one.log, start[0].log)


def sleeping_rows(workers: int, pairs: int) -> Iterator[Row]:
    """An embedder that only sleeps stands in for a GPU, so that two cores can show the scheduling."""
    with fresh_store() as scratch:
        (scratch / "sleeper.py").write_text(SLEEPER.format(notes=str(scratch / "naps")))
        load = Load("", ["sleeper.py:embed"], _distinct_texts, ("sum",))
        run = run_on(load, pairs, scratch, "--workers", workers, watch=False)
        processes, starts, ends = np.loadtxt(scratch / "naps").T
    busy, log = (
        (ends - starts).sum() / (ends.max() - starts.min()),
        [each for each in run.log if "Embedding" in each[1]][-1:],
    )
    (stage,), count = stages_in(log), len(set(processes))
    work = (
        f"{count} sleeping workers, {pairs:,} pairs: {busy:.1f} are busy. Their stage, beside the replay's prediction"
    )
    first_to_last = f"{ends.max() - starts.min():.1f} s from the first call to the last"
    yield Row(work, stage.end - stage.start, predicted_seconds(log, workers), "12 busy", busy >= 12, first_to_last)


def corpus_rows(words: str) -> Iterator[Row]:
    with fresh_store() as scratch:
        options = ("--parser", "spacy", "--words", words, "--no-word2vec", "--out", scratch / "out")
        run = icds("corpus", "build", "wikipedia-sample", *options, "--cpus-per-worker", 1)
    yield from predictions(f"{words} words to counts", run.log)


def suite_rows(name: str) -> Iterator[Row]:
    """A built-in suite from an empty store, played again on more workers."""
    with fresh_store() as scratch:
        run = icds("run", name, "--out", scratch / "out", "--cpus-per-worker", 1)
    yield from predictions(f"`{name}`", run.log)


def report_rows(pairs: int) -> Iterator[Row]:
    for load in (STATIC, EIGHT):
        with fresh_store() as scratch:
            run_on(load, pairs, scratch, watch=False)
            report = partial(icds, "report", "--results", scratch / "out")
            yield under(10, f"`icds report`, {pairs:,} pairs, {load.name}", report().seconds)
            with fresh_store():
                yield under(10, "the same with an empty store, so that the systems are tested again", report().seconds)

"""Ten times the work may take eleven times as long, and no process may pass 4 GB."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import icds_core
from bench.commands import Run, fresh_store, icds
from bench.corpora import write_treebank
from bench.timing import Row
from icds_core.base.home import mirror

MOST_BYTES = 4e9


def of_pairs(count: int, scratch: Path) -> Run:
    """Distinct texts of ten words, drawn as often as STS-B has them."""
    words = icds_core.load_dataset("stsb-test")["text_a"].str.split(" ").explode()
    random = np.random.default_rng(0)
    texts = {
        side: words.gather(random.integers(len(words), size=10 * count)).reshape((count, 10)).arr.join(" ")
        for side in ("text_a", "text_b")
    }
    pl.DataFrame(texts | {"gold": random.integers(50, size=count) / 10}).write_parquet(scratch / "pairs.parquet")
    suite = {"datasets": "pairs.parquet", "embedders": str(Path(mirror() or ".", "vectors_sample/vectors.bin"))}
    (scratch / "suite.yaml").write_text(json.dumps(suite | {"compositions": ["sum", "inf"], "language": "en"}))
    return icds("run", scratch / "suite.yaml", "--out", scratch / "out", watch_memory=True)


def of_words(count: int, scratch: Path) -> Run:
    write_treebank(scratch / "treebank.conllu", round(count / 22_000))  # a copy's words, without punctuation
    options = ("--language", "en", "--no-word2vec", "--out", scratch / "out")
    return icds("corpus", "build", scratch / "treebank.conllu", *options, watch_memory=True)


def _growth(work: str, run: Callable[[int, Path], Run], small: int) -> Row:
    runs = []
    for count in (small, 10 * small):
        with fresh_store() as scratch:
            runs.append(run(count, scratch))
    less, more = runs
    met = more.seconds <= 11 * less.seconds and more.largest_bytes < MOST_BYTES
    memory = f"largest process {less.largest_bytes / 1e9:.1f}, then {more.largest_bytes / 1e9:.1f} GB"
    return Row(f"{10 * small:,} {work}, beside a tenth", more.seconds, less.seconds, "11 times and 4 GB", met, memory)


def rows() -> Iterator[Row]:
    yield _growth("pairs", of_pairs, 100_000)
    yield _growth("words of CoNLL-U", of_words, 4_000_000)

"""Ten times the work may take eleven times as long, and no process may pass 4 GB."""

from collections.abc import Callable, Iterator
from pathlib import Path

from bench.commands import Run, fresh_store, icds
from bench.corpora import write_treebank
from bench.scaling import STATIC, run_on
from bench.timing import Row

MOST_BYTES = 4e9


def of_pairs(count: int, scratch: Path) -> Run:
    return run_on(STATIC, count, scratch)


def of_words(count: int, scratch: Path) -> Run:
    write_treebank(scratch / "treebank.conllu", round(count / 22_000))  # a copy's words, without punctuation
    options = ("--language", "en", "--no-word2vec", "--out", scratch / "out")
    return icds("corpus", "build", scratch / "treebank.conllu", *options, watch=True)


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

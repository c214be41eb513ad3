"""The parsing stage: each distinct text is parsed once, whichever dataset or run asks for it."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import polars as pl

from icds_core.base.errors import StorageError
from icds_core.base.hashing import digest
from icds_core.cache import LostWorkError, Store
from icds_core.execution.networks import network
from icds_core.execution.work import Runner, Work
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.sentences import parse_table

TEXTS_PER_JOB = 1_000
_FILE = "parses.parquet"
_UNPARSED, _TEXTS = "unparsed", "texts.parquet"


def _stage(parser: TreeSource) -> str:
    return f"parses/{parser.key}"


class ParseWorker:
    def __init__(self, parser: TreeSource, key: str, store: Store) -> None:
        self._source, self._store = parser, store
        self._parser = network(parser, parser.open) if parser.uses_gpu else parser.open()
        self._texts = pl.scan_parquet(store.require(_UNPARSED, key).file(_TEXTS), glob=False)

    def run(self, start: int) -> None:
        texts = self._texts.slice(start, TEXTS_PER_JOB).collect()["text"].to_list()
        table = parse_table(texts, self._parser.parse(texts), self._source.shapes)
        with self._store.put(_stage(self._source), digest(texts)) as stored:
            table.write_parquet(stored.folder / _FILE)


def stored_parses(parser: TreeSource, store: Store) -> pl.LazyFrame:
    files = store.each(lambda entry: entry.file(_FILE), store.entries(_stage(parser)))
    return pl.scan_parquet(files, glob=False) if files else parse_table([], [], parser.shapes).lazy()


@contextmanager
def parse_work(
    parser: TreeSource, texts: Callable[[], pl.Series], most: int, store: Store, runner: Runner
) -> Iterator[Work]:
    """The work of parsing those texts that the store lacks. They reach the workers through the store."""
    key = uuid.uuid4().hex
    try:
        (count,) = runner.call(
            "Finding the texts to parse", [partial(_store_unparsed, parser, texts, key, store)], most
        )
        starts = range(0, count, TEXTS_PER_JOB)
        jobs = [(min(TEXTS_PER_JOB, count - start), start) for start in starts]
        load = partial(ParseWorker, parser, key, store)
        work = Work.of(f"Parsing with {parser.name}", load, jobs, parser.memory_bytes, "texts")
        yield replace(work, uses_gpu=parser.uses_gpu, inputs=lambda _: parser.files)
    finally:
        with suppress(OSError, StorageError):
            store.remove(_UNPARSED, key)


def _store_unparsed(parser: TreeSource, texts: Callable[[], pl.Series], key: str, store: Store) -> int:
    """Gives how many they are."""
    if store.get(_UNPARSED, key) is None:
        wanted = texts().unique(maintain_order=True).alias("text").to_frame().lazy()
        done = stored_parses(parser, store).select("text")
        missing = wanted.join(done, on="text", how="anti", maintain_order="left").collect()
        with store.put(_UNPARSED, key) as draft:
            missing.write_parquet(draft.folder / _TEXTS, row_group_size=TEXTS_PER_JOB)
            draft.facts["texts"] = missing.height
    return int(store.require(_UNPARSED, key).facts["texts"])


def trees_of(texts: pl.Series, parses: pl.LazyFrame, shapes: Sequence[str]) -> pl.DataFrame:
    """One row for each text, in order."""
    found = (
        parses.select("text", *shapes).filter(pl.col("text").is_in(texts.implode())).unique("text", maintain_order=True)
    )
    trees = texts.alias("text").to_frame().join(found.collect(), on="text", maintain_order="left")
    if trees.height != len(texts):
        raise LostWorkError("Stored parses were removed while the run was going. Run it again.")
    return trees.drop("text")

"""The parsing stage: each distinct text is parsed once, whichever dataset or run asks for it."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from icds_core.base.hashing import digest
from icds_core.cache import LostWorkError, Store
from icds_core.execution.work import Work
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.sentences import parse_table

TEXTS_PER_JOB = 1_000
_FILE = "parses.parquet"


def _stage(parser: TreeSource) -> str:
    return f"parses/{parser.key}"


class ParseWorker:
    def __init__(self, parser: TreeSource, store: Store) -> None:
        self._source, self._store, self._parser = parser, store, parser.open()

    def run(self, texts: Sequence[str]) -> None:
        table = parse_table(texts, self._parser.parse(texts), self._source.shapes)
        if self._source.plugin:
            self._source.plugin.require_keyed(self._store)
        with self._store.put(_stage(self._source), digest(texts)) as stored:
            table.write_parquet(stored.folder / _FILE)


def stored_parses(parser: TreeSource, store: Store) -> pl.LazyFrame:
    files = store.each(lambda entry: entry.file(_FILE), store.entries(_stage(parser)))
    return pl.scan_parquet(files, glob=False) if files else parse_table([], [], parser.shapes).lazy()


def parse_work(parser: TreeSource, texts: pl.Series, store: Store) -> Work | None:
    """The work of parsing those texts that the store lacks, if there are any."""
    wanted = texts.unique(maintain_order=True).alias("text").to_frame().lazy()
    done = stored_parses(parser, store).select("text")
    missing = wanted.join(done, on="text", how="anti", maintain_order="left").collect()["text"].to_list()
    jobs = [missing[start : start + TEXTS_PER_JOB] for start in range(0, len(missing), TEXTS_PER_JOB)]
    if not jobs:
        return None
    return Work(
        f"Parsing with {parser.name}",
        partial(ParseWorker, parser, store),
        ((len(job), job) for job in jobs),
        len(jobs),
        len(missing),
        memory_bytes=parser.memory_bytes,
        uses_gpu=parser.uses_gpu,
        inputs=lambda _: parser.files,
    )


def trees_of(texts: pl.Series, parses: pl.LazyFrame, shapes: Sequence[str]) -> pl.DataFrame:
    """One row for each text, in order."""
    found = (
        parses.select("text", *shapes).filter(pl.col("text").is_in(texts.implode())).unique("text", maintain_order=True)
    )
    trees = texts.alias("text").to_frame().join(found.collect(), on="text", maintain_order="left")
    if trees.height != len(texts):
        raise LostWorkError("Stored parses were removed while the run was going. Run it again.")
    return trees.drop("text")

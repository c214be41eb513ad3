"""Dividing a corpus's articles among jobs, each of which fills an entry of the store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from icds_core.base.executor import Executor, Job
from icds_core.base.store import Store, Stored

MEMORY_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Tokens:
    """A parsed corpus in the store."""

    articles: pl.DataFrame  # each once, with how many `times` it occurs, and next to those in the same `file`
    key: str  # stands for all that made the tokens
    language: str


def in_jobs(articles: pl.DataFrame, words_per_job: int) -> list[pl.DataFrame]:
    before = pl.col("words").cum_sum() - pl.col("words")
    return articles.with_columns(job=before // words_per_job).partition_by("job", include_key=False)


def words_in(articles: pl.DataFrame) -> int:
    return int(articles["words"].sum())


def rows_of(articles: pl.DataFrame, store: Store) -> pl.DataFrame:
    """What each article's `file` holds of it: its text, or its tokens."""
    return pl.concat(
        pl.scan_parquet(store.file(file), glob=False).filter(pl.col("article").is_in(keys)).collect()
        for file, keys in articles.group_by("file", maintain_order=True).agg("article").rows()
    )


def _fill(store: Store, stage: str, run: Callable[..., None], *arguments: Any) -> None:
    *loaded, (key, content) = arguments
    with store.put(stage, key) as draft:
        run(*loaded, content, draft)


def stored_by(
    job: Job, stage: str, inputs: Mapping[str, Any], store: Store, executor: Executor, size: Any = lambda _: 1
) -> list[Stored]:
    """The entry under each key. Where the store lacks one, `job.run` gets the key's input and a draft to fill."""
    found = {key: store.get(stage, key) for key in inputs}
    missing = {key: each for key, each in inputs.items() if found[key] is None}
    filling = replace(job, run=partial(_fill, store, stage, job.run), files=lambda each: job.files(each[1]))
    executor.map(filling, iter(missing.items()), [*map(size, missing.values())])
    return [stored or store.require(stage, key) for key, stored in found.items()]

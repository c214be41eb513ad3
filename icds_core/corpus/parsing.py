"""The slow stage: each distinct article is parsed once, whichever corpus or sample it turns up in."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from icds_core.base.hashing import digest
from icds_core.cache import LostWorkError, Store
from icds_core.execution.work import Runner, Work
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.sentences import Sentence
from icds_core.syntax.tokens import TOKENS_FILE, token_table

STAGE_VERSION = 1
WORDS_PER_JOB = 150_000
WORDS_PER_BATCH = 4_000  # bounds the parser's memory

Wanted = dict[str, list[str]]  # articles, by the file that holds them


def stage_of(parser: TreeSource) -> str:
    return f"corpus-parses/{digest(STAGE_VERSION, parser.key)}"


def rows_of(wanted: Wanted, store: Store) -> pl.DataFrame:
    return pl.concat(
        pl.scan_parquet(store.file(file), glob=False).filter(pl.col("article").is_in(keys)).collect()
        for file, keys in wanted.items()
    )


class ArticleParseWorker:
    def __init__(self, parser: TreeSource, store: Store) -> None:
        self._stage, self._store, self._parser = stage_of(parser), store, parser.open()

    def run(self, wanted: Wanted) -> None:
        articles = rows_of(wanted, self._store)
        tokens, keys = token_table(self._sentences(articles)), articles["article"].to_list()
        with self._store.put(self._stage, digest(keys)) as stored:
            tokens.write_parquet(stored.folder / TOKENS_FILE)
            stored.facts["articles"] = keys

    def _sentences(self, articles: pl.DataFrame) -> Iterator[tuple[str, Sentence]]:
        paragraphs = articles.with_columns(pl.col("text").str.split("\n")).explode("text", empty_as_null=False)
        words = pl.col("text").str.count_matches(" ", literal=True) + 1
        for _, batch in paragraphs.group_by(batch=words.cum_sum() // WORDS_PER_BATCH, maintain_order=True):
            for article, sentences in zip(batch["article"], self._parser.parse(batch["text"].to_list()), strict=True):
                yield from ((article, sentence) for sentence in sentences)


def _parsed(parser: TreeSource, store: Store) -> pl.DataFrame:
    """The file that holds each parsed article's tokens."""
    rows = [
        (key, file)
        for entry in store.entries(stage_of(parser))
        for file in [entry.reference(TOKENS_FILE)]
        for key in entry.facts["articles"]
    ]
    table = pl.DataFrame(rows, {"article": pl.String, "file": pl.String}, orient="row")
    return table.unique("article", keep="first", maintain_order=True)


def in_jobs(index: pl.DataFrame, words_per_job: int) -> list[pl.DataFrame]:
    before = pl.col("words").cum_sum() - pl.col("words")
    return index.with_columns(job=before // words_per_job).partition_by("job", include_key=False)


def by_file(index: pl.DataFrame) -> Wanted:
    return dict(index.group_by("file", maintain_order=True).agg("article").rows())


def parse_articles(index: pl.DataFrame, parser: TreeSource, store: Store, runner: Runner) -> tuple[pl.DataFrame, int]:
    """The index, whose files now hold tokens, and how many articles had to be parsed for it."""
    parsed = _parsed(parser, store)
    missing = index.unique("article", keep="first", maintain_order=True).join(
        parsed, on="article", how="anti", maintain_order="left"
    )
    if missing.height:
        words = int(missing["words"].sum())
        jobs = in_jobs(missing, min(WORDS_PER_JOB, max(WORDS_PER_BATCH, words // 16)))  # a small corpus is shared too
        runner.do(
            Work(
                f"Parsing with {parser.name}",
                partial(ArticleParseWorker, parser, store),
                ((int(job["words"].sum()), by_file(job)) for job in jobs),
                len(jobs),
                words,
                memory_bytes=max(parser.memory_bytes, 2 * 2**30),
                uses_gpu=parser.uses_gpu,
                unit="words",
                inputs=lambda _: parser.files,
            )
        )
        parsed = _parsed(parser, store)
    found = index.drop("file").join(parsed, on="article", maintain_order="left").select(index.columns)
    if found.height != index.height:
        raise LostWorkError("Stored parses were removed while the run was going. Run it again.")
    return found, missing.height

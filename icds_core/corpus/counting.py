"""Parsing a corpus's articles, and counting their dependencies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from icds_core.base.executor import Executor, Work
from icds_core.base.hashing import digest
from icds_core.base.store import LostWorkError, Store, Stored
from icds_core.base.tables import VERSION_KEY
from icds_core.corpus.folder import COUNTS, FORMAT_VERSION, LEXICAL, TRIPLE, CountingRules
from icds_core.corpus.formats import LeftOut
from icds_core.syntax.labels import UNKNOWN, normalised
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.tokens import LEMMA, NO_LEMMA, TOKENS_FILE, Sentence, for_lower_casing, token_table

PARSE_VERSION = 1
WORDS_PER_PARSE = 150_000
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


def parse_articles(
    index: pl.DataFrame, parser: TreeSource, store: Store, executor: Executor
) -> tuple[pl.DataFrame, int]:
    """The index, whose files now hold tokens, and how many articles had to be parsed for it."""
    parsed = _parsed(parser, store)
    missing = index.unique("article", keep="first", maintain_order=True).join(
        parsed, on="article", how="anti", maintain_order="left"
    )
    if missing.height:
        words = int(missing["words"].sum())
        jobs = in_jobs(missing, min(WORDS_PER_PARSE, max(WORDS_PER_BATCH, words // 16)))  # a small corpus is shared too
        executor.do(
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


STAGE, MERGED_STAGE = "corpus-counts", "corpus-merged"
STAGE_VERSION = 4
WORDS_PER_JOB = 1_500_000
ROWS_PER_MERGE = 4_000_000
ROWS_PER_GROUP = 20_000  # a merge skips the row groups that lie outside its range of heads
UNKNOWN_LABELS = "dependencies with a label that is neither UD's nor spaCy's English"
_FILE, _WORDS_FILE = "counts.parquet", "words.parquet"


def count_triples(tokens: pl.DataFrame, rules: CountingRules, left_out: LeftOut) -> pl.DataFrame:
    """`tokens` has a column `times`: how often the corpus holds the word's article."""
    up, relation, times = pl.col("up"), pl.col("relation"), pl.col("times")
    words = normalised(tokens).with_columns(word=LEMMA)
    links = words.select(
        "relation",
        times,
        head=pl.col("word").gather(up),
        head_pos=pl.col("pos").gather(up),
        dependent="word",
        dependent_pos="pos",
    )
    links = links.filter(pl.col("head_pos").is_in(LEXICAL), pl.col("dependent_pos").is_in(LEXICAL))
    general = pl.when(relation == "nmod:poss").then(relation).otherwise(relation.str.replace(r"^(obl|nmod):.*", "$1:*"))
    labels = links.select(relation.unique())

    def has_label(test: pl.Expr) -> pl.Expr:
        return relation.is_in(labels.filter(test)["relation"].implode())

    wanted = has_label(general.is_in(rules.relations))
    tests = {UNKNOWN_LABELS: relation != UNKNOWN, "dependencies in other relations": wanted}
    if rules.alphabetic:
        letters = pl.col("head", "dependent").str.contains(r"^[\p{L}\p{M}]+$")
        tests["dependencies with a word that is not all letters"] = pl.all_horizontal(
            letters, has_label(relation.str.contains(r"^[\p{L}\p{M}:]+$"))
        )
    for reason, test in tests.items():
        before, links = int(links["times"].sum()), links.filter(test)
        left_out[reason] += before - int(links["times"].sum())
    left_out["lemmas that were missing, for which the form stands in"] += int(tokens.filter(NO_LEMMA)["times"].sum())
    return links.group_by(TRIPLE).agg(count=times.sum()).cast(COUNTS).sort(TRIPLE)


@dataclass(frozen=True)
class CountWorker:
    rules: CountingRules
    dotless_i: bool
    store: Store

    def run(self, job: tuple[str, pl.DataFrame]) -> None:
        key, articles = job
        tokens = rows_of(by_file(articles), self.store).join(
            articles.select("article", "times"), on="article", maintain_order="left"
        )
        counts = count_triples(
            for_lower_casing(tokens, dotless_i=self.dotless_i), self.rules, left_out := Counter[str]()
        )
        with self.store.put(STAGE, key) as stored:
            counts.write_parquet(stored.folder / _FILE, row_group_size=ROWS_PER_GROUP)
            tokens.group_by(word="form").agg(count=pl.col("times").sum()).write_parquet(stored.folder / _WORDS_FILE)
            marks = counts["head"].gather_every(ROWS_PER_GROUP).to_list()
            stored.facts.update(left_out=+left_out, rows=counts.height, marks=marks)


@dataclass(frozen=True)
class MergeWorker:
    files: list[str]
    store: Store

    @cached_property
    def _paths(self) -> list[Path]:
        return self.store.each(self.store.file, self.files)

    def run(self, job: tuple[str, str, str | None]) -> None:
        key, first, stop = job
        rows = pl.scan_parquet(self._paths, glob=False).filter(pl.col("head") >= first)
        rows = rows if stop is None else rows.filter(pl.col("head") < stop)
        merged = rows.group_by(TRIPLE).agg(pl.col("count").sum()).collect(engine="streaming").sort(TRIPLE)
        with self.store.put(MERGED_STAGE, key) as stored:
            merged.write_parquet(stored.folder / _FILE)
            stored.facts.update(rows=merged.height, total=merged["count"].sum())


@dataclass(frozen=True)
class WordsWorker:
    store: Store

    def run(self, job: tuple[str, list[str]]) -> None:
        rows = pl.scan_parquet(self.store.each(self.store.file, job[1]), glob=False)
        words = rows.group_by("word").agg(pl.col("count").sum()).collect(engine="streaming")
        with self.store.put(MERGED_STAGE, job[0]) as stored:
            ordered = words.sort("count", "word", descending=[True, False])
            ordered.write_parquet(stored.folder / _WORDS_FILE, metadata={VERSION_KEY: str(FORMAT_VERSION)})


@dataclass(frozen=True)
class Merged:
    entries: list[Stored]  # in the order of their heads
    triples: int
    total: int
    words: Stored

    @property
    def words_file(self) -> Path:
        return self.words.file(_WORDS_FILE)

    def parts(self) -> Iterator[pl.DataFrame]:
        return (pl.read_parquet(each.file(_FILE), glob=False) for each in self.entries)


def distinct_articles(index: pl.DataFrame) -> pl.DataFrame:
    """Each article once, with how many `times` it occurs, and next to those in the same file."""
    once = index.group_by("article").agg(pl.col("file").min(), pl.col("words").first(), times=pl.len().cast(pl.Int64))
    return once.sort("file", "article")


def count_corpus(
    index: pl.DataFrame,
    tokens_key: str,
    rules: CountingRules,
    store: Store,
    executor: Executor,
    left_out: LeftOut,
    *,
    dotless_i: bool,
) -> Merged:
    """`index` names the files of the tokens, and `tokens_key` stands for all that made them."""
    jobs = {
        digest(STAGE_VERSION, tokens_key, rules.model_dump(), job.select("article", "times").rows()): job
        for job in in_jobs(distinct_articles(index), WORDS_PER_JOB)
    }
    missing = [(int(job["words"].sum()), (key, job)) for key, job in jobs.items() if store.get(STAGE, key) is None]
    executor.do(Work.of("Counting", partial(CountWorker, rules, dotless_i, store), missing, 2 * 2**30, "words"))
    partials = [store.require(STAGE, key) for key in jobs]
    for each in partials:
        left_out.update(each.facts["left_out"])
    marks = [mark for each in partials for mark in each.facts["marks"]]
    key = digest(list(jobs))
    words = [] if store.get(MERGED_STAGE, key) else [(1, (key, [each.reference(_WORDS_FILE) for each in partials]))]
    executor.do(Work.of("Adding up the words", partial(WordsWorker, store), words, 2 * 2**30, "tables"))
    return _merge([each.reference(_FILE) for each in partials], key, marks, store, executor)


def _merge(files: list[str], key: str, marks: Sequence[str], store: Store, executor: Executor) -> Merged:
    """`marks` is an even sample of the rows' heads, from which ranges of a bounded size are cut."""
    step = max(1, ROWS_PER_MERGE // ROWS_PER_GROUP)
    bounds: list[str | None] = [*sorted({"", *sorted(marks)[step::step]}), None]
    ranges = [(digest(key, first, stop), first, stop) for first, stop in pairwise(bounds)]
    missing = [(1, job) for job in ranges if store.get(MERGED_STAGE, job[0]) is None]
    executor.do(Work.of("Merging", partial(MergeWorker, files, store), missing, 2 * 2**30, "ranges"))
    parts = [store.require(MERGED_STAGE, job[0]) for job in ranges]
    triples, total = (sum(part.facts[name] for part in parts) for name in ("rows", "total"))
    return Merged(parts, triples, total, store.require(MERGED_STAGE, key))

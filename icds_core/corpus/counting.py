"""The cheap stages: counting the dependencies of parsed articles, and merging those counts range by range."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from icds_core.base.hashing import digest
from icds_core.cache import Store, Stored
from icds_core.corpus.articles import LeftOut
from icds_core.corpus.counts_file import COUNTS, FORMAT_VERSION, LEXICAL, TRIPLE
from icds_core.corpus.parsing import by_file, in_jobs, rows_of
from icds_core.corpus.settings import CountingRules
from icds_core.execution.work import Runner, Work
from icds_core.io.parquet_parts import VERSION_KEY
from icds_core.syntax.labels import UNKNOWN, normalised
from icds_core.syntax.tokens import LEMMA, NO_LEMMA, for_lower_casing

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
    runner: Runner,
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
    runner.do(Work.of("Counting", partial(CountWorker, rules, dotless_i, store), missing, 2 * 2**30, "words"))
    partials = [store.require(STAGE, key) for key in jobs]
    for each in partials:
        left_out.update(each.facts["left_out"])
    marks = [mark for each in partials for mark in each.facts["marks"]]
    key = digest(list(jobs))
    words = [] if store.get(MERGED_STAGE, key) else [(1, (key, [each.reference(_WORDS_FILE) for each in partials]))]
    runner.do(Work.of("Adding up the words", partial(WordsWorker, store), words, 2 * 2**30, "tables"))
    return _merge([each.reference(_FILE) for each in partials], key, marks, store, runner)


def _merge(files: list[str], key: str, marks: Sequence[str], store: Store, runner: Runner) -> Merged:
    """`marks` is an even sample of the rows' heads, from which ranges of a bounded size are cut."""
    step = max(1, ROWS_PER_MERGE // ROWS_PER_GROUP)
    bounds: list[str | None] = [*sorted({"", *sorted(marks)[step::step]}), None]
    ranges = [(digest(key, first, stop), first, stop) for first, stop in pairwise(bounds)]
    missing = [(1, job) for job in ranges if store.get(MERGED_STAGE, job[0]) is None]
    runner.do(Work.of("Merging", partial(MergeWorker, files, store), missing, 2 * 2**30, "ranges"))
    parts = [store.require(MERGED_STAGE, job[0]) for job in ranges]
    triples, total = (sum(part.facts[name] for part in parts) for name in ("rows", "total"))
    return Merged(parts, triples, total, store.require(MERGED_STAGE, key))

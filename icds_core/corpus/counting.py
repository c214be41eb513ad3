"""Parsing a corpus's articles, and counting their dependencies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from icds_core.base.executor import Executor, Job
from icds_core.base.store import LostWorkError, Store, Stored, digest
from icds_core.base.tables import VERSION_KEY
from icds_core.corpus.folder import COUNTS, FORMAT_VERSION, LEXICAL, TRIPLE, CountingRules
from icds_core.corpus.formats import LeftOut
from icds_core.syntax.labels import UNKNOWN, to_ud, with_plain_prepositions
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.spelling import has_dotless_i
from icds_core.syntax.tokens import LEMMA, NO_LEMMA, TOKENS_FILE, Parser, Sentence, for_lower_casing, token_table

STAGE, MERGED_STAGE = "corpus-counts", "corpus-merged"
STAGE_VERSION = 4
WORDS_PER_JOB = 1_500_000
ROWS_PER_MERGE = 4_000_000
ROWS_PER_GROUP = 20_000  # a merge skips the row groups that lie outside its range of heads
UNKNOWN_LABELS = "dependencies with a label that is neither UD's nor spaCy's English"
_FILE, _WORDS_FILE = "counts.parquet", "words.parquet"
MEMORY_BYTES = 2 * 2**30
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


def _parse(stage: str, store: Store, parser: Parser, wanted: Wanted) -> None:
    articles = rows_of(wanted, store)
    tokens, keys = token_table(_sentences(articles, parser)), articles["article"].to_list()
    with store.put(stage, digest(keys)) as stored:
        tokens.write_parquet(stored.folder / TOKENS_FILE)
        stored.facts["articles"] = keys


def _sentences(articles: pl.DataFrame, parser: Parser) -> Iterator[tuple[str, Sentence]]:
    paragraphs = articles.with_columns(pl.col("text").str.split("\n")).explode("text", empty_as_null=False)
    words = pl.col("text").str.count_matches(" ", literal=True) + 1
    for _, batch in paragraphs.group_by(batch=words.cum_sum() // WORDS_PER_BATCH, maintain_order=True):
        for article, sentences in zip(batch["article"], parser.parse(batch["text"].to_list()), strict=True):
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
        job = Job(
            f"Parsing with {parser.name}",
            partial(_parse, stage_of(parser), store),
            parser.open,
            unit="words",
            memory_bytes=max(parser.memory_bytes, MEMORY_BYTES),
            uses_gpu=parser.uses_gpu,
            files=lambda _: parser.files,
        )
        executor.map(job, map(by_file, jobs), [int(each["words"].sum()) for each in jobs])
        parsed = _parsed(parser, store)
    found = index.drop("file").join(parsed, on="article", maintain_order="left").select(index.columns)
    if found.height != index.height:
        raise LostWorkError("Stored parses were removed while the run was going. Run it again.")
    return found, missing.height


def count_triples(tokens: pl.DataFrame, rules: CountingRules, language: str, left_out: LeftOut) -> pl.DataFrame:
    """`tokens` has a column `times`: how often the corpus holds the word's article."""
    up, relation, times = pl.col("up"), pl.col("relation"), pl.col("times")
    words = to_ud(for_lower_casing(tokens, dotless_i=has_dotless_i(language)))
    words = with_plain_prepositions(words, language).with_columns(word=LEMMA)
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


def _count(rules: CountingRules, language: str, store: Store, part: tuple[str, pl.DataFrame]) -> None:
    key, articles = part
    tokens = rows_of(by_file(articles), store).join(
        articles.select("article", "times"), on="article", maintain_order="left"
    )
    counts = count_triples(tokens, rules, language, left_out := Counter[str]())
    with store.put(STAGE, key) as stored:
        counts.write_parquet(stored.folder / _FILE, row_group_size=ROWS_PER_GROUP)
        tokens.group_by(word="form").agg(count=pl.col("times").sum()).write_parquet(stored.folder / _WORDS_FILE)
        marks = counts["head"].gather_every(ROWS_PER_GROUP).to_list()
        stored.facts.update(left_out=+left_out, rows=counts.height, marks=marks)


def _scan(files: list[str], store: Store) -> pl.LazyFrame:
    return pl.scan_parquet(store.each(store.file, files), glob=False)


def _merge_range(store: Store, counts: pl.LazyFrame, heads: tuple[str, str, str | None]) -> None:
    key, first, stop = heads
    rows = counts.filter(pl.col("head") >= first)
    rows = rows if stop is None else rows.filter(pl.col("head") < stop)
    merged = rows.group_by(TRIPLE).agg(pl.col("count").sum()).collect(engine="streaming").sort(TRIPLE)
    with store.put(MERGED_STAGE, key) as stored:
        merged.write_parquet(stored.folder / _FILE)
        stored.facts.update(rows=merged.height, total=merged["count"].sum())


def _add_up_words(files: list[str], store: Store, key: str) -> None:
    words = _scan(files, store).group_by("word").agg(pl.col("count").sum()).collect(engine="streaming")
    with store.put(MERGED_STAGE, key) as stored:
        ordered = words.sort("count", "word", descending=[True, False])
        ordered.write_parquet(stored.folder / _WORDS_FILE, metadata={VERSION_KEY: str(FORMAT_VERSION)})


@dataclass(frozen=True)
class Tokens:
    """A parsed corpus in the store."""

    articles: pl.DataFrame  # as `distinct_articles` gives them
    key: str  # stands for all that made the tokens
    language: str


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


def count_corpus(corpus: Tokens, rules: CountingRules, store: Store, executor: Executor, left_out: LeftOut) -> Merged:
    parts = {
        digest(STAGE_VERSION, corpus.key, rules.model_dump(), part.select("article", "times").rows()): part
        for part in in_jobs(corpus.articles, WORDS_PER_JOB)
    }
    missing = {key: part for key, part in parts.items() if store.get(STAGE, key) is None}
    job = Job("Counting", partial(_count, rules, corpus.language, store), unit="words", memory_bytes=MEMORY_BYTES)
    executor.map(job, iter(missing.items()), [int(part["words"].sum()) for part in missing.values()])
    partials, key = [store.require(STAGE, key) for key in parts], digest(list(parts))
    for each in partials:
        left_out.update(each.facts["left_out"])
    if store.get(MERGED_STAGE, key) is None:
        add_up = partial(_add_up_words, [each.reference(_WORDS_FILE) for each in partials], store)
        executor.map(Job("Adding up the words", add_up, unit="tables", memory_bytes=MEMORY_BYTES), [key])
    return _merge(partials, key, store, executor)


def _merge(partials: Sequence[Stored], key: str, store: Store, executor: Executor) -> Merged:
    """Their `marks` are an even sample of the rows' heads, from which ranges of a bounded size are cut."""
    marks, step = [mark for each in partials for mark in each.facts["marks"]], max(1, ROWS_PER_MERGE // ROWS_PER_GROUP)
    bounds: list[str | None] = [*sorted({"", *sorted(marks)[step::step]}), None]
    ranges = [(digest(key, first, stop), first, stop) for first, stop in pairwise(bounds)]
    scan = partial(_scan, [each.reference(_FILE) for each in partials], store)
    job = Job("Merging", partial(_merge_range, store), scan, "ranges", MEMORY_BYTES)
    executor.map(job, [heads for heads in ranges if store.get(MERGED_STAGE, heads[0]) is None])
    parts = [store.require(MERGED_STAGE, heads[0]) for heads in ranges]
    triples, total = (sum(part.facts[name] for part in parts) for name in ("rows", "total"))
    return Merged(parts, triples, total, store.require(MERGED_STAGE, key))

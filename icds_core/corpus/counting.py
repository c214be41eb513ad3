"""Parsing a corpus's articles, and counting their dependencies and events."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from icds_core.base.executor import Executor, Job
from icds_core.base.store import LostWorkError, Store, Stored, digest
from icds_core.base.tables import VERSION_KEY
from icds_core.corpus.contexts import EVENT
from icds_core.corpus.folder import (
    COUNTS_FILE,
    EVENTS_FILE,
    FORMAT_VERSION,
    LEXICAL,
    TRIPLE,
    WORDS_FILE,
    CountingRules,
)
from icds_core.corpus.formats import LeftOut
from icds_core.corpus.windows import Windows, count_windows, keep_text
from icds_core.syntax.labels import UNKNOWN, to_ud, with_plain_prepositions
from icds_core.syntax.parsers.base import TreeSource
from icds_core.syntax.spelling import has_dotless_i
from icds_core.syntax.tokens import LEMMA, NO_LEMMA, TOKENS_FILE, Parser, Sentence, for_lower_casing, token_table

STAGE, MERGED_STAGE = "corpus-counts", "corpus-merged"
PARSE_VERSION, STAGE_VERSION = 4, 5
WORDS_PER_JOB = 1_500_000
ROWS_PER_MERGE = 4_000_000
ROWS_PER_GROUP = 20_000  # a merge skips the row groups that lie outside its range of heads
UNKNOWN_LABELS = "dependencies with a label that is neither UD's nor spaCy's English"
_SORTED = {COUNTS_FILE: TRIPLE, EVENTS_FILE: EVENT}  # each starts with the head, by whose ranges they are merged
MEMORY_BYTES = 2 * 2**30
WORDS_PER_PARSE = 150_000
WORDS_PER_BATCH = 4_000  # bounds the parser's memory

Wanted = dict[str, list[str]]  # articles, by the file that holds them


def stage_of(parser: TreeSource) -> str:
    return f"corpus-parses/{digest(PARSE_VERSION, parser.key)}"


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
        # A small corpus is shared too, and a large one must not leave too many files.
        jobs = in_jobs(missing, min(WORDS_PER_PARSE, max(WORDS_PER_BATCH, 6 * math.isqrt(words))))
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


def _links(words: pl.DataFrame, rules: CountingRules, left_out: LeftOut) -> pl.DataFrame:
    """The dependencies that are counted. A word's `times` is how often the corpus holds its article."""
    up, relation = pl.col("up"), pl.col("relation")
    links = words.select(
        "relation",
        "times",
        up,
        row=pl.int_range(pl.len()),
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
    left_out["lemmas that were missing, for which the form stands in"] += int(words.filter(NO_LEMMA)["times"].sum())
    return links


def _events(links: pl.DataFrame) -> pl.DataFrame:
    """Each verb with a noun as its subject and another as its object."""
    links = links.filter(pl.col("dependent_pos").is_in(("NOUN", "PROPN")), head_pos="VERB")
    subjects = links.filter(relation="nsubj").rename({"dependent": "subject", "dependent_pos": "subject_pos"})
    objects = links.filter(relation="obj").select("up", object="dependent", object_pos="dependent_pos")
    return subjects.join(objects, "up").rename({"head": "verb"})


def _count(rules: CountingRules, language: str, store: Store, part: tuple[str, pl.DataFrame]) -> None:
    key, articles = part
    times = pl.col("article").replace_strict(articles["article"], articles["times"])
    tokens = rows_of(by_file(articles), store).with_columns(times=times)
    words = to_ud(for_lower_casing(tokens, dotless_i=has_dotless_i(language)))
    words = with_plain_prepositions(words, language).with_columns(word=LEMMA)
    links, count = _links(words, rules, left_out := Counter[str]()), pl.col("times").sum()
    with store.put(STAGE, key) as stored:
        for name, rows in ((EVENTS_FILE, _events(links)), (COUNTS_FILE, links)):
            counts = rows.group_by(_SORTED[name]).agg(count=count).sort(_SORTED[name][0])
            counts.write_parquet(stored.folder / name, row_group_size=ROWS_PER_GROUP)
        tokens.group_by(word="form").agg(count=count).write_parquet(stored.folder / WORDS_FILE)
        keep_text(words, links, stored.folder)
        marks = counts["head"].gather_every(ROWS_PER_GROUP).to_list()
        stored.facts.update(left_out=+left_out, rows=counts.height, marks=marks)


def _scan(files: list[str], store: Store) -> pl.LazyFrame:
    return pl.scan_parquet(store.each(store.file, files), glob=False)


def _scans(folders: list[str], store: Store) -> dict[str, pl.LazyFrame]:
    return {name: _scan([folder + name for folder in folders], store) for name in _SORTED}


def _merge_range(store: Store, scans: dict[str, pl.LazyFrame], heads: tuple[str, str, str | None]) -> None:
    key, first, stop = heads
    with store.put(MERGED_STAGE, key) as stored:
        for name, columns in _SORTED.items():
            rows = scans[name].filter(pl.col(columns[0]) >= first)
            rows = rows if stop is None else rows.filter(pl.col(columns[0]) < stop)
            merged = rows.group_by(columns).agg(pl.col("count").sum()).collect(engine="streaming").sort(columns)
            merged.write_parquet(stored.folder / name)
            stored.facts[name] = merged.height, merged["count"].sum()


def _add_up_words(files: list[str], store: Store, key: str) -> None:
    words = _scan(files, store).group_by("word").agg(pl.col("count").sum()).collect(engine="streaming")
    with store.put(MERGED_STAGE, key) as stored:
        ordered = words.sort("count", "word", descending=[True, False])
        ordered.write_parquet(stored.folder / WORDS_FILE, metadata={VERSION_KEY: str(FORMAT_VERSION)})


@dataclass(frozen=True)
class Tokens:
    """A parsed corpus in the store."""

    articles: pl.DataFrame  # as `distinct_articles` gives them
    key: str  # stands for all that made the tokens
    language: str


@dataclass(frozen=True)
class Merged:
    entries: list[Stored]  # in the order of their heads
    words_file: Path
    windows: Windows

    def size(self, name: str) -> tuple[int, int]:
        """The rows of the counts or of the events, and what they add up to."""
        rows, totals = zip(*(each.facts[name] for each in self.entries), strict=True)
        return sum(rows), sum(totals)

    def parts(self, name: str) -> Iterable[pl.DataFrame]:
        if name not in _SORTED:
            return self.windows.parts(name)
        return (pl.read_parquet(each.file(name), glob=False) for each in self.entries)


def distinct_articles(index: pl.DataFrame) -> pl.DataFrame:
    """Each article once, with how many `times` it occurs, and next to those in the same file."""
    once = index.group_by("article").agg(pl.col("file").min(), pl.col("words").first(), times=pl.len().cast(pl.Int64))
    return once.sort("file", "article")


def count_corpus(corpus: Tokens, rules: CountingRules, store: Store, executor: Executor, left_out: LeftOut) -> Merged:
    of_links = rules.model_dump(exclude={"window"})
    parts = {
        digest(STAGE_VERSION, corpus.key, of_links, part.select("article", "times").rows()): part
        for part in in_jobs(corpus.articles, WORDS_PER_JOB)
    }
    missing = {key: part for key, part in parts.items() if store.get(STAGE, key) is None}
    job = Job("Counting", partial(_count, rules, corpus.language, store), unit="words", memory_bytes=MEMORY_BYTES)
    executor.map(job, iter(missing.items()), [int(part["words"].sum()) for part in missing.values()])
    partials, key = [store.require(STAGE, key) for key in parts], digest(list(parts))
    for each in partials:
        left_out.update(each.facts["left_out"])
    if store.get(MERGED_STAGE, key) is None:
        add_up = partial(_add_up_words, [each.reference(WORDS_FILE) for each in partials], store)
        executor.map(Job("Adding up the words", add_up, unit="tables", memory_bytes=MEMORY_BYTES), [key])
    merged = _merge(partials, key, store, executor)
    windows = count_windows(partials, [each.reference(COUNTS_FILE) for each in merged], rules, store, executor)
    return Merged(merged, store.require(MERGED_STAGE, key).file(WORDS_FILE), windows)


def _merge(partials: Sequence[Stored], key: str, store: Store, executor: Executor) -> list[Stored]:
    """Their `marks` are an even sample of the rows' heads, from which ranges of a bounded size are cut."""
    marks, step = [mark for each in partials for mark in each.facts["marks"]], max(1, ROWS_PER_MERGE // ROWS_PER_GROUP)
    bounds: list[str | None] = [*sorted({"", *sorted(marks)[step::step]}), None]
    ranges = [(digest(key, first, stop), first, stop) for first, stop in pairwise(bounds)]
    scan = partial(_scans, [each.reference("") for each in partials], store)
    job = Job("Merging", partial(_merge_range, store), scan, "ranges", MEMORY_BYTES)
    executor.map(job, [heads for heads in ranges if store.get(MERGED_STAGE, heads[0]) is None])
    return [store.require(MERGED_STAGE, heads[0]) for heads in ranges]

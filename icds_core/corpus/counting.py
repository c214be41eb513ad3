"""Parsing a corpus's articles, and counting their dependencies and events."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import polars as pl

from icds_core.base.executor import Executor, Job
from icds_core.base.store import Draft, LostWorkError, Store, Stored, digest
from icds_core.base.tables import VERSION_KEY
from icds_core.corpus.contexts import EVENT
from icds_core.corpus.folder import COUNTS_FILE, EVENTS_FILE, FORMAT_VERSION, LEXICAL, TRIPLE, WORDS_FILE, CountingRules
from icds_core.corpus.formats import LeftOut
from icds_core.corpus.jobs import MEMORY_BYTES, Tokens, in_jobs, rows_of, stored_by, words_in
from icds_core.corpus.windows import count_windows, keep_text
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
WORDS_PER_PARSE = 150_000
WORDS_PER_BATCH = 4_000  # bounds the parser's memory


def stage_of(parser: TreeSource) -> str:
    return f"corpus-parses/{digest(PARSE_VERSION, parser.key)}"


def _parse(stage: str, store: Store, parser: Parser, wanted: pl.DataFrame) -> None:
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
    entries = {each.reference(TOKENS_FILE): each.facts["articles"] for each in store.entries(stage_of(parser))}
    rows = [(key, file) for file, keys in entries.items() for key in keys]
    table = pl.DataFrame(rows, {"article": pl.String, "file": pl.String}, orient="row")
    return table.unique("article", keep="first", maintain_order=True)


def parse_articles(
    index: pl.DataFrame, parser: TreeSource, store: Store, executor: Executor
) -> tuple[pl.DataFrame, int]:
    """The index, whose files now hold tokens, and how many articles had to be parsed for it."""
    parsed = _parsed(parser, store)
    missing = index.filter(pl.col("article").is_first_distinct()).join(parsed, "article", "anti", maintain_order="left")
    if missing.height:
        # A small corpus is shared too, and a large one must not leave too many files.
        jobs = in_jobs(missing, min(WORDS_PER_PARSE, max(WORDS_PER_BATCH, 6 * math.isqrt(words_in(missing)))))
        job = Job(
            f"Parsing with {parser.name}",
            partial(_parse, stage_of(parser), store),
            parser.open,
            unit="words",
            memory_bytes=max(parser.memory_bytes, MEMORY_BYTES),
            uses_gpu=parser.uses_gpu,
            files=lambda _: parser.files,
        )
        executor.map(job, iter(jobs), [*map(words_in, jobs)])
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


def _count(rules: CountingRules, language: str, store: Store, articles: pl.DataFrame, draft: Draft) -> None:
    times = pl.col("article").replace_strict(articles["article"], articles["times"])
    tokens = rows_of(articles, store).with_columns(times=times)
    words = to_ud(for_lower_casing(tokens, dotless_i=has_dotless_i(language)))
    words = with_plain_prepositions(words, language).with_columns(word=LEMMA)
    links, count = _links(words, rules, left_out := Counter[str]()), pl.col("times").sum()
    for name, rows in ((EVENTS_FILE, _events(links)), (COUNTS_FILE, links)):
        counts = rows.group_by(_SORTED[name]).agg(count=count).sort(_SORTED[name][0])
        counts.write_parquet(draft.folder / name, row_group_size=ROWS_PER_GROUP)
    tokens.group_by(word="form").agg(count=count).write_parquet(draft.folder / WORDS_FILE)
    keep_text(words, links, draft.folder)
    draft.facts.update(left_out=+left_out, marks=counts["head"].gather_every(ROWS_PER_GROUP).to_list())


def _scans(folders: list[str], store: Store, *names: str) -> dict[str, pl.LazyFrame]:
    return {name: pl.scan_parquet(store.each(store.file, [at + name for at in folders]), glob=False) for name in names}


def _merge_range(scans: dict[str, pl.LazyFrame], heads: tuple[str, str | None], draft: Draft) -> None:
    for name, columns in _SORTED.items():
        rows = scans[name].filter(pl.col(columns[0]) >= heads[0])
        rows = rows if heads[1] is None else rows.filter(pl.col(columns[0]) < heads[1])
        merged = rows.group_by(columns).agg(pl.col("count").sum()).collect(engine="streaming").sort(columns)
        merged.write_parquet(draft.folder / name)
        draft.facts[name] = merged.height, merged["count"].sum()


def _add_up(scans: dict[str, pl.LazyFrame], name: str, draft: Draft) -> None:
    words = scans[name].group_by("word").agg(pl.col("count").sum()).collect(engine="streaming")
    ordered = words.sort("count", "word", descending=[True, False])
    ordered.write_parquet(draft.folder / name, metadata={VERSION_KEY: str(FORMAT_VERSION)})


def count_corpus(
    corpus: Tokens, rules: CountingRules, store: Store, executor: Executor, left_out: LeftOut
) -> dict[str, list[Stored]]:
    """For each table of a corpus's folder, the entries that hold its parts, in order."""
    of_links = rules.model_dump(exclude={"window"})
    parts = {
        digest(STAGE_VERSION, corpus.key, of_links, part.select("article", "times").rows()): part
        for part in in_jobs(corpus.articles, WORDS_PER_JOB)
    }
    job = Job("Counting", partial(_count, rules, corpus.language, store), None, "words", MEMORY_BYTES)
    partials, key = stored_by(job, STAGE, parts, store, executor, words_in), digest(list(parts))
    for each in partials:
        left_out.update(each.facts["left_out"])
    scans = partial(_scans, [each.reference("") for each in partials], store)
    job = Job("Adding up the words", _add_up, partial(scans, WORDS_FILE), "tables", MEMORY_BYTES)
    words = stored_by(job, MERGED_STAGE, {key: WORDS_FILE}, store, executor)
    # The marks are an even sample of the rows' heads, from which ranges of a bounded size are cut.
    marks, step = [mark for each in partials for mark in each.facts["marks"]], max(1, ROWS_PER_MERGE // ROWS_PER_GROUP)
    ranges = {digest(key, *heads): heads for heads in pairwise([*sorted({"", *sorted(marks)[step::step]}), None])}
    job = Job("Merging", _merge_range, partial(scans, *_SORTED), "ranges", MEMORY_BYTES)
    merged = stored_by(job, MERGED_STAGE, ranges, store, executor)
    windows = count_windows(partials, [each.reference(COUNTS_FILE) for each in merged], rules, store, executor)
    return {COUNTS_FILE: merged, EVENTS_FILE: merged, **windows, WORDS_FILE: words}

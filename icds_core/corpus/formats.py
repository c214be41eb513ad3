"""The articles of a corpus, from plain text, WikiExtractor's output, JSON lines or CoNLL-U."""

import hashlib
import html
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
import regex

from icds_core.base.arrays import Mask
from icds_core.base.errors import IcdsError
from icds_core.base.files import CorpusFile, cut_short
from icds_core.syntax.roles import nearest
from icds_core.syntax.tokens import TOKENS

LeftOut = Counter[str]  # how many things were dropped, by what they were

SHORTEST_WIKI_LINE = 4  # words; shorter lines are titles, headings and captions
LONGEST_PARAGRAPH = 1_000  # words; a parser's memory grows with the length of what it is given
LONGEST_WORD = 1_000  # characters

_SENTENCE_END = regex.compile(r"[\p{STerm}…][\p{Pe}\p{Pf}\"']*$")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{12}")
_UNPUNCTUATED = regex.compile(r"[\p{Thai}\p{Lao}\p{Tibetan}]")


@dataclass(frozen=True)
class Article:
    text: str  # one paragraph a line
    words: int  # as spaces part them
    title: str | None = None


def key_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-8:]) is not None


def article_of(lines: Iterable[str], left_out: LeftOut, *, title: str | None = None, shortest: int = 1) -> Article:
    paragraphs = [paragraph for line in lines for paragraph in _paragraphs(line, left_out, shortest)]
    return Article("\n".join(map(" ".join, paragraphs)), sum(map(len, paragraphs)), title)


def _paragraphs(line: str, left_out: LeftOut, shortest: int) -> Iterator[list[str]]:
    words = line.split()
    if len(line) > LONGEST_WORD and (overlong := sum(len(word) > LONGEST_WORD for word in words)):
        left_out[f"runs of over {LONGEST_WORD:,} characters with no space"] += overlong
        words = [word for word in words if len(word) <= LONGEST_WORD]
    if 0 < len(words) < shortest and not _UNSPACED.search(line):
        left_out[f"lines of under {shortest} words"] += 1
        return
    start = 0
    while len(words) - start > LONGEST_PARAGRAPH:
        ends = range(start + LONGEST_PARAGRAPH, start, -1)
        end = next((end for end in ends if ends_sentence(words[end - 1])), None)
        if end is None:
            left_out[f"links across a cut in a sentence of over {LONGEST_PARAGRAPH:,} words"] += 1
            end = ends[0]
        yield words[start:end]
        start = end
    if words:
        yield words[start:]


_TITLE = re.compile(r'\btitle="(.*)"')
_LINE_BREAK = re.compile(r"(?i)<br\s*/?>")
# What WikiExtractor lets through. Other text in angle brackets is more often a formula or a spelling.
_TAG = re.compile(
    r"(?i)</?(?:a|b|i|div|span|ref|nowiki|poem|score|samp|code|su[bp]|small|onlyinclude|noinclude|includeonly|"
    r"templatestyles|section)\b[^<>]*>|__[A-Z]+__|\b(?:formula|codice)_\d+"
)
_NOT_PROSE = re.compile(r"^(?:[|!]|\{\||==|Section::::|BULLET::::)|\[\[|\]\]|\{\{|\}\}")


def read_doc_elements(path: CorpusFile, lines: Iterable[str], left_out: LeftOut) -> Iterator[Article]:
    title: str | None = None
    body: list[str] | None = None
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("<doc "):
            if body is not None:
                raise IcdsError(f"{path}, line {number}: a <doc> begins before the last one has ended.")
            title, body = (html.unescape(found[1]) if (found := _TITLE.search(line)) else None), []
        elif body is not None and line.strip() == "</doc>":
            yield _article(title, body, left_out)
            body = None
        elif body is not None:
            body.append(line)
        elif line.strip():
            left_out["lines outside any <doc>"] += 1
    if body is not None:
        raise cut_short(path)


def read_json_lines(path: CorpusFile, lines: Iterable[str], left_out: LeftOut) -> Iterator[Article]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            record["text"].encode()
        except (ValueError, KeyError, TypeError, AttributeError):
            raise IcdsError(f"{path}, line {number}: expected a JSON object with a `text`.") from None
        yield article_of_record(record, left_out)


def article_of_record(record: Mapping[str, Any], left_out: LeftOut, *, has_lists: bool = False) -> Article:
    """One with a title and an address is taken for a wiki's. WikiExtractor drops its lists, and the hub does not."""
    title, body = None if record.get("title") is None else str(record["title"]), record["text"].split("\n")
    is_wiki = title is not None and "url" in record
    if is_wiki and has_lists:
        lines, body = len(body), [line for line in body if not _is_item(line)]
        left_out["list items and headings"] += lines - len(body)
    return _article(title, body, left_out) if is_wiki else article_of(body, left_out, title=title)


def _is_item(line: str) -> bool:
    """With its bullet gone, an item begins with the space that followed that, or does not end as a sentence does."""
    text = line.strip()
    is_prose = ends_sentence(text) or text.endswith((":", "：")) or _UNPUNCTUATED.search(text[-8:])
    return bool(text) and (line.startswith(" ") or not is_prose)


def _article(title: str | None, body: list[str], left_out: LeftOut) -> Article:
    if body and html.unescape(body[0].strip()) == title:
        body = body[1:]
    prose = []
    for line in body:
        line, tags = _TAG.subn("", _LINE_BREAK.sub(" ", _unescape(line)))
        left_out["tags and placeholders"] += tags
        if _NOT_PROSE.search(line):
            left_out["lines of markup"] += 1
        else:
            prose.append(line)
    return article_of(prose, left_out, title=title, shortest=SHORTEST_WIKI_LINE)


def _unescape(line: str) -> str:
    """Only whole entities: `html.unescape` would also read one into "R&not"."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), line) if "&" in line else line


WORDS_PER_ARTICLE = 2_000  # on average


def looks_wrapped(lines: list[str]) -> bool:
    """Whether blank lines part the paragraphs, and lines within them break in mid-sentence."""
    lines = [line.strip() for line in lines]
    continued = [line for line, following in pairwise(lines) if line and following]
    has_gaps = any(not line and following for line, following in pairwise(lines[1:]))
    broken = sum(not ends_sentence(line) and 40 <= len(line) <= 130 for line in continued)
    return has_gaps and 2 * broken > len(continued)


def unwrapped(lines: Iterable[str]) -> Iterator[str]:
    return (" ".join(block) for filled, block in groupby(lines, lambda line: bool(line.strip())) if filled)


def read_text(lines: Iterable[str], left_out: LeftOut) -> Iterator[Article]:
    """A paragraph's own content decides whether an article ends with it, so an edit changes one article only."""
    paragraphs: list[str] = []
    words = 0
    for line in lines:
        for paragraph in filter(None, article_of([line], left_out).text.split("\n")):
            paragraphs.append(paragraph)
            words += (size := paragraph.count(" ") + 1)
            if zlib.crc32(paragraph.encode()) % WORDS_PER_ARTICLE < size or words > 10 * WORDS_PER_ARTICLE:
                yield Article("\n".join(paragraphs), words)
                paragraphs, words = [], 0
    if paragraphs:
        yield Article("\n".join(paragraphs), words)


LINES_PER_BLOCK = 500_000
SENTENCES_PER_ARTICLE = 100  # the unit that a word budget draws
_FIELDS = ("id", "form", "lemma", "pos", "xpos", "features", "head", "relation", "graph", "misc")


def read_treebank(path: CorpusFile, lines: Iterable[pl.Series], left_out: LeftOut) -> Iterator[pl.DataFrame]:
    """Tables of tokens: the basic trees, over syntactic words. `group` numbers each table's articles."""
    lines_before = sentences_before = 0
    for block in _blocks(lines):
        rows = block.to_frame("text").with_row_index("line", lines_before + 1)
        rows = rows.with_columns(gaps=(block == "").cum_sum()).filter(block != "", ~block.str.starts_with("#"))
        rows = rows.with_columns(sentence=pl.col("gaps").rle_id().cast(pl.Int64) + sentences_before + 1)
        lines_before += len(block)
        if rows.height:
            sentences_before = rows["sentence"][-1]
            yield _tokens(path, rows, left_out)


def _blocks(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Each ends at the first blank line after `LINES_PER_BLOCK`."""
    held = pl.Series(dtype=pl.String)
    for lines in columns:
        held = pl.concat([held, lines.str.strip_chars()], rechunk=False)
        while len(blanks := (held[LINES_PER_BLOCK - 1 :] == "").arg_true()):
            yield held[: (end := LINES_PER_BLOCK + blanks[0])].rechunk()
            held = held[end:]
    yield held.rechunk()


def _tokens(path: CorpusFile, rows: pl.DataFrame, left_out: LeftOut) -> pl.DataFrame:
    def refuse(table: pl.DataFrame, faulty: Mask, cause: str) -> None:
        if faulty.any():
            row = table.row(int(faulty.argmax()), named=True)
            where = f"{path}, sentence {row['sentence']} (line {row['line']})"
            raise IcdsError(f"{where} is not a dependency tree: {cause}.")

    rows = rows.lazy().with_columns(fields=pl.col("text").str.split("\t")).collect(engine="streaming")
    odd = (rows["fields"].list.len() != len(_FIELDS)).to_numpy()
    refuse(rows, odd, f"a word's line needs {len(_FIELDS)} fields with tabs between them")
    fields = {name: pl.col("fields").list.get(place) for place, name in enumerate(_FIELDS) if name in TOKENS}
    words = rows.with_columns(**fields).drop("fields").filter(~pl.col("id").str.contains(r"^\d+[-.]\d+$"))
    words = words.with_columns(pl.col("id", "head").cast(pl.Int32, strict=False).fill_null(-1))
    left_out["ranges and empty nodes"] += rows.height - words.height
    ids, heads, sentences = (words[name].to_numpy() for name in ("id", "head", "sentence"))
    is_first = np.diff(sentences, prepend=-1) != 0
    firsts, places = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    starts, sizes = firsts[places], np.diff(firsts, append=len(ids))
    refuse(words, ids != np.arange(len(ids)) - starts + 1, "its words are not numbered 1, 2, 3 and so on")
    refuse(words, (heads < 0) | (heads > sizes[places]), "a word has no head in the sentence")
    refuse(words, (heads == 0) & (np.bincount(places, heads == 0)[places] > 1), "it has more than one root")
    refuse(words, heads[nearest(heads == 0, starts + heads - 1)] != 0, "it has a cycle")
    words = words.with_columns(group=((pl.col("sentence") - 1) // SENTENCES_PER_ARTICLE).rle_id())
    texts = words.group_by("group", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"]
    keys = pl.Series([*map(key_of, texts)], dtype=pl.String)
    return words.with_columns(article=keys.gather(words["group"])).select("group", *TOKENS)

"""Articles from WikiExtractor's output: <doc> elements, or JSON Lines."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from icds_core.base.errors import IcdsError
from icds_core.corpus.articles import SHORTEST_WIKI_LINE, Article, LeftOut, article_of
from icds_core.io.streams import CorpusFile, cut_short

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


def article_of_record(record: Mapping[str, Any], left_out: LeftOut) -> Article:
    """One with a title and an address is taken for a wiki's."""
    title, body = None if record.get("title") is None else str(record["title"]), record["text"].split("\n")
    is_wiki = title is not None and "url" in record
    return _article(title, body, left_out) if is_wiki else article_of(body, left_out, title=title)


def _article(title: str | None, body: list[str], left_out: LeftOut) -> Article:
    if body and html.unescape(body[0].strip()) == title:
        body = body[1:]
    prose = []
    for line in body:
        line, tags = _TAG.subn("", _LINE_BREAK.sub(" ", _unescaped(line)))
        left_out["tags and placeholders"] += tags
        if _NOT_PROSE.search(line):
            left_out["lines of markup"] += 1
        else:
            prose.append(line)
    return article_of(prose, left_out, title=title, shortest=SHORTEST_WIKI_LINE)


def _unescaped(line: str) -> str:
    """Only whole entities: `html.unescape` would also read one into "R&not"."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), line) if "&" in line else line

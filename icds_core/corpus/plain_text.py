"""Articles from plain text, which marks none."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from icds_core.corpus.articles import Article, LeftOut, article_of, ends_sentence

WORDS_PER_ARTICLE = 2_000  # on average


def looks_wrapped(lines: list[str]) -> bool:
    """Whether blank lines part the paragraphs, and lines within them break in mid-sentence."""
    lines = [line.strip() for line in lines]
    continued = [line for line, following in pairwise(lines) if line and following]
    has_gaps = any(not line and following for line, following in pairwise(lines[1:]))
    broken = sum(not ends_sentence(line) and 40 <= len(line) <= 130 for line in continued)
    return has_gaps and 2 * broken > len(continued)


def read_wrapped(lines: Iterable[str], left_out: LeftOut) -> Iterator[Article]:
    paragraphs = (" ".join(block) for filled, block in groupby(lines, lambda line: bool(line.strip())) if filled)
    return read_text(paragraphs, left_out)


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

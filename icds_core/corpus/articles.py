"""The unit of a corpus: what is sampled, parsed and remembered as one."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

LeftOut = Counter[str]  # how many things were dropped, by what they were

SHORTEST_WIKI_LINE = 4  # words; shorter lines are titles, headings and captions
LONGEST_PARAGRAPH = 1_000  # words; a parser's memory grows with the length of what it is given
LONGEST_WORD = 1_000  # characters

_SENTENCE_END = regex.compile(r"[.!?…。؟।][\p{Pe}\p{Pf}\"']*$")


@dataclass(frozen=True)
class Article:
    text: str  # one paragraph a line
    words: int  # as spaces part them
    title: str | None = None

    @property
    def key(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:32]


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
    if 0 < len(words) < shortest:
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

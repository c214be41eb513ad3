"""The tokeniser and sentence splitter that needs no model.

It moves every static score, so it is ours and frozen: any change to its output gets a new `NAME`.
"""

from collections.abc import Sequence

import regex

from icds_core.syntax.sentences import Sentence
from icds_core.syntax.trees import Span

NAME = "rules-1"

# Rules cannot find words where spaces do not mark them.
UNSPACED_LANGUAGES = frozenset({"bo", "dz", "ja", "km", "lo", "lzh", "my", "th", "yue", "zh"})

_LETTER = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_ENGLISH_ABBREVIATION = r"(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Gov|Sen|Rep|Gen|Lt|Col|Sgt|Inc|Corp|Co|Ltd|vs)\."
_ENGLISH_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
_ENGLISH = [
    _ENGLISH_ABBREVIATION,
    rf"{_LETTER}+?(?={_ENGLISH_CLITIC})",
    rf"(?<={_LETTER}|\.){_ENGLISH_CLITIC}",
    rf"\p{{L}}+['’]\p{{L}}{_LETTER}*",  # o'clock
]
_ANY_LANGUAGE = [
    r"(?:\p{L}\.){2,}",  # U.S., e.g.
    r"\p{N}+(?:[.,:]\p{N}+)+",
    rf"{_LETTER}+",
    r"\.{2,}|-{2,}",
    r"(?![\p{Z}\s\p{C}])\X",
]
# Word processors curl these unasked, and tables of vectors mostly know the straight ones.
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_SENTENCE_END = regex.compile(r"[.!?…؟।]+")
_CLOSING = regex.compile(r"[\p{Pe}\p{Pf}\"']")


class Tokeniser:
    """Splits at spaces and punctuation, hyphens included. Only English gets English clitics and abbreviations."""

    def __init__(self, language: str) -> None:
        self._token = regex.compile("|".join((_ENGLISH if language.partition("-")[0] == "en" else []) + _ANY_LANGUAGE))

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        return [self._sentences(text) for text in texts]

    def _sentences(self, text: str) -> list[Sentence]:
        sentences: list[Sentence] = []
        words: list[str] = []
        spans: list[Span] = []
        may_end = False
        for match in self._token.finditer(text):
            word, span = match.group(), match.span()
            if may_end and span[0] > spans[-1][1] and not word[0].islower():
                sentences.append(Sentence(words, spans))
                words, spans = [], []
                may_end = False
            if word[0].isalnum():
                may_end = False
            elif _SENTENCE_END.fullmatch(word):
                after_initial = word == "." and bool(words) and len(words[-1]) == 1 and words[-1].isupper()
                may_end = not after_initial
            else:
                may_end = may_end and _CLOSING.fullmatch(word) is not None
            words.append(word if word.isascii() else word.translate(_STRAIGHT_QUOTES))
            spans.append(span)
        return [*sentences, Sentence(words, spans)] if words else sentences

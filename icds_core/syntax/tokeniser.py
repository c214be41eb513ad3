"""The tokeniser and sentence splitter that needs no model.

It moves every static score, so it is ours and frozen: any change to its output gets a new `NAME`.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from string import ascii_letters

import numpy as np
import regex
from numba import njit

from icds_core.base.arrays import Ints, Mask
from icds_core.syntax.spelling import UNSPACED_WORD, plain, plain_places
from icds_core.syntax.tokens import Sentence
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Words, remembered

NAME = "rules-1"

# Rules cannot find words where spaces do not mark them. Few words of each language have more characters than this.
UNSPACED_LANGUAGES = {"zh": 4, "yue": 4, "lzh": 4, "ja": 7, **dict.fromkeys(("bo", "dz", "km", "lo", "my", "th"), 16)}

_LETTER = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
ENGLISH_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Jr Sr Gov Sen Rep Gen Lt Col Sgt Inc Corp Co Ltd vs".split()
_ENGLISH_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_LETTER})"
_ENGLISH = [
    rf"(?:{'|'.join(ENGLISH_ABBREVIATIONS)})\.",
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
_SPACE = ord(" ")
_IS_MARK, _IS_LETTER = (np.isin(np.arange(256), list(each.encode())) for each in (',;:"()[]-', ascii_letters))
_SENTENCE_END = regex.compile(r"[.!?…؟।]+")
_CLOSING = regex.compile(r"[\p{Pe}\p{Pf}\"']")


def is_english(language: str) -> bool:
    return language.partition("-")[0] == "en"


def rules_of(language: str) -> list[str]:
    """Regular expressions for a token. The first that matches serves."""
    return (_ENGLISH if is_english(language) else []) + _ANY_LANGUAGE


def is_split(texts: Iterable[str], language: str) -> bool:
    """Whether spaces part the texts' words. In `UNSPACED_LANGUAGES`, that is told from how short the runs are."""
    if (longest := UNSPACED_LANGUAGES.get(language.partition("-")[0])) is None:
        return True
    runs = [(len(run[0]), text[run.end() : run.end() + 1]) for text in texts for run in UNSPACED_WORD.finditer(text)]
    clauses = sum(size > longest or (size > longest / 2 and after in tuple("。，！？")) for size, after in runs)
    return 5 * clauses < len(runs)


@njit(cache=True, nogil=True)
def _chunks(data: Ints, lengths: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Parts texts in UTF-8, each with a space after it, where no rule looks across: at spaces, and around some marks.

    Gives the chunks' bytes with their bounds, each one's start in its text, and the bounds of each text's chunks.
    """
    kept, bounds, starts = (
        np.empty(len(data), np.uint8),
        np.zeros(len(data) + 1, np.int64),
        np.empty(len(data), np.int32),
    )
    offsets, at, size, count = np.zeros(len(lengths) + 1, np.int64), 0, 0, 0
    for text in range(len(lengths)):
        is_open = False
        for place in range(lengths[text] + 1):
            byte = data[at]
            if byte == _SPACE:
                is_open, at = False, at + 1
                continue
            is_mark = _IS_MARK[byte] and (data[at + 1] == _SPACE or _IS_LETTER[data[at + 1]])
            is_mark = is_mark and (data[at - 1] == _SPACE or _IS_LETTER[data[at - 1]])
            if is_mark or not is_open:
                starts[count], count = place, count + 1
            for _ in range(1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)):
                kept[size], size, at = data[at], size + 1, at + 1
            bounds[count], is_open = size, not is_mark
        offsets[text + 1] = count
    return kept[:size], bounds[: count + 1], starts[:count], offsets


@njit(cache=True, nogil=True)
def _tokens(chunks: Ints, starts: Ints, offsets: Ints, bounds: Ints, cut: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The arrays of `Words`. The rows `bounds[c]:bounds[c + 1]` of `cut` are chunk c's forms, starts and ends."""
    size = 0
    for chunk in chunks:
        size += bounds[chunk + 1] - bounds[chunk]
    tokens, ends, size = np.empty((3, size), np.int64), np.zeros_like(offsets), 0
    for text in range(len(offsets) - 1):
        for at in range(offsets[text], offsets[text + 1]):
            for row in range(bounds[chunks[at]], bounds[chunks[at] + 1]):
                tokens[0, size], tokens[1, size] = cut[row, 0], starts[at] + cut[row, 1]
                tokens[2, size], size = starts[at] + cut[row, 2], size + 1
        ends[text + 1] = size
    return tokens[0], tokens[1], tokens[2], ends


def _cut(rules: regex.Pattern[str], chunk: str) -> tuple[tuple[str, int, int], ...]:
    spelled, tokens, end = plain(chunk), [], 0
    places = range(len(chunk) + 1) if spelled == chunk else list(plain_places(chunk))
    for token in rules.findall(spelled):
        end = (start := spelled.find(token, end)) + len(token)
        tokens.append((plain(token) if len(token) == 1 else token, places[start], places[end]))
    return tuple(tokens)


class Tokeniser:
    """Splits at spaces and punctuation, hyphens included. Only English gets English clitics and abbreviations."""

    def __init__(self, language: str) -> None:
        self._cut = remembered(partial(_cut, regex.compile("|".join(rules_of(language)))))

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        words, _ = self.read(texts)
        spans = list(zip(words.starts.tolist(), words.ends.tolist(), strict=True))
        parsed: list[list[Sentence]] = [[] for _ in texts]
        for first, stop in pairwise([*np.flatnonzero(_sentence_starts(*_shown(words))), len(spans)]):
            parsed[words.texts[first]].append(Sentence(words.forms[first:stop], spans[first:stop]))
        return parsed

    def read(self, texts: Sequence[str]) -> tuple[Words, Forest]:
        """The words in plain spelling, with their spans in the texts as written, and each text as a list of sentences.

        Each distinct chunk is cut once, and most are one word as they stand.
        """
        import pyarrow as pa

        data, lengths = " ".join([*texts, ""]).encode(), np.fromiter(map(len, texts), np.int64, len(texts))
        kept, bounds, starts, offsets = _chunks(np.frombuffer(data, np.uint8), lengths)
        found = pa.LargeStringArray.from_buffers(len(starts), *map(pa.py_buffer, (bounds, kept))).dictionary_encode()
        types, cut, ends = dict[str, int](), list[int](), [0]
        for chunk in found.dictionary.to_pylist():
            if chunk.isalnum() and chunk.isascii():
                cut += types.setdefault(chunk, len(types)), 0, len(chunk)
            else:
                for form, start, end in self._cut(chunk):
                    cut += types.setdefault(form, len(types)), start, end
            ends.append(len(cut))
        tables = np.array(ends) // 3, np.array(cut, np.int32).reshape(-1, 3)
        words = Words(list(types), *_tokens(found.indices.to_numpy(), starts, offsets, *tables))
        return words, Forest(*_as_sentences(_sentence_starts(*_shown(words)), words.offsets))


# What a form shows. Its spelling is in the lowest three bits.
_NO_WORD, _NUMBER, _SMALL, _MINOR, _INITIAL, _CAPITALISED, _CAPITALS, _MIXED = range(8)
_SPELLING, _ENDS, _CLOSES, _IS_STOP, _STARTS_SMALL = 7, 8, 16, 32, 64
_MINOR_WORDS = frozenset("a an and as at but by for from in into nor of on or the to vs with".split())  # in a title


def _spelling(form: str) -> int:
    if form.islower():
        return _MINOR if form in _MINOR_WORDS else _SMALL
    if form.isupper():
        return _INITIAL if len(form) == 1 else _CAPITALS
    if form != form.lower():
        return _CAPITALISED if form[1:].islower() else _MIXED
    return _SMALL if any(map(str.isalpha, form)) else _NUMBER if any(map(str.isalnum, form)) else _NO_WORD


@remembered
def _shown_by(form: str) -> int:
    shown = _spelling(form) + _STARTS_SMALL * form[:1].islower()
    if form.isalnum():
        return shown
    return (
        shown
        + _ENDS * bool(_SENTENCE_END.fullmatch(form))
        + _CLOSES * bool(_CLOSING.fullmatch(form))
        + _IS_STOP * (form == ".")
    )


def _shown(words: Words) -> tuple[Ints, Ints, Ints, Ints]:
    """What the kernels take."""
    spans = (each.astype(np.int64, copy=False) for each in (words.starts, words.ends, words.offsets))
    return words.each(_shown_by, np.int8), *spans  # type: ignore[return-value]


@njit(cache=True, nogil=True)
def _sentence_starts(shown: Ints, starts: Ints, ends: Ints, offsets: Ints) -> Mask:
    """After a closing mark, any quotes and brackets, and a space, with anything but a small letter."""
    is_start = np.zeros(len(shown), np.bool_)
    for text in range(len(offsets) - 1):
        first, has_ended = offsets[text], False
        for at in range(first, offsets[text + 1]):
            if at == first or (has_ended and starts[at] > ends[at - 1] and not shown[at] & _STARTS_SMALL):
                is_start[at], has_ended = True, False
            if not shown[at] & _CLOSES:
                follows_initial = at > first and shown[at] & _IS_STOP != 0 and shown[at - 1] & _SPELLING == _INITIAL
                has_ended = shown[at] & _ENDS != 0 and not follows_initial
    return is_start


@njit(cache=True, nogil=True)
def _as_sentences(is_start: Mask, offsets: Ints) -> tuple[Ints, Ints]:
    codes, bounds, size = np.full(len(is_start) + 2 * is_start.sum(), CLOSE, np.int32), np.zeros_like(offsets), 0
    for text in range(len(offsets) - 1):
        for at in range(offsets[text], offsets[text + 1]):
            if is_start[at]:
                size += at > offsets[text]
                codes[size] = OPEN
                size += 1
            codes[size] = at
            size += 1
        bounds[text + 1] = size = size + (offsets[text + 1] > offsets[text])
    return codes, bounds


def idle_capitals(words: Words, language: str) -> Mask:
    """Whose capitals say nothing: at the start of a sentence of several words, in a title, or in a text of capitals.

    In the first two, only a first letter is idle, so `US` keeps its capitals. Tokens with no space between them
    count as one word.
    """
    has_titles = language not in ("de", "lb")  # there every noun has a capital
    return _idle(*_shown(words), has_titles, not words.in_cells)


@njit(cache=True, nogil=True)
def _idle(shown: Ints, starts: Ints, ends: Ints, offsets: Ints, has_titles: bool, has_sentences: bool) -> Mask:
    is_start, idle, counts = _sentence_starts(shown, starts, ends, offsets), np.zeros(len(shown), np.bool_), np.zeros(8)
    for text in range(len(offsets) - 1):
        counts[:], opening, is_new, is_apart = 0, -1, True, True
        for at in range(offsets[text], offsets[text + 1]):
            is_new, spelling = is_new or is_start[at], shown[at] & _SPELLING
            is_apart = is_apart or is_start[at] or starts[at] > ends[at - 1]
            if is_apart and spelling != _NO_WORD:
                counts[_SMALL if is_new and spelling == _MINOR else spelling] += 1
                if has_sentences and not is_new and opening >= 0:
                    idle[opening] = True
                opening, is_new, is_apart = at if is_new else -1, False, False
        is_title = counts[_SMALL] == 0 and counts[_INITIAL:].sum() > 1 + (counts[_MINOR] > 0)
        in_capitals = is_title and counts[_MINOR] + counts[_CAPITALISED] + counts[_MIXED] == 0
        for at in range(offsets[text], offsets[text + 1]):
            idle[at] = in_capitals or ((idle[at] or (is_title and has_titles)) and shown[at] & _SPELLING < _CAPITALS)
    return idle

"""The tokeniser and sentence splitter that needs no model.

It moves every static score, so it is ours and frozen: any change to its output gets a new `NAME`.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import regex

from icds_core.base.arrays import Ints, Mask, distinct, offsets_of, places_in
from icds_core.syntax.spelling import UNSPACED_WORD, plain, plain_places
from icds_core.syntax.tokens import Sentence
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Words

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


class Tokeniser:
    """Splits at spaces and punctuation, hyphens included. Only English gets English clitics and abbreviations."""

    def __init__(self, language: str) -> None:
        self._token = regex.compile("|".join(rules_of(language)))
        self._token_or_gap = regex.compile(f"{self._token.pattern}|(?s:.)")

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        words, _ = self.read(texts)
        spans = list(zip(words.starts.tolist(), words.ends.tolist(), strict=True))
        parsed: list[list[Sentence]] = [[] for _ in texts]
        for first, stop in pairwise([*np.flatnonzero(_starts_sentence(words)), len(spans)]):
            parsed[words.texts[first]].append(Sentence(words.forms[first:stop], spans[first:stop]))
        return parsed

    def read(self, texts: Sequence[str]) -> tuple[Words, Forest]:
        """The words in plain spelling, with their spans in the texts as written, and each text as a list of sentences.

        No rule looks across a space, so each distinct chunk between spaces is cut once.
        """
        import pyarrow as pa
        from pyarrow import compute

        split = compute.split_pattern(pa.array(texts, pa.large_string()), " ")
        encoded, bounds = split.flatten().dictionary_encode(), split.offsets.to_numpy()
        chunks, lengths = encoded.indices.to_numpy(), compute.utf8_length(encoded.dictionary).to_numpy()
        # Most chunks are one word as they stand.
        is_word = compute.ascii_is_alnum(encoded.dictionary).to_numpy(zero_copy_only=False)
        forms, starts, ends, counts = self._cut(encoded.dictionary.filter(~is_word).to_pylist())
        types = pa.concat_arrays([encoded.dictionary.filter(is_word), pa.array(forms, pa.large_string())])
        types, whole = types.dictionary_encode(), int(is_word.sum())
        first, sizes = np.cumsum(is_word) - 1, np.ones(len(is_word), np.int64)
        first[~is_word], sizes[~is_word] = whole + offsets_of(counts)[:-1], counts
        tokens, places = places_in(first[chunks], (first + sizes)[chunks]), offsets_of(lengths[chunks] + 1)
        before = np.repeat(places[:-1] - np.repeat(places[bounds[:-1]], np.diff(bounds)), sizes[chunks])
        words = Words(
            types.dictionary.to_pylist(),
            types.indices.to_numpy().astype(np.int64)[tokens],
            before + np.concatenate([np.zeros(whole, np.int64), starts])[tokens],
            before + np.concatenate([lengths[is_word], ends])[tokens],
            offsets_of(sizes[chunks])[bounds],
        )
        return words, _as_sentences(words)

    def _cut(self, chunks: list[str]) -> tuple[list[str], Ints, Ints, Ints]:
        """All the tokens, where each starts and ends in its chunk, and how many each chunk has."""
        spelled = list(map(plain, chunks))
        pieces, numbers = distinct(self._token_or_gap.findall(" ".join(spelled)))
        kept = np.flatnonzero(
            np.array([len(each) > 1 or bool(self._token.match(each)) for each in pieces], bool)[numbers]
        )
        places = offsets_of(np.fromiter(map(len, pieces), np.int64)[numbers])
        bounds = offsets_of(np.fromiter(map(len, spelled), np.int64) + 1)
        firsts = np.searchsorted(places[kept], bounds)
        starts, ends = (places[kept + side] - np.repeat(bounds[:-1], np.diff(firsts)) for side in (0, 1))
        for at in (at for at, chunk in enumerate(chunks) if chunk != spelled[at]):
            written, its = np.fromiter(plain_places(chunks[at]), np.int64), slice(firsts[at], firsts[at + 1])
            starts[its], ends[its] = written[starts[its]], written[ends[its]]
        forms = np.array([plain(each) if len(each) == 1 else each for each in pieces], object)
        return forms[numbers[kept]].tolist(), starts, ends, np.diff(firsts)


def _starts_sentence(words: Words) -> Mask:
    """After a closing mark, any quotes and brackets, and a space, with anything but a small letter."""
    starts = np.zeros(len(words.numbers), bool)
    starts[words.offsets[:-1][np.diff(words.offsets) > 0]] = True
    ends = words.where(lambda form: not form.isalnum() and _SENTENCE_END.fullmatch(form) is not None)
    if not (ends[:-1] & ~starts[1:]).any():
        return starts
    closes = words.where(lambda form: not form.isalnum() and _CLOSING.fullmatch(form) is not None)
    is_initial = words.where(lambda form: len(form) == 1 and form.isupper())
    ends &= ~(words.where(".".__eq__) & np.roll(is_initial, 1) & ~starts)
    last = np.maximum.accumulate(np.where(closes & ~starts, 0, np.arange(len(ends))))[:-1]
    after = np.flatnonzero(ends[last] & ~starts[1:] & (words.starts[1:] > words.ends[:-1])) + 1
    after = after[np.array([not words.types[number][:1].islower() for number in words.numbers[after]], bool)]
    starts[after[np.unique(last[after - 1], return_index=True)[1]]] = True
    return starts


_NO_WORD, _NUMBER, _SMALL, _MINOR, _INITIAL, _CAPITALISED, _CAPITALS, _MIXED = _SPELLINGS = range(8)
_MINOR_WORDS = frozenset("a an and as at but by for from in into nor of on or the to vs with".split())  # in a title


def _spelling(form: str) -> int:
    if form.islower():
        return _MINOR if form in _MINOR_WORDS else _SMALL
    if form.isupper():
        return _INITIAL if len(form) == 1 else _CAPITALS
    if form != form.lower():
        return _CAPITALISED if form[1:].islower() else _MIXED
    return _SMALL if any(map(str.isalpha, form)) else _NUMBER if any(map(str.isalnum, form)) else _NO_WORD


def idle_capitals(words: Words, language: str) -> Mask:
    """Whose capitals say nothing: at the start of a sentence of several words, in a title, or in a text of capitals.

    In the first two, only a first letter is idle, so `US` keeps its capitals. Tokens with no space between them
    count as one word.
    """
    spellings = np.fromiter(map(_spelling, words.types), np.int8, len(words.types))[words.numbers]
    starts, places = _starts_sentence(words), np.flatnonzero(spellings)
    is_apart = starts.copy()
    is_apart[1:] |= words.starts[1:] > words.ends[:-1]
    leads = places[np.diff(np.cumsum(is_apart, dtype=np.int32)[places], prepend=0) > 0]
    opens = np.diff(np.cumsum(starts, dtype=np.int32)[leads], prepend=0) > 0
    kinds = np.where(opens & (spellings[leads] == _MINOR), _SMALL, spellings[leads])
    size = len(_SPELLINGS)
    counts = np.bincount(words.texts[leads] * size + kinds, minlength=(len(words.offsets) - 1) * size)
    _, _, small, minor, initial, capitalised, capitals, mixed = counts.reshape(-1, size).T
    is_title = (small == 0) & (initial + capitalised + capitals + mixed > 1 + (minor > 0))
    in_capitals = is_title & (minor + capitalised + mixed == 0)
    idle = (is_title & (language not in ("de", "lb")))[words.texts]  # there every noun has a capital
    if not words.in_cells:
        idle[leads[:-1][opens[:-1] & ~opens[1:]]] = True
    return (idle & (spellings < _CAPITALS)) | in_capitals[words.texts]


def _as_sentences(words: Words) -> Forest:
    starts, numbers = _starts_sentence(words), np.arange(len(words.numbers))
    before = offsets_of(starts)
    codes, places = np.full(len(numbers) + 2 * before[-1], CLOSE, np.int32), numbers + 2 * before[1:] - 1
    codes[places], codes[places[starts] - 1] = numbers, OPEN
    return Forest(codes, words.offsets + 2 * before[words.offsets])

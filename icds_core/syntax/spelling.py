"""Plain spelling, and finding a parser's words in the text as it was written."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

import regex

from icds_core.syntax.trees import CLOSE, OPEN, Span, Tree

MARKS = {
    **dict.fromkeys("‘’‛", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **dict.fromkeys("\u2010\u2011", "-"),
    "…": "...",
}
_JOINERS = "\u200b\u200c\u200d"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_JOINING = r"[[\p{L}\p{M}\p{Extended_Pictographic}]--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Inherited}]]"
_VARIANT = regex.compile(
    "|".join(
        [
            # A doubled single quote is a treebank's token, which the 2022 article's figures take as it stands.
            f"(?P<mark>(?<!‘)‘(?!‘)|(?<!’)’(?!’)|[[{''.join(MARKS)}]--[‘’]])",
            # Elsewhere these are accents and primes. The last is a letter in some languages, unless English follows.
            r"(?P<apostrophe>(?<=\p{Latin})(?:[`´′＇](?=\p{Latin})|ʼ(?=(?i:t|s|re|ve|ll|d|m|clock)\b)))",
            r"(?P<letters>[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a])",  # ligatures, and full width
            rf"[\p{{Default_Ignorable_Code_Point}}--[{_JOINERS}]]",
            # A zero-width space parts Thai words, and a joiner is part of Persian spelling.
            rf"(?<![{_UNSPACED}])\u200b|\u200b(?![{_UNSPACED}])",
            rf"(?<!{_JOINING})[\u200c\u200d](?!{_JOINING})",
        ]
    ),
    regex.VERSION1,
)
UNSPACED_WORD = regex.compile(rf"[{_UNSPACED}][{_UNSPACED}\p{{M}}ー]*")
_APOSTROPHE = re.compile("[`´′＇ʼʻʹ]")
DOTLESS_I = {"I": "ı", "İ": "i"}


def _plain_form(found: regex.Match[str]) -> str:
    if found["letters"]:
        return unicodedata.normalize("NFKC", found[0])
    return MARKS[found[0]] if found["mark"] else "'" if found["apostrophe"] else ""


def plain(text: str) -> str:
    """With straight quotes, plain hyphens and letters, and nothing that a reader cannot see."""
    return text if text.isascii() and "`" not in text else _VARIANT.sub(_plain_form, text)


def plain_places(text: str) -> Iterator[int]:
    """For each character of `plain(text)`, and then for its end, the place in `text`."""
    done = 0
    for found in _VARIANT.finditer(text):
        yield from range(done, found.start())
        yield from [found.start()] * len(_plain_form(found))
        done = found.end()
    yield from range(done, len(text) + 1)


def has_dotless_i(language: str | None) -> bool:
    """Whether `I` is the capital of `ı`. Other languages have Unicode's default lower case."""
    return (language or "").partition("-")[0] in ("tr", "tur", "az", "aze", "crh", "gag")


def fold_case(word: str, *, dotless_i: bool) -> str:
    """In plain spelling and lower case."""
    if word.isascii() and not dotless_i and "`" not in word:
        return word.lower()
    word = unicodedata.normalize("NFC", plain(word))
    return (word.translate(str.maketrans(DOTLESS_I)) if dotless_i else word).lower()


def fold_loosely(word: str, *, dotless_i: bool) -> str:
    """The same for words that differ only in case, or in the shape of an apostrophe."""
    word = fold_case(word, dotless_i=dotless_i)
    return word.replace("`", "'") if word.isascii() else _APOSTROPHE.sub("'", word.casefold())


TREEBANK_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
NOWHERE = (0, 0)
_Node: TypeAlias = "int | tuple[_Node, ...]"  # a word's number, or a list

# Treebanks rewrite quotes, dashes and dots, so both sides are compared in one spelling.
_SPELLING = str.maketrans(
    {'"': "''", **dict.fromkeys("`´ʼ′＇", "'"), "—": "--", "–": "--", **dict.fromkeys("\u200b\u200c\u200d", "")}
)


def skeleton(text: str) -> str:
    """A text or word without spaces and in plain punctuation: the same however it was cut into words."""
    for escape, bracket in TREEBANK_ESCAPES.items():
        text = text.replace(escape, bracket)
    return "".join(unicodedata.normalize("NFD", plain(text)).translate(_SPELLING).split())


def locate(words: Sequence[str], text: str) -> list[Span]:
    """The span of each word, given in text order; `NOWHERE` for one that is not in the text."""
    letters = [skeleton(character) for character in text]
    bare = "".join(letters)
    origin = [place for place, letter in enumerate(letters) for _ in letter]
    spans, cursor = [], 0
    for word in map(skeleton, words):
        # One character back, since "etc." at a sentence's end is written as "etc." and ".".
        places = (cursor, cursor - 1, bare.find(word, cursor, cursor + len(word) + 8))
        start = next((place for place in places if place >= 0 and bare.startswith(word, place)), None)
        if start is None or not word:
            spans.append(NOWHERE)
        else:
            cursor = start + len(word)
            spans.append((origin[start], origin[cursor - 1] + 1))
    return spans


def place_dependency_tree(
    words: list[str], codes: list[int], in_order: Sequence[Tree], *, head_first: bool
) -> tuple[Tree, bool]:
    """Gives spans to a dependency tree that lists its words by head, from trees that list them in text order.

    Also returns whether the places are certain. They are where the tree is projective or no word repeats.
    """
    forms = [skeleton(word) for word in words]
    for ordered in in_order:
        order = _projective_order(forms, codes, [skeleton(word) for word in ordered.words], head_first)
        if order is not None:
            return _in_text_order(words, codes, [ordered.spans[place] for place in order]), True
    occurrences: dict[str, list[Span]] = {}
    for ordered in reversed(in_order):
        in_tree: dict[str, list[Span]] = {}
        for word, span in zip(ordered.words, ordered.spans, strict=True):
            in_tree.setdefault(skeleton(word), []).append(span)
        occurrences |= in_tree
    certain = all(len(occurrences.get(form, ())) == 1 for form in forms)
    return _in_text_order(words, codes, _nearest_occurrences(forms, occurrences)), certain


def _in_text_order(words: list[str], codes: list[int], spans: list[Span]) -> Tree:
    order = sorted(range(len(words)), key=spans.__getitem__)
    number = {word: place for place, word in enumerate(order)}
    return Tree([words[word] for word in order], sorted(spans), [number.get(code, code) for code in codes])


def _nearest_occurrences(forms: list[str], occurrences: dict[str, list[Span]]) -> list[Span]:
    """Each repeated word takes the free occurrence nearest to its neighbours in the tree that do not repeat."""
    unique = {word: occurrences[form][0] for word, form in enumerate(forms) if len(occurrences.get(form, ())) == 1}
    spans = []
    for word, form in enumerate(forms):
        near = [unique[other][0] for other in sorted(unique, key=lambda other: abs(other - word))[:2]]
        free = [span for span in occurrences.get(form, ()) if span not in spans] or [NOWHERE]
        spans.append(unique.get(word) or min(free, key=lambda span: sum(abs(span[0] - start) for start in near)))
    return spans


def _projective_order(forms: list[str], codes: list[int], text: list[str], head_first: bool) -> list[int] | None:
    """Each word's place in `text`, if heads can be put among their dependents so that the tree reads as it."""
    if len(forms) != len(text):
        return None
    lists: list[list[_Node]] = [[]]
    for code in codes:
        if code == OPEN:
            lists.append([])
        else:
            node = tuple(lists.pop()) if code == CLOSE else code
            lists[-1].append(node)

    @cache
    def fit(node: _Node, start: int) -> list[int] | None:
        """Its words in the order in which the text has them from `start` on."""
        if isinstance(node, int):
            return [node] if text[start] == forms[node] else None
        head, rest = (node[:1], node[1:]) if head_first else (node[-1:], node[:-1])
        for slot in range(len(rest) + 1):
            order: list[int] = []
            for child in (*rest[:slot], *head, *rest[slot:]):
                if (found := fit(child, start + len(order))) is None:
                    break
                order += found
            else:
                return order
        return None

    order = fit(tuple(lists[0]), 0)
    return None if order is None else sorted(range(len(order)), key=order.__getitem__)

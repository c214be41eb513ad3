"""From WordNet's antonyms to the words that are the negative one of their pair.

That is the one with a negative affix, or else the rarer. Which of two it is matters little, if it is always the same.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from icds_core.base.errors import IcdsError

_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "a", "an", "anti", "mis", "de")
_ANTONYM, _SIMILAR, _SATELLITE = "!", "&", "s"


@dataclass(frozen=True)
class Antonyms:
    affixed: list[str]
    adjectives: list[str]  # by their commonest sense, with the near-synonyms of each
    verbs: list[str]


@dataclass(frozen=True)
class _Synset:
    words: list[str]
    antonyms: list[tuple[int, str, int]]  # a word's place, the other synset, and its antonym's place there
    head: str | None  # of a satellite adjective's cluster


def _lines(file: Path) -> list[str]:
    if not file.is_file():
        raise IcdsError(f"{file.parent} is not a WordNet database: it has no {file.name}.")
    return [line for line in file.read_text("utf-8").splitlines() if line[:1].strip()]


def _synsets(file: Path) -> dict[str, _Synset]:
    """Those that have an antonym, or are similar to another."""
    found = {}
    for line in (line for line in _lines(file) if f" {_ANTONYM} " in line or f" {_SIMILAR} " in line):
        offset, _, kind, count, *rest = line.partition("|")[0].split()
        words, (links, *rest) = rest[: 2 * int(count, 16) : 2], rest[2 * int(count, 16) :]
        pointers = [rest[at : at + 4] for at in range(0, 4 * int(links), 4)]
        found[offset] = _Synset(
            [word.partition("(")[0].lower() for word in words],
            [(int(ends[:2], 16) - 1, to, int(ends[2:], 16) - 1) for sign, to, _, ends in pointers if sign == _ANTONYM],
            next((to for sign, to, _, _ in pointers if sign == _SIMILAR and kind == _SATELLITE), None),
        )
    return found


def _has_affix(word: str, other: str) -> bool:
    is_prefixed = any(word in (prefix + other, f"{prefix}-{other}") for prefix in _PREFIXES)
    return is_prefixed or (word.endswith("less") and len(word) > 5 and other.startswith(word[:-5]))


def _is_negative(synset: _Synset, synsets: dict[str, _Synset]) -> bool:
    from wordfreq import word_frequency

    synset = synsets[synset.head] if synset.head else synset
    if not synset.antonyms or synset.antonyms[0][1] not in synsets:
        return False
    word, other = synset.words[0], synsets[synset.antonyms[0][1]].words[0]
    if _has_affix(word, other) or _has_affix(other, word):
        return _has_affix(word, other)
    return (word_frequency(word, "en"), word) < (word_frequency(other, "en"), other)


@cache
def read_antonyms(wordnet: Path) -> Antonyms:
    affixed, negative = set(), {}
    for part in ("noun", "verb", "adj", "adv"):
        synsets = _synsets(wordnet / f"data.{part}")
        for synset in synsets.values():
            pairs = ((synset.words[at], synsets[to].words[place]) for at, to, place in synset.antonyms if to in synsets)
            affixed |= {word for word, other in pairs if _has_affix(word, other)}
        if part in ("verb", "adj"):
            offsets = {offset for offset, synset in synsets.items() if _is_negative(synset, synsets)}
            index = map(str.split, _lines(wordnet / f"index.{part}"))
            negative[part] = [fields[0] for fields in index if fields[-int(fields[2])] in offsets]
    return Antonyms(sorted(affixed), negative["adj"], negative["verb"])

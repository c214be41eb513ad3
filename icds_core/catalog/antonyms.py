"""From WordNet's antonyms to the words that are the negative one of their pair."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from icds_core.base.errors import IcdsError

_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "a", "an", "anti", "mis", "de")
_COMMON_VERB = 4.8  # a Zipf frequency
_ANTONYM, _SIMILAR, _SATELLITE = "!", "&", "s"


@dataclass(frozen=True)
class Antonyms:
    affixed: list[str]
    adjectives: list[str]  # by their commonest sense, and with their near-synonyms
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


def _is_negative_adjective(offset: str, synsets: dict[str, _Synset]) -> bool:
    """Of two opposite clusters, WordNet lists the positive first: good and bad, large and small."""
    offset = synsets[offset].head or offset
    if not synsets[offset].antonyms:
        return False
    other = synsets[offset].antonyms[0][1]
    word, antonym = synsets[offset].words[0], synsets[other].words[0]
    return _has_affix(word, antonym) or (offset > other and not _has_affix(antonym, word))


def _negative_verbs(senses: dict[str, str], synsets: dict[str, _Synset]) -> list[str]:
    """The rarer of two, unless it is so common that it has many other senses, as "come" and "stop" have."""
    from wordfreq import zipf_frequency

    antonyms = {
        word: synsets[to].words[place]
        for word, offset in senses.items()
        for at, to, place in synsets[offset].antonyms
        if synsets[offset].words[at] == word and to in synsets
    }
    rarer = {
        word
        for word, other in antonyms.items()
        if zipf_frequency(word, "en") < min(zipf_frequency(other, "en"), _COMMON_VERB) and not _has_affix(other, word)
    }
    return sorted(word for word in rarer if antonyms[word] not in rarer)


@cache
def read_antonyms(wordnet: Path) -> Antonyms:
    synsets = {part: _synsets(wordnet / f"data.{part}") for part in ("noun", "verb", "adj", "adv")}
    affixed = {
        synset.words[at]
        for of_part in synsets.values()
        for synset in of_part.values()
        for at, to, place in synset.antonyms
        if to in of_part and _has_affix(synset.words[at], of_part[to].words[place])
    }

    def commonest_senses(part: str) -> dict[str, str]:
        index = map(str.split, _lines(wordnet / f"index.{part}"))
        return {fields[0]: offset for fields in index if (offset := fields[-int(fields[2])]) in synsets[part]}

    adjectives = [word for word, at in commonest_senses("adj").items() if _is_negative_adjective(at, synsets["adj"])]
    return Antonyms(sorted(affixed), adjectives, _negative_verbs(commonest_senses("verb"), synsets["verb"]))

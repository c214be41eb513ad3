"""Lists of words: stop words, frequencies and antonyms."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.files import read_lines
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Resource

DEFAULT_STOPWORDS = "stopwords-iso"
WORDFREQ = "wordfreq"
_WORDS_TO_TELL = 20  # distinct ones, of a language


def read_wordlist(resource: Resource, catalog: Catalog, language: str) -> frozenset[str]:
    """The words of a list, which must not be known to be of another language."""
    entry = catalog.entry_of(resource.name)
    if entry and entry.language not in (None, language, language.partition("-")[0]):
        raise IcdsError(f"The word list '{resource.name}' is for the language {entry.language}, not {language}.")
    if entry and entry.format == "by-language":
        words = json.loads(resource.path.read_text("utf-8")).get(language.partition("-")[0])
        if words is None:
            raise IcdsError(f"'{resource.name}' has no list for the language {language}. Name a file of your own.")
    elif entry and entry.format == "wordfreq":
        import wordfreq

        words = [word for band in wordfreq.read_cBpack(str(resource.path)) for word in band]
    else:
        words = [line.strip() for line in read_lines(resource.path)]
        if 2 * sum(bool(re.search(r"\w\W*[,;\s]\W*\w", word)) for word in words) > sum(map(bool, words)):
            raise IcdsError(f"The word list {resource.path} must have one word on each line.")
    if not any(words):
        raise IcdsError(f"The word list {resource.path} is empty.")
    return frozenset(unicodedata.normalize("NFC", word) for word in words if word)


def unquote_word(line: str) -> str:
    """The word on a line of a list that a spreadsheet wrote, or that was copied from a program: `"the",` is `the`."""
    if line.isalnum():
        return line
    found = re.fullmatch(r"""\[?(?:"(.+)"|'(.+)'|“(.+)”|‘(.+)’)[\s,;\]]*|(.*\w)[\s,;]*""", line)
    return next(filter(None, found.groups())).replace('""', '"') if found else line


def wordfreq_code(language: str, advice: str) -> str:
    """`advice` says what to do for a language that wordfreq lacks."""
    import wordfreq

    code = language.partition("-")[0]
    if code not in wordfreq.available_languages():  # wordfreq itself would fall back on the nearest language
        raise UnavailableError(f"wordfreq has no frequencies for the language {language}. {advice}")
    return code


def first_words(texts: Iterable[str]) -> set[str]:
    """The distinct ones among the first two thousand, in lower case. They tell a language."""
    return set(islice((found[0] for text in texts for found in re.finditer(r"[^\W\d_]+", text.lower())), 2_000))


def common_among(words: set[str], language: str) -> int:
    """How many of them are common in the language."""
    import wordfreq

    return len(words & wordfreq.get_frequency_dict(language, "small").keys())


def reads_as(words: set[str], language: str) -> bool:
    return 2 * common_among(words, language) >= len(words)


def other_language(texts: Iterable[str]) -> str | None:
    """The language whose common words cover most of the first words, if those of English do not."""
    import wordfreq

    if len(words := first_words(texts)) < _WORDS_TO_TELL or reads_as(words, "en"):
        return None
    language = max(sorted(wordfreq.available_languages("small")), key=partial(common_among, words))
    return language if reads_as(words, language) else None


_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "a", "an", "anti", "mis", "de")
_COMMON_VERB = 4.8  # a Zipf frequency
_ANTONYM, _SIMILAR, _SATELLITE = "!", "&", "s"


@dataclass(frozen=True)
class Antonyms:
    affixed: list[str]
    adjectives: list[str]  # by their commonest sense, and with their near-synonyms
    verbs: list[str]


@dataclass(frozen=True)
class Synset:
    words: list[str]
    kind: int  # the number of its lexicographer's file, such as 18 for people
    is_name: bool
    antonyms: list[tuple[int, str, int]]  # a word's place, the other synset, and its antonym's place there
    head: str | None  # of a satellite adjective's cluster


def wordnet_lines(file: Path, *, licence: bool = False) -> list[str]:
    """Those that hold its data, or else its `licence`."""
    if not file.is_file():
        raise IcdsError(f"{file.parent} is not a WordNet database: it has no {file.name}.")
    return [line for line in file.read_text("utf-8").split("\n") if line.strip() and line.startswith(" ") == licence]


def first_synsets(wordnet: Path, part: str) -> dict[str, str]:
    """An index line ends in its word's synsets, by frequency of use; its third field counts them."""
    return {fields[0]: fields[-int(fields[2])] for fields in map(str.split, wordnet_lines(wordnet / f"index.{part}"))}


def read_synsets(file: Path, *, every: bool = False) -> dict[str, Synset]:
    """Or else those that have an antonym, or are similar to another."""
    found = {}
    for line in (line for line in wordnet_lines(file) if every or f" {_ANTONYM} " in line or f" {_SIMILAR} " in line):
        offset, number, kind, count, *rest = line.partition("|")[0].split()
        words, (links, *rest) = rest[: 2 * int(count, 16) : 2], rest[2 * int(count, 16) :]
        pointers = [rest[at : at + 4] for at in range(0, 4 * int(links), 4)]
        found[offset] = Synset(
            [word.partition("(")[0].lower() for word in words],
            int(number),
            words[0][0].isupper(),
            [(int(ends[:2], 16) - 1, to, int(ends[2:], 16) - 1) for sign, to, _, ends in pointers if sign == _ANTONYM],
            next((to for sign, to, _, _ in pointers if sign == _SIMILAR and kind == _SATELLITE), None),
        )
    return found


def _has_affix(word: str, other: str) -> bool:
    is_prefixed = any(word in (prefix + other, f"{prefix}-{other}") for prefix in _PREFIXES)
    return is_prefixed or (word.endswith("less") and len(word) > 5 and other.startswith(word[:-5]))


def _is_negative_adjective(offset: str, synsets: dict[str, Synset]) -> bool:
    """Of two opposite clusters, WordNet lists the positive first: good and bad, large and small."""
    offset = synsets[offset].head or offset
    if not synsets[offset].antonyms:
        return False
    other = synsets[offset].antonyms[0][1]
    word, antonym = synsets[offset].words[0], synsets[other].words[0]
    return _has_affix(word, antonym) or (offset > other and not _has_affix(antonym, word))


def _negative_verbs(senses: dict[str, str], synsets: dict[str, Synset]) -> list[str]:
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
    synsets = {part: read_synsets(wordnet / f"data.{part}") for part in ("noun", "verb", "adj", "adv")}
    affixed = {
        synset.words[at]
        for of_part in synsets.values()
        for synset in of_part.values()
        for at, to, place in synset.antonyms
        if to in of_part and _has_affix(synset.words[at], of_part[to].words[place])
    }

    def commonest_senses(part: str) -> dict[str, str]:
        return {word: offset for word, offset in first_synsets(wordnet, part).items() if offset in synsets[part]}

    adjectives = [word for word, at in commonest_senses("adj").items() if _is_negative_adjective(at, synsets["adj"])]
    return Antonyms(sorted(affixed), adjectives, _negative_verbs(commonest_senses("verb"), synsets["verb"]))

"""Stop lists and vocabularies."""

import json
import re
import unicodedata
from pathlib import Path

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Resource
from icds_core.io.textfiles import read_lines

DEFAULT_STOPWORDS = "stopwords-iso"
WORDFREQ = "wordfreq"


def read_wordlist(resource: Resource, catalog: Catalog, language: str) -> frozenset[str]:
    """The words of a list, which must not be known to be of another language."""
    entry = catalog.listed[resource.name].entry if resource.name in catalog.listed else None
    if entry and entry.language not in (None, language, language.partition("-")[0]):
        raise IcdsError(f"The word list '{resource.name}' is for the language {entry.language}, not {language}.")
    if entry and entry.format == "by-language":
        words = json.loads(resource.path.read_text("utf-8")).get(language.partition("-")[0])
        if words is None:
            raise IcdsError(f"'{resource.name}' has no list for the language {language}. Name a file of your own.")
    elif entry and entry.format == "wordfreq":
        words = _wordfreq_words(resource.path)
    else:
        words = [line.strip() for line in read_lines(resource.path)]
        if 2 * sum(bool(re.search(r"\w\W*[,;\s]\W*\w", word)) for word in words) > sum(map(bool, words)):
            raise IcdsError(f"The word list {resource.path} must have one word on each line.")
    if not any(words):
        raise IcdsError(f"The word list {resource.path} is empty.")
    return frozenset(unicodedata.normalize("NFC", word) for word in words if word)


def unquoted(line: str) -> str:
    """The word on a line of a list that a spreadsheet wrote, or that was copied from a program: `"the",` is `the`."""
    if line.isalnum():
        return line
    found = re.fullmatch(r"""\[?(?:"(.+)"|'(.+)'|“(.+)”|‘(.+)’)[\s,;\]]*|(.*\w)[\s,;]*""", line)
    return next(filter(None, found.groups())).replace('""', '"') if found else line


def _wordfreq_words(path: Path) -> list[str]:
    import wordfreq

    return [word for band in wordfreq.read_cBpack(str(path)) for word in band]


def wordfreq_code(language: str, advice: str) -> str:
    """`advice` says what to do for a language that wordfreq lacks."""
    import wordfreq

    code = language.partition("-")[0]
    if code not in wordfreq.available_languages():  # wordfreq itself would fall back on the nearest language
        raise UnavailableError(f"wordfreq has no frequencies for the language {language}. {advice}")
    return code

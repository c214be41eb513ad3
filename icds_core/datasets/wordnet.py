"""First definitions and lemmas from WordNet 3.0's database files.

NLTK's reader needs byte offsets that hold and files that some copies lack, and its lemmatiser has changed
between releases. This one gives the same datasets from every copy.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from icds_core.base.errors import IcdsError

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
TAGS = {"n": "noun", "v": "verb", "j": "adj", "a": "adj", "r": "adv"}

# WordNet's rules of detachment, as suffix:ending.
_DETACHMENTS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_RULES = {pos: [rule.split(":") for rule in rules.split()] for pos, rules in _DETACHMENTS.items()}
_SUFFIXES = {pos: tuple(suffix for suffix, _ in rules) for pos, rules in _RULES.items()}


class WordNet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not any("WordNet 3.0" in line for line in self._lines("index.noun", licence=True)):
            raise IcdsError(f"{folder} does not hold version 3.0 of WordNet.")
        self._first_synset: dict[str, dict[str, str]] = {}
        self._glosses: dict[str, dict[str, str]] = {}
        self._irregular: dict[str, dict[str, list[str]]] = {}
        for pos in PARTS_OF_SPEECH:
            # An index line ends in its synsets, by frequency of use; its third field counts them.
            index = (line.split() for line in self._lines(f"index.{pos}"))
            self._first_synset[pos] = {fields[0]: fields[-int(fields[2])] for fields in index}
            self._glosses[pos] = {line[:8]: line.partition("|")[2] for line in self._lines(f"data.{pos}")}
            self._irregular[pos] = {form: bases for form, *bases in map(str.split, self._lines(f"{pos}.exc"))}

    def _lines(self, name: str, *, licence: bool = False) -> Iterator[str]:
        if not (self._folder / name).is_file():
            raise IcdsError(f"{self._folder} is not a WordNet database: it has no {name}.")
        with (self._folder / name).open(encoding="utf-8") as stream:
            yield from (line for line in stream if line.strip() and line.startswith(" ") == licence)

    def _base_forms(self, word: str, pos: str) -> list[str]:
        regular = [word.removesuffix(suffix) + ending for suffix, ending in _RULES[pos] if word.endswith(suffix)]
        forms = [word, *self._irregular[pos].get(word, regular)]
        return [form for form in forms if form in self._first_synset[pos]]

    def defined(self, words: set[str]) -> set[str]:
        """Those that have a `definition`, of some words in lower case. This goes by each rule, and not by each word."""
        found: set[str] = set()
        for pos, known in self._first_synset.items():
            irregular = self._irregular[pos]
            found |= known.keys() | {form for form, bases in irregular.items() if any(each in known for each in bases)}
            for suffix, ending in _RULES[pos]:
                found |= {
                    each.removesuffix(ending) + suffix for each in known if each.endswith(ending)
                } - irregular.keys()
        return words & found

    def lemma(self, word: str) -> str:
        """The word lemmatised as a noun, a verb, an adverb and an adjective in turn."""
        for pos in ("noun", "verb", "adv", "adj"):
            if word.endswith(_SUFFIXES[pos]) or word in self._irregular[pos]:  # or else it can only stay
                word = min(self._base_forms(word, pos), key=len, default=word)
        return word

    def definition(self, word: str, pos: str | None = None) -> str | None:
        """The first synset's gloss without examples, cut at the first semicolon, with a final full stop."""
        word = word.lower().replace(" ", "_")
        for part in [pos] if pos else PARTS_OF_SPEECH:
            for form in self._base_forms(word, part):
                gloss = re.sub(r'"[^"]*"', "", self._glosses[part][self._first_synset[part][form]])
                return gloss.strip().lstrip("; ").partition(";")[0].rstrip(" :,").removesuffix(".") + "."
        return None

"""What the edits know of English words: WordNet's synonyms and antonyms, and inflection."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from icds_core.catalog.wordlists import first_synsets, read_synsets, wordnet_lines
from icds_core.syntax.edits import Word

PERSON, TIME, RELATIONAL = 18, 28, 1  # WordNet's files of people, of times, and of adjectives such as "naval"
THINGS = (5, 6, 13, 17, PERSON, 20)  # its animals, artifacts, foods, natural objects, people and plants
_PARTS = {"NOUN": "noun", "VERB": "verb", "ADJ": "adj", "ADV": "adv"}
_USUAL, _COMMON, _VAGUE = 2.8, 3.5, 5.1  # Zipf frequencies. The commonest words have too many senses for a synonym


def inflected(word: Word, lemma: str | None = None, inflection: str | None = None) -> Word:
    """The word as another lemma, or in another form."""
    lemma, inflection = lemma or word.lemma, word.inflection if inflection is None else inflection
    return replace(word, form=_form(lemma, inflection), lemma=lemma, inflection=inflection)


@cache
def _form(lemma: str, inflection: str) -> str:
    from lemminflect import getInflection

    if (lemma, inflection) == ("be", "VBP"):
        return "are"
    forms = getInflection(lemma, inflection, inflect_oov=inflection != "JJR") if inflection else ()
    return str(next(iter(forms), f"more {lemma}" if inflection == "JJR" else lemma))


def example_sentences(wordnet: Path) -> list[str]:
    """Those in the glosses, with a capital and a full stop as a parser expects."""
    lines = (line for part in _PARTS.values() for line in wordnet_lines(wordnet / f"data.{part}"))
    found = (each.strip() for line in lines for each in re.findall(r'"([^"]*\w[^"]*)"', line))
    return [each[0].upper() + each[1:] + "." * each[-1].isalnum() for each in found]


class Lexicon:
    """Each word is taken in its commonest sense."""

    def __init__(self, wordnet: Path) -> None:
        from wordfreq import zipf_frequency

        self._kinds: dict[tuple[str, str], int] = {}
        self._synonyms, self._antonyms = (defaultdict[tuple[str, str], list[str]](list) for _ in range(2))
        self._of_kind = defaultdict[int, list[str]](list)
        for tag, part in _PARTS.items():
            synsets, senses = read_synsets(wordnet / f"data.{part}", every=True), first_synsets(wordnet, part)
            frequency = {word: zipf_frequency(word, "en") for word in senses if word.isalpha() and len(word) > 2}
            for word, usage in frequency.items():
                own = synsets[senses[word]]
                self._kinds[word, tag], cluster = own.kind, synsets[own.head or senses[word]]
                if usage >= _COMMON and own.words[0] == word and not own.is_name:
                    self._of_kind[own.kind].append(word)
                alike = (each for each in own.words if each != word and senses.get(each) == senses[word])
                self._synonyms[word, tag] = [w for w in alike if _USUAL <= frequency.get(w, 0) < _VAGUE > usage]
                links = (link for link in cluster.antonyms if own.head or own.words[link[0]] == word)
                opposed = (synsets[to].words[place] for _, to, place in links if to in synsets)
                self._antonyms[word, tag] = [each for each in opposed if frequency.get(each, 0) >= _USUAL - 1]

    def kind(self, word: Word) -> int | None:
        return self._kinds.get((word.lemma, word.tag))

    def synonyms(self, word: Word) -> list[str]:
        return self._synonyms.get((word.lemma, word.tag), [])

    def antonyms(self, word: Word) -> list[str]:
        return self._antonyms.get((word.lemma, word.tag), [])

    def of_kind(self, kind: int | None) -> list[str]:
        """Some common words."""
        return self._of_kind.get(-1 if kind is None else kind, [])

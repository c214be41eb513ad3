"""A quicker way to the matches of spaCy's attribute ruler, which otherwise takes a quarter of a parse.

Most of its rules compare one token's attributes with fixed values. So two tokens have the same matches if they differ
only in values that no such rule names.
"""

from typing import Any

import numpy as np

_ATTRIBUTES = ("ORTH", "LOWER", "TAG", "POS", "DEP", "LEMMA", "IS_SPACE")

Match = tuple[int, int, int, int]  # the rule's number, its key, start, end


class RememberedMatches:
    def __init__(self, ruler: Any) -> None:
        from spacy.matcher import Matcher

        self._strings, self._seen = ruler.vocab.strings, dict[bytes, list[int]]()
        self._simple, self._others, named = Matcher(ruler.vocab), Matcher(ruler.vocab), {1}
        for number, rule in enumerate(ruler.patterns):
            for pattern in rule["patterns"]:
                values = _fixed_values(pattern)
                (self._simple if values else self._others).add(self._strings.add(str(number)), [pattern])
                named |= {self._strings.add(value) if isinstance(value, str) else int(value) for value in values}
        self._named = np.array(sorted(named), np.uint64)

    def __call__(self, document: Any) -> list[Match]:
        found = set(self._others(document, allow_missing=True) if len(self._others) else ())
        values = document.to_array(list(_ATTRIBUTES))
        is_named = self._named[np.searchsorted(self._named, values) % len(self._named)] == values
        for place, row in enumerate(np.where(is_named | (values == 0), values, ~np.uint64(0))):
            if (keys := self._seen.get(token := row.tobytes())) is None:
                matches = self._simple(document[place : place + 1], allow_missing=True) if len(self._simple) else ()
                keys = self._seen[token] = [key for key, _, _ in matches]
            found.update((key, place, place + 1) for key in keys)
        return sorted((int(self._strings[key]), key, start, end) for key, start, end in found)


def _fixed_values(pattern: list[dict[str, Any]]) -> list[Any]:
    """All that a pattern compares with; none, if it does anything else."""
    if len(pattern) != 1 or not set(pattern[0]) <= set(_ATTRIBUTES):
        return []
    values = []
    for test in pattern[0].values():
        if not isinstance(test, dict):
            values.append(test)
        elif set(test) <= {"IN", "NOT_IN"}:
            values += [value for listed in test.values() for value in listed]
        else:
            return []
    return values

"""What can be seen to be amiss in a table of vectors, before it is used."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from icds_core.base.arrays import Floats

WORD = "{word}"  # in a pattern of keys
_PREFIXED = re.compile(r"((?:/[\w-]+)+/|[A-Za-z-]{2,8}[:/])[^\W\d].*")
_TAGGED = re.compile(r".+([_|/#-])(?:[A-Z]{1,6}|[nvjar])")
_COMMONEST = 200  # tables list the commonest words first
_ALIKE = 0.98


def keys_note(words: Sequence[str]) -> str | None:
    """Where most keys are a word with a prefix or a tag."""
    sample = words[:: -(-len(words) // 2_000)]
    patterns = {word: found[1] + WORD for word in sample if (found := _PREFIXED.fullmatch(word))}
    patterns |= {word: f"{WORD}{found[1]}*" for word in sample if (found := _TAGGED.fullmatch(word))}
    if 2 * len(patterns) <= len(sample):
        return None
    counts = Counter(patterns.values())
    pattern = max(counts, key=lambda each: ("en" in re.split(r"\W", each), counts[each]))
    key = next(word for word, fitting in patterns.items() if fitting == pattern)
    return f'its keys look like {key!r}, and match no plain word. Give their pattern, as in `key_pattern: "{pattern}"`'


def alike_note(vectors: Floats) -> str | None:
    """Where the commonest words all point one way, as after training on too little text."""
    rows = vectors[:_COMMONEST].astype(np.float64)
    rows = rows[rows.any(axis=1)]
    if len(rows) < 3 or rows.shape[1] < 2:
        return None
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    if (median := float(np.median((rows @ rows.T)[np.triu_indices(len(rows), 1)]))) < _ALIKE:
        return None
    return (
        f"its words nearly all point the same way (the median cosine among the first {len(rows)} is {median:.4f}), "
        "as after training on too small a corpus, so its similarities mean little"
    )

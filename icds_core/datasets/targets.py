"""A text's target word, which stands in <strong> tags."""

import re

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints
from icds_core.base.errors import counted, excerpt

_OPEN, _CLOSE = "<strong>", "</strong>"
MARKED = re.compile(f"{_OPEN}(.+?){_CLOSE}")


def marked(word: str) -> str:
    return _OPEN + word + _CLOSE


def targets_of(texts: pl.Series) -> Ints | None:
    """Each target's span in its text without the tags; None unless every text has just one."""
    if not all((texts.str.count_matches(tag, literal=True) == 1).all() for tag in (_OPEN, _CLOSE)):
        return None
    spans = np.array([(text.index(_OPEN), text.index(_CLOSE) - len(_OPEN)) for text in texts], np.int64)
    return spans if (spans[:, 0] < spans[:, 1]).all() else None


def without_marks(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(f"{_OPEN}|{_CLOSE}", "")


def marks_note(texts: pl.Series) -> str | None:
    """Tags that mark no targets may be a text's own HTML, and so they stay in it."""
    if not (tagged := int(texts.str.contains_any([_OPEN, _CLOSE]).sum())) or targets_of(texts) is not None:
        return None
    odd = next(text for text in texts if targets_of(pl.Series([text])) is None)
    return f"the {_OPEN} tags in {counted(tagged, 'text')} stay there, as {excerpt(odd)} marks no single target"

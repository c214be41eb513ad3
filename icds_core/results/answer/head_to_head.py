"""What the report shows of any two systems. It is worked out beforehand, so that the page holds no statistics."""

import base64
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.differences import Verdict
from icds_core.stats.metrics.base import ranks

MOST_SYSTEMS = 120
PAIRS_SHOWN = 5
_MOST_CHARACTERS = 300  # of a text


def head_to_head(
    predictions: Mapping[str, Floats], scores: Sequence[float], verdicts: Sequence[Verdict], items: pl.DataFrame
) -> dict[str, Any]:
    """Each array has an entry for each two of the systems, in the order of `itertools.combinations`."""
    if len(predictions) < 2:
        return {}
    ranked = np.stack([ranks(each).astype(np.float32) for each in predictions.values()])
    apart = _furthest_apart(ranked, min(PAIRS_SHOWN, items.height))
    used, places = np.unique(apart, return_inverse=True)
    sides = [(ranked[each[:, None], apart] - 0.5) / items.height for each in np.triu_indices(len(ranked), 1)]
    texts = pl.col("text_a", "text_b")
    cut = (
        pl.when(texts.str.len_chars() > _MOST_CHARACTERS).then(texts.str.head(_MOST_CHARACTERS) + "…").otherwise(texts)
    )
    return {
        "ids": list(predictions),
        "tests": _packed(
            [
                (a - b, each.low, each.high, each.p)
                for (a, b), each in zip(combinations(scores, 2), verdicts, strict=True)
            ],
            "<f4",
        ),
        "pairs_shown": apart.shape[1],
        "apart": _packed(places, "<u2"),
        "ranks": _packed(np.rint(100 * np.stack(sides, -1)), "u1"),
        "gold": [items["gold"].min(), items["gold"].max()],
        "items": items[used].select("item_id", cut, "gold").rows(),
    }


def _packed(values: Any, dtype: str) -> str:
    return base64.b64encode(np.array(values, float).astype(dtype).tobytes()).decode()


@njit(cache=True, nogil=True)
def _furthest_apart(ranked: Floats, count: int) -> Ints:
    """For each two rows, the places where they differ most. Of equals, the first."""
    found = np.zeros((len(ranked) * (len(ranked) - 1) // 2, count), np.int64)
    gaps, couple = np.empty(count, np.float32), 0
    for one in range(len(ranked)):
        for other in range(one + 1, len(ranked)):
            gaps[:] = -1
            for item in range(ranked.shape[1]):
                gap = abs(ranked[one, item] - ranked[other, item])
                if gap > gaps[count - 1]:
                    at = count - 1
                    while at > 0 and gap > gaps[at - 1]:
                        gaps[at], found[couple, at] = gaps[at - 1], found[couple, at - 1]
                        at -= 1
                    gaps[at], found[couple, at] = gap, item
            couple += 1
    return found

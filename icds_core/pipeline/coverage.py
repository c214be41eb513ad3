"""What is counted for each text as it is composed."""

from typing import Any

import numpy as np

from icds_core.base.arrays import Ints

# What is counted for each text. With no parser, a token is a transformer's piece. An `unlisted` word has no frequency.
# Of its `merges`, those are `bounded` that fall inside the bound of Theorem 1. A word of a table that the tokeniser
# left in pieces is `cut`, and a token that is `stopped` is in the stop list.
COVERAGE = (
    "tokens",
    "unknown",
    "filtered",
    "truncated",
    "empty",
    "backed_off",
    "zero",
    "unlisted",
    "merges",
    "bounded",
    "stopped",
    "cut",
    "lost_by_case",
    "changed_by_case",
)
Counts = dict[str, Any]  # some of COVERAGE


def coverage_table(counts: Counts, texts: int) -> Ints:
    table = np.zeros((texts, len(COVERAGE)), np.int32)
    for name, values in counts.items():
        table[:, COVERAGE.index(name)] = values
    return table

"""The words that the tables and the captions use for scores and their intervals."""

from collections.abc import Iterable
from typing import Literal

PairedTest = Literal["bootstrap", "williams", "both"]  # under `both` the bootstrap decides, and Williams's t is shown

ALPHA = 0.05  # a difference is clear where its corrected p is lower
ON_RATINGS = "_on_ratings"  # ends the name of a metric over the single ratings
FISHER_MEAN = "_fisher_mean"  # ends the name of a metric's mean over a dataset's subsets
AGREEMENT = "rater_agreement"
IN_BOUND = "merges_in_bound"  # no score, but a fact about the composition
INTERVAL_NOTE = "interval: "  # starts the last part of a score's note, which gives the method and the unit
BOOTSTRAP = "bootstrap"  # a `ci_method`
# Each `ci_flag`, in words.
INTERVAL_FLAGS = {
    "too_few": "too few independent rows to resample, so there is no interval",
    "whole_range": "too few independent rows to resample, so the interval is the whole range",
    "no_spread": "every resample gives this value, so the interval understates the doubt",
}


def uncorrected_note(tests: Iterable[tuple[str, float | None, float | None, float | None]]) -> list[str]:
    """On the intervals that leave out zero, though their p does not survive Holm's correction.

    Each test comes as its name, the ends of its interval, and its corrected p.
    """
    names = [name for name, low, high, p in tests if (p or 0) >= ALPHA and (low or 0) * (high or 0) > 0]
    said = "An interval is of one test alone, so it can leave out zero where the p after Holm's correction is over 0.05"
    return [f"{said}. That is so for {'; '.join(names)}."] if names else []


def method_of(unit: str, widenings: Iterable[float | None]) -> str:
    """What some intervals or tests rest on. A widening is None where no text is shared."""
    factors = sorted(filter(None, widenings))
    ends = " to ".join(dict.fromkeys(f"{factor:.2f}" for factor in factors[:1] + factors[-1:]))
    return f"bootstrap of {unit}" + (f", widened {ends} times for shared texts" if ends else "")


def described_test(test: PairedTest, metric: str) -> str:
    """Williams's test serves Pearson alone."""
    if test == "williams" and metric == "pearson":
        return "Williams's t, which takes the pairs to be independent and normal"
    return "paired bootstrap, allowing for shared texts"

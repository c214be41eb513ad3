"""The sentences over a table in a paper: what its figures are, and the settings that all of them share."""

import json
from collections.abc import Collection

import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.results.labels import AXES, label_of
from icds_core.stats.metrics.registry import METRICS, metric_title

# The defaults that move scores. A row's label names any other value, so these would go unsaid.
_DEFAULTS = {
    ("lowercase", True): "words are looked up in lower case",
    ("punctuation", "keep"): "punctuation is kept",
    ("unknown", "skip"): "unknown words are skipped",
    ("empty_texts", "zero"): "a text with no known word is the zero vector",
    ("layer", "last"): "a transformer gives its last layer",
    ("beta", "estimated"): "the β of ICM is estimated on each dataset's pairs",
}
_STARTS = {
    True: "Unless a system's name says otherwise",
    False: "In those systems that have such an option, and do not name it",
}


def listed(names: Collection[str], last: str = "and") -> str:
    *others, final = [*names] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def caption_of(scores: pl.DataFrame) -> str:
    def values(column: str) -> list[str]:
        return scores[column].drop_nulls().unique(maintain_order=True).to_list()

    metrics = [
        metric_title(name)
        + " correlation" * (name in ("pearson", "spearman"))
        + " of the correlations" * (name == "harmonic_mean")
        for name in values("metric")
    ]
    what = listed(metrics) + " with the gold scores" * all(
        getattr(METRICS.get(name), "is_correlation", 0) for name in values("metric")
    )
    subsets = (
        "over all pairs"
        if values("subset") == [POOLED]
        else "by subset"
        if values("subset")[1:]
        else f"in the subset {values('subset')[0]}"
    )
    shared = [
        f"the {'read-out' if axis == 'readout' else axis} {label}"
        for axis in AXES
        if len(labels := values(label_of(axis))) == 1 and (label := labels[0]) and (axis, label) != ("readout", "text")
    ]
    sentences = [f"{what[0].upper()}{what[1:]} on {listed(values('dataset'))}, {subsets}."]
    sentences += [f"Every system has {listed(shared)}."] * bool(shared)
    return " ".join([*sentences, *option_notes(scores)])


def option_notes(scores: pl.DataFrame) -> list[str]:
    """An option that only some systems have, as a transformer has no lower-casing of ours, is said of those alone."""
    options = [json.loads(text) for text in scores["options"].drop_nulls().unique()]
    notes = []
    for is_general, start in _STARTS.items():
        said = [
            words
            for (name, value), words in _DEFAULTS.items()
            if any(each.get(name) == value for each in options) and all(name in each for each in options) == is_general
        ]
        notes += [f"{start}, {listed(said)}."] * bool(said)
    return notes

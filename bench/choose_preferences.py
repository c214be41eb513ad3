"""Chooses the default settings of a preference model on ml2010, ks2013 and ks2014. It never loads a test set.

    python bench/choose_preferences.py explicit CORPUS
    python bench/choose_preferences.py dense CORPUS

The criterion is the mean over the three sets of the harmonic mean, for `text`, left to right. The search starts
from the article's settings, and from those with PPMI, and changes one setting at a time while that helps.
"""

import json
import sys
from typing import Any

import icds_core
from icds_core.preferences.settings import PRESETS

DEV_SETS = ["ml2010", "ks2013", "ks2014"]
SMALLEST_GAIN = 0.002  # less is noise, and the setting nearer the article's stays
VALUES: dict[str, list[Any]] = {
    "dimensions": [5_000, 20_000, 100_000, "all"],
    "contexts": [200, 500, 2_000],
    "unit_fillers": [False, True],
    "filler_weights": ["equal", "log_likelihood", "ppmi", "count"],
    "fillers": [10, 30, 100, 300, "all"],
    "in_context": ["shared", "weighted"],
    "association": ["log_likelihood", "ppmi", "count"],
    "preference_length": [0.25, 0.5, 1.0, 2.0, 4.0],
}

Settings = dict[str, Any]


class Search:
    def __init__(self, space: str, corpus: str) -> None:
        self._space, self._corpus = space, corpus
        self.tried: dict[str, float] = {}

    def quality(self, settings: Settings) -> float:
        key = json.dumps(settings, sort_keys=True)
        if key not in self.tried:
            scores = icds_core.score(DEV_SETS, embedder={"name": self._space, **settings}, corpus=self._corpus)
            values = scores.filter(subset="all", metric="harmonic_mean")["value"].fill_null(0)
            self.tried[key] = values.sum() / len(DEV_SETS)
            print(f"{self.tried[key]:.4f}", *(f"{value:7.4f}" for value in values), key, flush=True)
        return self.tried[key]

    def climb(self, settings: Settings) -> Settings:
        before = None
        while settings != before:
            before = settings
            for name in (name for name in VALUES if name in settings):
                best = max((settings | {name: value} for value in VALUES[name]), key=self.quality)
                settings = best if self.quality(best) > self.quality(settings) + SMALLEST_GAIN else settings
        return settings


def main(space: str, corpus: str) -> None:
    search, article = Search(space, corpus), PRESETS[f"{space}-2021"]
    starts = [article | {"association": "ppmi"}, article] if space == "explicit" else [article]
    best = max(map(search.climb, starts), key=search.quality)
    print(f"Best of {len(search.tried)} settings, at {search.quality(best):.4f}: {best}")


if __name__ == "__main__":
    main(*sys.argv[1:])

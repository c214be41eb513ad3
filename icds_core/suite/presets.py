"""Names for whole recipes. Each gives a value to the axes that the user leaves open."""

from typing import Any

# These are what the first two studies of the `beyond` suite choose on development data.
RECIPES: dict[str, dict[str, Any]] = {
    "whitened": {
        "embedders": {"name": "en_core_web_lg", "punctuation": "drop"},
        "transforms": {"name": "whiten", "weighted": True, "strength": 0.75, "alpha": 2},
        "compositions": "sum",
    },
    "whitened-clean": {
        "embedders": {"name": "en_core_web_lg", "punctuation": "drop", "stopwords": "stopwords-2022"},
        "transforms": {"name": "whiten", "weighted": True, "alpha": 1},
        "compositions": "sum",
    },
}

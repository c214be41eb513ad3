"""Names for whole recipes. Each gives a value to the axes that the user leaves open."""

from typing import Any

# `whitened` is what the first study of the `beyond` suite chooses on development data.
RECIPES: dict[str, dict[str, Any]] = {
    "whitened": {
        "embedders": {"name": "en_core_web_lg", "punctuation": "drop"},
        "transforms": {"name": "whiten", "weighted": True, "strength": 0.75, "alpha": 2},
        "compositions": "sum",
    },
}

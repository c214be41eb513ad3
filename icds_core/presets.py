"""Names for whole recipes. Each gives a value to the axes that the user leaves open."""

from typing import Any

# `whitened` is what the first study of the `beyond` suite chooses on development data.
RECIPES: dict[str, dict[str, Any]] = {
    "whitened": {
        "embedders": "en_core_web_lg",
        "transforms": {"name": "whiten", "weighted": True, "alpha": 2},
        "compositions": "sum",
    },
}

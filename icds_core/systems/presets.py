"""Names for whole recipes. Each gives a value to the axes that the user leaves open."""

from typing import Any

# Each is what a study chooses on development data: the first two in the `beyond` suite, and the others in `structure`.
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
    "roles": {"embedders": "minilm", "compositions": "roles"},
    "roles-static": {
        "embedders": {"name": "en_core_web_lg", "punctuation": "drop"},
        "transforms": {"name": "whiten", "weighted": True, "alpha": 1},
        "compositions": {"name": "roles", "rho": 0.5},
    },
    "aligned": {
        "embedders": {"name": "en_core_web_lg", "punctuation": "drop"},
        "transforms": {"name": "whiten", "weighted": True},
        "similarities": {"name": "greedy", "match": "lemmas"},
    },
}

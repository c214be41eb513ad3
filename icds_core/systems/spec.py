"""The settings of one system, and the presets that name whole ones."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from icds_core.algebra.compositions.registry import CompositionSpec
from icds_core.algebra.similarity import SimilaritySpec
from icds_core.base.files import exists
from icds_core.base.secrets import as_stored
from icds_core.base.settings import Settings
from icds_core.embedders.registry import EmbedderSpec
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.transforms.registry import TransformSpec

# How the presets' table was read when they were chosen. Another table in its place is read by the defaults.
PRESET_LOOKUP = {"lowercase": True, "compounds": "cut", "unknown": "skip"}
_TABLE = {"name": "en_core_web_lg", "punctuation": "drop", **PRESET_LOOKUP}
_LEMMAS = {"name": "en_core_web_lg"}
# Each is what a study chooses on development data: two in the suite `beyond`, three in `structure`, two in `phrases`.
PRESET_SYSTEMS: dict[str, dict[str, Any]] = {
    "whitened": {
        "embedders": _TABLE,
        "transforms": {"name": "whiten", "weighted": True, "strength": 0.75, "alpha": 2},
        "compositions": "sum",
    },
    "whitened-clean": {
        "embedders": _TABLE | {"stopwords": "stopwords-2022"},
        "transforms": {"name": "whiten", "weighted": True, "alpha": 1},
        "compositions": "sum",
    },
    "roles": {"embedders": "minilm", "compositions": "roles"},
    "roles-static": {
        "embedders": _TABLE,
        "transforms": {"name": "whiten", "weighted": True, "alpha": 1},
        "compositions": {"name": "roles", "rho": 0.45},
    },
    "aligned": {
        "embedders": _TABLE,
        "transforms": {"name": "whiten", "weighted": True},
        "similarities": {"name": "greedy", "match": "lemmas"},
    },
    "thematic-fit": {"embedders": _LEMMAS, "similarities": "smoothed"},
    "idioms": {
        "embedders": _LEMMAS,
        "compositions": {"name": "weighted", "alpha": 0.2},
        "similarities": "compositionality",
    },
}
_NEED_STRUCTURE = ("swaps-dev", "paws-dev", "cannot-dev", "comparisons-dev", "visla", "sts-dev-clean")
# The sets on which each was chosen. A score there says so.
PRESETS_CHOSEN_ON = {
    "whitened": ("stsb-dev", "sick-trial", "def2def-simlex999"),
    "whitened-clean": ("sts-dev-clean",),
    "roles": _NEED_STRUCTURE,  # and so the defaults of that composition
    "roles-static": _NEED_STRUCTURE,
    "aligned": ("sts-dev-clean",),
    "thematic-fit": ("sp10k", "keller-lapata"),
    "idioms": ("farahmand2015",),
}


class PresetEmbedder(EmbedderSpec):
    """One that a preset brings, and that the user did not name."""


# Each axis of a grid, from the outermost, and the field that holds one of its values.
SPEC_FIELDS = {
    "embedders": "embedder",
    "transforms": "transform",
    "parsers": "parser",
    "structures": "structure",
    "directions": "direction",
    "readouts": "readout",
    "compositions": "composition",
    "similarities": "similarity",
}
COSINE = SimilaritySpec(name="cosine")


class SystemSpec(Settings):
    """Each part is written as in a suite, where None leaves a setting open.

    The spec of a `System` has every setting spelled out, so that it does not depend on today's defaults. There, None
    means that a setting does not apply. That is what a results folder, a saved system and an export hold.
    """

    embedder: EmbedderSpec
    transform: TransformSpec | None = None
    parser: ParserSpec | None = None  # None for the words and trees that come with the texts, or else the tokeniser's
    structure: str | None = None
    direction: str | None = None
    composition: CompositionSpec | None = None
    readout: str | None = None
    similarity: SimilaritySpec = COSINE
    control: str | None = None  # what is done to spoil the structure
    language: str = "en"
    base: Path | None = None  # relative paths start here
    pins: dict[str, str] = Field(default_factory=dict)  # the commits of the hub's models

    def written(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True) | ({"base": str(self.base)} if self.base else {})

    def as_json(self) -> str:
        """As others may see it: with no secret, and without the path of the home folder."""
        shown = as_stored(self.written(), partial(exists, base=self.base or Path.cwd()))
        return json.dumps(shown, ensure_ascii=False, default=str)

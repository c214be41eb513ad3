"""The controls that a suite may ask for."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BeforeValidator

from icds_core.base.settings import as_list, one_of
from icds_core.embedders.bags import Bag
from icds_core.embedders.registry import EmbedderSpec
from icds_core.pipeline.recipe import RANDOM_TREES, SHUFFLED

BASELINES = ("overlap", "tfidf", "length", "frequency")  # the controls that are embedders
CONTROLS = (*BASELINES, SHUFFLED, RANDOM_TREES)


def _every(value: Any) -> Any:
    return CONTROLS if value is True or value in ("all", ["all"]) else None if value is False else as_list(value)


Controls = Annotated[tuple[Annotated[str, one_of("control", CONTROLS)], ...] | None, BeforeValidator(_every)]


def baseline_embedders(controls: Collection[str]) -> tuple[EmbedderSpec, ...]:
    """Those that need frequencies are skipped in a language that has none."""
    return tuple(
        EmbedderSpec.model_validate(
            {"name": name, "optional": True} | ({"punctuation": "drop"} if name in Bag.names else {})
        )
        for name in BASELINES
        if name in controls
    )

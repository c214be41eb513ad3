"""Whether a cell is scored on pairs that its preset, or its embedder's defaults, were chosen on."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.similarity import Similarity
from icds_core.evaluation.grid import Cell
from icds_core.preferences.settings import CHOSEN_ON, PRESETS
from icds_core.results.caveats import PARTLY_TUNED, TUNED
from icds_core.systems.spec import PRESET_SYSTEMS, PRESETS_CHOSEN_ON
from icds_core.transforms.base import Transform
from icds_core.transforms.registry import TransformSpec, spelled_out

_SEMEVAL = ("sts2012", "sts2013", "sts2014", "sts2015", "sts2015-headlines", "sts2016", "sts2017", "sts2017-en")
# The other sets that were drawn from one of those, or that it was drawn from.
_SHARE_PAIRS = {
    "stsb-dev": (*_SEMEVAL, "sts-dev-clean"),
    "sick-trial": ("sick", "sick-entailment-trial"),
    "sts-dev-clean": ("stsb-dev", "stsb-train", "sts2017", "sts2017-en"),
}


def tuning_of(cell: Cell) -> str | None:
    """For the column `selection`. The settings count, however the user wrote them and whichever model has them."""
    if cell.spec is None:  # imported
        return None
    if cell.parts:
        return PARTLY_TUNED if any(map(tuning_of, cell.parts)) else None
    names = {cell.dataset.name.partition("(")[0], *(each.name for each in cell.dataset.files.values())}
    found = set()
    for chosen_on, is_used in ((PRESETS_CHOSEN_ON, _has_preset), (CHOSEN_ON, _has_preferences)):
        for name, sets in chosen_on.items():
            near = (other for each in sets for other in _SHARE_PAIRS.get(each, ()))
            if names & {*sets, *near} and is_used(cell, name):
                found.add(TUNED if names & set(sets) else PARTLY_TUNED)
    return TUNED if TUNED in found else next(iter(found), None)


def _has_preset(cell: Cell, name: str) -> bool:
    preset, stop_list = PRESET_SYSTEMS[name], cell.embedder.stop_list
    embedder = preset["embedders"]
    if isinstance(embedder, Mapping) and embedder.get("stopwords") != (stop_list and stop_list.name):
        return False
    parts = {
        "transforms": cell.recipe.transform,
        "compositions": cell.recipe.composition,
        "similarities": cell.similarity,
    }
    # A tuned transform keeps its gain under another composition than the plain sum.
    chosen = (axis for axis in parts if axis in preset and (preset[axis] != "sum" or "transforms" not in preset))
    return all(_is_as_written(parts[axis], preset[axis]) for axis in chosen)


def _is_as_written(part: Transform | Composition | Similarity | None, written: str | Mapping[str, Any]) -> bool:
    given = {"name": written} if isinstance(written, str) else dict(written)
    if part is None or part.name != given.pop("name"):
        return False
    if isinstance(part, Transform):
        spec, wanted = TransformSpec(name=part.name), replace(part, method=type(part.method)(**given).completed())
        return spelled_out(spec, part) == spelled_out(spec, wanted)
    return part.options is None or part.options == type(part.options)(**given)


def _has_preferences(cell: Cell, name: str) -> bool:
    """What was chosen is what differs from the article's. Without preferences, only a space's own settings count."""
    chosen, options = PRESETS[name].items() - PRESETS[f"{name}-2021"].items(), json.loads(cell.settings["options"])
    is_used = cell.recipe.composition.needs_preferences or cell.recipe.view.reads_links
    return (is_used or "association" in options) and all(options.get(key) == value for key, value in chosen)

"""Whether a cell is scored on pairs that its preset, or its embedder's defaults, were chosen on."""

import json
from collections.abc import Mapping
from typing import Any

from icds_core.base.settings import Settings
from icds_core.evaluation.grid import Cell
from icds_core.preferences.settings import CHOSEN_ON, PRESETS
from icds_core.results.caveats import PARTLY_TUNED, TUNED
from icds_core.systems.spec import PRESET_SYSTEMS, PRESETS_CHOSEN_ON
from icds_core.transforms.base import Method

_SEMEVAL = ("sts2012", "sts2013", "sts2014", "sts2015", "sts2015-headlines", "sts2016", "sts2017", "sts2017-en")
# The other sets that were drawn from one of those, or that it was drawn from.
_SHARE_PAIRS = {
    "stsb-dev": (*_SEMEVAL, "sts-dev-clean"),
    "sick-trial": ("sick", "sick-entailment-trial"),
    "sts-dev-clean": ("stsb-dev", "stsb-train", "sts2017", "sts2017-en"),
}


def tuning_of(cell: Cell) -> str | None:
    """For the column `selection`. The settings count, however the user wrote them and whichever model has them."""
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
    preset, recipe, stop_list = PRESET_SYSTEMS[name], cell.recipe, cell.embedder.stop_list
    embedder, transform = preset["embedders"], recipe.transform
    if isinstance(embedder, Mapping) and embedder.get("stopwords") != (stop_list and stop_list.name):
        return False
    parts = {
        "transforms": (transform.name, transform.method) if transform else (None, None),
        "compositions": (recipe.composition.name, recipe.composition.options),
        "similarities": (cell.similarity.name, cell.similarity.options),
    }
    return all(_is_as_written(preset[axis], *part) for axis, part in parts.items() if axis in preset)


def _is_as_written(written: str | Mapping[str, Any], name: str | None, options: Settings | None) -> bool:
    given = {"name": written} if isinstance(written, str) else dict(written)
    if given.pop("name") != name:
        return False
    wanted = options and type(options)(**given)
    return options == (wanted.completed() if isinstance(wanted, Method) else wanted)


def _has_preferences(cell: Cell, name: str) -> bool:
    """What was chosen is what differs from the article's. Without preferences, only a space's own settings count."""
    chosen, options = PRESETS[name].items() - PRESETS[f"{name}-2021"].items(), json.loads(cell.settings["options"])
    is_used = cell.recipe.composition.needs_preferences or options.get("context", "none") != "none"
    return (is_used or "association" in options) and all(options.get(key) == value for key, value in chosen)

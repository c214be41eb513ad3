"""The settings of a preference model, and the names that stand for sets of them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from icds_core.base.settings import Settings


def _limit(value: Any) -> Any:
    if value != "all" and (type(value) is not int or value < 1):
        raise ValueError(f"{value!r} is neither a whole number above 0 nor `all`.")
    return value


Association = Literal["log_likelihood", "ppmi", "count"]
Limit = Annotated[int | Literal["all"], BeforeValidator(_limit)]
Floor = Annotated[StrictInt, Field(ge=1)]


def at_most(limit: int | str | None) -> int | None:
    return limit if isinstance(limit, int) else None


class PreferenceOptions(Settings):
    """A setting that the space has no use for is None."""

    min_word: Floor | None = None
    min_triple: Floor | None = None
    association: Association | None = None
    contexts: Limit | None = None
    dimensions: Limit | None = None
    svd: Annotated[Floor, Field(le=2_000)] | None = None  # the dimensions that a sparse space is reduced to
    fillers: Limit | None = None
    filler_weights: Literal["equal", "log_likelihood", "ppmi", "count"] | None = None
    unit_fillers: StrictBool | None = None
    in_context: Literal["shared", "weighted", "events"] | None = None
    preference_length: Annotated[float, Field(gt=0)] | None = None


USUAL_SVD = 300  # for what needs dense vectors
WINDOW = "window"
_NO_FLOORS = {"min_word": 1, "min_triple": 1}
_EVERY_FILLER = {"fillers": "all", "filler_weights": "equal", "unit_fillers": False, "in_context": "shared"}

# The sets on which bench/choose_preferences.py picks the two defaults. A score there says so.
CHOSEN_ON = dict.fromkeys(("explicit", "dense"), ("ml2010", "ks2013", "ks2014"))
PRESETS: dict[str, dict[str, Any]] = {
    "explicit": {
        "association": "ppmi",
        "contexts": 500,
        "dimensions": 20_000,
        **_NO_FLOORS,
        "fillers": 30,
        "filler_weights": "count",
        "unit_fillers": False,
        "in_context": "shared",
    },
    "dense": {
        "preference_length": 0.25,
        **_NO_FLOORS,
        "fillers": 10,
        "filler_weights": "ppmi",
        "unit_fillers": True,
        "in_context": "weighted",
    },
    "explicit-2021": {
        "association": "log_likelihood",
        "contexts": 500,
        "dimensions": "all",
        **_NO_FLOORS,
        **_EVERY_FILLER,
    },
    "dense-2021": {"preference_length": 1.0, **_NO_FLOORS, **_EVERY_FILLER},
}
PRESETS[WINDOW] = PRESETS["explicit"] | {"contexts": "all", "dimensions": 2_000}

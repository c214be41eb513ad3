"""The options of the compositions and similarities that have any. Readers of results need them, and no kernel."""

from typing import Annotated, Literal

from pydantic import Field

from icds_core.base.settings import Axis, Settings

Share = Annotated[float, Field(ge=0, le=1)]


class RoleOptions(Settings):
    rho: Share = 0.3  # the structure's share of the vector
    pair_share: Share = 0.7  # within the structure, that of the pairs of words; the roles have the rest
    # Neighbours as they are written, or with the arguments in their usual order, or both; or else the tree's edges.
    pairs: Literal["written", "usual", "both", "edges"] = "both"
    within: Literal["sum", "inf"] = "sum"  # how the words of a role's phrase are composed
    # What counts as negating. Each takes in those before it, and the last three come from WordNet's antonyms.
    negation: Literal["none", "negators", "affixes", "adjectives", "verbs"] = "adjectives"
    negators: Axis[str] = None  # in place of the language's own


class ContrastOptions(Settings):
    """By default, only what the second text holds beyond the first counts against the pair."""

    alpha_a: float = 1.5
    alpha_b: float = 1.0
    beta: float = 1.5


class TransportOptions(Settings):
    power: Annotated[float, Field(ge=0, le=8)] = 2.0  # of its norm, as a word's weight. At 2 that is its information
    roles: Share = 0.0  # what a match loses where the two words' roles differ
    match: Literal["vectors", "forms", "lemmas"] = "vectors"


class GreedyOptions(TransportOptions):
    directed: bool = False  # only the second text's words look for partners


OPTIONS: dict[str, type[Settings]] = {
    "roles": RoleOptions,
    "contrast": ContrastOptions,
    "greedy": GreedyOptions,
    "transport": TransportOptions,
}

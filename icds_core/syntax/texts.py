"""What planning knows of some texts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TextTraits:
    """What some texts bring with them, which decides how they can be composed."""

    name: str
    language: str
    roles: frozenset[str] | None = None  # those that every phrase has; None for plain texts
    has_trees: bool = False
    has_labels: bool = False
    has_groups: bool = False
    has_targets: bool = False
    readouts: tuple[str, ...] | None = None  # where only these make sense; the first is the default
    is_split: bool = True  # spaces part their words
    is_ordered: bool = False  # (a, b) and (b, a) have scores of their own
    has_candidates: bool = False  # a first text stands with right and wrong partners
    is_parsed: bool = False  # a preference model reads them as sentences, even where no parser is named

"""A table for people to read, apart from how it is printed."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def as_figure(value: float | None) -> str:
    return "null" if value is None else f"{value:.4f}"

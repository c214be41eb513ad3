"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

CatalogFiles = Annotated[
    list[Path] | None, typer.Option("--catalog", metavar="FILE", help="A catalog file of your own. Repeatable.")
]
CorpusName = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="PATH",
        help="For preference models: a folder from `icds corpus build`, a table of counts, or a catalog name.",
    ),
]
ResultsFolders = Annotated[
    list[Path] | None,
    typer.Option("--results", metavar="DIR", help="A results folder; by default ./results. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="The most actors in a pool. By default, what cores and memory allow.")
]


def as_setting(text: str) -> Any:
    """A value as a suite would have it: a name, or a YAML mapping in braces."""
    from icds_core.settings import parse_yaml

    return parse_yaml(text, text) if text.lstrip().startswith("{") else text


def as_axis(texts: list[str] | None) -> list[Any] | None:
    return [as_setting(text) for text in texts] if texts else None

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
ChooseBy = Annotated[
    str | None, typer.Option(metavar="METRIC", help="The metric that --choose-on goes by.", show_default=False)
]
AllControls = Annotated[bool, typer.Option("--controls", help="Score every control beside the systems.")]
SomeControls = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only overlap, tfidf, length, frequency, shuffled or random-trees. Repeatable."),
]
ResultsOut = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The folder or s3:// address for the result tables.")
]
SkipUnavailable = Annotated[
    bool, typer.Option("--skip-unavailable", help="Go on without required entries that cannot be had.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the plug-ins, and load the pickles, that someone else's folder names.")
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A running Ray cluster: HOST:PORT on one of its nodes, or http://HOST:8265 for a job."
    ),
]
StorePlace = Annotated[
    str | None,
    typer.Option("--store", metavar="DIR", help="A folder or s3:// address; by default ICDS_STORE, or in ICDS_HOME."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="The most actors in a pool. By default, what cores and memory allow.")
]
CpusPerWorker = Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, the cores are shared out.")]
GpusPerWorker = Annotated[
    float | None,
    typer.Option(
        min=0, metavar="N", help="Of embedding and Stanza actors: 0, 0.25, 1. By default 1 if there are GPUs."
    ),
]
Wait = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a node that fits, as from an autoscaler.")
]


def as_setting(text: str) -> Any:
    """A value as a suite would have it: a name, or a YAML mapping in braces."""
    if not text.lstrip().startswith("{"):
        return text
    from icds_core.io.yaml_files import parse_yaml
    from icds_core.plugins.secrets import masked

    return masked(parse_yaml(text, "The value in braces"))


def as_axis(texts: list[str] | None) -> list[Any] | None:
    return [as_setting(text) for text in texts] if texts else None

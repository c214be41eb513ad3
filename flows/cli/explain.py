"""`icds explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.options import CatalogFiles, TrustCode
from flows.cli.output import print_lines, print_table
from icds_core.base.errors import IcdsError, counted
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.evaluation.explanation import Explanation
    from icds_core.results.tables import Row


def explain(
    configuration: Annotated[
        str, typer.Argument(help="An id from `icds results`, or as in embedder=minilm,composition=inf.")
    ],
    other: Annotated[
        str | None, typer.Argument(help="A second one: show the pairs on which the two disagree most.")
    ] = None,
    item: Annotated[int | None, typer.Option(metavar="ID", help="Show why this pair got its score.")] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Needed where there are several.")] = None,
    top: Annotated[int, typer.Option(min=1, help="Pairs to list.")] = 10,
    folder: Annotated[Path, typer.Option("--results", metavar="DIR", help="The results folder.")] = Path("results"),
    trust_code: TrustCode = False,
    catalog: CatalogFiles = None,
    texts: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Explain two texts of your own. The configuration may then be a preset."),
    ] = None,
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also draw the pair, as .png, .svg or .pdf. For `roles` and alignments."),
    ] = None,
) -> None:
    """Show why a pair got its score. Without --item, list the pairs on which a configuration is furthest off."""
    from flows.cli.results import named_conditions
    from icds_core.results.filters import filtered, one_setup, prepared
    from icds_core.results.labels import setup_label
    from icds_core.results.tables import read_scores

    if texts and item is not None:
        raise IcdsError("Give --item or --texts, not both.")
    if picture:
        from icds_core.results.account_picture import require_picture_format

        require_picture_format(picture)
        if other or (item is None and not texts):
            raise IcdsError("A picture is of one configuration and one pair, which --item or --texts names.")
    if texts:
        for selector in filter(None, (configuration, other)):
            _show(selector, _of_texts(selector, list(texts), folder, dataset, catalog or [], trust_code), picture)
        return
    scores = filtered(prepared(read_scores(folder)), named_conditions(dataset=[dataset] if dataset else None))
    setups = [one_setup(scores, selector) for selector in filter(None, (configuration, other))]
    shared = sorted(set.intersection(*(set(setup["dataset"]) for setup in setups)))
    if len(shared) != 1:
        raise IcdsError(f"Choose one with --dataset: {', '.join(shared)}." if shared else "The two share no dataset.")
    rows = [setup.filter(dataset=shared[0]).row(0, named=True) for setup in setups]
    if item is None:
        for letter, row in zip("AB", rows, strict=False):
            print_lines(f"{letter}  {row['config_id'][:8]}  {setup_label(row)}")
        print()
        _print_disagreements(rows, top)
        return
    from icds_core.catalog.entries import load_catalog
    from icds_core.evaluation.explanation import explain_pair

    for row in rows:
        title = f"{setup_label(row)}, on item {item} of {row['dataset']}"
        _show(title, explain_pair(row, item, load_catalog(catalog or ()), trust_code=trust_code), picture)


def _of_texts(
    selector: str, texts: list[str], folder: Path, dataset: str | None, files: list[Path], trust_code: bool
) -> "Explanation":
    from icds_core.catalog.entries import load_catalog
    from icds_core.catalog.finder import Finder
    from icds_core.evaluation.explanation import explain_texts
    from icds_core.pipeline.batch import Batch
    from icds_core.suite.presets import RECIPES
    from icds_core.systems.comparing import require_fixed_beta
    from icds_core.systems.ready import from_results, one_of_each, prepared_system

    if selector in RECIPES:
        ready = prepared_system(one_of_each("explain", {"preset": selector}), Finder(load_catalog(files)))
    else:
        ready = from_results(folder, selector, dataset, load_catalog(files), trust_code=trust_code)
    require_fixed_beta(ready.system.similarity)
    return explain_texts(ready.system, ready.pipeline, Batch(texts), texts)


def _show(title: str, explanation: "Explanation", picture: Path | None) -> None:
    print_lines(title, *explanation.lines, "")
    if picture:
        from icds_core.io.addresses import place_name
        from icds_core.results.account_picture import write_picture

        if not explanation.account:
            raise IcdsError("No picture was drawn: only `roles` and the alignments share a score out among the words.")
        write_picture(explanation.account, f"{title}: {explanation.result}", picture)
        print_lines(f"Wrote {place_name(picture)}.")


def _print_disagreements(rows: Sequence["Row"], top: int) -> None:
    from icds_core.results.disagreement import disagreements

    found, names = disagreements(rows), ["gold", *"AB"[: len(rows)]]
    body = [
        [
            str(row["item_id"]),
            *(cell for name in names for cell in (f"{row[name]:.4g}", f"{row[f'{name} rank']:.0%}")),
            " | ".join(" ".join(row[side].split()) for side in ("text_a", "text_b")),
        ]
        for row in found.head(top).to_dicts()
    ]
    other = "B's" if rows[1:] else "the gold scores'"
    title = f"{rows[0]['dataset']}: where A's ranking is furthest from {other}, of {counted(found.height, 'pair')}"
    notes = ["A rank is the share of pairs that score lower, ties counting a half. Add --item ID to see why."]
    print_table(
        TextTable(title, ["item", *(column for name in names for column in (name, "rank")), "texts"], body, notes)
    )

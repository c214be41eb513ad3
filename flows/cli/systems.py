"""`icds encode`, `export` and `explain`: using one system."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, TrustCode, finder_for, option, print_lines, print_table
from icds_core.base.errors import IcdsError, plural
from icds_core.base.folders import place_name
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.results.tables import Row
    from icds_core.systems.explaining import Explanation
    from icds_core.systems.system import System


# A list, so that a repeat is refused, and does not silently replace the first.
OneValue = Annotated[list[str] | None, option("NAME", "As for `icds score`, but only once.")]
Config = Annotated[str | None, option("ID", "A configuration from `icds results`, in place of the settings.")]
Results = Annotated[Path, typer.Option("--results", metavar="DIR", help="The results folder that holds --config.")]
OnDataset = Annotated[str | None, option("NAME", "With --config: the dataset whose fit or β to take.")]
Saved = Annotated[
    Path | None, typer.Option("--system", metavar="DIR", help="A saved system, in place of the settings.")
]
_SETTINGS = "embedder transform structure direction composition similarity parser preset language corpus".split()


def _system(given: Mapping[str, Any]) -> "System":
    """From a command's arguments."""
    from icds_core.encoder import named_system, saved_system, scored_system
    from icds_core.systems.spec import SPEC_FIELDS

    named = {name: given[name] for name in _SETTINGS if given.get(name)}
    if repeated := [name for name, values in named.items() if len(values) > 1]:
        raise IcdsError(f"This command uses one system, so it takes --{repeated[0]} only once.")
    ways = [f"--{name}" for name in ("config", "system", *list(named)[:1]) if given[name]]
    if len(ways) > 1:
        raise IcdsError(f"{ways[0]} names a whole system, so it takes no {ways[1]}.")
    if given["dataset"] and not given["config"]:
        raise IcdsError("--dataset goes with --config.")
    if given["system"]:
        return saved_system(given["system"], trust_code=given["trust_code"])
    finder = finder_for(given["catalog"])
    if given["config"]:
        return scored_system(
            given["results"], given["config"], given["dataset"], finder.catalog, trust_code=given["trust_code"]
        )
    if not named.keys() & {"embedder", "preset"}:
        raise IcdsError("Name a system: by --embedder, --preset, --config or --system.")
    axes = {field: axis for axis, field in SPEC_FIELDS.items()}
    values = {axes.get(name, name): options.as_setting(value) for name, (value,) in named.items()}
    return named_system("This command", values, finder).load()


def encode(
    file: Annotated[str, typer.Argument(help="A text on each line. It may be compressed, or an s3:// address.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .parquet or .npy file.", show_default=False)],
    embedder: OneValue = None,
    transform: OneValue = None,
    preset: OneValue = None,
    structure: OneValue = None,
    direction: OneValue = None,
    composition: OneValue = None,
    similarity: OneValue = None,
    parser: OneValue = None,
    language: OneValue = None,
    corpus: OneValue = None,
    config: Config = None,
    results: Results = Path("results"),
    dataset: OnDataset = None,
    system: Saved = None,
    trust_code: options.TrustCode = False,
    encoding: Annotated[str | None, option("NAME", "Of a file that is not UTF-8.")] = None,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most actors. Without --cluster, on a private Ray.")
    ] = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    catalog: options.CatalogFiles = None,
) -> None:
    """Write a vector for each line of a file. Blank lines keep their rows."""
    given, out = dict(locals()), out.expanduser()
    from flows.cli.launch import options_unless_submitted
    from icds_core.catalog.finder import Finder
    from icds_core.systems.encoding_files import TextFile, check_files, encode_file
    from tasks.cluster import cluster_address

    where = options_unless_submitted(out, cluster, store, cpus_per_worker, gpus_per_worker, wait)
    with where.store_chosen(), redirect_stdout(sys.stderr):
        texts = TextFile(check_files(file, out, Finder()), encoding)
        sizes, found = texts.sizes(), _system(given)
        if cluster_address(cluster) or workers or cpus_per_worker or gpus_per_worker:
            from tasks.local_prefect import prefect_server

            with prefect_server():
                from flows.running import encode_on_ray

                encode_on_ray(partial(encode_file, found, texts, sizes, out), texts.path.name, out, where, workers)
        else:
            encode_file(found, texts, sizes, out, None)
    print_lines(
        f"Wrote {plural(sum(sizes), 'vector')} to {place_name(out)}, by the configuration {found.config_id[:8]}."
    )


def export(
    out: Annotated[Path, option("DIR", "The folder to write.")],
    embedder: OneValue = None,
    transform: OneValue = None,
    preset: OneValue = None,
    structure: OneValue = None,
    direction: OneValue = None,
    composition: OneValue = None,
    similarity: OneValue = None,
    parser: OneValue = None,
    language: OneValue = None,
    corpus: OneValue = None,
    config: Config = None,
    results: Results = Path("results"),
    dataset: OnDataset = None,
    system: Saved = None,
    trust_code: options.TrustCode = False,
    words: Annotated[
        int, typer.Option(min=1, help="The size of the table, for an embedder that takes any word.")
    ] = 100_000,
    catalog: options.CatalogFiles = None,
) -> None:
    """Write a system as a folder that sentence-transformers loads."""
    given = dict(locals())
    from icds_core.systems.export import export as write_folder

    print_lines(*write_folder(_system(given), out, words))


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
    from icds_core.migrations import open_results
    from icds_core.results.filters import filter_scores, one_setup, with_labels
    from icds_core.results.labels import setup_label

    if texts and item is not None:
        raise IcdsError("Give --item or --texts, not both.")
    if picture:
        from icds_core.reports.word_picture import require_picture_format

        require_picture_format(picture)
        if other or (item is None and not texts):
            raise IcdsError("A picture is of one configuration and one pair, which --item or --texts names.")
    if texts:
        for selector in filter(None, (configuration, other)):
            _show(selector, _of_texts(selector, list(texts), folder, dataset, catalog or [], trust_code), picture)
        return
    scores = filter_scores(
        with_labels(open_results(folder).scores()), named_conditions(dataset=[dataset] if dataset else None)
    )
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
    from icds_core.encoder import named_system, scored_system
    from icds_core.systems.batch import Batch
    from icds_core.systems.comparing import require_fixed_beta
    from icds_core.systems.explaining import explain_texts
    from icds_core.systems.spec import PRESET_SYSTEMS

    finder = finder_for(files)
    if selector in PRESET_SYSTEMS:
        found = named_system("explain", {"preset": selector}, finder).load()
    else:
        found = scored_system(folder, selector, dataset, finder.catalog, trust_code=trust_code)
    require_fixed_beta(found.similarity)
    return explain_texts(found, Batch(texts), texts)


def _show(title: str, explanation: "Explanation", picture: Path | None) -> None:
    print_lines(title, *explanation.lines, "")
    if picture:
        from icds_core.reports.word_picture import write_picture

        if not explanation.shares:
            raise IcdsError("No picture was drawn: only `roles` and the alignments share a score out among the words.")
        write_picture(explanation.shares, f"{title}: {explanation.result}", picture)
        print_lines(f"Wrote {place_name(picture)}.")


def _print_disagreements(rows: Sequence["Row"], top: int) -> None:
    from icds_core.reports.changes import disagreements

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
    title = f"{rows[0]['dataset']}: where A's ranking is furthest from {other}, of {plural(found.height, 'pair')}"
    notes = ["A rank is the share of pairs that score lower, ties counting a half. Add --item ID to see why."]
    print_table(
        TextTable(title, ["item", *(column for name in names for column in (name, "rank")), "texts"], body, notes)
    )

"""`icds properties`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.options import CatalogFiles, as_axis, finder_for, print_table
from icds_core.base.errors import IcdsError
from icds_core.base.text_table import TextTable, as_figure

if TYPE_CHECKING:
    from icds_core.algebra.properties import Verdicts
    from icds_core.catalog.finder import Finder
    from icds_core.evaluation.suite import Grid

# The rows of the article's Table 2.
_ARTICLE = {
    "compositions": ["mean", "sum", "avg", "ind", "joint", "inf"],
    "similarities": ["euclidean", "cosine", "dot", "{name: icm, beta: 1.5}"],
}


def properties(
    composition: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Test properties 3 to 6.")] = None,
    similarity: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Test properties 7 to 9.")] = None,
    embedder: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Measure properties 1 and 2.")] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Rated word pairs for property 2. In English, simlex999 and wordsim353."),
    ] = None,
    language: Annotated[str, typer.Option(metavar="CODE", help="Of the frequencies and the pairs.")] = "en",
    words: Annotated[int, typer.Option(min=3, help="How many of the commonest words property 1 takes.")] = 10_000,
    trials: Annotated[int, typer.Option(min=100, max=1_000_000, help="Cases tried for each property.")] = 4_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    width: Annotated[int, typer.Option(min=2, max=4096, help="The number of dimensions of the vectors tried.")] = 8,
    smallest_ratio: Annotated[
        float,
        typer.Option(min=1e-9, max=1, help="Try only pairs whose smaller norm is at least this share of the larger."),
    ] = 1e-6,
    catalog: CatalogFiles = None,
) -> None:
    """Test the nine properties of the 2022 article. With no options, compute its Table 2.

    Names are written as for `icds score`, plug-ins included, and options repeat.
    """
    from icds_core.algebra.compositions.registry import find_composition
    from icds_core.algebra.properties import Search, check_composition, check_similarity
    from icds_core.algebra.similarity import find_similarity
    from icds_core.base.settings import validate
    from icds_core.evaluation.suite import Grid
    from icds_core.results.labels import composition_label, similarity_label

    if pairs and not embedder:
        raise IcdsError("`--pairs` goes with `--embedder`.")
    asked = {"compositions": composition, "similarities": similarity, "embedders": embedder}
    axes = {**asked, "datasets": pairs or (["simlex999", "wordsim353"] if language == "en" else None)}
    given = {name: as_axis(texts) for name, texts in (axes if any(asked.values()) else _ARTICLE).items()}
    grid = validate(Grid, given, "properties")
    finder = finder_for(catalog)
    search = Search(trials, seed, width, smallest_ratio)
    of_compositions, of_similarities = {}, {}
    for found in [find_composition(spec, finder) for spec in grid.compositions or ()]:
        options = json.dumps({"composition_options": found.written_options or {}})
        label = composition_label(
            {"composition": found.name, "lambda": found.lambda_, "mu": found.mu, "options": options}
        )
        of_compositions[label] = check_composition(found, search)
    for function in [find_similarity(spec, finder) for spec in grid.similarities or ()]:
        options = json.dumps({"similarity_options": function.written_options or {}})
        label = similarity_label({"similarity": function.name, "options": options})
        label = label if function.beta is None else f"icm β={function.beta}"
        of_similarities[label] = check_similarity(function, search)
    method = f"{trials:,} trials with seed {seed}, norms in a ratio down to {smallest_ratio:g}"
    for kind, verdicts in (("composition", of_compositions), ("similarity", of_similarities)):
        if verdicts:
            print_table(_verdict_table(kind, verdicts, method))
    if grid.embedders:
        print_table(_embedder_table(grid, finder, language, words))


def _verdict_table(kind: str, verdicts: dict[str, "Verdicts"], method: str) -> TextTable:
    from icds_core.algebra.properties import NAMES

    numbers = list(next(iter(verdicts.values())))
    rows, notes = [], ["; ".join(f"{number} is {NAMES[number]}" for number in numbers) + "."]
    for label, tested in verdicts.items():
        rows.append([label, *("fails" if example else "holds" for example in tested.values())])
        notes += [f"{label} fails {number}: {example}." for number, example in tested.items() if example]
    return TextTable(f"Properties of {kind} ({method})", [kind, *map(str, numbers)], rows, notes)


def _embedder_table(grid: "Grid", finder: "Finder", language: str, words: int) -> TextTable:
    from icds_core.algebra.properties import NAMES
    from icds_core.evaluation.embedder_properties import angular_isometry, information_measurability
    from icds_core.evaluation.resolver import Resolver
    from icds_core.systems.pipeline import Pipeline

    resolver = Resolver(finder, language)
    datasets = list(filter(None, map(resolver.dataset, grid.datasets or ())))
    embedders = list(filter(None, (resolver.embedder(spec, language) for spec in grid.embedders or ())))
    notes = [] if datasets else [f"Property 2 was not measured: name rated word pairs in {language} with --pairs."]
    rows = []
    for found in embedders:
        pipeline = Pipeline(found.model, finder.store)
        results = [(1, f"−log p (wordfreq, {language})", information_measurability(found, pipeline, language, words))]
        results += [(2, dataset.name, angular_isometry(found, pipeline, dataset.data)) for dataset in datasets]
        for number, reference, result in results:
            figures = [as_figure(result.pearson.value), as_figure(result.spearman.value), f"{result.used:,}"]
            rows.append([found.name, f"{number} {NAMES[number]}", reference, *figures, f"{result.unknown:,}"])
            if result.pearson.null_reason:
                notes.append(f"{found.name}, property {number} is null: {result.pearson.null_reason}.")
    columns = ["embedder", "property", "against", "Pearson", "Spearman", "n", "unknown"]
    return TextTable("Properties of embedding", columns, rows, notes)

"""`icds corpus fit` and `icds corpus idioms`: what a corpus says of words and phrases that nobody has rated."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flows.cli.options import CatalogFiles, CorpusName, as_setting, finder_for, print_data, print_table
from icds_core.base.errors import IcdsError, excerpt, unknown_name
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    import polars as pl

    from icds_core.systems.system import System

EmbedderName = Annotated[
    str | None, typer.Option("--embedder", metavar="NAME", help="In place of the preset's, written as in a suite.")
]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="By default, that of the corpus.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of a file that is not UTF-8.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")]
_KINDS = ("compound", "amod", "nmod", "obj", "nsubj")


def _system(preset: str, task: str, values: dict[str, Any], catalog: list[Path] | None) -> "System":
    from icds_core.corpus.names import named_corpus
    from icds_core.encoder import named_system

    finder = finder_for(catalog)
    if values["corpus"] and not values["language"]:
        values["language"] = named_corpus(values["corpus"], "en", finder).language
    axes = {axis: as_setting(text) for axis, text in values.items() if text}
    if not (system := named_system("This command", axes | {"preset": preset}, finder, task=task)).similarity.task:
        raise IcdsError(f"`{system.similarity.name}` asks no corpus. Name smoothed, probability or prototype.")
    return system


def _print(title: str, table: "pl.DataFrame", notes: list[str], system: "System", top: int | None, csv: bool) -> None:
    """Its last two columns are a count and a score. The first note explains them, and the others tell of gaps."""
    from icds_core.reports.formats import spreadsheet_csv
    from icds_core.results.labels import corpus_label

    if csv:
        for note in notes[1:]:
            log.warning("%s", note)
        return print_data(spreadsheet_csv(table))
    rows = [[*words, "" if n is None else f"{n:,}", "" if x is None else f"{x:.3f}"] for *words, n, x in table.rows()]
    notes += [f"The first {top:,} of {table.height:,}. --top shows more, and --csv all."] if rows[top:] and top else []
    corpus = corpus_label(json.loads(system.settings["options"]))
    notes.append(f"Model: {system.embedder.name} · {system.similarity.name} [{corpus}].")
    return print_table(TextTable(title, table.columns, rows[:top], notes))


def fit(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | HEAD ROLE WORD...",
            help="A table of verb, noun and role; or words, as in: eat patient pizza honour.",
        ),
    ],
    corpus: CorpusName = None,
    embedder: EmbedderName = None,
    similarity: Annotated[str | None, typer.Option(metavar="NAME", help="smoothed, probability or prototype.")] = None,
    language: Language = None,
    encoding: Encoding = None,
    csv: AsCsv = False,
    catalog: CatalogFiles = None,
) -> None:
    """Show how well some words suit a slot, such as nouns as the object of a verb."""
    from icds_core.base.files import require_file
    from icds_core.datasets.lemmas import items_in_lemmas
    from icds_core.datasets.ratings import read_fit_items, relations_of, require_roles_of
    from icds_core.syntax.texts import FIT
    from icds_core.systems.asking import fit_table

    if len(words) == 2:
        raise IcdsError("Give a file; or a head, a role and some words, as in `eat patient pizza honour`.")
    fillers = [word.strip() for word in ",".join(words[2:]).split(",") if word.strip()]
    items = [(words[0].rstrip(","), relations_of(words[1]), word) for word in fillers]
    items = items or read_fit_items(require_file(Path(words[0])), encoding)
    values = {"embedders": embedder, "similarities": similarity, "corpus": corpus, "language": language}
    system = _system("thematic-fit", FIT, values, catalog)
    assert system.spec and system.recipe.corpus
    require_roles_of(system.spec.language, (relations for _, relations, _ in items))
    items, changes = items_in_lemmas(system.recipe.corpus, items)
    table = fit_table(system := system.load(), items)
    notes = ["A higher fit is a better one. The count is how often the corpus has that very pair."]
    notes += [f"The {note}." for note in changes]
    if lacking := [f"{head} {word}" for head, _, word, _, score in table.rows() if score is None]:
        notes.append(f"There is no fit where the model lacks a word or a slot: {excerpt(', '.join(lacking), 500)}.")
    _print("Thematic fit", table, notes, system, None, csv)


def idioms(
    file: Annotated[
        Path | None, typer.Argument(help="Your own phrases, one on each line. By default, the corpus's.")
    ] = None,
    corpus: CorpusName = None,
    embedder: EmbedderName = None,
    min_count: Annotated[int, typer.Option(min=1, help="Leave out the corpus's rarer phrases.")] = 20,
    relation: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"{', '.join(_KINDS)}; by default the first two. Repeatable."),
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="Also rank what is mostly a name, such as New York.")] = False,
    top: Annotated[int | None, typer.Option(min=1, help="Rows to show: 30 of the corpus's, or all of yours.")] = None,
    language: Language = None,
    encoding: Encoding = None,
    csv: AsCsv = False,
    catalog: CatalogFiles = None,
) -> None:
    """Rank phrases from the most idiomatic to the most literal."""
    from icds_core.base.files import require_file
    from icds_core.datasets.ratings import read_phrases
    from icds_core.syntax.texts import IDIOM
    from icds_core.systems.asking import idiom_table

    if unknown := [name for name in relation or () if name not in _KINDS]:
        raise unknown_name("relation of a phrase", unknown[0], _KINDS)
    phrases = read_phrases(require_file(file), encoding) if file else None
    system = _system("idioms", IDIOM, {"embedders": embedder, "corpus": corpus, "language": language}, catalog)
    system = system.load()
    table = idiom_table(system, phrases, min_count=min_count, relations=relation or _KINDS[:2], names=names)
    notes = ["Compositionality is high where a phrase is used as its words would suggest, and low for an idiom."]
    if table["compositionality"].null_count() > table["count"].null_count():
        notes.append("A phrase has no score if the corpus has it too seldom to keep it, or lacks one of its words.")
    if table["count"].null_count():
        notes.append("A blank count means that it is not understood: a phrase is two nouns, verbs or adjectives.")
    _print("Phrases, the least compositional first", table, notes, system, top or (None if file else 30), csv)

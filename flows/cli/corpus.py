"""`icds corpus`: counting a corpus, and looking into what it teaches."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flows.cli import options
from flows.cli.options import CatalogFiles, CorpusName, as_setting, finder_for, print_table
from icds_core.base.errors import IcdsError, plural, unknown_name
from icds_core.base.folders import place_name
from icds_core.base.text_table import TextTable

if TYPE_CHECKING:
    from icds_core.preferences.inspection import Inspector
    from icds_core.syntax.phrases import Phrase


def build(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Catalog names, files, folders or s3:// addresses.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder or s3:// address for the counts.")] = Path(
        "corpus"
    ),
    parser: options.CorpusParser = "stanza",
    words: options.CorpusWords = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the draw, and of word2vec.")] = 0,
    language: options.CorpusLanguage = None,
    format: options.CorpusFormat = None,
    encoding: options.CorpusEncoding = None,
    relation: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Count only these relations, as in obj or 'obl:*'. Repeatable."),
    ] = None,
    any_words: Annotated[bool, typer.Option("--any-words", help="Also count lemmas that are not all letters.")] = False,
    window: Annotated[int, typer.Option(metavar="K", help="How many words on each side are a word's contexts.")] = 5,
    word2vec: Annotated[bool, typer.Option(help="Train the dense space on the corpus's lemmas.")] = True,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train word2vec again, though it is stored.")] = False,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    catalog: CatalogFiles = None,
) -> None:
    """Parse a corpus and count its dependencies, with Prefect and Ray. A stopped run resumes."""
    from flows.cli.launch import options_unless_submitted
    from icds_core.base.settings import validate
    from icds_core.corpus.build import find_inputs
    from icds_core.corpus.folder import CorpusSettings
    from tasks.local_prefect import prefect_server

    where = options_unless_submitted(out, cluster, store, cpus_per_worker, gpus_per_worker, wait)
    values = {"sources": sources, "parser": as_setting(parser), "words": words, "seed": seed, "language": language}
    values |= {"format": format, "encoding": encoding, "word2vec": word2vec, "retrain": retrain}
    values |= {"rules": {"alphabetic": not any_words, "window": window} | ({"relations": relation} if relation else {})}
    settings = validate(CorpusSettings, values, "corpus build")
    find_inputs(settings, out, finder_for(catalog))  # bad input is reported before any server starts
    with prefect_server():
        from flows.corpus import count_corpus

        built = count_corpus(settings, place_name(out), tuple(catalog or ()), workers, where)
    summary = built.summary()
    if summary.rows:
        print_table(replace(summary, notes=[]))
    print(*summary.notes, sep="\n")


PreferenceModelName = Annotated[
    str, typer.Option("--embedder", metavar="NAME", help="A preference model, with options as in a suite.")
]
Top = Annotated[int, typer.Option(min=1, help="Rows to show.")]
WordSide = Annotated[
    Literal["head", "dependent"] | None, typer.Option("--as", help="The word's own side of the relation.")
]
Ranking = list[tuple[str, float]]


def _open(embedder: str, corpus: str | None, catalog: list[Path] | None) -> tuple["Inspector", str]:
    """The model, and a line that says which it is."""
    from icds_core.base.settings import validate
    from icds_core.embedders.preferences import PreferenceEmbedder
    from icds_core.embedders.registry import EmbedderSpec, find_embedder
    from icds_core.preferences.inspection import Inspector
    from icds_core.preferences.settings import PRESETS
    from icds_core.results.labels import embedder_label

    setting = as_setting(embedder)
    spec = validate(EmbedderSpec, setting if isinstance(setting, dict) else {"name": setting}, "--embedder")
    if spec.name not in PRESETS:
        raise unknown_name("preference model", spec.name, PRESETS)
    finder = finder_for(catalog)
    found = find_embedder(spec, "en", finder, corpus)
    if not isinstance(found.model, PreferenceEmbedder):
        raise IcdsError(f"'{spec.name}' names a file or an entry of yours here, and no preference model.")
    found.model.prepare([found], finder.store, finder.executor)
    model = found.model.preference_model(found.view)
    return Inspector(model.open(finder.store)), embedder_label(found.name, model.described, found.preset)


def _print_rankings(title: str, rankings: dict[str, Ranking], measure: str) -> None:
    if any(rankings.values()):
        columns = [column for name in rankings for column in (name, measure)]
        rows = [
            [cell for entry in row for cell in ((entry[0], f"{entry[1]:.3f}") if entry else ("", ""))]
            for row in zip_longest(*rankings.values())
        ]
        print_table(TextTable(title, columns, rows))


def expects(
    word: Annotated[str, typer.Argument(help="A lemma, as in eat or run/NOUN.")],
    relation: Annotated[str, typer.Argument(help="Such as obj, nsubj, amod or obl:in.")],
    side: WordSide = None,
    corpus: CorpusName = None,
    embedder: PreferenceModelName = "explicit",
    top: Top = 10,
    catalog: CatalogFiles = None,
) -> None:
    """Show what a word expects in a slot. Where the word can be read in several ways, the commonest is taken."""
    from icds_core.preferences.inspection import slots_of, words_called

    inspector, label = _open(embedder, corpus, catalog)
    slots = inspector.preferences.slots
    found = slots_of(slots, words_called(slots, word), [relation], side)[:1]
    if not len(found):
        raise IcdsError(f"The counts never have '{word}' {f'as the {side} of' if side else 'in'} `{relation}`.")
    lemma, pos, _, own_side = slots.describe(found).row(0)
    fillers, vector = inspector.fillers(found[0]), inspector.preference(found)
    rows = [
        [name, f"{count:,}", f"{strength:,.1f}", f"{share:.4f}"]
        for name, _, count, strength, share in fillers.head(top).rows()
    ]
    slot = f"its {relation}" if own_side == "head" else f"a head that it is the {relation} of"
    seen = f"{slots.sizes(found)[0]:,} fillers, {slots.totals[found[0]]:,} times"
    notes = [f"The slot was seen with {seen}; {fillers.height:,} are summed. Model: {label}."]
    columns = ["filler", "count", "log-likelihood", "share"]
    print_table(TextTable(f"What {lemma}/{pos} expects of {slot}", columns, rows, notes))
    if fillers.height:
        nearest = inspector.neighbours(vector, fillers["pos"][0], top)
        _print_rankings("The words nearest to that preference, seen there or not", {"word": nearest}, "cosine")
        _print_rankings("Its strongest contexts", {"context": inspector.contexts(vector, top)}, "weight")


def _phrase(text: str, roles: str | None) -> "Phrase":
    from icds_core.syntax.phrases import PATTERNS, Phrase

    words = text.split()
    named = tuple(roles.replace(",", " ").split()) if roles else PATTERNS[len(words) == 2]
    if named not in PATTERNS or len(named) != len(words):
        known = "; ".join(",".join(pattern) for pattern in PATTERNS)
        raise IcdsError(f"'{text}' has {plural(len(words), 'word')}, and needs as many roles, from: {known}.")
    return Phrase(tuple(words), named)


def compose(
    phrase: Annotated[str, typer.Argument(help="Two or three lemmas, as in 'coach run team'.")],
    word: Annotated[str | None, typer.Argument(help="The word to look at; by default the head.")] = None,
    roles: Annotated[
        str | None, typer.Option(metavar="LIST", help="As in verb,object. By default subject,verb and then object.")
    ] = None,
    direction: Literal["l2r", "r2l"] = "l2r",
    corpus: CorpusName = None,
    embedder: PreferenceModelName = "explicit",
    top: Top = 10,
    catalog: CatalogFiles = None,
) -> None:
    """Show a word's contexts and neighbours before and after its phrase is composed."""
    from icds_core.preferences.composing import Composer
    from icds_core.syntax.phrases import POS_OF

    _phrase(phrase, roles)  # a slip is refused before the model is built
    inspector, label = _open(embedder, corpus, catalog)
    as_lemma = inspector.preferences.slots.as_lemma
    parsed = _phrase(as_lemma(phrase), roles)
    if word and as_lemma(word) not in parsed.words:
        raise IcdsError(f"'{word}' is not a word of '{phrase}'.")
    place = parsed.words.index(as_lemma(word)) if word else parsed.head
    composer = Composer(inspector.preferences, [parsed])
    lemma, pos = parsed.words[place], POS_OF[parsed.roles[place]]
    if composer.unknown[0, place]:
        raise IcdsError(f"{lemma}/{pos} has no vector in {label}. Words are given as lemmas.")
    composed = composer.word(place, direction)
    vectors = {"alone": composer.bare[place], f"in '{parsed.text}'": composed.vectors}
    contexts = {name: inspector.contexts(vector, top) for name, vector in vectors.items()}
    _print_rankings(f"Contexts of {lemma}/{pos}", contexts, "weight")
    nearest = {name: inspector.neighbours(vector, pos, top, but=lemma) for name, vector in vectors.items()}
    _print_rankings(f"Neighbours of {lemma}/{pos}", nearest, "cosine")
    print(f"Roles: {', '.join(parsed.roles)}. Model: {label}.")
    if composed.backed_off[0]:
        print("The corpus never fills one of the slots, so a more general preference, or none, stood in.")
    if not composed.vectors.count_nonzero():
        print("The word shares no context with what is expected of it, so it composes to the zero vector.")


def export(
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="Lemmas, as in eat or run/NOUN.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The Parquet file.")] = Path("preferences.parquet"),
    relation: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Repeatable. By default, all.")] = None,
    side: WordSide = None,
    corpus: CorpusName = None,
    embedder: PreferenceModelName = "explicit",
    catalog: CatalogFiles = None,
) -> None:
    """Write some words' preference vectors to Parquet."""
    import numpy as np

    from icds_core.base.replacing import require_ours
    from icds_core.preferences.inspection import slots_of, words_called

    require_ours(out)
    inspector, label = _open(embedder, corpus, catalog)
    slots = inspector.preferences.slots
    found = {word: slots_of(slots, words_called(slots, word), relation or (), side) for word in words}
    if empty := [word for word, its_slots in found.items() if not len(its_slots)]:
        raise IcdsError(f"The counts have no such slot for {', '.join(empty)}.")
    wanted = np.unique(np.concatenate(list(found.values())))
    settings = inspector.preferences.options.model_dump_json(exclude_none=True)
    inspector.export(wanted, out, {"model": label, "options": settings})
    print(f"Wrote the preferences of {plural(len(wanted), 'slot')} to {out}. Model: {label}.")

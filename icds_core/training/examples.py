"""Examples of four texts: a sentence, its rewording, the sentence changed, and the changed one reworded."""

from collections.abc import Collection, Iterator
from functools import partial
from random import Random

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.store import Draft, Store, digest, package_versions, source_checksum
from icds_core.catalog.fetch import Resource
from icds_core.corpus.jobs import Tokens, in_jobs, rows_of, stored_by, words_in
from icds_core.syntax.edits import Parsed
from icds_core.syntax.labels import to_surface_ud
from icds_core.training.clauses import cores, descriptions
from icds_core.training.edits import CHANGES, REWORDINGS, with_synonyms
from icds_core.training.english import sentences_of, text_of
from icds_core.training.lexicon import Lexicon

STAGE, FILE, FORMAT_VERSION = "training-examples", "examples.parquet", 1
TEXTS = ("text", "reworded", "changed", "changed_reworded")
EXAMPLES = pl.Schema(dict.fromkeys((*TEXTS, "rewording", "change", "source"), pl.String))
MOST_WORDS, WORDS_PER_JOB = 26, 50_000
_WITH_A_SYNONYM, _CONTRACTED = 0.25, 0.25


def examples_of(sentence: Parsed, lexicon: Lexicon, seed: int) -> Iterator[tuple[str, ...]]:
    """One for each kind of change that the sentence, or a clause drawn from it, allows."""
    chance = Random(f"{seed} {text_of(sentence)}")
    bases = {
        "sentence": [sentence] * (len(sentence.words) <= MOST_WORDS),
        "clause": list(cores(sentence, lexicon, chance)),
        "description": list(descriptions(sentence, lexicon, chance)),
    }
    for source, base in ((source, base) for source, some in bases.items() for base in some):
        reworded = {name: found for name, (edit, _) in REWORDINGS.items() if (found := list(edit(base, lexicon)))}
        for change, (edit, _) in CHANGES.items() if reworded else ():
            if not (ways := list(edit(base, lexicon))):
                continue
            changed, (name,) = chance.choice(ways), chance.choices([*reworded], [REWORDINGS[n][1] for n in reworded])
            if not (both := list(REWORDINGS[name][0](changed, lexicon))):
                continue
            # The same draws on both sides, so that no surface cue tells them apart.
            lot, has_synonym = chance.random(), chance.random() < _WITH_A_SYNONYM
            others = [some[int(lot * len(some))] for some in (reworded[name], both)]
            if has_synonym:
                further = (list(with_synonyms(each, lexicon)) or [each] for each in others)
                others = [some[int(lot * len(some))] for some in further]
            four = base, others[0], changed, others[1]
            texts = [text_of(each, contracted=chance.random() < _CONTRACTED) for each in four]
            if len({text.lower().replace("n't", " not") for text in texts}) == len(texts):
                yield *texts, name, change, source


def _edit(store: Store, seed: int, lexicon: Lexicon, articles: pl.DataFrame, draft: Draft) -> None:
    sentences = sentences_of(rows_of(articles, store))
    rows = [example for sentence in sentences for example in examples_of(sentence, lexicon, seed)]
    pl.DataFrame(rows, EXAMPLES, orient="row").write_parquet(draft.folder / FILE)


def _lexicon(wordnet: Resource) -> Lexicon:
    return Lexicon(local_path(wordnet.path))


def candidates(tokens: Tokens, wordnet: Resource, seed: int, store: Store, executor: Executor) -> pl.DataFrame:
    """All the examples of some parsed articles."""
    code = [*map(source_checksum, (Parsed, to_surface_ud, Lexicon, text_of, cores, with_synonyms, examples_of))]
    setup = digest(code, tokens.key, wordnet.checksum, seed, package_versions("lemminflect", "wordfreq"))
    parts = {digest(setup, each["article"].to_list()): each for each in in_jobs(tokens.articles, WORDS_PER_JOB)}
    load = partial(_lexicon, wordnet)
    job = Job("Editing", partial(_edit, store, seed), load, "words", files=lambda _: [(wordnet.path,)])
    entries = stored_by(job, STAGE, parts, store, executor, words_in)
    return pl.concat(pl.read_parquet(each.file(FILE), glob=False) for each in entries)


def _letters(texts: pl.Expr) -> pl.Expr:
    return texts.str.to_lowercase().str.replace_all("n['’]t", "not").str.replace_all(r"\W+", "")


def drawn(found: pl.DataFrame, count: int, barred: Collection[str], seed: int) -> pl.DataFrame:
    """In a random order, with each kind of change near its share. None has a `barred` text, however it is spaced."""
    known = pl.DataFrame({"text": list(barred)}, {"text": pl.String}).select(_letters(pl.col("text")))["text"].implode()
    found = found.filter(~pl.any_horizontal(_letters(pl.col(*TEXTS)).is_in(known)))
    found = found.sort(pl.all())  # or the draw would depend on which articles were parsed together
    found = found.unique(["text", "changed"], keep="first", maintain_order=True)
    if not found.height:
        raise IcdsError("No sentence of the corpus can be both reworded and changed. It needs English prose.")
    share = pl.col("change").replace_strict({name: share for name, (_, share) in CHANGES.items()})
    turn = (pl.int_range(pl.len()).over("change") + 1) / share
    shuffled = found.sample(fraction=1, shuffle=True, seed=seed)
    return shuffled.sort(turn, maintain_order=True).head(count).sample(fraction=1, shuffle=True, seed=seed)

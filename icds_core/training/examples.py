"""Examples of four texts: a sentence, its rewording, the sentence changed, and the changed one reworded.

Short clauses are drawn from each sentence too. They are cheap to learn from, and give uses that prose seldom has.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from random import Random

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.store import Draft, Store, digest, package_versions, source_checksum
from icds_core.catalog.fetch import Resource
from icds_core.corpus.jobs import Tokens, in_jobs, rows_of, stored_by, words_in
from icds_core.syntax.edits import ARGUMENTS, Parsed, Word
from icds_core.syntax.labels import to_surface_ud
from icds_core.training.edits import CHANGES, PLACES, REWORDINGS, with_synonyms
from icds_core.training.english import HELPERS, MOVABLE, clauses, sentences_of, text_of
from icds_core.training.lexicon import PERSON, THINGS, Lexicon, inflected

STAGE, FILE, FORMAT_VERSION = "training-examples", "examples.parquet", 1
TEXTS = ("text", "reworded", "changed", "changed_reworded")
EXAMPLES = pl.Schema(dict.fromkeys((*TEXTS, "rewording", "change", "source"), pl.String))
MOST_WORDS, WORDS_PER_JOB = 26, 50_000
_WITH_A_SYNONYM, _CONTRACTED = 0.25, 0.25
_OF_A_NOUN = ("det", "amod", "compound", "flat", "nummod", "nmod:poss", "case")
_SUBJECTS = ("I", "you", "he", "she", "it", "we", "they")


def cores(sentence: Parsed, lexicon: Lexicon, chance: Random) -> Iterator[Parsed]:
    """Each clause with its arguments alone. Where its object is a person, also with two other people."""
    for predicate, subject, _ in clauses(sentence):
        nouns = sentence.nouns_below(predicate, *ARGUMENTS)
        others = ("xcomp", "ccomp") + ("conj",) * (len(nouns) < 2)
        if predicate.tag != "VERB" or predicate.lemma == "be" or sentence.below(predicate, *others):
            continue
        if subject not in nouns or len(nouns) < 2 or any(sentence.below(noun, "conj") for noun in nouns):
            continue
        nouns = nouns[nouns.index(subject) :][:3]
        kept = {word.id for word in (predicate, *nouns, *sentence.below(predicate, *HELPERS, "compound:prt"))}
        for word in (word for noun in nouns for word in sentence.below(noun, *_OF_A_NOUN)):
            kept |= {each.id for each in sentence[sentence.phrase(word, ())]}
        whole = sentence.with_words(replace(predicate, head=0, relation="root"))
        yield (core := replace(whole, words=[word for word in whole.words if word.id in kept]))
        pair = [subject, *core.nouns_below(predicate, "obj", "obl:agent")]
        if len(pair) == 2 and all(map(core.phrase, pair)) and all(_is_person(noun, lexicon) for noun in pair):
            people = [replace(noun, tag="NOUN", inflection="") for noun in pair]
            people = [inflected(noun, chance.choice(lexicon.of_kind(PERSON))) for noun in people]
            yield core.spliced({core.phrase(old): _the(new) for old, new in zip(pair, people, strict=True)})


def _is_person(noun: Word, lexicon: Lexicon) -> bool:
    return lexicon.kind(noun) == PERSON or (noun.tag == "PERSON" and noun.form not in ("it", "them"))


def _the(noun: Word, **place: object) -> list[Word]:
    return [Word("the", "the", "DET", "det", noun.id), replace(noun, is_negated=False, **place)]  # type: ignore[arg-type]


def descriptions(sentence: Parsed, lexicon: Lexicon, chance: Random) -> Iterator[Parsed]:
    """From "a tall tree": "the tree is tall", and with another noun "… taller than the house", "… behind the house"."""
    nouns = [noun for noun in sentence.with_tag("NOUN") if noun.relation != "compound" and lexicon.kind(noun)]
    tense = chance.choice(("VBZ", "VBZ", "VBD"))

    def compared(one: Word, marker: str, other: Word, *adjectives: Word) -> Parsed:
        be = Word("is", "be", "VERB", "root", 0, tense)
        between = [replace(each, relation="xcomp", head=be.id) for each in adjectives]
        between.append(Word(marker, marker, "ADP", "case", other.id))
        subject, oblique = _the(one, relation="nsubj", head=be.id), _the(other, relation="obl", head=be.id)
        return Parsed([*subject, be, *between, *oblique], MOVABLE)

    for noun in nouns:
        alike = [each for each in nouns if each.lemma != noun.lemma and lexicon.kind(each) == lexicon.kind(noun)]
        for adjective in (word for word in sentence.below(noun, "amod") if word.tag == "ADJ"):
            if not adjective.inflection and lexicon.antonyms(adjective):
                subject = _the(noun, relation="nsubj", head=adjective.id)
                if chance.random() < 0.4:
                    pronoun = chance.choice(_SUBJECTS if lexicon.kind(noun) == PERSON else ("it", "they"))
                    subject = [Word(pronoun, pronoun, "PERSON", "nsubj", adjective.id)]
                be = Word("is", "be", "AUX", "cop", adjective.id, tense)
                yield Parsed([*subject, be, replace(adjective, relation="root", head=0)], MOVABLE)
                if alike:
                    yield compared(noun, "than", chance.choice(alike), inflected(adjective, inflection="JJR"))
    things = list({noun.lemma: noun for noun in nouns if lexicon.kind(noun) in THINGS}.values())
    if len(things) > 1:
        one, other = chance.sample(things, 2)
        yield compared(one, chance.choice(PLACES), other)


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


def candidates(tokens: Tokens, wordnet: Resource, seed: int, store: Store, executor: Executor) -> pl.DataFrame:
    """All the examples of some parsed articles."""
    code = [*map(source_checksum, (Parsed, to_surface_ud, Lexicon, text_of, with_synonyms, examples_of))]
    setup = digest(code, tokens.key, wordnet.checksum, seed, package_versions("lemminflect", "wordfreq"))
    parts = {digest(setup, each["article"].to_list()): each for each in in_jobs(tokens.articles, WORDS_PER_JOB)}
    edit, path = partial(_edit, store, seed), wordnet.path
    job = Job("Editing", edit, lambda: Lexicon(local_path(path)), "words", files=lambda _: [(path,)])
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

"""Short clauses drawn from a sentence. They are cheap to learn from, and give uses that prose seldom has."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from icds_core.syntax.edits import ARGUMENTS, Parsed, Word
from icds_core.training.english import HELPERS, MOVABLE, clauses
from icds_core.training.lexicon import PERSON, PLACES, THINGS, Lexicon, inflected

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
                    pronoun = (
                        chance.choice(_SUBJECTS) if lexicon.kind(noun) == PERSON else chance.choice(("it", "they"))
                    )
                    subject = [Word(pronoun, pronoun, "PERSON", "nsubj", adjective.id)]
                be = Word("is", "be", "AUX", "cop", adjective.id, tense)
                yield Parsed([*subject, be, replace(adjective, relation="root", head=0)], MOVABLE)
                if alike:
                    yield compared(noun, "than", chance.choice(alike), inflected(adjective, inflection="JJR"))
    things = list({noun.lemma: noun for noun in nouns if lexicon.kind(noun) in THINGS}.values())
    if len(things) > 1:
        one, other = chance.sample(things, 2)
        yield compared(one, chance.choice(PLACES), other)

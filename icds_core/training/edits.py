"""Edits that keep a sentence's meaning, and edits that change it. Each yields every way in which it can be made."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

from icds_core.syntax import edits
from icds_core.syntax.edits import NOUNS, Parsed, Word
from icds_core.training.english import FINITE, clauses
from icds_core.training.lexicon import PERSON, RELATIONAL, THINGS, TIME, Lexicon, inflected

Edit = Callable[[Parsed, Lexicon], Iterator[Parsed]]
Frame = tuple[str, str]  # a verb, and the preposition of its complement, if that has one

_CONTENT = ("NOUN", "VERB", "ADJ", "ADV")
_LIGHT = "be have do get make take go come give become".split()
_NO_PASSIVE = "be become get resemble cost weigh lack mean equal total comprise measure last remain fit suit".split()
_DATIVES = "give send offer show hand sell lend teach tell bring award grant pass pay owe".split()


def _both_ways(text: str) -> dict[str, str]:
    pairs = [each.strip().split("/") for each in text.split(",")]
    return {other: one for one, other in pairs} | dict(pairs)


_OPPOSITE_PLACES = _both_ways(
    "above/below, over/under, on top of/underneath, in front of/behind, to the left of/to the right of, "
    "north of/south of, east of/west of, before/after, on/beneath"
)
_NEAR = ("next to", "beside", "near", "close to", "far from", "opposite")
PLACES = (*_OPPOSITE_PLACES, *_NEAR, "inside", "outside")
OPPOSITES = _OPPOSITE_PLACES | _both_ways(
    "inside/outside, with/without, into/out of, near/far from, always/never, often/rarely, more/less, most/least, "
    "many/few, up/down"
)
_SYMMETRIC = "marry wed meet resemble equal adjoin border match date meet:with collide:with differ:from compete:with"
TRANSFERS = _both_ways("buy:from/sell:to, borrow:from/lend:to, receive:from/give:to, import:from/export:to")
_VERBS = TRANSFERS | _both_ways(
    "own/belong:to, contain/be:inside, include/be:part of, defeat/lose:to, fear/frighten, cause/result:from, "
    "like/appeal:to"
)
# With its two phrases exchanged, a clause says the same in the other frame.
CONVERSES: dict[Frame, Frame] = {
    one.partition(":")[::2]: other.partition(":")[::2]
    for one, other in (
        *_VERBS.items(),
        *((f"be:{one}", f"be:{other}") for one, other in _OPPOSITE_PLACES.items()),
        *((each, each) for each in (*_SYMMETRIC.split(), *(f"be:{each}" for each in _NEAR))),
    )
}


def _participle(sentence: Parsed, verb: Word) -> str | None:
    is_bound = sentence.below(verb, "xcomp", "ccomp", "iobj", "compound:prt") or verb.inflection == "VBG"
    is_bound = is_bound and not (verb.inflection == "VBG" and sentence.below(verb, "aux"))
    owners = (word for noun in sentence.below(verb, "obj") for word in sentence.below(noun, "nmod:poss"))
    is_own = any(word.tag == "PRON" for word in owners)
    return None if is_bound or is_own or verb.lemma in _NO_PASSIVE else inflected(verb, inflection="VBN").form


def _voices(sentence: Parsed, _: Lexicon) -> Iterator[Parsed]:
    yield from edits.passives(sentence, partial(_participle, sentence))
    for verb, subject, _finite in clauses(sentence):
        for be, agent in zip(sentence.below(verb, "aux:pass"), sentence.nouns_below(verb, "obl:agent"), strict=False):
            patient, by = sentence.phrase(subject), sentence.phrase(agent, ())
            if subject.tag in sentence.movable and patient and by and by.start == sentence.at(verb).stop:
                turned = sentence.with_words(replace(agent, relation="nsubj"), replace(subject, relation="obj"))
                active = inflected(verb, inflection=be.inflection)
                runs = {patient: turned[by][1:], sentence.at(be): [], sentence.at(verb): [active], by: turned[patient]}
                yield from [turned.spliced(runs)] * (not sentence.below(verb, "conj"))


def _moved_phrases(sentence: Parsed, _: Lexicon) -> Iterator[Parsed]:
    """A phrase or a clause goes from the end to the front, or back."""
    for predicate, subject, _finite in (each for each in clauses(sentence) if not each[0].head):
        for word in sentence.below(predicate, "obl", "advcl"):
            run, markers = sentence.phrase(word, ()), {each.lemma for each in sentence.below(word, "case", "mark")}
            if not run or not markers or sentence.below(predicate, "conj"):
                continue
            if run.start == 0 and run.stop <= sentence.phrase(subject).start:
                yield replace(sentence, words=[*sentence.words[run.stop :], *sentence[run]])
            elif not markers & {"of", "as", "than", "to", "by", "into", "that"} and predicate.lemma != "be":
                yield from [edits.fronted(sentence, word)] * (sentence.phrase(subject).start == 0)


def _clefts(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for predicate, subject, verb in (each for each in clauses(sentence) if not each[0].head):
        nouns = sentence.nouns_below(predicate, "nsubj", "nsubj:pass", "obj") if predicate.lemma != "be" else []
        for noun in (noun for noun in nouns if noun.tag in NOUNS and sentence.phrase(subject).start == 0):
            that = "who" if noun == subject and lexicon.kind(noun) == PERSON else "that"
            it, link = _fixed("it was" if verb.inflection == "VBD" else "it is"), _fixed(that)
            yield sentence.spliced({range(0): [it, *sentence[sentence.phrase(noun)], link], sentence.phrase(noun): []})


def _fixed(words: str) -> Word:
    return Word(words, words, "X", "dep", 0)


def _relatives(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for noun in sentence.with_tag("NOUN"):
        for word in sentence.below(noun, "amod") if sentence.phrase(noun).stop == sentence.at(noun).stop else ():
            is_plain = word.tag == "ADJ" and not word.inflection
            if is_plain and lexicon.kind(word) not in (None, RELATIONAL) and (run := sentence.phrase(word, ())):
                link = f"{'who' if lexicon.kind(noun) == PERSON else 'that'} {'are' if noun.inflection else 'is'}"
                if noun.relation not in ("compound", "nmod:poss"):
                    yield sentence.spliced({run: [], sentence.at(noun): [noun, _fixed(link), *sentence[run]]})


def _possessives(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for noun in sentence.with_tag("NOUN"):
        whole, the = sentence.phrase(noun), [each for each in sentence.below(noun, "det") if each.form == "the"]
        for owner in sentence.nouns_below(noun, "nmod", "nmod:poss") if whole else ():
            run, name = sentence.phrase(owner, ()), sentence[sentence.phrase(owner)]
            if not run or owner.tag not in NOUNS or name[-1] != owner:
                continue
            if sentence[run][-1].form in ("'s", "'") and whole.stop == sentence.at(noun).stop:
                yield sentence.spliced({run: [_fixed("the")], sentence.at(noun): [noun, _fixed("of"), *name]})
            elif the and sentence[run][0].form == "of" and (owner.tag == "PROPN" or lexicon.kind(owner) == PERSON):
                ending = _fixed("'" if owner.inflection and owner.form.endswith("s") else "'s")
                yield sentence.spliced({sentence.at(the[0]): [*name, ending], run: []})


def _datives(sentence: Parsed, _: Lexicon) -> Iterator[Parsed]:
    for verb in (verb for verb in sentence.with_tag("VERB") if verb.lemma in _DATIVES):
        for thing in (sentence.phrase(noun) for noun in sentence.nouns_below(verb, "obj") if noun.tag in NOUNS):
            for noun in sentence.nouns_below(verb, "iobj", "obl"):
                run, name = sentence.phrase(noun, ()), sentence[sentence.phrase(noun)]
                if run and run.stop == thing.start and len(name) == len(run):
                    yield sentence.spliced({run: [], thing: [*sentence[thing], _fixed("to"), *name]})
                elif run and run.start == thing.stop and sentence[run][0].form == "to":
                    yield sentence.spliced({thing: [*name, *sentence[thing]], run: []})


def _frames(sentence: Parsed) -> Iterator[tuple[Word, Word, Word, Frame]]:
    """A verb, its subject, a complement, and the frame that joins them."""
    for verb in sentence.with_tag("VERB"):
        for subject in sentence.nouns_below(verb, "nsubj") if not sentence.below(verb, "conj", "compound:prt") else ():
            for other in () if sentence.below(verb, "expl") else sentence.nouns_below(verb, "obj", "obl"):
                marker = " ".join(each.form for each in sentence.below(other, "case"))
                is_transfer = f"{verb.lemma}:{marker}" in TRANSFERS
                if other.relation == "obj" or (marker and bool(sentence.below(verb, "obj")) == is_transfer):
                    yield verb, subject, other, (verb.lemma, marker)


def _is_symmetric(sentence: Parsed) -> bool:
    return any(CONVERSES.get(frame) == frame for *_words, frame in _frames(sentence))


def _converses(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for verb, subject, other, frame in _frames(sentence):
        runs = sentence.phrase(subject), sentence.phrase(other)
        if frame == ("be", "than"):
            for word in (word for word in sentence.below(verb, "xcomp") if word.inflection == "JJR"):
                yield from (sentence.swap(*runs).with_words(each) for each in _opposites(word, lexicon))
        elif frame[1] in PLACES and not all(w.tag == "PROPN" or lexicon.kind(w) in THINGS for w in (subject, other)):
            continue  # as in "under arrest"
        elif frame in CONVERSES and (verb.inflection in FINITE or verb.lemma != "be"):
            (lemma, marker), swapped = CONVERSES[frame], sentence.swap(*runs)
            markers: dict[range, list[Word]] = {swapped.at(each): [] for each in swapped.below(subject, "case")}
            start = swapped.phrase(subject).start
            new = {swapped.at(verb): [inflected(verb, lemma)], range(start, start): [_fixed(marker)] * bool(marker)}
            yield swapped.spliced(markers | new)


def _opposites(word: Word, lexicon: Lexicon) -> list[Word]:
    if word.form in OPPOSITES and word.tag != "NOUN":
        return [replace(word, form=OPPOSITES[word.form], lemma=OPPOSITES[word.form])]
    if word.form.startswith("less "):
        return [inflected(word)]
    less = [replace(word, form=f"less {word.lemma}")] * (word.inflection == "JJR" and word.relation == "xcomp")
    return less + [inflected(word, each) for each in lexicon.antonyms(word) if word.lemma not in _LIGHT]


def _free_words(sentence: Parsed) -> list[Word]:
    """Those that are no part of a compound, a name or a phrasal verb."""
    bound = {each for w in sentence.words if w.relation.startswith(("compound", "punct")) for each in (w.id, w.head)}
    bound -= {word.id for word in sentence.with_tag("VERB") if not sentence.below(word, "compound:prt")}
    return [w for w in sentence.with_tag(*_CONTENT) if w.id not in bound and w.lemma not in _LIGHT and w.form.islower()]


def with_synonyms(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for word in (word for word in _free_words(sentence) if " " not in word.form):
        yield from (sentence.with_words(inflected(word, each)) for each in lexicon.synonyms(word))


def _not_with_antonyms(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    for word, _subject, _finite in clauses(sentence):
        is_bare = not (word.inflection or sentence.below(word, "advmod", "conj", "obl", "xcomp", "ccomp"))
        if word.tag == "ADJ" and is_bare:
            flipped = replace(word, is_negated=not word.is_negated)
            yield from (sentence.with_words(inflected(flipped, each)) for each in lexicon.antonyms(word))


def _swapped_arguments(sentence: Parsed, lexicon: Lexicon, *, oblique: bool) -> Iterator[Parsed]:
    """A time stays in its place, since no verb would take it as a participant."""
    if not _is_symmetric(sentence):
        times = (w for w in sentence.words if w.relation == "obl" and lexicon.kind(replace(w, tag="NOUN")) == TIME)
        yield from edits.swapped_arguments(sentence.with_words(*(replace(w, tag="X") for w in times)), oblique=oblique)


def _swapped_words(sentence: Parsed, _: Lexicon) -> Iterator[Parsed]:
    """Two names, numbers, nouns or verbs. Those in one list, or on the two sides of "be", would change nothing."""
    lists = {word.id: word.head if word.relation in ("conj", "appos") else word.id for word in sentence.words}
    lists |= {word.id: word.head for word in sentence.words if word.relation == "nsubj"}
    free = [*_free_words(sentence), *sentence.with_tag("PROPN", "NUM")]
    free = [word for word in free if word.tag not in ("ADJ", "ADV") and word.relation not in ("compound", "flat")]
    outside_a_name = tuple({word.relation for word in sentence.words} - {"compound", "flat"})
    for one, other in () if _is_symmetric(sentence) else combinations(free, 2):
        if (one.tag, one.inflection) == (other.tag, other.inflection) and lists[one.id] != lists[other.id]:
            runs = [sentence.phrase(word, outside_a_name) for word in (one, other)]
            if all(runs) and one.is_negated == other.is_negated:
                yield sentence.swap(*runs)


def _negations(sentence: Parsed, _: Lexicon) -> Iterator[Parsed]:
    if any(word.form in ("no", "never", "any", "either", "nor", "not") for word in sentence.words):
        return
    for predicate, subject, verb in clauses(sentence):
        yield from [sentence.with_words(replace(predicate, is_negated=not predicate.is_negated))] * 4
        if not predicate.is_negated and verb == predicate and verb.lemma != "be":
            yield sentence.spliced({sentence.at(verb): [_fixed("never"), verb]})
        for noun in () if predicate.is_negated else (subject, *sentence.below(predicate, "obj")):
            articles = (each for each in sentence.below(noun, "det") if each.form in ("a", "an", "some"))
            yield from (sentence.with_words(replace(each, form="no")) for each in articles)


def _antonyms(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    free = _free_words(sentence)
    for word in (word for word in sentence.words if word in free or word.form in OPPOSITES):
        yield from map(sentence.with_words, _opposites(word, lexicon))


def _replacements(sentence: Parsed, lexicon: Lexicon) -> Iterator[Parsed]:
    """Each word by one other of its kind, which the sentence fixes."""
    for word in _free_words(sentence):
        if others := lexicon.of_kind(lexicon.kind(word)):
            other = others[sum(map(ord, "".join(each.form for each in sentence.words))) * 7919 % len(others)]
            yield from [sentence.with_words(inflected(word, other))] * (other not in lexicon.synonyms(word))


# Each with how often it is drawn, beside the others that a sentence allows.
REWORDINGS: dict[str, tuple[Edit, float]] = {
    "voice": (_voices, 8),
    "converse": (_converses, 40),
    "not with an antonym": (_not_with_antonyms, 40),
    "dative": (_datives, 20),
    "conjuncts": (lambda sentence, _: edits.swapped_conjuncts(sentence), 5),
    "possessive": (_possessives, 4),
    "moved phrase": (_moved_phrases, 3),
    "synonym": (with_synonyms, 2),
    "relative clause": (_relatives, 1),
    "cleft": (_clefts, 1),
}
# Each with its share of the examples.
CHANGES: dict[str, tuple[Edit, float]] = {
    "arguments": (partial(_swapped_arguments, oblique=False), 0.25),
    "obliques": (partial(_swapped_arguments, oblique=True), 0.15),
    "words": (_swapped_words, 0.13),
    "adjectives": (lambda sentence, _: edits.swapped_adjectives(sentence), 0.06),
    "negation": (_negations, 0.18),
    "antonym": (_antonyms, 0.15),
    "replacement": (_replacements, 0.08),
}

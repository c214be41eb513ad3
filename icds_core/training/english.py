"""From a parser's tokens to a tree that edits can take, and from an edited tree to a grammatical text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import polars as pl

from icds_core.syntax.edits import NOUNS, Parsed, Word
from icds_core.syntax.labels import to_surface_ud
from icds_core.syntax.tokens import LEMMA
from icds_core.training.lexicon import inflected

SUBJECTS, HELPERS = ("nsubj", "nsubj:pass"), ("aux", "aux:pass", "cop")
FINITE = ("VBD", "VBZ", "VBP")
MOVABLE = (*NOUNS, "PERSON")  # our own tag, for the personal pronouns
_AS_OBJECT = {"I": "me", "he": "him", "she": "her", "we": "us", "they": "them", "you": "you", "it": "it"}
_AS_SUBJECT = {other: one for one, other in _AS_OBJECT.items()}
_CASES = {*_AS_OBJECT, *_AS_SUBJECT}
_IN_FULL = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "ca": "can", "wo": "will"}
_LIKE_DETERMINERS = """other same former latter first second third next last many much few several own such only main
various more most upper lower inner outer entire whole previous""".split()  # and so not to be moved as adjectives are
_PLAIN = re.compile(r"[\w,'-]+|\w[\w,.]+")  # a sentence with brackets, quotes or dashes is left alone
_VOWEL = re.compile(r"(?i)(?!uni(?![mn])|eu|one|us[eu]|ut[io])[aeiou]|hour|hon[eo][sru]|heir|8")


def sentences_of(tokens: pl.DataFrame) -> Iterator[Parsed]:
    """Without their last stop. One that is not written back as it came was misparsed, and is left out."""
    words = to_surface_ud(tokens).with_columns(LEMMA.alias("lemma"), number=(pl.col("id") == 1).cum_sum())
    form, up = pl.col("form").str.replace("’", "'"), (pl.col("up") + 1).fill_null(0)
    rows = words.select("number", form, "lemma", "pos", "relation", up, pl.col("row") + 1)
    for _, own in groupby(rows.iter_rows(), key=lambda row: row[0]):
        *found, last = (_word(*row[1:]) for row in own)
        found += [last] * (last.form not in (".", "!"))
        if len(found) > 1 and all(_PLAIN.fullmatch(w.form) and (w.form[0] != "'" or w.tag == "PART") for w in found):
            sentence = _with_inflections(Parsed.of(found, MOVABLE))
            if _forms(_agreeing(bare := _without_nots(sentence))) == _forms(sentence):
                yield bare


def _word(form: str, lemma: str, tag: str, relation: str, head: int, number: int) -> Word:
    form = _IN_FULL.get(form, "is" if (form, lemma) == ("'s", "be") else form)
    is_person = tag == "PRON" and relation != "nmod:poss" and (form if form == "I" else form.lower()) in _CASES
    tag = "VERB" if lemma == "be" and relation not in HELPERS else "DET" if form.lower() in _LIKE_DETERMINERS else tag
    return Word(form, lemma, "PERSON" if is_person else tag, relation, head, "", number)


def _forms(sentence: Parsed) -> list[str]:
    return [word.form for word in sentence.words]


def verb_group(sentence: Parsed, predicate: Word) -> list[Word]:
    """Its auxiliaries in order, and then the predicate if that is a verb."""
    return [*sentence.below(predicate, *HELPERS), *[predicate] * (predicate.tag == "VERB")]


def clauses(sentence: Parsed) -> Iterator[tuple[Word, Word, Word]]:
    """The predicate, the subject and the finite verb of each clause that states something."""
    subjects = [word for word in sentence.words if word.relation in SUBJECTS]
    for predicate in (word for word in sentence.words if word.relation not in HELPERS):
        if len(own := [each for each in subjects if each.head == predicate.id]) == 1:
            for verb in verb_group(sentence, predicate)[:1]:
                if verb.inflection in FINITE and sentence.at(own[0]).start < sentence.at(verb).start:
                    yield predicate, own[0], verb


def _with_inflections(sentence: Parsed) -> Parsed:
    """Parsers' features are not kept, so they are told from the form and its place."""
    subjects = {word.head for word in sentence.words if word.relation in SUBJECTS}
    finite = {verb.id for word in sentence.words if word.id in subjects for verb in verb_group(sentence, word)[:1]}

    def inflection(word: Word) -> str:
        form, is_finite = word.form.lower(), word.id in finite and word.form != "to"
        if word.tag not in ("VERB", "AUX"):
            marked = {"NOUN": "NNS", "ADJ": "JJR" if form.endswith("er") else "JJS"}
            return marked.get(word.tag, "") if form != word.lemma else ""
        if form in (word.lemma, "am", "are"):
            is_participle = any(each.lemma in ("be", "have") for each in sentence.below(word, *HELPERS))  # as "cut" is
            return "VBP" if is_finite else "VBN" if is_participle else "VB"
        if form.endswith("ing"):
            return "VBG"
        return "VBZ" if form.endswith("s") and form != "was" else "VBD" if is_finite else "VBN"

    return replace(sentence, words=[replace(word, inflection=inflection(word)) for word in sentence.words])


def _without_nots(sentence: Parsed) -> Parsed:
    for predicate, _, verb in list(clauses(sentence)):
        after = sentence.at(verb).stop
        if _forms(sentence)[after : after + 1] == ["not"]:
            is_dummy = verb.lemma == "do" and verb.relation == "aux"
            plain = inflected(predicate, inflection=verb.inflection) if is_dummy else predicate
            sentence = sentence.with_words(replace(plain, is_negated=True))
            sentence = sentence.spliced({range(after - is_dummy, after + 1): []})
    return sentence


def _agreeing(sentence: Parsed) -> Parsed:
    """With each pronoun in its case, each verb in its subject's number, and each "not" in its place."""
    cases = {**dict.fromkeys(SUBJECTS, _AS_SUBJECT), **dict.fromkeys(("obj", "iobj", "obl", "obl:agent"), _AS_OBJECT)}
    sentence = sentence.with_words(
        *(replace(w, form=cases.get(w.relation, {}).get(w.form, w.form)) for w in sentence.with_tag("PERSON"))
    )
    for predicate, subject, verb in list(clauses(sentence)):
        is_plural = subject.inflection == "NNS" or subject.form in ("we", "they", "you", "people")
        is_plural, is_known = is_plural or bool(sentence.below(subject, "conj")), subject.tag in MOVABLE
        if is_known and (verb.tag == "VERB" or verb.lemma in ("be", "have")) and verb.inflection != "VBD":
            verb = inflected(verb, inflection="VBP" if is_plural or subject.form == "I" else "VBZ")
        if is_known and verb.lemma == "be":
            present = "am" if subject.form == "I" else verb.form
            verb = replace(verb, form=("were" if is_plural else "was") if verb.inflection == "VBD" else present)
        verbs = [verb, *[replace(verb, form="not", id=0)] * predicate.is_negated]
        if predicate.is_negated and verb.tag == "VERB" and verb.lemma != "be":
            verbs = [replace(inflected(verb, "do"), id=0), verbs[1], inflected(verb, inflection="VB")]
        sentence = sentence.spliced({sentence.at(verb): verbs})
    return sentence


def text_of(sentence: Parsed, *, contracted: bool = False) -> str:
    text = " ".join(_forms(_agreeing(sentence))).strip(", ").replace(" - ", "-")
    text = re.sub(r"(?: ,)+", ",", re.sub(r" ('s?)(?= |$)", r"\1", text)).replace("can not", "cannot")
    text = re.sub(r"\ban? (?=(\w+))", lambda found: "an " if _VOWEL.match(found[1]) else "a ", text)
    if contracted:
        text = re.sub(r"\b(do|does|did|is|are|was|were|has|have|had|could|would|should) not\b", r"\1n't", text)
    return text[0].upper() + text[1:] + "."

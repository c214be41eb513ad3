"""Moving the phrases of an English sentence. Each edit gives a tree again, so that another can follow it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, count

NOUNS = ("NOUN", "PROPN")
ARGUMENTS = ("nsubj", "nsubj:pass", "obj", "iobj", "obl", "obl:agent")
_new_ids = count(-1, -1)


@dataclass(frozen=True)
class Word:
    form: str
    lemma: str
    tag: str  # UD's, as is the relation
    relation: str
    head: int  # its id, or 0
    inflection: str = ""  # as in the Penn Treebank: NNS, VBD, JJR
    id: int = field(default_factory=lambda: next(_new_ids))
    is_negated: bool = False  # by a "not" that is no word of the tree


@dataclass(frozen=True)
class Parsed:
    words: Sequence[Word]
    movable: tuple[str, ...] = NOUNS  # the tags of the phrases that edits move

    @classmethod
    def of(cls, words: Sequence[Word], movable: tuple[str, ...] = NOUNS) -> "Parsed":
        """Without the capital that starts a sentence."""
        first = words[0]
        if first.tag != "PROPN" and first.form.istitle() and first.form != "I":
            first = replace(first, form=first.form.lower())
        return cls([first, *words[1:]], movable)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {word.id: place for place, word in enumerate(self.words)}

    def at(self, word: Word) -> range:
        return range(self._places[word.id], self._places[word.id] + 1)

    def __getitem__(self, run: range) -> Sequence[Word]:
        return self.words[run.start : run.stop]

    def with_tag(self, *tags: str) -> list[Word]:
        return [each for tag in tags for each in self.words if each.tag == tag]

    def below(self, head: Word, *relations: str) -> list[Word]:
        return [each for each in self.words if each.head == head.id and each.relation in relations]

    def nouns_below(self, head: Word, *relations: str) -> list[Word]:
        return [each for each in self.below(head, *relations) if each.tag in self.movable and self.phrase(each)]

    def phrase(self, head: Word, without: tuple[str, ...] = ("case", "cc", "punct")) -> range:
        """The places of a word and all that hangs from it. It is empty if they are not one run."""
        inside, level = [head], [each for each in self.words if each.head == head.id and each.relation not in without]
        while level:
            inside, above = inside + level, {each.id for each in level}
            level = [each for each in self.words if each.head in above and each.id != head.id]  # or a loop never ends
        places = sorted(self._places[each.id] for each in inside)
        return range(places[0], places[-1] + 1) if places[-1] - places[0] + 1 == len(places) else range(0)

    def spliced(self, runs: Mapping[range, Iterable[Word]]) -> "Parsed":
        """With other words in place of each run. The runs do not overlap."""
        words = list(self.words)
        for run in sorted(runs, key=lambda run: (run.start, run.stop), reverse=True):
            words[run.start : run.stop] = runs[run]
        return replace(self, words=words)

    def with_words(self, *words: Word) -> "Parsed":
        """Each in place of the one with its id."""
        return self.spliced({self.at(word): [word] for word in words})

    def swap(self, one: range, other: range) -> "Parsed":
        """Two phrases change places and roles. A preposition that stays behind hangs from the newcomer."""
        inside = {word.id for run in (one, other) for word in self[run]}
        a, b = (next(w for w in self[run] if self._places.get(w.head, -1) not in run) for run in (one, other))
        heir = {a.id: b.id, b.id: a.id}
        left = (replace(word, head=heir[word.head]) for word in self.words if word.head in heir)
        tops = (replace(new, head=heir.get(old.head, old.head), relation=old.relation) for new, old in ((a, b), (b, a)))
        hung = self.with_words(*(word for word in left if word.id not in inside), *tops)
        return hung.spliced({one: hung[other], other: hung[one]})


def swapped_arguments(sentence: Parsed, *, oblique: bool, roles: Sequence[str] = ARGUMENTS) -> Iterator[Parsed]:
    for verb in sentence.with_tag("VERB"):
        for one, other in combinations(sentence.nouns_below(verb, *roles), 2):
            if ("obl" in (one.relation, other.relation)) == oblique:
                yield sentence.swap(sentence.phrase(one), sentence.phrase(other))


def swapped_adjectives(sentence: Parsed) -> Iterator[Parsed]:
    for one, other in combinations([each for each in sentence.with_tag("ADJ") if each.relation == "amod"], 2):
        if one.head != other.head:
            yield sentence.swap(sentence.at(one), sentence.at(other))


def swapped_conjuncts(sentence: Parsed) -> Iterator[Parsed]:
    for first in sentence.with_tag(*NOUNS, "ADJ"):
        conjuncts = [] if sentence.below(first, "cop") else sentence.below(first, "conj")
        if len(conjuncts) == 1 and conjuncts[0].tag == first.tag:
            one, other = sentence.phrase(first, ("case", "cc", "conj", "punct")), sentence.phrase(conjuncts[0])
            if one and other and one.stop < other.start:
                yield sentence.swap(one, other)


def passives(sentence: Parsed, participle_of: Callable[[Word], str | None]) -> Iterator[Parsed]:
    """Of the verbs for which there is a participle."""
    for verb in sentence.with_tag("VERB"):
        subjects, objects = sentence.nouns_below(verb, "nsubj"), sentence.nouns_below(verb, "obj")
        if not (subjects and objects) or verb.lemma == "have" or sentence.below(verb, "conj"):
            continue
        agent, patient, place = sentence.phrase(subjects[0]), sentence.phrase(objects[0]), sentence.at(verb)
        has_do = any(each.lemma == "do" for each in sentence.below(verb, "aux"))
        if has_do or agent.stop > place.start or patient.start != place.stop or not (participle := participle_of(verb)):
            continue
        present, past = ("are", "were") if objects[0].inflection == "NNS" else ("is", "was")
        forms = {"VBD": past, "VBZ": present, "VBP": present, "VB": "be"}
        be = forms.get(verb.inflection, "being" if verb.form.endswith("ing") else "been")
        turned = sentence.with_words(
            replace(subjects[0], relation="obl:agent"), replace(objects[0], relation="nsubj:pass")
        )
        verbs = [
            Word(be, "be", "AUX", "aux:pass", verb.id, verb.inflection),
            replace(verb, form=participle, inflection="VBN"),
        ]
        by = Word("by", "by", "ADP", "case", subjects[0].id)
        yield turned.spliced({agent: turned[patient], place: verbs, patient: [by, *turned[agent]]})


def fronted(sentence: Parsed, head: Word) -> Parsed:
    run = sentence.phrase(head, ())
    return sentence.spliced({range(0): [*sentence[run], Word(",", ",", "PUNCT", "punct", head.head)], run: []})


def frontings(sentence: Parsed) -> Iterator[Parsed]:
    for verb in sentence.with_tag("VERB"):
        for oblique in sentence.nouns_below(verb, "obl") if verb.head == 0 else ():
            if sentence.phrase(oblique, ()).start >= sentence.at(verb).stop:
                yield fronted(sentence, oblique)


def shortenings(sentence: Parsed) -> Iterator[Parsed]:
    for word in sentence.words:
        if word.relation in ("amod", "nmod") and 0 < len(run := sentence.phrase(word, ())) <= 4:
            yield sentence.spliced({run: []})

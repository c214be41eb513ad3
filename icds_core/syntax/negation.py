"""The scope of negation: which words of a text are denied."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, cached_property

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, Mask
from icds_core.syntax.roles import Grammar, WordRoles
from icds_core.syntax.tokens import LEMMA

AFFIXED = "affixed"  # beside ADJ and VERB, a key of the words that are the negative one of two antonyms
NegativeWords = Mapping[str, list[str]]

# English puts un- and non- before more words than any list holds, but not in "under", "union" or "unanimous".
_NEW_NEGATIVE, _NO_NEGATIVE = r"^(un|non-?)\p{L}{4,}$", r"^(under|uni[^mnd]|unanim|nonetheless)"
_OUTSIDE = ("conj", "parataxis", "advcl", "acl")  # clauses that the negation of the one above does not reach
_MODIFIERS = ("advmod", "amod", "compound")
_ARGUMENTS = ("nsubj", "obj", "iobj", "xcomp")
_ANSWERS = ("no", "non", "não")

_label, _pos, _up, _form, _lemma, _clause = map(pl.col, ("relation", "pos", "up", "form", "lemma", "clause"))
_row = pl.int_range(pl.len())


def negated_words(tokens: pl.DataFrame, roles: WordRoles, grammar: Grammar, negative: NegativeWords) -> Mask:
    """Several negators of one word are one negation, as in "ne … pas". A negative word undoes it: "not unkind"."""
    form = _form.str.to_lowercase().str.replace("’", "'")
    words = tokens.select(
        "article", "relation", "pos", up=_up.fill_null(-1), form=form, lemma=LEMMA, clause=pl.Series(roles.clauses)
    )
    # spaCy makes the first of two clauses that a comma joins a complement of the second.
    is_apart = (_row == _clause) & (_label.is_in(_OUTSIDE) | ((_label == "ccomp") & (_row < _up)))
    # "There is no man playing" denies the playing, where "No man who plays is sad" does not.
    with_no = _up.filter((_label == "det") & _is_listed(grammar.negators.split())).implode()
    is_apart &= ~((_label == "acl") & _up.is_in(with_no) & (_up.gather(_up).is_between(0, _up)))
    above = pl.when(is_apart).then(-1).otherwise(_up)
    above = pl.when(is_apart & (_label == "conj") & (_up >= 0)).then(above.gather(_up)).otherwise(above)
    words = words.with_columns(
        above=above,
        is_negator=_is_listed(grammar.negators.split()) & ~_pos.is_in(("INTJ", "PROPN", "VERB")),
    )
    negated = _spread(*_negator_sites(words, grammar))
    if negative:
        negated ^= _spread(_negative_word_sites(words, grammar, negative), words["above"].to_numpy())
    return negated


def _spread(turns: Mask, above: Ints) -> Mask:
    """The words that have an odd number of turns at or above them."""
    for _ in range(len(turns).bit_length() * turns.any()):  # each round doubles the path that a word has seen
        if (above < 0).all():
            break
        turns, above = turns ^ (turns[above] & (above >= 0)), np.where(above >= 0, above[above], -1)
    return turns


def _is_listed(words: Collection[str]) -> pl.Expr:
    return _form.is_in(words) | _lemma.is_in(words)


def _negative_word_sites(words: pl.DataFrame, grammar: Grammar, negative: NegativeWords) -> Mask:
    """A clause's predicate negates itself, and a modifier with an affix its head."""
    is_clause = _row == _clause
    is_new = _form.str.contains(_NEW_NEGATIVE) & ~_form.str.contains(_NO_NEGATIVE) & _pos.is_in(("ADJ", "ADV", "VERB"))
    is_affixed = (_is_listed(negative[AFFIXED]) | is_new) & ~_is_listed(grammar.negators.split())
    is_antonym = pl.any_horizontal((_pos == tag) & _lemma.is_in(negative[tag]) for tag in ("ADJ", "VERB"))
    site = pl.when(_label.is_in(_MODIFIERS) & (_up >= 0) & ~is_clause).then(_up).otherwise(_row)
    sites = words.select(site.filter(is_affixed | (is_antonym & is_clause))).to_series().to_numpy()
    return np.asarray(np.bincount(sites, minlength=words.height) % 2 == 1)


def _negator_sites(words: pl.DataFrame, grammar: Grammar) -> tuple[Mask, Ints]:
    """The words at which a negation starts, and for each word the one whose negation it takes on, or -1."""
    turns, above = np.zeros(words.height, bool), words["above"].to_numpy(writable=True)
    texts = words["article"].to_numpy()
    rows = np.flatnonzero(np.isin(texts, texts[words["is_negator"].to_numpy()]))
    if len(rows):
        found = _Negators(words[rows], rows, grammar)
        sites = found.sites()
        turns[rows[list(sites)]] = True
        for word, first in found.firsts.items():
            if word in found.contrasted:
                above[rows[word]] = -1
            elif word in sites:  # "no view and no bath": the second is not negated twice
                above[rows[word]] = above[rows[first]]
            elif found.shares_negation(word):
                above[rows[word]] = rows[first]
    return turns, above


@cache
def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


class _Negators:
    """The texts that have a negator, read word by word. A word is its number among theirs."""

    def __init__(self, words: pl.DataFrame, rows: Ints, grammar: Grammar) -> None:
        self.grammar, self.contrasts = grammar, _listed(grammar.contrasts)
        self.text, self.form, self.lemma, self.pos, self.label = (
            words[name].to_list() for name in ("article", "form", "lemma", "pos", "relation")
        )
        heads = words["up"].to_numpy()
        self.up: list[int] = np.where(heads < 0, np.arange(len(rows)), np.searchsorted(rows, heads)).tolist()
        self.clause: list[int] = np.searchsorted(rows, words["clause"].to_numpy()).tolist()
        self.negators = set(words["is_negator"].arg_true())
        self.firsts = {word: self.up[word] for word in (words["relation"] == "conj").arg_true() if heads[word] >= 0}
        self.conjunctions = self._conjunctions(words["relation"].is_in(("cc", "conj")).arg_true().to_list())
        self.contrasted = {
            word
            for word, conjunction in self.conjunctions.items()
            if conjunction in self.contrasts and self.label[self.firsts[word]] != "amod"
        }
        self.dependents: dict[int, list[int]] = defaultdict(list)
        for word, head in enumerate(self.up):
            self.dependents[head].append(word)
        self.with_negative_subject: set[int] = set()

    def _conjunctions(self, words: list[int]) -> dict[int, str]:
        """Of each later conjunct: the one before it or, in a list, the next. Each is rehung on its conjunct."""
        found: dict[int, str] = {}
        waiting: dict[int, list[int]] = defaultdict(list)
        for word in reversed(words):
            first = self.up[word] if word in self.firsts else self.firsts.get(self.up[word], self.up[word])
            later = waiting[first]
            if word in self.firsts:
                found[word] = found[later[-1]] if later and found[later[-1]] not in self.contrasts else ""
                later.append(word)
            elif later and word > first:
                self.up[word], found[later[-1]] = later[-1], self.form[word]
        return found

    def _beside(self, word: int, steps: int, values: list[str]) -> str:
        at = word + steps
        return values[at] if 0 <= at < len(values) and self.text[at] == self.text[word] else ""

    def _is_subject(self, word: int) -> bool:
        """That of a passive has become an `obj`."""
        return self.label[word] in ("nsubj", "expl") or (self.label[word] == "obj" and word < self.up[word])

    def sites(self) -> set[int]:
        """The words at which a negation starts."""
        idioms = {word for word in self.negators if self._is_idiom(word)}
        negators = [word for word in self.negators - idioms if not self._is_other_word(word)]
        # In "n'est pas seulement", the idiom takes "ne" with it.
        limited = {self.up[word] for word in idioms}
        sites, phrases = set(), set()
        for word in (word for word in negators if self.form[word] not in ("ne", "n'") or self.up[word] not in limited):
            site = self._negated_by(word)
            if following := self._following(word):
                sites.add(following)
            elif self.label[word] in ("case", "mark", "amod", "compound"):
                sites.add(site)
            elif self.clause[site] != site and not self._reaches_clause(site):
                phrases.add(site)
            elif not self._is_asked(word):
                if self._is_subject(site):
                    self.with_negative_subject.add(self.clause[site])
                is_repeated = self.clause[site] != site and self._is_under_negator(self.clause[site])
                sites.update(() if is_repeated else self._denied_in(self.clause[site]))
        # "No habló de nadie", "neither tea nor coffee": within a negated clause they only repeat its negation.
        return sites | {site for site in phrases if self.clause[site] not in sites or site in self.contrasted}

    def _is_idiom(self, word: int) -> bool:
        around = [self._beside(word, steps, self.form) for steps in range(-2, 2)]
        if self._beside(word, 1, self.pos) in ("", "PUNCT"):
            around[-1] = "."
        return not _listed(self.grammar.idioms).isdisjoint(map("_".join, (around[:3], around[1:], around[2:])))

    def _is_other_word(self, word: int) -> bool:
        """The noun in "un pas", the answer in "No, she left", or the number sign in "invoice no 123"."""
        if self.pos[word] == "NOUN":  # as spaCy also tags "none of them"
            is_modified = any(each < word and self.pos[each] != "ADV" for each in self.dependents[word])
            return is_modified or self.label[word] not in _ARGUMENTS or self.form[word] in _ANSWERS
        if self.form[word] not in _ANSWERS or self._is_hyphenated(word):
            return False
        before, after = self._beside(word, -1, self.pos), self._beside(word, 1, self.pos)
        if self.label[word] == "discourse" or (before in ("", "PUNCT") and after == "PUNCT"):
            return True
        has_stop = self._beside(word, 1, self.form) in (".", ":", "#")
        if self.form[word] != "no" or not re.search(r"\d", self._beside(word, 1 + has_stop, self.form)):
            return False
        # It is a negator in "there is no 24-hour service".
        return has_stop or before in ("NOUN", "PROPN", "DET") or self.pos[self.up[word]] != "NOUN"

    def _is_hyphenated(self, word: int) -> bool:
        return self._beside(word, 1, self.form) == "-" and self._beside(word, 2, self.pos) not in ("", "PUNCT")

    def _following(self, word: int) -> int | None:
        """The word that a negator is of in "no-fly zone" or "tea, not coffee", wherever a parser has hung it."""
        if self._is_hyphenated(word):
            return word + 2
        if self.label[word] != "advmod" or self.up[word] > word or self._beside(word, -1, self.form) != ",":
            return None
        steps = 1
        while self._beside(word, steps, self.label) in ("det", "case", "amod", "compound", "nmod:poss"):
            steps += 1
        return word + steps if self._beside(word, steps, self.pos) in ("NOUN", "PROPN", "PRON") else None

    def _negated_by(self, word: int) -> int:
        """The word that a negator is of. A pronoun is its own."""
        label, head = self.label[word], self.up[word]
        if label == "case":
            # In spaCy's English trees, "without" hangs beside its noun, and the verb of "without paying" from it.
            verbs = (each for each in self.dependents[word] if self.label[each] == "advcl")
            marker = ":" + self.form[word]
            nouns = (each for each in self.dependents[head] if each > word and self.label[each].endswith(marker))
            return next(verbs, next(nouns, max(head, word)))
        if label in ("aux", "cop", "dep"):
            return self.clause[word]
        site = head if label in (*_MODIFIERS, "mark", "det", "cc", "fixed") else word
        while site != self.clause[site] and (self.label[site] in ("nmod:poss", "aux", "cop") or self._is_degree(site)):
            site = self.up[site]
        return site

    def _is_degree(self, word: int) -> bool:
        is_degree = self.form[word] in _listed(self.grammar.degrees) or word in self.negators
        return is_degree and self.label[word] in ("advmod", "amod", "det")

    def _reaches_clause(self, phrase: int) -> bool:
        """So it does in "has no view" and "spoke to nobody", but not in "with no view" or "for no reason"."""
        kind, _, marker = self.label[phrase].partition(":")
        if kind != "obl":
            return kind in _ARGUMENTS
        if not marker or marker in _listed(self.grammar.negators):
            return phrase in self.negators and not marker
        is_aside = not _listed(self.grammar.asides).isdisjoint((marker, f"{marker}_{self.lemma[phrase]}"))
        return not is_aside or self.form[phrase] in ("nobody", "one")

    def _is_under_negator(self, clause: int) -> bool:
        """In "no quiero ver nada", the infinitive has its negation from above."""
        beside = self.dependents[self.up[clause]] if self.label[clause] == "xcomp" else []
        return any(each in self.negators and self.label[each] == "advmod" for each in beside)

    def _denied_in(self, clause: int) -> list[int]:
        """The clause, but of "did not buy tea but coffee" only "tea"."""
        phrases = (each for each in self.dependents[clause] if self.clause[each] != each)
        return [each for each in phrases if not self.contrasted.isdisjoint(self.dependents[each])] or [clause]

    @cached_property
    def _stretches(self) -> list[range]:
        """For each word, the words between the punctuation marks around it."""
        stretches: list[range] = []
        for word, form in enumerate(self.form):
            if (self.pos[word] == "PUNCT" and form != "-") or not self._beside(word, 1, self.form):
                stretches += [range(len(stretches), word + 1)] * (word + 1 - len(stretches))
        return stretches

    def _is_asked(self, word: int) -> bool:
        """Whether it is in a question of yes or no, which opens with its verb: "Didn't she call?", "…, didn't she?"."""
        stretch = self._stretches[word]
        opener = next(each for each in stretch if each == word or self.pos[each] not in ("CCONJ", "INTJ"))
        is_verbal = self.pos[opener] in ("AUX", "VERB") or (opener in self.negators and self.label[opener] == "advmod")
        clause = self.clause[word]
        if not is_verbal or self.clause[opener] != clause or self.label[clause] in ("advcl", "acl"):
            return False
        if "?" in self.form[stretch[-1]]:
            return True
        if not any(self._is_subject(each) and each in stretch for each in self.dependents[clause]):
            return False
        end = stretch[-1]
        while not re.search("[.?!¿;]", self.form[end]) and self._beside(end, 1, self.form):
            end = self._stretches[end + 1][-1]
        # "Isn't it lovely" needs no question mark, but "Don't you touch it" is an order.
        opens_text = not self._beside(opener, -1, self.form) and self.form[opener] != "do"
        return self.pos[opener] == "AUX" and ("?" in self.form[end] or (opens_text and self.form[end] != "."))

    def shares_negation(self, word: int) -> bool:
        """Whether a later conjunct stands under the negator of the first: "do not wash or dry"."""
        first, conjunction = self.firsts[word], self.conjunctions[word]
        if self.clause[word] != word:
            return True
        if any(map(self._is_subject, self.dependents[word])):
            return False
        if first in self.with_negative_subject:
            return True
        if any(self.label[each] in ("aux", "cop") and self.pos[each] == "AUX" for each in self.dependents[word]):
            return False
        is_alike = (self.form[word] == self.lemma[word]) == (self.form[first] == self.lemma[first])
        # "Do not drink and drive", but "did not call and left"
        is_one_act = is_alike and word == first + 2 and self.label[first + 1] == "cc"
        return is_one_act or conjunction in _listed(self.grammar.alternatives)

"""Which words stand in the scope of a negation."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from icds_core.base.arrays import Mask
from icds_core.syntax.grammars import Grammar
from icds_core.syntax.roles import WordRoles
from icds_core.syntax.tokens import LEMMA

AFFIXED = "affixed"  # beside ADJ and VERB, a key of the words that are the negative one of two antonyms
NegativeWords = Mapping[str, list[str]]

# English puts un- and non- before more words than any list holds, but not in "under", "union" or "unanimous".
_NEW_NEGATIVE, _NO_NEGATIVE = r"^(un|non-?)\p{L}{4,}$", r"^(under|uni[^mnd]|unanim|nonetheless)"
_OUTSIDE = ("conj", "parataxis", "advcl", "acl")  # clauses that the negation of the one above does not reach
_MODIFIERS = ("advmod", "amod", "compound")

_label, _pos, _up, _form, _lemma = map(pl.col, ("relation", "pos", "up", "form", "lemma"))
_row = pl.int_range(pl.len())


def negated_words(tokens: pl.DataFrame, roles: WordRoles, grammar: Grammar, negative: NegativeWords) -> Mask:
    """Several negators of one word are one negation, as in "ne … pas". A negative word undoes it: "not unkind"."""
    form = pl.col("form").str.to_lowercase().str.replace("’", "'")
    words = tokens.select("relation", "pos", "article", up=pl.col("up").fill_null(-1), form=form, lemma=LEMMA)
    turns = _under_negators(words, roles, grammar)
    if negative:
        turns ^= _under_negative_words(words, roles, grammar, negative)
    is_apart = words["relation"].is_in(_OUTSIDE).to_numpy() & (roles.clauses == np.arange(words.height))
    above = np.where(is_apart, -1, words["up"].to_numpy())
    for _ in range(words.height.bit_length()):  # each round doubles the stretch of the path that a word has seen
        if (above < 0).all():
            break
        turns, above = turns ^ (turns[above] & (above >= 0)), np.where(above >= 0, above[above], -1)
    return turns


def _is_listed(words: Collection[str]) -> pl.Expr:
    return _form.is_in(words) | _lemma.is_in(words)


def _ahead(steps: int, test: pl.Expr) -> pl.Expr:
    return (test & (pl.col("article") == pl.col("article").shift(steps))).shift(-steps).fill_null(False)


def _under_negators(words: pl.DataFrame, roles: WordRoles, grammar: Grammar) -> Mask:
    """The words that a negator is of: what "not" modifies, the noun of "without", the clause of "no" or "nobody"."""
    is_negator = _is_listed(grammar.negators) & ~_pos.is_in(("INTJ", "NOUN", "PROPN", "VERB"))
    is_hyphenated = _ahead(1, _form == "-") & _ahead(2, _pos != "PUNCT")  # as in "no-fly zone"
    site = (
        pl.when(is_hyphenated)
        .then(_row + 2)
        .when(_label.is_in((*_MODIFIERS, "mark")) & (_up >= 0))
        .then(_up)
        .when(_label == "case")
        .then(_row)
        .otherwise(pl.Series(roles.clauses))
    )
    # In spaCy's English trees, the verb of "without paying" hangs from the preposition.
    is_under = (_label == "advcl") & (_up >= 0) & (is_negator & (_label == "case")).gather(_up)
    is_marked = _label.str.extract(":(.*)").is_in(grammar.negators).fill_null(False)
    is_limited = _row.is_in(site.filter(is_negator & _ahead(1, _form.is_in(grammar.only))).implode())
    found = (_row.is_in(site.filter(is_negator).implode()) & ~is_limited) | is_marked | is_under
    return words.select(found).to_series().to_numpy(writable=True)


def _under_negative_words(words: pl.DataFrame, roles: WordRoles, grammar: Grammar, negative: NegativeWords) -> Mask:
    """A clause's predicate negates itself, and a modifier with an affix its head."""
    is_clause = _row == pl.Series(roles.clauses)
    is_new = _form.str.contains(_NEW_NEGATIVE) & ~_form.str.contains(_NO_NEGATIVE) & _pos.is_in(("ADJ", "ADV", "VERB"))
    is_affixed = (_is_listed(negative[AFFIXED]) | is_new) & ~_is_listed(grammar.negators)
    is_antonym = pl.any_horizontal((_pos == tag) & _lemma.is_in(negative[tag]) for tag in ("ADJ", "VERB"))
    site = pl.when(_label.is_in(_MODIFIERS) & (_up >= 0) & ~is_clause).then(_up).otherwise(_row)
    sites = words.select(site.filter(is_affixed | (is_antonym & is_clause))).to_series().to_numpy()
    return np.asarray(np.bincount(sites, minlength=words.height) % 2 == 1)

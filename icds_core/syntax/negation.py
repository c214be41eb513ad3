"""Which words stand in the scope of a negation."""

from collections.abc import Mapping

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

_label, _pos = pl.col("relation"), pl.col("pos")


def negated_words(tokens: pl.DataFrame, roles: WordRoles, grammar: Grammar, negative: NegativeWords) -> Mask:
    """Several negators of one clause are one negation, as in "ne … pas". A negative word undoes it: "not unkind"."""
    form, count = pl.col("form").str.to_lowercase().str.replace("’", "'"), tokens.height
    words = tokens.select("relation", "pos", "up", "article", form=form, lemma=LEMMA)
    form, lemma = pl.col("form"), pl.col("lemma")
    is_limited = (form.shift(-1) == grammar.only) & (pl.col("article").shift(-1) == pl.col("article"))
    is_listed = form.is_in(grammar.negators) | lemma.is_in(grammar.negators)
    is_affixed = form.is_in(negative.get(AFFIXED, [])) | lemma.is_in(negative.get(AFFIXED, []))
    if negative:
        is_new = form.str.contains(_NEW_NEGATIVE) & ~form.str.contains(_NO_NEGATIVE)
        is_affixed |= is_new & _pos.is_in(("ADJ", "ADV", "VERB"))
    columns = words.select(
        up=pl.col("up").fill_null(-1),
        is_negator=is_listed & ~is_limited.fill_null(False) & ~_pos.is_in(("INTJ", "NOUN", "PROPN")),
        is_modifier=_label.is_in(("advmod", "amod", "compound")),
        is_preposition=_label.is_in(("case", "mark")),
        is_without=_label.str.extract(":(.*)").is_in(grammar.negators).fill_null(False),
        is_affixed=is_affixed & ~is_listed,
        is_antonym=pl.any_horizontal((_pos == tag) & lemma.is_in(negative.get(tag, [])) for tag in ("ADJ", "VERB")),
        is_apart=_label.is_in(_OUTSIDE),
    )
    up, is_negator, is_modifier, is_preposition, is_without, affixed, is_antonym, is_apart = (
        column.to_numpy() for column in columns
    )
    own = np.arange(count)
    is_clause, modified = roles.clauses == own, np.where(is_modifier & (up >= 0), up, own)
    # "not" negates what it modifies, "without" its noun, and "no" or "nobody" the clause.
    sites = np.where(is_modifier | is_preposition, modified, roles.clauses)
    turns = np.bincount(sites[is_negator], minlength=count).astype(bool) | is_without
    is_negative = affixed | (is_antonym & is_clause)
    turns ^= np.bincount(np.where(is_clause, own, modified)[is_negative], minlength=count) % 2 == 1
    above = np.where(is_apart & is_clause, -1, up)
    for _ in range(count.bit_length()):  # each round doubles the stretch of the path that a word has seen
        if (above < 0).all():
            break
        turns, above = turns ^ (turns[above] & (above >= 0)), np.where(above >= 0, above[above], -1)
    return turns

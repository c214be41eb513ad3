"""Who does what to whom: each word's role, from a batch's tokens with UD's labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Ints, Mask, offsets_of
from icds_core.syntax.grammars import Grammar
from icds_core.syntax.tokens import LEMMA

AGENT, PATIENT, PREDICATE, OBLIQUE, OTHER = "agent", "patient", "predicate", "oblique", "other"
_CONTENT = ("NOUN", "PROPN", "PRON", "NUM", "VERB", "ADJ", "ADV", "X")

_up, _label, _pos = map(pl.col, ("up", "relation", "pos"))
_row = pl.int_range(pl.len())


@dataclass(frozen=True)
class WordRoles:
    """Each array has an item for each word of the batch."""

    names: list[str]  # of the roles that occur. An oblique's ends in its preposition: "oblique:with"
    numbers: Ints  # each word's place among them
    phrases: Ints  # the word that it has its role from, which may be itself
    heads: Ints  # a conjunct has the head of the first conjunct; a root has -1
    clauses: Ints  # the nearest verb, or complement of a copula, at or above it
    is_content: Mask
    usual_order: Ints  # the words, with each agent before its verb, and its patient and then its obliques after it

    def of(self, word: int) -> str:
        return self.names[self.numbers[word]]


def nearest(is_wanted: Mask, heads: Ints) -> Ints:
    """For each word, the nearest wanted word at or above it, or else its root."""
    found = np.where(is_wanted | (heads < 0), np.arange(len(heads)), heads)
    for _ in range(len(heads).bit_length()):
        found, before = found[found], found
        if np.array_equal(found, before):
            break
    return found


def _in_order(heads: Ints, ranks: Ints) -> Ints:
    """A word's dependents stand by their ranks, with the word itself at 0. Equals keep their order."""
    words = np.arange(len(heads))
    # Each word is listed twice: under itself, as a word, and under its head, as a phrase.
    above = np.concatenate([words, np.where(heads < 0, len(heads), heads)])
    listed = np.argsort(above * 8 + np.concatenate([words * 0, np.where(heads < 0, 0, ranks)]), kind="stable")
    return _walked(listed, offsets_of(np.bincount(above, minlength=len(heads) + 1)))


@njit(cache=True, nogil=True)
def _walked(listed: Ints, offsets: Ints) -> Ints:
    count = len(offsets) - 2
    order, to_do, done, top = np.empty(count, np.int64), np.empty(2 * count + 1, np.int64), 0, 0
    to_do[0] = 2 * count  # the phrase that holds all the roots
    while top >= 0:
        item, top = to_do[top], top - 1
        if item < count:
            order[done], done = item, done + 1
            continue
        for place in range(offsets[item - count + 1] - 1, offsets[item - count] - 1, -1):
            top += 1
            to_do[top] = listed[place]
    return order[:done]


def _has(dependent: pl.Expr) -> pl.Expr:
    return _row.is_in(_up.filter(dependent).implode())


def _with_passives(tokens: pl.DataFrame, auxiliary: str, by: str) -> pl.DataFrame:
    """Where a parser has marked the passive, its agent is already the subject, and stays so."""
    in_passive = (_has((_label == "aux") & LEMMA.eq(auxiliary)) & (_pos == "VERB")).gather(_up)
    is_agent = _label.is_in(("obl:" + by, "obj", "nsubj")) & _has((_label == "case") & LEMMA.eq(by))
    turned = pl.when(in_passive & is_agent).then(pl.lit("nsubj")).when(in_passive & (_label == "nsubj"))
    return tokens.with_columns(relation=turned.then(pl.lit("obj")).otherwise(_label))


def _role_of(label: str, grammar: Grammar) -> str | None:
    kind, _, marker = label.partition(":")
    if kind in ("obl", "iobj") or (kind == "nmod" and marker not in ("", "poss")):
        marker = grammar.dative if kind == "iobj" else dict(grammar.contractions).get(marker, marker)
        return f"{OBLIQUE}:{marker}" if marker else OBLIQUE
    return {"nsubj": AGENT, "obj": PATIENT, "xcomp": PATIENT}.get(label)


def find_roles(tokens: pl.DataFrame, grammar: Grammar) -> WordRoles:
    """`tokens` are `normalised`, so a passive's subject is already an `obj`, and its by-phrase an `nsubj`."""
    tokens = _with_passives(tokens, *grammar.passive) if grammar.passive else tokens
    first = pl.when(_label == "conj").then(_up.fill_null(_row)).otherwise(_row)
    words = tokens.select("up", "pos", own=_label, relation=_label.gather(first), first=first)
    is_verb = _pos.is_in(("VERB", "AUX")) & ~_label.is_in(("amod", "case"))
    has_copula = _has(pl.col("own") == "cop")
    words = words.with_columns(is_verb=is_verb, is_complement=has_copula | (has_copula.gather("first") & ~is_verb))
    is_verb, is_complement = pl.col("is_verb"), pl.col("is_complement")
    by_label = {label: role for label in words["relation"].unique() if (role := _role_of(label, grammar))}
    names = list(dict.fromkeys([OTHER, PREDICATE, PATIENT, *by_label.values()]))
    own = (
        pl.when(is_verb | _label.is_in(("cop", "aux")))
        .then(names.index(PREDICATE))
        .when(is_complement)
        .then(names.index(PATIENT))
        .otherwise(
            _label.replace_strict(
                {label: names.index(name) for label, name in by_label.items()}, default=0, return_dtype=pl.Int32
            )
        )
    )
    sides = {label: 2 for label in tokens["relation"].unique() if label.startswith(("obl", "iobj"))} | {
        "nsubj": -2,
        "obj": 1,
    }
    is_clause = (is_verb & ~_label.is_in(("cop", "aux"))) | is_complement | _has(pl.col("own") == "nsubj")
    columns = words.select(
        own=own,
        up=_up.fill_null(-1),
        head=_up.gather("first").fill_null(-1),
        is_clause=is_clause,
        is_content=_pos.is_in(_CONTENT),
        side=pl.col("own").replace_strict(sides, default=pl.when(_row < _up).then(-1).otherwise(2)),
    )
    roles, up, heads, are_clauses, are_content, ranks = (column.to_numpy() for column in columns)
    phrases = nearest(roles > 0, heads)
    # What only hangs from a verb, such as an adverb, is no part of the predicate.
    numbers = np.where((roles == 0) & (roles[phrases] == names.index(PREDICATE)), 0, roles[phrases])
    return WordRoles(names, numbers, phrases, heads, nearest(are_clauses, up), are_content, _in_order(up, ranks))

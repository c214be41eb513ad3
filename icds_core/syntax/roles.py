"""The role of each word in its sentence."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Ints, Mask, offsets_of
from icds_core.syntax.labels import plain_relations
from icds_core.syntax.tokens import LEMMA


@dataclass(frozen=True)
class Grammar:
    """Each string lists words, with spaces between them. `_` joins a phrase, in which `.` is a clause's end."""

    negators: str = ""
    dative: str = ""  # the preposition that an indirect object does without
    idioms: str = ""  # in which a negator negates nothing
    alternatives: str = ""  # the conjunctions that carry a negation on to the next verb
    contrasts: str = ""  # the conjunctions that end a negation
    degrees: str = ""  # words that hand their negator on to their head: "no longer works"
    asides: str = ""  # prepositions, perhaps with their noun, that keep a negation within their phrase
    passive: tuple[str, str] | None = None  # the auxiliary and the agent's preposition, if its parsers mark neither
    language: str = ""


GRAMMARS = {
    "en": Grammar(
        negators="not n't nt no non never none nobody nothing nowhere neither nor without cannot "
        "hardly barely scarcely rarely seldom",
        dative="to",
        idioms="not_only n't_only not_just n't_just not_merely whether_or_not or_not_. nothing_but none_but none_other",
        alternatives="or nor",
        contrasts="but yet",
        degrees="longer more yet even ever again always once all every many much any",
        asides="with for from of after despite in_time to_avail to_effect at_cost at_charge",
    ),
    "de": Grammar(
        negators="nicht kein keine keiner keines keinem keinen nie niemals niemand nichts nirgends nirgendwo "
        "weder ohne kaum",
        dative="an",
        idioms="nicht_nur oder_nicht_. nichts_als",
        alternatives="oder noch",
        contrasts="sondern aber",
        degrees="mehr länger immer einmal wieder alle jeder viele",
        asides="mit für aus",
    ),
    "nl": Grammar(
        negators="niet geen nooit niemand niets nergens noch zonder nauwelijks",
        dative="aan",
        idioms="niet_alleen of_niet_. niets_dan",
        alternatives="of noch",
        contrasts="maar",
        degrees="meer langer altijd eens alle veel",
        asides="met voor uit",
    ),
    "fr": Grammar(
        negators="ne n' pas non jamais rien aucun aucune nul ni sans guère",
        dative="à",
        idioms="pas_seulement non_seulement ou_pas_. ou_non_.",
        alternatives="ou ni",
        contrasts="mais",
        degrees="plus encore toujours même",
    ),
    "it": Grammar(
        negators="non mai niente nulla nessuno nessun nessuna né senza",
        dative="a",
        idioms="non_solo non_soltanto",
        alternatives="o né",
        contrasts="ma bensì",
        degrees="più ancora sempre tutti",
    ),
    "es": Grammar(
        negators="no nunca jamás nada nadie ninguno ningún ninguna ni tampoco sin",
        dative="a",
        idioms="no_solo no_sólo no_solamente o_no_. sin_embargo no_obstante",
        alternatives="o u ni",
        contrasts="sino pero",
        degrees="más siempre siquiera todos",
        passive=("ser", "por"),
    ),
    "pt": Grammar(
        negators="não nunca jamais nada ninguém nenhum nenhuma nem sem",
        dative="a",
        idioms="não_só não_apenas não_somente ou_não_.",
        alternatives="ou nem",
        contrasts="mas",
        degrees="mais sempre sequer todos",
    ),
}


def grammar_of(language: str) -> Grammar:
    code = language.partition("-")[0]
    return replace(GRAMMARS.get(code, Grammar()), language=code)


AGENT, PATIENT, PREDICATE, OBLIQUE, OTHER = "agent", "patient", "predicate", "oblique", "other"
_CONTENT = ("NOUN", "PROPN", "PRON", "NUM", "VERB", "ADJ", "ADV", "X")

_label, _pos, _up = map(pl.col, ("relation", "pos", "up"))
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
    return _walk(listed, offsets_of(np.bincount(above, minlength=len(heads) + 1)))


@njit(cache=True, nogil=True)
def _walk(listed: Ints, offsets: Ints) -> Ints:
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
    kind, _, marker = plain_relations(grammar.language).get(label, label).partition(":")
    if kind in ("obl", "iobj") or (kind == "nmod" and marker not in ("", "poss")):
        marker = grammar.dative if kind == "iobj" else marker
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
    by_number = {label: names.index(name) for label, name in by_label.items()}
    own = pl.coalesce(
        pl.when(is_verb | _label.is_in(("cop", "aux"))).then(names.index(PREDICATE)),
        pl.when(is_complement).then(names.index(PATIENT)),
        _label.replace_strict(by_number, default=0, return_dtype=pl.Int32),
    )
    sides = {label: 2 for label in tokens["relation"].unique() if label.startswith(("obl", "iobj"))}
    sides |= {"nsubj": -2, "obj": 1}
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

"""The role of each word in its sentence, and the scope of negation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Ints, Mask, offsets_of
from icds_core.syntax.tokens import LEMMA


@dataclass(frozen=True)
class Grammar:
    negators: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # as in "not only", which negates nothing
    dative: str = ""  # the preposition that an indirect object does without
    contractions: tuple[tuple[str, str], ...] = ()  # of a preposition and an article, with that preposition
    passive: tuple[str, str] | None = None  # the auxiliary and the agent's preposition, if its parsers mark neither


def _grammar(
    negators: str, only: str, dative: str, passive: tuple[str, str] | None = None, **contracted: str
) -> Grammar:
    contractions = tuple((form, plain) for plain, forms in contracted.items() for form in forms.split())
    return Grammar(tuple(negators.split()), tuple(only.split()), dative, contractions, passive)


GRAMMARS = {
    "en": _grammar(
        "not n't nt no non never none nobody nothing nowhere neither nor without cannot "
        "hardly barely scarcely rarely seldom",
        "only",
        "to",
    ),
    "de": _grammar(
        "nicht kein keine keiner keines keinem keinen nie niemals niemand nichts nirgends nirgendwo weder ohne kaum",
        "nur",
        "an",
        None,
        **{"an": "am ans", "in": "im ins", "von": "vom", "zu": "zum zur", "bei": "beim", "auf": "aufs"},
    ),
    "nl": _grammar("niet geen nooit niemand niets nergens noch zonder nauwelijks", "alleen", "aan"),
    "fr": _grammar(
        "ne n' pas non jamais rien aucun aucune nul ni sans guère", "seulement", "à", à="au aux", de="du des"
    ),
    "it": _grammar(
        "non mai niente nulla nessuno nessun nessuna né senza",
        "solo soltanto",
        "a",
        None,
        **{
            plain: " ".join(stem + ending for ending in ("l", "llo", "lla", "i", "gli", "lle"))
            for plain, stem in {"a": "a", "di": "de", "da": "da", "in": "ne", "su": "su"}.items()
        },
    ),
    "es": _grammar(
        "no nunca jamás nada nadie ninguno ningún ninguna ni tampoco sin",
        "solo sólo solamente",
        "a",
        ("ser", "por"),
        a="al",
        de="del",
    ),
    "pt": _grammar(
        "não nunca jamais nada ninguém nenhum nenhuma nem sem",
        "só apenas somente",
        "a",
        a="ao aos à às",
        de="do dos da das",
        em="no nos na nas num numa",
        por="pelo pelos pela pelas",
    ),
}


def grammar_of(language: str) -> Grammar:
    return GRAMMARS.get(language.partition("-")[0], Grammar())


AGENT, PATIENT, PREDICATE, OBLIQUE, OTHER = "agent", "patient", "predicate", "oblique", "other"
_CONTENT = ("NOUN", "PROPN", "PRON", "NUM", "VERB", "ADJ", "ADV", "X")

_label, _pos, _up, _form, _lemma = map(pl.col, ("relation", "pos", "up", "form", "lemma"))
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


AFFIXED = "affixed"  # beside ADJ and VERB, a key of the words that are the negative one of two antonyms
NegativeWords = Mapping[str, list[str]]

# English puts un- and non- before more words than any list holds, but not in "under", "union" or "unanimous".
_NEW_NEGATIVE, _NO_NEGATIVE = r"^(un|non-?)\p{L}{4,}$", r"^(under|uni[^mnd]|unanim|nonetheless)"
_OUTSIDE = ("conj", "parataxis", "advcl", "acl")  # clauses that the negation of the one above does not reach
_MODIFIERS = ("advmod", "amod", "compound")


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

"""Mapping parsers' labels to those of Universal Dependencies.

spaCy's English models use another scheme, in which prepositions and copulas are heads. Each rule here either turns
that scheme into UD or applies to both, so a corpus never needs to say which one it uses. Its German models use a third.
"""

from functools import cache

import polars as pl

from icds_core.syntax.tokens import LEMMA

UNKNOWN = "unknown"  # the relation given for a label of none of these schemes

_UD = frozenset(
    """
    acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse dislocated expl
    fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum root vocative
    xcomp compound:prt nmod:poss
    """.split()
)
_RENAMED = {
    **dict.fromkeys(("nsubj:pass", "nsubjpass", "dobj"), "obj"),
    **dict.fromkeys(("obl:agent", "nmod:agent"), "nsubj"),
    **dict.fromkeys(("attr", "acomp", "oprd"), "xcomp"),
    **dict.fromkeys(("prep", "agent"), "case"),
    **dict.fromkeys(("pobj", "npadvmod"), "obl"),
    **dict.fromkeys(("neg", "quantmod"), "advmod"),
    **{"dative": "iobj", "poss": "nmod:poss", "relcl": "acl", "pcomp": "advcl", "prt": "compound:prt", "meta": "dep"},
    **{"csubjpass": "csubj", "auxpass": "aux", "predet": "det", "preconj": "cc", "intj": "discourse"},
}
_PREPOSITIONS = ("prep", "agent", "dative")
_PASSIVE_SIGNS = ("aux:pass", "nsubj:pass", "auxpass", "nsubjpass")
_NOMINALS = ("NOUN", "PROPN", "PRON", "NUM")

_TIGER_RENAMED = {
    **dict.fromkeys(("oa", "oa2", "og"), "dobj"),
    **dict.fromkeys(("pnc", "nmc", "adc", "avc", "uc"), "compound"),
    **dict.fromkeys(("cp", "pm", "cm"), "mark"),
    **dict.fromkeys(("ep", "ph"), "expl"),
    **dict.fromkeys(("cd", "ju"), "cc"),
    **dict.fromkeys(("par", "rs"), "parataxis"),
    **dict.fromkeys(("oc", "re"), "ccomp"),
    **dict.fromkeys(("mo", "mnr", "op", "pg", "cvc", "ams"), "advmod"),
    **{"sb": "nsubj", "sp": "nsubj", "sbp": "agent", "da": "dative", "pd": "attr", "ag": "poss", "ng": "neg"},
    **{"cj": "conj", "rc": "relcl", "svp": "prt", "app": "appos", "ac": "fixed", "dm": "intj", "vo": "vocative"},
    "nk": "compound",
}
_TIGER_MODIFIERS = ("mo", "mnr", "op", "pg", "cvc")
_TIGER_NOMINALS = ("NOUN", "PROPN", "PRON", "NUM", "X")


def _fused(stem: str, endings: str) -> str:
    return " ".join(stem + ending for ending in endings.split())


_PT_DEMONSTRATIVES = "aquele aquela aqueles aquelas aquilo"
_PT = (
    f"o a os as um uma uns umas este esta estes estas isto esse essa esses essas isso {_PT_DEMONSTRATIVES} outro outra"
)
_GL = "o a os as un unha uns unhas este esta estes estas ese esa eses esas aquel aquela aqueles aquelas outro outra"
_IT = "l llo lla i gli lle ll' ll’"
# By language, the forms in which a preposition is fused with an article. Stanza and UD split them, and spaCy does not.
_FUSED = {
    "ca": {"a": "al als", "de": "del dels d' d’", "per": "pel pels"},
    "de": {
        **{"an": "am ans", "bei": "beim", "in": "im ins", "von": "vom", "zu": "zum zur"},
        **{plain: _fused(plain, "s m") for plain in "auf durch für hinter über um unter vor".split()},
    },
    "es": {"a": "al", "de": "del"},
    "fr": {"à": "au aux auquel auxquels auxquelles", "de": "du des duquel desquels desquelles d' d’"},
    "gl": {
        **{"a": "ao aos á ás ó ós", "con": "co coa cos coas cun cunha", "por": "polo pola polos polas"},
        **{"de": _fused("d", _GL), "en": _fused("n", _GL)},
    },
    "it": {
        **{"a": f"ad {_fused('a', _IT)}", "con": "col coi", "da": _fused("da", _IT)},
        **{"di": f"d' d’ {_fused('de', _IT)}", "in": _fused("ne", _IT), "su": _fused("su", _IT)},
    },
    "pt": {
        **{"a": f"ao aos à às {_PT_DEMONSTRATIVES.replace('aq', 'àq')}", "para": "pro pra pros pras"},
        **{"de": _fused("d", _PT), "em": _fused("n", _PT), "por": "pelo pela pelos pelas"},
    },
}


@cache
def plain_relations(language: str | None) -> dict[str, str]:
    """Such as `obl:de` for `obl:del`. It takes the language, since Portuguese `da` is fused and Italian `da` is not."""
    fused = _FUSED.get((language or "").partition("-")[0], {})
    return {
        f"{kind}:{form}": f"{kind}:{plain}"
        for plain, forms in fused.items()
        for form in (*forms.split(), f"{plain} il")  # spaCy's lemma of "dell'" is "di il"
        for kind in ("obl", "nmod")
    }


def with_plain_prepositions(table: pl.DataFrame, language: str | None) -> pl.DataFrame:
    """Of tokens or of counts: one `relation` for each preposition."""
    plain = plain_relations(language)
    return table.with_columns(pl.col("relation").replace(plain)) if plain else table


_row, _up, _label, _marker, _pos, _heir = map(pl.col, ("row", "up", "relation", "marker", "pos", "heir"))


def _of_head(column: str) -> pl.Expr:
    return pl.col(column).gather(_up)


def _rows_with_dependent(labels: tuple[str, ...]) -> pl.Expr:
    return _up.filter(_label.is_in(labels)).implode()


def to_ud(tokens: pl.DataFrame) -> pl.DataFrame:
    """The tokens with UD's `relation`, and `up`: the row of each word's head, or null for a root."""
    words = tokens.with_row_index("row").with_columns(_row.cast(pl.Int64), _label.fill_null("_").str.to_lowercase())
    words = words.with_columns(up=pl.when(pl.col("head") > 0).then(_row - pl.col("id") + pl.col("head")))
    for rule in (_from_tiger, _prepositions_as_markers, _predicates_as_heads, _conjuncts_on_the_first, _ud_labels):
        words = rule(words)
    return words.drop("row", "head", "marker")


def to_surface_ud(tokens: pl.DataFrame) -> pl.DataFrame:
    """As `to_ud`, but as the sentence is written: a passive stays one, and a preposition hangs from its noun."""
    before = pl.col("before")
    words = to_ud(tokens.with_columns(before=_label.str.to_lowercase(), above=pl.col("head") - pl.col("id")))
    words = words.with_row_index("row").with_columns(_row.cast(pl.Int64))
    nouns = words.filter(before == "pobj", _up != (marker := _row + pl.col("above")))
    nouns = nouns.group_by(row=marker).agg(noun=_row.first())
    words = words.join(nouns, on="row", how="left", maintain_order="left").with_columns(up=pl.coalesce("noun", _up))
    words = words.with_columns(relation=pl.when(pl.col("noun").is_null()).then(_label).otherwise(pl.lit("case")))
    has_marker = _row.is_in(_rows_with_dependent(("case",)))
    cases = {
        "nsubj:pass": before.is_in(("nsubj:pass", "nsubjpass")),
        "aux:pass": before.is_in(("aux:pass", "auxpass")),
        "obl:agent": (_label == "nsubj") & has_marker,
        "nmod:poss": _label == "nmod:poss",
        "nmod": _label.str.starts_with("nmod"),
        "obl": _label.str.starts_with("obl"),
    }
    found = (pl.when(test).then(pl.lit(label)) for label, test in cases.items())
    return words.with_columns(relation=pl.coalesce(*found, _label)).drop("before", "above", "noun")


def _climb(words: pl.DataFrame, climbers: pl.Expr, passed: pl.Expr) -> pl.DataFrame:
    """Moves some words from their head to its head, for as long as their head is one of those that are `passed`."""
    rows, up = words.select(climbers.arg_true()).to_series(), words["up"].clone()
    is_passed = words.select(passed).to_series()
    while len(rows := rows.filter(is_passed.gather(up.gather(rows)))):
        up.scatter(rows, up.gather(up.gather(rows)))
    return words.with_columns(up)


def _promote(words: pl.DataFrame, is_heir: pl.Expr, label: pl.Expr) -> pl.DataFrame:
    """A head's first `heir` takes its place and its dependents. The head then hangs from that word, with this label."""
    heirs = words.filter(is_heir).group_by("up").agg(heir=_row.first()).rename({"up": "row"})
    promoted, demoted = _of_head("heir") == _row, _heir.is_not_null()
    words = words.join(heirs, on="row", how="left", maintain_order="left").with_columns(
        up=pl.when(promoted).then(_of_head("up")).when(demoted).then(_row).otherwise(_up),
        relation=pl.when(promoted).then(_of_head("relation")).when(demoted).then(label).otherwise(_label),
    )
    # An heir that has an heir itself would have to take two places, and is left unattached.
    above = pl.coalesce(_of_head("heir"), _up)
    return words.with_columns(up=pl.when(above != _row).then(above)).drop("heir")


def _from_tiger(words: pl.DataFrame) -> pl.DataFrame:
    """From the German scheme to the English one. Words with other labels are left as they are."""
    if not words["relation"].is_in([*_TIGER_RENAMED]).any():
        return words
    under_conjunction = (_label == "cj") & (_of_head("relation") == "cd")
    words = _verbs_as_heads(words.with_columns(up=pl.when(under_conjunction).then(_of_head("up")).otherwise(_up)))
    is_modifier, in_phrase = _label.is_in(_TIGER_MODIFIERS), _label == "nk"
    cases = {
        "prep": is_modifier & (_pos == "ADP"),
        "advcl": is_modifier & _pos.is_in(("VERB", "AUX")),
        "npadvmod": is_modifier & _pos.is_in(_TIGER_NOMINALS),
        "pobj": in_phrase & _pos.is_in(_TIGER_NOMINALS) & (_of_head("pos") == "ADP"),
        "det": in_phrase & (_pos == "DET"),
        "amod": in_phrase & (_pos == "ADJ"),
        "nummod": in_phrase & (_pos == "NUM"),
        "nsubjpass": (_label == "sb") & _up.is_in(_rows_with_dependent(("auxpass",))),
    }
    found = (pl.when(test).then(pl.lit(label)) for label, test in cases.items())
    return words.with_columns(relation=pl.coalesce(*found, _label.replace(_TIGER_RENAMED)))


def _verbs_as_heads(words: pl.DataFrame) -> pl.DataFrame:
    """In "wurde gejagt" the auxiliary is the head. Its verb takes its place, the highest auxiliary's first."""
    is_complement = (_label == "oc") & _pos.is_in(("VERB", "AUX")) & (_of_head("pos") == "AUX")
    is_highest = is_complement & ~is_complement.gather(_up).fill_null(False)
    form = pl.col("form").str.to_lowercase()
    # "werden" also makes the future, with an infinitive; but never in its past forms, nor with an agent's phrase.
    is_participle = (form != pl.col("lemma")) | _row.is_in(_rows_with_dependent(("sbp",)))
    is_passive = form.str.contains("^(wurde|worden)") | ((pl.col("lemma") == "werden") & is_participle.gather(_heir))
    while words.select(is_highest.any()).item():
        words = _promote(words, is_highest, pl.when(is_passive).then(pl.lit("auxpass")).otherwise(pl.lit("aux")))
    return words


def _prepositions_as_markers(words: pl.DataFrame) -> pl.DataFrame:
    """Gives each noun the `marker` that introduces it. Of several ("out of"), the last is taken."""
    # The form keeps "including" from being "include", and the lemma makes "d'" into "de".
    form = pl.when(pl.col("form").str.contains(r"^\p{L}+$")).then(pl.col("form").str.to_lowercase()).otherwise(LEMMA)
    in_case = (_label == "fixed") & (_of_head("relation") == "case")
    cases = words.select("form", "lemma", noun=pl.when(_label == "case").then(_up).when(in_case).then(_of_head("up")))
    cases = cases.drop_nulls("noun").group_by(row="noun").agg(marker=form.last())
    under_preposition = (_label == "pobj") & _of_head("relation").is_in(_PREPOSITIONS)
    words = words.join(cases, on="row", how="left", maintain_order="left").with_columns(by_agent=pl.lit(False))
    if (words["relation"] == "pobj").any():
        nouns = words.select(under_preposition.arg_true()).to_series()
        markers = words.select("form", "lemma")[words["up"].gather(nouns)].select(form).to_series()
        by_agent = (_label == "pobj") & (_of_head("relation") == "agent")
        words = words.with_columns(marker=words["marker"].scatter(nouns, markers), by_agent=by_agent)
        words = _climb(words, _label == "pobj", _label.is_in(_PREPOSITIONS))
    # Older treebanks do not mark the agent. An article that marks any is taken at its word.
    unmarked = (_label == "obl") & (_marker == "by") & _up.is_in(_rows_with_dependent(_PASSIVE_SIGNS))
    unmarked &= ~(_label == "obl:agent").any().over("article")
    is_agent = pl.col("by_agent").fill_null(False) | unmarked
    return words.with_columns(relation=pl.when(is_agent).then(pl.lit("obl:agent")).otherwise(_label)).drop("by_agent")


def _predicates_as_heads(words: pl.DataFrame) -> pl.DataFrame:
    """In "owls are wise", "wise" takes the place of "are". In "there are owls", "owls" is the subject."""
    if not words["relation"].is_in(("attr", "acomp")).any():
        return words
    existential = (_label == "attr") & _up.is_in(_rows_with_dependent(("expl",)))
    words = words.with_columns(relation=pl.when(existential).then(pl.lit("nsubj")).otherwise(_label))
    is_predicate = _label.is_in(("attr", "acomp")) & (_of_head("pos") == "AUX")
    return _promote(words, is_predicate, pl.lit("cop"))


def _conjuncts_on_the_first(words: pl.DataFrame) -> pl.DataFrame:
    return _climb(words, _label == "conj", _label == "conj")


def _ud_labels(words: pl.DataFrame) -> pl.DataFrame:
    names = {label: _ud_name(label) for label in words["relation"].unique()}
    words = words.with_columns(_label.replace_strict(names, return_dtype=pl.String))
    kind = pl.when(_of_head("pos").is_in(_NOMINALS)).then(pl.lit("nmod:")).otherwise(pl.lit("obl:"))
    marked = _label.is_in(("obl", "nmod")) & _marker.is_not_null()
    return words.with_columns(relation=pl.when(marked).then(kind + _marker).otherwise(_label))


def _ud_name(label: str) -> str:
    return next(
        (_RENAMED.get(name, name) for name in (label, label.partition(":")[0]) if name in {*_RENAMED, *_UD}), UNKNOWN
    )

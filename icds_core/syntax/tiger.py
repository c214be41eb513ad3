"""The TIGER labels of spaCy's German models, in the scheme of its English ones, on their way to UD."""

import polars as pl

_RENAMED = {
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
_MODIFIERS = ("mo", "mnr", "op", "pg", "cvc")
_NOMINALS = ("NOUN", "PROPN", "PRON", "NUM", "X")

_row, _up, _label, _pos = map(pl.col, ("row", "up", "relation", "pos"))


def from_tiger(words: pl.DataFrame) -> pl.DataFrame:
    """Words with other labels are left as they are."""
    if not words["relation"].is_in([*_RENAMED]).any():
        return words
    under_conjunction = (_label == "cj") & (_label.gather(_up) == "cd")
    words = _verbs_as_heads(words.with_columns(up=pl.when(under_conjunction).then(_up.gather(_up)).otherwise(_up)))
    is_modifier, in_phrase = _label.is_in(_MODIFIERS), _label == "nk"
    cases = {
        "prep": is_modifier & (_pos == "ADP"),
        "advcl": is_modifier & _pos.is_in(("VERB", "AUX")),
        "npadvmod": is_modifier & _pos.is_in(_NOMINALS),
        "pobj": in_phrase & _pos.is_in(_NOMINALS) & (_pos.gather(_up) == "ADP"),
        "det": in_phrase & (_pos == "DET"),
        "amod": in_phrase & (_pos == "ADJ"),
        "nummod": in_phrase & (_pos == "NUM"),
        "nsubjpass": (_label == "sb") & _up.is_in(_up.filter(_label == "auxpass").implode()),
    }
    found = (pl.when(test).then(pl.lit(label)) for label, test in cases.items())
    return words.with_columns(relation=pl.coalesce(*found, _label.replace(_RENAMED)))


def _verbs_as_heads(words: pl.DataFrame) -> pl.DataFrame:
    """In "wurde gejagt" the auxiliary is the head. Its verb takes its place, the highest auxiliary's first."""
    is_complement = (_label == "oc") & _pos.is_in(("VERB", "AUX")) & (_pos.gather(_up) == "AUX")
    is_highest = is_complement & ~is_complement.gather(_up).fill_null(False)
    form = pl.col("form").str.to_lowercase()
    # "werden" also makes the future, with an infinitive; but never in its past forms, nor with an agent's phrase.
    is_participle = (form != pl.col("lemma")) | _row.is_in(_up.filter(_label == "sbp").implode())
    is_past = form.str.contains("^(wurde|worden)")
    while (heirs := words.filter(is_highest).group_by(auxiliary=_up).agg(heir=_row.first())).height:
        words = words.join(heirs, left_on="row", right_on="auxiliary", how="left", maintain_order="left")
        heir = pl.col("heir")
        promoted = heir.gather(_up) == _row
        is_passive = is_past | ((pl.col("lemma") == "werden") & is_participle.gather(heir))
        auxiliary = pl.when(is_passive).then(pl.lit("auxpass")).otherwise(pl.lit("aux"))
        words = words.with_columns(
            up=pl.when(promoted).then(_up.gather(_up)).otherwise(pl.coalesce(heir, _up)),
            relation=pl.when(promoted)
            .then(_label.gather(_up))
            .when(heir.is_not_null())
            .then(auxiliary)
            .otherwise(_label),
        )
        above = pl.coalesce(heir.gather(_up), _up)
        words = words.with_columns(up=above).drop("heir")
    return words

"""The closed-class words of a language that roles and negation go by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grammar:
    negators: tuple[str, ...] = ()
    dative: str = ""  # the preposition that an indirect object does without
    passive: tuple[str, str] | None = None  # the auxiliary and the agent's preposition, if its parsers mark neither
    only: str = ""  # as in "not only", which negates nothing


def _grammar(negators: str, dative: str, only: str, passive: tuple[str, str] | None = None) -> Grammar:
    return Grammar(tuple(negators.split()), dative, passive, only)


GRAMMARS = {
    "en": _grammar(
        "not n't nt no non never none nobody nothing nowhere neither nor without cannot "
        "hardly barely scarcely rarely seldom",
        "to",
        "only",
    ),
    "de": _grammar("nicht kein nie niemals niemand nichts nirgends nirgendwo weder ohne kaum", "an", "nur"),
    "nl": _grammar("niet geen nooit niemand niets nergens noch zonder nauwelijks", "aan", "alleen"),
    "fr": _grammar("ne n' pas non jamais rien aucun aucune nul ni sans guère", "à", "seulement"),
    "it": _grammar("non mai niente nulla nessuno nessun né senza", "a", "solo"),
    "es": _grammar("no nunca jamás nada nadie ninguno ningún ninguna ni tampoco sin", "a", "solo", ("ser", "por")),
    "pt": _grammar("não nunca jamais nada ninguém nenhum nenhuma nem sem", "a", "só", ("ser", "por")),
}


def grammar_of(language: str) -> Grammar:
    return GRAMMARS.get(language.partition("-")[0], Grammar())

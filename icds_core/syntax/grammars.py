"""The closed-class words of a language that roles and negation go by."""

from dataclasses import dataclass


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

"""What a user chooses about a corpus."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from icds_core.base.settings import Settings
from icds_core.catalog.entries import Language
from icds_core.syntax.parsers.base import ParserSpec

CorpusFormat = Literal["mediawiki", "wikiextractor", "jsonl", "parquet", "conllu", "text", "wrapped"]

# `obl:*` is `obl` with any preposition, each a relation of its own.
RELATIONS = (
    "nsubj",
    "obj",
    "iobj",
    "amod",
    "compound",
    "advmod",
    "conj",
    "appos",
    "xcomp",
    "nmod:poss",
    "obl:*",
    "nmod:*",
)
OTHER_RELATIONS = ("acl", "advcl", "ccomp", "csubj", "flat", "nmod", "obl", "parataxis")
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


def _as_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"(\d+|\d+\.\d+(?=[kmbg])|\d{1,3}(?:[,_]\d{3})+)([kmbg]?)", value.strip().lower())):
        raise ValueError(f"'{value}' is not a number of words, such as 500000, 4M or 2.5B.")
    return round(float(re.sub("[,_]", "", found[1])) * _MULTIPLES[found[2]])


def _known_relations(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in (*RELATIONS, *OTHER_RELATIONS)]:
        raise ValueError(f"'{unknown[0]}' is not one of {', '.join((*RELATIONS, *OTHER_RELATIONS))}.")
    return tuple(sorted(set(names)))


class CountingRules(Settings):
    relations: Annotated[tuple[str, ...], AfterValidator(_known_relations)] = tuple(sorted(RELATIONS))
    alphabetic: bool = True  # count only lemmas that are all letters


class CorpusSettings(Settings):
    sources: tuple[str, ...]  # catalog names, files and folders
    format: CorpusFormat | None = None
    encoding: str | None = None
    language: Language | None = None
    parser: ParserSpec = ParserSpec(name="stanza")
    words: Annotated[Annotated[int, Field(gt=0)] | None, BeforeValidator(_as_number)] = None
    seed: int = 0
    rules: CountingRules = CountingRules()
    word2vec: bool = True
    retrain: bool = False

"""The tokeniser, as a parser that gives words and sentences and no tree."""

from dataclasses import dataclass

from icds_core.catalog.finder import Finder
from icds_core.syntax import tokeniser
from icds_core.syntax.parsers.base import ParserSpec, TreeSource


@dataclass(frozen=True)
class Rules(TreeSource):
    language: str = "en"

    kind = tokeniser.NAME
    is_stored = False  # it is quicker than reading its words back

    @classmethod
    def of(cls, language: str) -> "Rules":
        return cls(f"{cls.kind}/{language}", cls.kind, ("sequence",), language=language)

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "Rules":
        return cls.of(language)

    def open(self) -> tokeniser.Tokeniser:
        return tokeniser.Tokeniser(self.language)

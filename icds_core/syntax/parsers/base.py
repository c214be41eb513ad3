"""What every source of trees offers, and those that need no model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Paths
from icds_core.base.plugins import MayBePlugin, Plugin
from icds_core.base.store import digest, package_versions
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.syntax import tokeniser
from icds_core.syntax.spelling import NOWHERE, plain, plain_places
from icds_core.syntax.tokens import Parser, Sentence
from icds_core.syntax.trees import SHAPES, STRUCTURES

STAGE_VERSION = 2


class ParserSpec(MayBePlugin):
    name: str
    model: str | None = None
    optional: bool = False


@dataclass(frozen=True)
class TreeSource(ABC):
    """Where a text's words and trees come from. A parser is a subclass with `find` and `open`, listed in PARSERS."""

    id: str  # a hash of all that its trees depend on. It is part of a configuration's id
    name: str = field(compare=False)
    structures: tuple[str, ...] = field(compare=False)  # those that it gives
    model: str | None = field(default=None, compare=False)  # as the tables show it
    resource: Resource | None = field(default=None, compare=False)
    plugin: Plugin | None = None

    kind: ClassVar[str]  # the name that users write
    options: ClassVar[tuple[str, ...]] = ()  # which of `model`, `arguments` and `version` it takes
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions join the store's key
    is_stored: ClassVar[bool] = True  # its trees are made in a stage of their own, and kept
    reads_any_text: ClassVar[bool] = True  # and not only those that a file holds
    uses_gpu: ClassVar[bool] = False
    memory_bytes: ClassVar[int] = 2**30  # of one worker

    @classmethod
    def claims(cls, name: str, finder: Finder) -> bool:
        return name == cls.kind

    @classmethod
    @abstractmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "TreeSource":
        """Loads nothing. Raises IcdsError, or UnavailableError for what cannot be had."""

    @abstractmethod
    def open(self) -> Parser:
        """Called once in each worker."""

    @property
    def key(self) -> str:
        content = [self.id, self.plugin.key] if self.plugin else self.id
        return digest(STAGE_VERSION, content, package_versions(*self.libraries))

    @property
    def files(self) -> list[Paths]:
        """What a worker reads outside the store."""
        return self.plugin.files if self.plugin else [(self.resource.path,)] if self.resource else []

    @property
    def shapes(self) -> list[str]:
        return [shape for shape in SHAPES if shape.partition("_")[0] in self.structures]

    def for_corpora(self) -> "TreeSource":
        """Without what counting dependencies does not need."""
        if "dependency" not in self.structures or not self.reads_any_text:
            raise IcdsError(f"A corpus is parsed by stanza or spacy, not by {self.name}. CoNLL-U needs no parser.")
        return self


class GivenTrees(TreeSource):
    """Those that came with the texts."""

    kind = "released"
    is_stored = False

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "GivenTrees":
        return RELEASED

    def open(self) -> Parser:
        raise IcdsError(f"The trees of `{self.name}` come with a dataset. For other texts, name a parser.")


RELEASED = GivenTrees("released", "released", STRUCTURES)
BY_ROLES = GivenTrees("roles", "roles", STRUCTURES)  # the columns of a phrase set


@dataclass(frozen=True)
class PlainParser:
    """Parses each text in plain spelling. The spans are still those of the text as it was written."""

    parser: Parser

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        plain_texts = list(map(plain, texts))
        return [
            sentences if text == read else _move_spans(sentences, list(plain_places(text)))
            for text, read, sentences in zip(texts, plain_texts, self.parser.parse(plain_texts), strict=True)
        ]


def _move_spans(sentences: list[Sentence], places: list[int]) -> list[Sentence]:
    return [
        replace(each, spans=[span if span == NOWHERE else (places[span[0]], places[span[1]]) for span in each.spans])
        for each in sentences
    ]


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

"""Stanza, the default parser: dependency and constituency trees."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from icds_core.base.errors import IcdsError, describe, excerpt
from icds_core.base.hardware import device
from icds_core.base.hashing import digest
from icds_core.cache.input_files import Paths, located
from icds_core.catalog.finder import Finder
from icds_core.syntax.alignment import NOWHERE
from icds_core.syntax.parsers.base import ParserSpec, TreeSource
from icds_core.syntax.parsers.plain_spelling import PlainParser
from icds_core.syntax.parsers.stanza_models import StanzaModels, download_models, models_at_hand, trained_models
from icds_core.syntax.sentences import Parser, Sentence
from icds_core.syntax.trees import CLOSE, OPEN, STRUCTURES

_GIVEN_BY = {"sequence": "tokenize", "constituency": "constituency", "dependency": "depparse"}


@dataclass(frozen=True)
class Stanza(TreeSource):
    models: StanzaModels | None = field(default=None, compare=False)  # None until they are downloaded

    kind = "stanza"
    options = ("model",)
    libraries = ("stanza", "torch")
    uses_gpu = True
    memory_bytes = 3 * 2**30

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "Stanza":
        if spec.model:
            models: StanzaModels | None = trained_models(finder.path(spec.model), language)
            name = finder.find(spec.model).name
        else:
            name, label = f"{language}/default", f"Stanza's models for {language}"
            fetch = partial(download_models, language)
            models = models_at_hand(language) or finder.needs.outcome(label, "download", label, fetch)
        if models is None:
            return cls(name, cls.kind, STRUCTURES)
        structures = tuple(structure for structure, processor in _GIVEN_BY.items() if processor in models.processors)
        return cls(digest(models.checksum, language)[:16], cls.kind, structures, name, models=models)

    @property
    def files(self) -> list[Paths]:
        return [self.models.files] if self.models else []

    def open(self) -> Parser:
        assert self.models is not None
        settings, files = self.models.pipeline, self.models.files
        paths = (name for name in settings if name == "dir" or name.endswith("path"))
        here = {name: str(located(Path(settings[name]), files)) for name in paths}
        return PlainParser(StanzaParser(settings | here | {"processors": ",".join(self.models.processors)}))

    def for_corpora(self) -> "Stanza":
        """Constituency trees cost more than all the rest."""
        assert self.models is not None
        processors = [name for name in self.models.processors if name != "constituency"]
        if lacking := [name for name in ("pos", "lemma", "depparse") if name not in processors]:
            raise IcdsError(f"Stanza's models ({self.model}) have no `{lacking[0]}` processor, which counting needs.")
        return replace(self, models=replace(self.models, processors=processors))


class StanzaParser:
    def __init__(self, settings: dict[str, Any]) -> None:
        """`settings` are the pipeline's arguments. Nothing is downloaded here."""
        import stanza

        try:
            self._pipeline = stanza.Pipeline(**settings, use_gpu=device() != "cpu", download_method=None, verbose=False)
        except Exception as error:
            raise IcdsError(f"The Stanza pipeline cannot be loaded: {describe(error)}") from error

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        filled = [text for text in texts if text.strip()]
        documents = dict(zip(filled, self._pipeline.bulk_process(filled) if filled else (), strict=True))
        return [
            [_sentence(sentence) for sentence in documents[text].sentences] if text.strip() else [] for text in texts
        ]


def _sentence(sentence: Any) -> Sentence:
    words = sentence.words
    tree = getattr(sentence, "constituency", None)
    codes = None if tree is None else _codes(tree)
    if codes is not None and sum(code >= 0 for code in codes) != len(words):
        raise IcdsError(f"Stanza's constituency tree of {excerpt(sentence.text)} does not hold the sentence's words.")
    return Sentence(
        [word.text for word in words],
        [_span(word) for word in words],
        lemmas=[word.lemma for word in words],
        tags=[word.upos for word in words],
        heads=None if words[0].head is None else [word.head - 1 for word in words],
        relations=[word.deprel for word in words],
        constituency=codes,
    )


def _span(word: Any) -> tuple[int, int]:
    """A word that is not written as such, like "el" in Spanish "del", has the span of its token."""
    spans = ((part.start_char, part.end_char) for part in (word, word.parent))
    return next((span for span in spans if None not in span), NOWHERE)


def _codes(tree: Any) -> list[int]:
    codes, leaves, to_do = [], 0, [tree]
    while to_do:
        node = to_do.pop()
        if node is None:
            codes.append(CLOSE)
        elif node.is_leaf() or node.is_preterminal():
            codes.append(leaves)
            leaves += 1
        else:
            codes.append(OPEN)
            to_do += [None, *reversed(node.children)]
    return codes

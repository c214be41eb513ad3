"""spaCy, the fast parser: dependencies only."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError, describe
from icds_core.syntax.sentences import Sentence
from icds_core.syntax.spacy_rules import RememberedMatches

MOST_NEW_STRINGS = 1_000_000  # a pipeline remembers every word that it has met, so it is replaced now and then


class SpacyParser:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._load()

    def _load(self) -> None:
        import spacy
        from thinc.api import use_ops

        try:
            with use_ops("numpy", use_blis=False):  # NumPy's own matrix product is the faster
                self._pipeline = spacy.load(self._folder, exclude=["ner"])
        except Exception as error:
            raise IcdsError(f"The spaCy model in {self._folder} cannot be loaded: {describe(error)}") from error
        for _, component in self._pipeline.pipeline:
            if type(component) is spacy.pipeline.AttributeRuler:
                component.match = RememberedMatches(component)
        self._strings_at_start = len(self._pipeline.vocab.strings)

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        if len(self._pipeline.vocab.strings) > self._strings_at_start + MOST_NEW_STRINGS:
            self._load()
        # spaCy makes words of extra spaces, and may hang others from them. So it gets single spaces only.
        documents = self._pipeline.pipe((" ".join(text.split()) for text in texts), batch_size=128)
        return [_sentences(document, text) for document, text in zip(documents, texts, strict=True)]


def _sentences(document: Any, text: str) -> list[Sentence]:
    spans, cursor = [], 0
    for token in document:
        start = text.index(token.text, cursor)
        cursor = start + len(token.text)
        spans.append((start, cursor))
    return [
        Sentence(
            [token.text for token in sentence],
            spans[sentence.start : sentence.end],
            lemmas=[token.lemma_ for token in sentence],
            tags=[token.pos_ for token in sentence],
            heads=[-1 if token.head == token else token.head.i - sentence.start for token in sentence],
            relations=[token.dep_ for token in sentence],
        )
        for sentence in (document.sents if len(document) else ())
    ]

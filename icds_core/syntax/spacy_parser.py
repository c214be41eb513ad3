"""spaCy, the fast parser: dependencies only."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError, describe
from icds_core.syntax.sentences import Sentence


class SpacyParser:
    def __init__(self, folder: Path) -> None:
        import spacy

        try:
            self._pipeline = spacy.load(folder, exclude=["ner"])
        except Exception as error:
            raise IcdsError(f"The spaCy model in {folder} cannot be loaded: {describe(error)}") from error

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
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

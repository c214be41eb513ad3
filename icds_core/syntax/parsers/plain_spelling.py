"""Keeping typography from changing a parse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from icds_core.syntax.alignment import NOWHERE
from icds_core.syntax.sentences import Parser, Sentence
from icds_core.syntax.spelling import plain, plain_places


@dataclass(frozen=True)
class PlainParser:
    """Parses each text in plain spelling. The spans are still those of the text as it was written."""

    parser: Parser

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        plain_texts = list(map(plain, texts))
        return [
            sentences if text == read else _placed(sentences, list(plain_places(text)))
            for text, read, sentences in zip(texts, plain_texts, self.parser.parse(plain_texts), strict=True)
        ]


def _placed(sentences: list[Sentence], places: list[int]) -> list[Sentence]:
    return [
        replace(each, spans=[span if span == NOWHERE else (places[span[0]], places[span[1]]) for span in each.spans])
        for each in sentences
    ]

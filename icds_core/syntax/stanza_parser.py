"""Stanza, the default parser: dependency and constituency trees."""

from collections.abc import Sequence
from typing import Any

from icds_core.errors import IcdsError, describe, excerpt
from icds_core.hardware import device
from icds_core.syntax.alignment import NOWHERE
from icds_core.syntax.sentences import Sentence
from icds_core.syntax.trees import CLOSE, OPEN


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

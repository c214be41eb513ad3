"""Dependency trees from a CoNLL-U file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import conllu
from conllu.exceptions import ParseException

from icds_core.base.errors import IcdsError
from icds_core.syntax.alignment import NOWHERE
from icds_core.syntax.sentences import Sentence, WrittenSentence
from icds_core.syntax.trees import dependency_codes

_FIELDS = 10


def read_conllu(path: Path, lines: list[str]) -> list[WrittenSentence]:
    """The basic tree of each sentence, over syntactic words: ranges give the spelling, and empty nodes are dropped."""
    sentences = []
    for number, (line, block) in enumerate(_blocks(lines), 1):
        where = f"{path}, sentence {number} (line {line})"
        rows = [row for row in block if not row.startswith("#")]
        if any(row.count("\t") != _FIELDS - 1 for row in rows):
            raise IcdsError(f"{where}: a word's line needs {_FIELDS} fields with tabs between them.")
        if not rows:
            continue
        try:
            # The library also cuts fields at two spaces, which a form may hold.
            tokens = conllu.parse("\n".join(" ".join(filter(None, row.split(" "))) for row in rows))[0]
            sentences.append(_sentence(tokens))
        except (ParseException, ValueError) as error:
            raise IcdsError(f"{where} is not a dependency tree: {error}.") from None
    return sentences


def _blocks(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    block: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        if line.strip():
            block.append(line.strip())
        elif block:
            yield number - len(block), block
            block = []


def _sentence(tokens: Any) -> WrittenSentence:
    words = [token for token in tokens if isinstance(token["id"], int)]
    if [word["id"] for word in words] != list(range(1, len(words) + 1)):
        raise ValueError("its words are not numbered 1, 2, 3 and so on")
    if any(word["head"] is None for word in words):
        raise ValueError("a word has no head")
    heads = [word["head"] - 1 for word in words]
    dependency_codes(heads, head_first=True)
    ranges = {token["id"][0]: token for token in tokens if isinstance(token["id"], tuple) and token["id"][1] == "-"}
    surface: list[str] = []
    surface_of_word, covered_to = [], 0
    for word in words:
        if word["id"] > covered_to:
            written = ranges.get(word["id"])
            surface.append((written or word)["form"])
            covered_to = written["id"][2] if written else word["id"]
        surface_of_word.append(len(surface) - 1)
    sentence = Sentence(
        [word["form"] for word in words],
        [NOWHERE] * len(words),
        lemmas=[word["lemma"] for word in words],
        tags=[word["upos"] for word in words],
        heads=heads,
        relations=[word["deprel"] for word in words],
    )
    return WrittenSentence(sentence, surface, surface_of_word)

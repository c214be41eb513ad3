"""A file of ready-made trees, standing in for a parser."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from icds_core.errors import IcdsError, excerpt
from icds_core.syntax.alignment import locate, skeleton
from icds_core.syntax.bracket_files import read_brackets
from icds_core.syntax.conllu_files import read_conllu
from icds_core.syntax.sentences import Sentence, WrittenSentence
from icds_core.textfiles import read_lines


def read_tree_file(path: Path) -> tuple[str, list[WrittenSentence]]:
    """The structure that a file holds, told from its content, and its sentences."""
    lines = read_lines(path)
    first = next((line.strip() for line in lines if line.strip() and not line.startswith("#")), None)
    if first is None:
        raise IcdsError(f"{path} holds no trees.")
    if first.startswith("("):
        return "constituency", read_brackets(path, lines)
    return "dependency", read_conllu(path, lines)


class TreeFile:
    """Finds each text's sentences by their characters, whatever their order in the file and however they are spaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sentences: dict[str, WrittenSentence] = {}
        for written in read_tree_file(path)[1]:
            self._sentences.setdefault(skeleton("".join(written.surface)), written)
        self._lengths = sorted({len(key) for key in self._sentences if key}, reverse=True)

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        parsed = [self._parse(text) for text in texts]
        if missing := [text for text, sentences in zip(texts, parsed, strict=True) if sentences is None]:
            others = f" and at least {len(missing) - 1:,} other texts" if len(missing) > 1 else ""
            raise IcdsError(
                f"{self._path} has no tree for {excerpt(missing[0], 100)}{others}. A tree's words must spell its text."
            )
        return [sentences or [] for sentences in parsed]

    def _parse(self, text: str) -> list[Sentence] | None:
        found = self._cover(skeleton(text))
        if found is None:  # one word is its own tree
            return [Sentence([text], [(0, len(text))])] if text.isalnum() else None
        spans = iter(locate([token for written in found for token in written.surface], text))
        sentences = []
        for written in found:
            own = [next(spans) for _ in written.surface]
            sentences.append(replace(written.sentence, spans=[own[token] for token in written.surface_of_word]))
        return sentences

    def _cover(self, bare: str) -> list[WrittenSentence] | None:
        """Sentences that spell `bare` when put end to end; of several ways, the one with the fewest."""
        best: dict[int, list[WrittenSentence]] = {0: []}
        reached = [0]
        for start in reached:
            if len(bare) in best:
                break
            for end in (start + length for length in self._lengths if start + length <= len(bare)):
                if end not in best and (written := self._sentences.get(bare[start:end])):
                    best[end] = [*best[start], written]
                    reached.append(end)
        return best.get(len(bare))

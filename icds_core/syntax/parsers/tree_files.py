"""A file of ready-made trees, standing in for a parser."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.progress import log
from icds_core.cache.input_files import located
from icds_core.catalog.finder import Finder
from icds_core.io.textfiles import read_lines
from icds_core.syntax.alignment import locate, skeleton
from icds_core.syntax.parsers.base import ParserSpec, TreeSource
from icds_core.syntax.parsers.bracket_files import read_brackets
from icds_core.syntax.parsers.conllu_files import read_conllu
from icds_core.syntax.sentences import Parser, Sentence, WrittenSentence
from icds_core.syntax.trees import Span


@dataclass(frozen=True)
class FileOfTrees(TreeSource):
    kind = "file"
    libraries = ("conllu",)
    reads_any_text = False

    @classmethod
    def claims(cls, name: str, finder: Finder) -> bool:
        return finder.names_file(name)

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "FileOfTrees":
        resource = finder.find(spec.name)
        structure, sentences = read_tree_file(resource.path)
        if conflicts := count_conflicts(sentences):
            log.warning(
                "%s has differing trees for %s; the first is used.", resource.name, counted(conflicts, "sentence")
            )
        return cls(resource.checksum[:16], resource.name, ("sequence", structure), resource=resource)

    def open(self) -> Parser:
        """It finds its texts whatever their spelling."""
        assert self.resource is not None
        return TreeFile(located(self.resource.path))

    def for_corpora(self) -> TreeSource:
        raise IcdsError(f"A corpus is parsed by stanza or spacy, not by {self.name}. CoNLL-U needs no parser.")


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
        self._sentences: dict[str, list[WrittenSentence]] = {}
        for written in read_tree_file(path)[1]:
            self._sentences.setdefault(skeleton("".join(written.surface)), []).append(written)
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
        keys = self._cover(skeleton(text))
        parts = [] if keys is None else locate(keys, text)
        fitted = [_best_fit(self._sentences[key], text, part) for key, part in zip(keys or [], parts, strict=True)]
        if keys is not None and all(fitted):
            return list(filter(None, fitted))
        return [Sentence([text], [(0, len(text))])] if text.isalnum() else None  # one word is its own tree

    def _cover(self, bare: str) -> list[str] | None:
        """Sentences that spell `bare` when put end to end; of several ways, the one with the fewest."""
        best: dict[int, list[str]] = {0: []}
        reached = [0]
        for start in reached:
            if len(bare) in best:
                break
            for end in (start + length for length in self._lengths if start + length <= len(bare)):
                if end not in best and bare[start:end] in self._sentences:
                    best[end] = [*best[start], bare[start:end]]
                    reached.append(end)
        return best.get(len(bare))


def _best_fit(candidates: list[WrittenSentence], text: str, part: Span) -> Sentence | None:
    """Tells "maybe" from "may be": no word may join letters that the text keeps apart, and fewer words are better."""
    start, stop = part
    for written in sorted(candidates, key=lambda written: len(written.surface)):
        spans = [(start + a, start + b) for a, b in locate(written.surface, text[start:stop])]
        if not any(
            re.search(r"\w\s+\w", text[a:b]) and len(token.split()) == 1
            for token, (a, b) in zip(written.surface, spans, strict=True)
        ):
            return replace(written.sentence, spans=[spans[token] for token in written.surface_of_word])
    return None


def count_conflicts(sentences: list[WrittenSentence]) -> int:
    """How many sentences stand in a file with more than one tree."""
    trees: dict[tuple[str, ...], set[tuple[int, ...]]] = {}
    for written in sentences:
        tree = written.sentence.heads or written.sentence.constituency or ()
        trees.setdefault(tuple(written.surface), set()).add(tuple(tree))
    return sum(len(different) > 1 for different in trees.values())

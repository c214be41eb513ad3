"""Trees from a user's CoNLL-U or bracketed file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import conllu
from conllu.exceptions import ParseException

from icds_core.base.arrays import grouped
from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.executor import local_path
from icds_core.base.files import read_lines
from icds_core.base.progress import log
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec, TreeSource
from icds_core.syntax.spelling import TREEBANK_ESCAPES, locate, skeleton
from icds_core.syntax.tokens import Parser, Sentence, dependency_sentence
from icds_core.syntax.trees import CLOSE, OPEN, Span

_FIELDS = 10


@dataclass(frozen=True)
class WrittenSentence:
    """A sentence from a file of trees, whose words have no spans until it is found in a text."""

    sentence: Sentence
    surface: list[str]  # its tokens as the text spells them: "del" for the words "de" and "el"
    surface_of_word: list[int]


def read_brackets(path: Path, lines: list[str]) -> list[WrittenSentence]:
    """Labels and traces are dropped. A tree may run over several lines."""
    sentences = []
    words: list[str] = []
    codes: list[int] = []
    labels: list[str] = []
    expects_label, first_line = False, 1
    for number, line in enumerate(lines, 1):
        if not labels and line.lstrip().startswith("#"):
            continue
        for token in re.findall(r"[()]|[^() \t]+", line):
            if token == "(":
                first_line = first_line if labels else number
                labels.append("")
                codes.append(OPEN)
            elif not labels:
                raise IcdsError(f"{path}, line {number}: '{token}' stands outside any tree.")
            elif token == ")":
                labels.pop()
                codes.append(CLOSE)
            elif expects_label:
                labels[-1] = token
            elif labels[-1] != "-NONE-":
                codes.append(len(words))
                words.append(TREEBANK_ESCAPES.get(token, token))
            expects_label = token == "("
            if not labels:
                sentence = Sentence(words, [], constituency=codes)
                sentences.append(WrittenSentence(sentence, words, list(range(len(words)))))
                words, codes = [], []
    if labels:
        raise IcdsError(f"{path}, line {first_line}: this tree's brackets are never closed.")
    return sentences


def read_conllu(path: Path, lines: list[str]) -> list[WrittenSentence]:
    """The basic tree of each sentence, over syntactic words: ranges give the spelling, and empty nodes are dropped."""
    sentences: list[WrittenSentence] = []
    runs = groupby(enumerate(lines, 1), lambda each: bool(each[1].strip()))
    for number, block in enumerate((list(run) for is_filled, run in runs if is_filled), 1):
        where = f"{path}, sentence {number} (line {block[0][0]})"
        # The library also cuts fields at two spaces, which a form may hold.
        rows = [re.sub("  +", " ", row) for _, line in block if not (row := line.strip()).startswith("#")]
        if any(row.count("\t") != _FIELDS - 1 for row in rows):
            raise IcdsError(f"{where}: a word's line needs {_FIELDS} fields with tabs between them.")
        try:
            sentences += map(_sentence, conllu.parse("\n".join(rows)))
        except (ParseException, ValueError) as error:
            raise IcdsError(f"{where} is not a dependency tree: {error}.") from None
    return sentences


def _sentence(tokens: conllu.TokenList) -> WrittenSentence:
    words = [token for token in tokens if isinstance(token["id"], int)]
    if [word["id"] for word in words] != list(range(1, len(words) + 1)):
        raise ValueError("its words are not numbered 1, 2, 3 and so on")
    ranges = {token["id"][0]: token for token in tokens if isinstance(token["id"], tuple) and token["id"][1] == "-"}
    surface: list[str] = []
    surface_of_word, covered_to = [], 0
    for word in words:
        if word["id"] > covered_to:
            written = ranges.get(word["id"])
            surface.append((written or word)["form"])
            covered_to = written["id"][2] if written else word["id"]
        surface_of_word.append(len(surface) - 1)
    return WrittenSentence(dependency_sentence(words), surface, surface_of_word)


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
        structure, written = read_tree_file(resource.path)
        trees = {
            (tuple(each.surface), tuple(each.sentence.heads or each.sentence.constituency or ())) for each in written
        }
        if conflicts := sum(count > 1 for count in Counter(surface for surface, _ in trees).values()):
            some = plural(conflicts, "sentence")
            log.warning("%s has differing trees for %s; the first is used.", resource.name, some)
        return cls(resource.checksum[:16], resource.name, ("sequence", structure), resource=resource)

    def open(self) -> Parser:
        """It finds its texts whatever their spelling."""
        assert self.resource is not None
        return TreeFile(local_path(self.resource.path))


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
        self._sentences = grouped(read_tree_file(path)[1], lambda written: skeleton("".join(written.surface)))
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

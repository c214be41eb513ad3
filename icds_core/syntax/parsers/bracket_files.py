"""Constituency trees from a file of labelled brackets, as in the Penn Treebank."""

import re
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.syntax.alignment import NOWHERE, TREEBANK_ESCAPES
from icds_core.syntax.sentences import Sentence, WrittenSentence
from icds_core.syntax.trees import CLOSE, OPEN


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
                sentence = Sentence(words, [NOWHERE] * len(words), constituency=codes)
                sentences.append(WrittenSentence(sentence, words, list(range(len(words)))))
                words, codes = [], []
    if labels:
        raise IcdsError(f"{path}, line {first_line}: this tree's brackets are never closed.")
    return sentences

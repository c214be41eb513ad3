"""The tasks about a word in its context: CoSimLex and RELPRON."""

import json
import re
from pathlib import Path

from icds_core.base.errors import IcdsError, excerpt
from icds_core.datasets.dataset import CHANGE, RANKING, Dataset, make_items
from icds_core.datasets.tables import read_table
from icds_core.datasets.targets import MARKED, marked
from icds_core.io.textfiles import read_lines
from icds_core.syntax.sentences import Sentence, parse_table
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES

_COSIMLEX = [
    *("word1", "word2", "context1", "context2", "sim1", "sim2"),
    *(f"word{word}_context{context}" for context in "12" for word in "12"),
]
_PROPERTY = re.compile(r"(SBJ|OBJ)\s+(\S+)_N:\s+(\S+)_N\s+that\s+(\S+)_([NV])\s+(\S+)_([NV])")


def read_cosimlex(path: Path) -> Dataset:
    """Each row gives a pair for each of its contexts: that context twice, with one word marked and then the other."""
    header, *rows = read_table(path, encoding=None, delimiter=None, quoted=None, sheet=None).rows
    names = [name.lower() for name in header.cells]
    if missing := [name for name in _COSIMLEX if name not in names]:
        raise IcdsError(f"{path} has no column {missing[0]}, as a CoSimLex file does.")
    items: dict[str, list[object]] = {}
    for number, row in enumerate(rows):
        where = f"{path}, line {row.line}"
        if len(row.cells) != len(header.cells):
            raise IcdsError(f"{where}: {len(row.cells)} fields, where the header has {len(header.cells)}.")
        cells = dict(zip(names, row.cells, strict=True))
        for context in "12":
            sides = _sides(cells[f"context{context}"], [cells[f"word{word}_context{context}"] for word in "12"], where)
            if not re.fullmatch(r"\d+([.,]\d+)?", rating := cells[f"sim{context}"]):
                raise IcdsError(f"{where}: the rating {excerpt(rating)} is not a number.")
            item = {"text_a": sides[0], "text_b": sides[1], "gold": float(rating.replace(",", "."))}
            item |= {"word_a": cells["word1"], "word_b": cells["word2"], "subset": f"context {context}"}
            for name, value in (item | {"group": str(number), "details": json.dumps({"task": CHANGE})}).items():
                items.setdefault(name, []).append(value)
    return Dataset(make_items(str(path), **items or {"gold": []}))


def _sides(context: str, forms: list[str], where: str) -> list[str]:
    marks = list(MARKED.finditer(context))
    found = [mark[1].strip().casefold() for mark in marks]
    if sorted(found) != sorted(form.casefold() for form in forms):
        raise IcdsError(f"{where}: a context must mark just '{forms[0]}' and '{forms[1]}' with <strong> tags.")
    others = marks[::-1] if found[0] == forms[0].casefold() else marks
    return [context[: other.start()] + other[1] + context[other.end() :] for other in others]


def read_relpron(path: Path) -> Dataset:
    """Every term against every property. A property's head noun is its target, and its tree comes from its roles."""
    clauses: dict[str, Sentence] = {}
    defines: dict[str, set[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        found = _PROPERTY.fullmatch(line.strip())
        if not found or found[5] + found[7] != ("VN" if found[1] == "SBJ" else "NV"):
            example = "OBJ kettle_N: vessel_N that cook_N heat_V"
            raise IcdsError(f"{path}, line {number}: expected a line such as '{example}', not {excerpt(line)}.")
        clause = _clause([found[3], "that", found[4], found[6]], of_subject=found[1] == "SBJ")
        text = " ".join(clause.words)
        if clauses.setdefault(text, clause) != clause:
            raise IcdsError(f"{path}, line {number}: '{text}' stands as both a subject and an object clause.")
        defines.setdefault(found[2], set()).add(text)
    pairs = [(term, text) for term in defines for text in clauses]
    items = make_items(
        str(path),
        text_a=[marked(term) for term, _ in pairs],
        text_b=[" ".join([marked(clauses[text].words[0]), *clauses[text].words[1:]]) for _, text in pairs],
        gold=[float(text in defines[term]) for term, text in pairs],
        group=[term for term, _ in pairs],
        details=[json.dumps({"task": RANKING})] * len(pairs),
    )
    texts = clauses | {term: Sentence([term], [(0, len(term))], [term], ["NOUN"], [-1], ["root"]) for term in defines}
    return Dataset(items, parse_table(list(texts), [[each] for each in texts.values()], SHAPES))


def _clause(words: list[str], *, of_subject: bool) -> Sentence:
    spans = [word.span() for word in re.finditer(r"\S+", " ".join(words))]
    if of_subject:
        tags, heads, relations = "NOUN PRON VERB NOUN", [-1, 2, 0, 2], "root nsubj acl:relcl obj"
    else:
        tags, heads, relations = "NOUN PRON NOUN VERB", [-1, 3, 3, 0], "root obj nsubj acl:relcl"
    brackets = [0, OPEN, 1, OPEN, 2, 3, CLOSE, CLOSE]
    return Sentence(words, spans, [*words], [*tags.split()], heads, [*relations.split()], brackets)

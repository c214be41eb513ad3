"""Readers for the public sets that come in formats of their own."""

import ast
import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import Field, PositiveInt

from icds_core.base.errors import IcdsError, excerpt, unknown_name
from icds_core.base.files import read_lines, read_text
from icds_core.base.settings import Axis, Settings
from icds_core.base.tables import FileRow, Rows, read_table
from icds_core.datasets.columns import Layout, as_number, is_number
from icds_core.datasets.dataset import CHANGE, MARKED, RANKING, Dataset, make_items, marked
from icds_core.datasets.definitions import word_definition_items
from icds_core.datasets.pairs import PairOptions, rated_pairs, with_gold_file
from icds_core.syntax.spelling import locate, place_dependency_tree
from icds_core.syntax.tokens import Sentence, parse_table, tree_column
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, Tree, flatten

_TREE_COLUMNS = dict(zip(SHAPES, ("seq", "syn", "dep_left", "dep_right"), strict=True))
# The article's WORD2DEF, to the pair: its generator's seed, and the spellings that GoogleNews knows.
ARTICLE_SEED = 30
_ARTICLE_NEGATIVES = 100
_ARTICLE_SPELLINGS = {"colour": "color", "grey": "gray", "harbour": "harbor", "theatre": "theater"}


def read_released_pairs(texts_file: Path, pairs_file: Path) -> Dataset:
    """DEF2DEF names its texts by the word defined; STS by an id whose first part is the subset."""
    texts, trees, uncertain = _read_texts(texts_file)
    rows = [line.split("\t") for line in read_lines(pairs_file) if line.strip()]
    for line, row in enumerate(rows, 1):
        if len(row) != 4 or row[1] not in texts or row[2] not in texts or not is_number(row[3]):
            raise IcdsError(f"{pairs_file}, row {line}: expected a number, two ids of {texts_file.name} and a score.")
    numbers, ids_a, ids_b, scores = zip(*rows, strict=True) if rows else ((), (), (), ())
    by_word = not any("." in identifier for identifier in texts)
    items = make_items(
        str(pairs_file),
        source_id=numbers,
        text_a=[texts[identifier] for identifier in ids_a],
        text_b=[texts[identifier] for identifier in ids_b],
        gold=[as_number(score) for score in scores],
        subset=None if by_word else [identifier.partition(".")[0] for identifier in ids_a],
        word_a=ids_a if by_word else None,
        word_b=ids_b if by_word else None,
    )
    return Dataset(items, _tree_table(trees), uncertain_trees=uncertain)


def read_released_word2def(texts_file: Path, pool_file: Path) -> Dataset:
    definitions, trees, uncertain = _read_texts(texts_file)
    pool = [word for word in read_lines(pool_file) if word]
    random = np.random.RandomState(ARTICLE_SEED)
    candidates = {
        word: [_ARTICLE_SPELLINGS.get(word, word)]
        + [pool[place] for place in random.permutation(len(pool))[:_ARTICLE_NEGATIVES]]
        for word in definitions
    }
    items = word_definition_items(str(texts_file), definitions, candidates)
    return _with_words(items, trees, uncertain)


def read_balanced_word2def(texts_file: Path) -> Dataset:
    """Each definition against every defined word, so that nothing about a word alone tells right from wrong.

    A definition that two words share is right for both.
    """
    definitions, trees, uncertain = _read_texts(texts_file)
    words = {_ARTICLE_SPELLINGS.get(word, word): text for word, text in definitions.items()}
    right = pl.DataFrame({"text_a": list(words.values()), "text_b": list(words), "gold": 1.0})
    defined = right.unique("text_a", keep="first", maintain_order=True).select(
        "text_a", group="text_b", word_a="text_b"
    )
    every = defined.join(right.select("text_b"), how="cross", maintain_order="left_right")
    pairs = every.join(right, ["text_a", "text_b"], "left", maintain_order="left").fill_null(0)
    return _with_words(make_items(str(texts_file), **pairs.to_dict()), trees, uncertain)


def _with_words(items: pl.DataFrame, trees: dict[str, dict[str, Tree]], uncertain: int) -> Dataset:
    for word in items["text_b"].unique(maintain_order=True):
        trees.setdefault(word, dict.fromkeys(SHAPES, Tree([word], [(0, len(word))], [0])))
    return Dataset(items, _tree_table(trees), uncertain_trees=uncertain)


def _read_texts(path: Path) -> tuple[dict[str, str], dict[str, dict[str, Tree]], int]:
    """Each id's text, each text's trees, and how many texts have words of uncertain place."""
    reader = csv.DictReader(io.StringIO(read_text(path)), delimiter="\t")
    if missing := {"identifier", "text", *_TREE_COLUMNS.values()} - set(reader.fieldnames or ()):
        raise IcdsError(f"{path} lacks the columns {', '.join(sorted(missing))}.")
    texts: dict[str, str] = {}
    literals: dict[str, list[str]] = {}
    trees: dict[str, dict[str, Tree]] = {}
    uncertain = 0
    for row in reader:
        text, written = row["text"], [row[column] for column in _TREE_COLUMNS.values()]
        if literals.setdefault(text, written) != written or texts.setdefault(row["identifier"], text) != text:
            raise IcdsError(f"{path}, line {reader.line_num}: this id or text stands above with other contents.")
        if text not in trees:
            try:
                trees[text], certain = _trees(text, dict(zip(SHAPES, written, strict=True)))
                uncertain += not certain
            except (ValueError, SyntaxError, IcdsError):
                raise IcdsError(
                    f"{path}, line {reader.line_num}: a tree of {excerpt(text)} is no list of words."
                ) from None
    return texts, trees, uncertain


def _trees(text: str, literals: dict[str, str]) -> tuple[dict[str, Tree], bool]:
    trees: dict[str, Tree] = {}
    all_certain = True
    for shape, literal in literals.items():
        words, codes = flatten(ast.literal_eval(literal))
        if shape in ("sequence", "constituency"):
            trees[shape] = Tree(words, locate(words, text), codes)
        else:
            in_order = [trees["sequence"], trees["constituency"]]
            trees[shape], certain = place_dependency_tree(words, codes, in_order, head_first=shape == "dependency_l2r")
            all_certain &= certain
    return trees, all_certain


def _tree_table(trees: dict[str, dict[str, Tree]]) -> pl.DataFrame:
    columns = [tree_column(shape, [written[shape] for written in trees.values()]) for shape in SHAPES]
    return pl.DataFrame([pl.Series("text", list(trees)), *columns])


_PLACES = {"subset": 0, "gold": 1, "text_a": 2, "text_b": 3}
_INPUT = re.compile(r"(.*)\.input\.(.+)\.txt")
_STS3K = {"STS3k_adv_noneg_indices.txt": "adversarial", "STS3k_non_adv_indices.txt": "non-adversarial"}
_ENTAILED = {"0": "0", "2": "1"}


class SemEvalOptions(Settings):
    tracks: Axis[str] = None  # by default, all
    scored_lines: dict[str, PositiveInt] = Field(default_factory=dict)  # of a track whose gold file ends early


def read_semeval(files: Mapping[str, Path], options: SemEvalOptions) -> Dataset:
    """Each track is a subset, with the files `….input.TRACK.txt` and `….gs.TRACK.txt`."""
    tracks = {found[2]: (name, f"{found[1]}.gs.{found[2]}.txt") for name in files if (found := _INPUT.fullmatch(name))}
    rows = []
    for track in dict.fromkeys(options.tracks or tracks):
        if track not in tracks:
            raise unknown_name("track", track, tracks)
        pairs, gold = (_file(files, name) for name in tracks[track])
        layout = with_gold_file(pairs, gold, scored=options.scored_lines.get(track))
        rows += [FileRow(row.line, [track, *row.cells[:3]]) for row in layout.rows]
    return _dataset(files, rows)


def read_sts3k(files: Mapping[str, Path]) -> Dataset:
    """Two files list the lines of two subsets, from 0. The lines in neither are the negatives."""
    subsets = {int(line): subset for name, subset in _STS3K.items() for line in read_text(_file(files, name)).split()}
    rows = enumerate(map(str.strip, line.split(";")) for line in read_lines(_file(files, "STS3k_all.txt")) if line)
    return _dataset(files, [FileRow(at + 1, [subsets.get(at, "negative"), gold, a, b]) for at, (a, b, gold) in rows])


def read_comparisons(files: Mapping[str, Path]) -> Dataset:
    """A kind's short and long sentences make one subset. An entailed pair gets 1, and a contradiction 0."""
    rows = []
    for ending in (name.removeprefix("labels.") for name in files if name.startswith("labels.")):
        columns = (read_text(_file(files, f"{part}.{ending}")).strip().splitlines() for part in ("labels", "s1", "s2"))
        for line, (label, a, b) in enumerate(zip(*columns, strict=True), 1):
            rows.append(FileRow(line, [ending.split("_")[1], _ENTAILED[label.strip()], a.strip(), b.strip()]))
    return _dataset(files, rows)


def _file(files: Mapping[str, Path], name: str) -> Path:
    if name not in files:
        raise IcdsError(f"The catalog entry's `files` lack {name}.")
    return files[name]


def _dataset(files: Mapping[str, Path], rows: Sequence[FileRow]) -> Dataset:
    first = next(iter(files.values()))
    if len({row.cells[0] for row in rows}) == 1:  # a single subset would only repeat the whole
        rows = [replace(row, cells=["", *row.cells[1:]]) for row in rows]
    return rated_pairs(first.parent, Layout(_PLACES, None, Rows.of(rows), [], None), PairOptions(), first.parent)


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

"""The files released with the 2022 article: texts with CoreNLP's trees, and their rated pairs."""

import ast
import csv
import io
from pathlib import Path

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError, excerpt
from icds_core.datasets.columns import as_number, is_number
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.datasets.definitions import word_definition_items
from icds_core.io.textfiles import read_lines, read_text
from icds_core.syntax.alignment import locate, place_dependency_tree
from icds_core.syntax.sentences import tree_column
from icds_core.syntax.trees import SHAPES, Tree, flatten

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

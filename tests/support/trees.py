"""Flat trees as nested lists, for comparing."""

from icds_core.syntax.tokens import tree_of
from icds_core.syntax.trees import CLOSE, OPEN


def nest(words, codes):
    """The nested list that codes stand for, with lists of one item collapsed."""
    stack = [[]]
    for code in codes:
        if code == OPEN:
            stack.append([])
        elif code == CLOSE:
            closed = stack.pop()
            stack[-1] += closed if len(closed) < 2 else [closed]
        else:
            stack[-1].append(words[code])
    top = stack[0]
    return top[0] if len(top) == 1 and isinstance(top[0], list) else top


def nested(sentences, shape="sequence"):
    tree = tree_of(sentences, shape)
    return nest(tree.words, tree.codes)

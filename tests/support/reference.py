"""The mathematics written plainly, in double precision, to hold the kernels to."""

import numpy as np

NAMED = {"sum": (1, -2), "avg": (0.25, -0.5), "ind": (1, 0), "joint": (1, 1)}


def merge(a, b, composition):
    small, large = sorted([np.linalg.norm(a), np.linalg.norm(b)])
    ratio = small / large if large else 0
    lambda_, mu = {**NAMED, "inf": (1, ratio), "inf_squared": (1, ratio**2)}.get(composition, composition)
    length = np.linalg.norm(a + b)
    if length == 0:
        return a + b
    return (a + b) / length * np.sqrt(max(0, lambda_ * (a @ a + b @ b) - mu * (a @ b)))


def fold(tree, vectors, composition, direction="l2r"):
    """None for a tree with no known word."""
    if not isinstance(tree, list):
        return np.array(vectors[tree], float) if tree in vectors else None
    parts = [part for child in tree if (part := fold(child, vectors, composition, direction)) is not None]
    if not parts:
        return None
    result = parts[0 if direction == "l2r" else -1]
    for part in parts[1:] if direction == "l2r" else reversed(parts[:-1]):
        result = merge(result, part, composition) if direction == "l2r" else merge(part, result, composition)
    return result


def cosine(a, b):
    return float(np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))

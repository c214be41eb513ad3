"""Properties 3 to 9 of the 2022 article, tested by a seeded search for a counter-example.

Passing is evidence and not proof. Failing is proof: the counter-example can be checked by hand.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from icds_core.algebra.compositions.base import Composition, OfWords
from icds_core.algebra.compositions.trees import TreeComposition, Trees
from icds_core.algebra.kernel import compile_forest
from icds_core.algebra.similarity import Similarity
from icds_core.algebra.words import EmbeddedWords
from icds_core.base.arrays import Floats, Mask
from icds_core.base.errors import IcdsError
from icds_core.syntax.tokens import Sentence, as_batch, parse_table
from icds_core.syntax.trees import CLOSE, OPEN, Forest

NAMES = {
    1: "information measurability",
    2: "angular isometry",
    3: "neutral element",
    4: "norm lower bound",
    5: "norm monotonicity",
    6: "sensitivity to structure",
    7: "angular monotonicity",
    8: "orthogonal monotonicity",
    9: "equidistant monotonicity",
}

_ROUNDING = 1e-12  # relative; the search runs in double precision
_VANISHING = 1e-12  # the norm of b, relative to that of a, that stands for b → 0
_SAME = 1e-6
_LEFT, _RIGHT = [OPEN, 0, 1, CLOSE, 2], [0, OPEN, 1, 2, CLOSE]
_HEADS = {(0,): [-1], (0, 1): [-1, 0], tuple(_LEFT): [-1, 0, 0], tuple(_RIGHT): [-1, 0, 1]}
Verdicts = dict[int, str | None]  # for each property a counter-example, or None where it held in every trial


@dataclass(frozen=True)
class Search:
    trials: int = 4_000
    seed: int = 0
    width: int = 8  # of the vectors; more than two, so that a function that acts on each coordinate shows itself
    smallest_ratio: float = 1e-6  # of two norms. Theorem 1 bounds μ by it


class _Cases:
    """Pairs of vectors by norms and angle, in random planes. Round cases come first, to be the ones shown."""

    def __init__(self, search: Search) -> None:
        self.random, self.count = np.random.default_rng(search.seed), search.trials
        frames = np.linalg.qr(self.random.normal(size=(self.count, search.width, search.width)))[0]
        self._x, self._y = frames[:, :, 0], frames[:, :, 1]
        # Faults hide at the edges, so half of the ratios are tiny and a share of the angles nearly 0 or 180°.
        lowest = math.log(search.smallest_ratio)
        ratio = np.exp(self.random.uniform(lowest, 0, self.count) * self.random.choice([0.1, 1], self.count))
        ratio = self._starting_with([1, 0.5, 0.1, 1, 0.5, 0.1, 0], ratio).clip(search.smallest_ratio)
        larger = self._starting_with([1] * 7, 10 ** self.random.uniform(-1, 1, self.count))
        swap = self._starting_with([0] * 7, self.random.random(self.count)) > 0.5
        self.norm_a, self.norm_b = (np.where(swap, larger * ratio, larger), np.where(swap, larger, larger * ratio))
        angle = self.random.beta(0.5, 0.5, self.count) * 150
        self.angle = self._starting_with([60, 60, 60, 0, 0, 0, 0], angle)
        wider = angle + 5 + self.random.beta(0.5, 0.5, self.count) * (174.9 - angle)  # 180° may give a + b = 0
        self.wider = self._starting_with([120, 120, 120, 90, 90, 90, 90], wider)
        self.factor = self._starting_with([2] * 7, self.random.uniform(1.1, 3, self.count))

    def _starting_with(self, first: list[float], values: Floats) -> Floats:
        return np.concatenate([first, values[len(first) :]])[: self.count]

    def a(self, scale: Floats | float = 1.0) -> Floats:
        return (self.norm_a * scale)[:, None] * self._x

    def b(self, degrees: Floats, scale: Floats | float = 1.0) -> Floats:
        radians = np.radians(degrees)[:, None]
        return (self.norm_b * scale)[:, None] * (np.cos(radians) * self._x + np.sin(radians) * self._y)

    def norms(self, case: int) -> str:
        return f"‖a‖ = {self.norm_a[case]:.6g}, ‖b‖ = {self.norm_b[case]:.6g}"

    def widening(self, case: int, near: Floats, far: Floats) -> str:
        return _change(near[case], far[case], f"{self.angle[case]:.4g}°", f"{self.wider[case]:.4g}°")

    def lengthening(self, case: int, short: Floats, long: Floats) -> str:
        return _change(short[case], long[case], "these norms", f"{self.factor[case]:.4g} times them")


def _first(broken: Mask, describe: Callable[[int], str]) -> str | None:
    return describe(int(broken.argmax())) if broken.any() else None


def _rises(before: Floats, after: Floats) -> Mask:
    return after - before > _ROUNDING * np.maximum(np.abs(before), np.abs(after))


def _norm(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=1)


def _as_sentences(codes: list[int], leaves: Sequence[Floats]) -> EmbeddedWords:
    """For a composition that reads labels: the first word of a list is a verb, and the next is its object."""
    size, count = len(leaves), len(leaves[0])
    heads = _HEADS[tuple(codes)]
    tags: list[str | None] = ["VERB" if word == 0 or word in heads else "NOUN" for word in range(size)]
    relations: list[str | None] = ["root", *("ccomp" if tag == "VERB" else "obj" for tag in tags[1:])]
    forms = [f"w{word}" for word in range(size)]
    sentence = Sentence(forms, [(3 * word, 3 * word + 2) for word in range(size)], [*forms], tags, heads, relations)
    texts = [" ".join(forms)] * count
    parses = parse_table(texts, [[sentence]] * count, ["dependency_l2r"])
    words, rows = replace(as_batch(parses["dependency_l2r"])[0], parses=parses), np.arange(count * size)
    table = np.stack(leaves, axis=1).reshape(len(rows), -1)
    return EmbeddedWords(texts, words, table, rows, rows + 1, np.zeros(len(rows), bool))


def _compose(composition: Composition, codes: list[int], *leaves: Floats) -> Floats:
    """The same tree over each row of `leaves`, through the code that scores datasets."""
    if isinstance(composition, TreeComposition):
        return composition.fold(Trees.of_words(_as_sentences(codes, leaves))).vectors  # in double precision
    if isinstance(composition, OfWords):
        return np.asarray(composition.of_words(_as_sentences(codes, leaves)))
    count, tree = len(leaves[0]), np.array(codes)
    numbered = np.where(tree >= 0, tree * count + np.arange(count)[:, None], tree)
    forest = Forest(numbered.ravel().astype(np.int32), np.arange(count + 1) * len(codes))
    rows = np.arange(count * len(leaves))
    return composition.apply(np.concatenate(leaves), compile_forest(forest, rows, rows + 1))


def check_composition(composition: Composition, search: Search) -> Verdicts:
    if composition.needs_corpus or composition.needs_roles:
        raise IcdsError(f"`{composition.name}` is no function of two word vectors: it needs a corpus or a phrase set.")
    cases, found = _Cases(search), Verdicts()
    a, b, b_wider = cases.a(), cases.b(cases.angle), cases.b(cases.wider)

    def merged(left: Floats, right: Floats) -> Floats:
        return _compose(composition, [0, 1], left, right)

    tiny = cases.b(cases.angle, _VANISHING * cases.norm_a / cases.norm_b)
    alone = _compose(composition, [0], a)  # `a` itself, unless the composition gives vectors of another kind
    drift = _norm(merged(a, tiny) - alone)
    found[3] = _first(
        drift / _norm(alone) > 10 * _SAME,
        lambda i: f"‖a‖ = {cases.norm_a[i]:.6g} and ‖b‖ = {_norm(tiny)[i]:.1g}, yet ‖a∘b − a‖ = {drift[i]:.6g}",
    )

    near, far = _norm(merged(a, b)), _norm(merged(a, b_wider))
    larger = np.maximum(cases.norm_a, cases.norm_b)
    low, low_angle = np.minimum(near, far), np.where(near <= far, cases.angle, cases.wider)
    found[4] = _first(
        _rises(low, larger),
        lambda i: f"{cases.norms(i)} at {low_angle[i]:.4g}° give ‖a∘b‖ = {low[i]:.{_digits(low[i], larger[i])}g}",
    )

    # For `inf`, the growth is of the order of the ratio squared; past this ratio it drowns in rounding.
    measurable = np.minimum(cases.norm_a, cases.norm_b) / larger > 1e-3
    broken = np.where(measurable, ~_rises(near, far), _rises(far, near))
    found[5] = _first(broken, lambda i: f"{cases.norms(i)}: ‖a∘b‖ {cases.widening(i, near, far)}")

    leaves = [cases.random.normal(size=a.shape) for _ in range(3)]
    left, right = (_compose(composition, codes, *leaves) for codes in (_LEFT, _RIGHT))
    differs = _norm(left - right) > _SAME * np.maximum(_norm(left), _norm(right))
    return found | {6: None if differs.any() else f"(a∘b)∘c = a∘(b∘c) in all {cases.count:,} trials"}


def check_similarity(similarity: Similarity, search: Search) -> Verdicts:
    if isinstance(similarity.beta, str):
        raise IcdsError("The properties of icm depend on β. Fix it: '{name: icm, beta: 1.5}'.")
    cases = _Cases(replace(search, smallest_ratio=max(search.smallest_ratio, 1e-3)))
    rows, found = np.arange(cases.count), Verdicts()

    def similar(left: Floats, right: Floats) -> Floats:
        return similarity.of_rows(left, rows, right, rows)

    def rises(before: Floats, after: Floats) -> Mask:
        # Near zero, as for orthogonal vectors, the values themselves cannot give the scale of rounding.
        return after - before > 1e-9 * np.maximum(np.abs(before) + np.abs(after), np.abs(aligned))

    a, b, k = cases.a(), cases.b(cases.angle), cases.factor
    aligned, near, far = (similar(a, cases.b(angle)) for angle in (0 * k, cases.angle, cases.wider))
    found[7] = _first(~rises(far, near), lambda i: f"{cases.norms(i)}: it {cases.widening(i, near, far)}")

    right_angle = np.full(cases.count, 90.0)
    small, large = similar(a, cases.b(right_angle)), similar(cases.a(k), cases.b(right_angle, k))
    broken = ~rises(large, small)
    found[8] = _first(broken, lambda i: f"{cases.norms(i)} at 90°: it {cases.lengthening(i, small, large)}")

    # A longer pair at the angle that gives the shorter pair's distance; there is one if the norms are near enough.
    distance, product = _norm(a - b), cases.norm_a * cases.norm_b
    cosine = (cases.norm_a**2 + cases.norm_b**2 - (distance / k) ** 2) / (2 * product)
    exists = (cosine <= 1) & (distance > _SAME * cases.norm_a)
    longer = similar(cases.a(k), cases.b(np.degrees(np.arccos(cosine.clip(-1, 1))), k))
    found[9] = _first(
        exists & ~rises(near, longer),
        lambda i: f"{cases.norms(i)}, {distance[i]:.6g} apart: it {cases.lengthening(i, near, longer)}",
    )
    return found


def _digits(one: float, other: float) -> int:
    """Enough to show that two numbers differ, unless they differ only by rounding."""
    return next((digits for digits in range(4, 14) if f"{one:.{digits}g}" != f"{other:.{digits}g}"), 4)


def _change(before: float, after: float, first: str, second: str) -> str:
    before, after = (0.0 if abs(value) < 1e-13 else value for value in (before, after))
    digits = _digits(before, after)
    return f"is {before:.{digits}g} at {first} and {after:.{digits}g} at {second}"

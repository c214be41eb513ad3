"""How a text became its vector, and what each word gave to a pair's score."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import sparse

from icds_core.algebra.kernel import MERGE, Program, compile_forest, inner_products
from icds_core.algebra.words import WordShares, by_role
from icds_core.base.arrays import Floats, Mask, grouped, offsets_of, on_host, places_in
from icds_core.embedders.base import without_empty_columns
from icds_core.embedders.view import WordVectors
from icds_core.preferences.composing import Composer
from icds_core.preferences.inspection import Inspector
from icds_core.preferences.selection import Preferences
from icds_core.preferences.spaces import Rows, lengths, unit
from icds_core.syntax.phrases import Phrase, phrases_in
from icds_core.syntax.trees import Forest, Words
from icds_core.systems.batch import Batch
from icds_core.systems.coverage import COVERAGE
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.recipe import Recipe
from icds_core.systems.system import System

if TYPE_CHECKING:
    from icds_core.embedders.network_encoder import TransformerEncoding

MOST_LEAVES = 300  # of a tree that is drawn
_A, _B = np.arange(2)[:, None]  # the rows of a pair's two texts
_OF_ROLES = "A word's figures are its part of ⟨a, b⟩: in the whole text's vector, in its role, and in pairs of words."
_OF_MATCHES = "Each word's figure is its part of the score. Beside its chief partners stands how alike they are."
_TOO_LONG = "The text was too long for the model, and was cut."


@dataclass(frozen=True)
class Explanation:
    lines: list[str]
    shares: WordShares | None = None
    result: str = ""  # as in "cosine = 0.5"


def explain_texts(system: System, batch: Batch, shown: list[str], stored: float | None = None) -> Explanation:
    """Of a batch of two texts, which are `shown` with their marks. `stored` is the score that a run gave them."""
    recipe, similarity, pipeline, shares = system.recipe, system.similarity, system.pipeline, None
    _, vectors, coverage = next(pipeline.compose(batch, [recipe]))
    if recipe.composition.needs_all_words and not recipe.composition.needs_roles:
        words = next(pipeline.readers(batch, [recipe.view])).prepare(recipe).embedded
        shares = recipe.composition.shares(words, similarity)
    both = without_empty_columns(vectors) if recipe.view.is_sparse and not recipe.gives_no_vector else vectors
    both = both.toarray() if sparse.issparse(both) else both
    traces: list[Iterable[str]] = [[], []]
    shared = []
    if shares:
        cut = coverage[:, COVERAGE.index("truncated")]
        traces = [[*_share_lines(shares, at), *[_TOO_LONG] * bool(cut[at])] for at in (0, 1)]
        shared = [_OF_MATCHES if shares.is_alignment else _OF_ROLES]
    elif recipe.view.reads_roles:
        preferences = pipeline.preferences(recipe.view)
        traces = [_phrase_lines(preferences, each, recipe) for each in phrases_in(*batch.trees.values())]
        shared = _shared_contexts(preferences, vectors)
    elif not recipe.composition.needs_roles:
        of_texts = zip((_A, _B), _ic(both), strict=True)
        traces = [[*_text_lines(pipeline, batch.part(at), recipe), f"The text: {ic}"] for at, ic in of_texts]
    lines = []
    for letter, text, trace in zip("ab", shown, traces, strict=True):
        lines += ["", f"{letter}: {text!r}", *(f"  {line}" for line in trace)]
    lines += ["", *shared]
    if shares and shares.is_alignment:
        value, scale = shares.total, 1.0
    else:
        if recipe.composition.needs_roles:  # a matrix is never formed
            products = vectors.products(np.array([[0, 1]]))
        else:
            products = inner_products(both := both.astype(np.float64), _A, both, _B)
        lines.append("IC(a) = {:.4g}, IC(b) = {:.4g}, ⟨a, b⟩ = {:.4g}".format(*products[0]))
        if similarity.beta == "per_group":
            return Explanation([*lines, "icm follows from these, with the β of the pair's group."], shares)
        (value,) = similarity.of_rows(both, _A, both, _B) if similarity.plugin else similarity.of_products(products)
        scale = max(abs(value), *([1] if similarity.name in ("cosine", "inclusion") else products[0, :2]))
    beta = "" if similarity.beta is None else f" with β = {similarity.beta:.4f}"
    lines.append(result := f"{similarity.name}{beta} = {value:.4f}")
    if stored is not None and abs(value - stored) > 1e-3 * scale:
        lines.append(
            "That is not the stored prediction: a library has changed since the run, or the model is not repeatable."
        )
    return Explanation(lines, shares, result)


def _share_lines(shares: WordShares, text: int) -> Iterator[str]:
    words, numbers = shares.texts[text], [*shares.parts, *(["in all"] if shares.parts[1:] else [])]

    def figures(gave: Floats) -> list[str]:
        return [f"{value:z.3f}" for value in [*gave, gave.sum()][: len(numbers)]]

    rows = [["word", "relation", "role", *numbers, "partners" if shares.is_alignment else ""]]
    below = grouped(range(len(words)), lambda at: -1 if (head := words[at].head) is None else head)
    for lead, word in ((lead, words[at]) for lead, at in _as_tree(below.get(-1, []), below)):
        rows.append([lead + word.form, word.relation, "negated " * word.is_negated + word.role, *figures(word.gave)])
        rows[-1].append(word.remark)
    total = sum((word.gave for word in words), np.zeros(len(shares.parts)))
    rows.append(["all words", "", "", *figures(total), ""])
    used = [at for at in range(len(rows[0])) if any(row[at] for row in rows[1:])]
    widths = {at: max(len(row[at]) for row in rows) for at in used}
    for row in rows:
        cells = (row[at].rjust(widths[at]) if 0 <= at - 3 < len(numbers) else row[at].ljust(widths[at]) for at in used)
        yield "  ".join(cells).rstrip()
    if totals := by_role(words):
        yield "By role: " + ", ".join(f"{role} {value:z.3f}" for role, value in totals.items())


def _as_tree(roots: list[int], below: Mapping[int, list[int]]) -> Iterator[tuple[str, int]]:
    """Each node from the top down, after the branches that lead to it."""
    to_do = [(at, "", "") for at in reversed(roots)]
    while to_do:
        at, lead, indent = to_do.pop()
        yield lead, at
        for child in reversed(children := below.get(at, [])):
            is_last = child == children[-1]
            to_do.append((child, indent + ("└ " if is_last else "├ "), indent + ("  " if is_last else "│ ")))


def _ic(vectors: Floats) -> list[str]:
    return [f"IC {value:.4g}" for value in np.square(vectors.astype(np.float64)).sum(axis=1)]


def _text_lines(pipeline: Pipeline, batch: Batch, recipe: Recipe) -> Iterator[str]:
    pooled, reader = recipe.composition.needs_pooling, next(pipeline.readers(batch, [recipe.view]))
    encoding = reader.encoding
    if recipe.parser:
        prepared = reader.prepare(recipe)
        words, forest, leaves = cast("Words", prepared.words), prepared.forest, prepared.leaves
        tokens, filtered = words.forms, cast("Mask", leaves.filtered)
        leaves, filtered = replace(leaves, unknown=leaves.unknown & ~filtered), filtered & words.is_wanted
    else:
        pieces = cast("TransformerEncoding", encoding)
        tokens = [batch.texts[0][start:end].strip() or "␣" for start, end in pieces.spans]
        numbers, filtered = np.arange(len(tokens)), np.zeros(len(tokens), bool)
        table = np.zeros((len(tokens), 0)) if pooled else reader.prepare(recipe).leaves.table
        leaves = WordVectors(table, numbers, numbers + pieces.is_known[0], pieces.unknown)
        forest = Forest(numbers.astype(np.int32), np.array([0, len(tokens)]))
    yield f"Tokens: {' · '.join(filter(None, tokens))}"
    masks = {
        "Unknown": leaves.unknown,
        "Filtered out": filtered,
        "Backed off": leaves.backed_off,
        "No frequency": leaves.unlisted,
    }
    for title, mask in masks.items():
        if mask is not None and mask.any():
            yield f"{title}: {' · '.join(token for token, flag in zip(tokens, mask, strict=True) if flag)}"
    if np.any(encoding.truncated):
        yield _TOO_LONG
    if pooled:
        yield f"The vector is the model's `{recipe.composition.name}` pooling, so there is no tree."
    else:
        yield from _leaf_lines(tokens, leaves, forest, recipe)


def _leaf_lines(tokens: list[str], leaves: WordVectors, forest: Forest, recipe: Recipe) -> Iterator[str]:
    sizes = leaves.stop - leaves.first
    names = [
        token + (f"#{piece + 1}" if size > 1 else "")
        for token, size in zip(tokens, sizes, strict=True)
        for piece in range(size)
    ]
    table, bounds = on_host(leaves.table[places_in(leaves.first, leaves.stop)]), offsets_of(sizes)
    if not names:
        yield "No word has a vector, so the text is the zero vector."
    elif recipe.composition.order_free or len(names) > MOST_LEAVES:
        yield from (f"{name}  {ic}" for name, ic in zip(names[:MOST_LEAVES], _ic(table), strict=False))
        yield from [f"… and {len(names) - MOST_LEAVES:,} more: too many to draw."] if len(names) > MOST_LEAVES else []
    else:
        program = compile_forest(forest, bounds[:-1], bounds[1:], backwards=recipe.direction == "r2l")
        yield from _tree_lines(names, table, program, recipe)


def _tree_lines(names: list[str], table: Floats, program: Program, recipe: Recipe) -> Iterator[str]:
    """Each step makes a node. The steps from the node's first leaf to that one are a program that gives its vector."""
    steps, starts, children, stack = program.steps, list[int](), list[list[int]](), list[int]()
    for at, step in enumerate(steps):
        below = [stack.pop(), stack.pop()][::-1] if step == MERGE else []
        starts.append(starts[below[0]] if below else at)
        children.append(below[::-1] if program.backwards else below)
        stack.append(at)
    firsts, stops = np.array(starts), np.arange(len(steps)) + 1
    nodes = Program(steps[places_in(firsts, stops)], offsets_of(stops - firsts), program.depth, program.backwards)
    contents = _ic(recipe.composition.apply(table, nodes))
    for lead, node in _as_tree([len(steps) - 1], dict(enumerate(children))):
        words = [names[leaf] for leaf in sorted(steps[starts[node] : node + 1]) if leaf != MERGE]
        shown = " ".join(words if len(words) <= 8 else [*words[:3], "…", *words[-3:]])
        yield f"{lead}{f'[{shown}]' if children[node] else shown}  {contents[node]}"


def _shared_contexts(preferences: Preferences, vectors: Rows) -> list[str]:
    """Those that the cosine of two phrases mostly comes from."""
    shared = unit(vectors[[0]]).multiply(unit(vectors[[1]])).tocsr()
    chief = Inspector(preferences).contexts(shared, 8)
    contexts = "; ".join(f"{name} ({value * lengths(shared)[0]:.3f})" for name, value in chief)
    return [f"Shared contexts, each with its part of the cosine: {contexts}"] if contexts else []


def _phrase_lines(preferences: Preferences, phrase: Phrase, recipe: Recipe) -> Iterator[str]:
    composer = Composer(preferences, [phrase])
    directions = ("l2r", "r2l") if recipe.direction == "both" else (recipe.direction or "l2r",)
    for place, (word, role) in enumerate(zip(phrase.words, phrase.roles, strict=True)):
        parts = ["unknown" if composer.unknown[0, place] else f"IC {lengths(composer.bare[place])[0] ** 2:.4g} alone"]
        for direction in directions if recipe.composition.needs_preferences else ():
            composed = composer.word(place, direction)
            how = direction + ", backed off" * bool(composed.backed_off[0])
            parts.append(f"{lengths(composed.vectors)[0] ** 2:.4g} in context ({how})")
        yield f"{word} ({role}): {', '.join(parts)}"

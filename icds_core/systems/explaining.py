"""How a text became its vector, and what each word gave to a pair's score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from icds_core.algebra.kernel import MERGE, Program, compile_forest
from icds_core.algebra.words import WordShares, by_role
from icds_core.base.arrays import Floats, Mask, grouped, offsets_of, on_host, places_in
from icds_core.embedders.base import without_empty_columns
from icds_core.embedders.view import WordVectors
from icds_core.preferences.composing import Composer
from icds_core.preferences.inspection import Inspector
from icds_core.preferences.selection import Preferences
from icds_core.preferences.spaces import lengths, unit
from icds_core.syntax.phrases import Phrase
from icds_core.syntax.trees import Forest, Words
from icds_core.systems.batch import Batch
from icds_core.systems.pipeline import PhraseBatch, Pipeline
from icds_core.systems.recipe import Recipe
from icds_core.systems.system import System

if TYPE_CHECKING:
    from icds_core.embedders.network_encoder import TransformerEncoding


def word_shares(system: System, batch: Batch) -> WordShares | None:
    """Of a batch of two texts. None for a system whose score does not fall into its words' shares."""
    recipe, pipeline = system.recipe, system.pipeline
    if not recipe.composition.needs_all_words:
        return None
    words = pipeline.embedded(batch, recipe, next(pipeline.readers(batch, [recipe.view])).prepare(recipe))
    return recipe.composition.shares(words, system.similarity)


def share_lines(shares: WordShares, text: int) -> Iterator[str]:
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


TOO_LONG = "The text was too long for the model, and was cut."
MOST_LEAVES = 300  # of a tree that is drawn


@dataclass(frozen=True)
class Trace:
    vector: Floats
    lines: list[str]


def _ic(vectors: Floats) -> list[str]:
    return [f"IC {value:.4g}" for value in np.square(vectors.astype(np.float64)).sum(axis=1)]


def trace_texts(pipeline: Pipeline, batch: Batch, recipe: Recipe) -> list[Trace]:
    _, vectors, _ = next(pipeline.compose(batch, [recipe]))
    if recipe.view.is_sparse:
        vectors = without_empty_columns(vectors).toarray()
    parts = (batch.part(np.array([at])) for at in range(len(batch.texts)))
    return [
        Trace(vector, [*_text_lines(pipeline, part, recipe), f"The text: {_ic(vector[None])[0]}"])
        for part, vector in zip(parts, vectors, strict=True)
    ]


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
    if encoding.truncated.any():
        yield TOO_LONG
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


def trace_phrases(preferences: Preferences, phrases: Sequence[Phrase], recipe: Recipe) -> tuple[list[Trace], list[str]]:
    """Also gives the contexts that the two vectors' cosine mostly comes from."""
    vectors, _ = PhraseBatch(preferences, phrases).composed(recipe)
    dense = vectors[:, np.unique(vectors.indices)] if preferences.options.association else vectors
    traces = [
        Trace(vector, list(_phrase_lines(preferences, phrase, recipe)))
        for phrase, vector in zip(phrases, dense.toarray(), strict=True)
    ]
    shared = unit(vectors[[0]]).multiply(unit(vectors[[1]])).tocsr()
    contexts = [
        f"{name} ({value * lengths(shared)[0]:.3f})" for name, value in Inspector(preferences).contexts(shared, 8)
    ]
    return traces, [f"Shared contexts, each with its part of the cosine: {'; '.join(contexts)}"] if contexts else []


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

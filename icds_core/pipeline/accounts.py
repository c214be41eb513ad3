"""What each word gave to a pair's score, under role binding or an alignment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from icds_core.algebra.compositions.roles import RoleBinding
from icds_core.algebra.embedded_words import EmbeddedWords
from icds_core.algebra.options import TransportOptions
from icds_core.algebra.word_matching import WordByWord, matches
from icds_core.base.arrays import Floats, Mask, on_host
from icds_core.pipeline.batch import Batch
from icds_core.pipeline.pipeline import Pipeline
from icds_core.pipeline.system import System
from icds_core.syntax.grammars import grammar_of
from icds_core.syntax.roles import WordRoles


@dataclass(frozen=True)
class Word:
    form: str
    head: int | None  # its place in the text, or -1; None without a parser
    relation: str
    role: str  # empty for a word that takes none, such as an article
    is_negated: bool
    gave: Floats  # a number for each part of the account
    remark: str


@dataclass(frozen=True)
class Account:
    """What the words of either text gave adds up to the `total`."""

    parts: tuple[str, ...]
    texts: list[list[Word]]
    total: float
    is_alignment: bool = False


def account_of(pipeline: Pipeline, batch: Batch, system: System) -> Account | None:
    """Of a batch of two texts. None for a system whose score does not fall into its words' shares."""
    recipe, options = system.recipe, system.similarity.alignment
    if not isinstance(composition := recipe.composition, RoleBinding | WordByWord):
        return None
    words = pipeline.embedded(batch, recipe, next(pipeline.readers(batch, [recipe.view])).prepared(recipe))
    if isinstance(composition, RoleBinding):
        return _of_roles(words, composition)
    assert options is not None
    return _of_alignment(words, composition, options)


def _of_roles(words: EmbeddedWords, composition: RoleBinding) -> Account:
    binding, owners, width = composition.bound(words), words.words.texts, words.table.shape[1]
    vectors, factors = composition.joined(binding.whole, *(part.summed() for part in binding.parts))
    facing, gave = vectors[1 - owners].astype(np.float64), np.zeros((len(owners), 3))
    gave[:, 0] = (on_host(words.pooled(np.arange(len(owners) + 1), "sum")) * facing[:, :width]).sum(axis=1)
    for column, part in enumerate(binding.parts, 1):
        terms = part.summed(np.arange(len(part.words) + 1))
        np.add.at(gave[:, column], part.words, (terms * facing[part.words[:, 0], width:]).sum(axis=1)[:, None] / 2)
    texts = _texts(words, binding.roles, binding.negated, gave * factors[owners], {})
    return Account(("whole", "role", "pairs"), texts, float(vectors[0].astype(np.float64) @ vectors[1]))


def _of_alignment(words: EmbeddedWords, composition: WordByWord, options: TransportOptions) -> Account:
    sets, offsets, forms = composition.of_words(words), words.words.offsets, words.words.forms
    found = matches(sets, 0, 1, options)
    places = [sets.places[sets.first[text] : sets.stop[text]] + offsets[text] for text in (0, 1)]
    gave, remarks = np.zeros((len(forms), 1)), {}
    pairs = pl.DataFrame({"a": places[0][found.in_a], "b": places[1][found.in_b], "share": found.share})
    pairs = pairs.with_columns(alike=found.alike).group_by("a", "b").agg(pl.col("alike").first(), pl.col("share").sum())
    for own, other in ("ab", "ba"):
        np.add.at(gave[:, 0], pairs[own].to_numpy(), (pairs["alike"] * pairs["share"]).to_numpy())
        chief = pairs.filter(pl.col("share") > 0).sort(-pl.col("share"), other).group_by(own).agg(pl.all().head(2))
        for word, partners, alike in chief.select(own, other, "alike").rows():
            remarks[word] = ", ".join(f"{forms[at]} {value:.2f}" for at, value in zip(partners, alike, strict=True))
    roles = words.roles(grammar_of(composition.language or "")) if composition.reads_labels else None
    texts = _texts(words, roles, np.zeros(len(forms), bool), gave, remarks, with_roles=composition.with_roles)
    return Account(("gave",), texts, found.total, is_alignment=True)


def _texts(
    words: EmbeddedWords,
    roles: WordRoles | None,
    negated: Mask,
    gave: Floats,
    remarks: dict[int, str],
    *,
    with_roles: bool = True,
) -> list[list[Word]]:
    def word(at: int, start: int) -> Word:
        state = "filtered out" if words.filtered[at] else "" if words.known[at] else "unknown"
        remark = "; ".join(filter(None, (state, remarks.get(at))))
        if roles is None:
            return Word(words.words.forms[at], None, "", "", False, gave[at], remark)
        form, up, relation = words.tokens.select("form", "up", "relation").row(at)
        role, head = roles.of(at) if with_roles and roles.is_content[at] else "", -1 if up is None else up - start
        return Word(words.words.forms[at] or form, head, relation, role, bool(role and negated[at]), gave[at], remark)

    offsets = words.words.offsets.tolist()
    return [[word(at, offsets[text]) for at in range(offsets[text], offsets[text + 1])] for text in (0, 1)]


def by_role(words: list[Word]) -> dict[str, float]:
    """What the words of each role gave through their role."""
    totals: dict[str, float] = {}
    for word in (word for word in words if word.role):
        totals[word.role] = totals.get(word.role, 0) + float(word.gave[len(word.gave) // 2])
    return totals


def account_lines(account: Account, text: int) -> Iterator[str]:
    words, numbers = account.texts[text], [*account.parts, *(["in all"] if account.parts[1:] else [])]

    def figures(gave: Floats) -> list[str]:
        return [f"{value:z.3f}" for value in [*gave, gave.sum()][: len(numbers)]]

    rows = [["word", "relation", "role", *numbers, "partners" if account.is_alignment else ""]]
    for lead, word in _as_tree(words):
        rows.append([lead + word.form, word.relation, "negated " * word.is_negated + word.role, *figures(word.gave)])
        rows[-1].append(word.remark)
    total = sum((word.gave for word in words), np.zeros(len(account.parts)))
    rows.append(["all words", "", "", *figures(total), ""])
    used = [at for at in range(len(rows[0])) if any(row[at] for row in rows[1:])]
    widths = {at: max(len(row[at]) for row in rows) for at in used}
    for row in rows:
        cells = (row[at].rjust(widths[at]) if 0 <= at - 3 < len(numbers) else row[at].ljust(widths[at]) for at in used)
        yield "  ".join(cells).rstrip()
    if totals := by_role(words):
        yield "By role: " + ", ".join(f"{role} {value:z.3f}" for role, value in totals.items())


def _as_tree(words: list[Word]) -> Iterator[tuple[str, Word]]:
    below: dict[int, list[int]] = {}
    for at, word in enumerate(words):
        below.setdefault(-1 if word.head is None else word.head, []).append(at)
    to_do = [(at, "", "") for at in reversed(below.get(-1, []))]
    while to_do:
        at, lead, indent = to_do.pop()
        yield lead, words[at]
        for child in reversed(children := below.get(at, [])):
            is_last = child == children[-1]
            to_do.append((child, indent + ("└ " if is_last else "├ "), indent + ("  " if is_last else "│ ")))

"""Role binding: the whole text's vector, and beside it one that holds who does what to whom."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from icds_core.algebra.compositions.base import OfWords, kernels_for, with_kernels
from icds_core.algebra.kernel import Terms, compile_groups
from icds_core.algebra.similarity import RoleOptions
from icds_core.algebra.words import EmbeddedWords, WordShares, shares_by_text
from icds_core.base.arrays import Floats, Ints, Mask, VectorTable, offsets_of, on_host
from icds_core.base.errors import IcdsError
from icds_core.base.progress import log
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import read_antonyms
from icds_core.syntax.negation import AFFIXED, NegativeWords, negated_words
from icds_core.syntax.roles import AGENT, OTHER, PATIENT, PREDICATE, Grammar, WordRoles, grammar_of

ROLE_WEIGHTS = {PREDICATE: 0.5, OTHER: 0.5}  # they cannot change places, and so say less of the structure
NEIGHBOUR_WEIGHTS = (1.0, 0.7, 0.49)  # of the next content word, the one after it, and so on
_NOTHING = 1e-4  # of the whole's norm: a part that is shorter is what rounding left of zero
# English verbs that deny what their complement or object would assert.
_DENYING = ["avoid", "cease", "deny", "fail", "lack", "neglect", "refuse", "reject"]


@dataclass(frozen=True)
class Part:
    table: VectorTable
    terms: Terms
    signs: Floats
    words: Ints  # (terms, 2): the words that each term is of. A role's are one word twice

    def summed(self, offsets: Ints | None = None) -> Floats:
        """By text, or by other runs of terms."""
        terms = self.terms if offsets is None else replace(self.terms, offsets=offsets)
        return on_host(kernels_for(self.table).bind(self.table, terms, self.signs))


@dataclass(frozen=True)
class RoleBinding(OfWords):
    options: RoleOptions = field(default_factory=RoleOptions)
    language: str = "en"
    wordnet: str | None = None  # its checksum
    negative: NegativeWords = field(default_factory=dict, compare=False, repr=False)

    usual_parser = "spacy"

    def for_language(self, language: str, finder: Finder) -> Self:
        options, found = self.options, replace(self, language=language.partition("-")[0])
        if options.negation != "none" and not found.grammar.negators and not finder.is_stored:
            raise IcdsError(
                f"`roles` knows no negators of the language {language}. "
                "List them, as in {name: roles, negators: [WORD, WORD]}, or write {name: roles, negation: none}."
            )
        if options.negation in ("none", "negators"):
            return found
        if found.language != "en":
            log.warning("`roles` takes its antonyms from WordNet, and so sees none in the language %s.", language)
            return found
        if (wordnet := finder.find("wordnet", "resource")).is_pending:
            return found
        antonyms, verbs = read_antonyms(wordnet.path), options.negation == "verbs"
        negative = {AFFIXED: antonyms.affixed, "VERB": _DENYING + antonyms.verbs * verbs}
        negative["ADJ"] = [] if options.negation == "affixes" else antonyms.adjectives
        return replace(found, wordnet=wordnet.checksum[:16], negative=negative)

    @property
    def grammar(self) -> Grammar:
        grammar, own = grammar_of(self.language), self.options.negators
        return replace(grammar, negators=" ".join(word.lower().replace(" ", "_") for word in own)) if own else grammar

    def of_words(self, words: EmbeddedWords) -> Floats:
        return self._joined(words, self._parts(words, self._negated(words)))[0]

    def shares(self, words: EmbeddedWords, similarity: object) -> WordShares:
        negated, owners, width = self._negated(words), words.words.texts, words.table.shape[1]
        vectors, factors = self._joined(words, parts := self._parts(words, negated))
        facing, gave = vectors[1 - owners].astype(np.float64), np.zeros((len(owners), 3))
        gave[:, 0] = (on_host(words.pooled(np.arange(len(owners) + 1), "sum")) * facing[:, :width]).sum(axis=1)
        for column, part in enumerate(parts, 1):
            terms = part.summed(np.arange(len(part.words) + 1))
            np.add.at(gave[:, column], part.words, (terms * facing[part.words[:, 0], width:]).sum(axis=1)[:, None] / 2)
        texts = shares_by_text(words, words.roles(self.grammar), negated, gave * factors[owners], {})
        return WordShares(("whole", "role", "pairs"), texts, float(vectors[0].astype(np.float64) @ vectors[1]))

    def _joined(self, words: EmbeddedWords, parts: list[Part]) -> tuple[Floats, Floats]:
        """Vectors of length 1, and the three factors by which each text's whole, roles and pairs enter its vector."""
        whole, (roles, pairs) = on_host(words.pooled(words.words.offsets, "sum")), map(Part.summed, parts)
        rho, share, width, whole_norms = self.options.rho, self.options.pair_share, whole.shape[1], _norms(whole)
        least = _NOTHING * whole_norms
        of_roles, of_pairs = _over(1 - share, _norms(roles), least), _over(share, _norms(pairs), least)
        out = np.empty((len(whole), 2 * width), whole.dtype)
        structure = np.multiply(roles, of_roles.astype(whole.dtype)[:, None], out=out[:, width:])
        structure += pairs * of_pairs.astype(whole.dtype)[:, None]
        of_whole, of_structure = _over(1 - rho, whole_norms, 0), _over(rho, _norms(structure), _NOTHING)
        to_unit = _over(1, np.sqrt((1 - rho) * (of_whole > 0) + rho * (of_structure > 0)), 0)
        factors = np.column_stack([of_whole, of_structure]) * to_unit[:, None]
        np.multiply(whole, factors[:, :1].astype(whole.dtype), out=out[:, :width])
        structure *= factors[:, 1:].astype(whole.dtype)
        return out, np.column_stack([factors[:, 0], factors[:, 1] * of_roles, factors[:, 1] * of_pairs])

    def _negated(self, words: EmbeddedWords) -> Mask:
        if self.options.negation == "none":
            return np.zeros(len(words.first), bool)
        return negated_words(words.tagged, words.roles(self.grammar), self.grammar, self.negative)

    def _parts(self, words: EmbeddedWords, negated: Mask) -> list[Part]:
        """The roles, and the pairs."""
        roles, offsets, options = words.roles(self.grammar), words.words.offsets, self.options
        table, rows = words.table, words.first
        if words.in_context or (words.stop - words.first > 1).any():
            table, rows = words.means(), np.arange(len(rows))
        if words.in_context:  # each word has taken in the whole text, which would drown its own meaning
            table = table - words.pooled(offsets, "mean")[words.words.texts]
        bound = _Words(table, rows, words.words.texts, len(words.texts), np.where(negated, -1.0, 1.0))
        content = np.flatnonzero(roles.is_content & words.known)
        return [_roles(bound, content, roles, options.within), _pairs(bound, content, roles, options.pairs)]


@dataclass(frozen=True)
class _Words:
    table: VectorTable
    rows: Ints
    texts: Ints
    count: int  # of texts
    polarities: Floats

    def offsets(self, words: Ints) -> Ints:
        return offsets_of(np.bincount(self.texts[words], minlength=self.count))


def signs_of(role: str, width: int) -> Floats:
    """The same on every machine. The patient's are the agent's turned over, so that changing places costs the most."""
    bits = hashlib.shake_128((AGENT if role == PATIENT else role).encode()).digest(width)
    return np.where((np.frombuffer(bits, np.uint8) > 127) ^ (role == PATIENT), 1.0, -1.0)


def _roles(words: _Words, content: Ints, roles: WordRoles, within: str) -> Part:
    table, rows = words.table, words.rows[content]
    if within == "inf" and len(content):
        # A phrase's words that differ in role or polarity are composed apart.
        keys = roles.phrases[content] * len(roles.names) + roles.numbers[content]
        keys = keys * 2 + (words.polarities[content] < 0)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        program = compile_groups(np.append(starts, len(order)), rows[order], rows[order] + 1)
        kernels, steps = with_kernels(table, program)
        table, rows, content = kernels.fold(table, steps, 1.0, 1.0, 1), np.arange(len(starts)), content[order][starts]
    codes = roles.numbers[content]
    weights = np.array([ROLE_WEIGHTS.get(name, 1.0) for name in roles.names])[codes] * words.polarities[content]
    terms = Terms(words.offsets(content), rows, np.full(len(rows), -1), codes, weights)
    signs = np.array([signs_of(name, table.shape[1]) for name in roles.names])
    return Part(table, terms, signs, np.column_stack([content, content]))


def _pairs(words: _Words, content: Ints, roles: WordRoles, kind: str) -> Part:
    is_content = np.zeros(len(words.rows), bool)
    is_content[content] = True
    if kind == "edges":
        own = content[(roles.heads[content] >= 0) & is_content[roles.heads[content]]]
        partners, weights = roles.heads[own], np.ones(len(own))
    else:
        orders = {"written": content, "usual": roles.usual_order[is_content[roles.usual_order]]}
        later = np.hstack([_neighbours(order, words.texts) for name, order in orders.items() if kind in (name, "both")])
        shares = np.tile(NEIGHBOUR_WEIGHTS, 1 + (kind == "both")) * (later >= 0)
        if kind == "both":  # most pairs stand in both orders, and need only one term
            written, usual = np.hsplit(later, 2)
            is_again = (written == usual) & (usual >= 0)
            shares *= np.hstack([1 + is_again, ~is_again])
        own, columns = np.nonzero(shares)
        partners, weights = later[own, columns], shares[own, columns]
    codes = np.zeros(len(own), np.int64)
    terms = Terms(words.offsets(own), words.rows[own], words.rows[partners], codes, weights * words.polarities[own])
    return Part(words.table, terms, signs_of("pair", words.table.shape[1])[None], np.column_stack([own, partners]))


def _neighbours(order: Ints, texts: Ints) -> Ints:
    """For each word of the batch, those that follow it in this order and in its text; -1 where there is none."""
    later = np.full((len(texts), len(NEIGHBOUR_WEIGHTS)), -1)
    for column in range(len(NEIGHBOUR_WEIGHTS)):
        own, following = order[: -column - 1], order[column + 1 :]
        later[own, column] = np.where(texts[own] == texts[following], following, -1)
    return later


def _norms(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors).astype(np.float64))


def _over(share: float, norms: Floats, least: Floats | float) -> Floats:
    """The factors that give vectors of these norms the squared norm `share`; 0 for those that count as nothing."""
    return np.divide(np.sqrt(share), norms, out=np.zeros(len(norms)), where=~(norms <= least))

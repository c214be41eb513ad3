"""The dependencies between a batch's lexical words, labelled as a corpus's counts are."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError
from icds_core.corpus.counts_file import LEXICAL
from icds_core.syntax.labels import normalised
from icds_core.syntax.tokens import LEMMA, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words

_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")
_RELATIVE_CLAUSES = ("relcl", "acl:relcl")


@dataclass(frozen=True)
class Linked:
    words: Words
    lemmas: list[str]
    tags: list[str | None]  # None for a word that is not lexical
    links: pl.DataFrame  # `head`, `dependent` and `relation`, where a word is its number in the batch

    def places_of(self, words: Words) -> Ints:
        """Each of these words' numbers here. They are the same words, or some of them."""
        parsed = self.words
        if np.array_equal(words.offsets, parsed.offsets):
            return np.arange(len(words.forms))
        stride = int(parsed.ends.max(initial=0)) + 1
        ours, theirs = (
            np.repeat(np.arange(len(parsed.offsets) - 1) * stride, np.diff(each.offsets)) + each.starts
            for each in (parsed, words)
        )
        return np.searchsorted(ours, theirs)


def linked(parses: pl.DataFrame, *, dotless_i: bool = False) -> Linked:
    """In "a tree that shades the house", the tree is taken for the subject of "shades"."""
    words, tokens = tokens_of(parses)
    if tokens.height and not tokens["pos"].is_in(_UNIVERSAL_TAGS).any():
        raise IcdsError("A preference model needs each word's universal part-of-speech tag, and the trees have none.")
    tokens = for_lower_casing(tokens, dotless_i=dotless_i)
    up, relation, lexical = pl.col("up"), pl.col("relation"), pl.col("pos").is_in(LEXICAL).fill_null(False)
    tokens = normalised(tokens.with_columns(relative=relation.is_in(_RELATIVE_CLAUSES).fill_null(False)))
    tokens = tokens.with_columns(word=LEMMA, row=pl.int_range(pl.len()), lexical=lexical)
    # Where a predicate has taken its copula's place, it heads the clause.
    clauses = tokens.filter("relative").select(clause=pl.when(relation == "cop").then(up).otherwise("row"))["clause"]
    stands_in = pl.col("word").is_in(_RELATIVE_PRONOUNS) & up.is_in(clauses.implode()) & ~lexical
    stands_in &= relation.str.contains("^(nsubj|obj|iobj|obl:.*)$")
    links = tokens.select("relation", head=up, dependent=pl.when(stands_in).then(up.gather(up)).otherwise("row"))
    resolved = pl.Series(tokens.select(stands_in.fill_null(False)).to_series())
    links = links.filter(~tokens["row"].is_in(tokens.filter(resolved)["up"].implode())).drop_nulls()
    links = links.filter(tokens["lexical"].gather(links["head"]) & tokens["lexical"].gather(links["dependent"]))
    tags = tokens.select(pl.when("lexical").then("pos")).to_series().to_list()
    return Linked(words, tokens["word"].to_list(), tags, links)


_UNIVERSAL_TAGS = [*LEXICAL, *"ADP AUX CCONJ DET INTJ NUM PART PRON PUNCT SCONJ SYM X".split()]

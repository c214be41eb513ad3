"""The dependencies between a batch's lexical words, labelled as a corpus's counts are."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from icds_core.arrays import Ints, offsets_of
from icds_core.corpus.counts_file import LEXICAL
from icds_core.corpus.labels import normalised
from icds_core.corpus.tokens import LEMMA
from icds_core.errors import IcdsError
from icds_core.syntax.sentences import LABELS, as_batch
from icds_core.syntax.trees import Words, heads_in

PARSE_COLUMNS = ("dependency_l2r", *LABELS)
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
        own = self.words
        if np.array_equal(words.offsets, own.offsets):
            return np.arange(len(words.forms))
        stride = int(own.ends.max(initial=0)) + 1
        ours, theirs = (
            np.repeat(np.arange(len(own.offsets) - 1) * stride, np.diff(each.offsets)) + each.starts
            for each in (own, words)
        )
        return np.searchsorted(ours, theirs)


def linked(parses: pl.DataFrame) -> Linked:
    """In "a tree that shades the house", the tree is taken for the subject of "shades"."""
    trees = parses[PARSE_COLUMNS[0]]
    words, _ = as_batch(trees)
    heads = [heads_in(codes, len(forms)) for forms, codes in trees.struct.unnest().select("words", "codes").rows()]
    labels = {name: parses[column].explode(empty_as_null=False) for name, column in _LABEL_OF.items()}
    if words.forms and not labels["pos"].is_in(_UNIVERSAL_TAGS).any():
        raise IcdsError("A preference model needs each word's universal part-of-speech tag, and the trees have none.")
    sizes = np.diff(words.offsets)
    tokens = pl.DataFrame(
        {
            "article": np.repeat(np.arange(len(sizes)), sizes),
            "id": np.arange(sizes.sum()) - np.repeat(offsets_of(sizes)[:-1], sizes) + 1,
            "form": pl.Series(words.forms, dtype=pl.String),
            "head": pl.Series([head + 1 for own in heads for head in own], dtype=pl.Int64),
            **labels,
        }
    )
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


_LABEL_OF = dict(zip(("lemma", "pos", "relation"), LABELS, strict=True))
_UNIVERSAL_TAGS = [*LEXICAL, *"ADP AUX CCONJ DET INTJ NUM PART PRON PUNCT SCONJ SYM X".split()]

"""A system's scores of thematic fit or of idioms, where no ratings stand beside them."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from icds_core.algebra.measures import compositionality
from icds_core.algebra.similarity import CompositionalityOptions
from icds_core.base.errors import IcdsError
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import LEXICAL
from icds_core.preferences.thematic_fit import Item
from icds_core.systems.system import System


def fit_table(system: System, items: Sequence[Item]) -> pl.DataFrame:
    """Each item with its `count` in the corpus and its `fit`, which is null where it cannot be scored."""
    scores = system.pipeline.learner.measure(system.recipe, system.similarity, items)
    counts = system.pipeline.learner.space(system.recipe).thematic_fit.probability(items, is_share=False)
    rows = [(head, " ".join(relations), dependent) for head, relations, dependent in items]
    table = pl.DataFrame(rows, ["head", "relation", "dependent"], orient="row")
    return table.with_columns(count=counts.astype(np.int64), fit=pl.Series(scores, nan_to_null=True))


def idiom_table(
    system: System, phrases: Sequence[str] | None, *, min_count: int, relations: Sequence[str], names: bool
) -> pl.DataFrame:
    """The least compositional first. Without `phrases`, it has the corpus's own that pass the other settings."""
    learner, options = system.pipeline.learner, system.similarity.options
    space = learner.space(system.recipe)
    assert isinstance(options, CompositionalityOptions)
    if phrases is None:
        found = space.contexts.distinct_phrases.filter(pl.col("relation").str.replace(":.*", "").is_in(relations))
        total, as_name = (pl.col(name).sum().over("item") for name in ("count", "as_name"))
        found = found.filter(total >= min_count, (2 * as_name <= total) | names, pl.col("item").is_first_distinct())
        if not (phrases := found["text"].unique(maintain_order=True).to_list()):
            raise IcdsError(f"{space.contexts.corpus.name} has no such phrase {min_count} times. Lower --min-count.")
    texts, are_understood = zip(*_bare(space.contexts, phrases), strict=True)
    found = space.contexts.find(texts)  # under every relation, so that a phrase has one score however it is asked for
    scores = compositionality(found, len(phrases), learner.composition(system.recipe), space, options)
    counts = np.bincount(found["item"].to_numpy(), found["count"].to_numpy(), len(phrases)).astype(np.int64)
    table = pl.DataFrame({"phrase": phrases, "count": counts, "compositionality": pl.Series(scores, nan_to_null=True)})
    table = table.with_columns(pl.when(pl.Series(np.array(are_understood) | (counts > 0))).then("count"))
    return table.sort("compositionality", nulls_last=True, maintain_order=True)


def _bare(contexts: Contexts, phrases: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each without a list's number, marks and a leading `the` or `to`; and whether a corpus could keep such a one."""
    texts = pl.Series([*map(contexts.fold, phrases)]).str.replace(r"^\W*\d+[.)]", "")
    tags = dict(contexts.lemmas.unique("form", keep="first").select("form", "pos").rows())
    for words in texts.str.extract_all(r"[\w--_]+(?:['’]\w+)*").to_list():
        while len(words) > 2 and tags.get(words[0]) in ("DET", "PART", "ADP"):
            del words[0]
        lexical = [at for at, word in enumerate(words) if not {*word} & {*"'’"} and tags.get(word, "NOUN") in LEXICAL]
        yield " ".join(words), lexical == [0, len(words) - 1]

"""A system's scores of thematic fit or of idioms, where no ratings stand beside them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from icds_core.algebra.measures import compositionality
from icds_core.algebra.similarity import CompositionalityOptions
from icds_core.base.errors import IcdsError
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
        found = found.filter(total >= min_count, (2 * as_name <= total) | names)
        found = found.with_columns(pl.col("item").rank("dense") - 1)
        if not (phrases := found.unique("item", keep="first", maintain_order=True)["text"].to_list()):
            raise IcdsError(f"{space.contexts.corpus.name} has no such phrase {min_count} times. Lower --min-count.")
    else:
        found = space.contexts.find(phrases)
    scores = compositionality(found, len(phrases), learner.composition(system.recipe), space, options)
    counts = np.bincount(found["item"].to_numpy(), found["count"].to_numpy(), len(phrases)).astype(np.int64)
    table = pl.DataFrame({"phrase": phrases, "count": counts, "compositionality": pl.Series(scores, nan_to_null=True)})
    return table.sort("compositionality", nulls_last=True, maintain_order=True)

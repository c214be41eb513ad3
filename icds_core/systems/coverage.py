"""What is counted for each text as it is composed, and what the user is told of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from icds_core.base.arrays import Ints
from icds_core.base.errors import plural
from icds_core.base.progress import log
from icds_core.base.store import Store
from icds_core.embedders.base import Embedder
from icds_core.syntax.texts import NO_FREQUENCY

# What is counted for each text. With no parser, a token is a transformer's piece. An `unlisted` word has no frequency.
# Of its `merges`, those are `bounded` that fall inside the bound of Theorem 1. A `stopped` token is in the stop list.
COVERAGE = tuple("tokens unknown filtered truncated empty backed_off zero unlisted merges bounded stopped".split())
LOOKUP_COUNTS = ("tokens", "unknown", "stopped")
Counts = dict[str, Any]  # some of COVERAGE


def coverage_table(counts: Counts, texts: int) -> Ints:
    table = np.zeros((texts, len(COVERAGE)), np.int32)
    for name, values in counts.items():
        table[:, COVERAGE.index(name)] = values
    return table


def warn_of_lookups(embedder: Embedder, dataset: str, counts: Mapping[str, int], store: Store) -> None:
    where, model = f"{embedder.name} on {dataset}", embedder.model
    if embedder.stop_list and not counts["stopped"]:
        example = min(embedder.view.stopwords)
        log.warning("%s: no token is in the stop list %s, which has %r.", where, embedder.stop_list.name, example)
    if 2 * counts["unknown"] > counts["tokens"]:
        shown = model.advice_on_unknown_words(store)
        unknown = f"{counts['unknown']:,} of {plural(counts['tokens'], 'token')}"
        log.warning("%s: %s are unknown. Check the embedder's language.%s", where, unknown, shown)


def warn_of_gaps(embedder: str, totals: Ints, texts: int) -> None:
    """`totals` is the coverage of some texts, added up."""
    counts, of_all = dict(zip(COVERAGE, totals.tolist(), strict=True)), f" of {plural(texts, 'text')}"
    if counts["unknown"] or counts["empty"]:
        several = f", and {counts['empty']:,}{of_all} have no known word and are zero"
        zero = ", and the vector is zero" if texts == 1 else several
        unknown = f"{counts['unknown']:,} of {counts['tokens']:,} tokens are unknown"
        log.warning("%s: %s%s.", embedder, unknown, zero if counts["empty"] else "")
    for count, fact in (
        (counts["zero"] - counts["empty"], "the words of {} compose to the zero vector"),
        (counts["truncated"], "{} had to be truncated to fit the model"),
        (counts["backed_off"], "a more general preference stood in for an unseen one in {}"),
    ):
        if count > 0:
            log.warning("%s: %s.", embedder, fact.format("this text" if texts == 1 else f"{count:,}{of_all}"))
    if counts["unlisted"]:
        log.warning("%s %s.", f"{counts['unlisted']:,}", NO_FREQUENCY)

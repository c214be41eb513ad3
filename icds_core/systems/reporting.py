"""Checking encoded texts, and telling the user what was unknown, truncated or left empty."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.progress import log
from icds_core.pipeline.coverage import COVERAGE
from icds_core.pipeline.lookups import lookup_notes
from icds_core.pipeline.pipeline import Vectors
from icds_core.stats.names import NO_FREQUENCY

_SMALLEST, _LARGEST = 1e-15, 1e15  # of a vector's largest element, so that its squares fit single precision too


def in_single_precision(vectors: Vectors, texts: Sequence[str]) -> Vectors:
    """`product` gives doubles of any size."""
    if sparse.issparse(vectors):
        return vectors.astype(np.float32)
    require_finite(vectors, texts)
    if vectors.dtype == np.float32:
        return vectors
    largest = np.abs(vectors).max(axis=1, initial=0)
    factors = np.divide(largest.clip(_SMALLEST, _LARGEST), largest, out=np.ones(len(largest)), where=largest > 0)
    if scaled := int((factors != 1).sum()):
        log.warning("%s would not fit single precision, and kept only their direction.", counted(scaled, "vector"))
    return (vectors * factors[:, None]).astype(np.float32)


def require_finite(vectors: Floats, texts: Sequence[str]) -> None:
    if not np.isfinite(vectors.sum(axis=1)).all() and not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise IcdsError(f"The composed vector of {excerpt(texts[int(finite.argmin())])} overflows single precision.")


def warn_of_gaps(embedder: str, totals: Ints, texts: int) -> None:
    """`totals` is the coverage of some texts, added up."""
    counts, of_all = dict(zip(COVERAGE, totals.tolist(), strict=True)), f" of {counted(texts, 'text')}"
    if counts["unknown"] or counts["empty"]:
        zero = (
            ", and the vector is zero"
            if texts == 1
            else f", and {counts['empty']:,}{of_all} have no known word and are zero"
        )
        unknown = f"{counts['unknown']:,} of {counts['tokens']:,} tokens are unknown"
        log.warning("%s: %s%s.", embedder, unknown, zero if counts["empty"] else "")
    for count, fact in (
        (counts["zero"] - counts["empty"], "the words of {} compose to the zero vector"),
        (counts["truncated"], "{} had to be truncated to fit the model"),
        (counts["backed_off"], "a more general preference stood in for an unseen one in {}"),
    ):
        if count > 0:
            log.warning("%s: %s.", embedder, fact.format("this text" if texts == 1 else f"{count:,}{of_all}"))
    for fact, advice in lookup_notes(counts):
        log.warning("%s: %s. %s.", embedder, fact, advice)
    if counts["unlisted"]:
        log.warning("%s %s.", f"{counts['unlisted']:,}", NO_FREQUENCY)

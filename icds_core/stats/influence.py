"""What the metrics share in working out each row's influence: how fast a metric moves with that row's weight."""

import numpy as np

from icds_core.base.arrays import Floats, Ints


def standardised(values: Floats) -> tuple[Floats, float]:
    """Also gives the standard deviation."""
    largest = np.abs(values).max()
    centred = values / largest - (values / largest).mean()
    return centred / centred.std(), float(centred.std() * largest)


def tie_levels(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def weight_below(levels: Ints, weights: Floats) -> Floats:
    """For each row, the weight of the rows below it, and half that of its own level."""
    totals = np.bincount(levels, weights)
    return (np.cumsum(totals) - totals / 2)[levels]

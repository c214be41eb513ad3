"""`usif` (Ethayarajh 2018): SIF on unit vectors, with `a` estimated, and each component removed in part."""

import numpy as np

from icds_core.base.arrays import Arrays, Floats, unit_rows
from icds_core.base.errors import IcdsError
from icds_core.base.settings import Count
from icds_core.transforms.frequencies import Frequencies
from icds_core.transforms.sif import Smoothed


class Usif(Smoothed):
    name = "usif"
    components: Count = 5

    def smoothing(self, frequencies: Frequencies, sentence_length: float) -> float:
        """From the share of the vocabulary that is commoner than a walk of one sentence's length would make it."""
        size = len(frequencies.listed)
        common = float(np.mean(frequencies.listed > 1 - (1 - 1 / size) ** sentence_length))
        if not common:
            raise IcdsError("`usif` finds no word that is commoner than chance. Its `p` needs a larger vocabulary.")
        return (1 - common) / (common * size / 2)

    def scaled(self, vectors: Floats) -> Floats:
        return unit_rows(vectors)

    def shares_removed(self, variances: Floats) -> Floats:
        return variances / float(variances.sum())

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        a = float(parameters["a"])
        return a / (np.exp(-surprisals) + a / 2)

"""`centre`: takes off the mean."""

import numpy as np

from icds_core.base.arrays import Arrays
from icds_core.transforms.linear import Linear, linear
from icds_core.transforms.moments import Moments


class Centre(Linear):
    name = "centre"

    def linear_map(self, moments: Moments) -> Arrays:
        return linear(moments.mean, np.ones(len(moments.mean)))

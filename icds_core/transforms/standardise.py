"""`standardise`: centres, and divides each dimension by its standard deviation."""

import numpy as np

from icds_core.base.arrays import Arrays
from icds_core.transforms.linear import Linear, linear
from icds_core.transforms.moments import Moments, powers_of


class Standardise(Linear):
    name = "standardise"

    def linear_map(self, moments: Moments) -> Arrays:
        return linear(moments.mean, powers_of(np.diag(moments.covariance), -0.5, moments.noise))

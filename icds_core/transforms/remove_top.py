"""`remove_top`: centres, and removes the leading principal components."""

import numpy as np

from icds_core.base.arrays import Arrays
from icds_core.base.settings import Count
from icds_core.transforms.linear import Linear, linear
from icds_core.transforms.moments import Moments


class RemoveTop(Linear):
    name = "remove_top"
    components: Count = 1

    @property
    def components_needed(self) -> int:
        return self.components

    def linear_map(self, moments: Moments) -> Arrays:
        top = moments.axes[1][:, : self.components]
        return linear(moments.mean, np.eye(len(top)) - top @ top.T)

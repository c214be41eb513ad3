"""`whiten`: centres, and multiplies by the covariance to the power −strength / 2."""

from typing import Annotated

from pydantic import Field

from icds_core.base.arrays import Arrays
from icds_core.transforms.linear import Linear, linear
from icds_core.transforms.moments import Moments, powers_of


class Whiten(Linear):
    name = "whiten"
    strength: Annotated[float, Field(gt=0, le=1)] = 1.0

    @property
    def components_needed(self) -> None:
        return None

    def linear_map(self, moments: Moments) -> Arrays:
        values, directions = moments.axes
        scales = powers_of(values, -self.strength / 2, moments.noise)
        return linear(moments.mean, (directions * scales) @ directions.T)  # turned back, so that `max` keeps its axes

"""`norm`: each word's norm becomes (−log p) to the power `alpha`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from icds_core.base.arrays import Arrays, Floats
from icds_core.base.errors import IcdsError
from icds_core.transforms.base import Method

Alpha = Annotated[float, Field(ge=0, le=8)]


class SetsNorms(Method):
    """For a transform that sets the norms last, if it is given `alpha`."""

    alpha: Alpha | None = None
    p: str | None = None

    @property
    def uses_p(self) -> bool:
        return bool(self.alpha)

    @property
    def sets_norms(self) -> bool:
        return self.alpha is not None

    def completed(self) -> Method:
        if self.p and self.alpha is None:
            raise IcdsError(f"The transform `{self.name}` uses `p` only to set norms, so it needs `alpha` too.")
        return self

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        return np.maximum(surprisals, 0) ** float(self.alpha or 0)


class Norm(SetsNorms):
    name = "norm"
    alpha: Alpha = 0.5

"""The settings of a training run."""

from pydantic import Field, PositiveInt

from icds_core.base.settings import Settings


class Recipe(Settings):
    examples: PositiveInt = 24_000
    batch: PositiveInt = 32  # examples
    rate: float = Field(default=3e-4, gt=0)
    change: float = Field(default=10, gt=0)  # a text of so many words may keep half its cosine across a change
    keep: float = Field(default=1.5, ge=0)  # the weights of the loss's parts, beside 1 for the change
    stay: float = Field(default=0.6, ge=0)
    back: float = Field(default=0.3, ge=0, le=1)  # of the way to the teacher's weights, at the end

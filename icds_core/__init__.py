"""Compose word vectors into sentence meanings, and score the result. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from icds_core.base.errors import IcdsError

if TYPE_CHECKING:
    from icds_core.api import best, compare, compose, load_dataset, load_pairs, score
    from icds_core.encoder import Encoder
    from icds_core.migrations import scan

__all__ = ["Encoder", "IcdsError", "best", "compare", "compose", "load_dataset", "load_pairs", "scan", "score"]
_MODULES = {"scan": "migrations", "Encoder": "encoder"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line and the kernels start without Polars or pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'icds_core' has no attribute '{name}'")
    return getattr(import_module(f"icds_core.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__

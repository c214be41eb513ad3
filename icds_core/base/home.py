"""The folders that the environment names."""

import os
from pathlib import Path


def home() -> Path:
    """The folder for downloads, the store and the local Prefect database."""
    if chosen := os.environ.get("ICDS_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icds"


def mirror() -> Path | None:
    chosen = os.environ.get("ICDS_MIRROR")
    return Path(chosen).expanduser().absolute() if chosen else None

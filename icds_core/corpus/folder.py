"""The folder that the corpus flow writes."""

import os
from pathlib import Path

from icds_core.errors import IcdsError

COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE, RECORD_FILE = (
    "counts.parquet",
    "word2vec.bin",
    "articles.parquet",
    "corpus.json",
)


def check_target(out: Path) -> None:
    """Before hours of parsing: the folder can be written, and nothing of the user's would be replaced."""
    existing = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise IcdsError(f"The output folder {out} cannot be written: {existing} is a file, or is read-only.")
    ours = (out / ".lock").exists() or (out / RECORD_FILE).exists()
    for name in (COUNTS_FILE, VECTORS_FILE, ARTICLES_FILE):
        if (out / name).exists() and not ours:
            raise IcdsError(
                f"{out / name} was not made by `icds corpus build`, and would be replaced. Choose another --out."
            )

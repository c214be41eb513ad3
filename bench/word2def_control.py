"""How much of a WORD2DEF score is word frequency: python bench/word2def_control.py

WORD2DEF's right words are commoner than its wrong ones. In the control, each definition meets every defined word, so
nothing about a word alone tells right from wrong. The systems are those that the `beyond` suite chooses and compares.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from wordfreq import zipf_frequency

import icds_core
from icds_core.stats.metrics import measure

ARTICLE = {"lambda": 0.25, "mu": 0.5}
LONE_WORDS = {"transform": {"name": "remove_top", "components": 3, "alpha": 0.5}, "composition": "sum"}
RUNNING_TEXT = {"name": "remove_top", "fit_on": ["lee-news", "wordfreq"], "weighted": False, "alpha": 2}
SYSTEMS: dict[str, dict[str, Any]] = {
    "BERT, the article's": {"embedder": "bert", "composition": ARTICLE},
    "BERT, in running text": {
        "embedder": {"name": "bert", "words": "mean"},
        "transform": RUNNING_TEXT | {"components": 30},
        "composition": "sum",
    },
    "BERT, each word alone": {"embedder": {"name": "bert", "words": "alone", "layer": 4}, **LONE_WORDS},
    "GPT-2, the article's": {"embedder": {"name": "gpt2", "layer": 2}, "composition": ARTICLE, "direction": "r2l"},
    "GPT-2, in running text": {
        "embedder": {"name": "gpt2", "words": "mean", "layer": 2},
        "transform": RUNNING_TEXT | {"components": 3},
        "composition": "inf",
    },
    "GPT-2, each word alone": {
        "embedder": {"name": "gpt2", "words": "alone", "prefix": "The word ", "layer": 0},
        **LONE_WORDS,
    },
    "S-BERT": {"embedder": "sbert"},
}


def among_defined_words(pairs: pl.DataFrame) -> pl.DataFrame:
    """A definition that two words share is right for both."""
    right = pairs.filter(gold=1).select("text_a", "text_b", "gold").unique(maintain_order=True)
    definitions, words = (right.select(column).unique(maintain_order=True) for column in ("text_a", "text_b"))
    every = definitions.join(words, how="cross")
    return every.join(right, ["text_a", "text_b"], "left", maintain_order="left").fill_null(0)


def by_frequency(pairs: pl.DataFrame) -> str:
    frequencies = np.array([zipf_frequency(word, "en") for word in pairs["text_b"]])
    return f"{measure(pairs['gold'].to_numpy(), frequencies, binary=True)['roc_auc'].value:.3f}"


def by_system(dataset: str | Path, settings: dict[str, Any]) -> str:
    scores = icds_core.score(dataset, language="en", **settings).filter(subset="all", metric="roc_auc")
    (row,) = scores.select("value", "ci_low", "ci_high").rows()
    return "{:.3f} [{:.3f}, {:.3f}]".format(*row)


def main() -> None:
    pairs = icds_core.load_dataset("word2def-2022")
    control = among_defined_words(pairs)
    print(f"| ROC-AUC | `word2def-2022` | control, {control.height:,} pairs |\n|---|---|---|")
    print(f"| the word's frequency | {by_frequency(pairs)} | {by_frequency(control)} |")
    with tempfile.TemporaryDirectory() as scratch:
        control.write_parquet(file := Path(scratch, "control.parquet"))
        for name, settings in SYSTEMS.items():
            print(f"| {name} | {by_system('word2def-2022', settings)} | {by_system(file, settings)} |", flush=True)


if __name__ == "__main__":
    main()

"""From text and from CoNLL-U to counts, beside a bare parser and beside the `conllu` library."""

import bz2
import json
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import conllu
import polars as pl
import spacy
from threadpoolctl import threadpool_limits

from bench.commands import fresh_store, icds
from bench.timing import Row, faster, side_by_side, within
from icds_core.base.executor import Executor
from icds_core.base.folders import mirror
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.corpus.build import build_corpus
from icds_core.corpus.folder import LEXICAL, CorpusSettings

PEER_ARTICLES = 25


def text_to_counts(files: int) -> Iterator[Row]:
    """The bare loop runs before and after, on articles of the same sample. Both are timed for a million words."""
    catalog = load_catalog()
    pipeline = spacy.load(Fetcher().fetch(catalog.get("spacy-en")).path, exclude=["ner"])
    source = Path(mirror() or ".", "wikipedia_sample/AA")
    with fresh_store() as scratch:
        (scratch / "text").mkdir()
        for file in sorted(source.iterdir())[:files]:  # each has about 160,000 words
            shutil.copy(file, scratch / "text")
        articles = re.findall(
            r"(?s)<doc [^>]*>\n(.*?)</doc>", bz2.decompress(min(source.iterdir()).read_bytes()).decode()
        )
        lines = [" ".join(line.split()) for text in articles[:PEER_ARTICLES] for line in text.splitlines()]
        lines = [line for line in lines if line.count(" ") >= 3]

        def bare() -> tuple[float, list[tuple[str, str, str]]]:
            with threadpool_limits(1):
                started = time.perf_counter()
                labels = [(t.lemma_, t.pos_, t.dep_) for document in pipeline.pipe(lines) for t in document]
            return (time.perf_counter() - started) / sum(line.count(" ") + 1 for line in lines), labels

        before, labels = bare()
        run = icds("corpus", "build", scratch / "text", "--parser", "spacy", "--no-word2vec", "--out", scratch / "out")
        theirs = 1e6 * (before + bare()[0]) / 2
        size = json.loads((scratch / "out/corpus.json").read_text())["words"]
        stored = sum(file.stat().st_size for file in (scratch / "store").rglob("*") if file.is_file())
        first = pl.read_parquet(scratch / "out/articles.parquet")[0]
        ours = (
            pl.read_parquet(first["parses"][0]).filter(article=first["article"][0]).select("lemma", "pos", "relation")
        )
    differing = sum(one != other for one, other in zip(ours.rows(), labels, strict=False)) / ours.height
    within(0.001, differing)
    work = f"text to counts, for each million of {size:,} words ({stored / size:.0f} MB stored)"
    yield faster(1.8, work, 1e6 * run.seconds / size, theirs, f"{1 - differing:.2%} of {ours.height:,} words' labels")


def write_treebank(target: Path, copies: int) -> None:
    """UD English EWT over and over. Each copy has lemmas of its own, so nothing can be reused and the counts grow."""
    rows = [line.split("\t") for line in Path(mirror() or ".", "ud_ewt/en_ewt-ud-dev.conllu").read_text().splitlines()]
    pattern = "\n".join(
        "\t".join([*row[:2], row[2] + "\0" * (row[3] in LEXICAL), *row[3:]] if len(row) == 10 else row) for row in rows
    )
    with target.open("w") as stream:
        for copy in range(copies):
            stream.write(pattern.replace("\0", "".join(chr(97 + int(digit)) for digit in f"{copy:04}")) + "\n")


def with_the_library(file: Path) -> Counter[tuple[str, ...]]:
    counts = Counter[tuple[str, ...]]()
    with file.open() as stream:
        for sentence in conllu.parse_incr(stream):
            words = {word["id"]: word for word in sentence}
            for word in sentence:
                if (head := words.get(word["head"])) and head["upos"] in LEXICAL and word["upos"] in LEXICAL:
                    counts[
                        head["lemma"].lower(), head["upos"], word["deprel"], word["lemma"].lower(), word["upos"]
                    ] += 1
    return counts


def conllu_to_counts(copies: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_treebank(file := Path(folder, "treebank.conllu"), copies)

        def ours() -> pl.DataFrame:
            with fresh_store() as scratch:
                settings = CorpusSettings(sources=(str(file),), language="en", word2vec=False)
                build_corpus(settings, scratch / "out", load_catalog(), Executor())
                return pl.read_parquet(scratch / "out/counts.parquet")

        seconds, (counts, theirs) = side_by_side(ours, lambda: with_the_library(file), rounds=3)
    # The library's loop does not normalise labels, so a relation that normalising leaves alone is compared.
    expected = {key: n for key, n in theirs.items() if key[2] == "amod" and (key[0] + key[3]).isalpha()}
    found = {row[:-1]: row[-1] for row in counts.filter(relation="amod").rows()}
    agreement = f"{len(expected):,} `amod` counts {within(0, len(expected.items() ^ found.items()))}"
    yield faster(10, f"CoNLL-U to counts, {copies * 25_147:,} tokens", *seconds, agreement)

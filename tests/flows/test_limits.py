"""What is huge, or unpacks to it, is refused or done in pieces, under a cap on memory and on processor time."""

import gzip
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tests.support import toys
from tests.support.commands import ICDS

pytestmark = pytest.mark.usefixtures("toy")
RANGE = "{from: 1, to: 1000}"


def refused(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))  # it counts threads' stacks and reserved room too
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run([ICDS, *arguments], capture_output=True, text=True, preexec_fn=cap, timeout=300)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    return done.stderr


def workbook(stray=None):
    book = openpyxl.Workbook()
    for row in [("a", "b", "score"), *(("cat", "dog", score) for score in range(4))]:
        book.active.append(row)
    if stray:
        book.active[stray] = "x"
    book.save("file")


def padded_workbook():
    workbook()
    with (
        zipfile.ZipFile(Path("file").rename("small")) as small,
        zipfile.ZipFile("file", "w", 8, compresslevel=1) as big,
    ):
        for name in small.namelist():
            with big.open(name, "w") as part:
                part.write(small.read(name))
                for _ in range(300 * name.endswith("sheet1.xml")):
                    part.write(b" " * 2**20)


def parquet(rows, text):
    pl.select(a=pl.repeat(text, rows), b=pl.lit("dog"), score=1).write_parquet("file")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: workbook("XFD1048576"), "too large to read as a workbook. Remove any stray cell"),
        (lambda: workbook("CZ1048576"), "too large to read as a workbook"),
        (padded_workbook, "too large to read as a workbook"),
        (lambda: Path("file").write_bytes(gzip.compress(b"a,b,1\n" * 2**20) * 200), "unpacks to over"),
        (lambda: parquet(20_000_000, "cat"), "cells, far more than its size"),
        (lambda: parquet(1_200_000, "cat " * 200), "holds over 128 MiB of text"),
    ],
)
def test_pair_files(write, cause):
    write()
    assert cause in refused("score", "file", "--embedder", "vectors.txt", "--language", "en")


def nested(template):
    lines = (f"a{n}: &a{n} {template.format(', '.join([f'*a{n - 1}'] * 10))}" for n in range(1, 10))
    return "\n".join(["a0: &a0 {x: y}", *lines, "similarities: *a9"])


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        (nested("[{}]"), "its aliases stand for over 50,000 values"),
        (nested("{{<<: [{}]}}"), "its aliases stand for over"),
        ("similarities: &a [*a]", "its aliases stand for over"),
        ("similarities: " + "[" * 50_000 + "]" * 50_000, "not valid YAML"),
        (f"transforms: {{name: sif, a: {RANGE}, components: {RANGE}, alpha: {RANGE}}}", "1,000,000,000 cells"),
        (
            f"compositions: {{lambda: {RANGE}, mu: {RANGE}}}\ngrids: {{similarities: {{beta: {RANGE}}}}}",
            "1,000,000,000",
        ),
        (
            f"studies: {{name: s, choose_on: x, against: {{compositions: {{lambda: {RANGE}, mu: {RANGE}}}}}}}",
            "1,000,002",
        ),
    ],
    ids=["lists", "merges", "a loop", "brackets", "one axis", "two levels", "rivals"],
)
def test_suites(suite, cause):
    Path("suite.yaml").write_text(f"datasets: pairs.tsv\nembedders: vectors.txt\n{suite}\n")
    assert cause in refused("run", "suite.yaml", "--dry-run")


def in_python(program):
    """What it prints, or its IcdsError, within 4 GB and a minute of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    lines = ["from icds_core import *", "try:", f"    {program}", "except IcdsError as error:", "    print(error)"]
    command = [sys.executable, "-c", "\n".join(lines)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


def long_pair():
    """27,500 words on each side. Half of the second text is `b`, at a cosine of 0.6 from `a`."""
    Path("ab.txt").write_text("a 1 0\nb 0.6 0.8\nc 0 2\n")
    toys.write_pairs("long.tsv", [("a " * 27_500, "a b " * 13_750, 3), ("a", "b", 2), ("a", "c", 1)])


def test_greedy_aligns_long_texts_in_pieces():
    long_pair()
    scored = "score('long.tsv', embedder='ab.txt', similarity='greedy', language='en', out='results')"
    found = in_python(f"{scored}; print(scan('predictions').collect()['prediction'][0])")
    assert float(found) == pytest.approx((1 + (1 + 0.6) / 2) / 2, abs=1e-6)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("score('long.tsv', embedder='ab.txt', similarity='transport')", "the limit is 16,000,000 pairs of words"),
        (
            "Encoder(embedder='ab.txt', similarity='greedy').similarity(['a'] * 10_000, ['b'] * 10_000)",
            "the limit is 10,000,000 pairs",
        ),
        ("Encoder(embedder='ab.txt').encode('a ' * 500_000)", "1,000,000 characters; the limit is 100,000"),
        ("compose('a ' * 500_000, embedder='ab.txt')", "the limit is 100,000"),
        ("Encoder(embedder='ab.txt').similarity(*[['a'] * 100_000] * 2)", "do not fit in memory"),
    ],
    ids=["transport", "each with each", "encode", "compose", "cosines"],
)
def test_texts_and_alignments(program, cause):
    long_pair()
    assert cause in in_python(program)


def test_a_long_line_is_named():
    Path("texts.txt").write_text("cat\n" + "a " * 500_000)
    assert "line 2 has 1,000,000 characters" in refused("encode", "texts.txt", "--embedder=vectors.txt", "--out=v.npy")


def test_many_texts_are_aligned_in_pieces():
    """Their word vectors would take 8 GB at once."""
    toys.write_vectors("wide.txt", {"a": [1] * 1_000, "b": [1, 0] * 500})
    texts = "['a ' * 500 + 'b ' * (n % 500) + str(n) for n in range(2_700)]"
    encoder = "Encoder(embedder='wide.txt', similarity={'name': 'greedy', 'directed': True})"
    found = in_python(f"print(*{encoder}.similarity({texts}, 'b')[[0, 2_699], 0])")
    assert list(map(float, found.split())) == pytest.approx([0.5**0.5, 1], abs=1e-5)

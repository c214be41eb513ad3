"""Small files that stand for something huge are refused, under a cap on memory and on processor time."""

import gzip
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest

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

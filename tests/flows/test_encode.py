import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core import IcdsError
from icds_core.systems import encoding_files
from tests.support import toys
from tests.support.commands import icds

pytestmark = pytest.mark.usefixtures("toy")

LINES = ["The old cat chased a mouse.", "", "Tea\u2028is\rcold", "  ", "qq", "The old cat chased a mouse.", "owl", ""]
TEXT = "".join(f"{line}\n" for line in LINES)


def expected():
    return icds_core.Encoder(embedder="vectors.txt").encode(LINES)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_each_line_has_its_row_in_both_formats(cli, monkeypatch, content):
    monkeypatch.setattr(encoding_files, "LINES_AT_A_TIME", 3)
    Path("texts.txt").write_bytes(content)
    for out in ("v.npy", "v.parquet"):
        assert "Wrote 8 vectors" in cli("encode", "texts.txt", "--embedder", "vectors.txt", "--out", out)
    rows = pl.read_parquet("v.parquet")
    assert (rows["line"].to_list(), rows["text"].to_list()) == ([*range(1, 9)], LINES)
    assert np.array_equal(np.load("v.npy"), expected())
    assert np.array_equal(rows["vector"].to_numpy(), expected())


def test_a_configuration_or_a_saved_system_may_be_named(cli):
    Path("texts.txt").write_text(TEXT, "utf-8")
    config_id = icds_core.score("pairs.tsv", embedder="vectors.txt", out="results")["config_id"][0]
    icds_core.Encoder(embedder="vectors.txt").save("saved")
    for way in (("--config", config_id[:8]), ("--system", "saved")):
        cli("encode", "texts.txt", *way, "--out", "v.parquet")
        assert pl.read_parquet_metadata("v.parquet")["icds_config_id"] == config_id
        assert np.array_equal(pl.read_parquet("v.parquet")["vector"].to_numpy(), expected())


def test_sparse_vectors_are_columns_and_values(cli):
    Path("texts.txt").write_text("a b a\n\nb\n")
    cli("encode", "texts.txt", "--embedder", "overlap", "--out", "v.parquet")
    rows = pl.read_parquet("v.parquet")
    assert rows["values"].to_list() == [[1, 1], [], [1]]
    assert rows["columns"][2][0] in rows["columns"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("texts.txt --out v.csv --embedder vectors.txt", "ends in .parquet or .npy"),
        ("none.txt --out v.npy --embedder vectors.txt", "does not exist"),
        ("latin.txt --out v.npy --embedder vectors.txt", "line 2: this is not utf-8"),
        ("empty.txt --out v.npy --embedder vectors.txt", "is empty"),
        ("texts.csv --out v.npy --embedder vectors.txt", "is a table"),
        ("texts.txt --out v.npy", "Name a system"),
        ("texts.txt --out v.npy --embedder overlap", "Write them to a .parquet"),
        ("texts.txt --out v.npy --embedder vectors.txt --composition sum --composition inf", "only once"),
        ("texts.txt --out v.npy --config abcd --embedder vectors.txt", "takes no --embedder"),
        ("texts.txt --out v.npy --embedder vectors.txt --composition bad.py:f", "failed at bad.py"),
    ],
)
def test_a_fault_gets_a_message_and_leaves_the_earlier_file(cli, arguments, message):
    files = {"texts.txt": TEXT.encode(), "latin.txt": b"a\ncaf\xe9\n", "empty.txt": b"", "texts.csv": b"text\na\n"}
    for name, content in (files | {"bad.py": b"def f(a, b): return 1 / 0"}).items():
        Path(name).write_bytes(content)
    cli("encode", "texts.txt", "--out", "v.npy", "--embedder", "vectors.txt")
    earlier = Path("v.npy").read_bytes()
    with pytest.raises(icds_core.IcdsError, match=message):
        cli("encode", *arguments.split())
    assert (Path("v.npy").read_bytes(), list(Path().glob(".*partial"))) == (earlier, [])


@pytest.mark.operations
def test_rays_workers_write_the_same_file(prefect_url):
    words = np.random.RandomState(0).choice([*toys.WORDS, ""], (45_000, 4))
    Path("texts.txt").write_text("".join(" ".join(line) + "\n" for line in words))
    settings = {"embedder": "vectors.txt", "transform": "norm"}
    done = icds(
        "encode", "texts.txt", *(f"--{name}={value}" for name, value in settings.items()), "--workers=2", "--out=v.npy"
    )
    assert "Encoding with vectors.txt: 45,000 lines" in done.stderr
    assert np.array_equal(np.load("v.npy"), icds_core.Encoder(**settings).encode([" ".join(line) for line in words]))
    assert "encoded" not in icds("store").stdout


@pytest.mark.parametrize("start", ["text\n", '"the cat, old"\n', "1,the cat\n2,"])
def test_a_table_is_refused_but_one_plain_column_is_encoded(start, toy, cli):
    Path("texts.csv").write_text(f"{start}the dog sleeps\n")
    command = "encode", "texts.csv", "--embedder", "vectors.txt", "--out", "v.npy"
    with pytest.raises(IcdsError, match="is a table"):
        cli(*command)
    Path("texts.csv").write_text("the cat\nthe dog sleeps\n")
    cli(*command)
    assert np.load("v.npy").shape == (2, 6)

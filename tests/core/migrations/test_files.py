"""files-e197a39 has a corpus, two exports of a model and two tables, which that commit made of results-inputs."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import icds_core
from icds_core.base.arrays import unit_rows
from tests.support.commands import CHECKOUT

DATA = CHECKOUT / "tests/data"
SYSTEM = ("--embedder", "vectors.txt", "--language", "en")


@pytest.fixture(autouse=True)
def _files():
    shutil.copytree(DATA / "results-inputs", ".", dirs_exist_ok=True)
    shutil.copytree(DATA / "files-e197a39", "out")


def test_a_corpus_gives_the_preferences_that_were_exported_from_it(cli):
    stored = pl.read_parquet("out/preferences.parquet")
    cli("corpus", "export", "run", "--corpus", "out/corpus", "--out", "new.parquet")
    assert stored.height
    assert_frame_equal(pl.read_parquet("new.parquet"), stored)


def test_an_encoded_file_has_the_columns_and_vectors_of_a_new_one(cli):
    stored = pl.read_parquet("out/encoded.parquet")
    cli("encode", "words.txt", *SYSTEM, "--composition", "inf", "--out", "new.parquet")
    assert_frame_equal(pl.read_parquet("new.parquet"), stored, abs_tol=1e-6)


@pytest.mark.parametrize(("folder", "composition"), [("out/table", "sum"), ("out/module", "inf")])
def test_an_exported_model_loads_and_gives_the_same_vectors(folder, composition):
    from sentence_transformers import SentenceTransformer

    texts = pl.read_parquet("out/encoded.parquet")["text"].to_list()
    expected = icds_core.Encoder(embedder="vectors.txt", composition=composition, language="en").encode(texts)
    found = SentenceTransformer(folder, device="cpu", trust_remote_code=True).encode(texts)
    np.testing.assert_allclose(unit_rows(found), unit_rows(expected), atol=1e-5)

"""The store, the outputs and the inputs in a real S3 server."""

import bz2
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import icds_core
from icds_core.base import s3
from icds_core.base.errors import IcdsError, LostConnectionError
from icds_core.base.executor import Executor
from icds_core.base.folders import BusyError, home, open_folder, transaction, written_aside
from icds_core.base.store import open_store
from icds_core.catalog.entries import load_catalog
from icds_core.corpus import wikipedia
from icds_core.corpus.build import build_corpus
from icds_core.corpus.folder import CorpusSettings
from icds_core.evaluation.suite import load_suite
from icds_core.run import evaluate
from tests.core.corpus.test_reading import DUMP, read
from tests.support import corpora, toys
from tests.support.cutting_proxy import cutting_proxy

pytestmark = pytest.mark.usefixtures("toy")


def value(dataset="pairs.tsv", embedder="vectors.txt", **settings):
    return toys.pooled(dataset, embedder=embedder, **settings)[0]["value"]


@pytest.mark.operations
def test_results_in_a_bucket_add_up_and_every_reader_opens_them(bucket, s3_server, cli):
    for out in (bucket, "results"):
        for compositions in (["sum", "inf"], ["inf", "max"]):
            value(composition=compositions, out=out)
    for name in ("scores", "predictions", "items"):
        there, here = (icds_core.scan(name, out).drop("folder", "run_id", strict=False) for out in (bucket, "results"))
        assert there.collect().equals(here.collect())
    assert cli("results", "--results", bucket) == cli("results")
    assert cli("report", "--results", bucket) == f"The report is {bucket}/report.html.\n"
    assert b"<html" in s3_server.read(f"{bucket}/report.html")
    assert not [name for name in s3_server.under(bucket) if not name.endswith((".parquet", ".html"))]


def test_a_suite_in_a_bucket_finds_its_files_beside_it_and_sees_them_change(bucket, s3_server):
    Path("mine.py").write_text("f = lambda a, b: a + 2 * b\n")
    toys.write_suite("s.yaml", datasets="../pairs.tsv", embedders="vectors.txt", compositions="mine.py:f")
    for name in ("suite/s.yaml", "pairs.tsv", "suite/vectors.txt", "suite/mine.py"):
        s3_server.write(f"{bucket}/{name}", Path(Path(name).name).read_bytes())

    def there():
        return evaluate(load_suite(Path(f"{bucket}/suite/s.yaml")), load_catalog(), Executor(), out=None).scores.row(
            0, named=True
        )

    before = there()
    assert (before["dataset"], before["embedder"]) == (f"{bucket}/pairs.tsv", f"{bucket}/suite/vectors.txt")
    assert before["value"] == value(composition="mine.py:f")
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    s3_server.write(f"{bucket}/pairs.tsv", Path("pairs.tsv").read_bytes())
    assert there()["value"] == value(composition="mine.py:f") != before["value"]
    s3_server.delete(f"{bucket}/pairs.tsv")
    with pytest.raises(IcdsError, match=f"The file {bucket}/pairs.tsv does not exist"):
        there()


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: content[:-1] + b"?"])
def test_damage_in_a_bucket_is_found_and_rebuilt(bucket, s3_server, monkeypatch, caplog, damage):
    monkeypatch.setenv("ICDS_STORE", bucket)
    first = value()
    for name in s3_server.under(bucket):
        if not name.endswith("manifest.json"):
            s3_server.write(name, damage(s3_server.read(name)))
    monkeypatch.setenv("ICDS_HOME", str(Path("another-machine").absolute()))
    assert value(out="results") == first
    assert caplog.text.count("is damaged and will be made again") == 6


def test_two_nodes_that_make_one_entry_at_once_do_not_mix_it(bucket, monkeypatch):
    monkeypatch.setenv("ICDS_STORE", bucket)
    store, together = open_store(), threading.Barrier(4)

    def make(number):
        with store.put("stage", "key") as draft:
            for name in "abc":
                (draft.folder / name).write_text(str(number))
            together.wait()

    list(ThreadPoolExecutor(4).map(make, range(4)))
    assert len({file.read_text() for file in store.require("stage", "key").folder.iterdir()}) == 1


def test_writers_to_one_bucket_take_turns(bucket):
    folder = open_folder(bucket)

    def add(_):
        with transaction(folder, ".lock") as changes:
            (file := changes.new_file()).write_bytes((folder.read("count") or b"") + b"|")
            changes.replace("count", file)

    list(ThreadPoolExecutor(4).map(add, range(4)))
    assert folder.read("count") == b"||||"


def test_a_lease_lasts_while_its_holder_lives_and_lapses_after(bucket, s3_server, monkeypatch):
    monkeypatch.setattr(s3, "LAPSES_AFTER_SECONDS", 2)
    folder = open_folder(bucket)
    s3_server.write(f"{bucket}/dead/sole-1", b"held")
    with pytest.raises(BusyError), folder.lock("dead", wait=False):
        pass
    with folder.lock("alive", shared=True), folder.lock("alive", shared=True, wait=False):
        time.sleep(3.1)
        with pytest.raises(BusyError), folder.lock("alive", wait=False):
            pass
    with folder.lock("dead", wait=False) as still_held:
        assert still_held()


def test_a_writer_that_stalled_past_its_lease_writes_nothing(bucket, monkeypatch):
    with pytest.raises(IcdsError, match="lapsed"), transaction(open_folder(bucket), ".lock") as changes:
        changes.replace("gone", None)
        monkeypatch.setattr(s3, "LAPSES_AFTER_SECONDS", 0.001)


def test_a_dump_is_read_in_its_bucket_by_ranges(bucket, s3_server, monkeypatch):
    monkeypatch.setattr(wikipedia, "BYTES_PER_RANGE", 300)
    monkeypatch.setattr(s3, "BYTES_PER_REQUEST", 100)
    packed = b"".join(bz2.compress(part.encode()) for part in DUMP.replace("<page>", "\0<page>").split("\0"))
    Path("dump.bz2").write_bytes(packed)
    for name in ("wiki/dump.bz2", "wiki/.hidden", "wiki-other/dump.bz2"):
        s3_server.write(f"{bucket}/{name}", packed)
    files = s3.remote_files(f"{bucket}/wiki")
    assert len(wikipedia.ranges_of(files[-1])) > 1
    assert read(files) == read("dump.bz2")
    assert not (home() / "copies").exists()


def test_word2vec_is_trained_again_only_on_request_even_with_a_new_store(bucket, s3_server, monkeypatch, caplog):
    caplog.set_level("INFO", "icds")
    Path("text.conllu").write_text(corpora.clauses(100, seed=0))
    for store, retrain, trainings in (("one", False, 1), (f"{bucket}/two", False, 1), ("one", True, 2)):
        monkeypatch.setenv("ICDS_STORE", store)
        settings = CorpusSettings(sources=["text.conllu"], language="en", retrain=retrain)
        build_corpus(settings, f"{bucket}/corpus", load_catalog(), Executor())
        assert caplog.text.count("Training word2vec, which") == trainings
        parses = pl.read_parquet(s3_server.read(f"{bucket}/corpus/articles.parquet"))["parses"][0]
        assert pl.read_parquet(s3_server.read(parses) if store != "one" else parses).height == 300


@pytest.mark.parametrize(
    ("out", "variables", "message"),
    [
        ("s3://icds/out", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "refuses these credentials"),
        ("s3://icds/out", {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_MAX_ATTEMPTS": "1"}, "Could not connect"),
        ("s3://icds/out", {"AWS_ACCESS_KEY_ID": "", "AWS_SHARED_CREDENTIALS_FILE": "none"}, "needs credentials"),
        ("gs://icds/out", {}, "neither a path nor an address of the form s3://bucket/key"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_one_message(bucket, monkeypatch, out, variables, message):
    for name, setting in variables.items():
        monkeypatch.setenv(name, setting)
    with pytest.raises(IcdsError, match=message):
        value(out=out)


def test_a_lock_in_a_corpus_folder_does_not_keep_it_from_being_read(bucket, s3_server):
    Path("text.conllu").write_text(corpora.clauses(100, seed=0))
    build_corpus(
        CorpusSettings(sources=["text.conllu"], language="en", word2vec=False), bucket, load_catalog(), Executor()
    )
    s3_server.write(f"{bucket}/.corpus.lock/sole-1", b"held")
    toys.write_pairs("phrases.tsv", corpora.CLAUSE_PAIRS, corpora.CLAUSE_COLUMNS)
    assert value("phrases.tsv", "explicit-2021", corpus=bucket) is not None


def test_a_command_that_cannot_write_to_a_bucket_makes_no_folder_of_its_name():
    with pytest.raises(IcdsError, match="writes to a disk"), written_aside(Path("s3://icds/file")):
        pass


@pytest.mark.operations
def test_answers_that_are_cut_off_are_asked_for_again(bucket, s3_server, monkeypatch):
    expected, asked = value(), Counter()
    for name in ("pairs.tsv", "vectors.txt"):
        s3_server.write(f"{bucket}/{name}", Path(name).read_bytes())

    def two_in_three(path):
        asked[path] += 1
        return asked[path] % 3 != 0 or path.endswith("hopeless")

    with cutting_proxy(s3_server.variables["AWS_ENDPOINT_URL"], two_in_three) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy)
        monkeypatch.setenv("ICDS_STORE", f"{bucket}/store")
        assert value(f"{bucket}/pairs.tsv", f"{bucket}/vectors.txt", out=f"{bucket}/results") == expected
        assert s3.remote_files(f"{bucket}/pairs.tsv")[0].open("rb").read() == Path("pairs.tsv").read_bytes()
        assert len(asked) > 5
        s3_server.write(f"{bucket}/hopeless", b"0123")
        with pytest.raises(LostConnectionError, match="A request to s3://"):
            open_folder(bucket).read("hopeless")

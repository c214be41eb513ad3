"""A bucket's server that the tests script."""

import asyncio
import select
import socket
from pathlib import Path

import pytest

from icds_core.base import s3
from icds_core.base.errors import LostConnectionError, StorageError
from icds_core.base.folders import open_folder
from icds_core.base.s3 import remote_files
from tests.support.server import serve


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>So it is.</Message></Error>".encode()


def listing(version):
    facts = f"<Key>file</Key><Size>3</Size><ETag>{version}</ETag><LastModified>2026-01-01T00:00:00Z</LastModified>"
    return 200, f"<ListBucketResult><Contents>{facts}</Contents></ListBucketResult>".encode()


@pytest.fixture
def use(monkeypatch):
    """Points the client at a server, also for the credentials that it would ask a cloud for, and takes its pauses."""

    def use(address):
        variables = {"ENDPOINT_URL": address, "EC2_METADATA_SERVICE_ENDPOINT": address, "EC2_METADATA_DISABLED": "true"}
        for name, value in (variables | {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(asyncio, "sleep", lambda _, sleep=asyncio.sleep: sleep(0))
    return use


@pytest.mark.parametrize("code", ["SlowDown", "ServiceUnavailable"])
def test_a_busy_bucket_is_asked_again_and_then_the_job_may_be(use, code):
    answers = [(200, b"content"), *[error(503, code)] * 4]
    with serve(lambda *_: answers.pop() if answers else error(503, code)) as (address, _):
        use(address)
        assert open_folder("s3://icds/results").read("file") == b"content"
        with pytest.raises(LostConnectionError, match=code):
            open_folder("s3://icds/results").read("file")


REQUESTS = {
    "write": lambda folder: folder.write("file", b"new"),
    "take": lambda folder: Path("mine").write_text("new") and folder.take("file", Path("mine")),
    "list": lambda folder: folder.files(),
    "download": lambda folder: folder.download("file", Path("copy")),
    "read": lambda folder: folder.read("file"),
}


@pytest.mark.parametrize("kind", ["list", "download", "read"])
def test_every_kind_of_request_outlasts_a_busy_spell(use, kind):
    answers = [listing(1) if kind == "list" else (200, b""), *[error(503, "ServiceUnavailable")] * 4]
    with serve(lambda *_: answers.pop()) as (address, _):
        use(address)
        REQUESTS[kind](open_folder("s3://icds/results"))
    assert not answers


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_silent_server_is_given_up_within_seven_minutes(use, monkeypatch, kind):
    seconds, tries = s3.DOWNLOAD_SECONDS if kind in ("download", "read") else s3.ANSWER_SECONDS, 0
    for name in ("ANSWER_SECONDS", "DOWNLOAD_SECONDS"):
        monkeypatch.setattr(s3, name, 0.03)
    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        use(f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(LostConnectionError, match="Timeout"):
            REQUESTS[kind](open_folder("s3://icds/results"))
        while select.select([silent], [], [], 0)[0]:
            silent.accept()[0].close()
            tries += 1
    assert tries * seconds < 7 * 60


def test_a_missing_bucket_is_no_missing_file(use):
    with serve(lambda *_: error(404, "NoSuchBucket")) as (address, _):
        use(address)
        with pytest.raises(StorageError, match="there is no bucket 'icds'"):
            open_folder("s3://icds/results").read("file")


def test_no_metadata_address_is_asked_for_credentials(use, monkeypatch):
    with serve(lambda *_: (404, b"")) as (address, requests):
        use(address)
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "none")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        with pytest.raises(StorageError, match="needs credentials"):
            open_folder("s3://icds/results").read("file")
    assert not requests


def test_a_file_that_changes_while_it_is_copied_is_copied_again(use):
    answers = iter([listing(1), (200, b"mix"), listing(2), (200, b"new"), listing(2)])
    with serve(lambda *_: next(answers)) as (address, _):
        use(address)
        assert open_folder("s3://icds/file").local().read_bytes() == b"new"


def test_a_corpus_that_changed_since_it_was_listed_is_not_read(use):
    answers = iter([listing(1), (200, b"new", {"ETag": 2})])
    with serve(lambda *_: next(answers)) as (address, _):
        use(address)
        with pytest.raises(StorageError, match="was changed while the run was going"):
            remote_files("s3://icds/file")[0].open("rb")

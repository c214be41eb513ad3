"""A bucket's server that the tests script."""

import asyncio

import pytest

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

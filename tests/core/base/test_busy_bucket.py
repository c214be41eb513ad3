import pytest

from icds_core.base.errors import LostConnectionError
from icds_core.base.folders import open_folder
from tests.support.server import serve

SLOW_DOWN = 503, b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"


def test_a_busy_bucket_is_asked_again_and_then_the_job_may_be(monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    answers = [(200, b"content", {"ETag": '"1"'}), *[SLOW_DOWN] * 4]
    with serve(lambda *_: answers.pop() if answers else SLOW_DOWN) as (address, _):
        for name, value in {"ENDPOINT_URL": address, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert open_folder("s3://icds/results").read("file") == b"content"
        with pytest.raises(LostConnectionError, match="SlowDown"):
            open_folder("s3://icds/results").read("file")

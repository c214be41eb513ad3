import logging
from pathlib import Path

from tasks.local_prefect import _warn_of_profile


def test_a_prefect_login_that_is_not_used_is_told_of(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".prefect").mkdir()
    profiles = (
        '[profiles.cloud]\nPREFECT_API_URL = "http://127.0.0.1:9/api"\nPREFECT_API_KEY = "hush"\n[profiles.own]\n'
    )
    with caplog.at_level(logging.WARNING, "icds"):
        for active in ("own", "cloud"):
            Path(".prefect/profiles.toml").write_text(f'active = "{active}"\n{profiles}')
            _warn_of_profile()
    (message,) = caplog.messages
    assert "127.0.0.1:9" in message and "PREFECT_API_KEY" in message and "hush" not in message

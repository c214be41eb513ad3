import asyncio
import logging
from pathlib import Path

import httpx

from tasks.local_prefect import _warn_of_profile
from tasks.prefect_process import with_quick_retry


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


def test_a_client_that_meets_a_busy_database_retries_soon_and_then_backs_off():
    async def answers(statuses):
        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": next(statuses), "headers": []})
            await send({"type": "http.response.body"})

        async with httpx.AsyncClient(transport=httpx.ASGITransport(with_quick_retry(app))) as client:
            return [(await client.get("http://127.0.0.1/")).headers.get("Retry-After") for _ in range(3)]

    assert asyncio.run(answers(iter([200, 503, 503]))) == [None, "0.2", None]

import subprocess
import sys

import pytest

SERVER = """
from tasks.local_prefect import configure_prefect, prefect_server
configure_prefect()
with prefect_server():
    from prefect.settings import PREFECT_API_URL
    print(PREFECT_API_URL.value(), flush=True)
    import sys; sys.stdin.read()
"""


@pytest.fixture(scope="session")
def _prefect_url():
    with subprocess.Popen(
        [sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().strip()


@pytest.fixture
def prefect_url(_prefect_url, monkeypatch):
    """One real server for most tests, since each takes a quarter of a minute to start."""
    monkeypatch.setenv("PREFECT_API_URL", _prefect_url)
    return _prefect_url

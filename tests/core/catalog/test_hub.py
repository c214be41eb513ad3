import hashlib
import json
from pathlib import Path

import pytest

from tests.support.commands import icds
from tests.support.server import serve

PINNED, MAIN = "a" * 40, "b" * 40
FILES = {
    "config.json": b"{}",
    "model.safetensors": b"weights",
    "pytorch_model.bin": b"again",
    "onnx/config.json": b"{}",
}


def hub(lists, serves):
    """A hub that lists files at some revisions, and serves them at some."""

    def answer(_, path):
        parts = path.partition("?")[0].split("/")
        if parts[1] == "api" and parts[-1] in lists:
            siblings = [{"rfilename": name} for name in FILES]
            return 200, json.dumps({"id": "o/m", "sha": lists[parts[-1]], "siblings": siblings}).encode()
        if parts[3:4] == ["resolve"] and parts[4] in serves:
            body = FILES["/".join(parts[5:])]
            return 200, body, {"X-Repo-Commit": serves[parts[4]], "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        return 404, b""

    return serve(answer)


def data(command, address, fails=False, **env):
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [{"hub": "o/m", "revision": PINNED}]}
    Path("mine.yaml").write_text(json.dumps({"entries": {"mine": entry}}))
    env = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(Path("cache").absolute()), "HF_HUB_OFFLINE": "0", **env}
    return icds("data", command, "mine", "--catalog", "mine.yaml", env={"no_proxy": "127.0.0.1", **env}, fails=fails)


def test_the_pinned_commit_is_fetched_once_and_only_its_pytorch_files():
    both = {PINNED: PINNED, "main": MAIN}
    with hub(both, both) as (address, requests):
        folder = Path(data("fetch", address).stdout.partition(": ")[2].strip())
        requests.clear()
        data("fetch", address)
        assert not requests
    assert folder.name == PINNED
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.safetensors"]
    assert "verified" in data("verify", address).stdout
    (folder / "model.safetensors").write_bytes(b"changed")
    assert "Wrong checksum" in data("verify", address, fails=True).stderr


@pytest.mark.parametrize("serves", [{"main": MAIN}, {MAIN: MAIN}])
def test_a_mirror_with_only_main_works_and_another_commit_is_shown(serves):
    with hub({"main": MAIN}, serves) as (address, _):
        done = data("fetch", address)
    assert MAIN in done.stdout
    assert "aaaaaaa could not be had, so `main` (bbbbbbb) is used" in done.stderr


def test_offline_mode_asks_nothing_and_uses_what_any_program_cached(tmp_path):
    with hub({PINNED: PINNED}, {PINNED: PINNED}) as (address, requests):
        assert "HF_HUB_OFFLINE is set" in data("fetch", address, HF_HUB_OFFLINE="1", fails=True).stderr
        assert not requests
        data("fetch", address)
        requests.clear()
        assert PINNED in data("fetch", address, HF_HUB_OFFLINE="1", ICDS_HOME=str(tmp_path / "new")).stdout
        assert not requests

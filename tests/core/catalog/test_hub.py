import hashlib
import json
import sys
from pathlib import Path

import pytest

from icds_core.base.store import digest
from icds_core.catalog.entries import load_catalog
from tests.support.commands import icds
from tests.support.server import serve

pytestmark = pytest.mark.outside
PINNED, MAIN = "a" * 40, "b" * 40
FILES = {
    "config.json": b"{}",
    "model.safetensors": b"weights",
    "pytorch_model.bin": b"again",
    "onnx/config.json": b"{}",
}


def hub(lists, serves, files=FILES, gated=False):
    """A hub that lists files at some revisions, and serves them at some."""

    def large(name):
        facts = {"sha256": hashlib.sha256(files[name]).hexdigest(), "size": len(files[name]), "pointerSize": 1}
        return facts if name.endswith(".safetensors") else None

    def answer(_, path, headers):
        parts = path.partition("?")[0].split("/")
        if parts[5:6] == ["tree"]:
            tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0" * 40} for name in files]
            return 200, json.dumps(tree).encode()
        if parts[1] == "api" and parts[-1] in lists:
            siblings = [{"rfilename": name, "lfs": large(name)} for name in files]
            return 200, json.dumps({"id": "o/m", "sha": lists[parts[-1]], "siblings": siblings}).encode()
        if parts[3:4] == ["resolve"] and parts[4] in serves:
            if gated and headers["Authorization"] != "Bearer hf_toy":
                return 401, b"", {"X-Error-Code": "GatedRepo"}
            body = files["/".join(parts[5:])]
            return 200, body, {"X-Repo-Commit": serves[parts[4]], "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        return 404, b""

    return serve(answer, with_headers=True)


def data(command, address, fails=False, id=None, **env):
    source = {"hub": "o/m", "revision": PINNED, "id": id}
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [source]}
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


def test_a_mirror_with_only_main_works_if_that_has_the_pinned_files():
    own = digest({name: hashlib.sha256(FILES[name]).hexdigest() for name in ("config.json", "model.safetensors")})
    with hub({"main": MAIN}, {MAIN: MAIN}) as (address, _):
        assert MAIN in data("fetch", address, id=own[:16]).stdout
        for other in (None, "f" * 16):  # though it is in the cache by now
            said = data("fetch", address, id=other, fails=True).stderr
            assert "does not serve the commit aaaaaaa, and its `main` (bbbbbbb) may be another model" in said


def test_offline_mode_asks_nothing_and_uses_what_any_program_cached(tmp_path):
    with hub({PINNED: PINNED}, {PINNED: PINNED}) as (address, requests):
        assert "HF_HUB_OFFLINE is set" in data("fetch", address, HF_HUB_OFFLINE="1", fails=True).stderr
        assert not requests
        data("fetch", address)
        requests.clear()
        assert PINNED in data("fetch", address, HF_HUB_OFFLINE="1", ICDS_HOME=str(tmp_path / "new")).stdout
        assert not requests


def fetched(requests):
    return {path.split("/", 5)[5] for _, path in requests if "/resolve/" in path}


def test_only_what_is_loaded_is_fetched_with_the_tokenisers_templates():
    shards = ["model.safetensors-1-of-2.safetensors", "model.safetensors-2-of-2.safetensors"]
    modules = [
        {"path": path, "type": f"sentence_transformers.{kind}"}
        for path, kind in (("", "Transformer"), ("2_Dense", "Dense"))
    ]
    needed = {"config.json": b"{}", "modules.json": json.dumps(modules).encode(), "2_Dense/config.json": b"{}"}
    needed["model.safetensors.index.json"] = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))}).encode()
    needed |= {name: name.encode() for name in (*shards, "2_Dense/pytorch_model.bin", "chat.jinja", "o200k.tiktoken")}
    others = (
        "consolidated.safetensors",
        "model.fp16.safetensors",
        "checkpoint-9/model.safetensors",
        "checkpoint-9/config.json",
    )
    with hub({PINNED: PINNED}, {PINNED: PINNED}, needed | {name: name.encode() for name in others}) as (
        address,
        requests,
    ):
        data("fetch", address)
    assert fetched(requests) == set(needed)


def test_a_models_id_still_covers_weights_that_are_no_longer_fetched_and_no_template():
    released = {"config.json": b"{}", "model.safetensors": b"weights", "consolidated.safetensors": b"again"}
    with hub({PINNED: PINNED}, {PINNED: PINNED}, released | {"chat.jinja": b"hi"}) as (address, _):
        call = f"snapshot('o/m', '{PINNED}', hurried=True)"
        code = f"from icds_core.catalog.hub import snapshot; print({call}.checksum)"
        env = {"HF_ENDPOINT": address, "HF_HUB_CACHE": "cache", "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        first, again = (icds("-c", code, command=[sys.executable], env=env).stdout.strip() for _ in range(2))
    assert first == again == digest({name: hashlib.sha256(content).hexdigest() for name, content in released.items()})


def test_a_model_with_code_of_its_own_is_refused_before_its_weights_are_fetched():
    files = FILES | {"config.json": b'{"model_type": "bert", "auto_map": {"AutoModel": "own.Model"}}'}
    with hub({PINNED: PINNED}, {PINNED: PINNED}, files) as (address, requests):
        assert "o/m needs code of its own (`auto_map` in config.json)" in data("fetch", address, fails=True).stderr
    assert fetched(requests) == {"config.json"}


def test_a_gated_model_asks_for_a_token_and_takes_one():
    with hub({PINNED: PINNED}, {PINNED: PINNED}, gated=True) as (address, _):
        said = data("fetch", address, fails=True, HF_TOKEN="", HF_HOME="hf").stderr
        assert ("o/m is gated. Accept its terms" in said, "HF_TOKEN" in said, "HF_ENDPOINT" in said) == (
            True,
            True,
            False,
        )
        assert PINNED in data("fetch", address, HF_TOKEN="hf_toy").stdout


def test_the_sentence_encoders_are_pinned_to_the_commits_that_were_run():
    pins = [load_catalog().get(name).entry.sources[-1].revision[:8] for name in ("sbert", "sbert-distilbert")]
    assert pins == ["160a52b3", "b404353e"]

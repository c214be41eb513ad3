import hashlib
import io
import json
import socket
import time
import zipfile
from pathlib import Path

import pytest

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.folders import home
from icds_core.catalog import download
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.catalog.finder import Finder
from icds_core.datasets.loading import find_dataset, status_of
from tests.support.commands import icds
from tests.support.server import serve

CONTENT = b"a b 1\na c 2\nb c 3\n"


@pytest.fixture(autouse=True)
def _private_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("ICDS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ICDS_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSES_BETWEEN_TRIES", (0, 0))
    monkeypatch.setattr(download, "BACKOFF_SECONDS", 0)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def catalog_with(*sources, **fields):
    entry = {"kind": "dataset", "licence": "CC0", "citation": "None", "checksum": sha256(CONTENT), "sources": sources}
    Path("mine.yaml").write_text(json.dumps({"entries": {"mine": entry | fields}}))
    return load_catalog([Path("mine.yaml")])


def fetch(catalog, hurried=False, **options):
    return Fetcher(**options).fetch(catalog.get("mine"), hurried=hurried)


def downloaded():
    return [file for file in (home() / "downloads").rglob("*") if file.is_file()]


def test_every_built_in_entry_is_valid_and_can_be_pinned_down():
    catalog = load_catalog()
    statuses = {name: status_of(listed, Finder(catalog)) for name, listed in catalog.listed.items()}
    only_mirrored = {"wikipedia-sample", "wikipedia-sample-counts"}
    assert statuses.pop("wikipedia").word == "on demand"
    assert {status.word for name, status in statuses.items() if name not in only_mirrored} == {"at hand", "not fetched"}
    sources = [source for listed in catalog.listed.values() for source in listed.entry.sources]
    assert all(source.revision for source in sources if source.hub)
    assert {"googlenews", "glove", "fasttext"} < statuses.keys()


def test_the_mirror_comes_before_a_download_and_a_download_happens_once():
    with serve(lambda *_: (200, CONTENT)) as (address, requests):
        catalog = catalog_with({"mirror": "f.txt"}, {"url": f"{address}/f.txt"})
        assert (finder := Finder(catalog, may_download=False)).find("mine").is_pending
        assert (list(finder.to_download), requests) == (["mine"], [])
        assert fetch(catalog).path.read_bytes() == fetch(catalog).path.read_bytes() == CONTENT
        Path("mirror").mkdir()
        Path("mirror/f.txt").write_bytes(CONTENT)
        assert fetch(catalog).origin == "mirror f.txt"
        assert requests == [("GET", "/f.txt")]


def test_a_failing_or_broken_transfer_is_tried_again():
    answers = iter([(503, b""), (200, CONTENT[:5], {"Content-Length": len(CONTENT)}), (200, CONTENT)])
    with serve(lambda *_: next(answers)) as (address, _):
        assert fetch(catalog_with({"url": f"{address}/f.txt"})).path.read_bytes() == CONTENT
    assert len(downloaded()) == 1


@pytest.mark.parametrize("hurried", [False, True])
def test_a_busy_server_is_asked_again_when_it_says(hurried):
    ready = time.monotonic() + 1

    def answer(*_):
        return (200, CONTENT) if time.monotonic() >= ready else (429, b"", {"Retry-After": 1})

    with serve(answer) as (address, requests):
        assert fetch(catalog_with({"url": f"{address}/f.txt"}), hurried=hurried).path.read_bytes() == CONTENT
    assert requests.count(("GET", "/f.txt")) <= 2


def test_a_source_that_lacks_the_file_gives_way_to_the_next():
    with serve(lambda _, path: (200, CONTENT) if path == "/new" else (404, b"")) as (address, requests):
        fetch(catalog_with({"path": "absent"}, {"url": f"{address}/old"}, {"url": f"{address}/new"}))
    assert [path for _, path in requests] == ["/old", "/new"]


def test_a_wrong_checksum_is_an_error_and_leaves_nothing_behind():
    with serve(lambda *_: (200, b"other")) as (address, _), pytest.raises(IcdsError, match="Wrong checksum") as caught:
        fetch(catalog_with({"url": f"{address}/f.txt"}), hurried=True)
    assert not isinstance(caught.value, UnavailableError)  # so it is never skipped as optional
    assert not downloaded()


def test_an_optional_entry_gives_up_on_a_silent_host_and_says_how_to_supply_it(monkeypatch):
    monkeypatch.setattr(download, "PROBE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        catalog = catalog_with({"mirror": "f.txt"}, {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/f.txt"})
        with pytest.raises(UnavailableError, match=r"cannot be reached. To supply it, .* at \$ICDS_MIRROR/f.txt"):
            fetch(catalog, hurried=True)


def test_downloads_go_through_the_users_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "example.invalid")
    with serve(lambda *_: (200, CONTENT)) as (proxy, requests):
        monkeypatch.setenv("http_proxy", proxy)
        fetch(catalog_with({"url": "http://127.0.0.1:9/f.txt"}))
    assert requests == [("GET", "http://127.0.0.1:9/f.txt")]


def test_a_folder_is_taken_from_an_archive_and_watched_for_changes():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("top/model/a.txt", "a")
        archive.writestr("top/other.txt", "b")
    with serve(lambda *_: (200, packed.getvalue())) as (address, _):
        source = {"url": f"{address}/f.zip", "checksum": sha256(packed.getvalue()), "member": "top/model"}
        catalog = catalog_with(source, kind="resource", checksum=None)
        folder = fetch(catalog).path
    assert [file.name for file in folder.iterdir()] == ["a.txt"]
    (folder / "a.txt").write_text("edited")
    with pytest.raises(IcdsError, match="changed after it was unpacked"):
        fetch(catalog)


@pytest.mark.parametrize(
    ("sources", "fields", "message"),
    [
        ([{"url": "http://127.0.0.1/f"}], {"checksum": None}, "needs a `checksum`"),
        ([{"path": "a", "mirror": "b"}], {}, "exactly one of"),
        ([{"pth": "a"}], {}, "Unknown key 'pth'. Did you mean 'path'"),
        ([{"path": "a"}], {"checksum": "12"}, "64 hexadecimal digits"),
        ([{"path": "a"}], {"licence": None}, "`licence`"),
    ],
)
def test_a_bad_entry_is_refused(sources, fields, message):
    with pytest.raises(IcdsError, match=f"mine.yaml, entry 'mine'.*{message}"):
        catalog_with(*sources, **fields)


def test_list_fetch_and_verify_from_the_command_line():
    with serve(lambda *_: (200, CONTENT)) as (address, _):
        catalog_with({"url": f"{address}/f.txt"})
        assert "not fetched" in icds("data", "list", "mine", "--catalog", "mine.yaml").stdout
        assert "has not been fetched" in icds("data", "verify", "mine", "--catalog", "mine.yaml", fails=True).stderr
        icds("data", "fetch", "mine", "--catalog", "mine.yaml")
    assert "verified" in icds("data", "verify", "mine", "--catalog", "mine.yaml").stdout
    downloaded()[0].write_bytes(CONTENT.upper())
    assert "Wrong checksum for 'mine'" in icds("data", "verify", "--catalog", "mine.yaml", fails=True).stderr


LARGE = bytes(range(256)) * 4096


def ranges_of(content, starts, most=lambda: 2**17):
    """A server that takes ranges, and breaks off after `most` bytes of each answer."""

    def answer(_, __, headers):
        starts.append(start := int(headers.get("Range", "bytes=0-")[6:-1]))
        status = 416 if start >= len(content) else 206 if start else 200
        return status, content[start : start + most()], {"Content-Length": len(content[start:])}

    return serve(answer, with_headers=True)


def test_a_download_that_keeps_breaking_off_goes_on_from_where_it_was():
    with ranges_of(LARGE, starts := []) as (address, _):
        assert fetch(catalog_with({"url": f"{address}/f"}, checksum=sha256(LARGE))).path.read_bytes() == LARGE
    assert starts == list(range(0, len(LARGE), 2**17))
    assert len(downloaded()) == 1


@pytest.mark.parametrize("member", [None, "a.bin"])
@pytest.mark.parametrize("spoiled", [False, True])
def test_a_later_run_goes_on_too_and_starts_anew_if_the_parts_do_not_fit(member, spoiled):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.bin", LARGE)
    content, sizes = packed.getvalue() if member else LARGE, iter([2**18, 0, 0, 0, 2**30, 2**30])
    with ranges_of(content, starts := [], sizes.__next__) as (address, _):
        catalog = catalog_with({"url": f"{address}/f", "checksum": sha256(content), "member": member}, checksum=None)
        with pytest.raises(UnavailableError, match="broke off, and the 262,144 bytes that arrived are kept"):
            fetch(catalog)
        if spoiled:
            downloaded()[0].write_bytes(bytes(2**18))
        starts.clear()
        assert fetch(catalog).path.read_bytes() == LARGE
    assert starts == [2**18, *[0] * spoiled]


def test_an_entry_of_several_files_takes_each_from_the_source_that_has_it(caplog):
    inputs, gold = b"a\tb\nb\tc\nc\td\nd\te\n", b"1\n\n2\n3\n"
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("gold/STS.gs.news.txt", gold)
    served = {"/in/STS.input.news.txt": inputs, "/gold.zip": archive.getvalue()}
    with serve(lambda _, path: (200, served[path])) as (address, requests):
        sources = [
            {"url": f"{address}/in", "only": "*.input.*"},
            {"url": f"{address}/gold.zip", "checksum": sha256(archive.getvalue()), "member": "gold"},
        ]
        files = {"STS.input.news.txt": sha256(inputs), "STS.gs.news.txt": sha256(gold)}
        finder = Finder(catalog_with(*sources, checksum=None, files=files, format="semeval", licence="not stated"))
        items = find_dataset("mine", {}, finder).read().items
    assert items["text_a", "gold"].rows() == [("a", 1), ("c", 2), ("d", 3)] and len(requests) == 2
    assert "The licence of mine is not stated" in caplog.text

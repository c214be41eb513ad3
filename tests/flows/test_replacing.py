"""ICDS replaces only what it wrote, and only if that is unchanged."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import icds_core
from icds_core import Encoder, IcdsError
from tests.support import corpora
from tests.support.commands import ICDS, icds

pytestmark = pytest.mark.usefixtures("toy")
EXPORT = ("export", "--embedder", "vectors.txt", "--out", "out/model", "--composition")


def files(folder):
    return {str(file.relative_to(folder)): file.is_file() and file.read_bytes() for file in Path(folder).rglob("*")}


def append(name, more=b"\n"):
    Path(name).write_bytes(Path(name).read_bytes() + more)


@pytest.mark.parametrize("composition", ["sum", "inf", None], ids=["table", "module", "saved"])
@pytest.mark.parametrize(
    "change",
    [
        lambda: append(next(file for name in ("README.md", "icds.json") if (file := Path("out/model", name)).exists())),
        lambda: Path("out/model/link").symlink_to("nowhere"),
        lambda: Path("out/model/link").symlink_to(Path.cwd().parent),
        lambda: Path("out/model/.notes").touch(),
        lambda: Path("out/model/empty").mkdir(),
    ],
    ids=["edited", "broken link", "link", "hidden file", "folder"],
)
def test_a_folder_that_was_changed_is_not_replaced(composition, change, cli):
    def write():
        cli(*EXPORT, composition) if composition else Encoder(embedder="vectors.txt").save("out/model")

    write()
    write()
    change()
    before = files("out")
    with pytest.raises(IcdsError, match="would be lost"):
        write()
    assert files("out") == before


KILLED = """
import os, sys
from icds_core import Encoder
encoder, left = Encoder(embedder="vectors.txt", composition="joint"), int(sys.argv[1])

def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "shutil.copyfile") and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)

for step in range(1, 100):  # a fork for each moment at which it can be killed
    Encoder(embedder="vectors.txt", composition="sum").save("out/model")
    if not (child := os.fork()):
        left = step
        sys.addaudithook(count)
        encoder.save("out/model")
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    print(*os.listdir("out"), Encoder.load("out/model").config_id)
    if not status:
        break
"""


def test_a_kill_leaves_the_old_or_the_new_folder_and_nothing_beside_it():
    lines = icds("-c", KILLED, 0, command=[sys.executable]).stdout.splitlines()
    old, new = (f"model {Encoder(embedder='vectors.txt', composition=each).config_id}" for each in ("sum", "joint"))
    assert set(lines) == {old, new}
    assert lines.count(old) > 1 < lines.count(new)


@pytest.mark.parametrize("mount", ["-t tmpfs none", "--bind real"])
def test_a_mount_point_can_be_written_again(mount, program):
    for folder in ("out/model", "real"):
        Path(folder).mkdir(parents=True)
    if subprocess.run([program("unshare"), "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    export = " ".join([ICDS, *EXPORT])
    script = f"mount {mount} out/model && {export} sum && {export} inf && cp -r out copy"
    icds("-rm", "sh", "-c", script, command=["unshare"])
    assert [each.name for each in Path("copy").iterdir()] == ["model"]
    assert set(files("copy/model")) >= {"icds.json"}
    assert not {"README.md", ".icds-partial"} & set(files("copy/model"))
    assert Encoder.load("copy/model").config_id == Encoder(embedder="vectors.txt").config_id


@pytest.fixture
def results():
    icds_core.score("pairs.tsv", embedder="vectors.txt", composition=["sum", "inf"], language="en", out="results")


def test_a_report_that_is_not_as_we_wrote_it_stays(results, cli):
    page = Path("results/report.html")
    cli("report")
    cli("report")
    ours = page.read_text()
    for theirs in ("<p>My own page</p>", ours.replace("</body>", "<p>My remark</p></body>")):
        page.write_text(theirs)
        with pytest.raises(IcdsError, match="not a report as ICDS wrote it"):
            cli("report")
        cli("score", "pairs.tsv", "--embedder", "vectors.txt", "--composition", "max", "--out", "results")
        assert page.read_text() == theirs
    assert "max" in icds_core.scan("scores").collect()["composition"]


def test_a_report_with_no_checksum_is_kept_beside_the_new_one(results, cli):
    cli("report")
    page = Path("results/report.html")
    page.write_text(earlier := re.sub('<meta name="checksum".*\n', "", page.read_text()))
    cli("report")
    assert [each.read_text() for each in Path("results").glob("report-*.html")] == [earlier]
    assert '<meta name="checksum"' in page.read_text()


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("report --figures figures", "figures/scatter.svg"),
        ("encode vectors.txt --embedder vectors.txt --out v.npy", "v.npy"),
        ("encode vectors.txt --embedder vectors.txt --out v.parquet", "v.parquet"),
        ("explain similarity=greedy --item 0 --picture p.svg", "p.svg"),
        ("corpus export run --corpus corpus --out p.parquet", "p.parquet"),
    ],
)
@pytest.mark.figures
def test_a_file_that_was_edited_is_not_replaced(command, file, results, cli):
    icds_core.score("pairs.tsv", embedder="vectors.txt", similarity="greedy", language="en", out="results")
    corpora.build(corpora.write_clauses())
    cli(*command.split())
    cli("store", "prune", "--older-than", 0)
    cli(*command.split())
    append(file)
    edited = Path(file).read_bytes()
    with pytest.raises(IcdsError, match=f"{file} would be lost"):
        cli(*command.split())
    assert Path(file).read_bytes() == edited


@pytest.mark.parametrize("name", ["counts.parquet", "articles.parquet", "word2vec.bin"])
def test_a_corpus_that_was_changed_is_not_replaced(name):
    corpora.build(corpora.write_clauses())
    Path("corpus", name).write_text(json.dumps("mine"))
    with pytest.raises(IcdsError, match=f"{name} was not made by `icds corpus build`, or was changed since"):
        corpora.build("toy.conllu")
    assert Path("corpus", name).read_text() == '"mine"'

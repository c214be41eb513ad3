import contextlib
import os
import re
import shutil
from functools import partial

import pytest
from hypothesis import settings

from icds_core.base.errors import UnavailableError
from icds_core.base.folders import home
from icds_core.base.folders import mirror as mirror_folder
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.run import evaluate
from tests.support import toys
from tests.support.commands import ICDS
from tests.support.processes import started, wait_for

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

DOWNLOADS = home() / "downloads"
MIRROR = mirror_folder()


def pytest_collection_modifyitems(items):
    """A long test that starts last would leave the other core idle."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session")
def _outside(request):
    """For the fixtures that bring a download, a model or a server. A test may ask for those as it runs."""
    if "not outside" in request.config.getoption("markexpr"):
        pytest.skip("needs the network, a model or a server")


def use_home(patch, folder):
    """An empty store, with the user's downloads, so that WordNet and spaCy's model are fetched only once."""
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    (folder / "downloads").symlink_to(DOWNLOADS)
    patch.setenv("ICDS_HOME", str(folder))
    patch.setenv("ICDS_MIRROR", str(MIRROR or ""))  # in full, since tests change folders
    for name in (
        "ICDS_CATALOG",
        "ICDS_STORE",
        "PREFECT_API_URL",
        "PREFECT_API_KEY",
        "RAY_ADDRESS",
        "STANZA_RESOURCES_DIR",
    ):
        patch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def _own_home_and_folder(tmp_path, tmp_path_factory, monkeypatch):
    use_home(monkeypatch, tmp_path_factory.mktemp("home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _figures_only_where_asked(request, monkeypatch):
    """Drawing takes most of a report's time."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("icds_core.reports.page._drawing_jobs", lambda *_: [])


@pytest.fixture
def no_report(monkeypatch):
    """For modules that write many tables and never look at the report, since drawing takes a second."""
    monkeypatch.setattr("icds_core.api.evaluate", partial(evaluate, report=False))


@pytest.fixture(scope="session")
def mirror(_outside):
    if not MIRROR:
        pytest.skip("needs the public data sets: set ICDS_MIRROR to a folder that holds them")
    return MIRROR


@pytest.fixture
def toy():
    """A five-pair file and a small table of vectors, in the working folder."""
    toys.write_vectors("vectors.txt", toys.VECTORS)
    toys.write_pairs("pairs.tsv", toys.PAIRS)


@pytest.fixture(scope="session")
def spacy_model_if_any(_outside):
    catalog = load_catalog()
    try:
        return Fetcher().fetch(catalog.get("spacy-en"), hurried=True).path
    except UnavailableError:
        if os.environ.get("ICDS_TESTS_NEED_SPACY"):
            return Fetcher().fetch(catalog.get("spacy-en")).path
        return None


@pytest.fixture(scope="session")
def spacy_model(spacy_model_if_any):
    return spacy_model_if_any or pytest.skip("needs spaCy's model: `icds data fetch spacy-en` says how to supply it")


@pytest.fixture(scope="session")
def tiny_models(_outside, tmp_path_factory):
    from tests.support.tiny_transformers import build_all

    return build_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def stanza_models(_outside, tmp_path_factory):
    from tests.support.tiny_stanza import train

    return train(tmp_path_factory.mktemp("stanza"))


@pytest.fixture(scope="session")
def _study(tmp_path_factory):
    from tests.support import study

    with contextlib.chdir(folder := tmp_path_factory.mktemp("study")):
        study.run()
    return folder


@pytest.fixture
def study(_study):
    """Two datasets scored in 20 ways, with their inputs and ./results, in the working folder."""
    shutil.copytree(_study, ".", dirs_exist_ok=True)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives what it printed."""
    from flows.cli import app

    def run(*arguments):
        capsys.readouterr()
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def program(_outside):
    """The path of a program that the tests need. CI must have it; elsewhere its tests are skipped."""

    def find(name):
        path = shutil.which(name)
        assert path or not os.environ.get("ICDS_TESTS_NEED_PROGRAMS"), f"{name} is not installed"
        return path or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(scope="session")
def s3_server(program, tmp_path_factory):
    from tests.support.s3 import seaweed

    with seaweed(program("weed"), tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The address of an empty prefix, with the credentials for it in the environment."""
    for name, value in (s3_server.variables | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    return s3_server.new_prefix()


@pytest.fixture(scope="session")
def _prefect_url(_outside, tmp_path_factory):
    log = (folder := tmp_path_factory.mktemp("dashboard")) / "log"
    with started([ICDS, "dashboard", "--port", 0], log, env=os.environ | {"ICDS_HOME": str(folder)}) as server:
        yield (
            wait_for(lambda: re.search(r"http://\S+(?=\n)", log.read_text()), "Prefect", while_running=server)[0]
            + "/api"
        )


@pytest.fixture
def prefect_url(_prefect_url, monkeypatch):
    """One real server for most tests, since each takes a quarter of a minute to start."""
    monkeypatch.setenv("PREFECT_API_URL", _prefect_url)
    return _prefect_url

import hashlib
import shutil
from pathlib import Path

import pytest

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import dry_plan, fetch, make_plan
from icds_core.evaluation.suite import load_suite, make_suite
from tests.support import toys
from tests.support.server import serve
from tests.support.toys import write_suite

pytestmark = pytest.mark.usefixtures("toy")


def plan_of(file, **options):
    return make_plan(suite := load_suite(Path(file)), fetch(suite, Finder(), **options))


def plan(skip_unavailable=False, **settings):
    file = write_suite("suite.yaml", **{"datasets": ["pairs.tsv"], "embedders": ["vectors.txt"], **settings})
    return plan_of(file, skip_unavailable=skip_unavailable)


def test_duplicate_cells_are_dropped_whatever_they_are_called():
    found = plan(
        embedders=["vectors.txt", {"name": "./vectors.txt", "lowercase": "auto"}],
        directions=["l2r", "r2l"],
        compositions=["sum", "joint", {"lambda": 1, "mu": 1}, {"lambda": 1, "mu": 0.3}],
    )
    cells = [
        (cell.settings["composition"], cell.settings["structure"], cell.settings["direction"]) for cell in found.cells
    ]
    assert sorted(cells, key=str) == [
        *((name, "sequence", direction) for name in ("joint", "lambda_mu") for direction in ("l2r", "r2l")),
        ("sum", None, None),
    ]
    assert found.duplicates == 16 - 5


def test_grids_take_the_suites_axes_where_they_name_none():
    found = plan(similarities=["dot"], grids=[{"compositions": "sum"}, {"compositions": "max", "similarities": "icm"}])
    assert [(cell.recipe.composition.name, cell.similarity.name) for cell in found.cells] == [
        ("sum", "dot"),
        ("max", "icm"),
    ]


def test_impossible_cells_are_listed_and_a_value_with_no_possible_cell_is_an_error(tiny_models):
    found = plan(embedders=["vectors.txt", tiny_models["bert"]], compositions=["cls", "sum"])
    assert (len(found.cells), found.impossible) == (3, {"vectors.txt has word vectors only, and no `cls` pooling": 1})
    with pytest.raises(IcdsError, match="no `cls` pooling"):
        plan(compositions=["cls", "sum"])
    with pytest.raises(IcdsError, match="no `cls` pooling"):
        plan(compositions=["cls", "sum"], datasets=["pairs.tsv", {"name": "absent.tsv", "optional": True}])
    with pytest.raises(IcdsError, match="no groups to estimate β in"):
        plan(similarities=["dot", {"name": "icm", "beta": "per_group"}])


def test_what_cannot_be_had_stops_the_run_unless_it_may_be_skipped():
    with pytest.raises(UnavailableError, match=r"absent.bin does not exist"):
        plan(embedders=["vectors.txt", "absent.bin"])
    for found in (
        plan(embedders=["vectors.txt", {"name": "absent.bin", "optional": True}], compositions=["sum", "cls"]),
        plan(embedders=["vectors.txt", "absent.bin"], skip_unavailable=True),
    ):
        assert (len(found.cells), [skipped.name for skipped in found.skipped]) == (1, ["absent.bin"])
    with pytest.raises(IcdsError, match="Nothing is left to score"):
        plan(embedders=["absent.bin"], skip_unavailable=True)


def test_paths_start_from_the_suites_folder():
    Path("suites").mkdir()
    assert len(plan_of(write_suite("suites/s.yaml", datasets="../pairs.tsv", embedders="../vectors.txt")).cells) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": ["simlex99"]}, "Unknown dataset 'simlex99'. Did you mean 'simlex999'"),
        ({"embedders": ["minlm"]}, "Did you mean 'minilm'"),
        ({"embedders": ["men"]}, "its kind is dataset"),
        ({"compositions": ["jont"]}, "Did you mean 'joint'"),
        ({"similarities": ["cosin"]}, "Did you mean 'cosine'"),
        ({"structures": ["dependancy"]}, "Did you mean 'dependency'"),
        ({"directions": ["ltr"]}, "Did you mean 'l2r'"),
        ({"parsers": ["spicy"]}, "Did you mean 'spacy'"),
        ({"composition": ["inf"]}, "Unknown key 'composition'. Did you mean 'compositions'"),
        ({"embedders": [{"name": "vectors.txt", "lowercas": True}]}, "Did you mean 'lowercase'"),
        ({"datasets": [{"name": "pairs.tsv", "colums": {}}]}, "Did you mean 'columns'"),
        ({"compositions": [{"lambda": 1}]}, "both `lambda` and `mu`"),
        ({"compositions": [{"lambda": 1, "mu": "much"}]}, "`compositions.mu` is 'much'"),
        ({"similarities": [{"name": "dot", "beta": 1}]}, "`beta` belongs to the similarity icm"),
        ({"compositions": []}, "the list is empty"),
        ({"embedders": None}, "`embedders` is missing"),
        ({"language": "sp"}, "not a language code"),
        ({"embedders": ["bert-base-uncased"]}, "Did you mean 'bert'"),
        ({"compositions": ["sum"] * 1001, "similarities": ["dot"] * 1000}, "1,001,000 cells; the limit is"),
    ],
)
def test_a_bad_suite_gets_one_plain_message(settings, message):
    with pytest.raises(IcdsError, match=message):
        plan(**settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets: [a\nembedders: b", "line 2: not valid YAML"),
        ("datasets: a\ndatasets: b", "line 2: not valid YAML: 'datasets' is given twice"),
        ("", "expected settings"),
    ],
)
def test_bad_yaml(text, message):
    Path("suite.yaml").write_text(text)
    with pytest.raises(IcdsError, match=message):
        plan_of("suite.yaml")


def test_no_is_norwegian():
    Path("suite.yaml").write_text("datasets: pairs.tsv\nembedders: vectors.txt\nlanguage: no")
    assert plan_of("suite.yaml").cells[0].settings["language"] == "no"


@pytest.mark.outside
def test_a_dry_plan_downloads_and_builds_nothing_and_a_misspelt_name_is_refused_first(toy):
    content = Path("vectors.txt").read_bytes()
    with serve(lambda *_: (200, content)) as (address, requests):
        entry = {"kind": "embedder", "licence": "-", "citation": "-", "checksum": hashlib.sha256(content).hexdigest()}
        toys.write_suite("catalog.yaml", entries={"far-away": entry | {"sources": [{"url": f"{address}/v.txt"}]}})
        finder = Finder(load_catalog([Path("catalog.yaml")]))
        name, built = finder.catalog.names()[-1], {"name": "def2def", "pairs": "simlex999"}
        Fetcher().fetch(finder.catalog.get("wordnet"))
        transform = {"name": "centre", "fit_on": "scored"}
        suite = make_suite("s", {"datasets": built, "embedders": name, "transforms": transform})
        (cell,) = dry_plan(suite, finder, skip_unavailable=False, may_build=False).cells
        assert (requests, finder.store.keys("datasets"), cell.dataset.is_read) == ([], [], False)
        assert list(finder.to_download) == [name]
        with pytest.raises(IcdsError, match="Did you mean 'minilm'"):
            fetch(make_suite("s", {"datasets": built, "embedders": [name, "minilmm"]}), finder)
        assert requests == []
        (cell,) = make_plan(suite, fetch(suite, finder)).cells
        shutil.rmtree(cell.embedder.model.resource.path.parents[1])
    assert (len(requests), cell.dataset.is_read) == (1, True)

import pytest

import icds_core
from icds_core.reports.changes import changed_scores
from tests.support import toys

pytestmark = pytest.mark.usefixtures("no_report")


def moved(**axes):
    similarities = ["cosine", {"name": "icm", "beta": 1.2}, {"name": "icm", "beta": 1.5}, "icm"]
    return changed_scores(
        "results", "score", icds_core.score("pairs.tsv", similarity=similarities, out="results", **axes)
    )


def test_a_changed_model_or_dataset_shows_as_a_move_of_the_same_cells(toy):
    toys.write_vectors("other.txt", dict(list(toys.VECTORS.items())[2:]))
    both = {"embedder": ["vectors.txt", "other.txt"]}
    assert "first run" in moved(**both).notes[0]
    assert "0 of 8 scores moved; 0 new, 0 no longer" in moved(**both).notes[0]

    before = toys.pooled("pairs.tsv", embedder="other.txt")[0]["value"]
    toys.write_vectors("other.txt", dict(list(toys.VECTORS.items())[4:]))
    now = toys.pooled("pairs.tsv", embedder="other.txt")[0]["value"]
    table = moved(**both, composition=["inf", "sum"])
    assert "4 of 8 scores moved; 8 new, 0 no longer" in table.notes[0]
    expected = ["pearson", f"{before:.4f}", f"{now:.4f}", f"{now - before:+.4f}", "embedder other.txt"]
    assert ["pairs.tsv", "other.txt · inf · sequence · l2r · cosine", *expected] in table.rows

    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    table = moved(embedder="vectors.txt")
    assert "4 of 4 scores moved; 0 new, 12 no longer" in table.notes[0]
    assert {row[-1] for row in table.rows} == {"the dataset"}


def test_a_move_is_not_put_down_to_the_dataset_alone_where_the_software_changed_too(toy, monkeypatch):
    moved(embedder="vectors.txt")
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    monkeypatch.setattr("icds_core.evaluation.writer.package_versions", lambda *_: {"icds": "99"})
    assert {row[-1] for row in moved(embedder="vectors.txt").rows} == {"the dataset, the software"}

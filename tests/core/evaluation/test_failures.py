import json
import shutil
from pathlib import Path

import pytest

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import toys
from tests.support.commands import icds, table

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]


@pytest.mark.parametrize(
    ("embedder", "file", "content", "reason"),
    [
        ("./model", "model/model.safetensors", "cut short", "cannot be loaded"),
        ("./model", "model/config.json", "{", "cannot be read"),
        ("other.txt", "other.txt", "cat 1 nan\n", "holds NaN"),
        ("mine.py:embed", "mine.py", "import absent_library", "ModuleNotFoundError"),
        ("mine.py:embed", "mine.py", "def embed(texts): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_one_broken_model_stops_no_other_and_the_run_ends_failed(tiny_models, embedder, file, content, reason):
    shutil.copytree(tiny_models["bert"], "model")
    Path(file).write_text(content)
    with pytest.raises(IcdsError, match=f"(?s)failed: .*{reason}.*scored 1 other cell"):
        icds_core.score("pairs.tsv", embedder=[embedder, "vectors.txt"], out="results")
    alone = icds_core.score("pairs.tsv", embedder="vectors.txt")
    assert table("scores").drop("run_id").equals(alone.drop("run_id"))
    assert table("runs")["status"].item() == "failed"
    assert reason in table("runs")["error"].item()


def test_the_command_shows_the_other_scores_and_then_fails():
    Path("other.txt").write_text("cat 1 nan\n")
    done = icds(
        "score", "pairs.tsv", "--embedder", "other.txt", "--embedder", "vectors.txt", "--format", "json", fails=True
    )
    assert {row["embedder"] for row in json.loads(done.stdout)} == {"vectors.txt"}
    assert "Error: other.txt failed: " in done.stderr


def test_no_configuration_is_chosen_from_what_a_failed_parser_left():
    toys.write_pairs("dev.tsv", toys.PAIRS[1:])
    Path("trees.txt").write_text("(S (NP (DT Other) (NN words)))\n")
    with pytest.raises(IcdsError, match=r"trees\.txt failed: .*has no tree"):
        icds_core.score(
            ["pairs.tsv", "dev.tsv"],
            embedder="vectors.txt",
            parser=["rules-1", "trees.txt"],
            choose_on="dev.tsv",
            out="results",
        )
    assert table("scores")["parser"].unique().to_list() == ["rules-1"]
    assert table("scores")["selection"].is_null().all()

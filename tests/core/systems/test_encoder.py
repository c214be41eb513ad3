import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

import icds_core
from icds_core import Encoder, IcdsError
from icds_core.embedders.table import TableEncoder
from tests.support import toys
from tests.support.commands import table
from tests.support.manual import code_blocks

pytestmark = pytest.mark.usefixtures("no_report")

FIRST, SECOND, GOLD = map(list, zip(*toys.PAIRS, strict=True))


def predictions(**where):
    return table("predictions").filter(**where)["prediction"].to_numpy()


def test_it_gives_the_predictions_that_are_scored(settings):
    (config_id,) = icds_core.score("pairs.tsv", **settings, out="results")["config_id"].unique()
    scored = pytest.approx(predictions(), rel=1e-5, abs=1e-6)
    assert len(set(predictions())) > 2
    for encoder in (Encoder(**settings), Encoder.from_results("results", config_id[:8])):
        vectors = encoder.encode(FIRST), encoder.encode(SECOND)
        assert (encoder.config_id, vectors[0].dtype, vectors[0].shape) == (config_id, np.float32, (5, encoder.width))
        assert encoder.similarity_pairwise(FIRST, SECOND) == scored
        assert encoder.similarity_pairwise(*vectors) == scored
        assert np.diag(encoder.similarity(FIRST, vectors[1])) == scored


def test_a_texts_vector_does_not_depend_on_its_companions(settings):
    encoder, texts = Encoder(**settings), [*FIRST, "", " ", FIRST[0], "Owls hunt; tea is cold. The dog sleeps."]
    together = sparse.csr_array(encoder.encode(texts))
    alone = sparse.vstack([sparse.csr_array(encoder.encode([text])) for text in texts], format="csr")
    assert together.indices.tolist() == alone.indices.tolist()
    assert together.data == pytest.approx(alone.data, rel=1e-4, abs=1e-6)
    assert np.diff(together.indptr)[5:7].tolist() == [0, 0]
    assert encoder.encode([]).shape == (0, encoder.width)


def test_rows_keep_their_order_across_batches_and_gaps_are_counted(toy, monkeypatch, caplog, capsys):
    monkeypatch.setattr(TableEncoder, "characters_per_batch", 20)
    texts = ["the old cat chased a mouse", "tea", "", "qq tea", "tea", "qq"]
    vectors = Encoder(embedder="vectors.txt", composition="sum").encode(pl.Series(texts), progress=True)
    expected = [sum((toys.VECTORS.get(word, 0) for word in text.split()), np.zeros(6)) for text in texts]
    assert vectors == pytest.approx(np.array(expected), abs=1e-6)
    assert "2 of 11 tokens are unknown, and 2 of 6 texts have no known word" in caplog.text
    assert "Encoding: 5 texts in" in capsys.readouterr().err


def test_every_one_with_every_one(toy):
    encoder = Encoder(embedder="vectors.txt", similarity="dot")
    expected = [[icds_core.compare(a, b, embedder="vectors.txt", similarity="dot") for b in SECOND[:3]] for a in FIRST]
    assert encoder.similarity(FIRST, SECOND[:3]) == pytest.approx(np.array(expected), rel=1e-5)
    assert encoder.similarity(FIRST[0], encoder.encode(SECOND[0])).shape == (1, 1)


def test_a_product_that_single_precision_cannot_hold_keeps_its_direction(caplog):
    toys.write_vectors("small.txt", {"a": [0.01, 0.01]})
    assert Encoder(embedder="small.txt", composition="product").encode("a " * 28) == pytest.approx([1e-15] * 2, abs=0)
    assert "kept only their direction" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.encode(["a", None]), "Text 1 .* is None"),
        (lambda e: e.encode(pl.DataFrame({"text": ["a"]})), "not a DataFrame"),
        (lambda e: e.encode(["\udcff"]), "lone surrogate"),
        (lambda e: e.similarity_pairwise(["a"], ["a", "cat"]), "not 1 and 2"),
        (lambda e: e.similarity(["a"], np.ones((1, 3))), "of one length"),
        (lambda e: Encoder(), "needs one `embedder`"),
        (lambda e: Encoder(embedder="vectors.txt", composition=["sum", "inf"]), "one value for each"),
        (lambda e: Encoder(embedder="vectors.txt", similarity="icm").similarity(["a"], ["a"]), "Fix it"),
        (
            lambda e: Encoder(embedder="vectors.txt", language="zh").encode(["我们今天下午去公园散步。"]),
            "without spaces",
        ),
    ],
)
def test_misuse_gets_a_message(toy, call, message):
    with pytest.raises(IcdsError, match=message):
        call(Encoder(embedder="vectors.txt"))


def test_from_results_takes_a_datasets_beta_and_fit(toy):
    toys.write_pairs("other.tsv", [(b, a + " Tea.", gold) for a, b, gold in toys.PAIRS])
    transform = {"name": "centre", "fit_on": "scored"}
    icds_core.score(
        ["pairs.tsv", "other.tsv"], embedder="vectors.txt", transform=transform, similarity="icm", out="results"
    )
    encoder = Encoder.from_results("results", "similarity=icm", dataset="pairs.tsv")
    assert encoder.similarity_pairwise(FIRST, SECOND) == pytest.approx(predictions(dataset="pairs.tsv"), rel=1e-5)
    with pytest.raises(IcdsError, match="another system on each dataset"):
        Encoder.from_results("results", "similarity=icm")


def test_from_results_needs_no_dataset_but_the_same_table(toy, monkeypatch):
    icds_core.score(
        "pairs.tsv", embedder={"name": "vectors.txt", "label": "toy"}, composition=["sum", "inf"], out="results"
    )
    inf, here = table("scores").filter(composition="inf")["config_id"][0], Path.cwd()
    Path("pairs.tsv").unlink()
    monkeypatch.chdir("results")
    assert Encoder.from_results(".", "composition=inf").config_id == inf
    toys.write_vectors(here / "vectors.txt", {"cat": [1, 2]})
    with pytest.raises(IcdsError, match="has changed"):
        Encoder.from_results(".", inf)


def test_a_system_that_was_scored_on_a_datasets_own_words_says_so(files, caplog):
    Path("phrases.csv").write_text(
        "subject,verb,object,landmark,score\n"
        + "".join(f"cat,hunts,{n},chased,{len(n)}\n" for n in ("a", "tea", "mouse"))
    )
    icds_core.score("phrases.csv", embedder="vectors.txt", readout=["text", "head"], out="results")
    assert Encoder.from_results("results", "readout=text").config_id == Encoder(embedder="vectors.txt").config_id
    assert "Other texts are read by rules-1" in caplog.text
    with pytest.raises(IcdsError, match="cannot encode"):
        Encoder.from_results("results", "readout=head")


@pytest.mark.outside
def test_mteb_evaluates_it_as_it_is(toy, tmp_path):
    import datasets
    import mteb
    from mteb.abstasks.sts import AbsTaskSTS

    class Local(AbsTaskSTS):
        min_score, max_score = 0, 5
        metadata = mteb.TaskMetadata(
            name="Local",
            description="Five made-up pairs.",
            type="STS",
            eval_langs=["eng-Latn"],
            main_score="spearman",
            dataset={"path": "local", "revision": "1"},
        )

        def load_data(self, *_, **__):
            rows = datasets.Dataset.from_dict({"sentence1": FIRST, "sentence2": SECOND, "score": GOLD})
            self.dataset, self.data_loaded = datasets.DatasetDict({"test": rows}), True

    logging.getLogger("mteb").setLevel(logging.ERROR)
    cache = mteb.ResultCache(tmp_path / "mteb")
    for similarity in ("cosine", "dot"):  # the second must not get the first's cached result
        encoder = Encoder(embedder="vectors.txt", similarity=similarity)
        (result,) = mteb.evaluate(encoder, Local(), cache=cache, co2_tracker=False, show_progress_bar=False)
        expected = stats.pearsonr(GOLD, encoder.similarity_pairwise(FIRST, SECOND)).statistic
        assert result.scores["test"][0]["pearson"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.outside
def test_the_manuals_python_runs():
    exec(*code_blocks("encoding.md"), names := {})
    assert names["pairs"] == pytest.approx([names["every"][0, 1], names["every"][1, 2]])
    assert np.array_equal(names["again"].encode(names["texts"]), names["vectors"])


def test_numpys_numbers_are_recorded_as_numbers(toy):
    scores = icds_core.score("pairs.tsv", embedder="vectors.txt", transform={"alpha": np.float32(0.1)}, out="results")
    assert Encoder.from_results("results", "transform=norm").config_id == scores["config_id"][0]


def test_a_plug_in_that_knows_no_word_has_no_width():
    Path("none.py").write_text("def embed(texts): return [[None] * len(text) for text in texts]")
    for text in ("a cat", ["a", "cat"]):
        with pytest.raises(IcdsError, match="width of its zero vector"):
            icds_core.compose(text, embedder="none.py:embed")

"""With the real MTEB, on its own mock tasks."""

import json
import logging
import socket

import mteb
import numpy as np
import pytest
from datasets import Dataset
from mteb.mocks import MOCK_TASK_TEST_GRID, MockRetrievalTask, MockSTSTask
from mteb.models import SentenceTransformerEncoderWrapper
from mteb.types import PromptType
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch.utils.data import DataLoader

from icds_core import Encoder, IcdsError
from tests.support import toys

pytestmark = [pytest.mark.outside, pytest.mark.filterwarnings("ignore")]

WORDS = "this is a another test sentence and document query text summary positive negative".split()


@pytest.fixture(autouse=True)
def _contacts_nothing(monkeypatch, caplog):
    tried = []

    def refuse(*place, **_):
        tried.append(place)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    caplog.set_level(logging.ERROR, "mteb")
    write_table(0)
    yield
    assert not tried


def write_table(seed):
    vectors = np.random.RandomState(seed).normal(size=(len(WORDS), 6))
    toys.write_vectors("table.txt", dict(zip(WORDS, vectors, strict=True)))


def evaluate(model, tasks, cache="cache", **options):
    cache = cache and mteb.ResultCache(cache)
    return mteb.evaluate(model, tasks, cache=cache, co2_tracker=False, show_progress_bar=False, **options)


def load(folder, **options):
    return SentenceTransformer(folder, device="cpu", local_files_only=True, trust_remote_code=True, **options)


@pytest.mark.parametrize("kind", ["Encoder", "module", "table"])
def test_every_mock_task_for_text_passes(cli, kind):
    composition = "sum" if kind == "table" else "inf"
    cli("export", "--embedder", "table.txt", "--composition", composition, "--out", "e")
    model = Encoder(embedder="table.txt", composition=composition) if kind == "Encoder" else load("e")
    tasks = [type(task)() for task in MOCK_TASK_TEST_GRID]
    results = evaluate(model, tasks, cache=None)
    assert [result.task_name for result in results] == [task.metadata.name for task in tasks]
    assert "Summarization" in {task.metadata.type for task in tasks}


def test_no_two_systems_share_a_cache_entry(cli, tmp_path):
    models = []
    for seed, similarity in ((0, "cosine"), (0, "dot"), (1, "dot")):  # in turn at one path
        write_table(seed)
        cli("export", "--embedder", "table.txt", "--composition", "inf", "--similarity", similarity, "--out", "e")
        cli("export", "--embedder", "table.txt", "--composition", "sum", "--out", "t")
        models += [load("e"), load("e", truncate_dim=3), Encoder.load("e")]
        models.append(Encoder(embedder="./t", similarity=similarity))
    for model in [*models, load("e")]:
        evaluate(model, MockSTSTask())
    assert len(list(tmp_path.glob("cache/results/icds__*/*/MockSTSTask.json"))) == len(models)


def test_a_new_version_of_a_plug_in_gets_a_new_entry(tmp_path):
    (tmp_path / "mine.py").write_text("def near(a, b): return (a * b).sum(axis=1)")
    encoders = (Encoder(embedder="table.txt", similarity={"name": "mine.py:near", "version": n}) for n in (1, 2, 2))
    first, second, again = (encoder.mteb_model_meta.revision for encoder in encoders)
    assert first != second == again


@pytest.mark.parametrize("kind", ["prompts", "lengths", "routes"])
def test_queries_and_documents_are_read_as_the_models_own_library_reads_them(tiny_models, cli, kind):
    def chain(**options):
        return [modules.Transformer(tiny_models["bert"], **options), modules.Pooling(16, include_prompt=False)]

    parts = chain(query_length=5) if kind == "lengths" else chain()
    if kind == "routes":
        parts = [modules.Router.for_query_document([*chain(), modules.Dense(16, 16)], chain())]
    prompts = {"query": "the owl ", "document": "the tea is cold ", "STS": "cold "} if kind == "prompts" else None
    SentenceTransformer(modules=parts, prompts=prompts, device="cpu").save("model", create_model_card=False)
    ours, theirs = Encoder(embedder="./model"), SentenceTransformerEncoderWrapper(load("model"))
    texts, found = [pair[0] for pair in toys.PAIRS], []
    batches = DataLoader(Dataset.from_dict({"text": texts}))
    for task, side in (
        (MockRetrievalTask, PromptType.query),
        (MockRetrievalTask, PromptType.document),
        (MockSTSTask, None),
    ):
        request = {"task_metadata": task.metadata, "hf_split": "test", "hf_subset": "default", "prompt_type": side}
        found.append(ours.encode(batches, **request))
        assert found[-1] == pytest.approx(theirs.encode(batches, **request), abs=1e-5)
    assert np.abs(found[0] - found[1]).max() > 0.1
    assert ours.encode(texts) == pytest.approx(theirs.model.encode(texts), abs=1e-5)
    embedder = {"name": "./model", "prefix": "old "}  # it is exported as a module
    cli("export", "--embedder", json.dumps(embedder), "--out", "e")
    assert load("e").encode_query(texts) == pytest.approx(theirs.model.encode_query(texts, prompt="old "), abs=1e-5)


def test_a_precision_that_would_be_ignored_is_refused():
    with pytest.raises(IcdsError, match="no other `precision`"):
        evaluate(Encoder(embedder="table.txt"), MockSTSTask(), encode_kwargs={"precision": "int8"})

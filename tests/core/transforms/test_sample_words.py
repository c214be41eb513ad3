from pathlib import Path

import pytest

from icds_core.embedders.network import Network
from icds_core.transforms import fitting
from tasks.local_ray import environment
from tests.support import toys


def test_the_words_of_a_fit_are_not_embedded_again_and_the_scores_are_the_same(toy, tiny_models, monkeypatch):
    Path("plain.txt").write_text("".join(f"{word} {toys.WORDS[0]}\n" for word in toys.WORDS))
    read, pieces = [], Network.pieces
    monkeypatch.setattr(Network, "pieces", lambda self, texts: read.extend(texts) or pieces(self, texts))
    embedders = [{"name": tiny_models["bert"], "words": "alone", "layer": layer} for layer in (1, 2)]

    def scored(store):
        read.clear()
        with environment({"ICDS_STORE": store}):
            rows = toys.pooled("pairs.tsv", embedder=embedders, transform={"name": "centre", "fit_on": "plain.txt"})
        return [row["value"] for row in rows], max(map(read.count, toys.WORDS))

    values, times = scored("keeping")
    monkeypatch.setattr(fitting, "MOST_BYTES", 0)
    afresh, times_afresh = scored("not-keeping")
    assert (times, times_afresh) == (1, 2)
    assert values == pytest.approx(afresh, abs=1e-5)
    assert values[0] != pytest.approx(values[1], abs=1e-4)

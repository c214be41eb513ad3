import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

import icds_core
from icds_core.base.store import open_store
from icds_core.embedders.network import Network
from icds_core.evaluation import shards
from icds_core.evaluation.measuring import SHARED_STAGE, MeasureWorker
from icds_core.evaluation.shards import cut_into_shards
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=80), st.booleans())
def test_shards_cover_each_pair_once_within_their_limits(pairs, is_fine):
    pairs = np.array(pairs)
    with pytest.MonkeyPatch.context() as patch:
        for name, most in {"HELD_TEXTS": 4, "TEXTS": 7, "PAIRS": 9}.items():
            patch.setattr(shards, f"MOST_{name}", most)
        patch.setattr(shards, "CHARACTERS_IN_A_FINE_SHARD", 40)
        cut, _ = cut_into_shards(pairs, np.arange(31), is_fine=is_fine)
    assert sorted(np.concatenate([shard.items for shard in cut])) == list(range(len(pairs)))
    for shard in cut:
        assert (shard.texts[shard.pairs] == pairs[shard.items]).all()
        assert shard.pairs[:, shard.held_side].max() < shard.held <= 4
        assert len(shard.items) <= 9 and len(set(shard.texts)) == len(shard.texts) <= 7


def test_a_shard_is_as_long_as_its_limits_allow_even_after_a_short_one(monkeypatch):
    monkeypatch.setattr(shards, "MOST_TEXTS", 4)
    monkeypatch.setattr(shards, "MOST_PAIRS", 50)
    pairs = np.array([(0, 1), (2, 3), *[(4, 5)] * 70])
    assert [len(shard.items) for shard in cut_into_shards(pairs, np.arange(6))[0]] == [2, 50, 20]


@pytest.mark.parametrize("long_side", [0, 1])
def test_where_every_text_meets_every_other_only_the_short_ones_are_embedded_again(monkeypatch, long_side):
    monkeypatch.setattr(shards, "MOST_PAIRS", 100)
    pairs, lengths = np.array(list(itertools.product(range(20), range(20, 40)))), np.full(40, 5)
    lengths[np.unique(pairs[:, long_side])] = 90
    embedded = np.concatenate([shard.texts for shard in cut_into_shards(pairs, lengths)[0]])
    assert (np.bincount(embedded) == np.where(lengths == 90, 1, 4)).all()


def test_a_slow_model_gets_short_jobs_of_like_texts_unless_that_would_embed_many_twice():
    apart, lengths = np.arange(2_000).reshape(-1, 2), np.tile([50, 50, 300, 300], 500)
    assert len(cut_into_shards(apart, lengths)[0]) == 1
    fine = [lengths[shard.texts] for shard in cut_into_shards(apart, lengths, is_fine=True)[0]]
    assert len(fine) == 15 and max(each.sum() for each in fine) < shards.CHARACTERS_IN_A_FINE_SHARD
    assert sum(len(set(each)) > 1 for each in fine) == 1
    web = np.array(list(itertools.product(range(100), range(100, 200))))
    assert len(cut_into_shards(web, np.full(200, 1_000), is_fine=True)[0]) == 1


def test_a_networks_predictions_do_not_depend_on_the_cut(toy, tiny_models, monkeypatch):
    toys.write_pairs("apart.tsv", [(f"the owl {n}", "a cat " * (n + 1), n) for n in range(12)])
    passes, states = [], Network.hidden_states
    monkeypatch.setattr(Network, "hidden_states", lambda *given: passes.append(1) or states(*given))
    found = []
    for characters in (10**6, 100):
        monkeypatch.setattr(shards, "CHARACTERS_IN_A_FINE_SHARD", characters)
        monkeypatch.setenv("ICDS_STORE", f"store-{characters}")
        passes.clear()
        icds_core.score("apart.tsv", embedder=tiny_models["bert"], composition="sum", out="results")
        found.append((table("predictions")["prediction"], len(passes)))
    assert_series_equal(found[0][0], found[1][0], abs_tol=1e-5)
    assert found[1][1] > found[0][1]


@pytest.mark.parametrize("are_lost", [False, True])
def test_texts_that_every_shard_holds_are_embedded_once(toy, monkeypatch, are_lost):
    Path("noted.py").write_text(
        "import zlib\nimport numpy as np\ndef embed(texts):\n"
        "    open('seen', 'a').write(''.join(' '.join(each) + '\\n' for each in texts))\n"
        "    drawn = lambda word: np.random.RandomState(zlib.crc32(word.encode())).rand(4)\n"
        "    return [[None if word == 'qqq' else drawn(word) for word in text] for text in texts]\n"
    )
    few, many = [*(f"a long text {n}" for n in range(6)), "qqq"], [*(f"w{n}" for n in range(40)), "a long text 1"]
    toys.write_pairs(
        "web.tsv", [(a, b, len(a + b) % 3 + at % 2) for at, (b, a) in enumerate(itertools.product(few, many))]
    )
    settings = {"embedder": "noted.py:embed", "composition": ["sum", "inf"], "language": "en"}
    whole = icds_core.score("web.tsv", **settings, out="whole")
    Path("seen").unlink()
    monkeypatch.setattr(shards, "CHARACTERS_IN_A_FINE_SHARD", 60)
    if are_lost:
        monkeypatch.setattr(MeasureWorker, "share", lambda *_: None)
    cut = icds_core.score("web.tsv", **settings, out="results")
    seen = Path("seen").read_text().splitlines()
    assert (len(seen) == len(set(seen)) == 47) != are_lost
    assert_frame_equal(cut.drop("run_id"), whole.drop("run_id"))
    assert not open_store().keys(SHARED_STAGE)

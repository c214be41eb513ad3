"""A gain is credited to the choice that made it."""

import re

import numpy as np
import pytest

from icds_core.base.text_table import as_interval, as_p
from icds_core.reports.charts import changes_of
from icds_core.reports.effects import changes_among
from icds_core.results.labels import AXES, label_of
from tests.support import toys
from tests.support.commands import table


def row(value, **labels):
    embedder = labels.get("embedder", "").partition(" ")[0]
    return {"value": value, "n": 9, "embedder": embedder} | {label_of(axis): labels.get(axis, "") for axis in AXES}


def changes(*rows):
    return {(each.axis, each.before, each.after): each for each, _ in changes_among(rows)}


def gains(*rows):
    return {each.label: each.difference for each in changes(*rows).values()}


def test_a_better_embedder_that_lacks_the_transform_does_not_speak_against_it():
    found = changes(
        row(0.83, embedder="network", composition="sum"),
        row(0.656, embedder="static", composition="sum"),
        row(0.748, embedder="static", composition="sum", transform="whiten"),
        row(0.9, embedder="other", composition="max", transform="centre"),
    )
    assert {key: each.difference for key, each in found.items()} == pytest.approx(
        {("transform", "none", "whiten"): 0.092, ("embedder", "static", "network"): 0.174}
    )
    (chart,) = changes_of([("set", "pearson", list(found.values()))], "transform")
    assert list(chart.figure.axes[0].lines[-1].get_xdata()) == pytest.approx([0.092])


def test_a_composition_is_judged_under_the_cosine_where_that_was_run():
    values = {("sum", "cosine"): 0.83, ("sum", "dot"): 0.2, ("model", "cosine"): 0.82, ("model", "dot"): 0.82}
    found = changes(*(row(value, composition=key[0], similarity=key[1]) for key, value in values.items()))
    assert found["composition", "sum", "model"].difference == pytest.approx(-0.01)
    assert found["similarity", "cosine", "dot"].difference == pytest.approx(-0.315)


def test_a_choice_that_does_not_apply_is_no_difference_but_a_parser_is():
    plain = [row(0.5, composition="sum"), row(0.6, composition="inf", structure="sequence", direction="l2r")]
    tree = row(0.65, composition="inf", structure="dependency", direction="l2r", parser="spacy")
    parsed = row(0.61, composition="inf", structure="sequence", direction="l2r", parser="spacy")
    backwards = row(0.8, composition="inf", structure="sequence", direction="r2l")
    assert gains(*plain, tree, parsed, backwards) == pytest.approx(
        {"sum → inf": 0.2, "l2r → r2l": 0.2, "sequence → dependency": 0.04}
    )
    assert gains(*plain, tree) == pytest.approx({"sum → inf": 0.1, "sequence → dependency · spacy": 0.05})
    assert gains(plain[0], tree) == pytest.approx({"sum → inf · dependency · l2r · spacy": 0.15})


def test_a_transform_that_was_run_only_without_punctuation_gets_the_credit():
    plain = [row(0.5, embedder="table layer=1", composition=name) for name in ("sum", "max")]
    dropped = {"embedder": "table punctuation=drop layer=1", "composition": "sum"}
    whitened, same = row(0.7, transform="whiten", **dropped), {"sum → max": 0}
    assert gains(*plain, whitened) == pytest.approx({"none → whiten · punctuation=drop": 0.2} | same)
    assert gains(*plain, whitened, row(0.49, **dropped)) == pytest.approx(
        {"none → whiten": 0.21, "table layer=1 → table punctuation=drop layer=1": -0.01} | same
    )


@pytest.mark.usefixtures("toy", "no_report")
def test_a_change_that_helps_in_twelve_settings_and_ruins_one_is_said_to_do_so(cli):
    """The gold score is the angle between two words. The distance follows it best, unless lengths are noise."""
    random, words = np.random.default_rng(0), [a + b for a in "bcdfghjklm" for b in "aeiou"]
    angles, pairs = random.uniform(0, 1.5, 50), [random.choice(50, 2, replace=False) for _ in range(300)]
    toys.write_pairs("words.tsv", [(words[a], words[b], -abs(angles[a] - angles[b])) for a, b in pairs])
    for number in range(13):
        lengths = random.lognormal(0, 2 if number == 12 else 0.003, 50)
        turns = angles + random.normal(0, 0.01, 50)
        vectors = lengths[:, None] * np.c_[np.cos(turns), np.sin(turns)]
        toys.write_vectors(f"t{number}.txt", dict(zip(words, vectors, strict=True)))
    tables = [f"--embedder=t{number}.txt" for number in range(13)]
    printed = cli("score", "words.tsv", *tables, "--similarity=cosine", "--similarity=euclidean", "--out=results")
    values = table("scores").filter("is_main").pivot("similarity", index="embedder", values="value")
    single, printed = (values["euclidean"] - values["cosine"]).to_numpy(), " ".join(printed.split())
    assert single.mean() < 0 < np.median(single)
    assert f"cosine → euclidean helps in 12 of 13 settings, but costs {-single.min():.3f} in t12.txt" in printed
    assert re.search(rf"\+{np.median(single):.4f} \[0.0[1-9]\d, 0.0\d+\] 12/13 {single.min():.3f}", printed)


def test_rounding_sets_no_interval_against_its_p():
    assert (as_interval(0.0003, 0.02), as_interval(-0.02, -4e-5)) == ("[0.0003, 0.0200]", "[-0.02000, -0.00004]")
    assert (as_interval(-0.0003, 0.02), as_p(0.04996), as_p(0.05004)) == ("[0.000, 0.020]", "0.0499", "0.0500")

import math
from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.corpus.folder import COUNTS
from icds_core.preferences import selection, slots, spaces
from icds_core.preferences.composing import Composer
from icds_core.preferences.spaces import association
from icds_core.syntax.phrases import READOUTS, Phrase
from tests.support import toys
from tests.support.commands import table
from tests.support.corpora import build, counts_table, write_clauses
from tests.support.preferences import Plain, by_context, open_model, plus

pytestmark = pytest.mark.usefixtures("no_report")

SVO = ("subject", "verb", "object")


@pytest.fixture
def on_paper():
    """The toy corpus with raw counts as weights, and every filler summed."""
    build(write_clauses(), language="en")
    preferences = open_model("corpus", association="count")

    def read(text, readout, direction="l2r", roles=SVO):
        composed = Composer(preferences, [Phrase(tuple(text.split()), roles)]).read(readout, direction)
        vector = {word: value for (word, _, _), value in by_context(preferences, composed.vectors).items()}
        return vector, bool(composed.backed_off[0])

    return read


def test_coach_run_team_as_worked_out_on_paper(on_paper):
    # run = manager 1, athlete 3, team 1, race 3
    # coach°(nsubj) = train + lead = coach 3, manager 1, team 3, club 1
    # team°(obj) = train + run + lead = coach 3, manager 2, athlete 3, team 4, club 1, race 3
    assert on_paper("coach run team", "head") == ({"manager": 2, "team": 12}, False)
    assert on_paper("coach run team", "head", "r2l") == on_paper("coach run team", "head")
    # coach = train 2, lead 1; run°(nsubj) = manager + athlete = run 4, lead 1
    assert on_paper("coach run team", "subject") == ({"lead": 1}, False)
    # team = train 2, run 1, lead 1. Of run's objects, team and race, only team is an object of coach's verbs.
    assert on_paper("coach run team", "dependent") == ({"train": 4, "run": 1, "lead": 1}, False)
    # Taken first, the object meets all of run°(obj) = team + race = train 2, run 4, lead 1.
    assert on_paper("coach run team", "object", "r2l") == ({"train": 4, "run": 4, "lead": 1}, False)
    head, dependent = 2 * math.sqrt(148), 2 * math.sqrt(18)
    assert on_paper("coach run team", "text")[0] == pytest.approx(
        {"manager": 2 / head, "team": 12 / head, "train": 4 / dependent, "run": 1 / dependent, "lead": 1 / dependent}
    )


def test_a_two_word_phrase_has_the_first_step_only(on_paper):
    assert on_paper("coach run", "head", roles=SVO[:2]) == ({"manager": 1, "team": 3}, False)
    assert on_paper("run team", "dependent", roles=SVO[1:]) == ({"train": 4, "run": 4, "lead": 1}, False)


def test_an_adjective_adds_what_it_expects_to_its_noun_alone():
    counts = [("drink", "VERB", "nsubj", noun, "NOUN", 1) for noun in ("cat", "owl")]
    counts += [(noun, "NOUN", "amod", adjective, "ADJ", 2) for noun, adjective in (("cat", "old"), ("owl", "wise"))]
    pl.DataFrame(counts, COUNTS, orient="row").write_parquet("counts.parquet")
    preferences = open_model("counts.parquet", association="count")

    def read(text, readout):
        roles = ("subject_adjective", "subject", "verb")[-len(text.split()) :]
        vectors = Composer(preferences, [Phrase(tuple(text.split()), roles)]).read(readout, "l2r").vectors
        return {word: value for (word, _, _), value in by_context(preferences, vectors).items()}

    # cat = drink 1, old 2; drink°(nsubj) = cat + owl = drink 2, old 2, wise 2; wise°(amod) = owl = drink 1, wise 2
    assert read("cat drink", "subject") == {"drink": 2, "old": 4}
    assert read("wise cat drink", "subject") == read("wise cat drink", "dependent") == {"drink": 2}
    assert read("wise cat drink", "head") == read("cat drink", "head")


def test_an_unseen_slot_backs_off_and_says_so(on_paper):
    assert on_paper("unicorn run", "head", roles=SVO[:2]) == ({"manager": 1, "athlete": 3, "team": 1, "race": 3}, True)
    assert on_paper("Unicorn RUN team", "dependent") == ({"train": 4, "run": 4, "lead": 1}, True)


def test_a_phrase_whose_relation_the_corpus_lacks_is_refused(on_paper):
    with pytest.raises(IcdsError, match="no `amod` dependency at all"):
        on_paper("young team", "head", roles=("adjective", "noun"))


def test_log_likelihood_is_scipys_g_test_and_is_kept_only_above_chance():
    for seen, word, context, total in [(30, 100, 200, 10_000), (5, 5, 5, 40), (3, 7, 4 * 10**9, 90 * 10**9)]:
        cells = [[seen, word - seen], [context - seen, total - word - context + seen]]
        expected = stats.chi2_contingency(np.array(cells, float), correction=False, lambda_="log-likelihood").statistic
        assert association("log_likelihood", [seen], [word], [context], total) == pytest.approx(expected, rel=1e-5)
    assert association("ppmi", [8], [100], [200], 10_000) == pytest.approx(2)
    for measure in ("log_likelihood", "ppmi"):
        assert association(measure, [1, 2], [100, 100], [200, 200], 10_000).tolist() == [0, 0]


def test_totals_beyond_32_bits():
    counts_table().write_parquet("small.parquet")
    counts_table().with_columns(pl.col("count") * 10**10).write_parquet("large.parquet")
    small, large = (open_model(name, association="ppmi") for name in ("small.parquet", "large.parquet"))
    assert large.slots.total == 32 * 10**10
    vectors = [by_context(each, each.space.vectors([("run", "VERB")])) for each in (small, large)]
    assert vectors[1] == pytest.approx(vectors[0])
    assert len(vectors[0]) == 3  # `team` is an object of `run` just as often as chance would have it


@pytest.mark.parametrize(
    "options",
    [
        {"name": "explicit-2021", "contexts": 6},
        {"name": "explicit", "contexts": 9, "dimensions": 30, "fillers": 3},
        {"name": "explicit-2021", "association": "ppmi", "filler_weights": "ppmi", "unit_fillers": True, "fillers": 4},
        {
            "name": "explicit-2021",
            "association": "count",
            "filler_weights": "count",
            "min_triple": 200,
            "min_word": 2500,
        },
        {"name": "explicit-2021", "in_context": "weighted", "filler_weights": "log_likelihood", "fillers": 2},
        {"name": "dense-2021", "vectors": "vectors.txt"},
        {"name": "dense", "vectors": "vectors.txt", "preference_length": 0.5, "fillers": 3},
    ],
    ids=str,
)
def test_every_cell_equals_the_method_written_plainly(options, monkeypatch):
    for module, name in ((slots, "ENTRIES_PER_PART"), (spaces, "VALUES_AT_A_TIME"), (selection, "VALUES_AT_A_TIME")):
        monkeypatch.setattr(module, name, 90)
    monkeypatch.setattr("icds_core.evaluation.measuring.PHRASE_PAIRS_AT_A_TIME", 8)
    random = np.random.RandomState(0)
    nouns, verbs = [f"n{letter}" for letter in "abcdefghijklmn"], [f"v{letter}" for letter in "abcdefgh"]

    def clause(nouns, verbs):
        return [str(random.choice(words)) for words in (nouns, verbs, nouns)]

    counts = counts_table({" ".join(clause(nouns, verbs)): int(random.randint(1, 900)) for _ in range(70)})
    counts.write_parquet("counts.parquet")
    vectors = {word: random.normal(size=5).round(3) for word in [*nouns[1:], *verbs, "unseen"]}
    toys.write_vectors("vectors.txt", vectors)
    pairs = [(clause([*nouns, "unseen"], verbs), clause(nouns, [*verbs, "unknown"])) for _ in range(14)]
    header = [*SVO, *(f"{role}2" for role in SVO), "score"]
    toys.write_pairs("phrases.tsv", [(*a, *b, place % 5) for place, (a, b) in enumerate(pairs)], header)
    axes = {"readout": list(READOUTS), "direction": ["l2r", "r2l", "both"], "composition": ["incremental", "sum"]}
    scores = icds_core.score(
        "phrases.tsv", embedder=options, corpus="counts.parquet", similarity="dot", out="results", **axes
    )
    plain = Plain(counts, open_model("counts.parquet", **options).options, vectors if "vectors" in options else None)

    def check(vector_of, **cell):
        (config,) = set(scores.filter(pl.col(name).eq_missing(value) for name, value in cell.items())["config_id"])
        expected = [sum(value * vector_of(b).get(key, 0) for key, value in vector_of(a).items()) for a, b in pairs]
        assert any(expected)
        assert predictions.filter(config_id=config)["prediction"].to_list() == pytest.approx(
            expected, rel=1e-4, abs=1e-6
        )

    predictions = table("predictions")
    for readout, direction in product(READOUTS, axes["direction"]):
        read = cache(lambda phrase, cell=(readout, direction): plain.read(phrase, *cell))
        check(
            lambda phrase, read=read: read(tuple(phrase)),
            composition="incremental",
            readout=readout,
            direction=direction,
        )
    check(lambda phrase: plus(*map(plain.vector, phrase)), composition="sum")
    check(lambda phrase: plain.vector(phrase[1]), composition=None, readout="head")

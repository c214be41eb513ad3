import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from icds_core.corpus import counting
from icds_core.corpus.folder import COUNTS
from icds_core.corpus.names import SAMPLE, default_corpus
from icds_core.syntax.parsers.spacy import SpacyParser
from tests.support import spanish, toys
from tests.support.commands import CHECKOUT
from tests.support.corpora import (
    CLAUSES,
    Watcher,
    build,
    clauses,
    conllu,
    counts_table,
    dump,
    page,
    triples,
    write_clauses,
)

pytestmark = pytest.mark.usefixtures("no_report")

ANIMALS = ["owl", "fox", "cat", "dog"]
PHRASES = [
    ("coach", "run", "team", "lead", 6),
    ("athlete", "run", "race", "lead", 2),
    ("coach", "train", "club", "run", 3),
]


def write_dump(animals, name="dump.xml"):
    pages = (
        page(animal, f"The old {animal} chased the mouse. The mouse was eaten by the {animal}.") for animal in animals
    )
    Path(name).write_text(dump(*pages))
    return name


def write_phrases():
    toys.write_pairs("phrases.tsv", PHRASES, ("subject", "verb", "object", "landmark", "score"))
    return "phrases.tsv"


def test_only_what_changed_is_parsed_and_a_stopped_job_resumes(spacy_model, monkeypatch):
    monkeypatch.setattr(counting, "WORDS_PER_PARSE", 1)
    loaded, calls = SpacyParser(spacy_model), []

    def parse(_, texts):
        calls.append(texts)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return parse.real(loaded, texts)

    parse.real = SpacyParser.parse
    monkeypatch.setattr(SpacyParser, "_load", lambda self: None)
    monkeypatch.setattr(SpacyParser, "parse", parse)
    with pytest.raises(KeyboardInterrupt):
        build(write_dump(ANIMALS), parser="spacy")
    assert not Path("corpus").exists()
    assert build("dump.xml", parser="spacy").newly_parsed == 2
    whole, content = triples(), Path("corpus/counts.parquet").read_bytes()
    assert (whole["chase", "obj", "mouse"], whole["eat", "obj", "mouse"], whole["eat", "nsubj", "owl"]) == (4, 4, 1)

    build("dump.xml", parser="spacy", executor=(again := Watcher()))
    assert (again.done, Path("corpus/counts.parquet").read_bytes()) == ({}, content)

    build("dump.xml", parser="spacy", rules={"relations": ["obj"]}, executor=(recount := Watcher()))
    assert set(recount.done) == {"Counting", "Adding", "Merging", "Finding", "Gathering", "Summing", "Packing"}
    assert triples() == {triple: count for triple, count in whole.items() if triple[1] == "obj"}

    newer = build(write_dump(["wolf", "owl", "owl", "dog"], "newer.xml"), parser="spacy")
    assert (newer.newly_parsed, newer.record["repeated_articles"]) == (1, 1)
    assert [triples().get(("eat", "nsubj", animal)) for animal in ("wolf", "owl", "fox")] == [1, 2, None]


def test_stanza_counts_spanish_as_its_treebank_does(stanza_models):
    Path("textos.txt").write_text("\n".join(spanish.TEXTS))
    Path("arboles.conllu").write_text(spanish.conllu())
    build("textos.txt", out="parsed", language="es", parser={"name": "stanza", "model": str(stanza_models)})
    build("arboles.conllu", out="given", language="es")
    assert triples("parsed") == triples("given")
    assert triples("parsed")["salir", "obl:de", "río"] == 4


def test_a_dump_in_another_language_never_meets_an_english_parser():
    Path("dump.xml").write_text(dump(page("Gufo", "Il gufo caccia di notte."), language="it"))
    with pytest.raises(IcdsError, match="no spaCy model for the language it"):
        build("dump.xml", parser="spacy")
    with pytest.raises(IcdsError, match="several languages: en, it"):
        build("dump.xml", parser="spacy", language="en")


def test_a_word_budget_draws_a_repeatable_sample_within_any_larger_one():
    Path("parts").mkdir()
    for number, letter in enumerate("abcdefghijklmnopqrst"):
        write_clauses(f"parts/{number}.conllu", {f"{letter} run race": 10})

    def subjects(*sources, **settings):
        record = build(*sources, language="en", **settings).record
        return {word for _, relation, word in triples() if relation == "nsubj"}, record["words"]

    small, large = subjects("parts", words=100), subjects("parts", words="0.3k")
    assert (small[1], large[1]) == (120, 300)
    assert small[0] < large[0]
    assert subjects(*sorted(Path("parts").iterdir(), reverse=True), words=100) == small
    assert subjects("parts", words=100, seed=1)[0] != small[0]


def test_word2vec_is_trained_on_lemmas_once_and_serves_the_dense_space():
    write_clauses(clauses={clause: 5 * times for clause, times in CLAUSES.items()})
    build("toy.conllu", language="en", word2vec=True)
    assert Path("corpus/word2vec.bin").read_bytes().startswith(b"9 300\n")
    assert len(icds_core.compose("run", embedder="corpus/word2vec.bin")) == 300
    for retrain in (False, True):
        build("toy.conllu", language="en", word2vec=True, retrain=retrain, executor=(executor := Watcher()))
        assert ("Training" in executor.done) == retrain
    options = json.loads(toys.pooled(write_phrases(), embedder="dense", corpus="corpus")[0]["options"])
    assert (options["vectors"], options["corpus_words"]) == ("corpus/word2vec.bin", 120)

    build(write_clauses(), language="en")
    assert not Path("corpus/word2vec.bin").exists()
    with pytest.raises(IcdsError, match="corpus has no word2vec vectors"):
        icds_core.score("phrases.tsv", embedder="dense", corpus="corpus")


def test_a_folder_is_not_overwritten_or_trusted_blindly():
    Path("mine").mkdir()
    counts_table().write_parquet("mine/counts.parquet")
    with pytest.raises(IcdsError, match="was not made by `icds corpus build`"):
        build(write_clauses(), out="mine")
    Path("texts").mkdir()
    Path("texts/corpus.json").write_text('{"text": "Owls hunt."}')
    with pytest.raises(IcdsError, match=r"corpus\.json was not made by"):
        build("texts/corpus.json", out="texts")
    with pytest.raises(IcdsError, match="lies inside the corpus"):
        build(".", out="corpus")
    build("toy.conllu")
    shutil.copy("mine/counts.parquet", "corpus")
    with pytest.raises(IcdsError, match=r"is not the file that corpus\.json describes"):
        icds_core.score(write_phrases(), embedder="explicit", corpus="corpus")


def test_a_folder_of_format_1_opens_and_a_later_format_is_refused():
    counts_table().write_parquet("plain.parquet")
    stored, plain = (
        toys.pooled(write_phrases(), embedder="explicit-2021", corpus=corpus)[0]
        for corpus in (CHECKOUT / "tests/data/corpus-format-1", "plain.parquet")
    )
    assert stored["value"] == plain["value"] is not None
    assert json.loads(stored["options"])["corpus_words"] == 24
    pl.read_parquet("plain.parquet").write_parquet("later.parquet", metadata={"icds_format_version": "3"})
    with pytest.raises(IcdsError, match="has format version 3; this release reads up to 2"):
        icds_core.score("phrases.tsv", embedder="explicit", corpus="later.parquet")


def test_a_corpus_with_no_table_of_forms_names_the_words_that_it_lacks(caplog):
    counts_table().with_columns(pl.col("count") * 5).write_parquet("plain.parquet")
    toys.pooled(write_phrases(), embedder="explicit-2021", corpus="plain.parquet")
    assert "must be lemmas" not in caplog.text
    Path("phrases.tsv").write_text(Path("phrases.tsv").read_text().replace("team", "teams"))
    toys.pooled("phrases.tsv", embedder="explicit-2021", corpus="plain.parquet")
    assert "has no table of forms. It seldom or never has 'teams'" in caplog.text


def test_the_counts_can_be_used_while_word2vec_trains():
    class Impatient(Watcher):
        def map(self, job, inputs, sizes=None):
            if job.name.startswith("Training"):
                assert job.fills_a_node
                self.scores = toys.pooled(write_phrases(), embedder="explicit", corpus="corpus")
            return super().map(job, inputs, sizes)

    write_clauses(clauses={clause: 5 * times for clause, times in CLAUSES.items()})
    build("toy.conllu", language="en", word2vec=True, executor=(executor := Impatient()))
    after = toys.pooled("phrases.tsv", embedder=["explicit", "dense"], corpus="corpus")
    assert (after[0]["config_id"], len(after)) == (executor.scores[0]["config_id"], 2)


def test_a_dense_space_of_a_tiny_corpus_is_pointed_out_when_trained_and_when_used(caplog, cli):
    Path("toy.conllu").write_text(clauses(4_000, seed=0))
    build("toy.conllu", language="en", word2vec=True)
    assert "The dense space: its words nearly all point the same way" in caplog.text
    caplog.clear()
    cli("corpus", "expects", "hunt", "obj", "--corpus", "corpus", "--embedder", "dense")
    assert "word2vec.bin: its words nearly all point the same way" in caplog.text


def test_a_turkish_corpus_is_lower_cased_as_turkish(cli):
    build(write_clauses(clauses={"IRMAK akar İZMİR": 1}), language="tr")
    assert triples() == {("akar", "nsubj", "ırmak"): 1, ("akar", "obj", "izmir"): 1}
    assert "ırmak/NOUN" in cli("corpus", "expects", "IRMAK", "nsubj", "--corpus", "corpus")


def with_prepositions(forms):
    return conllu(*(f"sale/salir/VERB/0/root {form}/{form}/ADP/3/case río/río/NOUN/1/obl" for form in forms.split()))


@pytest.mark.parametrize(
    ("language", "forms", "expected"),
    [
        ("es", "de del Del a al", {"de": 3, "a": 2}),
        ("pt-br", "de do da daquela em no na numa nesta à pelo", {"de": 4, "em": 5, "a": 1, "por": 1}),
        ("gl", "do dunha no coa ó", {"de": 2, "en": 1, "con": 1, "a": 1}),
        ("ca", "dels als pel", {"de": 1, "a": 1, "per": 1}),
        ("fr", "du des d' au aux", {"de": 3, "à": 2}),
        ("it", "da dal del dell' nella ad", {"da": 2, "di": 2, "in": 1, "a": 1}),
        ("de", "im ins zur übers um", {"in": 2, "zu": 1, "über": 1, "um": 1}),
        ("pl", "do na", {"do": 1, "na": 1}),
    ],
)
def test_a_preposition_is_one_relation_with_or_without_its_article(language, forms, expected):
    Path("trees.conllu").write_text(with_prepositions(forms), "utf-8")
    build("trees.conllu", language=language)
    assert triples() == {("salir", f"obl:{plain}", "río"): count for plain, count in expected.items()}


def test_earlier_counts_and_a_sentence_meet_in_the_plain_preposition():
    rows = [("salir", "obl:del", "río", 2), ("salir", "obl:de", "río", 1), ("salir", "obl:en", "tren", 9)]
    counts = pl.DataFrame([(v, "VERB", r, n, "NOUN", count) for v, r, n, count in rows], COUNTS, orient="row")
    Path("trees.conllu").write_text(with_prepositions("de del"), "utf-8")

    def encoded(name, table):
        table.write_parquet(name, metadata={"icds_language": "es"})
        embedder = {"name": "explicit-2021", "corpus": name, "context": "both"}
        encoder = icds_core.Encoder(embedder=embedder, parser="trees.conllu", composition="sum", language="es")
        return encoder.similarity("sale de río", "sale del río"), encoder.encode(["sale del río"]).shape

    plain = counts.with_columns(pl.col("relation").replace("obl:del", "obl:de"))
    (similarity, shape), (_, plain_shape) = encoded("old.parquet", counts), encoded("new.parquet", plain)
    assert (similarity, shape) == (pytest.approx(1), plain_shape)


def test_a_corpus_with_no_language_must_read_as_english(caplog):
    assert build(write_clauses()).record["language"] == "en"
    assert not caplog.text
    Path("textos.txt").write_text("\n".join(spanish.TEXTS), "utf-8")
    Path("arboles.conllu").write_text(spanish.conllu(), "utf-8")
    for name in ("textos.txt", "arboles.conllu"):
        with pytest.raises(IcdsError, match=f"{name} does not read as English.*--language"):
            build("toy.conllu", name, out="other")


def test_the_english_sample_is_no_default_for_another_language(mirror):
    assert default_corpus("en-gb", Finder(may_download=False)).name == SAMPLE
    assert default_corpus("es", Finder(may_download=False)).name == "wikipedia-es-40m"
    assert default_corpus("es", Finder(is_stored=True)).name == SAMPLE  # as earlier scores and saved systems have it

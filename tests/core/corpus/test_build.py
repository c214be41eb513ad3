import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.corpus import counting
from icds_core.syntax.parsers.spacy import SpacyParser
from tests.support import spanish, toys
from tests.support.commands import CHECKOUT
from tests.support.corpora import CLAUSES, Watcher, build, clauses, counts_table, dump, page, triples, write_clauses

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
    assert set(recount.done) == {"Counting", "Adding", "Merging"}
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
    pl.read_parquet("plain.parquet").write_parquet("later.parquet", metadata={"icds_format_version": "2"})
    with pytest.raises(IcdsError, match="has format version 2; this release reads 1"):
        icds_core.score("phrases.tsv", embedder="explicit", corpus="later.parquet")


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

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers import stanza
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.parsers.registry import find_parser
from icds_core.syntax.parsers.spacy import SpacyParser
from icds_core.syntax.tokens import tree_of
from tests.support import reference, spanish, toys
from tests.support.commands import icds
from tests.support.server import serve
from tests.support.trees import nested


def opened(language, **spec):
    finder = Finder()
    return find_parser(ParserSpec(**spec), language, finder).open()


@pytest.fixture(params=["rules-1", "spacy", "stanza", "file"])
def parser_and_texts(request):
    Path("es.conllu").write_text(spanish.conllu(), "utf-8")
    first, second, third = spanish.TEXTS[0], spanish.TEXTS[5], spanish.TEXTS[2]
    texts = [f"{first} {second}", "", third, " "]
    if request.param == "spacy":
        return SpacyParser(request.getfixturevalue("spacy_model")), [" It  rained.\n We left.", "", "Owls hunt.", " "]
    if request.param == "stanza":
        return opened("es", name="stanza", model=str(request.getfixturevalue("stanza_models"))), texts
    return opened("es", name="es.conllu" if request.param == "file" else request.param), texts


def test_every_parser_gives_one_result_per_text_with_true_offsets(parser_and_texts):
    parser, texts = parser_and_texts
    results = parser.parse(texts)
    assert [len(sentences) for sentences in results] == [2, 0, 1, 0]
    for text, sentences in zip(texts, results, strict=True):
        tree = tree_of(sentences, "sequence")
        assert [text[start:end] for start, end in tree.spans] == tree.words
        assert "".join(tree.words) == "".join(text.split())


def test_spacy_gives_dependency_trees(spacy_model):
    (sentences,) = opened("en", name="spacy").parse(["The old cat chased a mouse"])
    assert nested(sentences, "dependency_l2r") == ["chased", ["cat", "The", "old"], ["mouse", "a"]]
    assert sentences[0].lemmas[3] == "chase"


def test_stanza_gives_lemmas_both_trees_and_spans_for_contracted_words(stanza_models):
    (sentences,) = opened("es", name="stanza", model=str(stanza_models)).parse(["El gato sale del río."])
    assert nested(sentences, "dependency_l2r") == ["sale", ["gato", "El"], ["río", "de", "el"], "."]
    assert nested(sentences, "constituency") == [["El", "gato"], ["sale", ["de", ["el", "río"]]], "."]
    assert sentences[0].lemmas[2] == "salir"
    assert all(13 <= start < end <= 16 for start, end in sentences[0].spans[3:5])


@pytest.mark.parametrize(("structure", "file"), [("dependency", "es.conllu"), ("constituency", "es.mrg")])
def test_spanish_end_to_end_is_the_same_from_stanza_and_from_a_file(stanza_models, structure, file):
    spanish.write_files()
    Path("es.conllu").write_text(spanish.conllu(), "utf-8")
    Path("es.mrg").write_text(spanish.BRACKETS, "utf-8")
    if structure == "constituency":  # brackets cannot say that "de el" is written "del"
        toys.write_pairs("pares.tsv", spanish.PAIRS[:3])
    settings = {"embedder": "vectores.txt", "language": "es", "structure": structure}
    ours, theirs = toys.pooled("pares.tsv", parser=[{"name": "stanza", "model": stanza_models}, file], **settings)
    assert (ours["parser"], theirs["parser"], ours["language"]) == ("stanza", file, "es")
    assert ours["value"] == theirs["value"] is not None
    tree = {
        "dependency": ["come", ["gato", "el"], ["pez", "un"]],
        "constituency": [["el", "gato"], ["come", ["un", "pez"]]],
    }[structure]
    vector = icds_core.compose(spanish.TEXTS[4], parser=file, **settings)
    assert vector == pytest.approx(reference.fold([tree, "."], spanish.VECTORS, "inf"), abs=1e-5)


def test_stanza_is_the_default_and_its_published_models_are_downloaded_once(stanza_models):
    """The tiny models stand on a server laid out as Stanza's own. Like most languages, they lack constituency."""
    files = {name: (stanza_models / f"{name}.pt").read_bytes() for name in (*stanza.PROCESSORS[:-1], "pretrain")}
    index = {name: {"toy": {"md5": hashlib.md5(content).hexdigest()}} for name, content in files.items()}
    for name in ("pos", "depparse"):
        index[name]["toy"]["dependencies"] = [{"model": "pretrain", "package": "toy"}]
    index |= {"lang_name": "Spanish", "packages": {"default": dict.fromkeys(stanza.PROCESSORS[:-1], "toy")}}

    def answer(_, path):
        return 200, json.dumps({"es": index}).encode() if path.endswith(".json") else files[path.split("/")[1]]

    spanish.write_files()
    command = ["score", "pares.tsv", "--embedder", "vectores.txt", "--language", "es", "--format", "json"]
    with serve(answer) as (address, requests):
        env = {"STANZA_RESOURCES_URL": address, "STANZA_MODEL_URL": address + "/{filename}"}
        row = json.loads(icds(*command, "--structure", "dependency", env=env).stdout)[0]
        assert (row["parser"], len(requests)) == ("stanza", 1 + len(files))
        refused = icds(*command, "--structure", "constituency", env=env, fails=True)
        assert "stanza gives no constituency trees" in refused.stderr
        assert len(requests) == 1 + len(files)
    assert np.isfinite(row["value"])


def test_each_distinct_text_is_parsed_once_across_datasets_and_runs(toy, spacy_model, monkeypatch):
    seen, parse = [], SpacyParser.parse
    monkeypatch.setattr(SpacyParser, "parse", lambda self, texts: seen.extend(texts) or parse(self, texts))
    toys.write_pairs("more.tsv", [*toys.PAIRS, ("The cat is old.", "Owls hunt.", 1)])
    settings = {"embedder": "vectors.txt", "parser": "spacy", "structure": ["sequence", "dependency"]}
    icds_core.score("pairs.tsv", **settings)
    icds_core.score(["pairs.tsv", "more.tsv"], direction=["l2r", "r2l"], **settings)
    assert sorted(seen) == sorted({text for pair in toys.PAIRS for text in pair[:2]} | {"Owls hunt."})


def test_a_structure_that_the_parser_cannot_give_is_refused_when_planning(toy, spacy_model, monkeypatch):
    monkeypatch.delattr(SpacyParser, "parse")
    with pytest.raises(IcdsError, match="spacy gives no constituency trees"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", parser="spacy", structure=["dependency", "constituency"])


def test_english_tools_are_not_applied_to_another_language(spacy_model):
    spanish.write_files()
    in_spanish = {"embedder": "vectores.txt", "language": "es"}
    with pytest.raises(IcdsError, match="for the language en, but the texts are in es"):
        icds_core.score("pares.tsv", parser={"name": "spacy", "model": "spacy-en"}, **in_spanish)
    with pytest.raises(IcdsError, match="no spaCy model for the language gl"):
        icds_core.score("pares.tsv", parser="spacy", **in_spanish | {"language": "gl"})
    with pytest.raises(IcdsError, match="'wordfreq-en' is for the language en, not es"):
        icds_core.score("pares.tsv", embedder={"name": "vectores.txt", "stopwords": "wordfreq-en"}, language="es")
    with pytest.raises(IcdsError, match="is in en, but `language` is es"):
        icds_core.score("simlex999", **in_spanish)
    with pytest.raises(IcdsError, match="language without spaces"):
        icds_core.score("pares.tsv", embedder="vectores.txt", language="ja")


def test_the_language_selects_the_stop_list_and_an_unset_one_is_shown(caplog):
    spanish.write_files()
    embedder = {"name": "vectores.txt", "stopwords": True}
    vector = icds_core.compose("El gato come un pez", embedder=embedder, composition="sum", language="es")
    assert vector == pytest.approx(sum(spanish.VECTORS[word] for word in ("gato", "come", "pez")), abs=1e-5)
    icds_core.score("pares.tsv", embedder=embedder)
    assert "taken to be English" in caplog.text


def test_spacy_models_in_two_folders_have_two_names(toy, spacy_model):
    for name in ("one", "two"):
        shutil.copytree(spacy_model, name)
        Path(name, "note.txt").write_text(name)
    rows = toys.pooled(
        "pairs.tsv", embedder="vectors.txt", parser=[{"name": "spacy", "model": name} for name in ("one", "two")]
    )
    assert [json.loads(row["options"])["parser_model"] for row in rows] == ["one", "two"]

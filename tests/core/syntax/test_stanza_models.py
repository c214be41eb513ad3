"""The tiny models stand on a server laid out as Stanza's own."""

import hashlib
import json
import shutil
from contextlib import contextmanager
from functools import partial

import pytest
from stanza.resources import common

from icds_core.base.errors import UnavailableError
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.parsers.registry import find_parser
from tests.support.server import serve
from tests.support.tiny_stanza import add_character_models


def found(language):
    finder = Finder()
    return find_parser(ParserSpec(name="stanza"), language, finder)


@pytest.fixture
def published(stanza_models, monkeypatch):
    files = {
        name: (stanza_models / f"{name}.pt").read_bytes() for name in ("tokenize", "mwt", "pos", "depparse", "pretrain")
    }
    entry = {name: {"toy": {"md5": hashlib.md5(content).hexdigest()}} for name, content in files.items()}
    for name in ("pos", "depparse"):
        entry[name]["toy"]["dependencies"] = [{"model": "pretrain", "package": "toy"}]
    entry["packages"] = {"default": dict.fromkeys(list(files)[:-1], "toy") | {"lemma": "identity"}}

    @contextmanager
    def serving(*languages, status=200):
        def answer(_, path):
            index = dict.fromkeys(languages, entry) | {
                "bn": {"pretrain": {}, "lang_name": "Bengali"},
                "url": f"{address}/{{filename}}",
            }
            return status, json.dumps(index).encode() if path.endswith(".json") else files[path.split("/")[1]]

        with serve(answer) as (address, _), monkeypatch.context() as patch:
            patch.setenv("no_proxy", "127.0.0.1")
            patch.setattr(
                common, "download_resources_json", partial(common.download_resources_json, resources_url=address)
            )
            yield

    return serving


@pytest.mark.parametrize("language", ["es", "es-mx"])
def test_a_language_whose_lemmatiser_is_identity_with_or_without_a_region(published, language):
    with published("es"):
        ((sentence,),) = found(language).open().parse(["El gato come un pez."])
    assert (sentence.lemmas[:3], sentence.heads[:3]) == (["El", "gato", "come"], [1, 2, -1])


def test_a_language_without_a_parser_is_refused_by_name(published):
    with (
        published("es"),
        pytest.raises(UnavailableError, match="Stanza has no tokeniser or parser for the language bn"),
    ):
        found("bn")


def test_the_index_is_refreshed_for_a_new_language_and_an_earlier_one_keeps_its_models(published):
    with published("es"):
        before = found("es")
    with published("gl"):
        assert "dependency" in found("gl").structures
        assert found("es") == before
        assert found("es").open().parse(["El gato come un pez."])[0][0].heads[:3] == [1, 2, -1]


def test_a_failed_download_names_its_cause_and_a_filled_folder_needs_none(published, monkeypatch, tmp_path):
    with published("es", status=403), pytest.raises(UnavailableError, match="403 Client Error: Forbidden"):
        found("es")
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "filled"))
    with published("es"):
        before = found("es")
        common.download_resources_json(str(tmp_path / "filled"))
    monkeypatch.setenv("ICDS_HOME", str(tmp_path / "new"))
    with published("es", status=403):
        assert found("es") == before


def test_a_trained_lemmatiser_gets_its_character_models(stanza_models, tmp_path):
    add_character_models(models := shutil.copytree(stanza_models, tmp_path / "models"), tmp_path)
    parser = find_parser(ParserSpec(name="stanza", model=str(models)), "es", Finder()).open()
    assert parser.parse(["El gato come un pez."])[0][0].lemmas[:3] == ["el", "gato", "comer"]

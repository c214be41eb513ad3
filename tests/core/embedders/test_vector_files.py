import bz2
import gzip
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import toys

TABLE = {"cat": [1.5, -2, 0.25], "niño": [0, 3, 1], "7": [4, 5, 6]}
TEXT = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in TABLE.items()).encode()


def binary(table, after=b"", count=None):
    rows = [
        (word if isinstance(word, bytes) else word.encode()) + b" " + np.array(vector, "<f4").tobytes() + after
        for word, vector in table.items()
    ]
    return f"{count or len(table)} {len(next(iter(table.values())))}\n".encode() + b"".join(rows)


def vector(word, file="table", **options):
    return icds_core.compose([word], embedder={"name": file, **options}).tolist()


def keyed_vectors():
    vectors = KeyedVectors(3)
    vectors.add_vectors(list(TABLE), list(TABLE.values()))
    return vectors


def zipped(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("vectors.vec", TEXT)


def renamed_pickle(name):
    keyed_vectors().save("saved.kv")
    Path("saved.kv").rename(name)


WRITERS = {
    "glove": lambda name: Path(name).write_bytes(TEXT),
    "text": lambda name: Path(name).write_bytes(b"3 3\n" + TEXT),
    "windows": lambda name: Path(name).write_bytes(b"\xef\xbb\xbf3 3\r\n" + TEXT.replace(b"\n", b" \r\n") + b"\r\n"),
    "tabs": lambda name: Path(name).write_bytes(TEXT.replace(b" ", b"\t")),
    "binary": lambda name: Path(name).write_bytes(binary(TABLE)),
    "binary with newlines": lambda name: Path(name).write_bytes(binary(TABLE, b"\n")),
    "gzip": lambda name: Path(name).write_bytes(gzip.compress(binary(TABLE))),
    "bzip2": lambda name: Path(name).write_bytes(bz2.compress(TEXT)),
    "zip": zipped,
    "written by gensim": lambda name: keyed_vectors().save_word2vec_format(name, binary=True),
    "kv": renamed_pickle,
    "kv with its array beside it": lambda name: keyed_vectors().save(name, separately=["vectors"]),
}


@pytest.mark.parametrize("name", ["table.bin", "table.txt", "table.gz"])
@pytest.mark.parametrize("form", WRITERS)
def test_the_format_is_told_from_the_content(form, name):
    WRITERS[form](name)
    assert {word: vector(word, name) for word in TABLE} == TABLE


def test_fasttext_builds_a_word_that_it_does_not_list_from_its_pieces():
    model = FastText([toys.WORDS] * 5, vector_size=8, min_count=1, bucket=100, workers=1, seed=0)
    save_facebook_model(model, "model.vec")
    Path("packed").write_bytes(gzip.compress(Path("model.vec").read_bytes()))
    model.save("pickled")
    icds_core.Encoder(embedder="pickled").save("saved")
    shutil.copy("packed", "model.bin.gz")
    for file in ("model.vec", "packed", "model.bin.gz", "pickled"):
        assert icds_core.compare("CATS SLEEP", "cats sleep", embedder=file) == pytest.approx(1)
        for word, key in (("cat", "cat"), ("Cat", "cat"), ("cats", "cats"), ("Niños", "Niños")):
            assert vector(word, file) == pytest.approx(model.wv[key], abs=1e-6)
        assert not any(vector("cats", file, unknown="skip"))
        assert vector("Cats", file, unknown="subwords", lowercase=True) == pytest.approx(model.wv["cats"], abs=1e-6)
    assert icds_core.Encoder.load("saved").encode(["cats"])[0] == pytest.approx(model.wv["cats"], abs=1e-6)
    Path("table").write_bytes(TEXT)
    with pytest.raises(IcdsError, match="needs a fastText model"):
        vector("cat", unknown="subwords")


def test_a_spacy_models_vectors():
    import spacy

    pipeline = spacy.blank("en")
    for word, values in TABLE.items():
        pipeline.vocab.set_vector(word, np.array(values, np.float32))
    pipeline.to_disk("table")
    assert {word: vector(word) for word in TABLE} == TABLE


def test_floret_gives_every_word_the_vector_that_spacy_does(caplog):
    import spacy

    pipeline, data = spacy.blank("en"), np.random.RandomState(0).normal(size=(50, 4)).astype(np.float32)
    pipeline.vocab.vectors = spacy.vectors.Vectors(data=data, mode="floret", minn=2, maxn=3, hash_count=2, hash_seed=7)
    pipeline.to_disk("table")
    text = "Zebras eat crème_brûlée in Łódź"
    assert icds_core.compose(text, embedder="table", composition="mean") == pytest.approx(
        pipeline("z" + text[1:]).vector
    )
    assert caplog.text == ""


@pytest.mark.parametrize(("in_table", "in_text"), [("ni\u00f1o", "nin\u0303o"), ("nin\u0303o", "ni\u00f1o")])
def test_composed_and_decomposed_letters_match(in_table, in_text):
    toys.write_vectors("table", {in_table: [1, 2]})
    assert icds_core.compose(in_text, embedder="table").tolist() == [1, 2]


def test_words_with_spaces():
    Path("table").write_text("new 1 0\nnew\u00a0york 0 1\nst louis 1 1\nroute 66 2 2\n", "utf-8")
    assert [vector(word) for word in ("new", "new\u00a0york", "st louis", "route 66")] == [
        [1, 0],
        [0, 1],
        [1, 1],
        [2, 2],
    ]


def test_a_key_cut_inside_a_character_does_not_take_anothers_place(caplog):
    Path("table").write_bytes(binary({b"caf\xc3": [9, 9], b"caf": [1, 2]}))
    assert vector("caf") == [1, 2]
    assert "invalid UTF-8 in 1 word" in caplog.text


def test_the_first_of_a_repeated_word_wins_and_is_counted_on_every_use(caplog):
    Path("table").write_text("3 2\na 1 2\nb 3 4\na 5 6\n")
    assert vector("a") == icds_core.Encoder(embedder="table").encode("a").tolist() == [1, 2]
    assert caplog.text.count("a word stands again in 1 row") == 2


def test_two_unicode_forms_of_a_word_are_no_repeat(caplog):
    toys.write_vectors("table", {"ni\u00f1o": [1, 2], "nin\u0303o": [4, 1]})
    assert (vector("ni\u00f1o"), caplog.text) == ([1, 2], "")


def test_unit_length_vectors_get_a_warning(caplog):
    Path("table").write_text("a 1 0\nb 0.6 0.8\n")
    vector("a")
    assert "norms carry no information" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"5 3\n" + TEXT, "promises 5 vectors, but it holds 3"),
        (b"2 3\n" + TEXT, "promises 2 vectors, but it holds 3"),
        (binary(TABLE)[:-3], "promises 3 vectors, but it holds 2"),
        (TEXT + b"owl 1 nan 2\n", "the vector of 'owl' holds NaN"),
        (binary({"owl": [1, np.inf]}), "the vector of 'owl' holds NaN or infinity"),
        (TEXT + b"owl 1 2\n", "line 4: expected a word and 3 numbers"),
        (TEXT + b"owl 1.5 2 3 4\n", "line 4: expected a word and 3 numbers"),
        (gzip.compress(TEXT, mtime=0)[:-12], "is cut short"),
        (bz2.compress(TEXT)[:20] + bytes(40), "is damaged"),
        (b"PK\x03\x04" + TEXT, "is damaged or cut short"),
        (b"<html>Not found</html>", "not a file of word vectors"),
        (TEXT.replace(b"\n", b"\r"), "carriage returns alone"),
        (b"cat 1 2\ndog 5 1 0\nowl 2 1 0\n", "most rows are longer than the first"),
        (b"", "holds no vectors"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(content, message):
    Path("table").write_bytes(content)
    with pytest.raises(IcdsError, match=message):
        vector("cat")


def test_a_kv_file_depends_on_the_array_beside_it():
    keyed_vectors().save("table.kv", separately=["vectors"])
    assert vector("7", "table.kv") == [4, 5, 6]
    np.save("table.kv.vectors.npy", 2 * np.load("table.kv.vectors.npy"))
    assert vector("7", "table.kv") == [8, 10, 12]
    Path("table.kv.vectors.npy").unlink()
    with pytest.raises(IcdsError, match=r"needs the file table.kv.vectors.npy"):
        vector("7", "table.kv")


def test_a_pickle_that_the_user_did_not_name_is_not_loaded(monkeypatch):
    keyed_vectors().save("table.kv")
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [{"mirror": "table.kv"}]}
    Path("catalog.yaml").write_text(json.dumps({"entries": {"theirs": entry}}))
    monkeypatch.setenv("ICDS_CATALOG", "catalog.yaml")
    monkeypatch.setenv("ICDS_MIRROR", ".")
    with pytest.raises(IcdsError, match="is a pickle"):
        vector("cat", "theirs")


def test_a_table_is_converted_once(monkeypatch):
    Path("table").write_bytes(TEXT)
    vector("cat")
    monkeypatch.delattr("icds_core.vectors.table.open_vectors")
    Path("table").rename("moved")
    assert vector("cat", "moved") == TABLE["cat"]


def test_the_sample_table_reads_as_gensim_reads_it(mirror):
    file = mirror / "vectors_sample/vectors.bin"
    theirs = KeyedVectors.load_word2vec_format(str(file), binary=True)
    ours = icds_core.compose(theirs.index_to_key, embedder={"name": file, "compounds": "cut"}, composition="mean")
    assert ours == pytest.approx(theirs.vectors.mean(axis=0, dtype=float), abs=1e-6)

from pathlib import Path

import pytest

from icds_core.base.errors import IcdsError
from icds_core.syntax.parsers.tree_files import TreeFile, read_tree_file
from icds_core.syntax.spelling import locate, place_dependency_tree
from icds_core.syntax.tokeniser import Tokeniser
from icds_core.syntax.tokens import tree_of
from icds_core.syntax.trees import Tree, flatten
from tests.support.trees import nest, nested


def conllu(*rows):
    return "".join(f"{n}\t{form}\t_\t_\t_\t_\t{head}\t_\t_\t_\n" for n, form, head in rows)


def parsed(content, text, shape):
    Path("trees").write_text(content, "utf-8")
    return nested(TreeFile(Path("trees")).parse([text])[0], shape)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "It rained. We left.", [["It", "rained", "."], ["We", "left", "."]]),
        ("en", "Dr. J. Doe isn't in the U.S. now", ["Dr.", "J", ".", "Doe", "is", "n't", "in", "the", "U.S.", "now"]),
        ("en", "Ann’s ice-cold tea, $1,000.50", ["Ann", "'s", "ice", "-", "cold", "tea", ",", "$", "1,000.50"]),
        ("en", '"Go!" He went... on', [['"', "Go", "!", '"'], ["He", "went", "...", "on"]]),
        ("en-gb", "it's five o'clock", ["it", "'s", "five", "o'clock"]),
        ("es", "¿Dónde está? Aquí n't", [["¿", "Dónde", "está", "?"], ["Aquí", "n", "'", "t"]]),
        ("hi", "हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("en", "nin\u0303o\u00a0\u200b x", ["nin\u0303o", "x"]),
        ("en", " ", []),
    ],
)
def test_the_tokeniser_is_frozen(language, text, expected):
    (sentences,) = Tokeniser(language).parse([text])
    assert nested(sentences) == expected
    assert all(
        text[a:b].replace("’", "'") == word
        for each in sentences
        for word, (a, b) in zip(each.words, each.spans, strict=True)
    )


CAT = "The old cat chased a mouse"
CAT_CONLLU = conllu(*zip(range(1, 7), CAT.split(), [3, 3, 4, 0, 6, 4], strict=True))


def test_each_structure_has_its_documented_shape():
    assert parsed(CAT_CONLLU, CAT, "sequence") == CAT.split()
    assert parsed(CAT_CONLLU, CAT, "dependency_l2r") == ["chased", ["cat", "The", "old"], ["mouse", "a"]]
    assert parsed(CAT_CONLLU, CAT, "dependency_r2l") == [["The", "old", "cat"], ["a", "mouse"], "chased"]
    brackets = "( (S (NP (DT The) (JJ old) (NN cat))\n (VP (VBD chased) (NP (NP (DT a) (NN mouse)) (-NONE- *T*)))))"
    assert parsed(brackets, CAT, "constituency") == [["The", "old", "cat"], ["chased", ["a", "mouse"]]]


def test_conllu_ranges_empty_nodes_underscores_and_no_final_blank_line():
    rows = [("0.1", "va", "_"), ("1-2", "Del", "_"), (1, "De", 3), (2, "el", 3), (3, "río", 0), (4, "_", 3)]
    content = "\ufeff# text = Del río _\r\n" + conllu(*rows).rstrip().replace("\n", "\r\n")
    assert parsed(content, "Del río _", "dependency_l2r") == ["río", "De", "el", "_"]
    assert TreeFile(Path("trees")).parse(["Del río _"])[0][0].spans == [(0, 3), (0, 3), (4, 7), (8, 9)]


@pytest.mark.parametrize(
    ("heads", "cause"), [([0, 3, 2], "cycle"), ([0, 0, 2], "2 roots"), ([2, 3, 1], "cycle"), ([0, 9, 1], "head 9")]
)
def test_conllu_that_is_no_tree_is_refused_with_file_and_sentence(heads, cause):
    Path("bad.conllu").write_text(CAT_CONLLU + "\n" + conllu(*zip((1, 2, 3), "abc", heads, strict=True)))
    with pytest.raises(IcdsError, match=rf"bad.conllu, sentence 2 \(line 8\).*{cause}"):
        read_tree_file(Path("bad.conllu"))


@pytest.mark.parametrize(
    ("content", "cause"), [("(S (NP a)", "never closed"), ("(S a))", "outside any tree"), ("", "no trees")]
)
def test_broken_brackets_are_refused(content, cause):
    with pytest.raises(IcdsError, match=cause):
        parsed(content, "a", "constituency")


def test_one_result_per_text_in_order_whatever_the_order_of_the_file():
    Path("trees").write_text("(S (N Owls) (V hunt) (. .))\n(S (N We) (V left) (. .))\n(S (N It) (V rained) (. .))")
    results = TreeFile(Path("trees")).parse(["It rained. We left.", "", "Owls hunt.", "tea"])
    assert [nested(each) for each in results] == [
        [["It", "rained", "."], ["We", "left", "."]],
        [],
        ["Owls", "hunt", "."],
        ["tea"],
    ]
    with pytest.raises(IcdsError, match="no tree for 'Owls sleep"):
        TreeFile(Path("trees")).parse(["Owls sleep."])


def test_treebank_spellings_match_the_text():
    content = "(S (`` ``) (N Go) ('' '') (-LRB- -LRB-) (N now) (-RRB- -RRB-))"
    assert parsed(content, "“Go” (now)", "constituency") == ["``", "Go", "''", "(", "now", ")"]


def test_files_with_trees_5000_levels_deep():
    text = " ".join(["a"] * 5000)
    for content, shape in [
        (conllu(*((n, "a", n - 1) for n in range(1, 5001))), "dependency_l2r"),
        ("(S (X a) " * 5000 + ")" * 5000, "constituency"),
    ]:
        Path("trees").write_text(content)
        assert len(tree_of(TreeFile(Path("trees")).parse([text])[0], shape).words) == 5000


def test_repeated_words_of_a_released_dependency_tree_find_their_own_places():
    text = "the dog saw the dog run"
    in_order = [Tree(text.split(), locate(text.split(), text), [])]
    words, codes = flatten([["the", "dog"], [["the", "dog"], "run"], "saw"])
    tree, certain = place_dependency_tree(words, codes, in_order, head_first=False)
    assert certain
    assert nest([str(start) for start, _ in tree.spans], tree.codes) == [["0", "4"], [["12", "16"], "20"], "8"]


def test_every_sentence_of_a_real_treebank_is_found_by_its_text(mirror):
    file = mirror / "ud_ewt/en_ewt-ud-dev.conllu"
    texts = [line[9:] for line in file.read_text("utf-8").split("\n") if line.startswith("# text = ")]
    results = TreeFile(file).parse(texts)
    assert len(results) == 2001
    assert all(len(each) == 1 and (0, 0) not in each[0].spans for each in results)


def test_sentences_that_differ_only_in_spaces_keep_their_own_trees():
    content = "(S (X may) (X be) (X so))\n(S (X maybe) (X so))"
    assert [parsed(content, text, "sequence") for text in ("maybe so", "may be so")] == [
        ["maybe", "so"],
        ["may", "be", "so"],
    ]
    with pytest.raises(IcdsError, match="no tree"):
        parsed("(S (X maybe) (X so))", "may be so", "sequence")

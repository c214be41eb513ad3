from pathlib import Path

import pytest
import wordfreq

from icds_core import load_dataset
from icds_core.base.errors import IcdsError
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.builders import WordNet, pool_words
from tests.support import toys


@pytest.fixture(scope="module")
def wordnet(_outside):
    catalog = load_catalog()
    return WordNet(Fetcher().fetch(catalog.get("wordnet")).path)


def definitions(items):
    return {word: text for side in "ab" for word, text in items.select(f"word_{side}", f"text_{side}").rows()}


def test_the_first_definition_goes_by_index_order_and_loses_its_examples(wordnet):
    assert wordnet.definition("bank") == "sloping land (especially the slope beside a body of water)."
    assert wordnet.definition("Cows") == "domesticated bovine animals as a group regardless of sex or age."
    assert wordnet.definition("cow") == "female of domestic cattle."
    assert wordnet.definition("run", "verb").startswith("move fast by using one's feet")
    assert wordnet.definition("ice cream").startswith("frozen dessert")
    assert wordnet.definition("qwzx") is None


def test_def2def_from_men_agrees_with_the_released_definitions(mirror):
    items = load_dataset("def2def")
    built, released = definitions(items), definitions(load_dataset("def2def-2022"))
    assert (items.height, len(built), built.keys() - released.keys()) == (3000, 751, {"action", "fashion"})
    assert sum(built[word] == text for word, text in released.items()) == 718
    assert items["gold"].equals(load_dataset("men-lemmas")["gold"])


def test_def2def_from_a_users_pairs_can_honour_tags_and_counts_what_it_loses(wordnet, caplog):
    Path("words.txt").write_text("run-v walk-v 5\nrun-n cat-n 1\nred-j blue-j 3\nqwzx-n cat-n 2\n")
    plain, tagged = (load_dataset({"name": "def2def", "pairs": "words.txt", "use_pos": use}) for use in (False, True))
    assert plain["text_a"][:2].to_list() == [wordnet.definition("run", "noun")] * 2
    assert tagged["text_a"][:2].to_list() == [wordnet.definition("run", pos) for pos in ("verb", "noun")]
    assert plain["gold"].to_list() == [5, 1, 3]
    assert "1 of 4 pairs are left out, as WordNet lacks qwzx" in caplog.text


def test_the_pool_holds_only_known_lemmas_that_are_not_taken(wordnet):
    vocabulary = {
        "dogs",
        "dog",
        "cats",
        "cat",
        "Paris",
        "ice-cream",
        "qwzx",
        "geese",
        "about",
        "ran",
        "run",
        "happier",
        "happy",
    }
    assert pool_words(vocabulary, {"cat"}, {"about"}, wordnet) == ["dog", "happy", "run"]


def test_word2def_is_seeded_and_its_vocabulary_may_be_any_list(wordnet):
    toys.write_pairs("words.tsv", [("cat", "dog", 1), ("cat", "owl", 2), ("dog", "owl", 3)])
    pool = ["apple", "bridge", "candle", "desert", "engine", "forest", "garden", "hammer"]
    recipe = {"name": "word2def-small", "pairs": "words.tsv", "vocabulary": "list.txt", "pool_size": 6, "negatives": 4}
    Path("list.txt").write_text("\n".join([*pool, "cat", "cats"]))
    items = load_dataset(recipe)
    assert items.filter(gold=1).select("text_a", "text_b").rows() == [
        (wordnet.definition(word), word) for word in ("cat", "dog", "owl")
    ]
    negatives = items.filter(gold=0)
    assert negatives.n_unique(["group", "text_b"]) == negatives.height == 12
    assert set(negatives["text_b"]) < set(pool)
    Path("list.txt").write_text("\n".join(reversed(pool)))
    assert load_dataset(recipe).equals(items)
    assert not load_dataset(recipe | {"seed": 1}).equals(items)
    with pytest.raises(IcdsError, match="gives 8 pool words, fewer than"):
        load_dataset(recipe | {"pool_size": 9})


def test_word2def_from_men_has_100_negatives_for_each_word(mirror):
    items = load_dataset("word2def")
    assert (items.height, items["gold"].sum()) == (751 * 101, 751)
    assert not set(items.filter(gold=0)["text_b"]) & set(items["word_a"])


def test_the_words_that_are_defined_are_those_that_have_a_definition(wordnet):
    words = {word for word in wordfreq.top_n_list("en", 30_000) if word.isalpha()}
    assert wordnet.defined(words) == set(filter(wordnet.definition, words)) != words


def test_in_a_balanced_word2def_every_word_is_drawn_equally_often(wordnet):
    toys.write_pairs("words.tsv", [("cat", "dog", 1), ("owl", "tea", 2), ("car", "automobile", 3)])
    recipe = {"name": "word2def-small-balanced", "pairs": "words.tsv"}
    items = load_dataset(recipe | {"negatives": 2})
    assert items["text_b"].unique_counts().to_list() == [3] * 6 and items.n_unique(["group", "text_b"]) == 18
    right = load_dataset(recipe | {"negatives": 5}).filter(gold=1)
    assert right.filter(right["word_a"] != right["text_b"])["text_b"].sort().to_list() == ["automobile", "car"]
    with pytest.raises(IcdsError, match="cannot be drawn from 5 other defined words"):
        load_dataset(recipe | {"negatives": 6})

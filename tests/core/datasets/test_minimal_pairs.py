from pathlib import Path

from icds_core.datasets.builders import build_minimal_pairs
from tests.support import labelled

TREES = [
    "The/DET/2/det owl/NOUN/3/nsubj watched/VERB/0/root a/DET/5/det vole/NOUN/3/obj ./PUNCT/3/punct",
    "We/PRON/2/nsubj took/VERB/0/root tea/NOUN/2/obj to/ADP/5/case Oslo/PROPN/2/obl",
    "Red/ADJ/2/amod hens/NOUN/0/root and/CCONJ/5/cc grey/ADJ/5/amod geese/NOUN/2/conj",
    "Owls/NOUN/2/nsubj sleep/VERB/0/root",
]


def test_each_sentence_gets_one_edit_that_changes_its_roles_and_one_that_keeps_them():
    file = Path(labelled.write_conllu("trees.conllu", TREES))
    file.write_text(file.read_text().replace("watched\tVERB\t_\t_", "watched\tVERB\t_\tTense=Past|VerbForm=Fin"))
    assert build_minimal_pairs([file]).items.select("subset", "gold", "text_b").rows() == [
        ("arguments", 0, "A vole watched the owl ."),
        ("arguments", 1, "A vole was watched by the owl ."),
        ("obliques", 0, "We took Oslo to tea"),
        ("obliques", 1, "To Oslo , we took tea"),
        ("adjectives", 0, "Grey hens and red geese"),
        ("adjectives", 1, "Grey geese and red hens"),
    ]

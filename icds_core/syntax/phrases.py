"""Short phrases whose words have known roles, so that they need no parser."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from icds_core.syntax.sentences import Sentence, tree_column, tree_of
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, Tree

READOUTS = ("text", "head", "dependent", "subject", "object")
TARGET = "target"  # the read-out of the word that a dataset marks in each text
PHRASE_SHAPE = "phrase"  # the column of words and roles, beside those of the trees

# In the order of the text. A modifier is the first noun of a compound.
ROLES = ("subject", "verb", "object", "adjective", "modifier", "noun")
PATTERNS = (
    ("subject", "verb", "object"),
    ("subject", "verb"),
    ("verb", "object"),
    ("adjective", "noun"),
    ("modifier", "noun"),
)
RELATION_OF = {"subject": "nsubj", "object": "obj", "adjective": "amod", "modifier": "compound"}
POS_OF = dict.fromkeys(ROLES, "NOUN") | {"verb": "VERB", "adjective": "ADJ"}


@dataclass(frozen=True)
class Phrase:
    words: tuple[str, ...]
    roles: tuple[str, ...]  # one of PATTERNS

    @classmethod
    def of(cls, by_role: Mapping[str, str]) -> "Phrase":
        """Raises ValueError unless the roles that have a word make one of the patterns."""
        roles = tuple(role for role in ROLES if by_role.get(role))
        if roles not in PATTERNS:
            known = "; ".join(" ".join(pattern) for pattern in PATTERNS)
            raise ValueError(f"a phrase has the roles '{' '.join(roles)}', and not one of: {known}")
        return cls(tuple(by_role[role] for role in roles), roles)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def head(self) -> int:
        return next(place for place, role in enumerate(self.roles) if role not in RELATION_OF)

    def dependents(self, direction: str) -> list[int]:
        """In the order in which they are composed with the head."""
        places = [place for place in range(len(self.words)) if place != self.head]
        return places[::-1] if direction == "r2l" else places

    def place_of(self, readout: str, direction: str) -> int:
        """The word that a read-out means. `dependent` is the one that is composed last."""
        if readout in ("head", "dependent"):
            return self.head if readout == "head" else self.dependents(direction)[-1]
        return self.roles.index(readout)


def readout_shape(readout: str, direction: str | None) -> str:
    """The column whose trees hold only the word that is read out."""
    return f"{readout}_{direction}" if readout == "dependent" else readout


def phrase_table(phrases: Iterable[Phrase]) -> pl.DataFrame:
    """One row for each phrase: its text, its roles, a tree of each shape, and each word that can be read out."""
    phrases = list(phrases)
    sentences = [sentence_of(phrase) for phrase in phrases]
    trees = {shape: [tree_of([sentence], shape) for sentence in sentences] for shape in SHAPES}
    for readout in READOUTS[1:]:
        for direction in ("l2r", "r2l"):
            places = [
                None if readout in set(ROLES) - set(phrase.roles) else phrase.place_of(readout, direction)
                for phrase in phrases
            ]
            trees[readout_shape(readout, direction)] = list(map(_word_alone, sentences, places))
    roles = pl.Series(PHRASE_SHAPE, [{"words": list(each.words), "roles": list(each.roles)} for each in phrases])
    texts = pl.Series("text", [phrase.text for phrase in phrases])
    return pl.DataFrame([texts, roles, *(tree_column(shape, own) for shape, own in trees.items())])


def phrases_in(table: pl.DataFrame) -> list[Phrase]:
    return [Phrase(tuple(row["words"]), tuple(row["roles"])) for row in table[PHRASE_SHAPE]]


def sentence_of(phrase: Phrase) -> Sentence:
    starts = accumulate((len(word) + 1 for word in phrase.words), initial=0)
    spans = [(start, start + len(word)) for start, word in zip(starts, phrase.words, strict=False)]
    heads = [-1 if place == phrase.head else phrase.head for place in range(len(spans))]
    constituency = [0, OPEN, 1, 2, CLOSE] if len(spans) == 3 else [0, 1]
    tags: list[str | None] = [POS_OF[role] for role in phrase.roles]
    relations: list[str | None] = [RELATION_OF.get(role, "root") for role in phrase.roles]
    return Sentence(list(phrase.words), spans, list(phrase.words), tags, heads, relations, constituency)


def _word_alone(sentence: Sentence, place: int | None) -> Tree:
    return Tree([], [], []) if place is None else Tree([sentence.words[place]], [sentence.spans[place]], [0])

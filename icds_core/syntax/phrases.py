"""Short phrases whose words have known roles, so that they need no parser."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from icds_core.syntax.tokens import Sentence, tree_column, tree_of
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, Tree

READOUTS = ("text", "head", "dependent", "subject", "object")
TARGET = "target"  # the read-out of the word that a dataset marks in each text
PHRASE_SHAPE = "phrase"  # the column of words and roles, beside those of the trees

# In the order of the text. A modifier is the first noun of a compound.
ROLES = ("subject_adjective", "subject", "verb", "object_adjective", "object", "adjective", "modifier", "noun")
PATTERNS = (
    ("subject", "verb", "object"),
    ("subject", "verb"),
    ("verb", "object"),
    ("adjective", "noun"),
    ("modifier", "noun"),
)
NOUN_OF = {"subject_adjective": "subject", "object_adjective": "object"}  # any pattern may have these too
RELATION_OF = {"subject": "nsubj", "object": "obj", "modifier": "compound"}
RELATION_OF |= dict.fromkeys(("adjective", *NOUN_OF), "amod")
POS_OF = dict.fromkeys(ROLES, "NOUN") | {"verb": "VERB"} | dict.fromkeys(("adjective", *NOUN_OF), "ADJ")


@dataclass(frozen=True)
class Phrase:
    words: tuple[str, ...]
    roles: tuple[str, ...]

    @classmethod
    def of(cls, by_role: Mapping[str, str]) -> "Phrase":
        """Raises ValueError unless the roles that have a word make one of the patterns."""
        roles = tuple(role for role in ROLES if by_role.get(role))
        if tuple(role for role in roles if NOUN_OF.get(role) not in roles) not in PATTERNS:
            known = "; ".join(" ".join(pattern) for pattern in PATTERNS)
            raise ValueError(f"a phrase has the roles '{' '.join(roles)}', and not one of: {known}")
        return cls(tuple(by_role[role] for role in roles), roles)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def head(self) -> int:
        return next(place for place, role in enumerate(self.roles) if role not in RELATION_OF)

    def parent(self, place: int) -> int:
        """The word that one depends on; -1 for the head. An adjective stands just before its noun."""
        return -1 if place == self.head else place + 1 if self.roles[place] in NOUN_OF else self.head

    def place_of(self, readout: str, direction: str) -> int:
        """The word that a read-out means. `dependent` is the one that is composed last."""
        if readout == "dependent":
            dependents = [place for place in range(len(self.words)) if self.parent(place) == self.head]
            return dependents[0 if direction == "r2l" else -1]
        return self.head if readout == "head" else self.roles.index(readout)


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
    return pl.DataFrame([texts, roles, *(tree_column(shape, column) for shape, column in trees.items())])


def phrases_in(table: pl.DataFrame) -> list[Phrase]:
    return [Phrase(tuple(row["words"]), tuple(row["roles"])) for row in table[PHRASE_SHAPE]]


def sentence_of(phrase: Phrase) -> Sentence:
    starts = accumulate((len(word) + 1 for word in phrase.words), initial=0)
    spans = [(start, start + len(word)) for start, word in zip(starts, phrase.words, strict=False)]
    heads = [phrase.parent(place) for place in range(len(spans))]
    first, *rest = (
        [OPEN, place - 1, place, CLOSE] if place and phrase.roles[place - 1] in NOUN_OF else [place]
        for place, role in enumerate(phrase.roles)
        if role not in NOUN_OF
    )
    constituency = [*first, *([OPEN, *rest[0], *rest[1], CLOSE] if rest[1:] else rest[0])]
    tags: list[str | None] = [POS_OF[role] for role in phrase.roles]
    relations: list[str | None] = [RELATION_OF.get(role, "root") for role in phrase.roles]
    return Sentence(list(phrase.words), spans, list(phrase.words), tags, heads, relations, constituency)


def _word_alone(sentence: Sentence, place: int | None) -> Tree:
    return Tree([], [], []) if place is None else Tree([sentence.words[place]], [sentence.spans[place]], [0])

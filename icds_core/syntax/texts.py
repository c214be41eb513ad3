"""What a system may know of texts: what they bring with them, and unlabelled text to fit on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.store import Store, digest
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.syntax import tokeniser
from icds_core.syntax.parsers.base import Rules
from icds_core.syntax.tokens import Sentence, parse_table


@dataclass(frozen=True)
class TextFeatures:
    """What some texts bring with them, which decides how they can be composed."""

    name: str
    language: str
    roles: frozenset[str] | None = None  # those that every phrase has; None for plain texts
    has_trees: bool = False
    has_labels: bool = False
    has_groups: bool = False
    has_targets: bool = False
    readouts: tuple[str, ...] | None = None  # where only these make sense; the first is the default
    is_split: bool = True  # spaces part their words
    is_ordered: bool = False  # (a, b) and (b, a) have scores of their own
    has_candidates: bool = False  # a first text stands with right and wrong partners
    is_parsed: bool = False  # a preference model reads them as sentences, even where no parser is named
    task: str | None = None  # FIT or IDIOM, whose items are no pairs of texts to compare


# How a dependent (`text_b`) suits its head's slot; how literal the phrase is that `text_a` starts and `text_b` ends.
FIT, IDIOM = "fit", "idiom"
SHUFFLED, RANDOM_TREES = "shuffled", "random-trees"  # the controls that spoil a text's structure
NO_FREQUENCY = "tokens have no frequency, and count as the rarest word"  # after their number
STAGE = "texts"
STAGE_VERSION = 2
DEFAULT_TEXT = "lee-news"
_FILE = "sentences.parquet"


@dataclass(frozen=True)
class Texts:
    """Unlabelled text, on which transforms and TF-IDF are fitted. It travels to the workers through the store."""

    id: str  # a hash of the content and of its language
    name: str = field(compare=False)
    resources: tuple[Resource, ...] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        return digest(STAGE_VERSION, self.id)

    def sentences(self, store: Store) -> pl.DataFrame:
        """Each one's `text`, its words as a `sequence`, and the `whole` text that it is part of."""
        return pl.read_parquet(store.require(STAGE, self.key).file(_FILE), glob=False)

    def is_in(self, store: Store) -> bool:
        return store.get(STAGE, self.key) is not None

    def save(self, lines: Sequence[str], language: str, store: Store) -> None:
        rules = Rules.of(language)
        if not tokeniser.is_split(lines, language):
            raise IcdsError(
                f"{self.name} cannot be fitted on: {rules.name} finds no words in a language without spaces."
            )
        wholes, parts, sentences = [], [], []
        for line, parsed in zip(lines, rules.open().parse(lines), strict=True):
            for sentence in parsed:
                start, spans = sentence.spans[0][0], sentence.spans
                wholes.append(line.strip())
                parts.append(line[start : spans[-1][1]])
                sentences.append([Sentence(sentence.words, [(first - start, end - start) for first, end in spans])])
        if not sentences:
            raise IcdsError(f"{self.name} has no text to fit on.")
        table = parse_table(parts, sentences, ["sequence"]).select("text", "sequence", whole=pl.Series(wholes))
        with store.put(STAGE, self.key) as draft:
            table.write_parquet(draft.folder / _FILE)


FindTexts = Callable[[str, str, Finder], Texts]  # by name and language. The name may be a dataset's

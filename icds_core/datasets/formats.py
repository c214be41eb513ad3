"""The dataset formats that a catalog entry can name: each is a reader, with a declaration of what it takes."""

import ast
import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import permutations
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt

from icds_core.base.errors import IcdsError, excerpt, unknown_name
from icds_core.base.executor import local_path
from icds_core.base.files import read_lines, read_text
from icds_core.base.settings import Axis, Named, Settings, as_list
from icds_core.base.store import Store
from icds_core.base.tables import Line, Table, read_table
from icds_core.catalog.entries import Catalog, EntryKind, Language
from icds_core.catalog.fetch import Resource
from icds_core.catalog.wordlists import read_wordlist, unquote_word
from icds_core.datasets import builders
from icds_core.datasets.columns import Layout, as_numbers, is_number
from icds_core.datasets.dataset import CHANGE, CHOICE, MARKED, RANKING, Dataset, as_mean, items_of, make_items, unseen
from icds_core.datasets.pairs import PairOptions, lines_with_gold, rated_pairs, read_pairs
from icds_core.datasets.who_did_what import build_who_did_what
from icds_core.syntax.phrases import TARGET
from icds_core.syntax.spelling import locate, place_dependency_tree
from icds_core.syntax.texts import FIT, IDIOM
from icds_core.syntax.tokens import Sentence, parse_table, tree_column
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, Tree, flatten
from icds_core.vectors.table import open_table

MEAN = "mean"
_OF_IDIOMS = ("gold", "phrase")


class DatasetSpec(Named):
    model_config = ConfigDict(extra="allow")  # the format's options, which it checks itself

    name: str
    label: str | None = None
    optional: bool = False
    language: Language | None = None
    metric: str | None = None  # its main one
    seen_in: str | None = None  # a corpus. Of a list of idioms, only those are kept that it has `min_count` times
    min_count: PositiveInt | None = None


@dataclass(frozen=True)
class DatasetInputs:
    """What a reader gets: the entry's own file under `file`, and what each of its input options names."""

    files: Mapping[str, Resource]
    datasets: Mapping[str, Dataset]
    catalog: Catalog
    store: Store
    lists: Mapping[str, Mapping[str, Dataset]]  # for each option that lists datasets, those by their names

    def path(self, role: str) -> Path:
        if role not in self.files:
            raise IcdsError(f"The catalog entry's `files` lack {role}.")
        return local_path(self.files[role].path)

    def words(self, role: str) -> frozenset[str]:
        """An English word list, or the words of a table of vectors."""
        resource = self.files[role]
        if (entry := self.catalog.entry_of(resource.name)) and entry.kind == "embedder":
            return frozenset(open_table(resource, self.store).words())
        return frozenset(map(unquote_word, read_wordlist(resource, self.catalog, "en")))


Reader = Callable[[DatasetInputs, Any], Dataset]  # which gets the format's options too
Inputs = Mapping[str, tuple[EntryKind, ...]]
_Datasets = Annotated[tuple[DatasetSpec, ...], BeforeValidator(as_list)]


@dataclass(frozen=True)
class DatasetFormat:
    read: Reader
    options: type[Settings] = Settings
    inputs: Inputs = field(default_factory=dict)  # the options that name a catalog entry or a path
    has_file: bool = True
    has_files: bool = False  # its entry lists several
    lists: tuple[str, ...] = ()  # the options that list datasets
    built: bool = False  # by `icds data build`, in English
    has_trees: bool = False
    has_groups: bool = False
    has_roles: bool = False  # a file of `pairs` may turn out to have them too
    has_labels: bool = False  # its trees have lemmas, tags and relations
    readouts: tuple[str, ...] | None = None  # where only these make sense; the first is the default
    task: str | None = None  # where its items are no pairs to compare


FORMATS: dict[str, DatasetFormat] = {}


def _format(name: str, *declared: Any, **flags: Any) -> Callable[[Reader], Reader]:
    """Lists a reader in `FORMATS`, with the other fields of its `DatasetFormat`."""
    return lambda read: FORMATS.setdefault(name, DatasetFormat(read, *declared, **flags)).read


_format_of_files = partial(_format, has_file=False, has_files=True)


@_format("pairs", PairOptions, {"gold_file": ("resource",)})
@_format("phrases", PairOptions, has_roles=True)
def _pairs(inputs: DatasetInputs, options: PairOptions) -> Dataset:
    return read_pairs(inputs.path("file"), options, inputs.path("gold_file") if options.gold_file else None)


class MeanOptions(Settings):
    of: _Datasets
    fisher: bool = False  # through Fisher's z


class UnseenOptions(Settings):
    of: _Datasets
    without: _Datasets


@_format(MEAN, MeanOptions, has_file=False, lists=("of",))
def _mean(inputs: DatasetInputs, options: MeanOptions) -> Dataset:
    return as_mean(inputs.lists["of"], "fisher" if options.fisher else "plain")


@_format("unseen", UnseenOptions, has_file=False, lists=("of", "without"))
def _unseen(inputs: DatasetInputs, _: UnseenOptions) -> Dataset:
    return unseen(inputs.lists["of"], list(inputs.lists["without"].values()))


_DEF2DEF: Inputs = {"pairs": ("dataset",), "wordnet": ("resource",)}
_WORD2DEF: Inputs = {
    **_DEF2DEF,
    "vocabulary": ("wordlist", "embedder"),
    "stopwords": ("wordlist",),
    "exclude": ("dataset",),
}


@lru_cache(maxsize=1)
def _wordnet(folder: Path, checksum: str) -> builders.WordNet:
    return builders.WordNet(folder)


@_format("def2def", builders.Def2DefOptions, _DEF2DEF, has_file=False, built=True)
def _def2def(inputs: DatasetInputs, options: builders.Def2DefOptions) -> Dataset:
    wordnet = _wordnet(inputs.path("wordnet"), inputs.files["wordnet"].checksum)
    return builders.build_def2def(inputs.datasets["pairs"], wordnet, options)


@_format("word2def", builders.Word2DefOptions, _WORD2DEF, has_file=False, built=True, has_groups=True)
def _word2def(inputs: DatasetInputs, options: builders.Word2DefOptions) -> Dataset:
    wordnet = _wordnet(inputs.path("wordnet"), inputs.files["wordnet"].checksum)
    vocabulary, stopwords = (() if options.balanced else inputs.words(role) for role in ("vocabulary", "stopwords"))
    excluded = inputs.datasets["exclude"].texts if options.exclude else ()
    return builders.build_word2def(inputs.datasets["pairs"], wordnet, vocabulary, stopwords, excluded, options)


@_format_of_files("minimal-pairs")
def _minimal_pairs(inputs: DatasetInputs, _: Settings) -> Dataset:
    return builders.build_minimal_pairs(map(inputs.path, inputs.files))


@_format("who-did-what", has_file=False, built=True, has_trees=True, has_groups=True, has_labels=True)
def _who_did_what(inputs: DatasetInputs, _: Settings) -> Dataset:
    return build_who_did_what()


class ReleasedOptions(Settings):
    texts: str


_released_format = partial(_format, options=ReleasedOptions, inputs={"texts": ("resource",)}, has_trees=True)
_RELEASED_COLUMNS = ("identifier", "text", "seq", "syn", "dep_left", "dep_right")
# The article's WORD2DEF, to the pair: its generator's seed, and the spellings that GoogleNews knows.
_ARTICLE_SEED, _ARTICLE_NEGATIVES = 30, 100
_ARTICLE_SPELLINGS = {"colour": "color", "grey": "gray", "harbour": "harbor", "theatre": "theater"}


class _ReleasedTexts:
    """The 2022 article's file of texts, in which each has a tree of each shape, written as a Python list."""

    def __init__(self, path: Path) -> None:
        self.by_id: dict[str, str] = {}
        self._trees: dict[str, list[Tree]] = {}
        self._uncertain = 0  # texts that have words of uncertain place
        literals: dict[str, list[str]] = {}
        reader = csv.DictReader(io.StringIO(read_text(path)), delimiter="\t")  # which keeps the spaces around a text
        if missing := set(_RELEASED_COLUMNS) - set(reader.fieldnames or ()):
            raise IcdsError(f"{path} lacks the columns {', '.join(sorted(missing))}.")
        for name, text, *written in map(itemgetter(*_RELEASED_COLUMNS), reader):
            where = f"{path}, line {reader.line_num}"
            if literals.setdefault(text, written) != written or self.by_id.setdefault(name, text) != text:
                raise IcdsError(f"{where}: this id or text stands above with other contents.")
            try:
                self._trees[text] = self._trees.get(text) or self._place_words(text, written)
            except (ValueError, SyntaxError, IcdsError):
                raise IcdsError(f"{where}: a tree of {excerpt(text)} is no list of words.") from None

    def _place_words(self, text: str, literals: list[str]) -> list[Tree]:
        sequence, constituency, left, right = (flatten(ast.literal_eval(each)) for each in literals)
        in_order = [Tree(words, locate(words, text), codes) for words, codes in (sequence, constituency)]
        l2r, is_l2r_certain = place_dependency_tree(*left, in_order, head_first=True)
        r2l, is_r2l_certain = place_dependency_tree(*right, in_order, head_first=False)
        self._uncertain += not (is_l2r_certain and is_r2l_certain)
        return [*in_order, l2r, r2l]

    def dataset(self, items: pl.DataFrame) -> Dataset:
        """A second text that the file lacks is a single word, which is its own tree."""
        words = (word for word in items["text_b"].unique(maintain_order=True) if word not in self._trees)
        trees = self._trees | {word: [Tree([word], [(0, len(word))], [0])] * len(SHAPES) for word in words}
        columns = map(tree_column, SHAPES, zip(*trees.values(), strict=True))
        return Dataset(items, pl.DataFrame([pl.Series("text", list(trees)), *columns]), uncertain_trees=self._uncertain)


@_released_format("released-pairs")
def _released_pairs(inputs: DatasetInputs, _: ReleasedOptions) -> Dataset:
    """DEF2DEF names its texts by the word defined; STS by an id whose first part is the subset."""
    texts, path = _ReleasedTexts(inputs.path("texts")), inputs.path("file")
    rows, by_word = [], not any("." in name for name in texts.by_id)
    for row in (table := read_table(path, delimiter="\t", quoted=False)).rows:
        if len(row.cells) != 4 or not set(row.cells[1:3]) <= texts.by_id.keys() or not is_number(row.cells[3]):
            raise IcdsError(f"{row.where}: expected a number, two ids of {inputs.path('texts').name} and a score.")
        number, a, b = row.cells[:3]
        about = (None, a, b) if by_word else (a.partition(".")[0], None, None)
        rows.append((number, texts.by_id[a], texts.by_id[b], *about))
    names = ("source_id", "text_a", "text_b", "subset", "word_a", "word_b")
    return texts.dataset(items_of(str(path), names, rows, gold=as_numbers(table.column(3))))


@_released_format("released-word2def", has_groups=True)
def _released_word2def(inputs: DatasetInputs, _: ReleasedOptions) -> Dataset:
    texts, pool = _ReleasedTexts(path := inputs.path("texts")), [*filter(None, read_lines(inputs.path("file")))]
    defined = [(word, _ARTICLE_SPELLINGS.get(word, word), text) for word, text in texts.by_id.items()]
    chance = np.random.RandomState(_ARTICLE_SEED)
    return texts.dataset(builders.word2def_items(str(path), defined, pool, _ARTICLE_NEGATIVES, chance))


@_released_format("balanced-word2def", has_file=False, has_groups=True)
def _balanced_word2def(inputs: DatasetInputs, _: ReleasedOptions) -> Dataset:
    """Each definition against every defined word, so that nothing about a word alone tells right from wrong.

    A definition that two words share is right for both.
    """
    texts = _ReleasedTexts(path := inputs.path("texts"))
    words = {_ARTICLE_SPELLINGS.get(word, word): text for word, text in texts.by_id.items()}
    right = pl.DataFrame({"text_a": list(words.values()), "text_b": list(words), "gold": 1.0})
    defined = right.filter(pl.col("text_a").is_first_distinct()).select("text_a", group="text_b", word_a="text_b")
    every = defined.join(right.select("text_b"), how="cross", maintain_order="left_right")
    pairs = every.join(right, ["text_a", "text_b"], "left", maintain_order="left").fill_null(0)
    return texts.dataset(make_items(str(path), **pairs.to_dict()))


def _rated_dataset(path: Path, lines: list[Line], roles: tuple[str, ...] = ("gold", "text_a", "text_b")) -> Dataset:
    """Each line has its subset, and then a cell for each role. A single subset would only repeat the whole."""
    if len({cells[0] for _, cells in lines}) == 1:
        lines = [(line, ["", *cells[1:]]) for line, cells in lines]
    places = {role: at for at, role in enumerate(("subset", *roles))}
    return rated_pairs(Layout(places, Table.of(path, lines)), PairOptions(high="literal"))


def _folder(inputs: DatasetInputs) -> Path:
    return inputs.path(next(iter(inputs.files))).parent


class SemEvalOptions(Settings):
    tracks: Axis[str] = None  # by default, all
    scored_lines: dict[str, PositiveInt] = Field(default_factory=dict)  # of a track whose gold file ends early


@_format_of_files("semeval", SemEvalOptions)
def _semeval(inputs: DatasetInputs, options: SemEvalOptions) -> Dataset:
    """Each track is a subset, with the files `….input.TRACK.txt` and `….gs.TRACK.txt`."""
    found = filter(None, map(re.compile(r"(.*)\.input\.(.+)\.txt").fullmatch, inputs.files))
    tracks, lines = {name[2]: (name[0], f"{name[1]}.gs.{name[2]}.txt") for name in found}, []
    for track in dict.fromkeys(options.tracks or tracks):
        if track not in tracks:
            raise unknown_name("track", track, tracks)
        pairs, gold = map(inputs.path, tracks[track])
        of_track = lines_with_gold(pairs, gold, scored=options.scored_lines.get(track))
        lines += [(line, [track, *cells[:3]]) for line, cells in of_track]
    return _rated_dataset(_folder(inputs), lines)


@_format_of_files("sts3k")
def _sts3k(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Two files list the lines of two subsets, from 0. The lines in neither are the negatives."""
    files = {"adversarial": "STS3k_adv_noneg_indices.txt", "non-adversarial": "STS3k_non_adv_indices.txt"}
    subsets = {int(at): subset for subset, name in files.items() for at in read_text(inputs.path(name)).split()}
    table = read_table(inputs.path("STS3k_all.txt"), delimiter=";", quoted=False)
    table.check_widths(3, 3)
    lines = [(row.line, [subsets.get(at, "negative"), *row.cells]) for at, row in enumerate(table.rows)]
    return _rated_dataset(table.path, lines, ("text_a", "text_b", "gold"))


@_format_of_files("comparisons")
def _comparisons(inputs: DatasetInputs, _: Settings) -> Dataset:
    """A kind's short and long sentences make one subset. An entailed pair gets 1, and a contradiction 0."""
    lines, scores = [], {"0": "0", "2": "1"}
    for ending in (name.removeprefix("labels.") for name in inputs.files if name.startswith("labels.")):
        columns = (read_text(inputs.path(f"{part}.{ending}")).strip().splitlines() for part in ("labels", "s1", "s2"))
        for line, (label, a, b) in enumerate(zip(*columns, strict=True), 1):
            lines.append((line, [ending.split("_")[1], scores[label.strip()], a.strip(), b.strip()]))
    return _rated_dataset(_folder(inputs), lines)


def _triples(path: Path, triples: list[tuple[str | None, ...]]) -> Dataset:
    """Each is a subset, a text, its paraphrase and a foil."""
    rows = [
        (text, other, float(other == right), str(number), subset)
        for number, (subset, text, right, wrong) in enumerate(triples)
        for other in (right, wrong)
    ]
    names = ("text_a", "text_b", "gold", "group", "subset")
    return Dataset(items_of(str(path), names, rows, details=json.dumps({"task": CHOICE})))


@_format("events", has_groups=True)
def _events(inputs: DatasetInputs, _: Settings) -> Dataset:
    """The foil has the two participants the other way round. Under a symmetric verb it would be none."""
    items, twins = defaultdict[str, dict[tuple[str, str], str]](dict), defaultdict[str, set[str]](set)
    columns = "ItemNum", "Sentence", "Plausibility", "Voice", "SynonymPair"
    for _line, item, text, order, voice, pair in read_table(path := inputs.path("file")).select(*columns).rows():
        items[item][order, voice] = text
        twins[pair].add(item)
    other_of = {one: other for pair in twins.values() if len(pair) == 2 for one, other in permutations(pair)}
    triples: list[tuple[str | None, ...]] = []
    for item, texts in items.items():
        if not re.search(r"\b(married|wed)\b", text := texts["Plausible", "active"]):
            triples.append(("passive", text, texts["Plausible", "passive"], foil := texts["Implausible", "active"]))
            if item in other_of:
                triples.append(("synonyms", text, items[other_of[item]]["Plausible", "active"], foil))
    return _triples(path, triples)


@_format("visla", has_groups=True)
def _visla(inputs: DatasetInputs, _: Settings) -> Dataset:
    """After the picture's name come two paraphrases and the close foil. A row that lacks one of them is left out."""
    rows = read_table(path := inputs.path("file"), delimiter="\t").rows[1:]
    return _triples(path, [(None, *row.cells[1:4]) for row in rows if len({*row.cells[1:4]} - {""}) == 3])


@_format_of_files("relations", task=FIT)
def _relations(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Each file's name starts with its relation, as in `dobj_….txt`. A line is a head, a dependent and a score."""
    rows = ((name, row) for name in inputs.files for row in read_table(inputs.path(name), delimiter="\t").rows)
    lines = [(row.line, [name.partition("_")[0], *row.cells]) for name, row in rows]
    places = {"role": 0, "head": 1, "dependent": 2, "gold": 3}
    return rated_pairs(Layout(places, Table.of(_folder(inputs), lines)), PairOptions())


@_format("reddy2011", task=IDIOM)
def _reddy2011(inputs: DatasetInputs, _: Settings) -> Dataset:
    """The ratings of each word come before the compound's."""
    rows = read_table(path := inputs.path("file"), delimiter=" ").rows[1:]
    return _rated_dataset(path, [(row.line, ["", row.cells[6], " ".join(row.cells[:2])]) for row in rows], _OF_IDIOMS)


@_format("farahmand2015", task=IDIOM)
def _farahmand2015(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Each judge has a column, in which 1 means not literal."""
    rows = read_table(path := inputs.path("file"), delimiter=",").rows
    lines = [(row.line, ["", str(1 - int(row.cells[n])), row.cells[0], str(n)]) for row in rows for n in range(1, 5)]
    return _rated_dataset(path, lines, (*_OF_IDIOMS, "rater"))


@_format("svo", has_roles=True)
def _svo(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Gamallo's files have no raters, though a few pairs stand twice. One Spanish score has a stray `@` before it."""
    rows = read_table(path := inputs.path("file"), delimiter=" ").rows
    rated = _rated_dataset(path, [(row.line, ["", row.cells[2].lstrip("@"), *row.cells[:2]]) for row in rows])
    return Dataset(make_items(str(path), **rated.items.drop("ratings", "raters").to_dict()), rated.trees)


_ML2010_ROLES = {
    "verbobjects": ("object", "verb", "object_b", "verb_b"),
    "adjectivenouns": ("adjective", "noun", "adjective_b", "noun_b"),
    "compoundnouns": ("modifier", "noun", "modifier_b", "noun_b"),
}


@_format("ml2010", has_roles=True)
def _ml2010(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Mitchell and Lapata's 2010 file, where a column gives each row's roles."""
    table, lines = read_table(inputs.path("file"), delimiter=" "), []
    roles = sorted({role for each in _ML2010_ROLES.values() for role in each})
    rows = table.select("type", "participant", "rating", "s1lemma1", "s1lemma2", "s2lemma1", "s2lemma2").rows()
    for line, kind, rater, rating, *words in rows:
        if kind not in _ML2010_ROLES:
            raise IcdsError(f"{table.path}, line {line} is not a rating of {', '.join(_ML2010_ROLES)}.")
        by_role = dict(zip(_ML2010_ROLES[kind], words, strict=True))
        lines.append((line, [kind, rater, rating, *(by_role.get(role, "") for role in roles)]))
    return _rated_dataset(table.path, lines, ("rater", "gold", *roles))


@_format("cosimlex", has_groups=True, readouts=(TARGET,))
def _cosimlex(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Each row gives a pair for each of its contexts: that context twice, with one word marked and then the other."""
    table, rows = read_table(path := inputs.path("file")), []
    columns = "word1 word2 context{0} sim{0} word1_context{0} word2_context{0}"
    contexts = [table.select(*columns.format(number).split()) for number in (1, 2)]
    for group, both in enumerate(zip(*(each.rows() for each in contexts), strict=True)):
        for number, (line, one, other, context, rating, *forms) in enumerate(both, 1):
            a, b = _sides(context, forms, f"{path}, line {line}")
            if not re.fullmatch(r"\d+([.,]\d+)?", rating):
                raise IcdsError(f"{path}, line {line}: the rating {excerpt(rating)} is not a number.")
            rows.append((a, b, float(rating.replace(",", ".")), one, other, f"context {number}", str(group)))
    names = ("text_a", "text_b", "gold", "word_a", "word_b", "subset", "group")
    return Dataset(items_of(str(path), names, rows, details=json.dumps({"task": CHANGE})))


def _sides(context: str, forms: list[str], where: str) -> list[str]:
    marks = list(MARKED.finditer(context))
    found = [mark[1].strip().casefold() for mark in marks]
    if sorted(found) != sorted(form.casefold() for form in forms):
        raise IcdsError(f"{where}: a context must mark just '{forms[0]}' and '{forms[1]}' with <strong> tags.")
    others = marks[::-1] if found[0] == forms[0].casefold() else marks
    return [context[: other.start()] + other[1] + context[other.end() :] for other in others]


_PROPERTY = re.compile(r"(SBJ|OBJ)\s+(\S+)_N:\s+(\S+)_N\s+that\s+(\S+)_([NV])\s+(\S+)_([NV])")


@_format("relpron", has_trees=True, has_groups=True, has_labels=True, readouts=("text", TARGET))
def _relpron(inputs: DatasetInputs, _: Settings) -> Dataset:
    """Every term against every property. A property's head noun is its target, and its tree comes from its roles."""
    clauses: dict[str, Sentence] = {}
    defines: dict[str, set[str]] = {}
    for number, line in enumerate(read_lines(path := inputs.path("file")), 1):
        if not line.strip():
            continue
        found = _PROPERTY.fullmatch(line.strip())
        if not found or found[5] + found[7] != ("VN" if found[1] == "SBJ" else "NV"):
            example = "OBJ kettle_N: vessel_N that cook_N heat_V"
            raise IcdsError(f"{path}, line {number}: expected a line such as '{example}', not {excerpt(line)}.")
        clause = _clause([found[3], "that", found[4], found[6]], of_subject=found[1] == "SBJ")
        text = " ".join(clause.words)
        if clauses.setdefault(text, clause) != clause:
            raise IcdsError(f"{path}, line {number}: '{text}' stands as both a subject and an object clause.")
        defines.setdefault(found[2], set()).add(text)
    marked = {text: re.sub(r"^\S+", r"<strong>\g<0></strong>", text) for text in (*clauses, *defines)}
    rows = [(marked[term], marked[text], float(text in own), term) for term, own in defines.items() for text in clauses]
    items = items_of(str(path), ("text_a", "text_b", "gold", "group"), rows, details=json.dumps({"task": RANKING}))
    texts = clauses | {term: Sentence([term], [(0, len(term))], [term], ["NOUN"], [-1], ["root"]) for term in defines}
    trees = parse_table(list(texts), [[each] for each in texts.values()], SHAPES)
    # As in its article, "that" is not composed. It stays as context, for transformers and for its dependencies.
    wanted = pl.col("tags").list.eval(pl.element() != "PRON")
    return Dataset(items, trees.with_columns(pl.col(shape).struct.with_fields(wanted=wanted) for shape in SHAPES))


def _clause(words: list[str], *, of_subject: bool) -> Sentence:
    spans = [word.span() for word in re.finditer(r"\S+", " ".join(words))]
    if of_subject:
        tags, heads, relations = "NOUN PRON VERB NOUN", [-1, 2, 0, 2], "root nsubj acl:relcl obj"
    else:
        tags, heads, relations = "NOUN PRON NOUN VERB", [-1, 3, 3, 0], "root obj nsubj acl:relcl"
    brackets = [0, OPEN, 1, OPEN, 2, 3, CLOSE, CLOSE]
    return Sentence(words, spans, [*words], [*tags.split()], heads, [*relations.split()], brackets)

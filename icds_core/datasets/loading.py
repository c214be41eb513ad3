"""From a dataset's name to its inputs, and to its table in the store."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError, UnavailableError, unknown_name
from icds_core.base.executor import Job
from icds_core.base.files import is_compressed, looks_like_path
from icds_core.base.progress import log, progress
from icds_core.base.settings import Settings, as_list, validate
from icds_core.base.store import Store, Stored, digest, package_versions, source_checksum
from icds_core.base.tables import binary_format, map_table
from icds_core.catalog.entries import MANY_LANGUAGES, OWN, WIKIPEDIA, Catalog, Listed
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder, NotFetchedError
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import Corpus
from icds_core.corpus.names import named_corpus
from icds_core.datasets.columns import NAMES
from icds_core.datasets.dataset import CHOICE, DIRECTION, ITEM_COLUMNS, Dataset, DatasetFacts, make_items
from icds_core.datasets.formats import FORMATS, MEAN, DatasetFormat, DatasetInputs, DatasetSpec
from icds_core.datasets.pairs import PairOptions
from icds_core.datasets.questions import CHOICE_ROLES
from icds_core.syntax.phrases import ROLES, TARGET
from icds_core.syntax.texts import FIT, IDIOM, TextFeatures
from icds_core.syntax.tokeniser import UNSPACED_LANGUAGES, is_split

STAGE = "datasets"
STAGE_VERSION = 11
MANY_PAIRS = 100_000  # that a worker reads, while the plan waits
_DEEPEST_NESTING = 5
_BYTES_PER_PAIR = 50  # as a guess, in plain text; and a fifth of that where it is compressed


@dataclass
class DatasetSource:
    """A dataset whose inputs have been looked for. Once it is read or built, it has `facts` and `data`."""

    name: str
    language: str | None  # as the catalog declares it
    format_name: str
    options: Settings
    catalog: Catalog
    store: Store
    files: dict[str, Resource] = field(default_factory=dict)
    parts: dict[str, "DatasetSource"] = field(default_factory=dict)
    lists: dict[str, list["DatasetSource"]] = field(default_factory=dict)  # by the option that names them
    metric: str | None = None  # its main one, if not that of its task
    is_checked: bool = False  # a built-in entry as it stands, whose reading is known to be right
    is_own: bool = False  # a user's, whose words may be inflected
    is_scored: bool = False  # so its gold scores must be beyond doubt
    seen: tuple[Corpus, int] | None = None  # how often a corpus must have each of its phrases
    _facts: DatasetFacts | None = None
    _data: Dataset | None = None
    _drivers_key: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A worker takes the pairs from the store."""
        return vars(self) | {"_data": None, "_drivers_key": self.key}

    @property
    def format(self) -> DatasetFormat:
        return FORMATS[self.format_name]

    @property
    def key(self) -> str:
        if self._drivers_key:
            return self._drivers_key
        files = {role: resource.checksum for role, resource in self.files.items()}
        parts = {role: part.key for role, part in self.parts.items()}
        for role, listed in self.lists.items():
            parts |= {f"{role} {part.name}": f"{at} {part.key}" for at, part in enumerate(listed)}
        options = self.options.model_dump(exclude={*self.format.inputs, *self.lists})
        parts |= {"seen": digest(self.seen[0].id, self.seen[1], source_checksum(Contexts))} if self.seen else {}
        return digest(STAGE_VERSION, package_versions("fastexcel", "wordfreq"), self.format_name, options, files, parts)

    @property
    def resources(self) -> list[Resource]:
        parts = (*self.parts.values(), *self._listed)
        return [*self.files.values(), *(resource for part in parts for resource in part.resources)]

    @property
    def _listed(self) -> list["DatasetSource"]:
        return [part for parts in self.lists.values() for part in parts]

    @property
    def averaged(self) -> list["DatasetSource"]:
        """The datasets that it is the mean of, if it is one."""
        return self.lists["of"] if self.format_name == MEAN else []

    @property
    def is_pending(self) -> bool:
        return any(each.is_pending for each in (*self.resources, *([self.seen[0].counts] if self.seen else [])))

    @property
    def is_read(self) -> bool:
        return self._facts is not None

    @property
    def facts(self) -> DatasetFacts:
        assert self._facts is not None
        return self._facts

    @property
    def data(self) -> Dataset:
        """It is loaded when it is first asked for."""
        if self._data is None:
            folder = self.store.require(STAGE, self.key).folder
            items = map_table(folder / "items.arrow").match_to_schema(ITEM_COLUMNS, missing_columns="insert")
            trees = pl.read_parquet(file, glob=False) if (file := folder / "trees.parquet").exists() else None
            pairs = np.asarray(np.load(folder / "pairs.npy", "r"))
            self._data = Dataset(items, trees, known_id=self.facts.id, known_pairs=pairs, **self.facts.remarks)
        return self._data

    @cached_property
    def features(self) -> TextFeatures:
        """Until it is read, those that its format allows."""
        form, language = self.format, self.language or "en"
        features = TextFeatures(self.name, language, None, form.has_trees, form.has_labels, readouts=form.readouts)
        features = replace(features, task=self._task if self._task in (FIT, IDIOM) else None)
        if (facts := self._facts) is None:
            roles, has_targets = frozenset(ROLES) if form.has_roles else None, TARGET in (form.readouts or ())
            return replace(features, roles=roles, has_groups=form.has_groups or not form.built, has_targets=has_targets)
        return replace(
            features,
            roles=None if facts.roles is None else frozenset(facts.roles),
            has_groups=facts.has_groups,
            has_targets=facts.has_targets,
            is_split=language.partition("-")[0] not in UNSPACED_LANGUAGES or is_split(self.data.bare_texts, language),
            is_ordered=facts.task == DIRECTION or (isinstance(self.options, PairOptions) and self.options.ordered),
            has_candidates=facts.has_candidates,
        )

    @property
    def _task(self) -> str | None:
        if self._facts:
            return self._facts.task
        parts = [] if self.averaged else self.lists.get("of", [])
        return parts[0]._task if parts else getattr(self.options, "task", self.format.task)

    def take_language(self, asked: str | None) -> None:
        """Texts in several languages may be read as if in any one."""
        if asked and self.language not in (None, MANY_LANGUAGES, asked):
            raise IcdsError(f"The dataset '{self.name}' is in {self.language}, but `language` is {asked}.")
        self.language = asked or self.language

    def read_if_allowed(self, finder: Finder) -> None:
        """Reads or builds it, unless a dry run lacks its files or may not take that long."""
        if self.is_pending or not (finder.may_build or self._is_quickly_read):
            return
        for part in self._listed:
            part.read_if_allowed(finder)
        self._store_if_large(finder)
        self._read_facts()

    def has_other_texts(self, finder: Finder) -> bool:
        if not (finder.may_build or self._is_quickly_read):
            raise NotFetchedError
        self._store_if_large(finder)
        return bool(self.stored().facts["has_other_texts"])

    @property
    def _is_quickly_read(self) -> bool:
        if self.store.get(STAGE, self.key):
            return True
        is_small = not self.format.built and _guessed_pairs(self.resources) < MANY_PAIRS
        return is_small and all(part._is_quickly_read for part in self._listed)

    def _store_if_large(self, finder: Finder) -> None:
        """A large file is read by a worker."""
        if not (self._is_quickly_read or self.format.built):
            name, files = f"Reading {finder.label(self.name)}", [(each.path,) for each in self.resources]
            job = Job.over(_guessed_pairs(self.resources), name, DatasetSource.stored, files=lambda _: files)
            finder.executor.map(job, [self])

    def stored(self) -> Stored:
        if stored := self.store.get(STAGE, self.key):
            return stored
        fetched = (each.name for each in self.files.values() if not each.origin.startswith(("package", "path")))
        for name in dict.fromkeys(fetched):
            if name in self.catalog.listed:
                self.catalog.listed[name].warn_of_licence()
        dataset = self._make()
        with self.store.put(STAGE, self.key) as draft:
            pl.DataFrame([each for each in dataset.items if each.count()]).write_ipc(draft.folder / "items.arrow")
            np.save(draft.folder / "pairs.npy", dataset.pairs)
            if dataset.trees is not None:
                dataset.trees.write_parquet(draft.folder / "trees.parquet")
            draft.facts = asdict(DatasetFacts.of(dataset))
        return self.store.require(STAGE, self.key)

    def read(self) -> Dataset:
        self._read_facts()
        return self.data

    def _read_facts(self) -> None:
        if self._facts is None:
            facts = DatasetFacts(**self.stored().facts)
            if self.is_scored and (odd := facts.odd_score) is not None and not self.metric:
                raise IcdsError(
                    f"{self.name}: the score {odd:g} may mean that a pair has none, or be a grade like the others. "
                    f"Give the dataset `unlabelled: {odd:g}` to leave those pairs out, or `metric: spearman` to keep "
                    f"them, as in '{{name: FILE, unlabelled: {odd:g}}}'."
                )
            self._facts = facts
            notes = () if self.is_checked and self.format.built else facts.notes  # nothing that a user could mend
            for note in filter(None, [None if self.is_checked else facts.reading, *notes, facts.marks]):
                log.warning("%s: %s.", self.name, note)

    def _make(self) -> Dataset:
        parts = {role: part.read() for role, part in self.parts.items()}
        lists = {role: {part.name: part.read() for part in listed} for role, listed in self.lists.items()}
        inputs = DatasetInputs(self.files, parts, self.catalog, self.store, lists)
        with progress(f"Building {self.name}", None, "datasets", shown=None if self.format.built else False):
            dataset = self.format.read(inputs, self.options)
        if not self.seen:
            return dataset
        if dataset.task != IDIOM:
            raise IcdsError(f"{self.name}: `seen_in` picks among idioms, and this is no list of them.")
        (corpus, least), items = self.seen, dataset.items
        counts = Contexts(corpus).counts((items["text_a"] + " " + items["text_b"]).to_list())
        return replace(dataset, items=make_items(self.name, **items.filter(counts >= least).to_dict()))


def _guessed_pairs(resources: Iterable[Resource]) -> int:
    total = 0
    for file in (each.path for each in resources if each.path.is_file()):
        is_packed = binary_format(file) or is_compressed(file)
        pairs = file.stat().st_size * (5 if is_packed else 1) // _BYTES_PER_PAIR
        if binary_format(file) == "parquet":  # it may hold a million pairs of few texts in very few bytes
            with suppress(pl.exceptions.PolarsError):
                pairs = pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()
        total += pairs
    return total


def pairs_in(datasets: Iterable[DatasetSource]) -> int:
    """Each counts once."""
    return sum({each.name: each.facts.pairs for each in datasets}.values())


def find_dataset(name: str, options: Mapping[str, Any], finder: Finder, depth: int = 0) -> DatasetSource:
    """A catalog entry or a pair file, with `options` laid over the entry's own."""
    if depth > _DEEPEST_NESTING:
        raise IcdsError(f"The dataset '{name}' is built from itself.")
    catalog = finder.catalog
    is_file = finder.names_file(name) and (looks_like_path(name) or finder.path(name).is_file())
    listed = None if is_file else catalog.get(name, "dataset")
    format_name = (listed and listed.entry.format) or "pairs"
    if format_name not in FORMATS:
        raise IcdsError(f"Catalog entry '{name}': {unknown_name('format', format_name, FORMATS)}")
    form = FORMATS[format_name]
    merged = {**(listed.entry.options if listed else {}), **options}
    checked = validate(form.options, merged, f"Dataset '{name}'")
    language = "en" if form.built else listed.entry.language if listed else None
    is_checked = listed is not None and listed.is_built_in and not options
    source = DatasetSource(name, language, format_name, checked, catalog, finder.store, is_checked=is_checked)
    source.metric, source.is_own = listed.entry.metric if listed else None, not (listed and listed.is_built_in)
    if listed and form.has_files:
        if not listed.entry.files:
            raise IcdsError(f"Catalog entry '{name}': the format {format_name} needs `files`.")
        source.files = {file: finder.entry(listed.of_file(file)) for file in listed.entry.files}
    if listed and form.lists:
        _find_lists(source, listed, options, finder, depth)
    inputs = {role: getattr(checked, role) for role in form.inputs if getattr(checked, role)}
    for role, target in (({"file": name} if form.has_file else {}) | inputs).items():
        start = finder.at(listed.base) if listed and role not in options else finder
        kinds = form.inputs.get(role, ("dataset",))
        if role != "file" and kinds == ("dataset",):
            source.parts[role] = part = find_dataset(target, {}, start, depth + 1)
            if part.language not in (None, "en"):
                raise IcdsError(f"WordNet defines English words, but '{target}' is in {part.language}.")
        else:
            source.files[role] = start.find(target, *kinds)
    if form.lists and "of" in options:
        options = {**options, **{role: "+".join(part.name for part in source.lists[role]) for role in form.lists}}
    source.name = _label(listed, options, form, finder) if listed else _file_label(source, finder)
    return source


def find_specified(spec: DatasetSpec, finder: Finder, depth: int = 0) -> DatasetSource:
    """With the label, the language and the main metric that the user gives it."""
    source = find_dataset(spec.name, spec.model_extra or {}, finder, depth)
    if source.averaged and spec.metric not in (None, source.metric):
        source.name += f"(metric={spec.metric})"
    if spec.seen_in:
        corpus = named_corpus(spec.seen_in, spec.language or source.language or "en", finder, "`seen_in`")
        source.seen = corpus, spec.min_count or 5
        source.name += f"(seen_in={corpus.name}, min_count={source.seen[1]})"
    elif spec.min_count:
        raise IcdsError(f"Dataset '{spec.name}': `min_count` needs the corpus that it is `seen_in`.")
    is_taken = spec.label != spec.name and spec.label in finder.catalog.listed
    label = f"{spec.label}{OWN}" if is_taken else spec.label  # so that it cannot pass for the catalog's
    source.name, source.metric = label or source.name, spec.metric or source.metric
    source.take_language(spec.language)
    source.is_scored = not finder.is_stored  # a stored run has settled what its scores mean
    return source


def _find_lists(source: DatasetSource, listed: Listed, given: Collection[str], finder: Finder, depth: int) -> None:
    for role in source.format.lists:
        start = finder if role in given else finder.at(listed.base)
        source.lists[role] = [find_specified(spec, start, depth + 1) for spec in getattr(source.options, role)]
    languages = {part.language for part in source.lists["of"]}
    source.language = source.language or (languages.pop() if len(languages) == 1 else None)
    names = [part.name for part in source.lists["of"]]
    if twice := [name for name in names if names.count(name) > 1]:
        raise IcdsError(f"Dataset '{source.name}': {twice[0]} is named twice.")
    if source.averaged and (len(names) < 2 or any(part.averaged for part in source.averaged)):
        raise IcdsError(f"Dataset '{source.name}': a mean is of two or more datasets, and none of them is a mean.")


def _label(listed: Listed, options: Mapping[str, Any], form: DatasetFormat, finder: Finder) -> str:
    """A catalog name always means the same pairs, so changed options show in the name."""
    changed = {
        key: finder.label(value) if key in form.inputs and value else value
        for key, value in sorted(options.items())
        if value != listed.entry.options.get(key)
    }
    return listed.label + (f"({', '.join(f'{key}={value}' for key, value in changed.items())})" if changed else "")


def _file_label(source: DatasetSource, finder: Finder) -> str:
    """The path, with the options that choose among the file's contents. Naming its usual texts is no choice."""
    options = source.options
    assert isinstance(options, PairOptions)
    texts = options.columns.model_dump(exclude=set(NAMES) - {"text_a", "text_b"}, exclude_none=True)
    chosen = {"sheet": options.sheet, **(texts if texts and source.has_other_texts(finder) else {})}
    chosen |= {"gold": options.columns.gold, **options.only}
    chosen["unordered"] = None if options.unordered is None else str(options.unordered).lower()
    named = options.columns.model_dump(include=set(CHOICE_ROLES), exclude_none=True)
    if named and source.has_other_texts(finder):
        chosen |= {role: "+".join(map(str, as_list(columns))) for role, columns in named.items()}
    chosen |= {"task": None if options.task == CHOICE else options.task, "role": options.role, "high": options.high}
    chosen["adjectives"] = "drop" if options.adjectives == "drop" else None
    chosen["unlabelled"] = f"{options.unlabelled:g}" if isinstance(options.unlabelled, float) else options.unlabelled
    shown = ", ".join(f"{key}={value}" for key, value in chosen.items() if value is not None)
    return finder.label(source.name) + (f"({shown})" if shown else "")


def resources_of(listed: Listed, finder: Finder) -> list[Resource]:
    """The entry's own file or folder, and those that it is read or built from."""
    if listed.entry.kind != "dataset":
        return [finder.entry(listed)]
    if listed.entry.format == MEAN and not listed.entry.options:  # its datasets are the user's to name
        return []
    return find_dataset(listed.name, {}, finder.at(listed.base)).resources


class Status(NamedTuple):
    word: str
    fault: str | None = None
    verdict: str | None = None  # on its checksums, where it has no fault


def status_of(listed: Listed, finder: Finder) -> Status:
    if listed.entry.format == WIKIPEDIA:
        return Status("on demand", f"'{listed.name}' has no checksums of its own. The hub's commit fixes its files.")
    try:
        resources = resources_of(listed, replace(finder, may_download=False))
    except IcdsError as error:
        return Status("missing" if isinstance(error, UnavailableError) else "faulty", str(error))
    if any(resource.is_pending for resource in resources):
        return Status("not fetched", f"'{listed.name}' has not been fetched. Run `icds data fetch {listed.name}`.")
    unchecked = ", ".join(resource.name for resource in resources if not resource.verified)
    return Status("at hand", verdict=f"at hand, with no checksum for {unchecked}" if unchecked else "verified")

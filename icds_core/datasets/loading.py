"""From a dataset's name to its inputs, and to what the tables call it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.settings import as_list, validated
from icds_core.catalog.entries import Listed, load_built_in
from icds_core.catalog.finder import Finder
from icds_core.datasets.columns import NAMES
from icds_core.datasets.dataset import DIRECTION
from icds_core.datasets.formats import FORMATS, DatasetFormat, DatasetSpec
from icds_core.datasets.pairs import PairOptions
from icds_core.datasets.question_columns import CHOICE_ROLES
from icds_core.datasets.source import DatasetSource
from icds_core.io.paths import looks_like_path

_DEEPEST_NESTING = 5


def find_dataset(name: str, options: Mapping[str, Any], finder: Finder, depth: int = 0) -> DatasetSource:
    """A catalog entry or a pair file, with `options` laid over the entry's own."""
    if depth > _DEEPEST_NESTING:
        raise IcdsError(f"The dataset '{name}' is built from itself.")
    catalog = finder.catalog
    is_file = not catalog.is_reserved(name) and (looks_like_path(name) or finder.path(name).is_file())
    listed = None if is_file else catalog.get(name, "dataset")
    format_name = (listed and listed.entry.format) or "pairs"
    if format_name not in FORMATS:
        raise IcdsError(f"Catalog entry '{name}': {unknown_name('format', format_name, FORMATS)}")
    form = FORMATS[format_name]
    merged = {**(listed.entry.options if listed else {}), **options}
    checked = validated(form.options, merged, f"Dataset '{name}'")
    language = "en" if form.built else listed.entry.language if listed else None
    is_checked = listed is not None and listed.is_built_in and not options
    source = DatasetSource(name, language, format_name, checked, catalog, finder.store, is_checked=is_checked)
    source.metric = listed.entry.metric if listed else None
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
    source.name = _label(name, options, listed.entry.options, form, finder) if listed else _file_label(source, finder)
    return source


def find_specified(spec: DatasetSpec, finder: Finder, depth: int = 0) -> DatasetSource:
    """With the label, the language and the main metric that the user gives it."""
    source = find_dataset(spec.name, spec.model_extra or {}, finder, depth)
    if spec.label and spec.label != spec.name and finder.catalog.is_reserved(spec.label):
        raise IcdsError(f"The label '{spec.label}' is a name in the catalog. Choose another.")
    if source.averaged and spec.metric not in (None, source.metric):
        source.name += f"(metric={spec.metric})"
    source.name, source.metric = spec.label or source.name, spec.metric or source.metric
    source.take_language(spec.language)
    return source


def _find_lists(source: DatasetSource, listed: Listed, given: Collection[str], finder: Finder, depth: int) -> None:
    for role in source.format.lists:
        start = finder if role in given else finder.at(listed.base)
        if listed.is_built_in and role not in given:
            start = replace(start, catalog=load_built_in())  # a user's entry may have the name of one of these
        source.lists[role] = [find_specified(spec, start, depth + 1) for spec in getattr(source.options, role)]
    languages = {part.language for part in source.lists["of"]}
    source.language = source.language or (languages.pop() if len(languages) == 1 else None)
    names = [part.name for part in source.lists["of"]]
    if twice := [name for name in names if names.count(name) > 1]:
        raise IcdsError(f"Dataset '{source.name}': {twice[0]} is named twice.")
    if source.averaged and (len(names) < 2 or any(part.averaged for part in source.averaged)):
        raise IcdsError(f"Dataset '{source.name}': a mean is of two or more datasets, and none of them is a mean.")


def _label(name: str, options: Mapping[str, Any], usual: Mapping[str, Any], form: DatasetFormat, finder: Finder) -> str:
    """A catalog name always means the same pairs, so changed options show in the name."""
    changed = {
        key: finder.label(value) if key in form.inputs and value else value
        for key, value in sorted(options.items())
        if value != usual.get(key)
    }
    return name + (f"({', '.join(f'{key}={value}' for key, value in changed.items())})" if changed else "")


def _file_label(source: DatasetSource, finder: Finder) -> str:
    """The path, with the options that choose among the file's contents. Naming its usual texts is no choice."""
    options = source.options
    assert isinstance(options, PairOptions)
    texts = options.columns.model_dump(exclude=set(NAMES) - {"text_a", "text_b"}, exclude_none=True)
    chosen = {"sheet": options.sheet, **(texts if texts and source.has_other_texts(finder) else {})}
    chosen |= {"gold": options.columns.gold, **options.only, "unordered": "true" if options.unordered else None}
    named = options.columns.model_dump(include=set(CHOICE_ROLES), exclude_none=True)
    if named and source.has_other_texts(finder):
        chosen |= {role: "+".join(map(str, as_list(columns))) for role, columns in named.items()}
    chosen["task"] = DIRECTION if options.task == DIRECTION else None
    chosen["adjectives"] = "drop" if options.adjectives == "drop" else None
    chosen["unlabelled"] = f"{options.unlabelled:g}" if isinstance(options.unlabelled, float) else options.unlabelled
    shown = ", ".join(f"{key}={value}" for key, value in chosen.items() if value is not None)
    return finder.label(source.name) + (f"({shown})" if shown else "")

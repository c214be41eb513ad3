"""The specs of results in format 1, which had none.

A row's `options` hold each setting as it was on the day. The record of its run adds how the user wrote each name,
and the arguments of plug-ins. Whoever makes the system again checks its `config_id`, so a wrong guess is refused.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from os.path import normpath
from pathlib import PurePath
from typing import Any

from icds_core.base.plugins import entry_point, names_plugin
from icds_core.results.tables import IMPORTED, Row

Written = dict[str, Any]
_OF_EMBEDDERS = (
    "empty_texts combine words lowercase compounds key_pattern unknown context punctuation precision prefix layer "
    "min_word min_triple association contexts dimensions fillers filler_weights unit_fillers in_context "
    "preference_length"
).split()
_OF_TRANSFORMS = ("weighted", "components", "strength", "a", "alpha", "fit_size")
_OF_PLUGINS = ("name", "arguments", "version")
_PARSERS_OF_TEXTS = (None, "released", "roles")


def settings_of(run: Row) -> Written:
    """With `files`: how each of the user's files was written, by what the tables call it."""
    settings = json.loads(run["settings"])
    base, used = settings.get("base", "."), [*json.loads(run["data"]), *json.loads(run["models"])]
    written = {f"path {normpath(PurePath(base, text))}": text for text in _texts(settings)}
    origins = {
        each["entry"]: f"path {normpath(each['origin'].removeprefix('path '))}" for each in used if "entry" in each
    }
    return settings | {"files": {label: written[origin] for label, origin in origins.items() if origin in written}}


def spec_of(row: Row, settings: Written) -> str | None:
    """None for imported predictions."""
    if row["composition"] == IMPORTED:
        return None
    options = json.loads(row["options"])
    spec = {name: row[name] for name in ("structure", "direction", "readout", "language")}
    spec |= {"control": options.get("control"), "base": settings.get("base")}
    spec |= {"embedder": _embedder(row, options, settings), "parser": _parser(row, options, settings)}
    spec["similarity"] = _named(settings, "similarities", row["similarity"]) | options.get("similarity_options", {})
    if row["similarity"] == "icm":
        spec["similarity"]["beta"] = row["beta"] if options["beta"] == "fixed" else options["beta"]
    if row["composition"] == "lambda_mu":
        spec["composition"] = {"lambda": row["lambda"], "mu": row["mu"]}
    elif row["composition"]:
        named = _named(settings, "compositions", row["composition"])
        spec["composition"] = named | options.get("composition_options", {})
    elif row["readout"] != "text":  # one word's vector, which no preference has changed
        spec["composition"] = {"name": "sum"}
    if row["transform"]:
        transform = _named(settings, "transforms", row["transform"]) | options.get("transform_options", {})
        transform |= {name: options[name] for name in _OF_TRANSFORMS if name in options}
        spec["transform"] = transform | _files(options, ("fit_on", "p"), settings)
    return json.dumps({name: value for name, value in spec.items() if value is not None}, ensure_ascii=False)


def _embedder(row: Row, options: Written, settings: Written) -> Written:
    embedder = _named(settings, "embedders", row["embedder"], also=("label", "revision"))
    if embedder["name"] in ("length", "frequency") and row["similarity"] != "cosine":
        return embedder | {"empty_texts": options["empty_texts"]}
    embedder |= {name: options[name] for name in _OF_EMBEDDERS if name in options}
    if "punctuation" in options:
        embedder["stopwords"] = False  # unless it has a list, whatever its catalog entry says
    is_plugin = names_plugin(embedder["name"]) or entry_point("embedders", embedder["name"])
    if "unknown" in options and "words" not in options and not is_plugin:
        embedder.setdefault("compounds", "cut")  # a table's, which went unsaid
    if embedder.get("layer") == "last":
        embedder["layer"] = -1
    # A dense space's table is the corpus's own, unless the user named another.
    is_named = any("vectors" in each for each in _on_axis(settings, "embedders"))
    is_named &= not str(options.get("vectors")).endswith("word2vec.bin")
    return embedder | _files(options, ("stopwords", "documents", "corpus", *["vectors"] * is_named), settings)


def _parser(row: Row, options: Written, settings: Written) -> Written | None:
    written = [each for each in _on_axis(settings, "parsers") if each["name"] == row["parser"]]
    if row["parser"] in _PARSERS_OF_TEXTS or (row["parser"] == "rules-1" and not written):
        return None
    used = options.get("parser_model", "")
    models = (each["model"] for each in written if each.get("model") and PurePath(each["model"]).name in used)
    parser = _named(settings, "parsers", row["parser"])
    return parser | {"model": model} if (model := next(models, None)) else parser


def _named(settings: Written, axis: str, label: str, also: tuple[str, ...] = ()) -> Written:
    """The name that the tables call so, with a plug-in's arguments."""

    def shown(spec: Written) -> str:
        arguments = ", ".join(f"{key}={value}" for key, value in sorted((spec.get("arguments") or {}).items()))
        name = spec.get("name", "").replace("<language>", "*")
        return str(spec.get("label") or name + (f"({arguments})" if arguments else ""))

    found = {shown(each): each for each in _on_axis(settings, axis)}
    spec = found.get(_nearest(settings.get("files", {}).get(label, label), found), {"name": label})
    return {key: spec[key] for key in (*_OF_PLUGINS, *also) if spec.get(key) is not None}


def _files(options: Written, keys: tuple[str, ...], settings: Written) -> Written:
    """The options that name files, as they were written. Some name several, with `+` between them."""
    texts, files = list(_texts(settings)), settings.get("files", {})
    label = "|".join([*(rf"{re.escape(each)}(?=\+|$)" for each in sorted(files, key=len, reverse=True)), "[^+]+"])
    found: Written = {}
    for key in (key for key in keys if key in options):
        labels = re.findall(label, options[key]) if key in ("fit_on", "documents") else [options[key]]
        names = [files.get(each) or _nearest(each, texts) for each in labels]
        found[key] = names if key in ("fit_on", "documents") else names[0]
    return found


def _nearest(label: str, written: Any) -> str:
    """A file's label starts from the working folder of its day, and its name in a suite from the suite's."""

    def shared_ending(text: str) -> int:
        ends = zip(*(PurePath(each).parts[::-1] for each in (label, text)), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], ends)))

    return label if label in written else max((label, *written), key=lambda text: text != label and shared_ending(text))


def _on_axis(value: Any, axis: str) -> Iterator[Written]:
    """In the suite, and in its grids and studies."""
    if isinstance(value, Mapping):
        yield from value.get(axis) or ()
        for inner in (each for key in ("grids", "studies", "against") for each in value.get(key) or ()):
            yield from _on_axis(inner, axis)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)

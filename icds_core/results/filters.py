"""Choosing rows of the scores by `key=value`. A value is only ever compared, and never becomes part of a query."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.privacy import without_home
from icds_core.datasets.dataset import POOLED
from icds_core.results.caveats import add_caveat_columns
from icds_core.results.labels import (
    AXES,
    IS_CONTROL,
    IS_SCRAMBLED,
    add_label_columns,
    as_text,
    label_of,
    setup_label,
    varying_axes,
)
from icds_core.results.tables import SCORES

ANY = "*"


def _flat(options: dict[str, Any]) -> dict[str, Any]:
    """With those of its transform, composition and similarity beside the others."""
    inner = [options.pop(f"{axis}_options", {}) for axis in ("transform", "composition", "similarity")]
    return {key: value for each in (*inner, options) for key, value in each.items()}


@dataclass(frozen=True)
class Condition:
    key: str
    value: str  # `a|b` is either
    negated: bool = False

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (found := re.fullmatch(r"(?s)\s*(\w+)\s*(!?)=(.*)", text)):
            raise IcdsError(f"'{text}' is not a condition such as embedder=minilm, layer=2 or composition!=sum.")
        return cls(found[1], found[3].strip(), bool(found[2]))

    def __str__(self) -> str:
        return f"{self.key}{'!' * self.negated}={self.value}"

    @cached_property
    def _wanted(self) -> set[str]:
        written = {self.value, *self.value.split("|")}
        return written | set(map(without_home, written))  # a shell expands the `~` of a file's name

    def _accepts(self, value: object) -> bool:
        wanted = self._wanted
        if isinstance(value, int | float) and not isinstance(value, bool):
            return any(
                re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", each) and float(each) == value for each in wanted
            )
        is_short_id = self.key.endswith("_id") and str(value).startswith(
            tuple(each for each in wanted if len(each) > 3)
        )
        is_untransformed = self.key == "transform" and value is None and "none" in wanted
        return is_short_id or is_untransformed or as_text(value) in wanted

    def test(self, scores: pl.DataFrame) -> pl.Expr:
        """A key is a column or an option. One that matches nothing is taken for a slip."""
        if self.value == ANY:
            return pl.lit(not self.negated)
        known_keys = (*SCORES, "folder")
        columns = [name for name in (self.key, label_of(self.key)) if name in scores.columns and self.key in known_keys]
        found = {column: {value: value for value in scores[column].unique()} for column in columns}
        if not columns:
            written = {text: json.loads(text) for text in scores["options"].unique()}
            options = {text: _flat(values) for text, values in written.items()}
            keys = {key for values in options.values() for key in values}
            if self.key not in keys:
                raise unknown_name("column or option", self.key, {*known_keys, *keys})
            found = {"options": {text: values.get(self.key) for text, values in options.items()}}
        chosen = {
            column: [cell for cell, value in values.items() if self._accepts(value)] for column, values in found.items()
        }
        known = {as_text(value) for values in found.values() for value in values.values()}
        for part in self.value.split("|") if self.value not in known else ():
            alone = Condition(self.key, part)
            if not any(alone._accepts(value) for values in found.values() for value in values.values()):
                raise unknown_name(self.key, part, sorted(known)[:200], "Only what these results hold can be named.")
        tests = (
            pl.col(column).is_in(pl.Series(cells, dtype=scores.schema[column]).implode(), nulls_equal=True)
            for column, cells in chosen.items()
        )
        return pl.any_horizontal(tests) != self.negated


def conditions_note(conditions: Sequence[Condition]) -> str:
    """For a caption. It is empty if they leave nothing out."""
    narrowing = [str(each) for each in conditions if each.value != ANY]
    return f"Only the scores where {' and '.join(narrowing)}." * bool(narrowing)


def with_labels(scores: pl.DataFrame) -> pl.DataFrame:
    """With labels and caveats. Folders that disagree on a dataset's main metric all take the last one's."""
    if not scores.height:
        raise IcdsError("There are no scores: no run has finished in this folder.")
    main = pl.col("metric").filter("is_main").last()
    scores = add_caveat_columns(add_label_columns(scores))
    return scores.with_columns(is_main=pl.col("metric") == main.over("dataset", "dataset_id"))


def filter_scores(scores: pl.DataFrame, conditions: Sequence[Condition]) -> pl.DataFrame:
    """Unless the conditions speak of them, only the pooled figure and the main metric are kept."""
    keys = {condition.key for condition in conditions}
    tests = [condition.test(scores) for condition in conditions]
    tests += [] if "subset" in keys else [pl.col("subset") == POOLED]
    tests += [] if "metric" in keys else [pl.col("is_main")]
    kept = scores.filter(*tests)
    if not kept.height:
        raise IcdsError("No score meets all the conditions together.")
    return kept


def one_setup(scores: pl.DataFrame, selector: str) -> pl.DataFrame:
    """The rows of one configuration, named by the start of its `config_id`, an embedder, or conditions with commas."""
    selector = without_home(selector) if without_home(selector) in scores["embedder"] else selector
    if selector in scores["embedder"]:
        is_plain = pl.col("embedder_label") == selector  # it goes before the same embedder with options
        found = scores.filter(embedder=selector)
        found = found.filter(is_plain | ~is_plain.any()) if found.select(IS_CONTROL.all()).item() else found
    elif "=" in selector:
        parts = re.split(r",(?=\s*\w+\s*!?=)(?![^()]*\))", selector)
        found = scores.filter(*(Condition.parse(part).test(scores) for part in parts))
    else:
        is_named = pl.col("config_id").str.starts_with(selector) & (len(selector) > 3)
        found = scores.filter(is_named.any().over("setup"))
    if not found.height:
        raise IcdsError(f"No configuration is '{selector}'. `icds results` lists them, each with its id.")
    if "control" not in selector:  # a system's controls have all its settings
        found = found.filter(~IS_SCRAMBLED | IS_SCRAMBLED.all())
    distinct = found.unique("setup", maintain_order=True)
    if distinct.height > 1:
        axes = varying_axes(distinct) or list(AXES)
        examples = "; ".join(
            f"{row['config_id'][:8]} ({setup_label(row, axes)})" for row in distinct.head(4).to_dicts()
        )
        raise IcdsError(
            f"'{selector}' fits {distinct.height:,} configurations, which differ in {', '.join(axes)}. "
            f"Add conditions, as in embedder=minilm,composition=inf, or give an id: {examples}."
        )
    return found

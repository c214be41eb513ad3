"""The answer across several datasets: the best system, the best composition, and where they lose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, grouped
from icds_core.base.text_table import Score, TextTable
from icds_core.datasets.dataset import POOLED
from icds_core.reports.answer import Answer
from icds_core.reports.effects import SMALLEST_MOVE, USUAL, choice_of
from icds_core.reports.paper_table import listed
from icds_core.reports.ranking import in_order, is_chosen, systems
from icds_core.results.caveats import caveat_legend, caveat_mark
from icds_core.results.labels import AXES, BUT_PARSER, GIVEN_TREES, IS_MEAN, is_bag_of_words, setup_label
from icds_core.results.tables import Row
from icds_core.stats.metrics import column_title

Scores = Sequence[Row]  # of one system, on each dataset in turn
MOST_EMBEDDERS = 3  # whose best compositions are named


@dataclass(frozen=True)
class Across:
    rows: Sequence[Sequence[Row]]  # of each dataset, `in_order`
    complete: Sequence[Scores]  # the systems that have a score on every dataset, the best first
    is_chosen: bool  # whether they are only those that were chosen on development data

    @classmethod
    def of(cls, scores: pl.DataFrame) -> "Across | None":
        """From prepared scores. None if no system has one on every dataset. Sets that were chosen on do not count."""
        main = scores.filter("is_main", ~IS_MEAN | IS_MEAN.all(), subset=POOLED)
        rows = [in_order(each) for each in main.partition_by("dataset_label", maintain_order=True)]
        chosen = [list(filter(is_chosen, systems(each))) for each in rows]
        rows = [each for each, own in zip(rows, chosen, strict=True) if own or not any(chosen)]
        complete = _by_mean_rank(list(_on_all(list(filter(None, chosen)) or list(map(systems, rows)))))
        return cls(rows, complete, any(chosen)) if complete else None

    @property
    def best(self) -> Scores:
        return self.complete[0]

    @property
    def on_plain_texts(self) -> Row:
        return _plain(self.best)

    def table(self, answers: Sequence[Answer]) -> TextTable:
        """`answers` have each dataset's tests."""
        body, shown = list[list[Any]](), list[Row]()
        for rows, own in zip(self.rows, self.best, strict=True):
            rival, bag = _beaten_by(own, rows, answers), next(filter(is_bag_of_words, rows), None)
            figures = [column_title(own["metric"]), _cell(own), bag and _cell(bag)]
            body.append([own["dataset_label"], *figures, rival and _name(rival), rival and _cell(rival)])
            shown += filter(None, (own, bag, rival))
        columns = ["dataset", "metric", "best system", "bag of words", "beaten by", "its score"]
        said = {
            "Bag of words: the best that cannot see word order.": any(row[3] for row in body),
            "A loss is left out where a paired test finds it unclear (p > 0.05 after Holm's correction).": True,
        }
        notes = [" ".join(each for each, applies in said.items() if applies), *caveat_legend(shown)]
        lead = [self._best_system(), *self._beside_controls(), *self._best_compositions()]
        table = TextTable(f"Across {len(body)} datasets", columns, body, notes, lead=lead, digits=3)
        return table.without(*(name for at, name in enumerate(columns) if not any(row[at] for row in body)))

    def _best_system(self) -> str:
        name, count = _name(self.on_plain_texts), len(self.complete)
        rank = f"{_mean_ranks(self.complete)[0]:.1f}"
        if self.is_chosen and count > 1:
            return f"Of {count} systems that were chosen on development data, {name} has the best mean rank, {rank}."
        if self.is_chosen:
            return f"The system {self.best[0]['selection'].partition(';')[0]} is {name}."
        if count == 1:
            return f"Only {name} has a score on all of them."
        return (
            f"The best system is {name}, with a mean rank of {rank} among the {count:,} that were scored on all of "
            "them. It is picked on these same pairs, so its scores are optimistic."
        )

    def _beside_controls(self) -> Iterator[str]:
        names = [
            own["dataset_label"]
            for rows, own in zip(self.rows, self.best, strict=True)
            if any(row["is_control"] and not row["is_thin"] and _reaches(row, own) for row in rows)
        ]
        if names:
            yield f"A control does as well on {listed(names)}."

    def _best_compositions(self) -> Iterator[str]:
        """Like for like: with one embedder, transform and read-out, and under the cosine if that was run."""
        every = _by_mean_rank(list(_on_all(list(map(systems, self.rows)))))
        composed = [each for each in every if each[0]["composition_label"]]
        alike = [each for each in composed if each[0]["similarity"] == "cosine"] or composed
        by_setting = grouped(alike, lambda each: _name(each[0], ("embedder", "transform", "readout", "similarity")))
        # A composition stands for its best structure and direction.
        rivals = {
            setting: [own[0] for own in grouped(found, lambda each: each[0]["composition_label"]).values()]
            for setting, found in by_setting.items()
        }
        for setting, (best, *others) in [each for each in rivals.items() if len(each[1]) > 1][:MOST_EMBEDDERS]:
            couples = (couple for each in others for couple in zip(best, each, strict=True))
            ours, theirs = min(couples, key=lambda couple: couple[0]["value"] - couple[1]["value"])
            gap = theirs["value"] - ours["value"]
            loss = f"most to {theirs['composition_label']} on {ours['dataset_label']}, by {gap:.3f}"
            name = f"the best of {len(others) + 1:,} compositions is {best[0]['composition_label']}"
            yield f"With {setting}, {name}. It loses {loss if gap >= 5e-4 else 'on none'}."


def _beaten_by(own: Row, rows: Sequence[Row], answers: Sequence[Answer]) -> Row | None:
    """The best system on that dataset, unless a test could not tell the two apart."""
    answer = next((each for each in answers if each.rows[0]["dataset_label"] == own["dataset_label"]), None)
    leader, entrants = (answer and answer.best) or systems(rows)[0], answer.ranking.entrants if answer else []
    is_tied = any(each.mark in ("best", "tied") and own["config_id"] in each.ids for each in entrants)
    if is_tied or _reaches(own, leader):
        return None
    alike = (row for row in systems(rows) if row["embedder_label"] == own["embedder_label"])  # of equals, the nearest
    return (
        leader
        if leader["embedder_label"] == own["embedder_label"]
        else next((row for row in alike if _reaches(row, leader)), leader)
    )


def _reaches(row: Row, other: Row) -> bool:
    return row["value"] is not None and other["value"] - row["value"] < SMALLEST_MOVE


def _cell(row: Row) -> Score:
    return Score(row["value"], remark=caveat_mark(row))


def _name(row: Row, axes: Sequence[str] = AXES) -> str:
    """Without the usual choices."""
    usual = [axis for axis in ("structure", "direction", "similarity") if choice_of(row, axis) in USUAL[axis]]
    return setup_label(row if axes is AXES else {**row, "label": None}, [axis for axis in axes if axis not in usual])


def _plain(scores: Scores) -> Row:
    """Its row on a dataset that brings no trees, if there is one."""
    return max(scores, key=lambda row: row["parser"] not in GIVEN_TREES)


def _on_all(by_dataset: Sequence[Sequence[Row]]) -> Iterator[Scores]:
    """Where a dataset brings its own trees, they take the place of any parser."""
    found = [{(*map(row.get, BUT_PARSER), row["parser_label"]): row for row in reversed(rows)} for rows in by_dataset]
    seen = set()
    for key in dict.fromkeys(key for each in found for key in each):
        scores = [each.get(key) or _with_own_trees(each.get((*key[:-1], ""))) for each in found]
        if all(scores) and (ids := tuple(map(id, scores))) not in seen:
            seen.add(ids)
            yield list(filter(None, scores))


def _with_own_trees(row: Row | None) -> Row | None:
    return row if row and row["parser"] in GIVEN_TREES else None


def _mean_ranks(rivals: Sequence[Scores]) -> Floats:
    """Scores that differ only by rounding share their ranks."""
    ranks = []
    for values in -np.array([[row["value"] for row in each] for each in rivals]).T:
        ahead, level = (np.searchsorted(np.sort(values), values + gap) for gap in (-SMALLEST_MOVE, SMALLEST_MOVE))
        ranks.append((ahead + level + 1) / 2)
    return np.mean(ranks, axis=0)


def _by_mean_rank(rivals: Sequence[Scores]) -> list[Scores]:
    """Of equals, the plainest comes first."""
    if not rivals:
        return []
    names = (_name(_plain(each)) for each in rivals)
    keys = [(rank, len(name), name) for rank, name in zip(_mean_ranks(rivals), names, strict=True)]
    return [rivals[at] for at in sorted(range(len(rivals)), key=keys.__getitem__)]

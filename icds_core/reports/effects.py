"""What changing one choice does to a score, from the systems that differ in that choice alone."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import median

from icds_core.base.arrays import grouped
from icds_core.results.labels import AXES, label_of, setup_label
from icds_core.results.tables import Row

# Where a change starts. It is fixed beforehand, since starting from the best would flatter every change away from it.
USUAL = {
    "transform": ("none",),
    "composition": ("sum", "mean"),
    "structure": ("sequence",),
    "direction": ("l2r",),
    "readout": ("text",),
    "similarity": ("cosine",),
}
MOST_PER_AXIS = 60
SMALLEST_MOVE = 5e-5  # what four decimals can show
# A system may lack these, as `sum` lacks a direction. It is then like another that has any.
_OPTIONAL = frozenset({"composition", "structure", "direction", "parser"})
_ALONG = {"embedder": "the embedder's options", "parser": "the parser"}

Couple = tuple[int, int]  # the places of a row with the change, and of one without it
Choices = dict[str, str]  # a row's, by axis


@dataclass(frozen=True)
class Change:
    axis: str
    before: str  # with any other choice that changes too
    after: str
    settings: int  # of the other choices, in which it was made
    helps: int  # in so many of them
    difference: float  # their median, which one ruined setting cannot reverse
    least: float  # in any one of them
    most: float
    worst: str  # the system that has the least
    along: str = ""  # what else changes with it, in words
    low: float | None = None  # of the median's interval
    high: float | None = None

    @property
    def label(self) -> str:
        return f"{self.before} → {self.after}"

    @property
    def is_clear(self) -> bool:
        return (self.low or 0) * (self.high or 0) > 0

    @property
    def backfires(self) -> bool:
        """Whether it mostly helps, and yet in some setting costs more than it usually gains."""
        return 2 * self.helps > self.settings and self.difference < -self.least


def choice_of(row: Row, axis: str) -> str:
    return str(row[label_of(axis)] or "none" * (axis == "transform"))


def changes_among(rows: Sequence[Row]) -> Iterator[tuple[Change, list[Couple]]]:
    """Each with the rows that it rests on. Of a long sweep, only the two ends are kept."""
    choices = [{axis: choice_of(row, axis) for axis in AXES} for row in rows]
    for axis in AXES:
        counts = Counter(each[axis] for each in choices if each[axis])
        if len(counts) < 2:
            continue
        usual = (name for name in USUAL.get(axis, ()) if name in counts)
        before = next(usual, None) or min(counts, key=lambda name: (-counts[name], len(name), name))
        by_names = grouped(_likest_couples(rows, choices, axis, before), partial(_names, rows, choices, axis))
        found = []
        for names, couples in by_names.items():
            # Under the other similarities, a composition is judged mostly by the lengths that it happens to give.
            used = [each for each in couples if choices[each[0]]["similarity"] == "cosine"] or couples
            found.append((_change(rows, axis, names, used, _along(choices, axis, used[0])), used))
        found.sort(key=lambda each: (-each[0].difference, each[0].label))
        half = MOST_PER_AXIS // 2
        yield from found if len(found) <= MOST_PER_AXIS else found[:half] + found[-half:]


def _likest_couples(rows: Sequence[Row], choices: Sequence[Choices], axis: str, before: str) -> list[Couple]:
    """For each value of the axis, the couples that differ in nothing else.

    Where there are none, a parser may differ too. Where there are none of those, so may the embedder's options.
    """
    couples = list(_couples(rows, choices, axis, before))
    alone = {choices[couple[0]][axis] for couple in couples if not _along(choices, axis, couple)}
    couples = [each for each in couples if choices[each[0]][axis] not in alone or not _along(choices, axis, each)]
    if axis == "embedder":
        return couples
    matched, plainest = {choices[at][axis] for at, _ in couples}, dict[int, int]()
    without_options = [each | {"embedder": row["embedder"]} for row, each in zip(rows, choices, strict=True)]
    for at, partner in _couples(rows, without_options, axis, before, skipped=matched):
        rivals = plainest.get(at, partner), partner
        plainest[at] = min(rivals, key=lambda each: (len(label := setup_label(rows[each])), label))
    return [*couples, *plainest.items()]


def _couples(
    rows: Sequence[Row], choices: Sequence[Choices], axis: str, before: str, skipped: Collection[str] = ()
) -> Iterator[Couple]:
    """Each row that has another choice than `before`, with each that has it and is otherwise like it."""
    lacking = [frozenset(name for name in _OPTIONAL if not each[name]) for each in choices]
    starts = grouped((at for at, each in enumerate(choices) if each[axis] == before), lambda at: lacking[at])

    def others(at: int, ignored: frozenset[str]) -> tuple[object, ...]:
        return rows[at]["n"], *(choices[at][name] for name in AXES if name != axis and name not in ignored)

    @cache
    def index(kind: frozenset[str], ignored: frozenset[str]) -> dict[object, list[int]]:
        return grouped(starts.get(kind, ()), lambda at: others(at, ignored))

    def alike(at: int, kind: frozenset[str]) -> list[int]:
        return index(kind, ignored := kind | lacking[at]).get(others(at, ignored), [])

    for at in (at for at, each in enumerate(choices) if each[axis] not in ("", before) and each[axis] not in skipped):
        for partner in alike(at, lacking[at]) or [each for kind in starts for each in alike(at, kind)]:
            yield at, partner


def _along(choices: Sequence[Choices], axis: str, couple: Couple) -> str:
    """What else differs. A direction that does not apply is nothing. A parser counts, since it cuts the words."""
    one, other = (choices[at] for at in couple)
    return " and ".join(words for name, words in _ALONG.items() if name != axis and one[name] != other[name])


def _names(rows: Sequence[Row], choices: Sequence[Choices], axis: str, couple: Couple) -> tuple[str, str]:
    """Of what the change starts from, and of what it leads to. They hold all that differs."""
    after, before = (choices[at] for at in couple)
    if not _along(choices, axis, couple):
        return before[axis], after[axis]

    def name(at: int, other: Choices) -> str:
        own = {each: label for each, label in choices[at].items() if label != other[each] and each != axis}
        if "embedder" in own:
            options = own["embedder"].removeprefix(rows[at]["embedder"]).split()
            own["embedder"] = " ".join(each for each in options if each not in other["embedder"].split())
        return " · ".join(filter(None, [choices[at][axis], *own.values()]))

    return name(couple[1], after), name(couple[0], before)


def _change(rows: Sequence[Row], axis: str, names: tuple[str, str], couples: Sequence[Couple], along: str) -> Change:
    gains = [rows[at]["value"] - rows[partner]["value"] for at, partner in couples]
    helps, worst = sum(gain >= SMALLEST_MOVE for gain in gains), rows[couples[gains.index(min(gains))][0]]
    return Change(axis, *names, len(gains), helps, median(gains), min(gains), max(gains), setup_label(worst), along)

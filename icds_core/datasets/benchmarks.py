"""The public sets that come as several files, aligned by line: SemEval's years, STS3k, and the comparisons."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field, PositiveInt

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.settings import Axis, Settings
from icds_core.datasets.columns import Layout
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.pairs import PairOptions, rated_pairs, with_gold_file
from icds_core.datasets.rows import FileRow, Rows
from icds_core.io.textfiles import read_lines, read_text

_PLACES = {"subset": 0, "gold": 1, "text_a": 2, "text_b": 3}
_INPUT = re.compile(r"(.*)\.input\.(.+)\.txt")
_STS3K = {"STS3k_adv_noneg_indices.txt": "adversarial", "STS3k_non_adv_indices.txt": "non-adversarial"}
_ENTAILED = {"0": "0", "2": "1"}


class SemEvalOptions(Settings):
    tracks: Axis[str] = None  # by default, all
    scored_lines: dict[str, PositiveInt] = Field(default_factory=dict)  # of a track whose gold file ends early


def read_semeval(files: Mapping[str, Path], options: SemEvalOptions) -> Dataset:
    """Each track is a subset, with the files `….input.TRACK.txt` and `….gs.TRACK.txt`."""
    tracks = {found[2]: (name, f"{found[1]}.gs.{found[2]}.txt") for name in files if (found := _INPUT.fullmatch(name))}
    rows = []
    for track in dict.fromkeys(options.tracks or tracks):
        if track not in tracks:
            raise unknown_name("track", track, tracks)
        pairs, gold = (_file(files, name) for name in tracks[track])
        layout = with_gold_file(pairs, gold, scored=options.scored_lines.get(track))
        rows += [FileRow(row.line, [track, *row.cells[:3]]) for row in layout.rows]
    return _dataset(files, rows)


def read_sts3k(files: Mapping[str, Path]) -> Dataset:
    """Two files list the lines of two subsets, from 0. The lines in neither are the negatives."""
    subsets = {int(line): subset for name, subset in _STS3K.items() for line in read_text(_file(files, name)).split()}
    rows = enumerate(map(str.strip, line.split(";")) for line in read_lines(_file(files, "STS3k_all.txt")) if line)
    return _dataset(files, [FileRow(at + 1, [subsets.get(at, "negative"), gold, a, b]) for at, (a, b, gold) in rows])


def read_comparisons(files: Mapping[str, Path]) -> Dataset:
    """A kind's short and long sentences make one subset. An entailed pair gets 1, and a contradiction 0."""
    rows = []
    for ending in (name.removeprefix("labels.") for name in files if name.startswith("labels.")):
        columns = (read_text(_file(files, f"{part}.{ending}")).strip().splitlines() for part in ("labels", "s1", "s2"))
        for line, (label, a, b) in enumerate(zip(*columns, strict=True), 1):
            rows.append(FileRow(line, [ending.split("_")[1], _ENTAILED[label.strip()], a.strip(), b.strip()]))
    return _dataset(files, rows)


def _file(files: Mapping[str, Path], name: str) -> Path:
    if name not in files:
        raise IcdsError(f"The catalog entry's `files` lack {name}.")
    return files[name]


def _dataset(files: Mapping[str, Path], rows: Sequence[FileRow]) -> Dataset:
    first = next(iter(files.values()))
    if len({row.cells[0] for row in rows}) == 1:  # a single subset would only repeat the whole
        rows = [replace(row, cells=["", *row.cells[1:]]) for row in rows]
    return rated_pairs(first.parent, Layout(_PLACES, None, Rows.of(rows), [], None), PairOptions(), first.parent)

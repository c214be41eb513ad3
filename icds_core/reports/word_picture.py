"""A pair as a picture: each text's tree and roles, above bars for what each word gave to the score."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path as Outline

from icds_core.algebra.words import Word, WordShares
from icds_core.base.errors import IcdsError
from icds_core.base.folders import open_folder
from icds_core.base.replacing import replacing
from icds_core.reports.charts import chart_style
from icds_core.syntax.roles import AGENT, OBLIQUE, OTHER, PATIENT, PREDICATE

FORMATS = (".png", ".svg", ".pdf")
MOST_WORDS = 80
_OF_ROLES = {AGENT: "#9ECAE9", PATIENT: "#F6CB80", PREDICATE: "#9EDBC4", OBLIQUE: "#E8C1D7", OTHER: "#E0E0E0"}
_OF_PARTS = ("#BBBBBB", "#0072B2", "#D55E00")
_PART_TITLES = {"whole": "to the whole text's vector", "role": "in its role", "pairs": "in pairs of words"}


def require_picture_format(file: Path) -> None:
    if file.suffix.lower() not in FORMATS:
        raise IcdsError(f"A picture's name ends in {' or '.join(FORMATS)}, and {file} does not.")


def write_picture(shares: WordShares, title: str, file: Path) -> None:
    if (longest := max(map(len, shares.texts))) > MOST_WORDS:
        raise IcdsError(f"A picture holds texts of up to {MOST_WORDS} words, and one of these has {longest:,}.")
    widths = [np.array([_width(word) for word in words]) for words in shares.texts]
    levels, width = [_levels(words) for words in shares.texts], max(5.5, *(each.sum() for each in widths))
    heights = [height for each in levels for height in (0.55 + 0.24 * max(each.values(), default=0), 1.0)]
    with chart_style():
        figure = Figure((width + 0.8, sum(heights) + 1), layout="constrained")
        panels = figure.subplots(4, sharex=True, height_ratios=heights)
        panels[3].sharey(panels[1])
        for text, words in enumerate(shares.texts):
            places = np.cumsum(widths[text]) - widths[text] / 2
            _draw_tree(panels[2 * text], words, places, levels[text])
            _draw_bars(panels[2 * text + 1], words, places, len(shares.parts))
        panels[0].set_xlim(0, width)
        figure.suptitle(title, fontsize=9, wrap=True)
        if shares.parts[1:]:
            keys = [
                Patch(color=colour, label=_PART_TITLES[part])
                for part, colour in zip(shares.parts, _OF_PARTS, strict=True)
            ]
            figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(stream := io.BytesIO(), format=file.suffix[1:].lower(), dpi=150)
    with replacing(file):
        open_folder(file.parent).write(file.name, stream.getvalue())


def _caption(word: Word) -> str:
    return "negated " * word.is_negated + word.role or word.remark.partition(",")[0].removeprefix("filtered out")


def _width(word: Word) -> float:
    """In inches."""
    return max(0.5, 0.085 * len(word.form) + 0.2, 0.06 * len(_caption(word)) + 0.1)


def _levels(words: list[Word]) -> dict[int, int]:
    """The height of each word's arc: above all those that it spans."""
    spans = {at: sorted((at, word.head)) for at, word in enumerate(words) if word.head is not None and word.head >= 0}
    levels: dict[int, int] = {}
    for at, (start, end) in sorted(spans.items(), key=lambda item: item[1][1] - item[1][0]):
        inside = (level for other, level in levels.items() if spans[other][0] < end and spans[other][1] > start)
        levels[at] = max(inside, default=0) + 1
    return levels


def _draw_tree(axes: Any, words: list[Word], places: Any, levels: dict[int, int]) -> None:
    for at, word in enumerate(words):
        box = {"boxstyle": "round,pad=0.25", "color": _OF_ROLES.get(word.role.partition(":")[0], "white")}
        axes.text(places[at], -0.45, word.form, ha="center", va="center", fontsize=9, bbox=box)
        axes.text(places[at], -1.35, _caption(word), ha="center", va="center", fontsize=7, color="#444444")
        if at in levels and word.head is not None:
            start, end, top = places[word.head] + 0.06 * np.sign(at - word.head), places[at], levels[at]
            outline = Outline([(start, 0.05), (start, top), (end, top), (end, 0.05)])
            axes.add_patch(FancyArrowPatch(path=outline, arrowstyle="-|>", mutation_scale=6, lw=0.6, color="#777777"))
            plain = {"boxstyle": "square,pad=0.1", "color": "white"}
            axes.text((start + end) / 2, top, word.relation, ha="center", va="center", fontsize=6, bbox=plain)
    axes.set_ylim(-1.8, max(levels.values(), default=0) + 0.5)
    axes.set_axis_off()


def _draw_bars(axes: Any, words: list[Word], places: Any, parts: int) -> None:
    gave = np.array([word.gave for word in words]).reshape(-1, parts)
    for part, colour in enumerate(_OF_PARTS if parts > 1 else _OF_PARTS[1:2]):
        before = gave[:, :part]
        bottoms = np.where(gave[:, part] >= 0, before.clip(min=0).sum(axis=1), before.clip(max=0).sum(axis=1))
        axes.bar(places, gave[:, part], 0.25, bottom=bottoms, color=colour)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.spines["bottom"].set_visible(False)
    axes.set(xticks=[], ylabel="gave")

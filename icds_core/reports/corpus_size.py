"""The report's figure of score against corpus size."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from icds_core.reports.charts import COLOURS, Chart, caveats_in, new_panels, wrapped
from icds_core.results.caveats import best_first, caveat_mark
from icds_core.results.labels import IS_SCRAMBLED, corpus_label, option, short_label
from icds_core.results.tables import Row
from icds_core.stats.metrics import metric_title

MOST_LINES, MOST_PANELS = 8, 15
_COLOURS, _MARKERS = (*COLOURS, "#000000", "#999999"), "os^Dv"


def _without_corpus(row: Row) -> str:
    """A table of vectors that is not the corpus's own stays in the name."""
    corpus = corpus_label(json.loads(row["options"]) | {"vectors": None})
    return short_label(row).replace(f" [{corpus}]", "").replace(f"[{corpus}, ", "[")


def score_by_corpus_size(scores: pl.DataFrame) -> Iterator[Chart]:
    """`scores` has one pooled row for each configuration and dataset."""
    rows = scores.with_columns(words=option("corpus_words").cast(pl.Int64)).filter(~IS_SCRAMBLED, pl.col("words") > 0)
    rows = rows.with_columns(system=pl.Series(map(_without_corpus, rows.to_dicts()), dtype=pl.String))
    rows = rows.drop_nulls("value").filter(pl.col("words").n_unique().over("dataset", "system") > 1)
    if not (parts := rows.partition_by("dataset", maintain_order=True)[:MOST_PANELS]):
        return
    (figure, panels), keys, shown = new_panels(len(parts), 2.2), dict[str, Any](), []
    for panel, part in zip(panels, parts, strict=True):
        ranked = best_first(part).sort("words", descending=True, maintain_order=True)["system"]
        names, sizes = ranked.unique(maintain_order=True)[:MOST_LINES], part["words"].unique().sort()
        for at, name in enumerate(names):
            line, style = part.filter(system=name).sort("words"), [*keys, name].index(name)
            x = line["words"] * (sizes[-1] / sizes[0]) ** (0.025 * (at - (len(names) - 1) / 2))  # or bars would overlap
            how = {"color": _COLOURS[style % len(_COLOURS)], "marker": _MARKERS[style % len(_MARKERS)], "ms": 3.5}
            panel.vlines(x, line["ci_low"], line["ci_high"], how["color"], linewidth=0.6, alpha=0.6)
            (keys[name],) = panel.plot(x, line["value"], linewidth=1, **how)
            marked = pl.Series([bool(caveat_mark(row)) for row in line.to_dicts()])
            panel.plot(x.filter(marked), line["value"].filter(marked), linewidth=0, markerfacecolor="white", **how)
            shown += line.to_dicts()
        panel.set(xscale="log", title=f"{wrapped(part['dataset'][0], 22)}\n{metric_title(part['metric'][0])}")
        ticks = sizes.round_sig_figs(2).unique()
        panel.set_xticks(ticks, [f"{each / 1e6:g}" for each in ticks])
        panel.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        panel.set_xlabel("million words")
    labels = [wrapped(name, int(16 * figure.get_figwidth())) for name in keys]
    figure.legend(keys.values(), labels, loc="outside lower left", frameon=False, fontsize=7)
    figure.set_figheight(figure.get_figheight() + 0.15 * sum(label.count("\n") + 1 for label in labels))
    corpora = ", ".join(rows.sort("words").select(option("corpus")).to_series().unique(maintain_order=True))
    caption = f"A line follows one system over these corpora: {corpora}. Bars are 95% intervals, set a little apart."
    if len(shown) < rows.height:
        caption += f" Shown are at most {MOST_PANELS} datasets, and the {MOST_LINES} systems that end best on each."
    caption += " A hollow point has a caveat, which the leaderboard gives." * any(map(caveat_mark, shown))
    yield Chart("corpus-size", "Score against corpus size", caption + caveats_in(shown), figure)

"""The leaderboard of a dataset, and the caveats on its scores."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from icds_core.algebra.similarity import MEASURES
from icds_core.base.arrays import grouped
from icds_core.base.errors import plural
from icds_core.base.text_table import TextTable, as_figure, as_interval
from icds_core.datasets.dataset import POOLED
from icds_core.reports.answer import Answer
from icds_core.reports.effects import Change
from icds_core.reports.paper_table import AXIS_TITLES, WILLIAMS, WILLIAMS_NOTE
from icds_core.reports.ranking import Entrant, Mark, is_chosen
from icds_core.results.caveats import CAVEAT_COLUMNS, caveat_legend, caveat_mark, caveat_words, figure_of, with_caveat
from icds_core.results.filters import with_labels
from icds_core.results.labels import BY_SUBSET, embedder_label, having, interval_notes, on_different_pairs
from icds_core.results.tables import Row
from icds_core.stats.metrics import column_title, counted_by, is_plain_score
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, INTERVAL_FLAGS, ON_RATINGS, PairedTest, described_test
from icds_core.syntax.texts import NO_FREQUENCY

Presets = Mapping[str, Row]  # the options that each catalog name stands for
DIFFERENT_PAIRS = "These rows were scored on different pairs (see n), so their figures are not comparable."
_MARKS: dict[Mark | None, str] = {"worse": "†", "better": "‡"}


def embedder_of(row: Row, presets: Presets) -> str:
    return embedder_label(row["embedder"], json.loads(row["options"]), presets.get(row["embedder"], {}))


def other_columns(scores: pl.DataFrame, first: Row) -> dict[str, dict[str, Row]]:
    """Beside a figure, by title and `config_id`: its dataset's other metrics, or the subsets that stand in for them."""
    main, is_own = first["metric"], pl.col("subset") == first["subset"]
    if (subsets := scores.filter(BY_SUBSET, ~is_own, metric=main)).height:
        rows = subsets.with_columns(title="subset")
    else:
        wanted = having(scores, lambda name: name != main and (is_plain_score(name) or name.startswith(main)))
        rows = scores.filter(is_own, wanted).with_columns(title="metric")
    columns: dict[str, dict[str, Row]] = {}
    for row in rows.select("title", "config_id", "value", *CAVEAT_COLUMNS).iter_rows(named=True):
        columns.setdefault(row["title"], {})[row["config_id"]] = row
    return columns


def beside(column: Mapping[str, Row], row: Row) -> str:
    """A cell of one of those. It has only a caveat that the row's own score lacks."""
    if (other := column.get(row["config_id"])) is None:
        return as_figure(None)
    return as_figure(other["value"]) if caveat_mark(other) == caveat_mark(row) else figure_of(other)


def williams_of(entrant: Entrant) -> str:
    return "" if entrant.williams is None else f"{entrant.williams:z.2f}"


def leaderboard(answer: Answer, scores: pl.DataFrame, top: int | None) -> TextTable:
    """`scores` has every row of the answer's systems. Past the `top`, the chosen and each embedder's best are shown."""
    first, entrants = answer.rows[0], answer.ranking.entrants
    others = {name: each for name, each in other_columns(scores, first).items() if not name.endswith(FISHER_MEAN)}
    main, scores = first["metric"], scores.filter(subset=first["subset"])
    ranked, one_n = scores.filter(metric=main), len({row["n"] for row in answer.rows}) == 1
    rows, shown, embedders = [], [], set[str]()
    is_marked = any(each.mark in _MARKS for each in entrants)
    for rank, entrant in enumerate(entrants, 1):
        row = answer.leader(entrant)
        if top is None or rank <= top or is_chosen(row) or row["embedder_label"] not in embedders:
            role = "(control)" if row["is_control"] else "(chosen)"
            remarks = [f"(+{len(entrant.ids) - 1})"] * (len(entrant.ids) > 1) + [role] * is_chosen(row)
            score = with_caveat(as_figure(row["value"]) + _MARKS.get(entrant.mark, ""), row)
            score += " " * (is_marked and entrant.mark not in _MARKS)
            name, interval = " ".join([answer.name(row), *remarks]), as_interval(row["ci_low"], row["ci_high"])
            figures = [interval, williams_of(entrant), *(beside(each, row) for each in others.values())]
            rows.append([str(rank), name, score, *figures, f"{row['n']:,}", row["config_id"][:8]])
            shown.append(row["config_id"])
        embedders.add(row["embedder_label"])
    titles = ["on ratings" if name.endswith(ON_RATINGS) else column_title(name) for name in others]
    notes = [
        *caveat_legend(each[name] for each in (answer.by_id, *others.values()) for name in shown if name in each),
        answer.constants,
        *interval_notes(ranked.filter(pl.col("config_id").is_in(shown))),
        *_rater_notes(scores, main),
    ]
    if first["mean_kind"]:
        how = "mean through Fisher's z" if first["mean_kind"] == "fisher" else "plain mean"
        notes.insert(0, f"Each score is the {how} of {first['n_datasets']} datasets.")
    if len(rows) < len(entrants):
        which = "the chosen, and " * any(map(is_chosen, answer.rows))
        more = f", then {which}other embedders' best" if len(rows) > (top or 0) else ""
        notes.append(f"The top {top} of {len(entrants):,}{more}.")
    if on_different_pairs(ranked):
        notes.append(DIFFERENT_PAIRS)
    if unscored := first["n_unscored"]:
        notes.append(f"Left out of the source, with no score: {plural(unscored, 'pair')}.")
    name = first["dataset"] + ("" if first["subset"] == POOLED else f", subset {first['subset']}")
    table = TextTable(
        f"{name}: {plural(first['n'], counted_by(main))}" if one_n else name,
        ["#", "system", column_title(main), "95% interval", WILLIAMS, *titles, "n", "id"],
        rows,
        [*filter(None, notes), *(_gap_notes(answer.rows) if first["subset"] == POOLED else ()), *_flags(scores, shown)],
        expendable=("harmonic",) * (main != "harmonic_mean") + ("id",) * (len(others) > 2),
        lead=[*answer.sentences(), *filter(None, [answer.what_mattered()])] if first["subset"] == POOLED else [],
    )
    return table.without(*[WILLIAMS] * all(each.williams is None for each in entrants), *["n"] * one_n)


def change_cells(each: Change) -> list[str]:
    return [AXIS_TITLES[each.axis], each.label, f"{each.difference:+z.4f}", as_interval(each.low, each.high)]


def changes_table(answer: Answer) -> TextTable | None:
    """For each choice, the change that helps most and the one that harms most."""
    rows = [
        [*change_cells(each), f"{each.helps:,}/{each.settings:,}", f"{each.least:+z.3f}" * (each.settings > 1)]
        for found in grouped(answer.ranking.changes, lambda each: each.axis).values()
        for each in dict.fromkeys((found[0], found[-1]))
    ]
    columns = ["changing", "from → to", "moves by", "95% interval", "helps", "at worst"]
    table = TextTable("", columns, rows)
    return None if not rows else table if any(row[-1] for row in rows) else table.without(*columns[-2:])


def legend(tables: Sequence[TextTable], answers: Sequence[Answer], test: PairedTest) -> list[str]:
    """Of the signs that these tables use."""
    cells = " ".join(cell for table in tables for row in table.rows for cell in row)
    tests = " or ".join(dict.fromkeys(described_test(test, each.metric) for each in answers))
    is_tested = any(each.mark in ("tied", *_MARKS) for answer in answers for each in answer.ranking.entrants)
    has_changes, has_rivals = "→" in cells, any(len(each.ranking.entrants) > 1 for each in answers)
    said = {
        "Brackets hold 95% intervals.": "[" in cells,
        "† is clearly worse than the best system.": "†" in cells,
        "‡ is clearly better than the best system, and is a control or was scored on other pairs.": "‡" in cells,
        f"Clearly means p < 0.05 after Holm's correction ({tests}).": is_tested,
        WILLIAMS_NOTE: any(WILLIAMS in table.columns for table in tables),
        "(+3) means that three more configurations give the same predictions.": re.search(r"\(\+\d+\)", cells),
        "A change is the median over the settings that were run both ways, under the cosine if that was run. "
        "It helps in two of three where it says 2/3. "
        "Its interval is not corrected, so it can leave out zero where the leaderboard has a tie.": has_changes,
        "The best is picked on the pairs that score it, so its score is optimistic.": has_rivals,
    }
    return [sentence for sentence, applies in said.items() if applies]


def _gap_notes(rows: Sequence[Row]) -> list[str]:
    by_embedder = grouped(rows, lambda row: row["embedder_label"])
    by_gaps = grouped(by_embedder, lambda embedder: ", ".join(gaps_of(by_embedder[embedder])))
    return [f"{'; '.join(embedders)}: {gaps}." for gaps, embedders in by_gaps.items() if gaps]


def _rater_notes(table: pl.DataFrame, main: str) -> list[str]:
    if AGREEMENT not in table["metric"] or main + ON_RATINGS not in table["metric"]:
        return []
    ratings = max(table.filter(metric=main + ON_RATINGS)["n"])
    agreement = table.filter(metric=AGREEMENT).sort("n_empty_pairs").row(0, named=True)
    agreed = f"Agreement of {plural(agreement['n'], 'rater')}, each with the others' mean (Spearman)"
    return [
        f"Scores are on each pair's mean rating; `on ratings` is {column_title(main)} on the {ratings:,} single ones.",
        f"The raters' agreement is not known: {agreement['null_reason']}."
        if agreement["value"] is None
        else f"{agreed}: {as_figure(agreement['value'])}.",
    ]


def gaps_of(rows: Sequence[Row]) -> list[str]:
    """What an embedder missed. Its configurations may cut texts differently, so the worst is given."""
    if rows[0]["n_tokens"] is None:  # imported
        return [f"no prediction for {plural(rows[0]['n_empty_pairs'], 'pair')}"] if rows[0]["n_empty_pairs"] else []
    dropped, gaps = "dropped" * (json.loads(rows[0]["options"])["empty_texts"] == "drop"), []
    by_kind = grouped(rows, lambda row: "measures" if row["similarity"] in MEASURES else "vectors")
    unscored = f"of the pairs unscored, and {dropped or 'given the lowest score'}"
    for column, words in (
        ("n_unknown_tokens", "of {n_tokens:,} tokens unknown"),
        ("n_filtered_tokens", "of {n_tokens:,} tokens filtered out"),
        ("n_collapsed_pairs", "of the pairs with a text whose words compose to the zero vector"),
        ("n_truncated_texts", "of the texts truncated"),
        ("n_backed_off_texts", "of the texts backed off from a slot that the corpus never fills"),
        ("n_empty_pairs", f"of the pairs with no known word in a text, {dropped or 'scored as the zero vector'}"),
    ):
        gaps += _gap(by_kind.get("vectors", []), column, words)
    return gaps + _gap(by_kind.get("measures", []), "n_empty_pairs", unscored)


def _gap(rows: Sequence[Row], column: str, words: str) -> list[str]:
    if not any(counts := {row[column] for row in rows}):
        return []
    worst = max(rows, key=lambda row: row[column])
    return [f"{'up to ' * (len(counts) > 1)}{worst[column]:,} {words.format(**worst)}"]


def _flags(table: pl.DataFrame, shown: list[str]) -> list[str]:
    """Null scores are counted wherever they rank; other flags only on the rows shown."""
    is_shown, unlisted = pl.col("config_id").is_in(shown), pl.col("n_unlisted_tokens")
    of_words = {count: f"{count:,} {NO_FREQUENCY}" for count in table["n_unlisted_tokens"].unique() if count}
    kinds = (
        pl.lit("the score is null: ") + pl.col("null_reason"),
        pl.when(is_shown).then(pl.col("ci_flag").replace(INTERVAL_FLAGS)),
        pl.when(is_shown, "beta_outside").then(pl.lit("β is outside (1, 2)")),
        pl.when(is_shown).then(unlisted.replace_strict(of_words, default=None, return_dtype=pl.String)),
        pl.when(is_shown, "signs_differ").then(pl.lit("`harmonic` is a plain mean, as the signs differ")),
    )
    rows = table.filter(having(table, is_plain_score))
    flags = pl.concat(rows.select("config_id", flag=kind) for kind in kinds).drop_nulls()
    counts = flags.group_by("flag", maintain_order=True).agg(pl.col("config_id").n_unique())
    return [f"In {plural(count, 'row')}, {flag}." for flag, count in counts.rows()]


def caveats(scores: pl.DataFrame, presets: Presets) -> Iterator[str]:
    main = with_labels(scores).filter("is_main", subset=POOLED).to_dicts()
    for where, rows in grouped(main, lambda row: f"{embedder_of(row, presets)} on {row['dataset']}").items():
        reasons = [row["null_reason"] for row in rows if row["null_reason"]]
        nulls = [f"no score for {plural(len(reasons), 'configuration')} ({reasons[0]})"] if reasons else []
        if found := [*filter(None, dict.fromkeys(map(caveat_words, rows))), *gaps_of(rows), *nulls]:
            yield f"{where}: {', '.join(found)}."

"""Test data that a fit or a choice has seen already."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from icds_core.base.errors import IcdsError, counted
from icds_core.base.progress import log
from icds_core.cache import Store
from icds_core.datasets.combining import shared_pairs
from icds_core.datasets.dataset import FEWEST_PAIRS
from icds_core.datasets.source import DatasetSource
from icds_core.datasets.texts import Texts
from icds_core.evaluation.plan import Plan
from icds_core.transforms.base import SCORED


def leak_checks(plan: Plan, store: Store) -> list[Callable[[], None]]:
    """To be called before any work is spent."""
    meetings: dict[tuple[Texts, str], DatasetSource] = {}
    for cell in plan.every_cell:
        transform = cell.recipe.transform
        fitted = transform.inputs if transform and SCORED not in str(transform.fit_on).split("+") else []
        for texts in (*fitted, *cell.embedder.model.fitted_on):
            if isinstance(texts, Texts) and not cell.parts:
                meetings[texts, cell.dataset.name] = cell.dataset
    checks = [partial(_warn_of_shared_texts, texts, dataset, store) for (texts, _), dataset in meetings.items()]
    for study in plan.studies:
        dev, test = (
            [study.candidates[0][name].dataset for name in names] for names in (study.dev_sets, study.test_sets)
        )
        checks.append(partial(_require_unseen_pairs, study.name, dev, test))
    return [*checks]


def _warn_of_shared_texts(texts: Texts, dataset: DatasetSource, store: Store) -> None:
    """A text to fit on that was named for its own sake may still hold some of the texts that are scored."""
    sentences, scored = texts.sentences(store), dataset.data.bare_texts.str.strip_chars().unique()
    if shared := int(scored.is_in(pl.concat([sentences["text"], sentences["whole"]]).implode()).sum()):
        total = counted(len(scored), "text")
        log.warning("%s is fitted on, and holds %s of the %s of %s.", texts.name, f"{shared:,}", total, dataset.name)


def _require_unseen_pairs(study: str, dev: Sequence[DatasetSource], test: Sequence[DatasetSource]) -> None:
    if all((~shared_pairs(each.data, [other.data for other in test])).sum() < FEWEST_PAIRS for each in dev):
        raise IcdsError(
            f"The study '{study}' has nothing to choose on: its test sets hold the pairs of "
            f"{', '.join(each.name for each in dev)}. A study needs test pairs that it has not seen."
        )

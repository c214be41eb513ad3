"""Test data that a fit or a choice has seen already."""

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


def warn_of_shared_texts(plan: Plan, store: Store) -> None:
    """A text to fit on that was named for its own sake may still hold some of the texts that are scored."""
    meetings: dict[tuple[Texts, str], DatasetSource] = {}
    for cell in plan.every_cell:
        transform = cell.recipe.transform
        fitted = transform.inputs if transform and SCORED not in str(transform.fit_on).split("+") else []
        for texts in (*fitted, *cell.embedder.model.fitted_on):
            if isinstance(texts, Texts) and not cell.parts:
                meetings[texts, cell.dataset.name] = cell.dataset
    for (texts, name), dataset in meetings.items():
        sentences, scored = texts.sentences(store), dataset.data.bare_texts.str.strip_chars().unique()
        if shared := int(scored.is_in(pl.concat([sentences["text"], sentences["whole"]]).implode()).sum()):
            log.warning(
                "%s is fitted on, and holds %s of the %s of %s.",
                texts.name,
                f"{shared:,}",
                counted(len(scored), "text"),
                name,
            )


def require_unseen_pairs(plan: Plan) -> None:
    """Before any work is spent on a study that would have nothing to choose on."""
    for study in plan.studies:
        dev, test = (
            [study.candidates[0][name].dataset.data for name in names] for names in (study.dev_sets, study.test_sets)
        )
        if all((~shared_pairs(each, test)).sum() < FEWEST_PAIRS for each in dev):
            raise IcdsError(
                f"The study '{study.name}' has nothing to choose on: its test sets hold the pairs of "
                f"{', '.join(study.dev_sets)}. A study needs test pairs that it has not seen."
            )

"""Test data that a fit or a choice has seen already."""

from itertools import product

import polars as pl

from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.texts import Texts
from icds_core.embedding.transforms.transform import SCORED
from icds_core.errors import IcdsError, counted
from icds_core.evaluation.plan import Plan
from icds_core.progress import log
from icds_core.store import Store


def warn_of_shared_texts(plan: Plan, store: Store) -> None:
    """A text to fit on that was named for its own sake may still hold some of the texts that are scored."""
    meetings: dict[tuple[Texts, str], DatasetSource] = {}
    for cell in plan.every_cell:
        transform = cell.recipe.transform
        fitted = transform.inputs if transform and SCORED not in str(transform.fit_on).split("+") else []
        for texts in (*fitted, *cell.embedder.model.documents):
            if isinstance(texts, Texts):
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


def check_shared_pairs(plan: Plan) -> None:
    """A study promises an unseen test set, so it is refused if most of either set is in the other."""
    datasets = {cell.dataset.name: cell.dataset for cell in plan.every_cell}
    in_studies = [meeting for study in plan.studies for meeting in product(study.dev_sets, study.test_sets)]
    dev_sets = plan.suite.settings.choose_on or ()
    for dev, test in dict.fromkeys([*in_studies, *product(dev_sets, sorted(datasets.keys() - set(dev_sets)))]):
        if not {dev, test} <= datasets.keys():
            continue
        seen, scored = _pairs(datasets[dev]), _pairs(datasets[test])
        if shared := seen.join(scored, on=seen.columns).height:
            message = f"{dev} is chosen on, and holds {shared:,} of the {counted(scored.height, 'pair')} of {test}."
            if in_studies and 2 * shared > min(seen.height, scored.height):
                raise IcdsError(f"{message} A study needs test pairs that it has not seen.")
            log.warning("%s", message)


def _pairs(dataset: DatasetSource) -> pl.DataFrame:
    """The distinct ones, whichever text comes first."""
    sides = pl.col("text_a", "text_b").str.strip_chars()
    return dataset.data.items.select(one=pl.min_horizontal(sides), other=pl.max_horizontal(sides)).unique()

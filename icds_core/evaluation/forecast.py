"""What a first plan tells of the work to come, so that workers can start while the plan is completed."""

from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.scoring import stored_scores
from icds_core.execution.work import Forecast
from icds_core.transforms.fitting import PARTS, fits_of

_MODULES = ("icds_core.evaluation.computing",)
_JOBS_AFTER_READING = 8  # a file that is worth a worker has at least so many shards, unless its texts are few


def forecast(plan: Plan | None, finder: Finder) -> Forecast | None:
    """None unless there will surely be work. A download may fail, and leave nothing to do."""
    needs = {need.kind for need in finder.needs.unmet.values()}
    if "read" in needs:
        return Forecast(1, _JOBS_AFTER_READING, False, _MODULES)
    if plan is None or (finder.needs.downloads and "build" not in needs):
        return None
    cells = plan.cells
    if "build" not in needs:
        cells = [cell for cell, scored in zip(cells, stored_scores(cells, finder.store), strict=True) if not scored]
    if not cells:
        return None
    first = max((cell.embedder.model for cell in cells), key=lambda model: model.uses_gpu)
    is_fitted = first.uses_gpu and any(fits_of(cell.recipe.transform, cell.recipe.view) for cell in cells)
    jobs = len({(cell.embedder.model, cell.dataset.name) for cell in cells}) + PARTS * is_fitted
    return Forecast(jobs, jobs, first.uses_gpu, (*_MODULES, *first.modules))

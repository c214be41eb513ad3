"""The flow that turns a corpus into dependency counts."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows.run_options import RunOptions
from flows.running import cancelled_if_busy, run_name, running
from icds_core.catalog.entries import load_catalog
from icds_core.corpus.build import Built, build_corpus
from icds_core.corpus.settings import CorpusSettings
from tasks.dashboard_output import publish_tables


def _subject(out: str | Path) -> str:
    return Path(out).absolute().name


@flow(name="icds-corpus", flow_run_name=lambda: run_name(_subject(flow_run.parameters["out"])), persist_result=False)
@cancelled_if_busy
def count_corpus(
    settings: CorpusSettings,
    out: str | Path,
    catalogs: tuple[str | Path, ...] = (),
    workers: int | None = None,
    where: RunOptions | None = None,
) -> Built:
    """Reads, samples, parses, counts and merges in Ray actors, doing only what the store lacks."""
    with running(_subject(out), Path(out), where or RunOptions(), workers) as runner:
        built = build_corpus(settings, out, load_catalog([*map(Path, catalogs)]), runner)
        publish_tables("Corpus", _subject(out), [built.summary(out)])
        return built

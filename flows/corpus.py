"""The flow that turns a corpus into dependency counts."""

from contextlib import ExitStack
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows.build import build_dataset
from icds_core.catalog.entries import load_catalog
from icds_core.corpus.build import Built, build_corpus
from icds_core.corpus.settings import CorpusSettings
from tasks.runner import PrefectRunner


@flow(name="icds-corpus", flow_run_name=lambda: Path(flow_run.parameters["out"]).absolute().name, persist_result=False)
def count_corpus(
    settings: CorpusSettings, out: Path, catalogs: tuple[Path, ...] = (), workers: int | None = None
) -> Built:
    """Reads, samples, parses, counts and merges in Ray actors, doing only what the store lacks."""
    with ExitStack() as cleanup:
        return build_corpus(settings, out, load_catalog(catalogs), PrefectRunner(cleanup, build_dataset, workers))

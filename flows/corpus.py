"""The flow that counts a corpus. Deployments name this module, so it stays where it is."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows.running import cancelled_if_busy, run_name, running
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.corpus.build import CorpusBuild
from icds_core.corpus.folder import CorpusSettings
from tasks import stages
from tasks.dashboard import publish_tables
from tasks.placement import RunOptions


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
) -> CorpusBuild:
    """Reads, samples, parses, counts and merges in Ray actors, doing only what the store lacks."""
    with running(_subject(out), Path(out), where or RunOptions(), workers) as executor:
        build = CorpusBuild(settings, out, Finder(load_catalog([*map(Path, catalogs)])), executor)
        with build.store.in_use():
            build = stages.fetch_corpus(build)
            build = stages.read_corpus(build)
            build = stages.parse_corpus(build)
            build = stages.count_corpus(build)
            build = stages.write_corpus(build)
            build = stages.train_word2vec(build)
        publish_tables("Corpus", _subject(out), [build.summary()])
        return build

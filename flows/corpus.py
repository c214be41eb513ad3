"""The flow that counts a corpus. Deployments name this module, so it stays where it is."""

from pathlib import Path

from flows.running import icds_flow, running, show
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.corpus.build import CorpusBuild
from icds_core.corpus.folder import CorpusSettings
from tasks import stages
from tasks.placement import RunOptions


@icds_flow("icds-corpus", lambda given: Path(given["out"]).absolute().name)
def count_corpus(
    settings: CorpusSettings,
    out: str | Path,
    catalogs: tuple[str | Path, ...] = (),
    workers: int | None = None,
    where: RunOptions | None = None,
) -> CorpusBuild:
    """Reads, samples, parses, counts and merges in Ray actors, doing only what the store lacks."""
    with running(Path(out), where or RunOptions(), workers) as executor:
        build = CorpusBuild(settings, out, Finder(load_catalog([*map(Path, catalogs)])), executor)
        with build.store.in_use():
            stages.in_turn(stages.counting, build)
        show("Corpus", [summary := build.summary()], " ".join(summary.notes))
        return build

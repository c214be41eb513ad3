"""`icds train`: teaching a sentence encoder from a corpus's trees."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli import options
from flows.cli.options import as_setting, finder_for, print_table
from icds_core.base.errors import IcdsError


def train(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="An English corpus. By default WordNet's examples and Wikipedia."),
    ] = None,
    embedder: Annotated[str, typer.Option(metavar="NAME", help="The sentence encoder to teach.")] = "minilm",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model's folder; by default `taught`, unless --examples.")
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the examples as Parquet. With no --out, do no more.")
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="SETTINGS", help="As in '{examples: 10000, back: 0.3}'.")] = "{}",
    parser: options.CorpusParser = "spacy",
    words: options.CorpusWords = "1M",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the draw, the edits and their order.")] = 0,
    language: options.CorpusLanguage = None,
    format: options.CorpusFormat = None,
    encoding: options.CorpusEncoding = None,
    cluster: options.Cluster = None,
    store: options.StorePlace = None,
    workers: options.Workers = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    wait: options.Wait = 0,
    catalog: options.CatalogFiles = None,
) -> None:
    """Teach a sentence encoder who did what to whom, with no labels. A stopped run resumes."""
    from flows.cli.launch import options_unless_submitted
    from icds_core.base.folders import require_disk
    from icds_core.base.settings import validate
    from icds_core.train import Training, TrainSettings
    from tasks.cluster import require_lasting, takes_jobs
    from tasks.local_prefect import prefect_server

    target = out or examples or Path("taught")
    for path in filter(None, (target, examples)):
        require_disk(path)
        if takes_jobs(cluster) and not path.is_absolute():
            raise IcdsError(f"A Ray job's folder is temporary, so {path} would be lost. Give a path on a shared mount.")
        require_lasting(path, None)
    where = options_unless_submitted(target, cluster, store, cpus_per_worker, gpus_per_worker, wait)
    corpus = {"sources": sources or (), "parser": as_setting(parser), "words": words, "seed": seed}
    corpus |= {"language": language, "format": format, "encoding": encoding}
    values = {"corpus": corpus, "embedder": as_setting(embedder), "recipe": as_setting(recipe), "examples": examples}
    settings = validate(TrainSettings, values | {"out": out if examples else target}, "train")
    with where.store_chosen():
        Training(settings, finder_for(catalog))  # bad input is reported before any server starts
    with prefect_server():
        from flows.train import train_encoder

        done = train_encoder(settings, target, tuple(catalog or ()), workers, where)
    if done.gains:
        print_table(done.gains)
    if examples:
        print(f"Wrote {done.examples.height:,} examples to {examples}.")
    if settings.out:
        print(f"Taught {done.teacher.name} on {done.examples.height:,} examples. The model is in {settings.out}.")

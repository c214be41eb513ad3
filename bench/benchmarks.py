"""The seven similarity sets, from nothing stored to the scores: `icds run standard` beside MTEB."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import icds_core
from bench.commands import icds, timed
from bench.timing import Row, faster, side_by_side, within

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def rows(rounds: int) -> Iterator[Row]:
    """Each side is a new process. Ours also starts Prefect and Ray, and gives intervals, controls and a report."""
    with tempfile.TemporaryDirectory() as name:
        icds_core.load_dataset("seven-set-mean").write_parquet(pairs := Path(name, "pairs.parquet"))

        def ours() -> dict[str, float]:
            with tempfile.TemporaryDirectory() as scratch:
                icds(
                    "run", "standard", "--embedder", "minilm", "--store", f"{scratch}/store", "--out", f"{scratch}/out"
                )
                scores = icds_core.scan("scores", f"{scratch}/out").filter(
                    composition="model", subset="all", metric="spearman"
                )
                return dict(scores.select("dataset", "value").collect().rows())

        def theirs() -> dict[str, float]:
            return json.loads(timed(sys.executable, "-m", __name__, pairs).output.splitlines()[-1])

        seconds, (mine, mtebs) = side_by_side(ours, theirs, rounds=rounds)
    agreement = within(1e-3, max(abs(mine[name] - value) for name, value in mtebs.items()))
    yield faster(1, "the seven sets with MiniLM, beside MTEB", *seconds, agreement)


def by_mteb(pairs: pl.DataFrame) -> dict[str, float]:
    """Its own task and model classes, on the very same pairs."""
    import datasets
    import mteb
    from mteb.abstasks.sts import AbsTaskSTS

    def task(name: str, rows: pl.DataFrame) -> AbsTaskSTS:
        class Local(AbsTaskSTS):
            min_score, max_score = 0, 5
            metadata = mteb.TaskMetadata(
                name=name,
                description=name,
                type="STS",
                eval_langs=["eng-Latn"],
                main_score="cosine_spearman",
                dataset={"path": name, "revision": "1"},
            )

            def load_data(self, *_: object, **__: object) -> None:
                columns = rows.select(sentence1="text_a", sentence2="text_b", score="gold").to_dict(as_series=False)
                self.dataset = datasets.DatasetDict({"test": datasets.Dataset.from_dict(columns)})
                self.data_loaded = True

        return Local()

    tasks = [task(name, rows) for (name,), rows in pairs.group_by("subset", maintain_order=True)]
    model = mteb.SentenceTransformerEncoderWrapper(MODEL)
    results = mteb.evaluate(model, tasks, cache=None, co2_tracker=False, show_progress_bar=False)
    return {each.task_name: each.scores["test"][0]["main_score"] for each in results}


if __name__ == "__main__":
    print(json.dumps(by_mteb(pl.read_parquet(sys.argv[1]))))

"""How close a corpus's counts are to another count of the same text, on its commonest subjects and objects.

python bench/compare_counts.py OURS.parquet THEIRS.parquet
"""

import sys

import polars as pl

from icds_core.corpus.folder import TRIPLE

COMMONEST, TOLERANCE = 1_000, 0.15


def main(ours: str, theirs: str) -> None:
    reference = pl.scan_parquet(theirs).filter(pl.col("relation").is_in(["nsubj", "obj"]))
    both = reference.top_k(COMMONEST, by=["count", *TRIPLE]).join(pl.scan_parquet(ours), TRIPLE, "left", suffix="_ours")
    gaps = both.with_columns(gap=(pl.col("count_ours").fill_null(0) / pl.col("count") - 1).abs()).collect()
    print(f"{(gaps['gap'] <= TOLERANCE).sum()} of {COMMONEST:,} are within {TOLERANCE:.0%}. The furthest:")
    print(gaps.top_k(10, by="gap"), f"The median gap is {gaps['gap'].median():.4f}.", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

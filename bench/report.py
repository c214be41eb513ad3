"""How soon a report of 10,000 cells opens in Chromium, beside that of `quick`."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import icds_core
from bench.commands import fresh_store, icds
from bench.timing import Row, at_most, side_by_side
from icds_core.base.folders import mirror
from tests.support.browser import QUIET


def _large_report(scratch: Path, cells: int) -> Path:
    """A sweep of μ, on five parts of STS-B."""
    files = [scratch / f"part-{number}.parquet" for number in range(5)]
    for file, part in zip(files, icds_core.load_dataset("stsb-test").iter_slices(200), strict=False):
        part.select("text_a", "text_b", "gold").write_parquet(file)
    sweep = [{"lambda": 1, "mu": float(mu)} for mu in np.linspace(-2, 1, cells // len(files)).round(6)]
    table = Path(mirror() or ".", "vectors_sample/vectors.bin")
    icds_core.score(files, embedder=table, composition=sweep, language="en", out=scratch / "large")
    return scratch / "large/report.html"


def _open(browser: Browser, file: Path) -> None:
    with browser.new_page(offline=True) as page:
        page.goto(file.as_uri())
        page.wait_for_selector("#board tbody tr")


def rows(cells: int) -> Iterator[Row]:
    with fresh_store() as scratch, sync_playwright() as playwright:
        icds("run", "quick", "--out", scratch / "quick")
        files = _large_report(scratch, cells), scratch / "quick/report.html"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        seconds, _ = side_by_side(*(partial(_open, browser, file) for file in files), rounds=7)
        sizes = " and ".join(f"{file.stat().st_size / 1e6:.1f} MB" for file in files)
    yield at_most(3, f"opening a report of {cells:,} cells, beside that of `quick`", *seconds, sizes)

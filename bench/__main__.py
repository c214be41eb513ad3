"""Measures ICDS beside its peers, and checks that both give the same answer: python -m bench [PART...]

It needs ICDS_MIRROR. Run it on a machine that is doing nothing else.
"""

import logging
import os
import platform
import sys
from importlib import import_module

from bench.timing import HEADER

PARTS = {
    "static": ("static", "rows"),
    "encoding": ("encoders", "encoding", 1_000),  # pairs of SICK
    "composing": ("encoders", "composing"),
    "static-encoder": ("systems", "static_rows", 100_000),  # sentences
    "minilm-encoder": ("systems", "transformer_rows", 100_000),
    "interfaces": ("interfaces", "rows", 100_000, 3_000),  # texts; and for a network or a parser
    "one-text": ("interfaces", "one_text_rows", 500),  # calls
    "int8": ("interfaces", "int8_rows"),
    "greedy": ("interfaces", "greedy_rows", 1_000),  # texts on each side
    "encode-memory": ("systems", "memory_rows", 100_000),
    "plug-in": ("systems", "plugin_rows"),
    "roles": ("roles", "rows", 3_000),  # sentences
    "text": ("corpora", "text_to_counts", 20),  # files, of 160,000 words each
    "conllu": ("corpora", "conllu_to_counts", 40),  # copies of a treebank
    "start": ("commands", "starting"),
    "again": ("commands", "running_again"),
    "standard": ("benchmarks", "rows", 2),  # rounds
    "growth": ("growth", "rows"),
    "fits": ("fits", "rows"),
    "driver": ("scaling", "driver_rows", 1_000_000),  # pairs
    "workers": ("scaling", "worker_rows", 1_000_000),
    "workers-sleeping": ("scaling", "sleeping_rows", 16, 20_000),
    "workers-corpus": ("scaling", "corpus_rows", "40M"),
    "large-report": ("scaling", "report_rows", 1_000_000),
    "workers-quick": ("scaling", "suite_rows", "quick"),
    "workers-beyond": ("scaling", "suite_rows", "beyond"),
    "report": ("report", "rows", 10_000),  # cells
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
if not os.environ.get("ICDS_MIRROR"):
    sys.exit("Set ICDS_MIRROR to the folder of the public data.")
logging.getLogger("icds").setLevel(logging.ERROR)
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
print(f"{platform.platform()}, {os.cpu_count()} cores\n\n{HEADER}")
for part in sys.argv[1:] or PARTS:
    module, function, *sizes = PARTS[part]
    for row in getattr(import_module(f"bench.{module}"), function)(*sizes):
        print(row, flush=True)

"""Runs a command, and prints its wall time and the peak memory of all its processes together.

    python bench/footprint.py icds run quick

Memory is the proportional set size (Linux), so pages that workers share are counted once.
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def memory_in_use(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def main(command: list[str]) -> int:
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command) as child:
        root = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, memory_in_use(root))
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
    print(f"{time.monotonic() - started:.0f} s, peak {peak / 1e9:.2f} GB", file=sys.stderr)
    return child.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

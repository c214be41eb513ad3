"""Which texts share a forward pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from icds_core.arrays import Ints
from icds_core.hardware import is_device_full
from icds_core.progress import log

SMALLER_BATCHES = "The GPU ran out of memory, so smaller batches are taken."


@dataclass
class TokenBudget:
    """The most tokens in a pass, padding included. It halves whenever the device runs out of memory."""

    tokens: int
    padding: float  # the share of a pass's longest text by which another may be shorter

    def spend(self, lengths: Sequence[int] | Ints, run: Callable[[Ints], None]) -> None:
        """Calls `run` with batches of text numbers, the longest first. A text with no token is in none."""
        order = np.argsort(-np.asarray(lengths, np.int64), kind="stable")
        ordered, start = np.asarray(lengths, np.int64)[order], 0
        before = self.tokens
        while start < len(order) and (longest := int(ordered[start])):
            alike = int(np.searchsorted(-ordered, -max(1, longest * (1 - self.padding)), "right"))
            stop = min(alike, start + max(1, self.tokens // longest))
            try:
                run(order[start:stop])
            except Exception as error:
                if not is_device_full(error) or stop - start == 1:
                    self.tokens = before  # the memory went to something else, which the caller must shrink
                    raise
                self.tokens = (stop - start) * longest // 2
                log.warning("%s", SMALLER_BATCHES)
            else:
                start = stop

"""Which texts share a forward pass, and how the passes share the processor."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from icds_core.base.arrays import Ints
from icds_core.base.hardware import is_device_full
from icds_core.base.progress import log

SMALLER_BATCHES = "The GPU ran out of memory, so smaller batches are taken."


@dataclass
class TokenBudget:
    """The size of a pass in tokens, padding included. It halves whenever the device runs out of memory."""

    tokens: int
    pad_up_to: int  # a pass that is smaller than this takes in shorter texts too
    shortest_share: float = 0.65  # of its longest text

    def batches(self, lengths: Ints) -> Iterator[Ints]:
        """Of text numbers, the longest first. A text with no token is in none."""
        order = np.argsort(-lengths, kind="stable")
        descending, start = -lengths[order], 0
        while start < len(order) and (longest := -int(descending[start])):
            equal, alike = np.searchsorted(descending, [-longest, -longest * self.shortest_share], "right").tolist()
            stop = min(
                max(equal, min(alike, start + self.pad_up_to // longest)), start + max(1, self.tokens // longest)
            )
            yield order[start:stop]
            start = stop

    def spend(self, lengths: Ints, run: Callable[[Ints], None]) -> None:
        """One pass at a time."""
        before, left = self.tokens, lengths.copy()
        while left.any():
            try:
                for batch in self.batches(left.copy()):
                    run(batch)
                    left[batch] = 0
            except Exception as error:
                if not is_device_full(error) or len(batch) == 1:
                    self.tokens = before  # the memory went to something else, which the caller must shrink
                    raise
                self.tokens = len(batch) * int(lengths[batch[0]]) // 2
                log.warning("%s", SMALLER_BATCHES)

    def spend_on_cores(self, lengths: Ints, run: Callable[[Ints], None]) -> None:
        """A pass on each core at once, which is a fifth faster than all cores on one pass."""
        import torch

        cores, batches = torch.get_num_threads(), list(self.batches(lengths))
        if cores == 1 or len(batches) < 2 * cores:
            return self.spend(lengths, run)

        def alone(batch: Ints) -> None:
            if torch.get_num_threads() != 1:
                torch.set_num_threads(1)
            run(batch)

        try:
            with ThreadPoolExecutor(cores) as pool:
                list(pool.map(alone, sorted(batches, key=lambda batch: -len(batch) * lengths[batch[0]])))
        finally:
            torch.set_num_threads(cores)

"""The device and the memory of this process, and the network that a worker keeps loaded."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from icds_core.base.errors import IcdsError

DEVICE_VARIABLE = "ICDS_DEVICE"


def threads() -> int:
    """A worker is told its share; any other process has the machine."""
    told = os.environ.get("OMP_NUM_THREADS", "")
    return int(told) if told.isdigit() and int(told) else os.cpu_count() or 1


def device() -> str:
    """The one that ICDS_DEVICE names, or else a GPU if this process can see one. It imports PyTorch."""
    import torch

    chosen = os.environ.get(DEVICE_VARIABLE) or ("cuda" if torch.cuda.is_available() else "cpu")
    if chosen not in ("cpu", *(["cuda"] * torch.cuda.is_available())):
        raise IcdsError(f"{DEVICE_VARIABLE} is '{chosen}'. It may be cpu, or cuda where PyTorch sees a GPU.")
    return chosen


def is_device_full(error: BaseException) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(error, torch.OutOfMemoryError)


def collect_garbage_seldom() -> None:
    """For processes of our own. Python's default spends a fifth of our imports' time on looking for cycles."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)


T = TypeVar("T")

_kept: dict[Hashable, Any] = {}
_is_worker = False


def keep_networks() -> None:
    global _is_worker
    _is_worker = True


def network(key: Hashable, load: Callable[[], T]) -> T:
    if not _is_worker:
        return load()
    if key not in _kept:
        drop_network()
        _kept[key] = load()
    return cast("T", _kept[key])


def drop_network() -> None:
    if _kept:
        _kept.clear()
        gc.unfreeze()  # it may have been frozen with the libraries that were imported for it
        gc.collect()
        gc.freeze()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()

"""The store in S3-compatible storage. Each node keeps copies of the files that it has needed."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from icds_core.base.errors import full_disk_named
from icds_core.base.hashing import digest
from icds_core.cache.entries import MANIFEST, Draft, Records, Store, Stored, entry_name, records_of
from icds_core.io.buckets import PARALLEL_REQUESTS, Bucket
from icds_core.io.checksums import checksum
from icds_core.io.copies import copies_folder

T = TypeVar("T")

PASSING_SECONDS = 600
# Or a node would end up with the whole corpus, or with every cell's predictions.
_READ_ONCE = ("corpus-articles", "corpus-parses", "inputs", "encoded", "predictions")


def _passing_copies() -> Path:
    """A folder for each stretch of time. Those before the last but one are removed."""
    root, now = copies_folder() / "passing", int(time.time() // PASSING_SECONDS)
    for folder in root.glob("*"):
        if folder.name not in (str(now), str(now - 1), str(now + 1)):
            shutil.rmtree(folder, ignore_errors=True)
    return root / str(now)


def object_name(entry: str, name: str, records: Records) -> str:
    """With the content in the name, two nodes that make one entry at once cannot mix their files."""
    return f"{entry}/{records[name]['sha256'][:12]}-{name}"


@dataclass(frozen=True)
class BucketStore(Store):
    def each(self, action: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return list(pool.map(action, items))

    def address(self, reference: str) -> str:
        stage, key, name = reference.rsplit("/", 2)
        stored = self.require(stage, key)
        return f"{self.place}/{object_name(stored.name, name, stored.records)}"

    def keys(self, stage: str) -> list[str]:
        names = (each.name.rsplit("/", 2) for each in self.place.files(entry_name(stage, "")))
        return sorted(key for _, key, name in names if name == MANIFEST)

    @contextmanager
    def put(self, stage: str, key: str) -> Iterator[Draft]:
        entry = entry_name(stage, key)
        copies_folder().mkdir(parents=True, exist_ok=True)
        with full_disk_named(copies_folder()), tempfile.TemporaryDirectory(dir=copies_folder(), prefix=".") as scratch:
            (draft := Draft(Path(scratch, "entry"))).folder.mkdir()
            yield draft
            records = records_of(draft.folder)
            if self.get(stage, key) is None:  # the first stays, as in a folder
                for name in records:
                    self.place.take(object_name(entry, name, records), draft.folder / name)
                self.place.write(f"{entry}/{MANIFEST}", json.dumps({"files": records, "facts": draft.facts}).encode())

    def checked(self, stored: Stored, names: Iterable[str], *, in_full: bool = False) -> Path:
        assert isinstance(self.place, Bucket)
        passing = in_full or stored.stage.partition("/")[0] in _READ_ONCE
        content = digest({name: each["sha256"] for name, each in stored.records.items()})
        folder = (_passing_copies() if passing else copies_folder() / "store") / content
        for name in names:
            file, expected = folder / name, stored.records[name]["sha256"]
            if not in_full and file.exists() and checksum(file) == expected:
                continue
            with full_disk_named(copies_folder()), suppress(FileNotFoundError):
                self.place.download(self.place.key(object_name(stored.name, name, stored.records)), file)
                if checksum(file) == expected:
                    continue
            raise self._damaged(stored)
        return folder

    def _looks_whole(self, stored: Stored) -> bool:
        sizes = {each.name: each.size for each in self.place.files(stored.name)}
        records = stored.records
        return all(sizes.get(object_name(stored.name, name, records)) == records[name]["size"] for name in records)

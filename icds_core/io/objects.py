"""A large file that is read in its bucket, by ranges, and never copied whole."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import IO, Any

from icds_core.base.hashing import digest
from icds_core.io.buckets import Bucket
from icds_core.io.folders import File

BYTES_PER_REQUEST = 2**20


@dataclass(frozen=True)
class RemoteFile:
    """What the corpus readers use of a `Path`."""

    bucket: Bucket
    file: File  # named by its key

    def __str__(self) -> str:
        return f"s3://{self.bucket.name}/{self.file.name}"

    @property
    def suffixes(self) -> list[str]:
        return PurePosixPath(self.file.name).suffixes

    @property
    def checksum(self) -> str:
        """From the server's own, so that the file need not be read for it."""
        return digest(self.file.size, self.file.version)

    def resolve(self) -> str:
        return str(self)

    def stat(self) -> Any:
        return SimpleNamespace(st_size=self.file.size)

    def open(self, mode: str) -> IO[bytes]:
        return io.BufferedReader(_Ranges(self._range, self.file.size), BYTES_PER_REQUEST)

    def _range(self, start: int, stop: int) -> bytes:
        """The server refuses it if the file has changed since it was listed."""
        return self.bucket.content(self.file.name, IfMatch=self.file.version, Range=f"bytes={start}-{stop - 1}")


def remote_files(address: str) -> list[RemoteFile]:
    """The file at an address, or all below it."""
    bucket = Bucket.at(address)
    key, found = bucket.prefix, bucket.objects(bucket.prefix)
    return [RemoteFile(bucket, each) for each in found if not key or f"{each.name}/".startswith(f"{key}/")]


class _Ranges(io.RawIOBase):
    """A request for each read, so that no connection is left to time out while a worker parses."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._size)
        content = self._fetch(self._position, stop) if stop > self._position else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

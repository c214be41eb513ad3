"""Folders, files and the store in S3, their local copies, and the lock between two writers.

It needs only that a listing shows what was just written. Ages go by the server's clock.
"""

import io
import os
import random
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any, TypeVar

from icds_core.base.errors import IcdsError, LostConnectionError, StorageError, describe, full_disk_named
from icds_core.base.folders import BusyError, File, Folder, LocalFolder, StillHeld
from icds_core.base.hashing import checksum, digest
from icds_core.base.paths import home, written_aside
from icds_core.base.progress import log
from icds_core.base.store import MANIFEST, Draft, Records, Store, Stored, entry_name, records_of


def copies_folder() -> Path:
    """Holds all that is only a copy of something in a bucket, or on another node."""
    return home() / "copies"


def _copies_of(bucket: "Bucket") -> LocalFolder:
    return LocalFolder(copies_folder() / "buckets" / digest(bucket.endpoint, bucket.name)[:12])


def copy_path(bucket: "Bucket") -> Path:
    return _copies_of(bucket).root / bucket.name / bucket.prefix


def fresh_copy(bucket: "Bucket", key: str) -> Path:
    """Of a file or a folder. Only what has changed is fetched, and what the bucket lacks is not there."""
    copies = _copies_of(bucket)
    root = copies.root / bucket.name
    with copies.lock(".lock"):
        versions = {each.name: each.version for each in bucket.objects(key) if _belongs(each.name, key)}
        if odd := [name for name in versions if {"", ".", ".."} & set(name.split("/"))]:
            raise IcdsError(f"s3://{bucket.name}/{odd[0]} has a name that no file can have.")
        target = root / key
        for file in [target, *target.rglob("*"), *target.parent.glob("*.np[yz]")]:
            name = file.relative_to(root).as_posix()
            if file.is_file() and _belongs(name, key) and name not in versions:
                file.unlink()
        if key in versions or not versions:
            shutil.rmtree(target, ignore_errors=True)  # it was a folder
        for name, version in versions.items():
            note = copies.root / ".versions" / digest(name)
            if not ((root / name).exists() and note.exists() and note.read_text() == version):
                note.parent.mkdir(exist_ok=True)
                note.unlink(missing_ok=True)
                try:
                    note.write_text(bucket.download(name, root / name))
                except FileNotFoundError:  # removed since it was listed
                    (root / name).unlink(missing_ok=True)
    return target


def _belongs(name: str, key: str) -> bool:
    """gensim saves a large model's arrays beside it. Hidden files, such as locks, stay behind."""
    if any(part.startswith(".") for part in name[len(key) :].split("/")[bool(key) :]):
        return False
    beside = name.startswith(f"{key}.") and name.endswith((".npy", ".npz"))
    return not key or name == key or name.startswith(f"{key}/") or beside


LAPSES_AFTER_SECONDS = 60.0


@contextmanager
def lease(folder: Folder, name: str, *, shared: bool, wait: bool) -> Iterator[StillHeld]:
    marker, told = f"{name}/{'shared' if shared else 'sole'}-{uuid.uuid4().hex}", False
    try:
        while _has_rival(folder, name, marker, shared):
            folder.delete([marker])
            if not wait:
                raise BusyError(f"{folder} is in use.")
            if not told:
                log.info("Waiting for another run that is using %s.", folder)
                told = True
            time.sleep(random.uniform(0.2, 2))
        with _renewed(folder, marker) as still_held:
            yield still_held
    finally:
        with suppress(StorageError):  # it lapses
            folder.delete([marker])


def _has_rival(folder: Folder, name: str, marker: str, shared: bool) -> bool:
    folder.write(marker, b"held")
    times = {each.name: each.modified for each in folder.files(name)}
    if marker not in times:
        raise StorageError(f"{folder} does not list a file that was just written, so runs cannot share it safely.")
    now = times.pop(marker)
    lapsed = {other for other, renewed in times.items() if now - renewed > LAPSES_AFTER_SECONDS}
    folder.delete(lapsed)
    return any(not (shared and "/shared-" in other) for other in times.keys() - lapsed)


@contextmanager
def _renewed(folder: Folder, marker: str) -> Iterator[StillHeld]:
    released, renewed, longest_gap = threading.Event(), time.time(), 0.0  # the wall clock runs on in a laptop's sleep

    def renew() -> None:
        nonlocal renewed, longest_gap
        while not released.wait(LAPSES_AFTER_SECONDS / 6):
            with suppress(StorageError):
                started = time.time()
                folder.write(marker, b"held")
                renewed, longest_gap = started, max(longest_gap, time.time() - renewed)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield lambda: max(longest_gap, time.time() - renewed) < LAPSES_AFTER_SECONDS * 3 / 4
    finally:
        released.set()
        thread.join()


PARALLEL_REQUESTS = 16
_TRIES = 5  # of a request
_REFUSALS = ("403", "401", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")


def _own_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@cache
def _client(endpoint: str | None, _settings: tuple[tuple[str, str], ...]) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        retries={"mode": "standard", "total_max_attempts": _TRIES},
        max_pool_connections=PARALLEL_REQUESTS,
        # Not every S3-compatible server knows the optional checksums. The store has its own.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session().client("s3", endpoint_url=endpoint, config=config)


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str
    endpoint: str | None  # the driver's, for a node that names none of its own

    @classmethod
    def at(cls, address: str) -> "Bucket":
        name, _, prefix = address.removeprefix("s3://").partition("/")
        return cls(name, prefix, _own_endpoint())

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix}".rstrip("/")

    def key(self, name: str) -> str:
        return "/".join(filter(None, (self.prefix, name)))

    @contextmanager
    def requests(self) -> Iterator[Any]:
        """The client. A missing key raises FileNotFoundError, and every other failure a StorageError."""
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import (
            BotoCoreError,
            ClientError,
            ConnectionError,
            HTTPClientError,
            IncompleteReadError,
            NoCredentialsError,
        )

        # With no credentials, the client would ask a cloud's metadata address for some.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        try:
            yield _client(_own_endpoint() or self.endpoint, settings)
        except NoCredentialsError:
            raise StorageError(f"{self} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(2, "A file is missing", str(self)) from None
            if code == "NoSuchBucket":
                raise StorageError(f"{self}: there is no bucket '{self.name}'. Create it first.") from None
            if code in _REFUSALS:
                raise StorageError(f"{self} refuses these credentials ({code}).") from None
            is_busy = error.response["ResponseMetadata"].get("HTTPStatusCode", 0) in (429, 500, 502, 503, 504)
            kind = LostConnectionError if is_busy else StorageError
            raise kind(f"A request to {self} failed: {describe(error)}") from error
        except (ConnectionError, HTTPClientError, IncompleteReadError) as error:
            raise LostConnectionError(f"A request to {self} failed: {describe(error)}") from error
        except (BotoCoreError, Boto3Error) as error:
            raise StorageError(f"A request to {self} failed: {describe(error)}") from error

    def objects(self, start: str) -> list[File]:
        """All whose key begins with `start`, named by their keys."""
        with self.requests() as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=start)
            return [
                File(each["Key"], each["Size"], each["LastModified"].timestamp(), each["ETag"])
                for page in pages
                for each in page.get("Contents", ())
                if not each["Key"].endswith("/")
            ]

    def files(self, under: str = "") -> list[File]:
        found = self.objects(f"{self.key(under)}/".lstrip("/"))
        start = len(self.prefix) + bool(self.prefix)
        return [File(each.name[start:], each.size, each.modified, each.version) for each in found]

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.content(self.key(name))
        return None

    def content(self, key: str, **conditions: str) -> bytes:
        self._get(key, stream := io.BytesIO(), **conditions)
        return stream.getvalue()

    def _get(self, key: str, stream: IO[bytes], **conditions: str) -> str:
        """Gives the version. The client tries a request again by itself, but not one whose body is cut off."""
        from botocore.exceptions import HTTPClientError, IncompleteReadError

        tries_left = _TRIES
        with self.requests() as client:
            while True:
                answer, tries_left = client.get_object(Bucket=self.name, Key=key, **conditions), tries_left - 1
                try:
                    shutil.copyfileobj(answer["Body"], stream, 2**20)
                    return str(answer["ETag"])
                except (HTTPClientError, IncompleteReadError):
                    if not tries_left:
                        raise
                stream.seek(0)
                stream.truncate()

    def download(self, key: str, target: Path) -> str:
        """In one request, so that the file is of one version, which is returned."""
        with written_aside(target) as scratch, scratch.open("wb") as stream:
            return self._get(key, stream)

    def write(self, name: str, content: bytes) -> None:
        with self.requests() as client:
            client.put_object(Bucket=self.name, Key=self.key(name), Body=content)

    def take(self, name: str, file: Path) -> None:
        with self.requests() as client:
            client.upload_file(str(file), self.name, self.key(name))

    def move(self, name: str, target: str) -> None:
        with suppress(FileNotFoundError), self.requests() as client:
            client.copy({"Bucket": self.name, "Key": self.key(name)}, self.name, self.key(target))
        self.delete([name])

    def delete(self, names: Iterable[str]) -> None:
        with self.requests() as client:
            for name in names:
                client.delete_object(Bucket=self.name, Key=self.key(name))

    def clear(self, under: str) -> None:
        self.delete(each.name for each in self.files(under))

    def local(self, under: str = "") -> Path:
        return fresh_copy(self, self.key(under))

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[StillHeld]:
        return lease(self, name, shared=shared, wait=wait)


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
                stored = Stored(self, stage, key, records, draft.facts)
                self._publish(stored, self._versions(stored))

    def sound_copy(self, stored: Stored, names: Collection[str], *, in_full: bool) -> Path | None:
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
            return None
        return folder

    def _versions(self, stored: Stored) -> dict[str, str]:
        listed = {each.name: f"{each.size}-{each.version}" for each in self.place.files(stored.name)}
        return {name: listed.get(object_name(stored.name, name, stored.records), "") for name in stored.records}

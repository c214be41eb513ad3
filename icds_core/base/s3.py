"""Folders, files and the store in S3, by s3fs; their local copies; and the lock between two writers.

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
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any, TypeVar

from icds_core.base.errors import BUSY_STATUSES, IcdsError, LostConnectionError, StorageError, describe, full_disk_named
from icds_core.base.folders import File, LocalFolder, StillHeld, await_turn, copies_folder, written_aside
from icds_core.base.store import MANIFEST, Draft, Store, Stored, checksum, digest, entry_name, records_of

T = TypeVar("T")

PARALLEL_REQUESTS = 16
BYTES_PER_REQUEST = 2**20
LAPSES_AFTER_SECONDS = 60.0  # a lock that is not renewed
TRIES = 5
# A write that is given up too soon may still arrive, after its repeat has been undone. A download does no harm.
ANSWER_SECONDS, DOWNLOAD_SECONDS = 60, 15
SLOWEST_BYTES_PER_SECOND = 20_000
PASSING_SECONDS = 600
_MOST_LISTINGS = 10  # of files that change while they are copied
# These stages' copies pass, or a node would end up with the whole corpus, or with every cell's predictions.
_READ_ONCE = ("corpus-articles", "corpus-parses", "inputs", "encoded", "predictions", "packed", "shared-vectors")


def _own_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def _upload_seconds(size: int) -> float:
    """For all its tries. The client's own time-out starts only once the server has taken the content."""
    return TRIES * ANSWER_SECONDS + size / SLOWEST_BYTES_PER_SECOND


def _may_pass(error: Exception) -> bool:
    from botocore import exceptions as boto

    if isinstance(error, boto.ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"] in BUSY_STATUSES
    return isinstance(error, boto.ConnectionError)


@cache
def _file_system(endpoint: str | None, downloads: bool, _process: int, _settings: tuple[tuple[str, str], ...]) -> Any:
    """For one process and set of credentials. It remembers no listing, since others write too.

    Either botocore or s3fs repeats a request, or their tries would multiply. Only s3fs repeats a download that is cut.
    """
    from s3fs import S3FileSystem, set_custom_error_handler

    config = {
        "retries": {"mode": "standard", "total_max_attempts": 1 if downloads else TRIES},
        "read_timeout": DOWNLOAD_SECONDS if downloads else ANSWER_SECONDS,
        "max_pool_connections": PARALLEL_REQUESTS,
        # Not every S3-compatible server knows the optional checksums. The store has its own.
        "request_checksum_calculation": "when_required",
        "response_checksum_validation": "when_required",
    }
    s3 = S3FileSystem(endpoint_url=endpoint, config_kwargs=config, use_listings_cache=False, skip_instance_cache=True)
    s3.retries = TRIES if downloads else 1
    set_custom_error_handler(_may_pass)
    return s3


@dataclass(frozen=True)
class Bucket:
    """A `Folder` in S3."""

    name: str
    prefix: str
    endpoint: str | None  # the driver's, for a node that names none of its own

    @classmethod
    def at(cls, address: str) -> "Bucket":
        name, _, prefix = address.removeprefix("s3://").partition("/")
        return cls(name, prefix, _own_endpoint())

    def __str__(self) -> str:
        return f"s3://{self.path()}"

    def key(self, name: str) -> str:
        return "/".join(filter(None, (self.prefix, name)))

    def path(self, name: str = "") -> str:
        return f"{self.name}/{self.key(name)}".rstrip("/")

    @contextmanager
    def requests(self, *, downloads: bool = False) -> Iterator[Any]:
        """The file system. A missing key raises FileNotFoundError, and every other failure of S3 a StorageError."""
        from aiohttp import ClientError as CutOffError
        from botocore import exceptions as boto

        # With no credentials, the client would ask a cloud's metadata address for some.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        try:
            yield _file_system(_own_endpoint() or self.endpoint, downloads, os.getpid(), settings)
        except boto.NoCredentialsError:
            raise StorageError(f"{self} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None
        except (
            boto.ConnectionError,
            boto.HTTPClientError,
            boto.IncompleteReadError,
            CutOffError,
            TimeoutError,
        ) as error:
            raise LostConnectionError(f"A request to {self} failed: {describe(error)}") from error
        except boto.BotoCoreError as error:
            raise StorageError(f"A request to {self} failed: {describe(error)}") from error
        except OSError as error:
            if not isinstance(answer := error.__cause__, boto.ClientError):  # of the local disk
                raise
            code, status = answer.response["Error"].get("Code"), answer.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchBucket":
                raise StorageError(f"{self}: there is no bucket '{self.name}'. Create it first.") from None
            if status == 404:
                raise
            if status in (401, 403):
                raise StorageError(f"{self} refuses these credentials ({code}).") from None
            kind = LostConnectionError if status in BUSY_STATUSES else StorageError
            raise kind(f"A request to {self} failed: {describe(answer)}") from error

    def objects(self, start: str) -> list[File]:
        """All whose key begins with `start`, named by their keys."""
        with self.requests() as s3:
            found = s3.find(self.name, prefix=start, detail=True)
        return [
            File(path.partition("/")[2], each["size"], each["LastModified"].timestamp(), each["ETag"])
            for path, each in found.items()
            if not path.endswith("/")
        ]

    def files(self, under: str = "") -> list[File]:
        found = self.objects(f"{self.key(under)}/".lstrip("/"))
        return [replace(each, name=each.name.removeprefix(f"{self.prefix}/")) for each in found]

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), self.requests(downloads=True) as s3:
            return bytes(s3.cat_file(self.path(name), max_concurrency=1))  # in one request, and so of one version
        return None

    def download(self, name: str, target: Path) -> None:
        """Leaves no `target` if there is no such file."""
        try:
            with self.requests(downloads=True) as s3, written_aside(target) as scratch:
                s3.get_file(self.path(name), str(scratch))
        except FileNotFoundError:
            target.unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with self.requests() as s3:
            s3.pipe_file(self.path(name), content, timeout=_upload_seconds(len(content)))

    def take(self, name: str, file: Path) -> None:
        with self.requests() as s3:
            s3.put_file(str(file), self.path(name), timeout=_upload_seconds(file.stat().st_size))

    def move(self, name: str, target: str) -> None:
        with suppress(FileNotFoundError), self.requests() as s3:
            s3.cp_file(self.path(name), self.path(target))
        self.delete([name])

    def delete(self, names: Iterable[str]) -> None:
        with self.requests() as s3:
            for name in names:
                s3.rm_file(self.path(name))

    def clear(self, under: str) -> None:
        self.delete(each.name for each in self.files(under))

    @property
    def _copies(self) -> LocalFolder:
        return LocalFolder(copies_folder() / "buckets" / digest(self.endpoint, self.name)[:12])

    def copy_path(self, under: str = "") -> Path:
        return self._copies.root / self.path(under)

    def local(self, under: str = "") -> Path:
        """Fetches only what has changed, until a listing shows that nothing changed while it was fetched."""
        with self._copies.lock(".lock"):
            for _ in range(_MOST_LISTINGS):
                if not replace(self, prefix="")._update_copy(self.key(under)):
                    return self.copy_path(under)
        raise StorageError(f"s3://{self.path(under)} keeps changing while it is read.")

    def _update_copy(self, key: str) -> bool:
        """Of a whole bucket's file or folder. Gives whether anything had to be fetched."""
        versions = {each.name: each.version for each in self.objects(key) if _belongs(each.name, key)}
        if odd := [name for name in versions if {"", ".", ".."} & set(name.split("/"))]:
            raise IcdsError(f"{self}/{odd[0]} has a name that no file can have.")
        root, target = self.copy_path(), self.copy_path(key)
        for file in [target, *target.rglob("*"), *target.parent.glob("*.np[yz]")]:
            name = file.relative_to(root).as_posix()
            if file.is_file() and _belongs(name, key) and name not in versions:
                file.unlink()
        if key in versions or not versions:
            shutil.rmtree(target, ignore_errors=True)  # it was a folder
        has_fetched = False
        for name, version in versions.items():
            note = f".versions/{digest(name)}"
            if not ((root / name).exists() and self._copies.read(note) == version.encode()):
                self._copies.delete([note])
                self.download(name, root / name)
                self._copies.write(note, version.encode())
                has_fetched = True
        return has_fetched

    @contextmanager
    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> Iterator[StillHeld]:
        """A marker in the folder `name`, which is renewed for as long as the lock is held."""
        marker, is_first = f"{name}/{'shared' if shared else 'sole'}-{uuid.uuid4().hex}", True
        try:
            while self._has_rival(name, marker, shared):
                self.delete([marker])
                await_turn(self, random.uniform(0.2, 2), may_wait=wait, is_first=is_first)
                is_first = False
            with self._renewing(marker) as still_held:
                yield still_held
        finally:
            with suppress(StorageError):  # it lapses
                self.delete([marker])

    def _has_rival(self, name: str, marker: str, shared: bool) -> bool:
        self.write(marker, b"held")
        times = {each.name: each.modified for each in self.files(name)}
        if marker not in times:
            raise StorageError(f"{self} does not list a file that was just written, so runs cannot share it safely.")
        now = times.pop(marker)
        lapsed = {other for other, renewed in times.items() if now - renewed > LAPSES_AFTER_SECONDS}
        self.delete(lapsed)
        return any(not (shared and "/shared-" in other) for other in times.keys() - lapsed)

    @contextmanager
    def _renewing(self, marker: str) -> Iterator[StillHeld]:
        released, renewed, longest_gap = threading.Event(), time.time(), 0.0  # this clock runs on in a laptop's sleep

        def renew() -> None:
            nonlocal renewed, longest_gap
            while not released.wait(LAPSES_AFTER_SECONDS / 6):
                with suppress(StorageError):
                    started = time.time()
                    self.write(marker, b"held")
                    renewed, longest_gap = started, max(longest_gap, time.time() - renewed)

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield lambda: max(longest_gap, time.time() - renewed) < LAPSES_AFTER_SECONDS * 3 / 4
        finally:
            released.set()
            thread.join()


def _belongs(name: str, key: str) -> bool:
    """gensim saves a large model's arrays beside it. Hidden files, such as locks, stay behind."""
    if any(part.startswith(".") for part in name[len(key) :].split("/")[bool(key) :]):
        return False
    beside = name.startswith(f"{key}.") and name.endswith((".npy", ".npz"))
    return not key or name == key or name.startswith(f"{key}/") or beside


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
        """Each read is a request for a range, which the server refuses once the file has changed."""
        with self.bucket.requests(downloads=True) as s3:
            stream = s3.open(str(self), mode, cache_type="none")
        if stream.details.get("ETag") != self.file.version:
            raise StorageError(f"{self} was changed while the run was going. Run it again.")
        return io.BufferedReader(_RemoteStream(self.bucket, stream), BYTES_PER_REQUEST)


class _RemoteStream(io.RawIOBase):
    """A file of s3fs, whose failures are told from those of a damaged archive."""

    def __init__(self, bucket: Bucket, stream: Any) -> None:
        self._bucket, self._stream = bucket, stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self._bucket.requests(downloads=True):
            return int(self._stream.readinto(buffer))


def remote_files(address: str) -> list[RemoteFile]:
    """The file at an address, or all below it."""
    bucket = Bucket.at(address)
    key, found = bucket.prefix, bucket.objects(bucket.prefix)
    return [RemoteFile(bucket, each) for each in found if not key or f"{each.name}/".startswith(f"{key}/")]


@dataclass(frozen=True)
class BucketStore(Store):
    """An entry's manifest is written last, and its files are copied to the nodes that read them."""

    place: Bucket

    def each(self, action: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return list(pool.map(action, items))

    def address(self, reference: str) -> str:
        stage, key, name = reference.rsplit("/", 2)
        return f"{self.place}/{_object_name(self.require(stage, key), name)}"

    def keys(self, stage: str) -> list[str]:
        names = (each.name.rsplit("/", 2) for each in self.place.files(entry_name(stage, "")))
        return sorted(key for _, key, name in names if name == MANIFEST)

    @contextmanager
    def put(self, stage: str, key: str) -> Iterator[Draft]:
        copies_folder().mkdir(parents=True, exist_ok=True)
        with full_disk_named(copies_folder()), tempfile.TemporaryDirectory(dir=copies_folder(), prefix=".") as scratch:
            (draft := Draft(Path(scratch, "entry"))).folder.mkdir()
            yield draft
            if self.get(stage, key) is None:  # the first stays, as in a folder
                stored = Stored(self, stage, key, records_of(draft.folder), draft.facts)
                for name in stored.records:
                    self.place.take(_object_name(stored, name), draft.folder / name)
                self._publish(stored, self._versions(stored))

    def sound_copy(self, stored: Stored, names: Collection[str], *, in_full: bool) -> Path | None:
        is_passing = in_full or stored.stage.partition("/")[0] in _READ_ONCE
        content = digest({name: each["sha256"] for name, each in stored.records.items()})
        folder = (_passing_copies() if is_passing else copies_folder() / "store") / content

        def is_sound(name: str) -> bool:
            return (folder / name).exists() and checksum(folder / name) == stored.records[name]["sha256"]

        for name in names:
            if in_full or not is_sound(name):
                with full_disk_named(copies_folder()):
                    self.place.download(_object_name(stored, name), folder / name)
                if not is_sound(name):
                    return None
        return folder

    def _versions(self, stored: Stored) -> dict[str, str]:
        listed = {each.name: f"{each.size}-{each.version}" for each in self.place.files(stored.name)}
        return {name: listed.get(_object_name(stored, name), "") for name in stored.records}


def _object_name(stored: Stored, name: str) -> str:
    """With the content in the name, two nodes that make one entry at once cannot mix their files."""
    return f"{stored.name}/{stored.records[name]['sha256'][:12]}-{name}"


def _passing_copies() -> Path:
    """A folder for each stretch of time. Those before the last but one are removed."""
    root, now = copies_folder() / "passing", int(time.time() // PASSING_SECONDS)
    for folder in root.glob("*"):
        if folder.name not in (str(now), str(now - 1), str(now + 1)):
            shutil.rmtree(folder, ignore_errors=True)
    return root / str(now)

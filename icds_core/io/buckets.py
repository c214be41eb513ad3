"""A prefix in S3-compatible storage. Credentials and the endpoint come from AWS's usual variables and files."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from icds_core.base.errors import LostConnectionError, StorageError, describe
from icds_core.io.atomic import written_aside
from icds_core.io.copies import fresh_copy
from icds_core.io.folders import File, StillHeld
from icds_core.io.leases import lease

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

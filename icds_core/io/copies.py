"""Copies on this machine's disk of files in a bucket, for readers that need a path."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest
from icds_core.base.home import home
from icds_core.io.folders import LocalFolder

if TYPE_CHECKING:
    from icds_core.io.buckets import Bucket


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

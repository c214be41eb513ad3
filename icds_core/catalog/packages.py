"""Taking a file or folder out of an archive, a pip release or a conda-forge package, without installing it."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.catalog.download import host_answers


def unpack(archive: Path, member: str, target: Path) -> None:
    """Copies one file or folder of a zip or tar archive to `target`."""
    for name, stream in _files_in(archive):
        inside = PurePosixPath(name)
        if inside.is_relative_to(member) and ".." not in inside.parts:
            file = target / inside.relative_to(member)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as out:
                shutil.copyfileobj(stream, out)
    if not target.exists():
        raise IcdsError(f"The archive {archive.name} holds no '{member}'.")


def _files_in(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if not name.endswith("/"):
                    with zipped.open(name) as stream:
                        yield name, stream
    elif tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tarred:
            for info in tarred:
                if info.isfile() and (inside := tarred.extractfile(info)):
                    yield info.name, inside
    else:
        raise IcdsError(f"{archive.name} has a `member` in the catalog, but is no zip or tar archive.")


def pip_download(requirement: str, checksum: str, folder: Path, *, hurried: bool) -> Path:
    """Fetches a release with pip, which knows the user's index, proxy and certificates, and checks the hash."""
    wanted = folder / "wanted.txt"
    wanted.write_text(f"{requirement} --hash={checksum}\n")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--use-pep517"]
    command += ["--disable-pip-version-check", "--requirement", str(wanted), "--dest", str(folder / "release")]
    hurry = {"PIP_RETRIES": "0", "PIP_TIMEOUT": "4", "PIP_DEFAULT_TIMEOUT": "4"} if hurried else {}
    done = _run(command, hurry, folder)
    if "DO NOT MATCH THE HASHES" in done.stderr:
        raise IcdsError(f"Wrong checksum for {requirement}: pip's copy is not the one in the catalog.")
    if done.returncode:
        raise UnavailableError(f"pip failed: {_last_line(done)}")
    return next((folder / "release").iterdir())


def conda_download(package: str, member: str, folder: Path, *, hurried: bool) -> Path:
    program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if program is None:
        raise UnavailableError("none of micromamba, mamba and conda is on the path")
    prefix = folder / "environment"
    command = [program, "create", "--yes", "--prefix", str(prefix), "--override-channels"]
    command += ["--channel", "conda-forge", package]
    if Path(program).stem == "micromamba":  # the others will not unpack a Python package without Python
        command.append("--no-deps")
    if hurried and not _channel_answers(program, folder):
        raise UnavailableError("conda-forge cannot be reached")
    done = _run(command, {}, folder)
    found = None if done.returncode else next(prefix.glob(f"**/{member}"), None)
    if found is None:
        raise UnavailableError(f"{Path(program).stem} failed: {_last_line(done)}")
    return found


def _channel_answers(program: str, folder: Path) -> bool:
    """The program knows the user's mirror of the channel, but would itself wait a minute for it."""
    try:
        channels = json.loads(_run([program, "info", "--json"], {"CONDA_CHANNELS": "conda-forge"}, folder).stdout)[
            "channels"
        ]
    except (ValueError, KeyError):
        return False
    url = next((url for url in channels if "conda-forge" in url), "")
    return not url.startswith("http") or host_answers(f"{url}/repodata.json")


def _run(command: list[str], environment: dict[str, str], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=os.environ | environment, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def _last_line(done: subprocess.CompletedProcess[str]) -> str:
    lines = (done.stderr.strip() or done.stdout.strip() or "it gave no reason").splitlines()
    return lines[-1].strip()[:200].rstrip(".")

"""Downloads over HTTP and from package registries, resumed and checked."""

import json
import os
import shutil
import sys
import tarfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path, PurePosixPath
from subprocess import DEVNULL, CompletedProcess, run
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

from filelock import FileLock

from icds_core.base.errors import BUSY_STATUSES, IcdsError, UnavailableError
from icds_core.base.folders import home
from icds_core.base.progress import log, progress
from icds_core.base.store import checksum, digest, read_checksum

T = TypeVar("T")

PAUSES_BETWEEN_TRIES = (1.0, 3.0)
PROBE_SECONDS = 4.0
BUSY_TRIES, BACKOFF_SECONDS, LONGEST_WAIT_SECONDS = 5, 0.5, 120


class TransientError(UnavailableError):
    """A failure that another try may not meet."""


def with_retries(attempt: Callable[[], T], *, hurried: bool) -> T:
    for pause in () if hurried else PAUSES_BETWEEN_TRIES:
        try:
            return attempt()
        except TransientError as error:
            log.info("Trying again: %s.", error)
            time.sleep(pause)
    return attempt()


def within_seconds(seconds: float, attempt: Callable[[], T]) -> T:
    """Gives up on a call that hangs. Socket time-outs would not do: they do not cover looking a name up."""
    outcome: Future[T] = Future()

    def call() -> None:
        try:
            outcome.set_result(attempt())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()  # a pool's thread would keep the process from ending
    if not wait([outcome], seconds).done:
        raise TransientError(f"no answer within {seconds:.0f} s")
    return outcome.result()


def host_answers(url: str) -> bool:
    """A quick look, so that an optional entry costs seconds on a network that swallows requests."""
    import requests

    try:
        within_seconds(PROBE_SECONDS, lambda: requests.head(url, timeout=PROBE_SECONDS))
    except (requests.RequestException, TransientError):
        return False
    return True


def require_checksum(path: Path, expected: str, what: str, advice: str, *, afresh: bool = True) -> None:
    algorithm, _, value = expected.partition(":")
    actual = (read_checksum if afresh else checksum)(path, algorithm)
    if actual != value:
        raise IcdsError(f"Wrong checksum for {what}: its {algorithm} is {actual}, not {value}. {advice}")


def download(url: str, expected: str, target: Path, partial: Path, *, what: str, hurried: bool) -> None:
    """What has arrived stays in `partial` until it is whole, so a later try, or a later run, goes on from there."""
    partial.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "locks" / digest(str(partial))):
        for is_last_try in (False, True):
            if target.exists():  # another process may have finished it
                return
            was_resumed = with_retries(lambda: _transfer_while_it_grows(url, partial, what, hurried), hurried=hurried)
            try:
                require_checksum(partial, expected, f"{what} from {url}", "The download was not kept.")
            except IcdsError:
                partial.unlink()
                if is_last_try or not was_resumed:
                    raise
                log.info("The parts of %s do not fit together, so it is downloaded anew.", what)
            else:
                partial.replace(target)


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _transfer_while_it_grows(url: str, file: Path, what: str, hurried: bool) -> bool:
    """A long download may break off many times. Gives whether it went on from an earlier part."""
    while True:
        before = _size(file)
        try:
            _transfer(url, file, what, hurried)
        except TransientError as error:
            if hurried or _size(file) <= before:
                kept = f", and the {_size(file):,} bytes that arrived are kept" if _size(file) else ""
                raise TransientError(f"{error}{kept}") from error
            log.info("Going on: %s.", error)
        else:
            return before > 0


def _session(hurried: bool) -> Any:
    """A server that answers is waited for, even for an optional entry. One that does not gets no second try then."""
    import requests
    from urllib3 import Retry

    silences = 0 if hurried else 2
    retry = Retry(
        total=BUSY_TRIES,
        connect=silences,
        read=silences,
        status_forcelist=BUSY_STATUSES,
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session


def _transfer(url: str, file: Path, what: str, hurried: bool) -> None:
    import requests

    host, start = urlsplit(url).hostname, _size(file)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with _session(hurried) as session:
            try:
                answer = session.get(url, headers=headers, stream=True, timeout=(10, PROBE_SECONDS if hurried else 60))
            except requests.RequestException as error:
                raise UnavailableError(f"{host} cannot be reached ({type(error).__name__})") from error
            if start and answer.status_code == 416:  # there is no more
                return
            if not answer.ok:
                raise UnavailableError(f"{host} answered HTTP {answer.status_code}")
            left = int(answer.headers.get("Content-Length", 0)) or None
            mode = "ab" if answer.status_code == 206 else "wb"  # some servers send the whole again
            with answer, file.open(mode) as out, progress(f"Downloading {what}", None, "bytes") as advance:
                for chunk in answer.iter_content(2**16):
                    advance(out.write(chunk), left)
    except requests.RequestException as error:
        raise TransientError(f"the transfer from {host} broke off") from error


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
    (wanted := folder / "wanted.txt").write_text(f"{requirement} --hash={checksum}\n")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--use-pep517"]
    command += ["--disable-pip-version-check", "--requirement", str(wanted), "--dest", str(folder / "release")]
    hurry = {"PIP_RETRIES": "0", "PIP_TIMEOUT": "4", "PIP_DEFAULT_TIMEOUT": "4"} if hurried else {}
    done = _run(command, hurry, folder)
    if "DO NOT MATCH THE HASHES" in done.stderr:
        raise IcdsError(f"Wrong checksum for {requirement}: pip's copy is not the one in the catalog.")
    if done.returncode:
        raise _failure("pip", done)
    return next((folder / "release").iterdir())


def conda_download(package: str, member: str, folder: Path, *, hurried: bool) -> Path:
    if not (program := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
        raise UnavailableError("none of micromamba, mamba and conda is on the path")
    if hurried and not _channel_answers(program, folder):
        raise UnavailableError("conda-forge cannot be reached")
    command = [program, "create", "--yes", "--prefix", str(prefix := folder / "environment"), "--override-channels"]
    command += ["--channel", "conda-forge", package]
    if Path(program).stem == "micromamba":  # the others will not unpack a Python package without Python
        command.append("--no-deps")
    done = _run(command, {}, folder)
    if done.returncode or not (found := next(prefix.glob(f"**/{member}"), None)):
        raise _failure(Path(program).stem, done)
    return found


def _channel_answers(program: str, folder: Path) -> bool:
    """The program knows the user's mirror of the channel, but would itself wait a minute for it."""
    settings = _run([program, "info", "--json"], {"CONDA_CHANNELS": "conda-forge"}, folder).stdout
    try:
        url = next((url for url in json.loads(settings)["channels"] if "conda-forge" in url), "")
    except (ValueError, KeyError):
        return False
    return not url.startswith("http") or host_answers(f"{url}/repodata.json")


def _run(command: list[str], variables: dict[str, str], folder: Path) -> CompletedProcess[str]:
    return run(command, env=os.environ | variables, cwd=folder, stdin=DEVNULL, capture_output=True, text=True)


def _failure(program: str, done: CompletedProcess[str]) -> UnavailableError:
    lines = (done.stderr.strip() or done.stdout.strip() or "it gave no reason").splitlines()
    return UnavailableError(f"{program} failed: {lines[-1].strip()[:200].rstrip('.')}")

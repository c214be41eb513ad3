"""Handing a command to a cluster as a Ray job, and following it."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from icds_core.base.errors import ClusterError, IcdsError, describe
from icds_core.base.progress import log
from icds_core.io.addresses import Location, address_of
from tasks.cluster import TOKEN_ADVICE, in_a_ray_job, require_answer
from tasks.local_ray import NO_REPORTS


def require_lasting(out: Location, store: Location | None, *, to_submit: bool = False) -> None:
    """Ray deletes a job's copy of the working folder."""
    for option, place in (("--out", out), ("--store", store or os.environ.get("ICDS_STORE"))):
        if not place or address_of(place):
            continue
        path = Path(place).expanduser()
        if not path.is_absolute() if to_submit else in_a_ray_job() and "runtime_resources" in path.absolute().parts:
            raise IcdsError(
                f"A Ray job's working folder is temporary, so {place} would be lost. "
                f"Give {option} an s3:// address, or a full path on a shared mount."
            )


def _entrypoint(arguments: Sequence[str]) -> str:
    """No secret travels. The cluster's own address of Prefect comes first, since ours may be a forwarded port."""
    settings = [f"ICDS_STORE={shlex.quote(store)}"] if (store := os.environ.get("ICDS_STORE")) else []
    if url := os.environ.get("PREFECT_API_URL"):
        settings.append(f"PREFECT_API_URL=${{PREFECT_API_URL:-{shlex.quote(url)}}}")
    return " ".join([*settings, shlex.join(["icds", *arguments])])


def submit(address: str, arguments: Sequence[str]) -> None:
    """The working folder goes along, without what its .gitignore or .rayignore names."""
    require_answer(address)
    os.environ.update(NO_REPORTS)
    os.environ.pop("RAY_ADDRESS", None)  # Ray would prefer it to ours
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobStatus, JobSubmissionClient

    logging.disable(logging.INFO)
    try:
        client = JobSubmissionClient(address)
        upload = {"working_dir": ".", "excludes": [".venv", ".git", "/results"]}
        job = client.submit_job(entrypoint=_entrypoint(arguments), runtime_env=upload)
    except AuthenticationError as error:
        raise ClusterError(f"The Ray cluster at {address} refuses this job. {TOKEN_ADVICE}") from error
    except Exception as error:
        raise ClusterError(f"The job could not be submitted to {address} ({describe(error)}).") from error
    finally:
        logging.disable(logging.NOTSET)
    log.info("Submitted as the Ray job %s.", job)
    shown, ended = 0, False
    try:
        while not ended:
            time.sleep(1)
            ended = (status := client.get_job_status(job)).is_terminal()
            text = client.get_job_logs(job)
            sys.stdout.write(text[shown:])
            sys.stdout.flush()
            shown = len(text)
    except KeyboardInterrupt:
        client.stop_job(job)
        raise
    except (OSError, RuntimeError) as error:
        raise ClusterError(f"The Ray job {job} may still be running, but {address} no longer answers.") from error
    if status != JobStatus.SUCCEEDED:
        raise ClusterError(f"The Ray job {job} {status.value.lower()}.")

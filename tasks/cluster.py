"""Joining a Ray cluster that is already running, or handing it a command as a job."""

import ipaddress
import logging
import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from icds_core.base.errors import ClusterError, IcdsError, describe, plural
from icds_core.base.folders import Location, address_of
from icds_core.base.progress import log
from icds_core.base.worker import Probe
from tasks.local_ray import NO_REPORTS, ON_LOOPBACK, environment, keep_off_proxies, own_sigterm_kept
from tasks.placement import Node

ANSWER_SECONDS = 10
NODE_SECONDS = 180
TOKEN_ADVICE = (
    "Put its token in RAY_AUTH_TOKEN, or in the file that RAY_AUTH_TOKEN_PATH names. "
    "For a cluster that has none, set RAY_AUTH_MODE=disabled."
)


def in_a_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def cluster_address(asked: str | None) -> str | None:
    """A Ray job runs on its own cluster, and never starts another inside it."""
    return asked or (os.environ.get("RAY_ADDRESS", "auto") if in_a_ray_job() else None)


def takes_jobs(address: str | None) -> bool:
    return str(address).startswith(("http://", "https://"))


def require_answer(address: str) -> bool:
    """Whether the cluster is on loopback. Ray itself would keep trying for minutes."""
    if address == "auto":
        return False
    if "://" in address and not takes_jobs(address):
        raise ClusterError(
            f"--cluster takes the head's HOST:PORT on one of the cluster's nodes, or its http://HOST:8265 anywhere; "
            f"not {address}."
        )
    try:
        parts = urlsplit(address if takes_jobs(address) else f"//{address}")
        host, port = parts.hostname or "", parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        raise ClusterError(f"The cluster's address '{address}' needs a port, as in head:6379.") from None
    try:
        with socket.create_connection((host, port), ANSWER_SECONDS) as connection:
            peer = connection.getpeername()[0]
    except OSError as error:
        raise ClusterError(f"The Ray cluster at {address} does not answer ({error.strerror or error}).") from None
    keep_off_proxies(host)
    return ipaddress.ip_address(peer).is_loopback


@contextmanager
def join_cluster(address: str) -> Iterator[Any]:
    """Yields the `ray` module, connected to the cluster."""
    if takes_jobs(address):
        raise ClusterError(f"A flow runs on a node of its cluster, and needs the head's HOST:PORT, not {address}.")
    os.environ.update(NO_REPORTS | (ON_LOOPBACK if require_answer(address) else {}))
    with environment({"RAY_NUM_REDIS_GET_RETRIES": "1", "RAY_py_gcs_connect_timeout_s": str(ANSWER_SECONDS)}):
        import ray
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise ClusterError(
            f"No Ray node runs on this machine, so it cannot drive the cluster at {address}. "
            "Run this on one of its nodes, or submit it as a job with --cluster http://HOST:8265."
        )
    try:
        try:
            with own_sigterm_kept():
                ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
        except ray.exceptions.AuthenticationError as error:
            raise ClusterError(f"The Ray cluster at {address} refuses this run. {TOKEN_ADVICE}") from error
        except Exception as error:
            no_head = isinstance(error, ConnectionError) or "Failed to connect to GCS" in str(error)
            cause = "it is no Ray head, or this machine is none of its nodes" if no_head else describe(error)
            raise ClusterError(f"{address} cannot be joined: {cause}. Jobs go to http://HOST:8265.") from error
        yield ray
    finally:
        ray.shutdown()


def live_nodes(ray: Any) -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def check_nodes(ray: Any, probe: Probe) -> None:
    """Every node that could take work. One that joins later is checked by its first actor."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    answer, asked = ray.remote(num_cpus=0, max_retries=0)(Probe.answer), {}
    for node in ray.nodes():
        if node["Alive"] and node["Resources"].get("CPU"):
            name = f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})"
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            asked[name] = answer.options(scheduling_strategy=there).remote(probe, name).future()
    wait(asked.values(), NODE_SECONDS)
    for name, future in asked.items():
        if not future.done():
            raise ClusterError(f"The node {name} did not answer in {NODE_SECONDS} s.")
        if (error := future.exception()) is None:
            if not probe.sign.has(name):
                raise ClusterError(f"What the node {name} writes to {probe.sign.folder} does not reach the driver.")
        elif isinstance(cause := getattr(error, "cause", error), IcdsError):
            raise cause from None
        elif isinstance(error, ray.exceptions.RayTaskError | ray.exceptions.RaySystemError):  # else the node has left
            lines = str(error).strip().splitlines()
            raise ClusterError(f"The node {name} cannot run ICDS ({lines[-1]}). Install it on every node.") from error
    nodes = live_nodes(ray)
    sizes = (plural(int(sum(node.get(name, 0) for node in nodes)), name) for name in ("CPU", "GPU"))
    log.info("The cluster has %s, %s and %s; the store is %s.", plural(len(nodes), "node"), *sizes, probe.sign.folder)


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

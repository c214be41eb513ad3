"""A Ray cluster of real nodes on loopback, with a token, and with the settings that keep Ray from the network."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tasks.local_ray import NO_REPORTS, ON_LOOPBACK
from tests.support.processes import free_ports, started, wait_for

PROGRAMS = Path(sys.executable).parent
OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]
# `ray start` refuses to add a node while Ray is confined to loopback, so this is done as Ray's own tests do it.
NODE = """
import os, signal, sys
import ray
address, cpus, gpus = sys.argv[1:]
ports = dict(min_worker_port=0, max_worker_port=0, node_manager_port=0, dashboard_agent_listen_port=None)
sizes = dict(num_cpus=int(cpus), num_gpus=int(gpus), object_store_memory=10**8)
settings = ray._private.parameter.RayParams(gcs_address=address, temp_dir=os.getcwd(), **ports, **sizes)
node = ray._private.node.Node(settings, head=False)
print("Ray runtime started")
signal.pause()
"""


def can_mount():
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", tempfile.gettempdir()]
    return bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode


class Cluster:
    def __init__(self, stack, variables):
        # Every node sees it. Its name is short, since the paths of sockets must be.
        self.shared = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="icds", ignore_cleanup_errors=True)))
        self._stack, self._nodes, (self.port, self.jobs_port) = stack, 0, free_ports(2)
        self.address, self.jobs_address = f"127.0.0.1:{self.port}", f"http://127.0.0.1:{self.jobs_port}"
        self.variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), **variables}

    def add_node(self, *, cpus, gpus=0, blind_to=None):
        """`blind_to` is a folder that the node finds empty, as another machine would."""
        command = [sys.executable, "-c", NODE, self.address, cpus, gpus]
        if blind_to:
            command = [*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', blind_to, *command]
        return self.start(command)

    def start(self, command):
        """With a home of its own."""
        self._nodes += 1
        (home := self.shared / f"node{self._nodes}").mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = os.environ | self.variables | ON_LOOPBACK | NO_REPORTS
        variables |= {"HOME": str(home), "ICDS_HOME": str(home / "icds"), "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        variables |= {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1", "PYTHONUNBUFFERED": "1"}
        variables["RAY_health_check_period_ms"] = "1000"
        process = self._stack.enter_context(started(command, log := home / "log", env=variables, cwd=home))
        wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None, "a node")
        assert process.poll() is None, log.read_text()
        return process


@contextmanager
def ray_cluster(variables):
    """Only a head, with one CPU."""
    with ExitStack() as stack:
        cluster = Cluster(stack, variables)
        client, agent = free_ports(2)
        options = {"port": cluster.port, "dashboard-port": cluster.jobs_port, "node-ip-address": "127.0.0.1"}
        options |= {"ray-client-server-port": client, "dashboard-agent-listen-port": agent}
        options |= {"num-cpus": 1, "num-gpus": 0, "temp-dir": cluster.shared / "ray", "object-store-memory": 10**8}
        options |= {"min-worker-port": 0, "max-worker-port": 0}
        flags = [f"--{name}={value}" for name, value in options.items()]
        cluster.start([PROGRAMS / "ray", "start", "--head", "--block", "--disable-usage-stats", *flags])
        yield cluster

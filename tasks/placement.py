"""Where the user wants work done, how many actors a stage gets, and what each of them asks for."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from icds_core.base.errors import ClusterError
from icds_core.base.executor import Job
from icds_core.base.hardware import device
from icds_core.base.settings import Settings
from tasks.local_ray import environment

MOST_THREADS = 16  # more gain little, and would be taken from the cluster's other users
SPARE_BYTES = 2**32
_MARGIN_BYTES = 2**29  # in every guess at a job's memory

Node = Mapping[str, float]  # its resources, as Ray names them


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves it to what the nodes have."""

    workers: int | None = None
    cpus: int | None = None
    gpus: float | None = None  # of each actor that can use them
    wait: float = 0  # seconds, for a node that fits to appear
    machine: "Shape | None" = None  # the cores and the memory of a private Ray, which may be told of more cores

    def __post_init__(self) -> None:
        if self.gpus and (self.gpus < 0.01 or (self.gpus > 1 and self.gpus % 1)):
            raise ClusterError("--gpus-per-worker is 0, a fraction from 0.01 to 1, or a whole number.")

    def for_this_machine(self, nodes: Sequence[Node], cores: int | None) -> "Request":
        """Ray also counts GPUs that PyTorch cannot use, and one worker for each would leave the cores idle."""
        is_idle = self.gpus is None and any(node.get("GPU") for node in nodes) and device() == "cpu"
        machine = Shape(cores or int(nodes[0]["CPU"]), memory=int(nodes[0]["memory"]))
        return replace(self, gpus=0 if is_idle else self.gpus, machine=machine)

    def within_memory(self, actors: int, jobs: Sequence[Job]) -> int:
        """How many of them this machine can hold. Models that do not fit are refused; other work takes fewer."""
        job = max(jobs, key=lambda each: each.memory_bytes)
        if not (self.machine and self.workers):
            return actors
        each = max(job.memory_bytes - _MARGIN_BYTES, _MARGIN_BYTES)
        if actors > (room := max(1, self.machine.memory // each)) and job.pairs is None:
            raise ClusterError(
                f"{job.name}: {actors} workers need about {actors * each / 2**30:.0f} GiB, and this machine has "
                f"{self.machine.memory / 2**30:.0f} free. Give --workers {room} or fewer. Finished work is kept."
            )
        return min(actors, room)


class RunOptions(Settings):
    """Where a flow's work is done. It is a parameter of the flows, so a deployment holds it."""

    cluster: str | None = Field(
        default=None, description="The Ray head's HOST:PORT. Without it, a private Ray is started."
    )
    store: str | None = Field(default=None, description="A folder or an s3:// address that every node sees.")
    cpus_per_worker: int | None = Field(default=None, ge=1)
    gpus_per_worker: float | None = Field(default=None, ge=0, description="Of embedding and Stanza actors.")
    wait: float = Field(default=0, ge=0, description="Seconds to wait for a node that fits, as from an autoscaler.")
    folder: Path | None = Field(default=None, description="Relative paths start here.")

    def request(self, workers: int | None) -> Request:
        return Request(workers, self.cpus_per_worker, self.gpus_per_worker, self.wait)

    def store_chosen(self) -> AbstractContextManager[None]:
        return environment({"ICDS_STORE": self.store} if self.store else {})


@dataclass(frozen=True)
class Shape:
    cpus: int
    gpus: float = 0
    memory: int = 0

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + "s" * (self.cpus > 1) + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def room_on(self, nodes: Sequence[Node]) -> int:
        return sum(map(self._room, nodes))

    def with_spare_memory(self, nodes: Sequence[Node]) -> "Shape":
        """Up to its cores' share of a node, so that the actor can go on to work that needs more."""
        shares = [node.get("memory", 0) * self.cpus // node["CPU"] for node in nodes if self._room(node)]
        return replace(self, memory=max(self.memory, int(min([SPARE_BYTES, *shares])))) if self.memory else self

    def serves(self, wanted: "Shape", jobs: Sequence[Job]) -> bool:
        """Whether a running actor will do. Only for a network or as large a job are more cores worth a new start."""
        is_heavy = any(job.uses_gpu or job.memory_bytes >= SPARE_BYTES for job in jobs)
        has_cores = self.cpus == wanted.cpus or (self.cpus < wanted.cpus and not is_heavy)
        return has_cores and self.gpus == wanted.gpus and self.memory >= wanted.memory

    def _room(self, node: Node) -> int:
        limits = [node.get("CPU", 0) // self.cpus]
        if self.gpus:  # an actor's fraction lies on one GPU
            gpus = node.get("GPU", 0)
            limits.append(gpus * int(1.00001 / self.gpus) if self.gpus < 1 else gpus // self.gpus)
        if self.memory:
            limits.append(node.get("memory", 0) // self.memory)
        return int(min(limits))


def placement(
    request: Request,
    nodes: Sequence[Node],
    jobs: int,
    memory_bytes: int,
    *,
    uses_gpu: bool = False,
    most_cpus: int = MOST_THREADS,
) -> tuple[int, Shape]:
    """As many actors as there are jobs and room for; they share the cores out. Asking for more wakes an autoscaler."""
    cpus, gpus = request.cpus or 1, request.gpus if uses_gpu else 0
    if gpus is None:
        gpus = min(1, Shape(cpus, 1).room_on(nodes))
    # The memory is a guess, which neither overrules `workers` nor keeps work off the largest node.
    largest = max((int(node.get("memory", 0)) for node in nodes if Shape(cpus, gpus).room_on([node])), default=0)
    memory = 0 if request.workers else min(memory_bytes, largest)
    actors = max(1, min(jobs, request.workers or Shape(cpus, gpus, memory).room_on(nodes)))
    most_cpus = min(most_cpus, request.machine.cpus // actors) if request.machine else most_cpus
    while not request.cpus and cpus < most_cpus and Shape(cpus + 1, gpus, memory).room_on(nodes) >= actors:
        cpus += 1
    return actors, Shape(cpus, gpus, memory)


def no_node_fits(shape: Shape, nodes: Sequence[Node]) -> ClusterError:
    cpus, gpus = (max((node.get(name, 0) for node in nodes), default=0) for name in ("CPU", "GPU"))
    return ClusterError(
        f"A worker needs {shape}, and no node has that: the most on any are {cpus:g} CPUs and {gpus:g} GPUs. "
        "Ask for less, or give an autoscaler time with --wait. Finished work is kept."
    )

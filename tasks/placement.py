"""How many actors a piece of work gets, and what each of them asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from icds_core.base.errors import ClusterError
from icds_core.base.executor import Work
from icds_core.base.hardware import device

MOST_THREADS = 16  # more gain little, and would be taken from the cluster's other users
SPARE_BYTES = 2**32

Node = Mapping[str, float]  # its resources, as Ray names them


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves it to what the nodes have."""

    workers: int | None = None
    cpus: int | None = None
    gpus: float | None = None  # of each actor that can use them
    wait: float = 0  # seconds, for a node that fits to appear

    def __post_init__(self) -> None:
        if self.gpus and (self.gpus < 0.01 or (self.gpus > 1 and self.gpus % 1)):
            raise ClusterError("--gpus-per-worker is 0, a fraction from 0.01 to 1, or a whole number.")

    def for_this_machine(self, nodes: Sequence[Node]) -> "Request":
        """Ray also counts GPUs that PyTorch cannot use, and one worker for each would leave the cores idle."""
        is_idle = self.gpus is None and any(node.get("GPU") for node in nodes) and device() == "cpu"
        return replace(self, gpus=0) if is_idle else self


@dataclass(frozen=True)
class Shape:
    cpus: int
    gpus: float = 0
    memory: int = 0

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + "s" * (self.cpus > 1) + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def room_on(self, nodes: Sequence[Node]) -> int:
        return sum(map(self._room, nodes))

    def fits_beside(self, others: Sequence["Shape"], nodes: Sequence[Node]) -> bool:
        """By the cluster's totals. Ray finds the node, or makes the actor wait for one."""
        return all(
            sum(getattr(each, name) for each in (self, *others)) <= 1e-6 + sum(node.get(resource, 0) for node in nodes)
            for name, resource in (("cpus", "CPU"), ("gpus", "GPU"), ("memory", "memory"))
        )

    def with_spare_memory(self, nodes: Sequence[Node]) -> "Shape":
        """Up to its cores' share of a node, so that the actor can go on to work that needs more."""
        shares = [node.get("memory", 0) * self.cpus // node["CPU"] for node in nodes if self._room(node)]
        return replace(self, memory=max(self.memory, int(min([SPARE_BYTES, *shares])))) if self.memory else self

    def serves(self, wanted: "Shape", work: Work) -> bool:
        """Whether a running actor will do. Only for a network are more cores worth a new start."""
        has_cores = self.cpus == wanted.cpus or (self.cpus < wanted.cpus and not work.uses_gpu)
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
    """As many actors as there are jobs and room for; they share the cores out. Asking for more wakes an autoscaler.

    `jobs` counts those of the work that runs beside this one too.
    """
    cpus, gpus = request.cpus or 1, request.gpus if uses_gpu else 0
    if gpus is None:
        gpus = min(1, Shape(cpus, 1).room_on(nodes))
    # The memory is a guess, which neither overrules `workers` nor keeps work off the largest node.
    largest = max((int(node.get("memory", 0)) for node in nodes if Shape(cpus, gpus).room_on([node])), default=0)
    memory = 0 if request.workers else min(memory_bytes, largest)
    actors = max(1, min(jobs, request.workers or Shape(cpus, gpus, memory).room_on(nodes)))
    while not request.cpus and cpus < most_cpus and Shape(cpus + 1, gpus, memory).room_on(nodes) >= actors:
        cpus += 1
    return actors, Shape(cpus, gpus, memory)


def no_node_fits(shape: Shape, nodes: Sequence[Node]) -> ClusterError:
    cpus, gpus = (max((node.get(name, 0) for node in nodes), default=0) for name in ("CPU", "GPU"))
    return ClusterError(
        f"A worker needs {shape}, and no node has that: the most on any are {cpus:g} CPUs and {gpus:g} GPUs. "
        "Ask for less, or give an autoscaler time with --wait. Finished work is kept."
    )

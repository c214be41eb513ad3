"""Where a flow's work is done. It is a parameter of the flows, so a deployment holds it."""

from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import Field

from icds_core.base.settings import Settings
from tasks.local_ray import environment
from tasks.placement import Request


class RunOptions(Settings):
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

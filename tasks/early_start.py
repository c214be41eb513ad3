"""A private Ray whose workers import their libraries before the flow begins, while cores would be idle."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar

from icds_core.cache import Store
from icds_core.execution.work import Forecast
from tasks.actor_pool import ActorPool, live_nodes
from tasks.local_ray import local_ray
from tasks.placement import Request

early_pool: ContextVar[ActorPool | None] = ContextVar("early_pool", default=None)


@contextmanager
def started_early(forecast: Forecast, request: Request, store: Store) -> Iterator[None]:
    """A flow that runs in the block takes the pool over."""
    with local_ray() as ray, closing(ActorPool(ray, store, request.for_this_machine(live_nodes(ray)))) as pool:
        pool.start_early(forecast)
        token = early_pool.set(pool)
        try:
            yield
        finally:
            early_pool.reset(token)

"""Prefect's server, on a socket that is handed to it. It ends with its parent, however that ends."""

import os
import signal
import socket
import sys
import threading
import time
from http import HTTPStatus
from typing import Any

from icds_core.base.hardware import collect_garbage_seldom

GRACE_SECONDS = 10
RETRY_SECONDS = 0.2


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent closes the pipe, or dies
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def with_quick_retry(app: Any) -> Any:
    """SQLite refuses a write that meets another, and Prefect's client then waits 2 s. It is told to wait less.

    If refusals go on, it waits as long as it would have, since it has only a few tries.
    """
    refused = -float("inf")

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        async def advised(message: Any) -> None:
            nonlocal refused
            if message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE:
                if time.monotonic() - refused > 2 * RETRY_SECONDS:
                    message = message | {"headers": [*message["headers"], (b"retry-after", b"%g" % RETRY_SECONDS)]}
                refused = time.monotonic()
            await send(message)

        await app(scope, receive, advised)

    return answer


def main(descriptor: int, *, temporary: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    collect_garbage_seldom()
    import uvicorn
    from prefect.server.api.server import create_app

    app = with_quick_retry(create_app(ephemeral=temporary, final=True))
    config = uvicorn.Config(app, log_level="error", lifespan="on")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]), temporary=sys.argv[2] == "temporary")

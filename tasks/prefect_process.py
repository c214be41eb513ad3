"""Prefect's server, on a socket that is handed to it. It ends with its parent, however that ends."""

import os
import signal
import socket
import sys
import threading
import time

from icds_core.base.hardware import collect_garbage_seldom

GRACE_SECONDS = 10


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent closes the pipe, or dies
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def main(descriptor: int, *, temporary: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    collect_garbage_seldom()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=temporary, final=True)
    config = uvicorn.Config(app, log_level="error", lifespan="on")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]), temporary=sys.argv[2] == "temporary")

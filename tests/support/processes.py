"""Starting, awaiting and ending the processes of a test."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def wait_for(condition, what, seconds=240, while_running=None):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert while_running is None or while_running.poll() is None, f"it ended before {what}"
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return value


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [(parent := psutil.Process(process.pid)), *parent.children(recursive=True)]
    return []


def kill_family(process):
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def survivors(processes, seconds=40):
    def alive():
        found = []
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                found += [each.cmdline()] if each.is_running() and each.status() != psutil.STATUS_ZOMBIE else []
        return found

    with suppress(AssertionError):
        wait_for(lambda: not alive(), "processes to end", seconds)
    return alive()


@contextmanager
def started(command, log, **options):
    with log.open("w") as stream:
        process = subprocess.Popen(list(map(str, command)), stdout=stream, stderr=stream, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_family(process)

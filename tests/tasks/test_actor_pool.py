import os
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from icds_core.errors import IcdsError
from icds_core.evaluation.work import Work
from tasks.actor_pool import PoolSize, pool_size, run_in_pool
from tasks.local_ray import local_ray


@pytest.fixture(scope="module")
def ray():
    with local_ray(num_cpus=2, num_gpus=1) as module:  # a declared GPU is enough to test placement
        yield module


def work_on(jobs, folder, **options):
    class Recorder:  # local, so that it travels to the workers by value
        def __init__(self, folder):
            self.folder = folder
            (folder / f"loaded-{os.getpid()}-{time.monotonic_ns()}").write_text(
                os.environ.get("CUDA_VISIBLE_DEVICES", "")
            )

        def run(self, job):
            if job == "bad":
                raise IcdsError("A bad job.")
            if job == "always fatal" or (job == "fatal" and not (self.folder / "died").exists()):
                (self.folder / "died").touch()
                os._exit(1)
            (self.folder / f"done-{job}").touch()

    return Work("Testing", partial(Recorder, folder), [(1, job) for job in jobs], len(jobs), len(jobs), 1, **options)


def run(ray, jobs, **options):
    done = []
    run_in_pool(ray, work_on(jobs, Path.cwd(), **options), lambda amount, total=None: done.append(amount))
    assert sum(done) == len(list(Path().glob("done-*"))) == len(jobs)
    return [file.read_text() for file in Path().glob("loaded-*")]


def test_each_actor_loads_once_for_many_jobs(ray):
    assert len(run(ray, range(12))) == 2


def test_work_that_can_use_a_gpu_gets_one(ray):
    assert run(ray, range(3), uses_gpu=True) == ["0"]


def test_a_job_is_done_again_after_its_actor_dies(ray):
    assert len(run(ray, ["fatal"])) == 2


@pytest.mark.parametrize(("job", "message"), [("bad", r"^A bad job\.$"), ("always fatal", "a worker died")])
def test_a_workers_failure_arrives_as_a_plain_message(ray, job, message):
    with pytest.raises(IcdsError, match=message):
        run(ray, [job])


def test_ray_listens_on_loopback_only(ray):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    addresses = set()
    for process in processes:
        try:
            addresses |= {each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
        except psutil.NoSuchProcess:
            continue
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize(
    ("jobs", "free_bytes", "most", "expected"),
    [
        (100, 1000, None, (16, 1)),
        (3, 1000, None, (3, 5)),
        (100, 6, None, (4, 4)),
        (100, 0, None, (1, 16)),
        (100, 0, 2, (2, 8)),
    ],
)
def test_the_pool_fits_the_jobs_the_cores_and_the_memory(jobs, free_bytes, most, expected):
    work = work_on(range(jobs), Path())
    assert pool_size(work, cpus=16, gpus=2, free_bytes=free_bytes, most=most) == PoolSize(*expected, 0)

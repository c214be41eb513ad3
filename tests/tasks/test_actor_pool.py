import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from icds_core.base.errors import IcdsError, LostConnectionError
from icds_core.base.executor import Work
from icds_core.base.store import Store
from tasks import actor_pool
from tasks.local_ray import local_ray
from tasks.placement import Request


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
            if job == "always cut" or (job == "cut" and not (self.folder / "was cut").exists()):
                (self.folder / "was cut").touch()
                raise LostConnectionError("No answer.")
            if job == "always fatal" or (job == "fatal" and not (self.folder / "died").exists()):
                (self.folder / "died").touch()
                os._exit(1)
            while job == "until two" and len(list(self.folder.glob("loaded-*"))) < 2:
                time.sleep(0.05)
            (self.folder / f"done-{job}").touch()
            return job

    return Work("Testing", partial(Recorder, folder), [(1, job) for job in jobs], len(jobs), len(jobs), 1, **options)


def run(ray, jobs, request=None, **options):
    done = []
    with closing(actor_pool.ActorPool(ray, Store(), request or Request())) as pool:
        results = pool.run(work_on(jobs, Path.cwd(), **options), lambda amount, total=None: done.append(amount)).results
    assert results == list(jobs)
    assert sum(done) == len(list(Path().glob("done-*"))) == len(jobs)
    return [file.read_text() for file in Path().glob("loaded-*")]


def test_each_actor_loads_once_for_many_jobs(ray):
    assert len(run(ray, ["until two", *range(12)])) == 2


def test_work_that_can_use_a_gpu_gets_one(ray):
    assert run(ray, range(3), uses_gpu=True) == ["0"]


def test_two_actors_share_a_gpu(ray):
    assert run(ray, ["until two", 1], Request(gpus=0.5), uses_gpu=True) == ["0", "0"]


def test_a_request_that_no_node_meets_fails_after_its_wait(ray):
    with pytest.raises(IcdsError, match="needs 3 CPUs, and no node has that"):
        run(ray, [1], Request(cpus=3, wait=1))


def test_a_busy_cluster_gets_a_smaller_request(ray, monkeypatch):
    monkeypatch.setattr(actor_pool, "PATIENCE_SECONDS", 1)
    other_user = ray.remote(num_cpus=1)(type("Other", (), {"ready": lambda self: True})).remote()
    ray.get(other_user.ready.remote())
    try:
        assert len(run(ray, [1])) == 1
    finally:
        ray.kill(other_user)


def test_a_job_is_done_again_after_its_actor_dies(ray):
    assert len(run(ray, ["fatal"])) == 2


def test_a_job_is_done_again_after_it_loses_its_storage(ray):
    assert len(run(ray, ["cut"])) == 1


def test_a_gpu_that_pytorch_cannot_use_holds_no_worker_back(ray, monkeypatch):
    monkeypatch.setenv("ICDS_DEVICE", "cpu")
    request = Request().for_this_machine(actor_pool.live_nodes(ray))
    assert len(run(ray, ["until two", 1], request, uses_gpu=True)) == 2


def test_workers_see_the_users_aws_folder(ray):
    seen = ray.get(ray.remote(lambda: (Path.home(), Path("~/.aws/sso").expanduser().resolve())).remote())
    assert seen[0] != Path.home() and seen[1] == Path("~/.aws/sso").expanduser().resolve()


@pytest.mark.parametrize(
    ("job", "message"), [("bad", r"^A bad job\.$"), ("always cut", "No answer"), ("always fatal", "a worker died")]
)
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


def test_two_pieces_of_work_run_side_by_side_and_an_actor_goes_on_to_the_next(ray):
    with closing(actor_pool.ActorPool(ray, Store(), Request())) as pool, ThreadPoolExecutor(2) as threads:
        pool.threads = 2
        both = [threads.submit(pool.run, work_on(["until two"], Path.cwd()), lambda *_: None) for _ in range(2)]
        assert [each.result(120).results for each in both] == [["until two"]] * 2
        pool.run(work_on([1, 2], Path.cwd()), lambda *_: None)
    loads = [file.name.split("-")[1] for file in Path().glob("loaded-*")]
    assert len(loads) > len(set(loads)) == 2


def test_work_that_needs_most_of_the_memory_takes_turns(ray):
    def hold():
        Path(folder, "held").touch(exist_ok=False)
        time.sleep(1)
        Path(folder, "held").unlink()

    folder, memory = Path.cwd(), int(0.6 * ray.cluster_resources()["memory"])
    work = replace(Work.of_calls("Holding", [(1, hold)], "parts", 0, ()), memory_bytes=memory)
    with closing(actor_pool.ActorPool(ray, Store(), Request(cpus=1))) as pool, ThreadPoolExecutor(2) as threads:
        both = [threads.submit(pool.run, work, lambda *_: None) for _ in range(2)]
        assert [each.result(120).results for each in both] == [[None]] * 2


def test_work_that_comes_later_gets_an_actor_before_the_earlier_is_done(ray):
    def busy():
        Path(folder, f"busy-{os.getpid()}").touch()
        time.sleep(0.5 * (not Path(folder, "later").exists()))
        return Path(folder, "later").exists()

    folder = Path.cwd()
    earlier = Work.of_calls("Earlier", [(1, busy)] * 60, "parts", 0, ())
    later = Work.of_calls("Later", [(1, Path(folder, "later").touch)], "parts", 0, ())
    with closing(actor_pool.ActorPool(ray, Store(), Request(cpus=1))) as pool, ThreadPoolExecutor(1) as threads:
        running = threads.submit(pool.run, earlier, lambda *_: None)
        while len(list(folder.glob("busy-*"))) < 2 and not running.done():
            time.sleep(0.05)
        pool.run(later, lambda *_: None)
        assert sum(running.result(120).results) > 10

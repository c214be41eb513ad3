import os
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import psutil
import pytest

from icds_core.base.errors import IcdsError, LostConnectionError
from icds_core.base.executor import Job, Work
from tasks import ray_executor
from tasks.local_ray import local_ray
from tasks.placement import Request


@pytest.fixture(scope="module")
def ray():
    with local_ray(num_cpus=2, num_gpus=1) as module:  # a declared GPU is enough to test placement
        yield module


@pytest.fixture(autouse=True)
def no_dashboard(monkeypatch):
    monkeypatch.setattr(ray_executor, "progress_card", lambda advance, *_: nullcontext(advance))


def job_in(folder, **needs):
    def load():  # local, so that it travels to the workers by value
        (folder / f"loaded-{os.getpid()}-{time.monotonic_ns()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))

    def run(_, job):
        if job == "bad":
            raise IcdsError("A bad job.")
        if job == "always cut" or (job == "cut" and not (folder / "was cut").exists()):
            (folder / "was cut").touch()
            raise LostConnectionError("No answer.")
        if job == "always fatal" or (job == "fatal" and not (folder / "died").exists()):
            (folder / "died").touch()
            os._exit(1)
        while job == "until two" and len(list(folder.glob("loaded-*"))) < 2:
            time.sleep(0.05)
        (folder / f"done-{job}").touch()
        return job

    return Job("Testing", run, load, memory_bytes=1, **needs)


@contextmanager
def on_ray(request=None):
    with ExitStack() as cleanup:
        yield ray_executor.RayExecutor(cleanup, request or Request(gpus=0))


def run(ray, jobs, request=None, **needs):
    with on_ray(request or Request(gpus=1)) as executor:
        assert executor.map(job_in(Path.cwd(), **needs), iter(jobs), [1] * len(jobs)) == list(jobs)
    assert len(list(Path().glob("done-*"))) == len(jobs)
    return [file.read_text() for file in Path().glob("loaded-*")]


def test_each_actor_loads_once_for_many_jobs(ray):
    assert len(run(ray, ["until two", *range(12)])) == 2


def test_an_actor_stays_with_its_model_while_that_has_inputs(ray):
    works = {name: Work(job_in(Path.cwd()), ["until two", *range(30)]) for name in "abc"}
    with on_ray() as executor:
        executor.map_all(works, pytest.fail)
    assert len(list(Path().glob("loaded-*"))) <= 4  # both may end with the last


def test_work_that_can_use_a_gpu_gets_one(ray):
    assert run(ray, range(3), uses_gpu=True) == ["0"]


def test_two_actors_share_a_gpu(ray):
    assert run(ray, ["until two", 1], Request(gpus=0.5), uses_gpu=True) == ["0", "0"]


def test_a_request_that_no_node_meets_fails_after_its_wait(ray):
    with pytest.raises(IcdsError, match="needs 3 CPUs, and no node has that"):
        run(ray, [1], Request(cpus=3, wait=1))


def test_a_busy_cluster_gets_a_smaller_request(ray, monkeypatch):
    monkeypatch.setattr(ray_executor, "PATIENCE_SECONDS", 1)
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
    assert len(run(ray, ["until two", 1], Request(), uses_gpu=True)) == 2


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


def test_two_jobs_run_side_by_side_and_an_actor_goes_on_to_the_next(ray):
    job = job_in(Path.cwd())
    with on_ray() as executor:
        executor.map_all({name: Work(job, ["until two"]) for name in "ab"}, pytest.fail)
        assert executor.map(job, [1, 2]) == [1, 2]
    loads = [file.name.split("-")[1] for file in Path().glob("loaded-*")]
    assert len(loads) > len(set(loads)) == 2


def test_a_job_that_fails_stops_no_other_on_either_kind_of_actor(ray):
    failures, folder = {}, Path.cwd()
    works = {"broken": Work(job_in(folder), ["bad", *range(99)]), "table": Work(job_in(folder), ["a", "b"])}
    with on_ray(Request(workers=1, gpus=1)) as executor:
        executor.map_all(works | {"network": Work(job_in(folder, uses_gpu=True), ["c"])}, failures.__setitem__)
    assert {name: str(error) for name, error in failures.items()} == {"broken": "A bad job."}
    assert sorted(file.name for file in folder.glob("done-*")) == ["done-a", "done-b", "done-c"]
    assert sorted(file.read_text() for file in folder.glob("loaded-*")) == ["", "", "0"]


@pytest.mark.operations
def test_jobs_that_need_most_of_the_memory_take_turns(ray):
    def hold(folder):
        Path(folder, "held").touch(exist_ok=False)
        time.sleep(1)
        Path(folder, "held").unlink()

    job = Job("Holding", hold, memory_bytes=int(0.6 * ray.cluster_resources()["memory"]))
    with on_ray(Request(cpus=1, gpus=0)) as executor:
        assert executor.map(job, [Path.cwd()] * 3) == [None] * 3

import pytest

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Job
from tasks.placement import Request, Shape, placement
from tests.support import toys
from tests.support.commands import icds

CPU_NODE, GPU_NODE = {"CPU": 16, "memory": 40}, {"CPU": 8, "GPU": 2, "memory": 100}


@pytest.mark.parametrize(
    ("request_", "nodes", "jobs", "memory", "expected"),
    [
        (Request(), [CPU_NODE], 100, 1, (16, Shape(1, 0, 1))),
        (Request(), [CPU_NODE], 3, 1, (3, Shape(5, 0, 1))),
        (Request(), [CPU_NODE], 100, 10, (4, Shape(4, 0, 10))),
        (Request(), [CPU_NODE], 100, 999, (1, Shape(16, 0, 40))),
        (Request(workers=2), [CPU_NODE], 100, 999, (2, Shape(8))),
        (Request(workers=50), [CPU_NODE], 100, 1, (50, Shape(1))),
        (Request(), [CPU_NODE, GPU_NODE], 100, 1, (2, Shape(4, 1, 1))),
        (Request(gpus=0.3), [CPU_NODE, GPU_NODE], 100, 1, (6, Shape(1, 0.3, 1))),
        (Request(gpus=0.1, cpus=2), [CPU_NODE, GPU_NODE], 100, 1, (4, Shape(2, 0.1, 1))),
        (Request(gpus=0), [CPU_NODE, GPU_NODE], 100, 1, (24, Shape(1, 0, 1))),
        (Request(), [CPU_NODE, {"GPU": 1}], 1, 1, (1, Shape(16, 0, 1))),
    ],
)
def test_the_pool_fits_the_jobs_the_cores_the_gpus_and_the_memory(request_, nodes, jobs, memory, expected):
    assert placement(request_, nodes, jobs, memory, uses_gpu=True) == expected


def test_work_that_cannot_use_a_gpu_takes_none():
    assert placement(Request(gpus=1), [GPU_NODE], 8, 1)[1].gpus == 0


def test_ray_shares_out_only_single_gpus():
    with pytest.raises(IcdsError, match="a whole number"):
        Request(gpus=1.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--cluster", "127.0.0.1:9"], "The Ray cluster at 127.0.0.1:9 does not answer"),
        (["run", "--cluster", "http://127.0.0.1:9", "--out", "/tmp/none"], "does not answer"),
        (["run", "--cluster", "http://127.0.0.1:9", "--out", "/tmp/none", "--store", "st"], "st would be lost"),
        (["run", "--cluster", ""], "needs a port"),
        (["run", "--cluster", "ray://127.0.0.1:9"], "takes the head's HOST:PORT"),
        (["serve", "--cron", "nightly"], "is not a cron expression"),
    ],
)
def test_a_bad_cluster_or_schedule_is_an_error_and_never_a_local_run(toy, arguments, message):
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders="vectors.txt")
    done = icds(*arguments, "suite.yaml", fails=True)
    assert message in done.stderr
    assert "Starting" not in done.stderr


def test_more_workers_than_cores_get_one_each():
    request, told = Request(workers=16, machine=Shape(2, memory=2**34)), [{"CPU": 16, "memory": 2**34}]
    assert [placement(request, told, jobs, 1) for jobs in (99, 4, 1)] == [(16, Shape(1)), (4, Shape(1)), (1, Shape(2))]


def test_models_that_do_not_fit_the_machine_are_refused_and_other_work_takes_fewer():
    request, needs = Request(workers=16, machine=Shape(2, memory=2**33)), {"memory_bytes": 5 * 2**29}
    assert request.within_memory(4, [Job("Embedding", len, **needs)]) == 4
    assert request.within_memory(16, [Job("Scoring", len, pairs=10**6, **needs)]) == 4
    with pytest.raises(
        IcdsError, match=r"16 workers need about 32 GiB, and this machine has 8 free\. Give --workers 4"
    ):
        request.within_memory(16, [Job("Embedding", len, **needs)])

"""The files in infra/, as far as they can be checked with no container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from flows.cli import app
from tests.support.cluster import PROGRAMS
from tests.support.commands import CHECKOUT
from tests.support.prefect_api import ask

pytestmark = pytest.mark.operations
SECRET = re.compile("TOKEN|PASSWORD|SECRET|AUTH_STRING|ACCESS_KEY|CONNECTION_URL")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_is_a_serve_command(script):
    get_command(app).commands["serve"].make_context(
        "serve", shlex.split(script.partition("icds serve")[2].partition("&")[0])
    )


def test_compose_needs_secrets_and_opens_only_loopback_ports(program):
    shutil.copytree(CHECKOUT / "infra", "infra", ignore=shutil.ignore_patterns(".env"))
    command = [program("docker-compose"), "-f", "infra/compose.yaml", "--profile", "gpu", "config", "--format", "json"]
    bare = {"PATH": os.environ["PATH"]}
    assert "make-secrets.sh" in subprocess.run(command, capture_output=True, text=True, env=bare).stderr
    output("sh", "infra/make-secrets.sh")
    made = [line.partition("=")[2] for line in Path("infra/.env").read_text().splitlines()]
    services = json.loads(output(*command, env=bare))["services"]
    secrets = [
        value
        for each in services.values()
        for name, value in each.get("environment", {}).items()
        if SECRET.search(name)
    ]
    assert secrets and all(any(own in value for own in made) for value in secrets)
    guards = {"prefect": "PREFECT_SERVER_API_AUTH_STRING", "ray-head": "RAY_AUTH_TOKEN", "s3": "AWS_SECRET_ACCESS_KEY"}
    for name, service in services.items():
        for port in service.get("ports", ()):
            assert port["host_ip"] == "127.0.0.1" and service["environment"][guards[name]]
        if build := service.get("build"):
            assert f" AS {build['target']}\n" in Path(build["dockerfile"]).read_text()
    assert sorted(each["image"] for each in services.values() if "build" in each) == ["icds:cpu", "icds:cuda"]
    assert all(each["cpus"] and each["mem_limit"] for name, each in services.items() if name.endswith("worker"))
    assert_is_a_serve_command(services["schedule"]["command"][-1])


def test_the_image_copies_all_that_the_wheel_needs():
    copied = " ".join(re.findall(r"(?m)^COPY (.*) \S+$", (CHECKOUT / "infra/Dockerfile").read_text())).split()
    assert copied == re.findall(r"(?m)^!(.*)", (CHECKOUT / "infra/Dockerfile.dockerignore").read_text())
    for name in copied:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, name)
    output(PROGRAMS / "hatchling", "build", "-t", "wheel")


def test_the_manifests_are_valid_hold_no_secret_and_have_a_gpu_group(program):
    from kubernetes_validate import validate

    documents = list(yaml.safe_load_all(output(program("kustomize"), "build", CHECKOUT / "infra/kuberay")))
    (cluster,) = [each["spec"] for each in documents if each["kind"] == "RayCluster"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    as_pods = [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in groups]
    for document in [*as_pods, *(each for each in documents if each["kind"] != "RayCluster")]:
        validate(document, "1.33", strict=True)
        assert document["kind"] != "Secret" and not any(map(SECRET.search, document.get("data", ())))
        assert document.get("spec", {}).get("type") not in ("NodePort", "LoadBalancer")
    pods = [*as_pods, *(each["spec"]["template"] for each in documents if each["kind"] == "Deployment")]
    containers = [container for pod in pods for container in pod["spec"]["containers"]]
    assert not [
        each
        for container in containers
        for each in container.get("env", ())
        if SECRET.search(each["name"]) and "value" in each
    ]
    assert [each["image"] for each in containers if "nvidia.com/gpu" in each["resources"]["limits"]] == ["icds:cuda"]
    assert cluster["authOptions"]["mode"] == "token"
    assert cluster["autoscalerOptions"]["version"] == "v2"
    assert {pod["spec"]["restartPolicy"] for pod in as_pods} == {"Never"}
    assert f"ray=={cluster['rayVersion']}\n" in (CHECKOUT / "constraints.txt").read_text()
    assert_is_a_serve_command(next(each["command"][-1] for each in containers if each["name"] == "schedule"))


def test_a_real_server_takes_the_deployments(prefect_url):
    variables = os.environ | {"PREFECT_HOME": "home", "DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1"}
    shutil.copy(CHECKOUT / "infra/prefect.yaml", ".")
    output(PROGRAMS / "prefect", "work-pool", "create", "icds", "--type", "process", env=variables)
    output(PROGRAMS / "prefect", "--no-prompt", "deploy", "--all", env=variables)
    found = ask(prefect_url, "deployments/filter", work_pools={"name": {"any_": ["icds"]}})
    assert {each["name"]: len(each["schedules"]) for each in found} == {"nightly": 1, "weekly": 1}

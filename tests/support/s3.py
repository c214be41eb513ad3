"""A real S3-compatible server on loopback: SeaweedFS."""

import json
import secrets
import uuid
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import free_ports, started, wait_for


class S3:
    def __init__(self, port):
        self.key, self.secret, endpoint = "tester", secrets.token_hex(16), f"http://127.0.0.1:{port}"
        self.variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        config = Config(retries={"max_attempts": 0}, proxies={}, request_checksum_calculation="when_required")
        self.client = boto3.client(
            "s3", endpoint_url=endpoint, aws_access_key_id=self.key, aws_secret_access_key=self.secret, config=config
        )

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            self.client.create_bucket(Bucket="icds")
        with suppress(BotoCoreError, ClientError):
            return self.write("s3://icds/ready", b"?" * 2000)

    def new_prefix(self):
        return f"s3://icds/{uuid.uuid4().hex[:8]}"

    def write(self, address, content):
        return self.client.put_object(Bucket="icds", Key=address.removeprefix("s3://icds/"), Body=content)

    def read(self, address):
        return self.client.get_object(Bucket="icds", Key=address.removeprefix("s3://icds/"))["Body"].read()

    def delete(self, address):
        self.client.delete_object(Bucket="icds", Key=address.removeprefix("s3://icds/"))

    def under(self, address):
        found = self.client.list_objects_v2(Bucket="icds", Prefix=address.removeprefix("s3://icds/"))
        return [f"s3://icds/{each['Key']}" for each in found.get("Contents", ())]


@contextmanager
def seaweed(program, folder):
    ports = iter(free_ports(8))
    options = {
        f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    server = S3(options["s3.port"])
    user = {"name": "tester", "credentials": [{"accessKey": server.key, "secretKey": server.secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    options |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": "127.0.0.1", "s3.port.iceberg": 0}
    options |= {"dir": folder, "s3.config": folder / "s3.json", "master.telemetry": "false", "s3": "true"}
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 30, "volume.minFreeSpace": "1MiB"}
    command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
    with started(command, folder / "log", cwd=folder) as process:
        wait_for(server.is_ready, "SeaweedFS", while_running=process)
        yield server

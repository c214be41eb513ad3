"""A server on loopback that answers as the hub does for the dataset wikimedia/wikipedia."""

import hashlib
import io
import json
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import polars as pl

from tests.support.server import serve

REVISION = "b04c8d1ceb2f5cd4588862100d08de323dccfbaa"


def shard_of(articles):
    """From pairs of a title and a text."""
    rows = [(str(n), f"https://wiki.example/{title}", title, text) for n, (title, text) in enumerate(articles)]
    table = pl.DataFrame(rows, ["id", "url", "title", "text"], orient="row")
    table.write_parquet(stream := io.BytesIO(), row_group_size=100)
    return stream.getvalue()


@contextmanager
def hub_with(**shards):
    """Each language's shards. Yields the variables that point a command at it, and the log of requests."""
    files = {
        f"20231101.{language}/train-{number:05}-of-{len(contents):05}.parquet": content
        for language, contents in shards.items()
        for number, content in enumerate(contents)
    }

    def answer(_method, path):
        start, _, name = unquote(urlsplit(path).path).partition(f"/{REVISION}/")
        inside = [each for each in files if each.startswith(f"{name}/")]
        if start == "/api/datasets/wikimedia/wikipedia/tree" and inside:
            listed = [{"type": "file", "path": each, "size": len(files[each]), "oid": "0"} for each in inside]
            return 200, json.dumps(listed).encode()
        if start == "/datasets/wikimedia/wikipedia/resolve" and name in files:
            return 200, files[name], {"ETag": hashlib.sha256(files[name]).hexdigest(), "X-Repo-Commit": REVISION}
        return 404, b"", {"X-Error-Code": "EntryNotFound"}

    with serve(answer) as (address, requests):
        yield {"HF_ENDPOINT": address, "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}, requests

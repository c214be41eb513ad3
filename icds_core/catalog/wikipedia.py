"""Wikipedia's articles as a dataset on the hub: a folder of Parquet shards for each language."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icds_core.base.errors import IcdsError, UnavailableError, describe
from icds_core.base.hashing import digest
from icds_core.base.home import home
from icds_core.base.progress import log
from icds_core.catalog.download import within_seconds
from icds_core.catalog.entries import Listed
from icds_core.catalog.fetch import Resource
from icds_core.io.atomic import written_aside
from icds_core.io.checksums import checksum

_WIKI_CODES = {"nb": "no", "yue": "zh-yue", "fil": "tl"}  # where a Wikipedia does not go by its language's code


@dataclass(frozen=True)
class Shard:
    entry: str
    repository: str
    revision: str | None
    name: str
    size: int

    def fetch(self) -> Resource:
        """From the hub's cache, if it is there."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        place: dict[str, Any] = {
            "repo_id": self.repository,
            "filename": self.name,
            "repo_type": "dataset",
            "revision": self.revision,
        }
        if not isinstance(file := try_to_load_from_cache(**place), str):
            log.info("Fetching %s (%s MB) from the hub.", self.name, f"{self.size / 1e6:,.0f}")
            try:
                file = hf_hub_download(**place)
            except Exception as error:  # whatever the hub library's HTTP client raises
                raise UnavailableError(f"The hub did not deliver {self.name} ({describe(error)}).") from error
        return Resource(
            self.entry, Path(file), checksum(Path(file)), f"hub {self.repository}/{self.name}", self.revision
        )


def shards_of(listed: Listed, language: str) -> list[Shard]:
    """In order. The list is kept, so that shards which are at hand need no network."""
    source, code = listed.entry.sources[0], language.partition("-")[0]
    repository, folder = str(source.hub), f"{listed.entry.options['dump']}.{_WIKI_CODES.get(code, code)}"
    note = home() / "hub" / f"{digest(repository, source.revision, folder)}.json"
    if not note.exists():
        sizes = _listing(repository, source.revision, folder)
        with written_aside(note) as scratch:
            scratch.write_text(json.dumps(sizes))
    sizes = json.loads(note.read_text())
    return [Shard(listed.name, repository, source.revision, name, sizes[name]) for name in sorted(sizes)]


def _listing(repository: str, revision: str | None, folder: str) -> dict[str, int]:
    from huggingface_hub import HfApi, RepoFile
    from huggingface_hub.errors import EntryNotFoundError

    def ask() -> dict[str, int]:
        found = HfApi().list_repo_tree(repository, folder, revision=revision, repo_type="dataset")
        return {each.path: each.size for each in found if isinstance(each, RepoFile) and each.path.endswith(".parquet")}

    try:
        sizes = within_seconds(60, ask)
    except EntryNotFoundError:
        sizes = {}
    except Exception as error:  # whatever the hub library's HTTP client raises
        raise UnavailableError(
            f"The hub's dataset {repository} cannot be had ({describe(error)}). "
            "To supply it, set HF_ENDPOINT to a hub that has it, or count a dump or texts of your own."
        ) from error
    if not sizes:
        raise IcdsError(f"The hub's dataset {repository} has no folder {folder}. Check the code of the language.")
    return sizes

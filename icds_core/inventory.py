"""What a catalog entry needs, and whether that is at hand and sound."""

from dataclasses import dataclass

from icds_core.catalog.entries import Listed
from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.datasets.loading import find_dataset
from icds_core.errors import IcdsError, NotFetchedError, UnavailableError
from icds_core.store import open_store


def resources_of(listed: Listed, fetcher: Fetcher) -> list[Resource]:
    """The entry's own file or folder, and those that it is read or built from."""
    if listed.entry.kind != "dataset":
        return [fetcher.fetch(listed)]
    dataset = find_dataset(listed.name, {}, listed.base, fetcher, open_store())
    if dataset.to_download:
        raise NotFetchedError(", ".join(dataset.to_download))
    return dataset.resources


@dataclass(frozen=True)
class Status:
    word: str
    fault: str | None = None
    unchecked: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        if self.fault:
            return self.word
        return f"at hand, with no checksum for {', '.join(self.unchecked)}" if self.unchecked else "verified"


def status_of(listed: Listed, fetcher: Fetcher) -> Status:
    try:
        resources = resources_of(listed, fetcher)
    except NotFetchedError:
        return Status("not fetched", f"'{listed.name}' has not been fetched. Run `icds data fetch {listed.name}`.")
    except UnavailableError as error:
        return Status("missing", str(error))
    except IcdsError as error:
        return Status("faulty", str(error))
    return Status("at hand", unchecked=tuple(resource.name for resource in resources if not resource.verified))

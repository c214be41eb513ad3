"""What a catalog entry needs, and whether that is at hand and sound."""

from dataclasses import dataclass
from functools import partial

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.catalog.entries import WIKIPEDIA, Listed
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import MEAN
from icds_core.datasets.loading import find_dataset


def resources_of(listed: Listed, finder: Finder) -> list[Resource]:
    """The entry's own file or folder, and those that it is read or built from."""
    if listed.entry.kind != "dataset":
        return [finder.entry(listed)]
    if listed.entry.format == MEAN and not listed.entry.options:  # its datasets are the user's to name
        return []
    return find_dataset(listed.name, {}, finder.at(listed.base)).resources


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


def status_of(listed: Listed, finder: Finder) -> Status:
    if listed.entry.format == WIKIPEDIA:
        return Status("on demand", f"'{listed.name}' has no checksums of its own. The hub's commit fixes its files.")
    try:
        resources = finder.needs.planned(partial(resources_of, listed, finder), ())
    except UnavailableError as error:
        return Status("missing", str(error))
    except IcdsError as error:
        return Status("faulty", str(error))
    if any(resource.is_pending for resource in resources):
        return Status("not fetched", f"'{listed.name}' has not been fetched. Run `icds data fetch {listed.name}`.")
    return Status("at hand", unchecked=tuple(resource.name for resource in resources if not resource.verified))

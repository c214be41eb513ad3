"""A user's own code, named as `file.py:name` or `package.module:name`."""

import importlib
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from icds_core.errors import IcdsError, describe, unknown_name
from icds_core.hashing import checksum, digest
from icds_core.paths import anchored, path_label
from icds_core.plugins.private_import import PrivatePackage
from icds_core.plugins.sources import Sources, of_file, of_module


@dataclass(frozen=True)
class Plugin:
    label: str
    attribute: str
    sources: Sources
    checksum: str

    def load(self) -> Any:
        module = _load_module(self)
        if not callable(getattr(module, self.attribute, None)):
            names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
            raise unknown_name(f"function or class in {self.label.rpartition(':')[0]}", self.attribute, names)
        return getattr(module, self.attribute)

    def failure(self, error: BaseException) -> IcdsError:
        """The error for an exception in the user's code, with the last of its lines that ran."""
        files = self.sources.on_this_node().files
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        return IcdsError(f"The plug-in {self.label} failed{place}: {describe(error)}")


def names_plugin(name: str) -> bool:
    where, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in where.split("."))
    return attribute.isidentifier() and (where.endswith(".py") or is_module)


def find_plugin(name: str, base: Path) -> Plugin:
    where, _, attribute = name.rpartition(":")
    if where.endswith(".py"):
        label, sources = f"{path_label(where, base)}:{attribute}", of_file(anchored(where, base), base)
    else:
        label, sources = name, of_module(where, base)
    return Plugin(label, attribute, sources, _checksum(sources, attribute))


def _checksum(sources: Sources, attribute: str) -> str:
    return digest([checksum(file) for file in sources.files], attribute)


@cache
def _load_module(plugin: Plugin) -> ModuleType:
    sources = plugin.sources.on_this_node()
    if _checksum(sources, plugin.attribute) != plugin.checksum:
        raise IcdsError(f"The plug-in {plugin.label} was edited while the run was going, or differs between nodes.")
    try:
        if sources.module and sources.installed:
            return importlib.import_module(sources.module)
        package = PrivatePackage(
            f"icds_plugin_{digest(plugin.checksum, str(sources.roots))}", sources.roots, sources.own_names
        )
        return package.import_module(sources.module) if sources.module else package.run_file(sources.files[0])
    except (Exception, SystemExit) as error:  # a script may read its command line when it is loaded
        raise plugin.failure(error) from error

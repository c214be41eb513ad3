"""A suite from a file or from arguments, with what the command line adds to it."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from icds_core.base.errors import IcdsError
from icds_core.base.settings import Settings, validated
from icds_core.catalog.entries import LANGUAGE, load_built_in
from icds_core.catalog.finder import Finder
from icds_core.embedders.registry import EmbedderSpec
from icds_core.io.addresses import absolute_place, place_name
from icds_core.io.paths import looks_like_path
from icds_core.io.yaml_files import read_yaml
from icds_core.plugins import names_plugin
from icds_core.suite.controls import Controls
from icds_core.suite.settings import Grid, SuiteSettings

G = TypeVar("G", bound=Grid)


class _Controls(Settings):
    controls: Controls


@dataclass(frozen=True)
class Suite:
    name: str
    settings: SuiteSettings
    base: Path  # relative paths start here
    is_stored: bool = False  # it comes out of a results folder
    is_trusted: bool = True

    def finder(self, finder: Finder) -> Finder:
        """For the names in it."""
        return replace(finder, base=self.base, is_stored=self.is_stored, is_trusted=self.is_trusted)

    def with_corpus(self, name: str | None) -> "Suite":
        """`name` comes from the command line, so a path starts from the working folder."""
        if name is None:
            return self
        is_place = looks_like_path(name) or Path(name).exists()
        corpus = absolute_place(name) if is_place else name
        return replace(self, settings=self.settings.model_copy(update={"corpus": corpus}))

    def with_controls(self, names: bool | Sequence[str] | None) -> "Suite":
        """Beside those that it has."""
        if not names:
            return self
        added = validated(_Controls, {"controls": names}, "--control").controls or ()
        controls = tuple(dict.fromkeys([*(self.settings.controls or ()), *added]))
        return replace(self, settings=self.settings.model_copy(update={"controls": controls}))

    def with_embedders(self, named: Sequence[Any] | None) -> "Suite":
        """They take the place of the suite's own `embedders`. A grid or a study that names others is left out."""
        if not named:
            return self
        settings = self.settings
        embedders = [
            _from_working_folder(each) for each in validated(Grid, {"embedders": named}, "--embedder").embedders or ()
        ]
        grids, studies = _open(settings.grids), []
        for study in _open(settings.studies):
            if not study.grids or _open(study.grids):
                studies.append(study.model_copy(update={"grids": _open(study.grids) or None}))
        if (settings.grids or settings.studies) and not (grids or studies):
            raise IcdsError(f"Every grid of the suite {self.name} names its own embedders, so --embedder has no place.")
        changes = {"embedders": tuple(embedders), "grids": grids or None, "studies": tuple(studies) or None}
        return replace(self, settings=settings.model_copy(update=changes))


def _open(grids: Sequence[G] | None) -> tuple[G, ...]:
    """Those that take the suite's embedders."""
    return tuple(grid for grid in grids or () if not (grid.embedders or grid.preset))


def _from_working_folder(spec: EmbedderSpec) -> EmbedderSpec:
    """A path on the command line does not start from the suite's folder."""
    file = spec.name.rpartition(":")[0] if names_plugin(spec.name) else spec.name
    pattern = glob.escape(str(Path(file).expanduser())).replace(LANGUAGE, "*")
    if not glob.glob(pattern) or spec.name in load_built_in().listed:  # noqa: PTH207
        return spec
    return spec.model_copy(update={"name": absolute_place(file) + spec.name.removeprefix(file)})


def load_suite(path: Path) -> Suite:
    settings = validated(SuiteSettings, read_yaml(path), place_name(path))
    return Suite(settings.name or path.stem, settings, Path(absolute_place(path)).parent)


def make_suite(name: str, values: Mapping[str, Any]) -> Suite:
    """A suite from a command line or a notebook, where None means "not given"."""
    given = {key: value for key, value in values.items() if value is not None}
    return Suite(name, validated(SuiteSettings, given, name), Path.cwd())

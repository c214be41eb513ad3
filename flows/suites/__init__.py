"""The built-in suites."""

from dataclasses import replace
from pathlib import Path

from icds_core.base.errors import unknown_name
from icds_core.base.files import looks_like_path
from icds_core.evaluation.suite import Suite, load_suite


def find_suite(name: str) -> Suite:
    """A built-in suite by its name, or a YAML file."""
    built_in = {file.stem: file for file in Path(__file__).parent.glob("*.yaml")}
    if name in built_in:
        return replace(load_suite(built_in[name]), base=Path.cwd())  # its only paths are those that the user adds
    if looks_like_path(name) or Path(name).is_file():
        return load_suite(Path(name).expanduser())
    raise unknown_name("suite", name, built_in, "Your own is named by its path.")

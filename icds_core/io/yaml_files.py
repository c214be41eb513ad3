"""Reading the YAML that users write."""

import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from icds_core.base.errors import IcdsError
from icds_core.io.addresses import address_of
from icds_core.io.folders import open_folder
from icds_core.io.textfiles import read_text

MOST_REPEATED_VALUES = 50_000


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, which YAML would settle silently in favour of the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


# Only true and false are truth values: `language: no` is Norwegian. And nothing is a date.
_BOOLEAN = "tag:yaml.org,2002:bool"
_Loader.yaml_implicit_resolvers = {
    first: [
        (tag, re.compile(r"(?i)^(true|false)$") if tag == _BOOLEAN else rule)
        for tag, rule in rules
        if not tag.endswith("timestamp")
    ]
    for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def _check_size(text: str, where: str) -> None:
    """Counts the values that the aliases stand for, before anything is built of them."""
    sizes, unfinished, total, repeated = dict[str, float](), list[tuple[str, float]](), 0.0, 0.0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(str(event.anchor), 0)
            total, repeated = total + size, repeated + size
        elif isinstance(event, yaml.ScalarEvent):
            sizes[str(event.anchor)] = 1 + len(event.value) // 100
            total += sizes[str(event.anchor)]
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[str(event.anchor)] = math.inf  # for an alias within what it stands for
            unfinished.append((str(event.anchor), total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = total - before
        if repeated > MOST_REPEATED_VALUES:
            raise IcdsError(f"{where}: its aliases stand for over {MOST_REPEATED_VALUES:,} values.")


def parse_yaml(text: str, where: str) -> Any:
    try:
        _check_size(text, where)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise IcdsError(f"{where}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise IcdsError(f"{where}: not valid YAML: {str(error).splitlines()[0]}.") from None


def read_yaml(path: Path) -> Any:
    address = address_of(path)
    file = open_folder(address).local() if address else path
    if address and not file.exists():
        raise IcdsError(f"The file {address} does not exist.")
    return parse_yaml(read_text(file), address or str(path))

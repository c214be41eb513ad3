"""Reading and checking settings that users write in YAML."""

import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from icds_core.errors import IcdsError, unknown_name
from icds_core.paths import anchored
from icds_core.storage.addresses import address_of
from icds_core.textfiles import read_text


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, which YAML would settle silently in favour of the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        for place, key in enumerate(keys):
            if key.value in (earlier.value for earlier in keys[:place]):
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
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


def parse_yaml(text: str, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise IcdsError(f"{where}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise IcdsError(f"{where}: not valid YAML: {str(error).splitlines()[0]}.") from None


def read_yaml(path: Path) -> Any:
    address = address_of(path)
    file = anchored(address, Path()) if address else path
    if address and not file.exists():
        raise IcdsError(f"The file {address} does not exist.")
    return parse_yaml(read_text(file), address or str(path))


def validated(model: type[S], values: Any, where: str) -> S:
    """Checks `values` against a model, and puts the first fault in plain words."""
    if not isinstance(values, Mapping):
        raise IcdsError(f"{where}: expected settings of the form `key: value`.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
    # A mistyped key also shows as a missing one; the mistyping is the cause.
    fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
    keys, inner = _follow(model, fault["loc"])
    if fault["type"] == "invalid_key":
        raise IcdsError(
            f"{where}: {fault['input']!r} has no key. In braces, commas part settings; decimals take a point."
        )
    if fault["type"] == "extra_forbidden" and ":" in str(fault["loc"][-1]):
        raise IcdsError(f"{where}: '{fault['loc'][-1]}' needs a space after its colon.")
    if fault["type"] == "extra_forbidden":
        valid = [field.alias or name for name, field in inner.model_fields.items()]
        raise IcdsError(f"{where}: {unknown_name('key', fault['loc'][-1], valid)}")
    place = f"`{'.'.join(keys)}`" if keys else ""
    if fault["type"] == "missing":
        raise IcdsError(f"{where}: {place} is missing.")
    if fault["type"] == "value_error":
        raise IcdsError(f"{where}: {place + ': ' if place else ''}{fault['ctx']['error']}")
    alike = (
        other["msg"] for other in faults if other["input"] is fault["input"] and _follow(model, other["loc"])[0] == keys
    )
    allowed = dict.fromkeys(re.sub(r"^\w+ should ", "", message) for message in alike)
    raise IcdsError(f"{where}: {place} is {fault['input']!r}: it should {' or '.join(allowed)}.")


def _follow(model: type[BaseModel], location: tuple[int | str, ...]) -> tuple[list[str], type[BaseModel]]:
    """The keys along an error's location, and the model that it ends in."""
    keys = []
    for step in location:
        field = next((f for name, f in model.model_fields.items() if step in (name, f.alias)), None)
        if field is not None:
            keys.append(str(step))
            model = _model_within(field.annotation) or model
    return keys, model


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)

"""Reading and checking the settings that users write."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    model_validator,
)

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.files import read_text
from icds_core.base.folders import address_of, open_folder


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


T = TypeVar("T")
MOST_VALUES = 1_000  # of a range
S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Any, where: str) -> S:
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


def as_list(value: Any) -> Any:
    if isinstance(value, list | tuple) and not value:
        raise ValueError("the list is empty.")
    return value if value is None or isinstance(value, list | tuple) else [value]


def one_of(kind: str, valid: tuple[str, ...]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in valid:
            raise ValueError(str(unknown_name(kind, name, valid)))
        return name

    return AfterValidator(check)


Axis = Annotated[tuple[T, ...] | None, BeforeValidator(as_list)]
Count = Annotated[StrictInt, Field(ge=1)]


def _as_written(value: Any) -> Any:
    """As a run's record will hold it, where it is a path or one of NumPy's numbers."""
    return str(value) if isinstance(value, Path) else value.item() if getattr(value, "shape", None) == () else value


class Named(Settings):
    """A value of an axis: a bare name, or a mapping with `name` and options."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, str | Path):
            return {"name": str(value)}
        if not isinstance(value, Mapping):
            raise ValueError(f"expected a name or a mapping, not {value!r}.")
        return {key: _as_written(item) for key, item in value.items()}

    @property
    def options(self) -> dict[str, Any]:
        """Those that the model itself does not know, where it allows such."""
        return {key: value for key, value in (self.model_extra or {}).items() if value is not None}


def require_keys(given: Iterable[str], valid: Collection[str]) -> None:
    """Raises ValueError for the first key that is not valid."""
    for key in (key for key in given if key not in valid):
        if ":" in key:
            raise ValueError(f"'{key}' needs a space after its colon.")
        raise ValueError(str(unknown_name("key", key, valid)))


def values_of(setting: Any) -> list[Any]:
    """A range `{from, to, step}` includes both ends. Raises ValueError."""
    if not isinstance(setting, Mapping):
        return list(as_list(setting) or [None])
    start, step, count = range_of(setting)
    number = int if all(type(end) is int for end in setting.values()) else float
    return [number(start + place * step) for place in range(count)]


def range_of(setting: Mapping[str, Any]) -> tuple[Decimal, Decimal, int]:
    """Its start, its step, and the number of its values."""
    ends = [setting.get("from"), setting.get("to"), setting.get("step", 1)]
    if setting.keys() - {"from", "to", "step"} or any(type(end) not in (int, float) for end in ends):
        raise ValueError(f"a range is written {{from: 0, to: 1, step: 0.25}}, not {dict(setting)}.")
    start, stop, step = (Decimal(str(end)) for end in ends)  # so that 0.1 + 0.2 is 0.3
    if not (all(end.is_finite() for end in (start, stop, step)) and step > 0 and start <= stop):
        raise ValueError("a range runs upwards, by a `step` above 0.")
    if (stop - start) / step >= MOST_VALUES:
        raise ValueError(f"a range may have {MOST_VALUES:,} values.")
    if (stop - start) % step:
        raise ValueError(f"steps of {step} from {start} miss {stop}. Give a `step` that reaches it.")
    return start, step, int((stop - start) / step) + 1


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

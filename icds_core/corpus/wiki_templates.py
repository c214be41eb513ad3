"""The few templates that stand for words or numbers of a sentence, which would not parse without them."""

import re
from collections.abc import Callable, Mapping
from itertools import takewhile

Render = Callable[[list[str], Mapping[str, str]], str]  # from the numbered and the named values

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d(?:[+/]\d+)*(?:e[-+]?\d+)?")
_RANGE_WORD = re.compile(r"(to|and|or|by|x|×|-|–|\+/-|±|\+|to about),?(\(-\))?|xx|\*|,")


def _measure(values: list[str], _: Mapping[str, str]) -> str:
    """The given measure, such as `5 to 7 km` or `6 ft 2 in`, without the units to convert it to."""
    words, at = values[:1], 1
    while at + 1 < len(values) and _RANGE_WORD.fullmatch(values[at]):
        words, at = [*words, values[at].removesuffix("(-)"), values[at + 1]], at + 2
    words.extend(values[at : at + 1])
    # A number with no unit after it is the precision.
    parts = zip(values[at + 1 :: 2], values[at + 2 :: 2], strict=False)
    for part in takewhile(lambda part: _NUMBER.fullmatch(part[0]) and not _NUMBER.fullmatch(part[1]), parts):
        words.extend(part)
    return " ".join(words)


def _fraction(values: list[str], _: Mapping[str, str]) -> str:
    parts = ["1", *values] if len(values) == 1 else values
    return " ".join([*parts[:-2], "/".join(parts[-2:])])


def _value(values: list[str], named: Mapping[str, str]) -> str:
    number = "".join(values[:1]) + (f"e{named['e']}" if named.get("e") else "")
    doubt = [f"± {values[1]}"] if len(values) == 2 and _NUMBER.fullmatch(values[1]) else values[1:]
    return " ".join(filter(None, [number, *doubt, named.get("u") or named.get("ul")]))


def _after(start: str) -> Render:
    return lambda values, _: start + values[0]


TEMPLATES: dict[str, Render] = {
    **dict.fromkeys(("convert", "cvt", "convertir"), _measure),
    **dict.fromkeys(("nowrap", "nobr", "lang", "esd"), lambda values, _: values[-1]),
    **dict.fromkeys(("formatnum", "formatonúmero", "zahlenformat", "nts", "number table sorting"), _after("")),
    **dict.fromkeys(("unité", "nombre", "nb", "unidad"), lambda values, _: " ".join(values)),
    **dict.fromkeys(("frac", "sfrac", "fraction", "bruch"), _fraction),
    **dict.fromkeys(("circa", "c."), _after("c. ")),
    **dict.fromkeys(("us$", "usd"), _after("US$")),
    **{name: _after(sign) for sign, names in (("€", ("€", "eur")), ("£", ("£", "gbp"))) for name in names},
    "currency": lambda values, _: " ".join(values[:2]),
    "gaps": lambda values, _: "".join(values),
    "as of": lambda values, named: f"{'as' if named.get('lc') else 'As'} of {values[0]}",
    "val": _value,
}

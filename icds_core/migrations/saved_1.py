"""Saved systems in format 1, which held their settings as the user wrote them."""

from pathlib import Path
from typing import Any

from icds_core.base.settings import validate
from icds_core.embedders.base import EmbedderRequest
from icds_core.embedders.registry import kind_of
from icds_core.systems.saving import RECORD_FILE, SavedRecord, finder_of, read_record
from icds_core.systems.spec import SPEC_FIELDS

# The defaults of that format's day. They must not follow today's.
_OF_WORDS = {"empty_texts": "zero", "punctuation": "keep"}
_EMBEDDERS: dict[str, dict[str, Any]] = {
    "table": {**_OF_WORDS, "lowercase": True, "unknown": "skip", "compounds": "cut"},
    "plug-in": {**_OF_WORDS, "lowercase": False, "unknown": "skip"},
    "bag of words": {**_OF_WORDS, "lowercase": True},
    "transformer": {**_OF_WORDS, "precision": "float32", "prefix": ""},
}
_ROLES = {"rho": 0.3, "pair_share": 0.7, "pairs": "both", "within": "sum", "negation": "adjectives"}


def saved_record(folder: Path, *, trust_code: bool) -> SavedRecord:
    """That of a saved system of any format, as today's."""
    written, where = read_record(folder), str(folder / RECORD_FILE)
    if written["format_version"] > 1:
        return validate(SavedRecord, written, where)
    settings, pins = written.pop("settings", {}), written.pop("pins", {})
    written.get("sources", {}).pop("int8 weights", None)  # they had as many bits as that machine took
    spec = {field: settings[axis][0] for axis, field in SPEC_FIELDS.items() if settings.get(axis)}
    spec |= {"language": settings.get("language", "en"), "pins": pins}
    finder = finder_of(validate(SavedRecord, written | {"spec": spec}, where), folder, trust_code=trust_code)
    request = EmbedderRequest(spec["embedder"]["name"].replace("<language>", spec["language"]), finder)
    kind = kind_of(request).kind
    usual = {"corpus": settings.get("corpus")} if kind == "preference model" else _EMBEDDERS.get(kind, {})
    spec["embedder"] = {key: value for key, value in usual.items() if key not in request.options} | spec["embedder"]
    if spec.get("composition", {}).get("name") == "roles":
        spec["composition"] = _ROLES | spec["composition"]
    return validate(SavedRecord, written | {"spec": spec}, where)

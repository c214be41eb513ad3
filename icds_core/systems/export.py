"""A folder that sentence-transformers loads. It needs ICDS only where that library cannot compute the system itself."""

import json
from dataclasses import dataclass
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.catalog.fetch import Resource
from icds_core.io.checksums import visible_files
from icds_core.io.replacing import folder_replaced
from icds_core.pipeline.system import System
from icds_core.systems.ready import ReadySystem
from icds_core.systems.saving import copy_visible, write_system
from icds_core.systems.static_export import why_not_static, write_static

RECORD_FILE = "icds-export.json"
FORMAT_VERSION = 1
MODULE = "icds_core.systems.sentence_module.IcdsModule"  # exported folders hold this name, so it stays


@dataclass(frozen=True)
class Exported:
    needs_icds: bool
    notes: list[str]


def export(ready: ReadySystem, folder: Path, vocabulary_size: int) -> Exported:
    system, similarity = ready.system, ready.system.similarity.name
    ready.require_vectors()
    if system.recipe.view.is_sparse:
        raise IcdsError(f"{system.embedder.name} has sparse vectors, which sentence-transformers does not take.")
    with folder_replaced(folder.expanduser()) as scratch:
        if (reason := why_not_static(system)) is None:
            exported = Exported(False, write_static(ready, scratch, vocabulary_size))
        elif resource := _unchanged_model(system):
            copy_visible(resource.path, scratch)
            exported = Exported(False, [f"It is {resource.name} itself."])
        else:
            write_system(ready, scratch)
            _write_json(scratch / "modules.json", [{"idx": 0, "name": "0", "path": "", "type": MODULE}])
            exported = Exported(True, [f"It is no plain table of words, since {reason}."])
        if similarity not in (known := ("cosine", "dot", "euclidean")):
            exported.notes.append(f"sentence-transformers has no {similarity}, so its `similarity` is the cosine.")
        config = scratch / "config_sentence_transformers.json"
        settings = json.loads(config.read_bytes()) if config.exists() else {}
        _write_json(config, settings | {"similarity_fn_name": similarity if similarity in known else "cosine"})
        record = {"format_version": FORMAT_VERSION, "config_id": ready.config_id, "settings": system.settings}
        _write_json(scratch / RECORD_FILE, record | {"notes": exported.notes, "contents": visible_files(scratch)})
    return exported


def _unchanged_model(system: System) -> Resource | None:
    model = system.embedder.model
    is_plain = system.recipe.composition.name == "model" and model.key == model.id
    return model.resource if is_plain and model.resource and (model.resource.path / "modules.json").exists() else None


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")

"""A saved system as a module of sentence-transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from sentence_transformers.base.modules.input_module import InputModule

import icds_core
from icds_core.base.replacing import write_listing
from icds_core.systems import saving


class IcdsModule(InputModule):
    def __init__(self, encoder: "icds_core.Encoder") -> None:
        super().__init__()
        self._encoder = encoder

    @classmethod
    def load(
        cls, model_name_or_path: str, subfolder: str = "", trust_remote_code: bool = False, **hub: Any
    ) -> "IcdsModule":
        hub = {name: hub[name] for name in ("token", "cache_folder", "revision", "local_files_only") if name in hub}
        folder = cls.load_dir_path(model_name_or_path, subfolder, **hub)
        return cls(icds_core.Encoder.load(folder, trust_code=trust_remote_code))

    def save(self, output_path: str, *_: Any, **__: Any) -> None:
        saving.write_system(self._encoder._system, Path(output_path))
        write_listing(Path(output_path))

    def get_embedding_dimension(self) -> int:
        return self._encoder.width

    def preprocess(self, inputs: Sequence[str], prompt: str | None = None, **_: Any) -> dict[str, Any]:
        return {"vectors": torch.from_numpy(self._encoder.encode([(prompt or "") + text for text in inputs]))}

    def forward(self, features: dict[str, Any], **_: Any) -> dict[str, Any]:
        features["sentence_embedding"] = features["vectors"]
        return features

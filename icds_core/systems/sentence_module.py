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

    def on_model_ready(self, model: Any) -> None:
        """MTEB files results under this name and revision, which the library leaves empty for a folder."""
        card, settings = model.model_card_data, (model.similarity_fn_name, model.prompts, model.default_prompt_name)
        card.model_name = card.model_name or f"icds/{self._encoder.config_id}"
        card.base_model_revision = self._encoder._revision(*settings, model.truncate_dim, len(model))

    def save(self, output_path: str, *_: Any, **__: Any) -> None:
        saving.write_system(self._encoder._system, Path(output_path))
        write_listing(Path(output_path))

    def get_embedding_dimension(self) -> int:
        return self._encoder.width

    def preprocess(
        self, inputs: Sequence[str], prompt: str | None = None, task: str | None = None, **_: Any
    ) -> dict[str, Any]:
        encoder = self._encoder._for_task(task, lambda prompts: prompts.get(task)) if task else self._encoder
        return {"vectors": torch.from_numpy(encoder.encode([(prompt or "") + text for text in inputs]))}

    def forward(self, features: dict[str, Any], **_: Any) -> dict[str, Any]:
        features["sentence_embedding"] = features["vectors"]
        return features

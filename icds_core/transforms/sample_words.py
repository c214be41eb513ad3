"""The vectors of the lone words that a fit has embedded, so that no worker need embed them again."""

import json
from collections.abc import Sequence

import numpy as np

from icds_core.cache import Store
from icds_core.embedders.encoding import LoneWords, WordEncoder
from icds_core.embedders.view import View
from icds_core.io.array_files import read_arrays, write_arrays

STAGE = "sample-words"
MOST_BYTES = 2**25  # of one part of a sample, under all its views
_FORMS, _VECTORS = "forms.json", "vectors.safetensors"


def keep_words(encoder: WordEncoder, forms: Sequence[str], keys: dict[View, str], store: Store) -> None:
    if not isinstance(encoder, LoneWords):
        return
    tables = {key: encoder.worth_keeping(view, forms) for view, key in keys.items()}
    if sum(vector.nbytes for table in tables.values() for vector in table.values()) <= MOST_BYTES:
        for key, table in (each for each in tables.items() if each[1]):
            with store.put(STAGE, key) as draft:
                (draft.folder / _FORMS).write_text(json.dumps(list(table)))
                write_arrays({"vectors": np.stack(list(table.values()))}, draft.folder / _VECTORS)


def recall_words(encoder: WordEncoder, view: View, keys: Sequence[str], store: Store) -> None:
    """Those that were not kept are embedded when they are needed."""
    if isinstance(encoder, LoneWords):
        for stored in filter(None, (store.get(STAGE, key) for key in keys)):
            forms, vectors = json.loads(stored.file(_FORMS).read_bytes()), read_arrays(stored.file(_VECTORS))["vectors"]
            encoder.recall(view, dict(zip(forms, vectors, strict=True)))

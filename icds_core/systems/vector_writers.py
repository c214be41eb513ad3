"""Files of vectors that are written a part at a time."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from icds_core.base.errors import IcdsError
from icds_core.io.parquet_parts import VERSION_KEY
from icds_core.pipeline.pipeline import Vectors
from icds_core.systems.ready import ReadySystem

FORMAT_VERSION = 1


class VectorWriter(Protocol):
    def write(self, first: int, texts: Sequence[str], vectors: Vectors) -> None:
        """`first` is the number of the first text, from 0."""

    def close(self) -> None: ...


class NpyWriter:
    def __init__(self, file: Path, ready: ReadySystem) -> None:
        if ready.system.recipe.view.is_sparse:
            raise IcdsError(f"{ready.system.embedder.name} has sparse vectors. Write them to a .parquet file.")
        self._stream, self._shape = file.open("wb"), (0, 0)
        self._write_header()

    def _write_header(self) -> None:
        """Its length is the same for any shape."""
        npy.write_array_header_1_0(self._stream, {"descr": "<f4", "fortran_order": False, "shape": self._shape})

    def write(self, first: int, texts: Sequence[str], vectors: Vectors) -> None:
        self._stream.write(np.ascontiguousarray(vectors, "<f4").data)
        self._shape = first + len(texts), vectors.shape[1]

    def close(self) -> None:
        with self._stream:
            self._stream.seek(0)
            self._write_header()


class ParquetWriter:
    def __init__(self, file: Path, ready: ReadySystem) -> None:
        settings = json.dumps(ready.system.settings)
        self._notes = {VERSION_KEY: str(FORMAT_VERSION), "icds_config_id": ready.config_id, "icds_settings": settings}
        self._file, self._writer = file, cast("Any", None)

    def write(self, first: int, texts: Sequence[str], vectors: Vectors) -> None:
        import pyarrow as pa
        from pyarrow import parquet

        columns = {"line": np.arange(len(texts)) + first + 1, "text": pa.array(texts, pa.large_string())}
        if sparse.issparse(vectors):
            offsets = pa.array(vectors.indptr, pa.int64())
            columns["columns"] = pa.LargeListArray.from_arrays(offsets, vectors.indices.astype(np.int64))
            columns["values"] = pa.LargeListArray.from_arrays(offsets, vectors.data)
        else:
            columns["vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        table = pa.table(columns, metadata=self._notes)
        # Vectors neither repeat nor compress.
        options = {"use_dictionary": False, "write_statistics": ["line"], "compression": {"text": "zstd"}}
        self._writer = self._writer or parquet.ParquetWriter(self._file, table.schema, **options)
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


WRITERS: dict[str, Callable[[Path, ReadySystem], VectorWriter]] = {".parquet": ParquetWriter, ".npy": NpyWriter}

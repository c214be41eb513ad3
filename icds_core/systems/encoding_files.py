"""Encoding a file with a text on each line, a part at a time."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from icds_core.base.arrays import Ints, read_arrays, write_arrays
from icds_core.base.errors import IcdsError, full_disk_named
from icds_core.base.executor import Executor, Job
from icds_core.base.files import LONGEST_TEXT, lines_of, require_file
from icds_core.base.folders import Location, address_of, open_folder, require_writable, written_aside
from icds_core.base.progress import progress
from icds_core.base.replacing import replacing, require_ours
from icds_core.base.store import digest
from icds_core.base.tables import VERSION_KEY
from icds_core.catalog.finder import Finder
from icds_core.systems.comparing import in_single_precision
from icds_core.systems.coverage import COVERAGE, warn_of_gaps
from icds_core.systems.pipeline import Vectors
from icds_core.systems.system import System

FORMAT_VERSION = 1
STAGE = "encoded"
LINES_AT_A_TIME = 20_000
CHARACTERS_AT_A_TIME = 2_000_000
_TABLE = r"(?i)\.(csv|tsv|jsonl?|parquet|xlsx|conllu)(\.(gz|bz2|xz))?$"
_FILE = "vectors.safetensors"

Parts = Iterator[tuple[int, list[str], Vectors]]  # each with the number of its first text, from 0


def _write_npy(file: Path, system: System, parts: Parts) -> None:
    if system.recipe.view.is_sparse:
        raise IcdsError(f"{system.embedder.name} has sparse vectors. Write them to a .parquet file.")
    header = {"descr": "<f4", "fortran_order": False, "shape": (0, 0)}
    with file.open("wb") as stream:
        npy.write_array_header_1_0(stream, header)
        for first, texts, vectors in parts:
            stream.write(np.ascontiguousarray(vectors, "<f4").data)
            header["shape"] = first + len(texts), vectors.shape[1]
        stream.seek(0)
        npy.write_array_header_1_0(stream, header)  # its length is the same for any shape


def _write_parquet(file: Path, system: System, parts: Parts) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    settings = json.dumps(system.shared_settings)
    notes = {VERSION_KEY: str(FORMAT_VERSION), "icds_config_id": system.config_id, "icds_settings": settings}
    # Vectors neither repeat nor compress.
    options = {"use_dictionary": False, "write_statistics": ["line"], "compression": {"text": "zstd"}}
    with ExitStack() as stack:
        for first, texts, vectors in parts:
            columns = {"line": np.arange(len(texts)) + first + 1, "text": pa.array(texts, pa.large_string())}
            if sparse.issparse(vectors):
                offsets = pa.array(vectors.indptr, pa.int64())
                columns["columns"] = pa.LargeListArray.from_arrays(offsets, vectors.indices.astype(np.int64))
                columns["values"] = pa.LargeListArray.from_arrays(offsets, vectors.data)
            else:
                columns["vector"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            table = pa.table(columns, metadata=notes)
            if not first:
                writer = stack.enter_context(parquet.ParquetWriter(file, table.schema, **options))
            writer.write_table(table)


WRITERS = {".parquet": _write_parquet, ".npy": _write_npy}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str | None

    def parts(self) -> Iterator[list[str]]:
        part, size = list[str](), 0
        for number, line in enumerate(lines_of(self.path, self.encoding), 1):
            if len(line) > LONGEST_TEXT:
                raise IcdsError(
                    f"{self.path}, line {number} has {len(line):,} characters; the limit is {LONGEST_TEXT:,}."
                )
            part.append(line)
            if len(part) == LINES_AT_A_TIME or (size := size + len(line)) > CHARACTERS_AT_A_TIME:
                yield part
                part, size = [], 0
        yield from filter(None, [part])

    def _is_table(self) -> bool:
        """A spreadsheet saves one plain column with no header as a text on each line, which is none."""
        if not (named := re.search(_TABLE, self.path.name)) or named[1].lower() not in ("csv", "tsv"):
            return bool(named)
        lines = list(filter(None, islice(lines_of(self.path, self.encoding), 1_000)))
        has_columns = any(all(mark in line for line in lines) for mark in ",;\t")
        return bool(lines) and (has_columns or " " not in lines[0] or any(line[0] == '"' for line in lines))

    def sizes(self) -> list[int]:
        """Of its parts. A fault in the file shows here, before any work is spent."""
        if self._is_table():
            raise IcdsError(
                f"{self.path} is a table, whose header, quotes and other columns are no texts. Save its texts in a "
                "file that ends in .txt, one on each line."
            )
        if not (sizes := list(map(len, self.parts()))):
            raise IcdsError(f"{self.path} is empty.")
        return sizes


def check_files(source: str, out: Location, finder: Finder) -> Path:
    """Gives the file of texts."""
    path = finder.path(source)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise IcdsError(f"{source} is a pipe or a device. Save the texts in a file, and name that.")
    if Path(out).suffix.lower() not in WRITERS:
        raise IcdsError(f"--out ends in {' or '.join(WRITERS)}, and {out} does not.")
    if Path(out).is_dir() or (Path(out).exists() and Path(out).samefile(require_file(path))):
        raise IcdsError(f"--out names a file to write, and {out} is a folder or the texts themselves.")
    require_writable(open_folder(Path(out).parent), out)
    require_ours(Path(out))
    return require_file(path)


def encode_file(system: System, file: TextFile, sizes: list[int], out: Location, executor: Executor | None) -> None:
    """Nothing is at `out` until all of it is."""
    totals = np.zeros(len(COVERAGE), np.int64)

    def parts() -> Parts:
        first, width = 0, 0
        for texts, vectors, coverage in (
            _on_workers(system, file, sizes, executor) if executor else _here(system, file, sizes)
        ):
            if (width := width or vectors.shape[1]) != vectors.shape[1]:
                raise IcdsError(f"The system's vectors change their width after line {first:,}.")
            yield first, texts, vectors
            totals[:] += coverage
            first += len(texts)
        if first != sum(sizes):
            raise IcdsError(f"{file.path} changed while it was being encoded.")

    system.require_vectors()
    with system.pipeline.store.in_use(), replacing(Path(out)), _target(out) as scratch:
        WRITERS[Path(out).suffix.lower()](scratch, system, parts())
    warn_of_gaps(system.embedder.name, totals, sum(sizes))


@contextmanager
def _target(out: Location) -> Iterator[Path]:
    if not address_of(out):
        with full_disk_named(out), written_aside(Path(out)) as scratch:
            yield scratch
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (file := Path(folder, "vectors"))
        open_folder(Path(out).parent).take(Path(out).name, file)


def _vectors_of(system: System, texts: list[str]) -> tuple[Vectors, Ints]:
    vectors, coverage = system.of_texts(texts)
    return in_single_precision(vectors, texts), coverage


def _here(system: System, file: TextFile, sizes: list[int]) -> Iterator[tuple[list[str], Vectors, Ints]]:
    with progress("Encoding", sum(sizes), "lines") as advance:
        for texts in file.parts():
            yield texts, *_vectors_of(system, texts)
            advance(len(texts))


def _encode_part(system: System, part: tuple[str, list[str]]) -> None:
    key, texts = part
    vectors, coverage = _vectors_of(system, texts)
    arrays = {"vectors": vectors}
    if sparse.issparse(vectors):
        arrays = {name: np.asarray(getattr(vectors, name)) for name in ("data", "indices", "indptr", "shape")}
    with system.pipeline.store.put(STAGE, key) as draft:
        write_arrays(arrays | {"coverage": coverage}, draft.folder / _FILE)


def _on_workers(
    system: System, file: TextFile, sizes: list[int], executor: Executor
) -> Iterator[tuple[list[str], Vectors, Ints]]:
    """The parts wait in the store, where a stopped run finds them again, and go once they are written."""
    store, model = system.pipeline.store, system.embedder.model
    keys = [digest(key, texts) for key in [system.content_key] for texts in file.parts()]
    missing = [store.get(STAGE, key) is None for key in keys]
    parser, transform = system.recipe.parser, system.recipe.transform
    language_model = transform and transform.language_model
    of_plugins = (each for plugin in system.plugins for each in plugin.files)
    files = list(dict.fromkeys([*model.files, *(parser.files if parser else ()), *of_plugins, *system.recipe.files]))
    job = Job(
        f"Encoding with {model.title}",
        partial(_encode_part, replace(system, resolver=None)),
        unit="lines",
        memory_bytes=model.memory_bytes + (parser.memory_bytes if parser and parser.is_stored else 0),
        uses_gpu=model.uses_gpu or bool(language_model or (parser and parser.uses_gpu)),
        files=lambda _: files,
    )
    executor.map(job, compress(zip(keys, file.parts(), strict=True), missing), list(compress(sizes, missing)))
    for key, texts in zip(keys, file.parts(), strict=True):
        found = read_arrays(store.require(STAGE, key).file(_FILE))
        parts = tuple(found.get(name) for name in ("data", "indices", "indptr"))
        vectors = found["vectors"] if "vectors" in found else sparse.csr_array(parts, tuple(found["shape"]))
        yield texts, vectors, found["coverage"]
    for key in keys:
        store.remove(STAGE, key)

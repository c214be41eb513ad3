"""Articles from a Parquet file with a `text` column."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, groupby
from typing import Any

from icds_core.base.errors import IcdsError, describe
from icds_core.corpus.articles import Article, LeftOut
from icds_core.corpus.dumps import ByteRange
from icds_core.corpus.extracted import article_of_record
from icds_core.io.streams import CorpusFile, is_compressed

BYTES_PER_PIECE = 2**24


@contextmanager
def _opened(path: CorpusFile) -> Iterator[tuple[Any, list[str]]]:
    """The file, and the columns to read."""
    import pyarrow as pa
    from pyarrow import parquet

    if is_compressed(path):
        raise IcdsError(f"{path} is a Parquet file that was compressed again. Unpack it first.")
    with path.open("rb") as stream:
        try:
            file = parquet.ParquetFile(stream)
            names = {name.strip().lower(): name for name in file.schema_arrow.names}
            if "text" not in names:
                raise IcdsError(
                    f"{path} is a Parquet file with no column `text`; it has {', '.join(names.values())}. "
                    "Counts need no building: give them to --corpus."
                )
            yield file, [names[name] for name in ("text", "title", "url") if name in names]
        except (pa.ArrowException, OSError) as error:
            raise IcdsError(f"{path} is damaged or cut short ({describe(error)}). Copy or download it again.") from None


def _starts(file: Any) -> list[int]:
    """Of each row group, and of what follows the last, in bytes of unpacked data."""
    sizes = (file.metadata.row_group(number).total_byte_size for number in range(file.num_row_groups))
    return list(accumulate(sizes, initial=0))


def ranges_of_groups(path: CorpusFile) -> list[ByteRange]:
    """Each has whole row groups."""
    with _opened(path) as (file, _):
        *starts, end = _starts(file)
    cuts = [next(alike) for _, alike in groupby(starts, lambda start: start // BYTES_PER_PIECE)] or [0]
    return list(zip(cuts, [*cuts[1:], end], strict=True))


def read_parquet_texts(path: CorpusFile, part: ByteRange, left_out: LeftOut) -> Iterator[Article]:
    with _opened(path) as (file, columns):
        groups = [number for number, start in enumerate(_starts(file)[:-1]) if part[0] <= start < part[1]]
        for batch in file.iter_batches(1_000, groups, columns) if groups else ():
            for record in batch.rename_columns([name.strip().lower() for name in columns]).to_pylist():
                if not isinstance(record["text"], str | None):
                    raise IcdsError(f"{path}: the column `text` holds {batch.schema[0].type}, and not strings.")
                yield article_of_record(record | {"text": record["text"] or ""}, left_out)

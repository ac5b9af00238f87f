"""Read and write NumPy's .npy files, which hold embeddings or their labels."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.files import limits
from farmetric.data.files.context import ReadContext

MAGIC = b"\x93NUMPY"


def read_npy(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read a matrix, or a list of labels, as chunks of a table with no header."""
    shape, is_column_major, dtype = _read_header(stream)
    n_rows = shape[0]
    width = shape[1] if len(shape) == 2 else 1
    # A matrix that is stored column after column has no complete row until its end.
    is_read_whole = is_column_major or not context.streaming
    limits.check_size(width, n_rows if is_read_whole else 0)
    data_start = stream.tell()
    if stream.seek(0, io.SEEK_END) - data_start < n_rows * width * dtype.itemsize:
        raise InputError("The file is truncated. Copy it again.")
    stream.seek(data_start)

    rows_per_chunk = n_rows if is_column_major else max(limits.chunk_rows(width), 1024)
    is_float16 = dtype.str[1:] == "f2"
    native_dtype = np.float32 if is_float16 else dtype.newbyteorder("=")
    names = [f"column_{number}" for number in range(1, width + 1)]
    for first_row in range(0, n_rows, rows_per_chunk):
        n_chunk_rows = min(rows_per_chunk, n_rows - first_row)
        cells = np.frombuffer(stream.read(n_chunk_rows * width * dtype.itemsize), dtype)
        matrix = cells.reshape((n_chunk_rows, width), order="F" if is_column_major else "C")
        columns = matrix.T.astype(native_dtype)
        yield pa.table([pa.array(column) for column in columns], names=names)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the array's shape, whether it is column-major, and its dtype, if it is a table."""
    try:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_column_major, dtype = read_header(stream)
    except Exception:  # the header is a Python literal, whose parser raises many kinds of error
        raise InputError("The file is not a complete .npy file. Save it again.") from None
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise InputError(f"The array holds {dtype}, not numbers or text. Save it with astype.")
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise InputError(f"The array has the shape {shape}. Save it as rows by columns.")
    return shape, is_column_major, dtype


def write_npy(chunks: Iterator[pa.Table], stream: IO[bytes]) -> int:
    """Write columns of floats as one float32 matrix, and return the number of rows."""
    n_rows = 0
    width = 0
    # The header needs the number of rows, and a compressed stream cannot seek back to it.
    with tempfile.TemporaryFile() as body:
        for chunk in chunks:
            not_floats = [
                column.name for column in chunk.schema if not pa.types.is_floating(column.type)
            ]
            if not_floats:
                raise InputError(
                    f"A .npy file holds only floats, unlike {quote_list(not_floats)}. Use csv, "
                    "tsv, parquet or xlsx."
                )
            matrix = np.column_stack([column.to_numpy() for column in chunk.columns])
            body.write(matrix.astype("<f4").data)
            n_rows += len(chunk)
            width = chunk.num_columns
        header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, width)}
        npy.write_array_header_1_0(stream, header)
        body.seek(0)
        shutil.copyfileobj(body, stream)
    return n_rows

"""NumPy's .npy files, which hold embeddings or their labels."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from farmetric._core.errors import InputError
from farmetric._core.wording import quoted
from farmetric.data.files import limits
from farmetric.data.files.job import Job

MAGIC = b"\x93NUMPY"


def read_npy(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read a matrix, or a list of labels, as chunks of a table with no header."""
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_column, dtype = header(stream)
    except Exception:  # the header is Python's syntax, and fails in all of its ways
        raise InputError("The file is no whole .npy file. Save it again.") from None
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise InputError(f"The array holds {dtype}, not numbers or text. Save it with astype.")
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise InputError(f"The array has the shape {shape}. Save it as rows by columns.")
    n_rows, width = shape[0], shape[-1] if len(shape) == 2 else 1
    limits.check_size(width, 0 if job.streaming and not by_column else n_rows)
    start = stream.tell()
    if stream.seek(0, 2) - start < n_rows * width * dtype.itemsize:
        raise InputError("The file is cut short. Copy it again.")
    stream.seek(start)
    # A matrix that is stored column after column has no row until its end.
    step = n_rows if by_column else max(limits.chunk_rows(width), 1024)
    names = [f"column_{number}" for number in range(1, width + 1)]
    for first in range(0, n_rows, step):
        count = min(step, n_rows - first)
        cells = np.frombuffer(stream.read(count * width * dtype.itemsize), dtype)
        plain = np.float32 if dtype.str[1:] == "f2" else dtype.newbyteorder("=")
        columns = cells.reshape((count, width), order="F" if by_column else "C").T.astype(plain)
        yield pa.table([pa.array(column) for column in columns], names=names)


def write_npy(tables: Iterator[pa.Table], stream: IO[bytes]) -> int:
    """Write columns of numbers as one float32 matrix, and return the number of rows."""
    n_rows, width = 0, 0
    # The header needs the number of rows, and a packed stream cannot go back to it.
    with tempfile.TemporaryFile() as body:
        for table in tables:
            if others := [x.name for x in table.schema if not pa.types.is_floating(x.type)]:
                raise InputError(
                    f"A .npy file holds only fractions, unlike {quoted(others)}. Use csv, tsv, "
                    "parquet or xlsx."
                )
            body.write(np.column_stack([x.to_numpy() for x in table.columns]).astype("<f4").data)
            n_rows, width = n_rows + len(table), table.num_columns
        header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, width)}
        npy.write_array_header_1_0(stream, header)
        body.seek(0)
        shutil.copyfileobj(body, stream)
    return n_rows

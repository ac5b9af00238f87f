"""Read and write the zip, which holds ``manifest.json``, ``arrays/0.npy``, ``arrays/1.npy``, ..."""

import json
import math
import os
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from farmetric._core.arrays import Array
from farmetric._core.atomic import atomic_path
from farmetric._core.errors import InputError
from farmetric._core.memory import FEWER_ROWS_ADVICE

MANIFEST = "manifest.json"
# The limits are on uncompressed sizes. 8 GiB is about ten million training rows of 64 numbers.
MAX_BYTES = 8 * 2**30
MAX_MANIFEST_BYTES = 512 * 2**20
# Booleans, numbers, times and fixed-width text: the dtypes that need no pickle.
PLAIN_KINDS = "biufmMSU"


def exceeded_limit(archive: ZipFile) -> str | None:
    """Describe the size limit that the zip exceeds, or return None if it is within them all.

    The sizes are those that its directory states, and no read goes beyond them.
    """
    for what, size, limit in (
        ("it unpacks", sum(entry.file_size for entry in archive.infolist()), MAX_BYTES),
        ("its manifest unpacks", archive.getinfo(MANIFEST).file_size, MAX_MANIFEST_BYTES),
    ):
        if size > limit:
            return f"{what} to {size / 2**20:,.0f} MiB and the limit is {limit / 2**20:,.0f} MiB"
    return None


def write(
    path: str | os.PathLike[str],
    manifest: dict[str, Any],
    arrays: list[Array],
    holds_rows: bool = True,
) -> None:
    """Write the zip atomically. Its entries carry no date, so equal models give equal bytes.

    If it ``holds_rows``, a new file is readable only by its owner.
    """
    text = json.dumps(manifest, allow_nan=False)
    with atomic_path(path, holds_rows) as temporary, ZipFile(temporary, "w") as archive:
        archive.writestr(_entry(MANIFEST, compress=True), text)
        for number, array in enumerate(arrays):
            # The order in memory decides how a matrix product rounds, so it is kept.
            contiguous = array if array.flags.forc else array.copy(order="K")
            # Compressing measurements is slow and gains little, unlike a wide table's zeros.
            is_mostly_zero = bool(np.count_nonzero(array) < array.size / 10)
            entry = _entry(f"arrays/{number}.npy", compress=is_mostly_zero)
            with archive.open(entry, "w", force_zip64=True) as stream:
                npy.write_array(stream, contiguous, version=(1, 0), allow_pickle=False)
        if reason := exceeded_limit(archive):
            raise InputError(f"The model is too large to save: {reason}. ", FEWER_ROWS_ADVICE, ".")


def _entry(name: str, compress: bool) -> ZipInfo:
    entry = ZipInfo(name)
    entry.compress_type = ZIP_DEFLATED if compress else ZIP_STORED
    # The upper half of this field holds the Unix permissions.
    entry.external_attr = 0o644 << 16
    return entry


class ArchiveReader:
    """It reads each entry of an open zip at most once, and never beyond its stated size."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._unread = {entry.filename: entry for entry in archive.infolist()}

    def manifest(self) -> Any:
        """Return the parsed JSON of the manifest."""
        entry = self._take(MANIFEST)
        with self._archive.open(entry) as stream:
            return json.loads(stream.read(entry.file_size))

    def array(self, number: int) -> Array:
        """Return the array with this number, in the native byte order."""
        entry = self._take(f"arrays/{number}.npy")
        with self._archive.open(entry) as stream:
            npy.read_magic(stream)
            shape, _, dtype = npy.read_array_header_1_0(stream)
            # NumPy would allocate whatever the header asks for before it reads.
            size = math.prod(shape) * dtype.itemsize
            if dtype.kind not in PLAIN_KINDS or stream.tell() + size != entry.file_size:
                raise ValueError(f"{entry.filename} is not a plain array of its stated size")
            stream.seek(0)
            array = npy.read_array(stream, allow_pickle=False)
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))

    def _take(self, name: str) -> ZipInfo:
        """Return an entry that is safe to decompress, and mark it as read."""
        entry = self._unread.pop(name, None)
        if entry is None:
            raise ValueError(f"{name} is missing")
        # Python decompresses the other methods without a bound on the size.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{name} is packed by another method than deflate")
        return entry

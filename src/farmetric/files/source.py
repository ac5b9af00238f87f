"""From a path or standard input to bytes, a format and decoded text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from farmetric.errors import InputError
from farmetric.files import limits, npy
from farmetric.files.job import Job
from farmetric.tables.written.text import try_cast

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_SUFFIXES = {".arff": "arff", ".libsvm": "libsvm", ".svm": "libsvm"}
_LIBSVM_LINE = re.compile(
    r"(?:[+-]?[\w.]+|[\d,]+|\d+:[-+.\w]+)(?:\s+(?:\d+|qid):[-+.\w]+)*\s*(?:#.*)?"
)
_OTHER_FORMATS = {
    b"ARROW1\0": "an Arrow or Feather file",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format 3\0": "an SQLite database",
    b"Obj\x01": "an Avro file",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
}
_PEEK = 2**20
_UNDECODED = re.compile("[\udc80-\udcff]+")


@contextmanager
def open_bytes(path: Path | None) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for None, unpacked and able to seek."""
    with ExitStack() as stack:
        if path is None and sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Give a file name.")
        stream: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        if path is None or not stream.seekable():
            # Workbooks, Parquet and LIBSVM cannot be read in one pass, and memory must not grow.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        start = _peek(stream, 8)
        for magic, unpack in _UNPACKERS.items():
            if re.match(magic, start):
                stream = stack.enter_context(unpack(stream))
        yield stream


def detect_format(stream: IO[bytes], path: Path | None) -> str:
    """Name the format by the content first, since exports often have the wrong suffix."""
    start = _peek(stream, _PEEK)
    if start.startswith(b"PAR1") and b"\0" in start:
        return "parquet"
    if start.startswith(npy.MAGIC):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise unsupported(what)
    text = start.decode(_marked_encoding(start), errors="replace").lstrip()
    if not text:
        raise InputError("The file is empty. Export it again.")
    if re.match(r'\{\s*"[^\n]*":|\[\s*[\[{]|<(\?xml|!doctype|html|table)|%PDF', text, re.I):
        raise InputError("The file is JSON, HTML, XML or PDF, not a table. Save it as CSV.")
    lines = [line.strip() for line in text.splitlines()[:1000]]
    lines = [line for line in lines if line and line[0] not in "%#"]
    if lines and lines[0].lower().startswith("@relation"):
        return "arff"
    if lines and len(start) == _PEEK:
        lines[-1] = lines[-1].rpartition(" ")[0] or "0"  # it may be cut short
    entries = any(re.search(r"\s\d+:", line) for line in lines[:20])
    if entries and all(map(_LIBSVM_LINE.fullmatch, lines[:20])):
        return "libsvm"
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    return next((_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES), "csv")


def unsupported(what: str) -> InputError:
    """The error for a file of a known format that has no reader."""
    return InputError(
        f"The file is {what}, which cannot be read as a table. Save it as CSV, Excel or Parquet."
    )


def utf8_blocks(stream: IO[bytes], job: Job) -> Iterator[bytes]:
    """Give the stream from its start as UTF-8, in blocks of whole lines that end in a line feed."""
    encoding = job.encoding or _marked_encoding(_peek(stream, 4096))
    guessing = job.encoding is None and encoding == "utf-8-sig"
    stream.seek(0)
    # Latin-1 passes bytes through as they are, which is far quicker than decoding UTF-8.
    reader = io.TextIOWrapper(stream, "latin-1" if guessing else encoding)
    try:
        while text := reader.read(limits.CHUNK_CHARACTERS):
            rest = reader.readline(limits.MAX_ROW_CHARACTERS)
            if len(rest) == limits.MAX_ROW_CHARACTERS:
                raise limits.row_too_long("A line")
            block = (text + rest).encode("latin-1" if guessing else "utf-8")
            if b"\0" in block and len(re.findall(b"[\1-\10\16-\32]", block[:4096])) > 8:
                raise InputError("The file is not text. Save it as CSV, Excel or Parquet.")
            if guessing and not _is_utf8(block):
                block = _as_windows_1252(block.decode(errors="surrogateescape"), job).encode()
            # Searching for one byte is many times quicker than a replacement that finds nothing.
            for unwanted in b"\0", codecs.BOM_UTF8:
                block = block.replace(unwanted, b"") if unwanted[:1] in block else block
            block = block.removesuffix(b"\x1a")
            yield block if block.endswith(b"\n") else block + b"\n"
    except UnicodeError:
        raise InputError(f"The file is not {encoding} text. Set --encoding.") from None
    finally:
        if not stream.closed:
            reader.detach()


def text_blocks(stream: IO[bytes], job: Job) -> Iterator[str]:
    """The blocks of `utf8_blocks`, decoded."""
    return map(bytes.decode, utf8_blocks(stream, job))


def _is_utf8(block: bytes) -> bool:
    return block.isascii() or try_cast(pa.array([block]), pa.string()) is not None


def _peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _marked_encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def _as_windows_1252(block: str, job: Job) -> str:
    """Decode the bytes that are not UTF-8, if they look like accents in Western text."""
    start = max(0, next(_UNDECODED.finditer(block)).start() - 1000)
    sample = block[start : start + 100_000].encode(errors="surrogateescape")
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    # Accents come one or two at a time; other scripts fill whole words.
    if sum(run for run in runs if run > 3) > sum(runs) / 3 or re.search(
        "[\udc81\udc8d\udc8f\udc90\udc9d]", block
    ):
        from charset_normalizer import from_bytes

        best = from_bytes(sample).best()
        hint = f" (it may be {best.encoding})" if best else ""
        raise InputError(f"The text is neither UTF-8 nor Windows-1252. Set --encoding{hint}.")
    job.notes.add("The file is not UTF-8, so it was read as Windows-1252 (see --encoding).")
    return _UNDECODED.sub(
        lambda run: run[0].encode(errors="surrogateescape").decode("cp1252"), block
    )

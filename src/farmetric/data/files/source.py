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
from functools import partial
from pathlib import Path
from typing import IO, Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.files import limits, npy
from farmetric.data.files.job import Job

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
# Further code pages for Latin letters would be mistaken for Windows-1252, and it for them.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030"),
)
# A few Western accents look like another script to chardet, but only with less confidence.
_CONFIDENT = 0.025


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
    # The marks of every format are in ASCII, however that is encoded.
    text = start.replace(b"\0", b"").decode("latin-1").lstrip("ï»¿ÿþ").lstrip()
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
    encoding = job.encoding or _find_encoding(stream, job)
    stream.seek(0)
    reader = io.TextIOWrapper(stream, encoding)
    try:
        while text := reader.read(limits.CHUNK_CHARACTERS):
            rest = reader.readline(limits.MAX_ROW_CHARACTERS)
            if len(rest) == limits.MAX_ROW_CHARACTERS:
                raise limits.row_too_long("A line")
            block = (text + rest).encode()
            if b"\0" in block and len(re.findall(b"[\1-\10\16-\32]", block[:4096])) > 8:
                raise InputError("The file is not text. Save it as CSV, Excel or Parquet.")
            # Searching for one byte is many times quicker than a replacement that finds nothing.
            for unwanted in b"\0", codecs.BOM_UTF8:
                block = block.replace(unwanted, b"") if unwanted[:1] in block else block
            block = block.removesuffix(b"\x1a")
            yield block if block.endswith(b"\n") else block + b"\n"
    except UnicodeError:
        raise InputError(
            f"The file is not text in {encoding}. Set --encoding, or save it as CSV in UTF-8."
        ) from None
    finally:
        if not stream.closed:
            reader.detach()


def text_blocks(stream: IO[bytes], job: Job) -> Iterator[str]:
    """The blocks of `utf8_blocks`, decoded."""
    return map(bytes.decode, utf8_blocks(stream, job))


def _peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _find_encoding(stream: IO[bytes], job: Job) -> str:
    """By the first stretch that is not ASCII, since one accent can come late in a long file."""
    start, blocks = _peek(stream, _PEEK), iter(partial(stream.read, _PEEK), b"")
    sample = next((each for each in blocks if not each.isascii()), start)
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample, max_bytes=_PEEK, include_encodings=_ENCODINGS, compat_names=False
    )
    encoding = (found["encoding"] or "utf-8") if found["confidence"] > _CONFIDENT else "cp1252"
    if not encoding.startswith("utf-8"):
        name = re.sub("^CP(?=125)", "Windows-", encoding.upper())
        word = re.search(r"\b\w{0,20}[^\0-\x7f]+\w*", sample.decode(encoding, "ignore"))
        shown = f", which gives {quote(word[0])}" if word else ""
        job.notes.add(f"The file is not UTF-8. It was read as {name}{shown} (see --encoding).")
    return encoding

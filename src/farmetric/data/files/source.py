"""Open a file or standard input, detect its format and encoding, and decode its text."""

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

from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import quote
from farmetric.data.files import limits, npy
from farmetric.data.files.context import ReadContext

# Each key is a regular expression for the first bytes of a compressed file.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_FORMAT_BY_SUFFIX = {".arff": "arff", ".libsvm": "libsvm", ".svm": "libsvm"}
_LIBSVM_LINE = re.compile(
    r"(?:[+-]?[\w.]+|[\d,]+|\d+:[-+.\w]+)(?:\s+(?:\d+|qid):[-+.\w]+)*\s*(?:#.*)?"
)
_JSON_OR_MARKUP = re.compile(r'\{\s*"[^\n]*":|\[\s*[\[{]|<(\?xml|!doctype|html|table)|%PDF', re.I)
# An xlsx or ods file is a zip archive, and an xls file is an OLE container.
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNSUPPORTED_MAGIC = {
    b"ARROW1\0": "an Arrow or Feather file",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format 3\0": "an SQLite database",
    b"Obj\x01": "an Avro file",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
}
_STATISTICS_MAGIC = {
    "spss": rb"\$FL[23]",
    # Before Stata 13, a file began with its version, its byte order, a 1 and a 0.
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "sas": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
}
# Further code pages for Latin letters would be mistaken for Windows-1252, and it for them.
_LATIN_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252")
_ALL_ENCODINGS = (
    *_LATIN_ENCODINGS,
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1253", "cp932", "cp949", "gb18030"),
)
# Other scripts have whole words beyond ASCII, where Windows-1252 has single accents and signs.
_NON_LATIN_WORD = re.compile(
    rb"[\x80-\xff]{3,}"
    # One character of two bytes, by itself.
    rb"|(?<![\w\x80-\xff])[\x80-\xff]{2}(?![\w\x80-\xff])"
    # A Japanese character whose second byte may be ASCII. Its first is hardly used in Windows-1252.
    rb"|[\x81-\x83\x88\x89\x8b\x8d\x8f\x90]."
    # A short word with no ASCII letter. D7 and F7 are the signs for times and divide.
    rb"|(?<![A-Za-z\x80-\xff])[\xc0-\xd6\xd8-\xf6\xf8-\xff]++(?![A-Za-z])"
)


@contextmanager
def open_bytes(path: Path | None) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for None, as a decompressed stream that can seek."""
    with ExitStack() as stack:
        if path is None and sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Give a file name.")
        stream: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        if path is None or not stream.seekable():
            # Workbooks, Parquet and LIBSVM cannot be read in one pass, and memory must not grow.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        head = _peek(stream, 8)
        for magic, decompress in _DECOMPRESSORS.items():
            if re.match(magic, head):
                stream = stack.enter_context(decompress(stream))
        yield stream


def detect_format(stream: IO[bytes], path: Path | None, sample_bytes: int = 2**20) -> str:
    """Detect a file's format from its first bytes, or else from its suffix, or else assume CSV.

    The content comes first because exports often have the wrong suffix.
    """
    head = _peek(stream, sample_bytes)
    detected = _binary_format(head) or _text_format(head, is_truncated=len(head) == sample_bytes)
    if detected:
        return detected
    # The last suffix may be that of the compression, as in data.arff.gz.
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    for suffix in suffixes:
        if suffix in _FORMAT_BY_SUFFIX:
            return _FORMAT_BY_SUFFIX[suffix]
    return "csv"


def _binary_format(head: bytes) -> str | None:
    """Recognise a binary format by its magic bytes, and refuse one that has no reader."""
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    if head.startswith(npy.MAGIC):
        return "npy"
    if head.startswith(_WORKBOOK_MAGIC):
        return "excel"
    for name, pattern in _STATISTICS_MAGIC.items():
        if re.match(pattern, head):
            return name
    for magic, description in _UNSUPPORTED_MAGIC.items():
        if head.startswith(magic):
            raise unsupported_format(description)
    return None


def _text_format(head: bytes, is_truncated: bool) -> str | None:
    """Recognise ARFF or LIBSVM by the first lines, and refuse text that is not a table."""
    # Every format's markers are ASCII, so it is enough to drop the zero bytes of UTF-16 or UTF-32,
    # and any byte-order mark.
    text = head.replace(b"\0", b"").decode("latin-1").lstrip("ï»¿ÿþ").lstrip()
    if not text:
        raise InputError("The file is empty. Export it again.")
    if _JSON_OR_MARKUP.match(text):
        raise InputError("The file is JSON, HTML, XML or PDF, not a table. Save it as CSV.")
    lines = [line.strip() for line in text.splitlines()[:1000]]
    lines = [line for line in lines if line and line[0] not in "%#"]
    if not lines:
        return None
    if lines[0].lower().startswith("@relation"):
        return "arff"
    if is_truncated:
        lines[-1] = lines[-1].rpartition(" ")[0] or "0"  # its last entry may be cut short
    first_lines = lines[:20]
    has_entries = any(re.search(r"\s\d+:", line) for line in first_lines)
    if has_entries and all(map(_LIBSVM_LINE.fullmatch, first_lines)):
        return "libsvm"
    return None


def unsupported_format(description: str) -> InputError:
    """Return the error for a file of a known format that has no reader."""
    return InputError(
        f"The file is {description}, which cannot be read as a table. "
        "Save it as CSV, Excel or Parquet."
    )


def utf8_blocks(stream: IO[bytes], context: ReadContext) -> Iterator[bytes]:
    """Yield the stream from its start as UTF-8, in blocks of whole lines ending in a line feed."""
    encoding = context.encoding or _detect_encoding(stream, context)
    stream.seek(0)
    reader = io.TextIOWrapper(stream, encoding)
    try:
        while text := reader.read(limits.CHUNK_CHARACTERS):
            rest_of_line = reader.readline(limits.MAX_ROW_CHARACTERS)
            if len(rest_of_line) == limits.MAX_ROW_CHARACTERS:
                raise limits.row_too_long("A line")
            block = (text + rest_of_line).encode()
            if _looks_binary(block):
                raise InputError("The file is not text. Save it as CSV, Excel or Parquet.")
            for unwanted in b"\0", codecs.BOM_UTF8:
                # Searching for one byte is many times quicker than a replace that finds nothing.
                if unwanted[:1] in block:
                    block = block.replace(unwanted, b"")
            block = block.removesuffix(b"\x1a")  # the end-of-file mark of DOS
            yield block if block.endswith(b"\n") else block + b"\n"
    except UnicodeError:
        raise InputError(
            f"The file is not text in {encoding}. Set ",
            Option("encoding"),
            ", or save it as CSV in UTF-8.",
        ) from None
    finally:
        if not stream.closed:
            reader.detach()  # or else the wrapper would close the caller's stream


def text_blocks(stream: IO[bytes], context: ReadContext) -> Iterator[str]:
    """Yield the blocks of `utf8_blocks` as strings."""
    return map(bytes.decode, utf8_blocks(stream, context))


def _looks_binary(block: bytes) -> bool:
    """Tell whether a block has a zero byte, and many other control characters near its start."""
    return b"\0" in block and len(re.findall(b"[\1-\10\16-\32]", block[:4096])) > 8


def _peek(stream: IO[bytes], size: int) -> bytes:
    """Return the first bytes of a stream, and leave it at its start."""
    stream.seek(0)
    head = stream.read(size)
    stream.seek(0)
    return head


def _detect_encoding(stream: IO[bytes], context: ReadContext, min_confidence: float = 0.01) -> str:
    """Detect the encoding, and add a note unless it is UTF-8. Raise if the script is in doubt."""
    sample = _encoding_sample(stream)
    if not sample:
        return "utf-8"
    import chardet

    may_be_any_script = b"\0" in sample or _is_mostly_non_latin(sample)
    detected = chardet.detect(
        sample,
        include_encodings=_ALL_ENCODINGS if may_be_any_script else _LATIN_ENCODINGS,
        compat_names=False,
    )
    encoding = detected["encoding"]
    if encoding is None or (may_be_any_script and detected["confidence"] < min_confidence):
        raise InputError(
            "The file is not text in UTF-8, and has too few words to show its encoding. Set ",
            Option("encoding"),
            ", such as cp1252 for Western Europe or cp1251 for Cyrillic.",
        )
    if not encoding.startswith("utf-8"):
        name = re.sub("^CP(?=125)", "Windows-", encoding.upper())
        word = re.search(r"\b\w{0,20}[^\0-\x7f]+\w*", sample.decode(encoding, "ignore"))
        example = f", which gives {quote(word[0])}" if word else ""
        context.notes.add(
            Message(
                f"The file is not UTF-8. It was read as {name}{example} (see ",
                Option("encoding"),
                ").",
            )
        )
    return encoding


def _is_mostly_non_latin(sample: bytes) -> bool:
    """Tell whether most of the bytes beyond ASCII are in words that have no Latin letter."""
    n_in_words = sum(map(len, _NON_LATIN_WORD.findall(sample)))
    return 2 * n_in_words > len(re.findall(rb"[\x80-\xff]", sample))


def _encoding_sample(stream: IO[bytes], block_bytes: int = 2**20) -> bytes:
    """Return the bytes that can show the encoding, which are none if the file is ASCII.

    They are the distinct cells beyond ASCII in the first block that has any. chardet scores only
    the start of its input, which digits and repeats must therefore not fill.
    """
    head = _peek(stream, block_bytes)
    if b"\0" in head:  # UTF-16 and UTF-32 cannot be split at single bytes
        return head
    while block := stream.read(block_bytes) + stream.readline(block_bytes):
        if not block.isascii():
            cells = dict.fromkeys(re.split(rb'[\t\n\r,;"]', block))
            return b"".join(cell + b"\n" for cell in cells if not cell.isascii())
    return b""

"""LIBSVM text. scikit-learn's reader would turn labels into floats and hold the whole file."""

import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.files import limits
from farmetric.data.files.job import Job
from farmetric.data.files.source import text_blocks
from farmetric.data.tables.written.text import without

_ENTRY = r"^\d{1,18}:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf))$"


class _Block(NamedTuple):
    labels: pa.Array
    rows: Any
    indices: Any
    values: Any


def read_libsvm(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read dense chunks: ``label``, then ``feature_1`` and so on, numbered as in the file."""
    trained = [re.fullmatch(r"feature_(\d+)", name) for name in job.kinds or ()]
    # Zeros are not written, so a small file may never mention the model's last features.
    features = sorted(int(name[1]) for name in trained if name) or _scan(stream, job)
    names = ["label", *(f"feature_{index}" for index in features)]
    job.decimal = job.decimal or "."
    step = limits.chunk_rows(len(names))
    wanted = np.array(features)
    for block in _blocks(stream, job):
        places = np.searchsorted(wanted, block.indices).clip(max=len(wanted) - 1)
        known = wanted[places] == block.indices
        rows, places, values = block.rows[known], places[known], block.values[known]
        for start in range(0, len(block.labels), step):
            labels = block.labels[start : start + step]
            span = slice(*np.searchsorted(rows, [start, start + step]))
            dense = np.zeros((len(wanted), len(labels)))
            dense[places[span], rows[span] - start] = values[span]
            yield pa.table([labels, *dense], names=names)


def _scan(stream: IO[bytes], job: Job) -> list[int]:
    low, high, rows = 1, -1, 0
    for block in _blocks(stream, job):
        low, high = int(block.indices.min(initial=low)), int(block.indices.max(initial=high))
        rows += len(block.labels)
        if pc.match_substring(block.labels, ",").true_count:  # several labels a row, as in 1,10
            job.declared["label"] = "category"
        limits.check_size(high - low + 2, 0 if job.streaming else rows)
    if high < 0:
        raise InputError("The file has no index:value entries. Check the file, or set --format.")
    return list(range(low, high + 1))


def _blocks(stream: IO[bytes], job: Job) -> Iterator[_Block]:
    first_line = 1
    for text in text_blocks(stream, job):
        lines = pa.array(re.sub(r"#.*", "", text).split("\n"))
        lines = pc.utf8_trim_whitespace(lines)
        filled = pc.not_equal(lines, "")
        split = pc.utf8_split_whitespace(lines.filter(filled))
        tokens, rows = split.flatten(), split.value_parent_indices().to_numpy()
        labels = pc.list_element(split, 0)
        labels = without(labels, pc.match_substring(labels, ":"))
        skip = pc.starts_with(tokens, "qid:").to_numpy(zero_copy_only=False)
        skip[split.offsets[:-1].filter(labels.is_valid()).to_numpy()] = True
        tokens, rows = tokens.filter(~skip), rows[~skip]
        if (bad := pc.index(pc.match_substring_regex(tokens, _ENTRY), False).as_py()) >= 0:
            line = first_line + pc.indices_nonzero(filled)[rows[bad]].as_py()
            raise InputError(
                f"Line {line} has {quote(tokens[bad].as_py())} in place of index:value. "
                "Correct it, or set --format."
            )
        pairs = pc.split_pattern(tokens, ":")
        indices = pc.list_element(pairs, 0).cast(pa.int64()).to_numpy()
        yield _Block(labels, rows, indices, pc.list_element(pairs, 1).cast(pa.float64()).to_numpy())
        first_line += len(lines) - 1

"""Read LIBSVM text. scikit-learn's reader would turn labels into floats and hold the whole file."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote
from farmetric.data.files import limits
from farmetric.data.files.context import ReadContext
from farmetric.data.files.source import text_blocks
from farmetric.data.tables.written.text import null_where

_ENTRY = r"^\d{1,18}:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf))$"


class _SparseBlock(NamedTuple):
    """Hold some rows: a label for each, and the row, feature index and value of each entry."""

    labels: pa.Array
    rows: Array
    features: Array
    values: Array


def read_libsvm(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read dense chunks: ``label``, then ``feature_1`` and so on, numbered as in the file."""
    # Zeros are not written, so a small file may never mention the model's last features.
    features = np.array(_training_features(context) or _scan_features(stream, context))
    names = ["label", *(f"feature_{index}" for index in features)]
    context.decimal = context.decimal or "."
    rows_per_chunk = limits.chunk_rows(len(names))
    for block in _sparse_blocks(stream, context):
        columns = np.searchsorted(features, block.features).clip(max=len(features) - 1)
        is_wanted = features[columns] == block.features
        rows = block.rows[is_wanted]
        columns = columns[is_wanted]
        values = block.values[is_wanted]
        for start in range(0, len(block.labels), rows_per_chunk):
            stop = start + rows_per_chunk
            labels = block.labels[start:stop]
            entries = slice(*np.searchsorted(rows, [start, stop]))
            dense_columns = np.zeros((len(features), len(labels)))
            dense_columns[columns[entries], rows[entries] - start] = values[entries]
            yield pa.table([labels, *dense_columns], names=names)


def _training_features(context: ReadContext) -> list[int]:
    """List the feature indices that the model was trained on, or none if there is no model."""
    matches = (re.fullmatch(r"feature_(\d+)", name) for name in context.kinds or ())
    return sorted(int(match[1]) for match in matches if match)


def _scan_features(stream: IO[bytes], context: ReadContext) -> list[int]:
    """Read the file once to list its feature indices, which start at 1 unless it uses 0."""
    lowest = 1
    highest = -1
    n_rows = 0
    for block in _sparse_blocks(stream, context):
        lowest = int(block.features.min(initial=lowest))
        highest = int(block.features.max(initial=highest))
        n_rows += len(block.labels)
        if pc.match_substring(block.labels, ",").true_count:  # several labels a row, as in 1,10
            context.declared_kinds["label"] = "category"
        n_features = highest - lowest + 1
        limits.check_size(n_features + 1, 0 if context.streaming else n_rows)
    if highest < 0:
        raise InputError(
            "The file has no index:value entries. Check the file, or set ", Option("format"), "."
        )
    return list(range(lowest, highest + 1))


def _sparse_blocks(stream: IO[bytes], context: ReadContext) -> Iterator[_SparseBlock]:
    """Parse the file from its start, block by block."""
    first_line = 1
    for text in text_blocks(stream, context):
        without_comments = re.sub(r"#.*", "", text)
        lines = pc.utf8_trim_whitespace(pa.array(without_comments.split("\n")))
        yield _parse_lines(lines, first_line)
        first_line += len(lines) - 1


def _parse_lines(lines: pa.Array, first_line: int) -> _SparseBlock:
    """Parse stripped lines of the form ``label index:value index:value``."""
    is_filled = pc.not_equal(lines, "")
    tokens_by_row = pc.utf8_split_whitespace(lines.filter(is_filled))
    tokens = tokens_by_row.flatten()
    # A row to predict may have no label, and then starts with an entry.
    first_tokens = pc.list_element(tokens_by_row, 0)
    labels = null_where(first_tokens, pc.match_substring(first_tokens, ":"))

    is_entry = ~pc.starts_with(tokens, "qid:").to_numpy(zero_copy_only=False)
    label_positions = tokens_by_row.offsets[:-1].filter(labels.is_valid()).to_numpy()
    is_entry[label_positions] = False
    entries = tokens.filter(is_entry)
    rows = tokens_by_row.value_parent_indices().to_numpy()[is_entry]

    first_invalid = pc.index(pc.match_substring_regex(entries, _ENTRY), False).as_py()
    if first_invalid >= 0:
        line = first_line + pc.indices_nonzero(is_filled)[rows[first_invalid]].as_py()
        raise InputError(
            f"Line {line} has {quote(entries[first_invalid].as_py())} in place of index:value. "
            "Correct it, or set ",
            Option("format"),
            ".",
        )
    pairs = pc.split_pattern(entries, ":")
    features = pc.list_element(pairs, 0).cast(pa.int64()).to_numpy()
    values = pc.list_element(pairs, 1).cast(pa.float64()).to_numpy()
    return _SparseBlock(labels, rows, features, values)

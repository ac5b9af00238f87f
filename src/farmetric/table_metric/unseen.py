"""Give a position in the learned space to the categories and texts that the fit never saw.

An encoding gives all of them its column's centre, so two new names would be at distance 0.
The learned space therefore ends in a few spare dimensions, in which every known value is 0. There
an unseen value moves in a direction given by its hash, as far as a typical known value lies from
the centre. Equal values coincide, different ones are about as far apart as two known values, and
none is drawn towards any known value.
"""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats
from farmetric.data.tables import Encoding, Table
from farmetric.data.tables.cells import canonical_text, read_labels
from farmetric.data.tables.embedding_encoders import TextEncoder
from farmetric.data.tables.encoders import CategoryEncoder, Encoder, RankEncoder
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.reader import Cells
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.record import encoded_blocks

# Where a column has very many values, as names and texts do, most new ones are unseen. It takes
# more dimensions to keep their distances even. Among a few categories an unseen one is rare.
_DIMENSIONS_FOR_MANY = 16
_DIMENSIONS_FOR_FEW = 4


def with_spare_dimensions(
    metric: Metric, encoding: Encoding, table: Table, *, n_sample_rows: int = 2000
) -> tuple[Metric, Floats | None]:
    """Return the metric padded with zeros, and each kept column's radius in the learned space.

    A column's radius is the root mean square distance of its values from their centre, among
    ``n_sample_rows`` training rows of the ``table``. If no kept column can have an unseen value,
    the metric is returned as it is, with None.
    """
    n_spare = _count_spare_dimensions(encoding)
    if not n_spare:
        return metric, None
    sample = table.take(sample_rows(table.n_rows, n_sample_rows))
    inputs = encoding.transform(sample, quiet=True)
    projection = metric.expand_to_all_inputs(metric.projection())
    radii = np.zeros(len(encoding.sources))
    for position, _ in _open_ended_columns(encoding):
        is_input_of_column = encoding.groups == encoding.sources[position]
        contributions = inputs[:, is_input_of_column] @ projection[is_input_of_column]
        radii[position] = np.sqrt(contributions.var(axis=0).sum())
    return replace(metric, factor=np.pad(metric.factor, [(0, 0), (0, n_spare)])), radii


def embed(
    table: Table,
    encoding: Encoding,
    metric: Metric,
    radii: Floats | None,
    pool: ThreadPool,
    quiet: bool,
) -> Array:
    """Encode and project rows, a block at a time. Without ``radii``, unseen values coincide."""
    points = np.empty((table.n_rows, metric.factor.shape[1]), np.float32)
    for block in encoded_blocks(table, encoding, metric):
        cells = encoding.cells(table.take(block), "FARMMetric", quiet)
        points[block] = metric.transform(encoding.encode(cells), dtype=np.float32, pool=pool)
        if radii is not None:
            offsets = _offsets(cells, encoding, radii)
            points[block, -offsets.shape[1] :] = offsets
    return points


def _open_ended_columns(encoding: Encoding) -> list[tuple[int, Encoder]]:
    """Return the kept columns that can hold an unseen value: their positions and encoders.

    A position counts among the kept columns.
    """
    return [
        (int(encoding.sources.searchsorted(source)), encoder)
        for encoder in encoding.encoders
        if isinstance(encoder, CategoryEncoder | RankEncoder | TextEncoder)
        for source in encoder.columns
    ]


def _count_spare_dimensions(encoding: Encoding) -> int:
    """Return the number of spare dimensions. Saved models rely on it, and do not store it."""
    count = 0
    for _, encoder in _open_ended_columns(encoding):
        has_many_values = isinstance(encoder, CategoryEncoder) and encoder.one_hot.codes is not None
        if has_many_values or isinstance(encoder, TextEncoder):
            return _DIMENSIONS_FOR_MANY
        count = _DIMENSIONS_FOR_FEW
    return count


def _offsets(cells: Cells, encoding: Encoding, radii: Floats) -> Floats:
    """Return the rows' coordinates in the spare dimensions, as a sum over their unseen values."""
    offsets = np.zeros((cells.matrix.n_rows, _count_spare_dimensions(encoding)))
    for position, encoder in _open_ended_columns(encoding):
        column = cells.table.column(cells.positions[position])
        levels = cells.matrix.block(slice(None), np.array([position]))[:, 0]
        rows = np.flatnonzero(_is_unseen(encoder, column, levels))
        if not len(rows):
            continue
        codes, texts = read_labels(column.iloc[rows])
        directions = [
            _direction(encoding.names[position], text, offsets.shape[1]) for text in texts
        ]
        # The code of an empty cell is -1, and it does not move.
        directions.append(np.zeros(offsets.shape[1]))
        offsets[rows] += radii[position] * np.array(directions)[codes]
    return offsets


def _is_unseen(encoder: Encoder, column: pd.Series, levels: Floats) -> Array:
    """Return a mask of the unseen cells, given the column and the codes that were read from it."""
    if isinstance(encoder, TextEncoder):
        return encoder.is_out_of_vocabulary(column)
    # An ordered category without a rank is read as missing.
    return np.asarray(np.isnan(levels) if isinstance(encoder, RankEncoder) else levels < 0)


def _direction(column_name: str, text: str, n_dimensions: int) -> Floats:
    """Return a unit vector that depends on nothing but the column's name and the value."""
    key = f"{column_name}\0{canonical_text(text).casefold()}".encode(errors="replace")
    digest = blake2b(key, digest_size=n_dimensions).digest()
    vector = np.frombuffer(digest, np.uint8) - 127.5
    return np.asarray(vector / np.linalg.norm(vector))

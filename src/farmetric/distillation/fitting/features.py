"""Choose how a student reads the columns: its encoding, its features and their bins."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.embedding_encoders import VectorEncoder
from farmetric.data.tables.encoders import CategoryEncoder, DateEncoder, LevelEncoder
from farmetric.data.tables.special_values import special_value_indices
from farmetric.distillation.features import Coordinates, Feature
from farmetric.distillation.fitting.teacher import UNSEEN_LEVEL, Teacher

# LightGBM takes at most 255 bins.
_MAX_EDGES = 254
# Values that agree in this many bits are equal, since SQLite hands over only 15 digits of a double.
_SIGNIFICANT_BITS = 44


def student_encoding(teacher: Teacher, min_level_rows: int) -> tuple[Encoding, dict[int, Array]]:
    """Return the teacher's encoding without rare levels, and with fewer embedding coordinates.

    Also return, for each column of categories, a table from the teacher's levels to the student's.
    """
    encoding = teacher.model.value_encoding
    encoders = []
    level_maps = {}
    for encoder in encoding.encoders:
        column = int(encoding.sources.searchsorted(encoder.columns[0]))
        if isinstance(encoder, CategoryEncoder):
            encoder, level_maps[column] = _without_rare_levels(
                encoder.one_hot, teacher.numbers[:, column], min_level_rows
            )
        elif isinstance(encoder, VectorEncoder):
            encoder = _with_fewer_coordinates(encoder, teacher, column)
        encoders.append(encoder)
    return replace(encoding, encoders=tuple(encoders)), level_maps


def _without_rare_levels(
    one_hot: OneHot, cells: Array, min_rows: int
) -> tuple[LevelEncoder, Array]:
    """Return an encoder of the levels with enough ``cells``, and the new index of each old level.

    A dropped level becomes unseen. The table has an extra last entry, so an unseen one stays so.
    """
    counts = np.bincount(cells[cells >= 0].astype(np.intp), minlength=len(one_hot.levels))
    is_kept = counts >= min_rows
    levels = tuple(level for level, stays in zip(one_hot.levels, is_kept, strict=True) if stays)
    # The empty text stands for a missing value.
    if "" not in levels:
        levels += ("",)
    # A student reads only the levels' names and indices, so it gets no slots or shares.
    no_slots = np.full(len(levels), -1)
    names_only = OneHot(one_hot.source, levels, no_slots, np.empty(0), 1.0, None, min_rows)
    new_indices = np.where(is_kept, is_kept.cumsum() - 1, UNSEEN_LEVEL)
    return LevelEncoder(names_only), np.append(new_indices, UNSEEN_LEVEL)


def _with_fewer_coordinates(
    encoder: VectorEncoder, teacher: Teacher, column: int, *, max_coordinates: int = 32
) -> VectorEncoder:
    """Project a text or a vector on its principal directions under the learned metric."""
    if len(encoder.offset) <= max_coordinates or teacher.encoded is None:
        return encoder
    metric = teacher.model.metric
    is_own_input = teacher.encoded.input_columns == column
    projection = metric.expand_to_all_inputs(metric.projection())[is_own_input]
    points = teacher.encoded.inputs[:, is_own_input] @ projection
    _, eigenvectors = np.linalg.eigh(points.T @ points)
    axes = projection @ eigenvectors[:, ::-1][:, :max_coordinates]
    return replace(
        encoder, axes=(encoder.axes @ axes).astype(np.float32), offset=encoder.offset @ axes
    )


def fit_features(
    encoding: Encoding,
    special_values: Mapping[int, tuple[float, ...]],
    numbers: Array,
    coordinates: Coordinates,
    outputs: Array,
    monotone: Mapping[int, int],
) -> list[Feature]:
    """Choose the features of every kept column, and their bins, from the transfer set.

    ``special_values`` goes by a column's position in the training table, and ``monotone`` by its
    position among the kept columns. ``outputs`` has the teacher's predictions for the rows.
    """
    features = []
    for column, reader in enumerate(encoding.reader.columns):
        cells = numbers[:, column]
        source = int(encoding.sources[column])
        if column in coordinates:
            n_coordinates = coordinates[column].shape[1]
            features += [Feature(column, "coordinate", size=i) for i in range(n_coordinates)]
        elif reader.one_hot is not None:
            ranks = _level_ranks(cells, len(reader.levels), outputs)
            features.append(Feature(column, "level", ranks))
        else:
            codes = np.array(special_values.get(source, ()), float)
            features.append(Feature(column, "value", codes, _winsorised_mean(cells, codes)))
            features.append(Feature(column, "state", codes))
            # A split on a date's phase would break a monotone constraint.
            if column not in monotone:
                for seconds in _cycle_lengths(encoding, source):
                    features.append(Feature(column, "phase", fill=seconds / 2, size=seconds))
    return [
        replace(feature, edges=_bin_edges(feature.values(numbers, coordinates)))
        for feature in features
    ]


def _winsorised_mean(cells: Array, special_values: Array) -> float:
    """Return the mean of the ordinary cells, clipped to their 1st and 99th percentiles."""
    ordinary = cells[~np.isnan(cells) & (special_value_indices(cells, special_values) < 0)]
    if not len(ordinary):
        return 0.0
    return float(np.mean(ordinary.clip(*np.quantile(ordinary, [0.01, 0.99]))))


def _level_ranks(cells: Array, n_levels: int, outputs: Array) -> Array:
    """Rank the levels by their mean outputs, along the first principal direction of those means.

    The last two ranks are those of an unseen level and of a missing cell.
    """
    n_ranks = n_levels + 2
    indices = np.where(cells < 0, n_levels, cells)
    indices = np.where(np.isnan(cells), n_levels + 1, indices).astype(int)
    counts = np.bincount(indices, minlength=n_ranks)
    centred = outputs - outputs.mean(axis=0)
    sums = np.column_stack([np.bincount(indices, output, n_ranks) for output in centred.T])
    shrunk_means = sums / (counts[:, None] + 1)
    _, eigenvectors = np.linalg.eigh(shrunk_means.T @ sums)
    scores = shrunk_means @ eigenvectors[:, -1]
    return np.asarray(np.argsort(np.argsort(scores, kind="stable")), float)


def _cycle_lengths(encoding: Encoding, source: int) -> Iterator[int]:
    """Yield the length in seconds of each cycle, such as a week, that a date column encodes."""
    for encoder in encoding.encoders:
        if not isinstance(encoder, DateEncoder):
            continue
        for part in encoder.parts:
            if part.form == "wave":
                is_of_column = encoder.sources[part.columns] == source
                yield from map(round, np.unique(part.width[is_of_column]))


def _bin_edges(values: Array, *, offset: float = 0.0137) -> Array:
    """Return ascending edges that lie in the gaps between distinct values.

    The exact middles of consecutive gaps would reveal the values, so each edge is rounded to a
    decimal step. It then moves by ``offset`` steps, to where no rounded value of a new row falls.
    """
    mantissas, exponents = np.frexp(values.astype(float))
    rounded = np.ldexp(np.round(mantissas * 2**_SIGNIFICANT_BITS), exponents - _SIGNIFICANT_BITS)
    distinct, counts = np.unique(rounded, return_counts=True)
    # Gap i lies between distinct[i] and distinct[i + 1].
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > _MAX_EDGES:
        # Take quantiles in which the rows and the distinct values have half the weight each.
        cumulative = np.cumsum(counts + counts.mean())[:-1]
        quantiles = np.linspace(cumulative[0], cumulative[-1], _MAX_EDGES)
        gaps = np.unique(cumulative.searchsorted(quantiles))
    half_widths = distinct[gaps + 1] / 2 - distinct[gaps] / 2
    middles = distinct[gaps] + half_widths
    steps = 10.0 ** np.floor(np.log10(half_widths))
    return np.unique((np.round(middles / steps) + offset) * steps)

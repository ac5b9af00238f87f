"""Choose a compact model's features and their bins, and what it may know of the columns."""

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
from farmetric.distillation.fitting.mixtures import Teacher
from farmetric.predictor.model import Model

# LightGBM's own limit.
_MOST_EDGES = 254
# An edge lies this share of a step past a round number, where no rounded value of a new row falls.
_OFF_ROUND = 0.0137
# Amounts that agree in so many bits are one, since SQLite hands over only 15 digits of a double.
_BITS = 44
# The directions of a text or a vector that trees see: those that count most in the metric.
_DIRECTIONS = 32


def student_encoding(teacher: Teacher, fewest: int) -> tuple[Encoding, dict[int, Array]]:
    """Without categories of under ``fewest`` rows, and by column the new number of each level."""
    model, numbers, encoders = teacher.model, {}, []
    encoding = model.value_encoding or model.columns.encoding.with_levels()
    for encoder in encoding.encoders:
        place = int(encoding.sources.searchsorted(encoder.columns[0]))
        if isinstance(encoder, CategoryEncoder):
            old = encoder.one_hot
            found = teacher.numbers[:, place]
            kept = (
                np.bincount(found[found >= 0].astype(np.intp), minlength=len(old.levels)) >= fewest
            )
            levels = tuple(level for level, stays in zip(old.levels, kept, strict=True) if stays)
            if "" not in levels:
                levels += ("",)
            # Only their names and numbers are read.
            bare = OneHot(
                old.source, levels, np.full(len(levels), -1), np.empty(0), 1.0, None, fewest
            )
            encoder, numbers[place] = (
                LevelEncoder(bare),
                np.append(np.where(kept, kept.cumsum() - 1, -1), -1),
            )
        elif isinstance(encoder, VectorEncoder):
            encoder = _shortened(encoder, model, teacher, place)
        encoders.append(encoder)
    return replace(encoding, encoders=tuple(encoders)), numbers


def _shortened(encoder: VectorEncoder, model: Model, teacher: Teacher, place: int) -> VectorEncoder:
    if len(encoder.offset) <= _DIRECTIONS or teacher.encoded is None:
        return encoder
    own = teacher.encoded.input_columns == place
    projection = model.metric.expand_to_all_inputs(model.metric.projection())[own]
    points = teacher.encoded.inputs[:, own] @ projection
    axes = projection @ np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :_DIRECTIONS]
    return replace(encoder, axes=(encoder.axes @ axes).astype("f"), offset=encoder.offset @ axes)


def fit_features(
    encoding: Encoding,
    special: Mapping[int, tuple[float, ...]],
    numbers: Array,
    coordinates: Coordinates,
    answers: Array,
    signs: Mapping[int, int],
) -> list[Feature]:
    """``signs`` has the monotone columns, by their places."""
    features = []
    for place, column in enumerate(encoding.reader.columns):
        own, source = numbers[:, place], int(encoding.sources[place])
        if place in coordinates:
            count = coordinates[place].shape[1]
            features += [Feature(place, "coordinate", size=i) for i in range(count)]
        elif column.one_hot is not None:
            features.append(Feature(place, "level", _ranks(own, len(column.levels), answers)))
        else:
            codes = np.array(special.get(source, ()), float)
            real = own[~np.isnan(own) & (special_value_indices(own, codes) < 0)]
            fill = float(np.mean(real.clip(*np.quantile(real, [0.01, 0.99])))) if len(real) else 0.0
            features += [Feature(place, "value", codes, fill), Feature(place, "state", codes)]
            # A cycle would break the order.
            periods = () if place in signs else _periods(encoding, source)
            features += [Feature(place, "phase", fill=x / 2, size=x) for x in periods]
    return [replace(x, edges=_edges(x.amounts(numbers, coordinates))) for x in features]


def _ranks(levels: Array, count: int, answers: Array) -> Array:
    """By their mean answers, along the direction in which those differ most."""
    places = np.where(np.isnan(levels), count + 1, np.where(levels < 0, count, levels)).astype(int)
    sizes, centred = np.bincount(places, minlength=count + 2), answers - answers.mean(axis=0)
    sums = np.column_stack([np.bincount(places, each, count + 2) for each in centred.T])
    means = sums / (sizes[:, None] + 1)
    scores = means @ np.linalg.eigh(means.T @ sums)[1][:, -1]
    return np.asarray(np.argsort(np.argsort(scores, kind="stable")), float)


def _periods(encoding: Encoding, source: int) -> Iterator[int]:
    for encoder in (each for each in encoding.encoders if isinstance(each, DateEncoder)):
        for part in (each for each in encoder.parts if each.form == "wave"):
            yield from map(round, np.unique(part.width[encoder.sources[part.columns] == source]))


def _edges(amounts: Array) -> Array:
    """Cut between distinct amounts, and spread the cuts evenly over those and over the rows."""
    mantissas, exponents = np.frexp(amounts.astype(float))
    shortened = np.ldexp(np.round(mantissas * 2**_BITS), exponents - _BITS)
    distinct, counts = np.unique(shortened, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(below) > _MOST_EDGES:
        running = np.cumsum(counts + counts.mean())[:-1]
        below = np.unique(running.searchsorted(np.linspace(running[0], running[-1], _MOST_EDGES)))
    # The exact middles of consecutive gaps would give the amounts away, so each is rounded.
    half_gaps = distinct[below + 1] / 2 - distinct[below] / 2
    steps = 10.0 ** np.floor(np.log10(half_gaps))
    return np.unique((np.round((distinct[below] + half_gaps) / steps) + _OFF_ROUND) * steps)

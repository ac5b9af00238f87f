"""Limit what a compact model discloses of the training rows.

It is made to be shared. So it leaves out the columns that identify subjects, and every bound that
it keeps is rounded, since an extreme is some row's exact cell.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables import Encoding
from farmetric.data.tables.column_note import left_out_note
from farmetric.data.tables.encoders import Encoder, NumberEncoder
from farmetric.data.tables.numeric_inputs import NumericInputs
from farmetric.data.tables.rounding import rounded_outward
from farmetric.data.tables.special_values import SpecialValueEncoder
from farmetric.data.tables.subjects import subject_columns
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.student import Student
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Numbers

# The name of a category with fewer rows would point to those rows.
MIN_DISCLOSED_ROWS = 3


def columns_to_leave_out(model: Model, included: Collection[str]) -> list[str]:
    """Name the kept columns that identify subjects, except those that the user ``included``."""
    names = model.columns.encoding.names
    for name in included:
        if name not in model.columns.schema.names:
            raise InputError(
                f"There is no column {quote(name)} to include. The model's columns are "
                f"{quote_list(names, 20)}."
            )
    identifying = _identifying_columns(model)
    left_out = [name for name in names if name in identifying and name not in included]
    if len(left_out) == len(names):
        raise InputError(
            f"The model uses only columns that identify subjects: {quote_list(left_out)}. Without "
            "them nothing is left to export. To disclose their values, name them with ",
            Option("include"),
            ForPrograms(", or `include` in Python"),
            ".",
        )
    return left_out


def _identifying_columns(model: Model) -> set[str]:
    """Name the kept columns whose values identify subjects, such as email addresses."""
    table = model.rows.table()
    kinds = [model.columns.schema.kinds[source] for source in model.columns.encoding.sources]
    for position, kind in enumerate(kinds):
        if kind != "text":
            continue
        # Names and addresses can be read as free text, but unlike notes they recur.
        cells = table.column(position)
        if cells.nunique() <= cells.count() / 2:
            kinds[position] = "category"
    return {*subject_columns(table, kinds), *model.integer_id_columns()}


def disclosed_student(student: Student, left_out: Collection[str]) -> Student:
    """Drop the left-out columns, on which the student has no features, and all statistics."""
    is_kept = np.array([name not in left_out for name in student.encoding.names])
    encoding = student.encoding.keep(student.encoding.sources[is_kept])
    encoders = tuple(_without_statistics(encoder) for encoder in encoding.encoders)
    encoding = replace(encoding, encoders=encoders)

    new_positions = (np.cumsum(is_kept) - 1).tolist()
    features = tuple(
        replace(feature, column=new_positions[feature.column]) for feature in student.features
    )
    forecast = student.forecast
    if forecast is not None:
        horizon = replace(forecast.horizon, column=new_positions[forecast.horizon.column])
        forecast = replace(forecast, horizon=horizon)
    return replace(student, encoding=encoding, features=features, forecast=forecast)


def _without_statistics(encoder: Encoder) -> Encoder:
    """Remove an encoder's quantiles and extremes. The trees split the raw cells, and need none."""
    if isinstance(encoder, SpecialValueEncoder):
        return replace(encoder, numbers=_with_placeholder_inputs(encoder.numbers))
    if isinstance(encoder, NumberEncoder):
        return _with_placeholder_inputs(encoder)
    return encoder


def _with_placeholder_inputs(encoder: NumberEncoder) -> NumberEncoder:
    """Replace the encoder's inputs by one for each column, which holds nothing of the data."""
    n_columns = len(encoder.sources)
    zeros = np.zeros(n_columns)
    inputs = NumericInputs("gap", np.arange(n_columns), zeros, np.ones(n_columns), zeros, zeros)
    return replace(encoder, parts=(inputs,), extremes=None)


def disclosed_columns(model: Model, encoding: Encoding) -> Columns:
    """Describe the model's columns, given the ``encoding`` of those that are not left out."""
    columns = model.columns
    schema = columns.schema.redacted()
    is_left_out = np.zeros(encoding.n_columns, bool)
    is_left_out[np.setdiff1d(columns.encoding.sources, encoding.sources)] = True
    notes = list(schema.notes)
    for position in np.flatnonzero(is_left_out):
        notes[position] = left_out_note("it identifies subjects")

    # The remaining importances are rescaled to the same total.
    importances = np.where(is_left_out, 0, columns.importances)
    scale = columns.importances.sum() / importances.sum() if importances.any() else 1.0
    errors = None if columns.errors is None else np.where(is_left_out, 0, columns.errors * scale)

    directions = find_directions(
        model.rows.table().select(~is_left_out[columns.encoding.sources]),
        encoding.sources,
        [schema.kinds[source] for source in encoding.sources],
        importances[encoding.sources],
        model.target,
        dict(schema.special),
        rounded=True,
    )
    return replace(
        columns,
        schema=replace(schema, notes=tuple(notes)),
        encoding=encoding,
        importances=importances * scale,
        errors=errors,
        proxies=np.where(is_left_out[columns.proxies], -1, columns.proxies),
        directions=tuple(
            direction for direction in directions if direction.sizes.min() >= MIN_DISCLOSED_ROWS
        ),
        # A table of one customer's rows has that customer's details as constants.
        constants=None,
    )


def disclosed_profile(profile: Profile, names: Collection[str]) -> Profile:
    """Return the profile of these columns, with rounded bounds."""
    positions = [position for position, name in enumerate(profile.names) if name in names]
    kinds = tuple(profile.kinds[position] for position in positions)
    are_times = [
        profile.kinds[position] == "date" or profile.names[position] in profile.display_kinds
        for position in positions
    ]

    def round_outward(bounds: Array) -> Array:
        """Round the lower and upper bounds of these columns, which are the two rows."""
        columns = zip(bounds[:, positions].T.tolist(), are_times, strict=True)
        rounded = [rounded_outward(low, high, is_time) for (low, high), is_time in columns]
        return np.array(rounded).T

    extremes = round_outward(profile.extremes)
    fences = round_outward(profile.fences)
    return Profile(
        n_rows=profile.n_rows,
        names=tuple(profile.names[position] for position in positions),
        kinds=kinds,
        n_missing=profile.n_missing[positions],
        mode_shares=profile.mode_shares[positions],
        extremes=extremes,
        fences=np.array([np.fmin(fences[0], extremes[0]), np.fmax(fences[1], extremes[1])]),
        magnitudes=np.array([float(f"{size:.1g}") for size in profile.magnitudes[positions]]),
        display_kinds={name: kind for name, kind in profile.display_kinds.items() if name in names},
    )


def disclosed_latest_time(model: Model) -> pd.Timestamp | float | None:
    """Return the last value of the time column, rounded up by a small share of its span."""
    if model.time_column is None:
        return None
    encoding = model.columns.encoding
    position = encoding.names.index(model.time_column)
    reader = encoding.reader.columns[position]
    latest = Period.of(model, position).end
    if reader.kind != "date":
        return latest
    return pd.Timestamp(latest, unit="s", tz=reader.zone or None)


def disclosed_numbers(summary: Numbers) -> Numbers:
    """Round a numeric target's bounds, and recompute its unit, which would reveal the minimum."""
    low, high = rounded_outward(summary.low, summary.high)
    mean = float(summary.values[0])
    return replace(summary, low=low, high=high, origin=low, unit=mean - low)

"""Limit what a compact model discloses of the training rows.

It is made to be handed on. So it leaves out the columns that identify subjects, and every bound
that it keeps is rounded, since an extreme is some row's exact cell.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoders import Encoder, NumberEncoder
from farmetric.data.tables.numeric_inputs import NumericInputs
from farmetric.data.tables.rounding import rounded_outward
from farmetric.data.tables.special_values import SpecialValueEncoder
from farmetric.data.tables.subjects import subject_columns
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.student import Student
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.drift import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Numbers

# The name of a category with fewer rows would point to those rows.
FEWEST_ROWS = 3


def columns_to_leave_out(model: Model, included: Collection[str]) -> list[str]:
    """Name the kept columns that identify subjects, but for those that the user ``included``."""
    schema = model.columns.schema
    encoding = model.columns.encoding
    for name in included:
        if name not in schema.names:
            raise InputError(
                f"There is no column {quote(name)} to include. The model's columns are "
                f"{quote_list(encoding.names, 20)}."
            )
    table = model.rows.table()
    kinds = [schema.kinds[source] for source in encoding.sources]
    for place, kind in enumerate(kinds):
        # Names and addresses can be read as free text, but unlike notes they recur.
        if kind == "text" and table.column(place).nunique() <= table.column(place).count() / 2:
            kinds[place] = "category"
    subjects = {*subject_columns(table, kinds), *model.numbered_subjects()}
    left_out = [name for name in encoding.names if name in subjects and name not in included]
    if len(left_out) == len(encoding.names):
        raise InputError(
            f"The model uses only columns that identify subjects: {quote_list(left_out)}. Without "
            "them "
            "nothing is left to export. To disclose their values, name them with --include, or "
            "`include` in Python."
        )
    return left_out


def disclosed_student(student: Student, left_out: Collection[str]) -> Student:
    """Drop the left-out columns, on which it has no features, and the encoders' statistics."""
    is_kept = np.array([name not in left_out for name in student.encoding.names])
    encoding = student.encoding.keep(student.encoding.sources[is_kept])
    encoders = tuple(_without_statistics(encoder) for encoder in encoding.encoders)
    places = (np.cumsum(is_kept) - 1).tolist()
    features = tuple(replace(each, column=places[each.column]) for each in student.features)
    if (forecast := student.forecast) is not None:
        horizon = replace(forecast.horizon, column=places[forecast.horizon.column])
        forecast = replace(forecast, horizon=horizon)
    encoding = replace(encoding, encoders=encoders)
    return replace(student, encoding=encoding, features=features, forecast=forecast)


def _without_statistics(encoder: Encoder) -> Encoder:
    """The trees split the cells themselves, and need no quantile or extreme of a column."""
    if isinstance(encoder, SpecialValueEncoder):
        return replace(encoder, numbers=_silent(encoder.numbers))
    return _silent(encoder) if isinstance(encoder, NumberEncoder) else encoder


def _silent(encoder: NumberEncoder) -> NumberEncoder:
    count = len(encoder.sources)
    zeros = np.zeros(count)
    inputs = NumericInputs("gap", np.arange(count), zeros, np.ones(count), zeros, zeros)
    return replace(encoder, parts=(inputs,), extremes=None)


def disclosed_columns(model: Model, encoding: Encoding) -> Columns:
    """Describe the columns, of which the ``encoding`` has those that are not left out."""
    columns = model.columns
    schema = columns.schema.redacted()
    is_left_out = np.zeros(encoding.n_columns, bool)
    is_left_out[np.setdiff1d(columns.encoding.sources, encoding.sources)] = True
    notes = np.where(is_left_out, "left out: it identifies subjects", schema.notes)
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
        schema=replace(schema, notes=tuple(notes.tolist())),
        encoding=encoding,
        importances=importances * scale,
        errors=errors,
        stand_ins=np.where(is_left_out[columns.stand_ins], -1, columns.stand_ins),
        directions=tuple(each for each in directions if each.sizes.min() >= FEWEST_ROWS),
        # A table of one customer's rows has that customer's details as constants.
        constants=None,
    )


def disclosed_profile(profile: Profile, names: Collection[str]) -> Profile:
    """Return the profile of these columns, with rounded bounds."""
    places = [place for place, name in enumerate(profile.names) if name in names]
    kinds = tuple(profile.kinds[place] for place in places)

    def outward(bounds: np.ndarray) -> np.ndarray:
        pairs = zip(bounds[:, places].T.tolist(), kinds, strict=True)
        return np.array([rounded_outward(a, b, kind == "date") for (a, b), kind in pairs]).T

    extremes = outward(profile.extremes)
    fences = outward(profile.fences)
    return Profile(
        n_rows=profile.n_rows,
        names=tuple(profile.names[place] for place in places),
        kinds=kinds,
        missing=profile.missing[places],
        commonest=profile.commonest[places],
        extremes=extremes,
        fences=np.array([np.fmin(fences[0], extremes[0]), np.fmax(fences[1], extremes[1])]),
        sizes=np.array([float(f"{size:.1g}") for size in profile.sizes[places]]),
    )


def disclosed_latest_time(model: Model) -> pd.Timestamp | float | None:
    """Return the last value of the time column, rounded up by a small share of its span."""
    if model.time_column is None:
        return None
    encoding = model.columns.encoding
    place = encoding.names.index(model.time_column)
    column = encoding.reader.columns[place]
    latest = Period.of(model, place).end
    if column.kind != "date":
        return latest
    return pd.Timestamp(latest, unit="s", tz=column.zone or None)


def disclosed_numbers(summary: Numbers) -> Numbers:
    """Round the target's bounds. Its unit would give the least value away too."""
    low, high = rounded_outward(summary.low, summary.high)
    return replace(summary, low=low, high=high, origin=low, unit=float(summary.values[0]) - low)

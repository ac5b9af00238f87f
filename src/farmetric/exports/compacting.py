"""`compact` distils a full model into boosted trees, which hold none of its rows."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from farmetric._core.errors import ForPrograms, InputError, Message, Option
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.tables import as_table
from farmetric.data.tables.subjects import subject_columns
from farmetric.distillation.fitting.disclosure import columns_to_leave_out
from farmetric.distillation.fitting.fit import distil
from farmetric.distillation.model import Compact
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.questions.records import fitted_model
from farmetric.numerics.threads import threads
from farmetric.storage.facts import get_facts, set_facts


def compact(
    model: Any, monotone: Mapping[Any, int] | None = None, *, include: Collection[str] = ()
) -> CompactModel:
    """Distil a model into boosted trees, which hold no training row, id or text.

    Parameters
    ----------
    model : FARMClassifier or FARMRegressor
        Fitted.
    monotone : dict, optional
        Monotone constraints by column: 1 for increasing, or -1 for decreasing. They apply to the
        predicted value, or in binary classification to the probability of ``model.positive_``.
    include : list of str, optional
        Columns that identify subjects, such as email addresses, whose values may be disclosed. Any
        other such column is left out, and the trees learn the predictions for new subjects.

    Returns
    -------
    CompactModel
        Its ``fidelity_`` says how closely it matches the full model.

    Warns
    -----
    UserWarning
        If it leaves out a column, or matches the model poorly.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from farmetric import FARMRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> small = compact(FARMRegressor(random_state=0).fit(X, y), monotone={"bmi": 1})
    >>> bool((small.predict(X.assign(bmi=X["bmi"] + 0.01)) >= small.predict(X)).all())
    True
    """
    record = fitted_model(model, "compact")
    if not isinstance(monotone, Mapping | None):
        raise InputError("monotone must be a dict from a column's name to 1 or -1.")
    left_out = columns_to_leave_out(record, listed_names(include))
    compact_model = CompactModel(n_jobs=model.n_jobs)
    with threads(model.n_jobs) as pool:
        compact_model._set_record(distil(record, monotone or {}, left_out, pool, model.effort))

    facts = get_facts(model)
    if facts:
        # The held-out scores are the full model's.
        set_facts(compact_model, {key: fact for key, fact in facts.items() if key != "held_out"})
    if left_out:
        warn(
            Message(
                f"Left out {quote_list(left_out)}, whose values identify subjects. The compact "
                "model predicts every row as the full one does for a new subject. To disclose "
                "those values, name the column with ",
                Option("include"),
                ForPrograms(", or `include` in Python"),
                ".",
            ),
            UserWarning,
        )
    _warn_of_poor_fidelity(compact_model._record)
    return compact_model


def listed_names(include: Collection[str]) -> list[str]:
    """Return ``include`` as a list of names, also if it is a single name."""
    if isinstance(include, str):
        return [include]
    return [str(name) for name in include]


def _warn_of_poor_fidelity(record: Compact, *, min_r2: float = 0.9) -> None:
    """Warn if the R² is below ``min_r2``, which on real tables only a constraint has caused."""
    r2 = record.fidelity.r2
    if r2 < min_r2:
        advice = "Compare"
        if record.monotone:
            advice = "Check the directions of the monotone columns, and compare"
        warn(
            f"The compact model matches the full one poorly, with an R² of {r2:.2f}. {advice} the "
            "two with `evaluate` before you use it.",
            UserWarning,
        )


def check_same_monotone(record: Compact, monotone: Mapping[Any, int]) -> None:
    """Refuse a constraint that the compact model lacks, unless it does not use that column."""
    columns = record.columns
    for name, direction in monotone.items():
        is_unused = name in columns.schema.names and name not in columns.encoding.names
        if not is_unused and record.monotone.get(name) != direction:
            raise InputError("A compact model's monotone columns are fixed. Export the full model.")


def check_identifying_columns(record: Compact, included: list[str]) -> None:
    """Refuse a compact model that has other identifying columns than the user ``included``."""
    if record.left_out is not None:
        lacking = [name for name in included if name in record.left_out]
        if lacking:
            raise InputError(
                f"This compact model lacks {quote_list(lacking)}. Export the full model."
            )
        return

    # A model of format 3 has kept every column. It no longer knows how many rows each level had,
    # so the levels are tested as if they were equally common.
    reader = record.columns.encoding.reader
    for name, column in zip(reader.names, reader.columns, strict=True):
        if column.one_hot is None or name in included:
            continue
        rows_per_level = max(record.n_rows // len(column.levels), 1)
        cells = pd.Series(column.levels, name=name).repeat(rows_per_level)
        if subject_columns(as_table(cells.to_frame()), ["category"]):
            raise InputError(
                f"This compact model holds the values of {quote_list([name])}, which identify "
                "subjects. Export the full model, or name the column with ",
                Option("include"),
                ".",
            )

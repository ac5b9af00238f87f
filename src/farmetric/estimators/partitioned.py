"""Bring the rows that a fit needs into memory, from a table that may lie on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

from sklearn.base import is_classifier

from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory, is_dask
from farmetric.estimators.checks import draw_seed
from farmetric.estimators.parameters import as_python_scalar
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.long_table import LongSample, draw_long_sample


@contextmanager
def rows_to_fit(
    model: Any, X: Any, fit_arguments: dict[str, Any], options: FitOptions
) -> Iterator[tuple[Any, dict[str, Any], LongSample | None]]:
    """Yield X and the other ``fit_arguments`` in memory, and a `LongSample` or None.

    For a partitioned table, X is a sample of the rows. The `LongSample` can reach all of them for
    as long as the context is open.
    """
    with ExitStack() as stack:
        if is_dask(X):
            from farmetric.cluster import partition_dask_table

            if fit_arguments["y"] is None:
                name = type(model).__name__
                raise InputError(f"{name} requires y to be passed, but the target y is None.")
            options.advance("reading the partitions", 0)
            max_rows = as_python_scalar(model.max_rows)
            partitions = stack.enter_context(
                partition_dask_table(X, fit_arguments, max_rows, options.pool)
            )
            X = draw_long_sample(
                partitions,
                is_classifier(model),
                draw_seed(model.random_state),
                options.effort.training_rows,
                max_rows,
            )
        if not isinstance(X, LongSample):
            X, *values = in_memory(X, *fit_arguments.values())
            yield X, dict(zip(fit_arguments, values, strict=True)), None
            return
        cv_lists_indices = not (isinstance(model.cv, Integral | None) or hasattr(model.cv, "split"))
        if cv_lists_indices and not X.is_whole:
            raise InputError(
                "Lists of indices as cv do not go with a Dask table that is longer than max_rows. "
                "Give a number of folds or a splitter, or use groups or time."
            )
        yield X.batch.X, fit_arguments | X.batch.given, X

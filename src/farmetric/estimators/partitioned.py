"""The rows that a fit needs on this machine, of a table that may lie on many."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

from sklearn.base import is_classifier

from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory, is_dask
from farmetric.estimators.checks import draw_seed, unboxed
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.long_table import LongSample, draw_long_sample


@contextmanager
def rows_to_fit(
    model: Any, X: Any, given: dict[str, Any], options: Options
) -> Iterator[tuple[Any, dict[str, Any], LongSample | None]]:
    """X, the other arguments of `fit`, and for a partitioned table the way to all of its rows."""
    with ExitStack() as stack:
        if is_dask(X):
            from farmetric.cluster import partition_dask_table

            if given["y"] is None:
                name = type(model).__name__
                raise InputError(f"{name} requires y to be passed, but the target y is None.")
            options.advance("reading the partitions", 0)
            max_rows = unboxed(model.max_rows)
            parts = stack.enter_context(partition_dask_table(X, given, max_rows, options.pool))
            X = draw_long_sample(
                parts,
                is_classifier(model),
                draw_seed(model.random_state),
                options.effort.training_rows,
                max_rows,
            )
        if not isinstance(X, LongSample):
            X, *values = in_memory(X, *given.values())
            yield X, dict(zip(given, values, strict=True)), None
            return
        if not (X.is_whole or isinstance(model.cv, Integral | None) or hasattr(model.cv, "split")):
            raise InputError(
                "Lists of indices as cv do not go with a Dask table that is longer than max_rows. "
                "Give a number of folds or a splitter, or use groups or time."
            )
        yield X.batch.X, given | X.batch.given, X

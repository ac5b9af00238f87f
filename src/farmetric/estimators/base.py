"""This module has the estimators' base classes, and names their input and output features."""

from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, is_regressor

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import HasEffort

if TYPE_CHECKING:
    from farmetric.data.tables import Table


class Transformer(HasEffort, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """This is the base of every estimator that can be fitted.

    It remembers the choice of `set_output` for the model file, since scikit-learn hides it.
    """

    _output: str | None = None

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            None changes nothing.

        Returns
        -------
        self
        """
        super().set_output(transform=transform)
        if transform is not None:
            self._output = transform
        return self

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        if "effort" in vars(self):
            copy.effort = self.effort
        return copy.set_output(transform=self._output)


class Diagnostic(Enum):
    """A diagnostic is a result of a fit that only some estimators keep."""

    # The objective after each update, as ``history_``.
    HISTORY = auto()
    # The validation score by the number of columns, as ``path_``.
    PATH = auto()
    # How the target differs by the values of each kept column.
    DIRECTIONS = auto()


class Plottable(Transformer):
    """Such an estimator selects columns, and tells `farmetric.plots` what it has to show.

    Attributes
    ----------
    _diagnostics : tuple of Diagnostic
        Those that its fit keeps.
    _reads_raw_tables : bool
        Whether it encodes a table's columns itself. Otherwise it takes only numbers.
    _stores_rows : bool
        Whether its record holds the training rows.
    """

    _diagnostics: ClassVar[tuple[Diagnostic, ...]]
    _reads_raw_tables: ClassVar[bool]
    _stores_rows: ClassVar[bool] = False

    def _to_learned_space(self, table: "Table") -> Rows:
        """Return the rows as points in the learned space, whatever `set_output` has chosen."""
        raise NotImplementedError

    def _is_numeric_target(self, y: Any, table: "Table") -> bool:
        """Tell whether a plot should show ``y`` as numbers, and not as classes."""
        return bool(is_regressor(self))


def input_names(estimator: Any, input_features: Any = None) -> Array:
    """Return the names seen in the fit, or else those given, or else ``x0``, ``x1``, ...

    Given names that contradict the fit raise a ValueError.
    """
    return np.asarray(OneToOneFeatureMixin.get_feature_names_out(estimator, input_features))


def output_names(count: int) -> Array:
    """Return the names ``farm0``, ``farm1``, ... of so many learned dimensions."""
    return np.array([f"farm{i}" for i in range(count)], dtype=object)

"""The base of all the estimators."""

from typing import Self

from sklearn.base import BaseEstimator, TransformerMixin

from farmetric._core.effort import HasEffort


class Transformer(HasEffort, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """It remembers the choice of `set_output` for the model file, since scikit-learn hides it."""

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

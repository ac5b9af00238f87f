"""The learned metric as a value: plain arrays, and what follows from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.numerics.threads import SERIAL, Threads, blocks

VARIANTS = ("combined", "full", "weights")
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Metric:
    """The distance under diag(w) LLᵀ diag(w), between rows standardised by centre and scale.

    Every array has one entry, or row, for each of the surviving ``inputs``.
    """

    n_inputs: int
    inputs: Array
    centre: Array
    scale: Array
    weights: Array
    factor: Array
    # The standard deviation of each standardised input in training.
    spreads: Array

    def __post_init__(self) -> None:
        parts = self.centre, self.scale, self.weights, self.spreads
        if not (
            self.inputs.ndim == 1
            and self.inputs.dtype.kind in "iu"
            and self.factor.ndim == 2
            and len(self.factor) == len(self.inputs) > 0
            and all(part.shape == self.inputs.shape for part in parts)
            and all(np.isfinite(part).all() for part in (*parts, self.factor))
            and self.scale.min() > 0
            and 0 <= self.inputs[0] <= self.inputs[-1] < self.n_inputs
            and (self.inputs[:-1] < self.inputs[1:]).all()
            and min(self.weights.min(), self.spreads.min()) >= 0
            and ((self.weights > 0) & (self.spreads > 0) & self.factor.any(axis=1)).any()
        ):
            raise ValueError("The arrays of the metric do not fit together, or are not finite.")

    def projection(self, variant: str = "combined") -> Array:
        """The map from surviving inputs to the learned space, which is 1-D if it is diagonal."""
        if variant == "weights":
            return np.asarray(self.weights / self.scale)
        return (
            (1 / self.scale)[:, None] * self.factor if variant == "full" else self._combined.copy()
        )

    @cached_property
    def _combined(self) -> Array:
        return np.asarray((self.weights / self.scale)[:, None] * self.factor)

    def importances(self, groups: Array | None = None, n_groups: int = 0) -> Array:
        """sqrt(diag(M̂)) in standardised units, by input or by group of them, summing to 1."""
        roots = self.spread_out(self.weights * np.linalg.norm(self.factor, axis=1) * self.spreads)
        if groups is not None:
            roots = np.sqrt(np.bincount(groups, (roots / roots.max()) ** 2, n_groups))
        return np.asarray(roots / roots.sum())

    def restricted(self, wanted: Array) -> "Metric":
        """The metric of only the inputs in this mask, as if rows agreed in all the others."""
        kept, places = wanted[self.inputs], np.cumsum(wanted) - 1
        parts = self.centre, self.scale, self.weights, self.factor, self.spreads
        return Metric(int(wanted.sum()), places[self.inputs[kept]], *(x[kept] for x in parts))

    def as_variant(self, variant: str) -> "Metric":
        """The metric whose combined distance is this one's under a variant."""
        if variant == "weights":
            return replace(self, factor=np.eye(len(self.inputs)))
        return replace(self, weights=np.ones(len(self.inputs))) if variant == "full" else self

    def spread_out(self, values: Array) -> Array:
        """Put zeros in for the inputs that were dropped, along the first axis."""
        full = np.zeros((self.n_inputs, *values.shape[1:]))
        full[self.inputs] = values
        return full

    def transform(
        self,
        rows: Rows,
        variant: str = "combined",
        dtype: type = np.float64,
        pool: Threads = SERIAL,
    ) -> Array:
        """Centred rows in the learned space. Whatever ``dtype``, the arithmetic is float64."""
        projection = self._combined if variant == "combined" else self.projection(variant)
        multiply = np.multiply if projection.ndim == 1 else np.matmul
        out = np.empty((rows.shape[0], projection.shape[-1]), dtype)
        columns = slice(None) if len(self.inputs) == self.n_inputs else self.inputs

        def fill(block: slice) -> None:
            part = rows[block][:, columns]
            if sparse.issparse(part) and projection.ndim == 2:
                out[block] = part @ projection - self.centre @ projection
            else:
                part = dense(part)
                out[block] = multiply(np.subtract(part, self.centre, dtype=np.float64), projection)

        width = out.shape[1] if sparse.issparse(rows) else self.n_inputs
        pool.map(fill, blocks(len(out), max(16, _BLOCK_CELLS // width)))
        return out

    def contributions(self, differences: Array) -> Array:
        """Each surviving input's share δᵢ(M̂δ)ᵢ of the squared distances; it can be negative.

        ``differences`` has one row a pair, and one column for each surviving input.
        """
        projection = self.projection()
        return np.asarray(differences * ((differences @ projection) @ projection.T))

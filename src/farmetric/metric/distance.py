"""A `Metric` holds a fitted distance as plain arrays, and applies it to rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.numerics.threads import SERIAL, ThreadPool, blocks

# These measure with diag(w) M diag(w), with M alone and with w alone: the paper's FARM_c, FARM_f
# and FARM_w.
VARIANTS = ("combined", "full", "weights")


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric measures standardised rows with M̂ = diag(w) M diag(w), the paper's Equation 2.

    M is stored as a factor L, with M = LLᵀ. Dropped inputs are not stored: every array has one
    entry, or one row, for each surviving input.
    """

    # The number of inputs in a row, including the dropped ones.
    n_inputs: int
    # The ascending indices of the surviving inputs.
    inputs: Array
    # An input x is standardised as (x − centre) / scale.
    centre: Array
    scale: Array
    # The paper's w, which is never negative.
    weights: Array
    # L, of shape (surviving inputs, rank).
    factor: Array
    # The standard deviation of each standardised input in training.
    spreads: Array

    def __post_init__(self) -> None:
        if not (self._has_valid_shapes() and self._has_valid_values()):
            raise ValueError("The arrays of the metric do not fit together, or are not finite.")

    def projection(self, variant: str = "combined") -> Array:
        """Return the linear map from centred surviving inputs to the learned space.

        It has shape (surviving inputs, rank). The variant "weights" is diagonal, so only its
        diagonal is returned.
        """
        if variant == "weights":
            return np.asarray(self.weights / self.scale)
        if variant == "full":
            return np.asarray((1 / self.scale)[:, None] * self.factor)
        return self._combined_projection.copy()

    def transform(
        self,
        rows: Rows,
        variant: str = "combined",
        dtype: type = np.float64,
        pool: ThreadPool = SERIAL,
        *,
        block_cells: int = 1 << 18,
    ) -> Array:
        """Centre the rows and project them into the learned space.

        Under the variant "combined", the squared Euclidean distance between two results is
        Equation 3: (xᵢ − xⱼ)ᵀ diag(w) M diag(w) (xᵢ − xⱼ). The arithmetic is float64, whatever
        the ``dtype`` of the result, and runs on blocks of about ``block_cells`` cells.
        """
        is_combined = variant == "combined"
        projection = self._combined_projection if is_combined else self.projection(variant)
        project = np.multiply if projection.ndim == 1 else np.matmul
        points = np.empty((rows.shape[0], projection.shape[-1]), dtype)
        columns = slice(None) if len(self.inputs) == self.n_inputs else self.inputs

        def transform_block(block: slice) -> None:
            values = rows[block][:, columns]
            if sparse.issparse(values) and projection.ndim == 2:
                # Centring first would make the rows dense.
                points[block] = values @ projection - self.centre @ projection
            else:
                centred = np.subtract(dense(values), self.centre, dtype=np.float64)
                points[block] = project(centred, projection)

        cells_per_row = points.shape[1] if sparse.issparse(rows) else self.n_inputs
        block_rows = max(16, block_cells // cells_per_row)
        pool.map(transform_block, blocks(len(points), block_rows))
        return points

    def contributions(self, differences: Array) -> Array:
        """Split squared distances into one term δᵢ(M̂δ)ᵢ for each input. A term can be negative.

        ``differences`` holds δ, the difference of two rows, with shape (pairs, surviving inputs).
        The result has the same shape.
        """
        projection = self.projection()
        return np.asarray(differences * ((differences @ projection) @ projection.T))

    def importances(self, groups: Array | None = None, n_groups: int = 0) -> Array:
        """Return sqrt(diag(M̂)) in standard deviations, normalised to sum to 1.

        There is one value for each of the ``n_inputs``. If ``groups`` gives the group of each
        input, there is one for each group instead: the Euclidean norm over its inputs.
        """
        row_norms = np.linalg.norm(self.factor, axis=1)
        importances = self.expand_to_all_inputs(self.weights * row_norms * self.spreads)
        if groups is not None:
            squares = (importances / importances.max()) ** 2
            importances = np.sqrt(np.bincount(groups, squares, n_groups))
        return np.asarray(importances / importances.sum())

    def restricted(self, input_mask: Array) -> "Metric":
        """Return the metric for rows that hold only the inputs in this mask.

        It measures as if the rows were equal in all the other inputs.
        """
        survives = input_mask[self.inputs]
        new_indices = np.cumsum(input_mask) - 1
        return Metric(
            n_inputs=int(input_mask.sum()),
            inputs=new_indices[self.inputs[survives]],
            centre=self.centre[survives],
            scale=self.scale[survives],
            weights=self.weights[survives],
            factor=self.factor[survives],
            spreads=self.spreads[survives],
        )

    def on_principal_axes(self, n_components: int | str | None = None) -> "Metric":
        """Rotate L so that the directions that count for most come first. No distance changes.

        An integer ``n_components`` then keeps so many directions, padded with zeros if need be.
        """
        loadings = (self.weights * self.spreads)[:, None] * self.factor
        _, ascending_axes = np.linalg.eigh(loadings.T @ loadings)
        factor = self.factor @ ascending_axes[:, ::-1]
        # An eigenvector's sign is arbitrary, so make the largest element of each column positive.
        factor *= np.where(factor.max(axis=0) < -factor.min(axis=0), -1, 1)
        if isinstance(n_components, int):
            rank = min(n_components, self.n_inputs)
            factor = np.pad(factor[:, :rank], [(0, 0), (0, max(0, rank - factor.shape[1]))])
        return replace(self, factor=factor)

    def in_original_units(self) -> "Metric":
        """Return the same distance with the scale of the inputs folded into w."""
        return replace(
            self,
            scale=np.ones_like(self.scale),
            weights=self.weights / self.scale,
            spreads=self.spreads * self.scale,
        )

    def as_variant(self, variant: str) -> "Metric":
        """Return a metric whose "combined" distance equals this metric's ``variant``."""
        if variant == "weights":
            return replace(self, factor=np.eye(len(self.inputs)))
        if variant == "full":
            return replace(self, weights=np.ones(len(self.inputs)))
        return self

    def expand_to_all_inputs(self, values: Array) -> Array:
        """Expand the first axis from the surviving inputs to all, with zeros for the dropped."""
        expanded = np.zeros((self.n_inputs, *values.shape[1:]))
        expanded[self.inputs] = values
        return expanded

    @cached_property
    def _combined_projection(self) -> Array:
        """Return diag(w) L, the paper's L̂, with the scale of the inputs folded in."""
        return np.asarray((self.weights / self.scale)[:, None] * self.factor)

    def _has_valid_shapes(self) -> bool:
        vectors = (self.centre, self.scale, self.weights, self.spreads)
        return (
            self.inputs.ndim == 1
            and self.inputs.dtype.kind in "iu"
            and self.factor.ndim == 2
            and len(self.factor) == len(self.inputs) > 0
            and all(vector.shape == self.inputs.shape for vector in vectors)
        )

    def _has_valid_values(self) -> bool:
        """Tell whether all values are in range, and at least one input affects the distance."""
        arrays = (self.centre, self.scale, self.weights, self.spreads, self.factor)
        return bool(
            all(np.isfinite(array).all() for array in arrays)
            and self.scale.min() > 0
            and 0 <= self.inputs[0] <= self.inputs[-1] < self.n_inputs
            and (self.inputs[:-1] < self.inputs[1:]).all()
            and min(self.weights.min(), self.spreads.min()) >= 0
            and ((self.weights > 0) & (self.spreads > 0) & self.factor.any(axis=1)).any()
        )


def narrowest_factor(factor: Array) -> Array:
    """Return a factor of the same M = LLᵀ that has no more columns than rows."""
    n_inputs, rank = factor.shape
    if rank <= n_inputs:
        return factor
    # With Lᵀ = QR, the square matrix Rᵀ is such a factor.
    return np.ascontiguousarray(np.transpose(np.linalg.qr(factor.T, mode="r")))

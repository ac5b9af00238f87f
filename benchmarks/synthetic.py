"""Seeded tables of any size, in which only the first few columns tell the classes apart."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from benchmarks.datasets import Rows

# A block has a seed of its own, so that a file or a worker can be filled without the rest.
_BLOCK_CELLS = 2_500_000
_TEST_ROWS = 2000


@dataclass(frozen=True)
class Planted:
    """Standard normal float32 noise, with each class moved along the first ``planted`` columns."""

    n_rows: int
    n_columns: int = 100
    n_classes: int = 10
    planted: int = 10
    # The standard deviation of the classes' centres.
    spread: float = 1.0

    def blocks(self) -> list[range]:
        step = max(1, _BLOCK_CELLS // self.n_columns)
        return [range(i, min(i + step, self.n_rows)) for i in range(0, self.n_rows, step)]

    def labels(self, rows: range) -> np.ndarray:
        return np.arange(rows.start, rows.stop) % self.n_classes

    def values(self, rows: range):
        rng = np.random.default_rng([1, rows.start])
        X = rng.standard_normal((len(rows), self.n_columns), np.float32)
        X[:, : self.planted] += self._centres()[self.labels(rows)]
        return X

    def train(self, out: np.ndarray | None = None) -> Rows:
        X = np.empty((self.n_rows, self.n_columns), np.float32) if out is None else out
        for block in self.blocks():
            X[block.start : block.stop] = self.values(block)
        return Rows(X, self.labels(range(self.n_rows)))

    def test(self, count: int = _TEST_ROWS) -> Rows:
        rows = range(self.n_rows, self.n_rows + count)
        return Rows(self.values(rows), self.labels(rows))

    def _centres(self) -> np.ndarray:
        centres = np.random.default_rng(0).standard_normal((self.n_classes, self.planted))
        return self.spread * (centres - centres.mean(axis=0)) / centres.std(axis=0)


@dataclass(frozen=True)
class Rare(Planted):
    """One training row in ``every`` is of a further class, which the last planted column marks."""

    every: int = 1000

    def labels(self, rows: range) -> np.ndarray:
        # The test rows hold the rare class alone.
        index = np.arange(rows.start, rows.stop)
        rare = (index % self.every == 0) | (index >= self.n_rows)
        return np.where(rare, self.n_classes, index % self.n_classes)

    def _centres(self) -> np.ndarray:
        common = super()._centres()
        common[:, -1] = 0
        return np.vstack([common, [*common[0, :-1], 6.0]])


@dataclass(frozen=True)
class Product(Planted):
    """The class is the sign of the product of the first two columns, and neither tells it alone."""

    def values(self, rows: range):
        rng = np.random.default_rng([1, rows.start])
        X = rng.standard_normal((len(rows), self.n_columns), np.float32)
        X[:, 1] = np.abs(X[:, 1]) * np.sign(X[:, 0]) * (2 * self.labels(rows) - 1)
        return X


@dataclass(frozen=True)
class Counts(Planted):
    """Sparse counts of ``words`` words a row, of which a tenth come from the planted columns."""

    words: int = 50

    def values(self, rows: range):
        rng = np.random.default_rng([1, rows.start])
        columns = rng.integers(self.planted, self.n_columns, (len(rows), self.words))
        tastes = np.exp(self._centres())
        limits = np.cumsum(tastes / tastes.sum(axis=1, keepdims=True), axis=1)[self.labels(rows)]
        draws = rng.random((len(rows), self.words // 10, 1))
        columns[:, : self.words // 10] = (draws > limits[:, None, :-1]).sum(axis=2)
        cells = np.repeat(np.arange(len(rows)), self.words), columns.ravel()
        cells = tuple(index.astype(np.int32) for index in cells)
        shape = len(rows), self.n_columns
        return sparse.csr_array((np.ones(columns.size, np.float32), cells), shape)

    def train(self, out: None = None) -> Rows:
        return Rows(self.values(range(self.n_rows)), self.labels(range(self.n_rows)))

"""Where rows of the learned space lie on the map, which is about the unit square."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.numerics.threads import openmp_threads
from farmetric.search.index import Index

# The rows that t-SNE arranges, in some seconds. Any other row is placed among its nearest of them.
_LANDMARKS, _NEAREST, _STEPS = 3000, 8, 450
# Landmarks that lie further apart on the map are in different islands, and no row goes between.
_ISLAND = 0.05
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


@dataclass(frozen=True, eq=False)
class MapLayout:
    """Two principal components, and once it is arranged the ``places`` of its ``landmarks``."""

    landmarks: Index
    centre: Array
    axes: Array
    places: Array | None = None
    spacing: float = 0.0

    @classmethod
    def quick(cls, points: Array) -> "MapLayout":
        sample = points[np.random.default_rng(0).permutation(len(points))[:_LANDMARKS]]
        centre = sample.mean(axis=0)
        offsets, axes = sample - centre, np.zeros((points.shape[1], 2))
        leading = np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1][:, :2]
        axes[:, : leading.shape[1]] = leading / (np.ptp(offsets @ leading[:, 0]) or 1)
        distinct = np.sort(np.unique(sample, axis=0, return_index=True)[1])
        return cls(Index.of(sample[distinct]), centre, axes)

    def arranged(self) -> "MapLayout":
        from joblib import cpu_count
        from sklearn.manifold import TSNE

        points = self.landmarks.points
        if len(points) <= _NEAREST:
            return self
        start = 1e-3 * self.place(points) + np.random.default_rng(0).normal(
            0, 1e-6, (len(points), 2)
        )
        perplexity = min(30, (len(points) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, init=start, max_iter=_STEPS, angle=0.7, random_state=0)
        with openmp_threads(max(1, cpu_count() // 2)):
            places = tsne.set_output(transform="default").fit_transform(points)
        places = (places - places.mean(axis=0)) / np.ptp(places, axis=0).max()
        spacing = np.median(Index.of(places).nearest(places, _NEAREST)[0][:, -1])
        return replace(self, places=places, spacing=float(spacing))

    def place(self, points: Array) -> Array:
        if self.places is None:
            return np.asarray((points - self.centre) @ self.axes)
        distances, nearest = self.landmarks.nearest(points, _NEAREST)
        squares, places = distances**2, self.places[nearest]
        apart = np.square((places - places[:, :1]) / _ISLAND).sum(axis=2)
        weights = np.exp(-2 * (squares - squares[:, :1]) / (squares[:, :1] + 1e-12) - apart)
        weights /= weights.sum(axis=1, keepdims=True)
        # Without what the landmarks do not explain, a long table's rows would lie on threads.
        shadow = np.random.default_rng(0).normal(size=self.axes.shape)
        rest = (
            points @ shadow - (weights[:, None] @ (self.landmarks.points @ shadow)[nearest])[:, 0]
        )
        offsets = self.spacing / 2 * rest / (distances.mean(axis=1, keepdims=True) + 1e-12)
        return np.asarray((weights[:, None] @ places)[:, 0] + offsets)

    def spread(self, points: Array) -> Array:
        """`place`, with equal rows fanned out so that each can be seen and picked."""
        places = self.place(points)
        turns = pd.DataFrame(places.round(4)).groupby([0, 1]).cumcount().to_numpy()
        offsets = np.sqrt(turns / len(points)) * 0.15 * np.exp(1j * _GOLDEN_ANGLE * turns)
        return np.asarray(places + np.column_stack([offsets.real, offsets.imag]))

"""Project points of the learned space onto the map, which is about one unit wide.

PCA gives a first map at once. t-SNE takes some seconds, and only on a sample of the rows, the
*landmarks*. Any other point is interpolated between its nearest landmarks.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.numerics.threads import openmp_threads
from farmetric.search.index import Index

_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


@dataclass(frozen=True, eq=False)
class MapLayout:
    """A layout places points by PCA, or by t-SNE once it has ``landmark_places``.

    Attributes
    ----------
    landmarks : Index
        A sample of the distinct points.
    centre : ndarray of shape (n_dimensions,)
    axes : ndarray of shape (n_dimensions, 2)
        The two principal components, scaled so that the sample spans 1 along the first.
    landmark_places : ndarray of shape (n_landmarks, 2) or None
        The t-SNE embedding of the landmarks.
    spacing : float
        On the map, the median radius of a landmark's ``n_neighbours`` nearest landmarks.
    n_neighbours : int
        A point is interpolated between this many landmarks.
    cluster_gap : float
        Landmarks that lie further apart on the map are in different clusters, and no point is
        placed between them.
    """

    landmarks: Index
    centre: Array
    axes: Array
    landmark_places: Array | None = None
    spacing: float = 0.0
    n_neighbours: int = 8
    cluster_gap: float = 0.05

    @classmethod
    def from_pca(cls, points: Array, *, max_landmarks: int = 3000) -> "MapLayout":
        """Sample the landmarks, and find their two principal components."""
        sample = points[np.random.default_rng(0).permutation(len(points))[:max_landmarks]]
        centre = sample.mean(axis=0)
        centred = sample - centre
        _, eigenvectors = np.linalg.eigh(centred.T @ centred)
        components = eigenvectors[:, ::-1][:, :2]
        width = np.ptp(centred @ components[:, 0]) or 1
        # In a space of one dimension, the second axis stays zero.
        axes = np.zeros((points.shape[1], 2))
        axes[:, : components.shape[1]] = components / width
        _, first_occurrences = np.unique(sample, axis=0, return_index=True)
        return cls(Index.of(sample[np.sort(first_occurrences)]), centre, axes)

    def with_tsne(self, *, n_steps: int = 450) -> "MapLayout":
        """Return the layout with its landmarks embedded by t-SNE, unless they are too few."""
        from joblib import cpu_count
        from sklearn.manifold import TSNE

        points = self.landmarks.points
        if len(points) <= self.n_neighbours:
            return self
        noise = np.random.default_rng(0).normal(0, 1e-6, (len(points), 2))
        start = 1e-3 * self.place(points) + noise
        perplexity = min(30, (len(points) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, init=start, max_iter=n_steps, angle=0.7, random_state=0)
        with openmp_threads(max(1, cpu_count() // 2)):
            places = tsne.set_output(transform="default").fit_transform(points)
        places = (places - places.mean(axis=0)) / np.ptp(places, axis=0).max()
        distances, _ = Index.of(places).nearest(places, self.n_neighbours)
        return replace(self, landmark_places=places, spacing=float(np.median(distances[:, -1])))

    def place(self, points: Array) -> Array:
        """Return the points' places on the map, of shape (n_points, 2)."""
        if self.landmark_places is None:
            return np.asarray((points - self.centre) @ self.axes)
        distances, neighbours = self.landmarks.nearest(points, self.n_neighbours)
        neighbour_places = self.landmark_places[neighbours]
        weights = self._interpolation_weights(distances, neighbour_places)

        # Interpolation alone would put a long table's rows on the lines between landmarks. So each
        # is offset by a random projection of its residual, which the landmarks do not explain.
        projection = np.random.default_rng(0).normal(size=self.axes.shape)
        projected_neighbours = (self.landmarks.points @ projection)[neighbours]
        residuals = points @ projection - _weighted_sums(weights, projected_neighbours)
        offsets = self.spacing / 2 * residuals / (distances.mean(axis=1, keepdims=True) + 1e-12)
        return np.asarray(_weighted_sums(weights, neighbour_places) + offsets)

    def place_without_overlap(self, points: Array) -> Array:
        """Place the points, with duplicates on a spiral so that each can be seen and picked."""
        places = self.place(points)
        n_earlier_copies = pd.DataFrame(places.round(4)).groupby([0, 1]).cumcount().to_numpy()
        radii = np.sqrt(n_earlier_copies / len(points)) * 0.15
        offsets = radii * np.exp(1j * _GOLDEN_ANGLE * n_earlier_copies)
        return np.asarray(places + np.column_stack([offsets.real, offsets.imag]))

    def _interpolation_weights(self, distances: Array, neighbour_places: Array) -> Array:
        """Weigh each point's landmarks, which come nearest first. A point's weights sum to 1.

        A weight falls with the landmark's distance from the point in the learned space, and with
        its distance from the nearest landmark on the map.
        """
        squares = distances**2
        nearest_squares = squares[:, :1]
        map_offsets = neighbour_places - neighbour_places[:, :1]
        gap_penalties = np.square(map_offsets / self.cluster_gap).sum(axis=2)
        log_kernel = -2 * (squares - nearest_squares) / (nearest_squares + 1e-12)
        weights = np.exp(log_kernel - gap_penalties)
        weights /= weights.sum(axis=1, keepdims=True)
        return np.asarray(weights)


def _weighted_sums(weights: Array, vectors: Array) -> Array:
    """Sum each point's vectors, of shape (n_points, k, 2), by weights of shape (n_points, k)."""
    return np.asarray((weights[:, None] @ vectors)[:, 0])

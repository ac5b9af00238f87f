"""What a few small fits suggest for larger inputs and clusters."""

from dataclasses import dataclass

import numpy as np

from farmetric.objective.dealing import SHARD_ROWS

# Seconds that a local network is taken to add to a round trip.
LATENCY = 0.001


@dataclass(frozen=True)
class Line:
    """A cost as ``fixed + per_row * rows``."""

    fixed: float
    per_row: float

    @classmethod
    def through(cls, costs: dict[int, float]) -> "Line":
        per_row, fixed = np.polyfit(list(costs), list(costs.values()), 1)
        return cls(max(0.0, float(fixed)), float(per_row))

    def at(self, rows: float) -> float:
        return self.fixed + self.per_row * rows


def on_workers(measured: dict[int, Line], round_trips: int, n_workers: int) -> Line:
    """Only the cost of a row is shared out. Each part is the worst among the measured clusters."""
    fixed = max(line.fixed for line in measured.values()) + LATENCY * round_trips
    return Line(fixed, max(line.per_row * count for count, line in measured.items()) / n_workers)


def break_even(local: Line, cluster: Line, n_workers: int) -> float | None:
    """The rows from which the cluster is faster, if ever. Every worker needs a shard."""
    if cluster.per_row >= local.per_row:
        return None
    rows = (cluster.fixed - local.fixed) / (local.per_row - cluster.per_row)
    return max(rows, n_workers * SHARD_ROWS)

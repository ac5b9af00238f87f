"""A `StableList` is the result of a metric's stability selection, by the columns' names."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farmetric._core.wording import format_count
from farmetric.table_metric.model import TableMetric


@dataclass(frozen=True)
class StableCluster:
    """A cluster is named by its leading column, and lists the others that correlate with it."""

    column: str
    frequency: float
    correlated: list[str]


@dataclass(frozen=True)
class StableList:
    """The list has the stable clusters, the most often chosen first. `Stability` has the rest."""

    clusters: list[StableCluster]
    min_frequency: float
    max_false_picks: float
    n_halves: int

    @classmethod
    def of(cls, record: TableMetric) -> Self | None:
        """Return a record's list, or None if it has no stability selection."""
        stability = record.stability
        frequencies = record.frequencies
        if stability is None or frequencies is None:
            return None
        names = record.columns.schema.names
        leaders = np.unique(stability.leaders[stability.is_stable(frequencies)])
        clusters = []
        for leader in leaders[np.argsort(-frequencies[leaders], kind="stable")]:
            members = np.flatnonzero(stability.leaders == leader)
            correlated = [names[member] for member in members if member != leader]
            clusters.append(StableCluster(names[leader], float(frequencies[leader]), correlated))
        return cls(clusters, stability.min_frequency, stability.max_false_picks, stability.n_halves)

    @property
    def title(self) -> str:
        """Return a heading that counts the picks."""
        return f"Stability selection: {format_count(len(self.clusters), 'pick')}"

    @property
    def sentence(self) -> str:
        """Say what a pick is, and how many of them may be false."""
        return (
            "Each pick is a cluster of correlated columns that was selected in at least "
            f"{self.min_frequency:.0%} of {self.n_halves:,} fits to random halves of the data. "
            f"The expected number of false picks is at most {self.max_false_picks:g}."
        )

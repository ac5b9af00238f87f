"""Find the fewest columns whose held-out loss is about that of all: ``max_features="auto"``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.importance import Importances


@dataclass(frozen=True)
class ShortList:
    """A short list of columns may raise the held-out log loss or RMSE by the share ``tolerance``.

    Attributes
    ----------
    tolerance : float
    kept_share : float
        Each step of the backward elimination keeps at most this share of the columns.
    max_bisections : int
        After a step has gone too far, so many more close in on the count from both sides.
    """

    tolerance: float = 0.01
    kept_share: float = 0.7
    max_bisections: int = 3

    def estimate_count(self, validation: Validation, importances: Importances) -> int:
        """Estimate from the importances alone how many of the leading columns would do.

        Permuting a column adds another row's effect to the loss of its own, so it costs twice what
        dropping the column does. Where others can take a column's place, fewer would do.
        """
        costs = np.cumsum(np.sort(importances.shares)) * importances.total_rise / 2
        n_spare = np.sum(costs <= self._max_loss(validation) - _loss(validation))
        return max(1, len(costs) - int(n_spare))

    def search(
        self,
        full: Validation,
        validate: Callable[[Array], Validation],
        measure: Callable[[Validation], Importances],
    ) -> Array:
        """Return the columns of the shortest list that backward elimination finds.

        ``validate`` cross-validates the parts on some of the table's columns. Those that remain are
        ranked again after each step, since one may have taken over from a dropped one.
        """
        max_loss = self._max_loss(full)
        best = full
        importances = measure(best)
        count = self.estimate_count(best, importances)
        # The largest count that has proved too small.
        too_few = 0
        n_bisections = 0
        while len(best.encoding.sources) > too_few + 1 and n_bisections < self.max_bisections:
            sources = best.encoding.sources
            if too_few:
                count = (too_few + len(sources)) // 2
                n_bisections += 1
            else:
                count = min(count, max(1, int(self.kept_share * len(sources))))
            leading = np.argsort(-importances.shares, kind="stable")[:count]
            trial = validate(np.sort(sources[leading]))
            if _loss(trial) > max_loss:
                too_few = count
            else:
                best = trial
                importances = measure(best)
        return best.encoding.sources

    def _max_loss(self, validation: Validation) -> float:
        return float(_loss(validation) * (1 + self.tolerance) ** validation.truth.loss_degree)


def _loss(validation: Validation) -> float:
    return validation.truth.mean_loss(np.concatenate(validation.predictions))

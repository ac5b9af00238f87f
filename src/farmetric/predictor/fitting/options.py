"""An estimator's parameters that shape a fit to a table."""

from collections.abc import Callable
from dataclasses import dataclass

from farmetric.metric.triplets.fit import Recipe
from farmetric.numerics.threads import Threads
from farmetric.predictor.parts import PARTS
from farmetric.predictor.parts.base import Learner

# The progress of a fit: the columns, the folds, the kernel, the importances and the stored rows.
STAGES = 5


@dataclass(frozen=True)
class Options:
    """With the threads of the fit, and a function that reports its progress."""

    advance: Callable[..., None]
    pool: Threads
    n_jobs: int | None = None
    encoding: str = "auto"
    max_features: int | None = None
    n_neighbors: int | str = "auto"
    weight_alpha: float | str = "auto"
    n_targets: int | str = "auto"
    trees: bool = False
    # A refit keeps every usable column, since the first fit has chosen them.
    selects_columns: bool = True

    @property
    def learners(self) -> list[type[Learner]]:
        wanted = (kind for tag, kind in PARTS.items() if tag != "trees" or self.trees)
        return [kind for kind in wanted if issubclass(kind, Learner)]

    def recipe(self, prunes: bool = False) -> Recipe:
        # The encoder has scaled each column as a whole, which its inputs must not undo.
        return Recipe(self.weight_alpha, n_targets=self.n_targets, standardize=False, prunes=prunes)

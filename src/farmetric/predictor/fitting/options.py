"""An estimator passes its parameters to a fit as `FitOptions`."""

from collections.abc import Callable
from dataclasses import dataclass

from farmetric._core.effort import Effort
from farmetric.metric.learners import MetricLearners
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.parts.learner import Learner

# A fit reports its progress in these stages: the columns, the folds, the kernel, the importances
# and the stored rows.
N_FIT_STAGES = 5


@dataclass(frozen=True)
class FitOptions:
    """These settings shape a fit to a table.

    Attributes
    ----------
    advance : callable
        The fit reports its progress by calling this with a status, and with the number of
        `N_FIT_STAGES` that it has completed since the last call, which can be a fraction.
    pool : ThreadPool
    effort : Effort
    metric_learners : MetricLearners
    extra_learners : tuple of Learner
        The learners of any parts beside the built-in ones.
    n_jobs, encoding, max_features, n_neighbors, trees
        As in `FARMClassifier`.
    """

    advance: Callable[..., None]
    pool: ThreadPool
    effort: Effort
    metric_learners: MetricLearners
    extra_learners: tuple[Learner, ...] = ()
    n_jobs: int | None = None
    encoding: str = "auto"
    max_features: int | str | None = None
    n_neighbors: int | str = "auto"
    trees: bool = False

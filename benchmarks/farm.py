"""FARM as a method of the protocol, and the settings that its tuning searches."""

import warnings
from functools import cache, partial

from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

import farmetric
from benchmarks.datasets import Rows
from benchmarks.isolation import Limits
from benchmarks.protocol import Fit, Method, nearest_neighbours, options
from benchmarks.worker import CLOCKS

# The first option of each list is FARM's default. Solutions depend on the two penalties through
# metric_alpha * weight_alpha**4 alone, so one is searched, as a multiple of its automatic value.
SCALING = options(standardize=[True, False])
PENALTY = options(weight_scale=[1, 0.5, 3])
NEIGHBOURHOOD = options(n_targets=["auto", 3, 15, 30], n_impostors=["auto", 10, 20, 30])
RANK = options(n_components=["auto", 16, 2])
SHRINKAGE = options(shrinkage=["auto", 0.25])

# The lists of one stage are crossed; stages follow one another.
TABLE1_SEARCH = [[SCALING, PENALTY], [NEIGHBOURHOOD], [RANK]]
TABLE3_SEARCH = [[SCALING], [PENALTY], [NEIGHBOURHOOD], [RANK], [SHRINKAGE]]

# The most that n_components="auto" means. Peers are tried at this rank too.
DEFAULT_RANK = 64
VARIANTS = {"FARM_f": "full", "FARM_w": "weights", "FARM_c": "combined"}

_alphas: dict[tuple, tuple[float, float]] = {}


def method(suffix: str = "", variants=tuple(VARIANTS), **terms) -> Method:
    """FARM with ``suffix`` after each variant's name; ``terms`` are further fields of `Method`."""
    return Method(partial(fit, suffix=suffix), tuple(name + suffix for name in variants), **terms)


def fit(train: Rows, seed: int, limits: Limits, weight_scale=1, suffix="", **settings) -> Fit:
    """Fit FARM on the unscaled columns, in this process and without a cap."""
    model = farmetric.FARM(random_state=seed, n_jobs=limits.threads, **settings)
    if weight_scale != 1:
        weight_alpha, metric_alpha = _automatic_alphas(model, train)
        model.set_params(weight_alpha=weight_scale * weight_alpha, metric_alpha=metric_alpha)
    seconds = _timed_fit(model, train.X, train.y, limits)

    def transform(variant, X):
        return model.set_params(variant=variant).transform(X)

    predictors = {
        name + suffix: nearest_neighbours(train, partial(transform, variant))
        for name, variant in VARIANTS.items()
    }
    return Fit(seconds, predictors, model)


def _timed_fit(model, X, y, limits: Limits) -> float:
    load_kernels()
    now, _ = CLOCKS[limits.clock]
    start = now()
    model.fit(X, y)
    return now() - start


@cache
def load_kernels() -> None:
    """Keep imports and compilation out of the first timing."""
    farmetric.FARM(random_state=0, n_jobs=1).fit(*load_digits(return_X_y=True))


def _automatic_alphas(model, train: Rows) -> tuple[float, float]:
    """What "auto" means here. Only a fit tells, so one round is run.

    Later splits have the shape of the first, and so keep its values, like every tuned setting.
    """
    key = (train.X.shape, model.standardize, model.n_targets, model.n_impostors)
    if key not in _alphas:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            probe = clone(model).set_params(max_iter=1).fit(train.X, train.y)
        _alphas[key] = probe.weight_alpha_, probe.metric_alpha_
    return _alphas[key]


DEFAULT = method(" untuned", ["FARM_c"])

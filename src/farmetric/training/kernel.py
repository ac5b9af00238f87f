"""Choose the kernel, and the candidates' shares of the metric, by the held-out squared error.

The likelihood can set both too, but it gave twice the log loss on letter.
"""

import numpy as np
from scipy.special import expit

from farmetric.arrays import Array
from farmetric.model.kriging import Kernel
from farmetric.search.threads import Threads
from farmetric.training.calibration import linear_blend
from farmetric.training.validation import HeldOut, Learned, Trial

# 32 neighbours lose up to 3% on smooth tables, and 64 gain nothing that pays for their solve.
N_NEIGHBORS = 48
_TUNING_ROWS = 2500
# The search runs over the log of the scale, the logit of the power and the log of the noise.
_START, _LOW, _HIGH = np.array([[-0.7, 0.5, -1.0], [-3.2, -2.6, -9.0], [1.8, 5.1, 5.0]])
_STEPS = np.array([[0, 0, 1.2], [0, 1.5, 0], [0.8, 0, 0], [0, 0, 0.6]])
_MOST_MOVES = 4
# The share of the error that a move must gain, and that a candidate must gain to lead the others.
_WORTH_A_MOVE, _WORTH_A_LEAD = 3e-4, 5e-3
_LEAD, _SHIFT = 25.0, 5.0


def tune(learned: Learned, count: int, pool: Threads) -> tuple[Array, list[Trial], Kernel]:
    """The candidates count alike, unless one is clearly better than their mean."""

    def look(shares: Array) -> tuple[Array, list[Trial], HeldOut]:
        trials = learned.trials(shares, pool)
        return shares, trials, HeldOut.of(trials, count, pool, _TUNING_ROWS)

    n_candidates = len(learned.metrics[0])
    n_ordinary = n_candidates - len(learned.data.encoding.embeddings)
    best, ones = look(np.ones(n_candidates)), np.eye(n_candidates)
    point, error = _search(best[2], count, _START)

    def improves(options: list[Array], worth: float) -> bool:
        nonlocal best, point, error
        rivals = list(map(look, options))
        errors = [_error(rows, count, point) for *_, rows in rivals]
        if is_better := min(errors) < (1 - worth) * error:
            best = rivals[int(np.argmin(errors))]
            point, error = _search(best[2], count, point)
        return is_better

    # An embedding fits its training rows too well for them to tell its weight.
    for own in ones[max(n_ordinary, 1) :]:
        for _ in range(_MOST_MOVES):
            if not improves([best[0] * step**own for step in (_SHIFT, 1 / _SHIFT)], _WORTH_A_LEAD):
                break
    if n_ordinary > 1:
        improves([best[0] * _LEAD**own for own in ones[:n_ordinary]], _WORTH_A_LEAD)
    shares, trials, _ = best
    return shares, trials, _kernel(count, point)


def _kernel(count: int, point: Array) -> Kernel:
    scale, power, noise = np.exp(point[0]), 0.5 + 1.5 * expit(point[1]), np.exp(point[2])
    return Kernel(count, float(scale), float(power), float(noise))


def _error(held_out: HeldOut, count: int, point: Array) -> float:
    truth = held_out.truth
    return linear_blend(held_out.parts(_kernel(count, point)), truth.outputs, truth.weights)[2]


def _search(held_out: HeldOut, count: int, point: Array) -> tuple[Array, float]:
    """Along one axis after another, for as long as a step pays."""
    best = _error(held_out, count, point)
    for step in _STEPS:
        for direction in step, -step:
            start = point
            for _ in range(_MOST_MOVES):
                trial = (point + direction).clip(_LOW, _HIGH)
                if not (error := _error(held_out, count, trial)) < (1 - _WORTH_A_MOVE) * best:
                    break
                point, best = trial, error
            if point is not start:
                break
    return point, best

"""Warnings for probabilities that the training rows cannot vouch for."""

import numpy as np
from scipy.special import ndtri

from farmetric._core.notes import warn
from farmetric.numerics.design_effect import Clusters
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet

# How often a table that does not change over time may get a warning.
_FALSE_ALARMS = 0.01
# On real tables of so many rows, probabilities were often more than 5 points off.
_FEW_ROWS = 100


def warn_if_miscalibrated(training_set: TrainingSet, validation: Validation) -> None:
    """If the rows are few, or a class's rate in some period was far from what was predicted."""
    truth, families = validation.truth, Clusters.of(training_set.groups[validation.held_out])
    hits = truth.values[:, None] == np.arange(validation.predictions[0].shape[1])
    errors = hits - np.concatenate(validation.predictions)
    # Rows of a family count as fewer, as far as they are missed alike.
    count = round(len(training_set.rows) * families.effective_sample_size(errors) / len(errors))
    if count <= _FEW_ROWS:
        what = f"{count} rows" if count == len(training_set.rows) else f"Rows that count as {count}"
        warn(
            f"{what} are too few to calibrate the probabilities, which can be off by "
            f"{100 / count**0.5:.0f} points. Trust their order more than their size."
        )
    if training_set.dependence.times is None:
        return
    rates = []
    for model, predictions in zip(validation.models, validation.predictions, strict=True):
        codes, weights = validation.examples.target.values[model.fold.held_out], model.fold.weights
        seen = np.bincount(codes, weights, predictions.shape[1]) / weights.sum()
        said = np.average(predictions, 0, weights)
        # One more row keeps a class that is nearly absent from counting.
        rates.append([seen, said, np.sqrt((said * (1 - said) + 1 / len(codes)) / len(codes))])
    seen, said, chance = np.hstack(rates)
    worst = np.argmax(np.abs(seen - said) / chance)
    if abs(seen - said)[worst] > -ndtri(_FALSE_ALARMS / (2 * len(seen))) * chance[worst]:
        warn(
            "The classes move over time in ways that earlier rows do not foretell: in one period a "
            f"class had {seen[worst]:.1%} of the rows where {said[worst]:.1%} were predicted. The "
            "probabilities of later rows may be further off, so fit again as they come."
        )

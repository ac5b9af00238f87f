"""Front ends take the names of methods and measures from here, and the curves that they draw.

The measures themselves are computed by each target's `Scorer`.
"""

from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets.classes.measures import class_scores, gains, reliability
from farmetric.predictor.targets.scores import LINEAR, MAJORITY, MEAN, PLAIN

__all__ = [
    "FARM",
    "LINEAR",
    "MAJORITY",
    "MEAN",
    "METHOD_ORDER",
    "NAMES",
    "PLAIN",
    "class_scores",
    "gains",
    "reliability",
]

# This names the scored model among the methods.
FARM = "FARM"
# Plain k-NN comes next to FARM, which is the same method with a learned distance.
METHOD_ORDER = (FARM, PLAIN, MAJORITY, LINEAR, MEAN)

# Each column of `Evaluation.scores` has a name for people. They are shown in this order.
NAMES = {
    "auc": "AUC",
    "average_precision": "average precision",
    "lift": "lift in the top tenth",
    "precision": "precision",
    "recall": "recall",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "coverage": f"inside the {COVERAGE:.0%} range",
}

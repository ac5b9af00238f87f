"""These are the names of the methods and the measures, which each target's `Scorer` computes."""

from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets.scores import LINEAR, MAJORITY, MEAN, PLAIN

# This names the scored model among the methods.
FARM = "FARM"
# Plain k-NN comes next to FARM, which is the same method with a learned distance.
METHOD_ORDER = (FARM, PLAIN, MAJORITY, LINEAR, MEAN)

# Each column of `Evaluation.scores` has a name for people. They are shown in this order.
NAMES = {
    "auc": "AUC",
    "average_precision": "average precision",
    "lift": "lift in the top decile",
    "precision": "precision",
    "recall": "recall",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "coverage": f"{COVERAGE:.0%} interval coverage",
}

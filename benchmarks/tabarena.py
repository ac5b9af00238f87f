"""The table estimators on twenty of TabArena's tables, beside the errors that it publishes."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks import command
from benchmarks.embeddings import find
from benchmarks.real_tables import Split, farm

SETS = (
    *("blood-transfusion-service-center", "anneal", "credit-g", "maternal_health_risk"),
    *("concrete_compressive_strength", "healthcare_insurance_expenses", "Fitness_Club"),
    *("airfoil_self_noise", "Another-Dataset-on-used-Fiat-500", "Marketing_Campaign"),
    *("seismic-bumps", "churn", "in_vehicle_coupon_recommendation"),
    *("HR_Analytics_Job_Change_of_Data_Scientists", "houses", "Amazon_employee_access"),
    *("bank-marketing", "diamonds", "Diabetes130US", "customer_satisfaction_in_airline"),
)
# By our label, the name in TabArena's results.
PUBLISHED = {
    "CatBoost, defaults": "CAT (default)",
    "CatBoost, tuned": "CAT (tuned + ensemble)",
    "LightGBM, tuned": "GBM (tuned + ensemble)",
    "TabM, tuned": "TABM_GPU (tuned + ensemble)",
    "RealMLP, tuned": "REALMLP_GPU (tuned + ensemble)",
    "TabPFN-3": "TA-TABPFN-3 (default)",
}
METHODS = ("farm", "no trees", "published")
N_SEEDS = 3


def split(name: str, folder: Path | None, repeat: int = 0, fold: int = 0) -> Split:
    """TabArena publishes its errors for the first fold of the first repeat. Develop on others."""
    facts = pd.read_csv(find(folder, "tabarena/index.csv"), index_col="name").loc[name]
    X = pd.read_parquet(find(folder, f"tabarena/{name}.parquet"))
    y, is_number = X.pop(facts["target"]).to_numpy(), facts["task"] == "regression"
    y = y.astype(float) if is_number else np.unique(y, return_inverse=True)[1]
    folds = pd.read_parquet(find(folder, f"tabarena/splits/{name}.parquet"))
    is_test = folds[f"repeat_{repeat}"].to_numpy() == fold
    return Split(X[~is_test], y[~is_test], X[is_test], y[is_test], is_number)


def error(model, rows: Split) -> float:
    """TabArena's own: the RMSE, 1 − AUC of two classes, or the log loss of more."""
    if rows.is_number:
        return rows.loss(model)
    probabilities = model.predict_proba(rows.test)
    if probabilities.shape[1] == 2:
        return 1 - float(roc_auc_score(rows.truth, probabilities[:, 1]))
    return float(log_loss(rows.truth, probabilities, labels=model.classes_))


def measure(dataset, method, folder, results):
    label = {"set": dataset, "method": method}
    if method == "published":
        table = pd.read_csv(find(folder, "tabarena/published.csv"), index_col=["dataset", "method"])
        errors = table["error"][dataset].dropna()
        # Every method's error, for the ranks, and then those of the named ones.
        named = {ours: float(errors[theirs]) for ours, theirs in PUBLISHED.items()}
        return [label | {"errors": errors.tolist()} | named]
    rows, has_trees = split(dataset, folder), method == "farm"
    models = [farm(rows, seed, trees=has_trees) for seed in range(N_SEEDS if has_trees else 1)]
    label |= {"rows": len(rows.y), "columns": rows.X.shape[1]}
    return [label | {"errors": [error(model, rows) for model in models]}]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training")
    command.run("tabarena", __doc__, SETS, METHODS, measure)

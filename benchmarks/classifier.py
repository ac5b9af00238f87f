"""Default FARMClassifier beside the usual classifiers, on the twelve sets of Table 1."""

import time

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import farmetric
from benchmarks import command, table1
from benchmarks.datasets import Rows, load
from benchmarks.farm import load_kernels
from benchmarks.protocol import split

SETS = table1.SETS
N_SPLITS = 10
N_TREES = 300
N_FOLDS = 3
COSTS = (1, 10, 100)
# Multiples of one over the number of columns.
GAMMAS = (0.2, 1, 5)
NEIGHBOURS = (1, 3, 7, 15, 31)
# Forests and k-NN give a class exactly 0, and one such row would decide their log loss.
FLOOR = 1e-3


def farm(train: Rows, seed: int):
    return farmetric.FARMClassifier(random_state=seed, n_jobs=1).fit(train.X, train.y)


def forest(train: Rows, seed: int):
    return RandomForestClassifier(N_TREES, random_state=seed).fit(train.X, train.y)


def boosting(train: Rows, seed: int):
    return HistGradientBoostingClassifier(random_state=seed).fit(train.X, train.y)


def svm(train: Rows, seed: int):
    grid = {"svc__C": COSTS, "svc__gamma": np.divide(GAMMAS, train.X.shape[1])}
    model = _tuned(SVC(), grid, train, seed)
    calibrated = CalibratedClassifierCV(model, cv=_folds(seed), ensemble=False)
    # Calibration can move the winner, and the errors are to be the SVM's own.
    calibrated.fit(train.X, train.y).predict = model.predict
    return calibrated


def knn(train: Rows, seed: int):
    grid = {"kneighborsclassifier__n_neighbors": NEIGHBOURS}
    return _tuned(KNeighborsClassifier(weights="distance"), grid, train, seed)


METHODS = {method.__name__: method for method in (farm, forest, boosting, svm, knn)}


def _folds(seed: int) -> StratifiedKFold:
    return StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)


def _tuned(model, grid: dict, train: Rows, seed: int):
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=_folds(seed))
    return search.fit(train.X, train.y).best_estimator_


def floored_log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    floored = np.maximum(probabilities, FLOOR)
    floored /= floored.sum(axis=1, keepdims=True)
    return float(log_loss(truth, floored, labels=range(floored.shape[1])))


def measure(dataset, name, folder, results):
    rows, errors, losses, seconds = load(dataset, folder), [], [], []
    if name == "farm":
        load_kernels()
    for seed in range(N_SPLITS):
        train, test = split(rows, seed)
        start = time.process_time()
        model = METHODS[name](train, seed)
        seconds.append(time.process_time() - start)
        errors.append(float(np.mean(model.predict(test.X) != test.y)))
        losses.append(floored_log_loss(test.y, model.predict_proba(test.X)))
    label = {"set": dataset, "method": name, "status": "done", "error": float(np.mean(errors))}
    cost = {"log_loss": float(np.mean(losses)), "seconds": float(np.median(seconds))}
    return [label | cost | {"errors": errors}]


if __name__ == "__main__":
    command.run("classifier", __doc__, SETS, METHODS, measure)

"""How a method is tuned and scored. Tuning is handed training rows, and never sees test rows."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.datasets import Rows
from benchmarks.isolation import Limits, NoResultError
from benchmarks.results import Results

Split = tuple[Rows, Rows]
Predictor = Callable[[np.ndarray], np.ndarray]
# One step of a search: the lists of options to cross. An option is a few settings.
Stage = Sequence[Sequence[dict]]

# The budget gives way to this, since a t-test needs a spread.
FEWEST_SPLITS = 3


@dataclass(frozen=True)
class Fit:
    """A fitted method: its time, a predictor for each variant, and the model itself."""

    seconds: float
    predictors: dict[str, Predictor]
    model: object = None

    def error(self, variant: str, test: Rows) -> float:
        return float(np.mean(self.predictors[variant](test.X) != test.y))


@dataclass(frozen=True)
class Method:
    """A method and the terms on which it is run.

    Attributes
    ----------
    fit : callable
        ``fit(train, seed, limits, **settings)``, which returns a `Fit`.
    variants : tuple of str
        The predictors of one fit, named as in the tables.
    search : sequence of stages
        Each stage starts from the best settings of the one before. Ties go to the first option.
    settings : dict
        Settings that are not searched.
    tuned_on : str, optional
        The variant whose best settings serve all; by default each has its own.
    budget : float
        Seconds of fitting on one set after which no further split is begun.
    borrows_scaling : bool
        Whether ``standardize`` is set to whatever plain k-NN prefers on the tuning rows.
    """

    fit: Callable[..., Fit]
    variants: tuple[str, ...]
    search: Sequence[Stage] = ()
    settings: dict = field(default_factory=dict)
    tuned_on: str | None = None
    budget: float = np.inf
    borrows_scaling: bool = False


def options(**values: Iterable) -> list[dict]:
    """``options(a=[1, 2], b=[3, 4])`` is ``[{"a": 1, "b": 3}, {"a": 2, "b": 4}]``."""
    return [dict(zip(values, each, strict=True)) for each in zip(*values.values(), strict=True)]


def split(rows: Rows, seed: int, share: float = 0.7) -> Split:
    """A shuffled split, stratified by class, with ``share`` of the rows first."""
    indices = np.arange(len(rows))
    first, second = train_test_split(indices, train_size=share, stratify=rows.y, random_state=seed)
    return rows[first], rows[second]


def folds(train: Rows) -> list[Split]:
    """Cross-validation folds: more of them where rows are few, and so noisy and cheap."""
    n_splits, n_repeats = (3, 1) if len(train) > 1000 else (5, 1) if len(train) > 400 else (5, 2)
    splitter = RepeatedStratifiedKFold(n_splits=n_splits, n_repeats=n_repeats, random_state=0)
    return [(train[first], train[second]) for first, second in splitter.split(train.X, train.y)]


def nearest_neighbours(train: Rows, transform: Callable) -> Predictor:
    """3-NN after ``transform``; nothing is computed until it predicts."""

    def predict(X):
        classifier = KNeighborsClassifier(3, algorithm="brute").fit(transform(train.X), train.y)
        return classifier.predict(transform(X))

    return predict


def scaler(X: np.ndarray, standardize: bool) -> Callable:
    """Centre, then give unit variance to each column, or else to the columns on average."""
    mean, variance = X.mean(axis=0), X.var(axis=0)
    spread = np.sqrt(variance if standardize else variance.mean())
    spread = np.where(np.ptp(X, axis=0) > 0, spread, 1)
    return lambda rows: (rows - mean) / spread


def fit_euclid(train: Rows, seed: int, limits: Limits, standardize=True, name="Euclid") -> Fit:
    start = time.process_time()
    predictor = nearest_neighbours(train, scaler(train.X, standardize))
    return Fit(time.process_time() - start, {name: predictor})


BEST_SCALING = Method(
    partial(fit_euclid, name="Euclid, best scaling"),
    ("Euclid, best scaling",),
    search=[[options(standardize=[True, False])]],
)


def tune(method: Method, tuning: list[Split], limits: Limits) -> dict[str, dict]:
    """The best settings of each variant, by mean error over the ``tuning`` splits."""
    guides = (method.tuned_on,) if method.tuned_on else method.variants
    known: dict[str, dict[str, float]] = {}

    def error(guide: str, settings: dict) -> float:
        key = json.dumps(settings, sort_keys=True)
        if key not in known:
            errors = []
            for train, held_out in tuning:
                fit = method.fit(train, 0, limits, **settings)
                errors.append([fit.error(variant, held_out) for variant in guides])
            known[key] = dict(zip(guides, np.mean(errors, axis=0).round(10), strict=True))
        return known[key][guide]

    # Starting from every first option lets a later stage recognise what an earlier one fitted.
    start = _merged(method.settings, *(each[0] for stage in method.search for each in stage))
    best = dict.fromkeys(guides, start)
    for stage, guide in product(method.search, guides):
        candidates = [_merged(best[guide], *choice) for choice in product(*stage)]
        best[guide] = min(candidates, key=partial(error, guide))
    return {variant: best[method.tuned_on or variant] for variant in method.variants}


def evaluate(
    method: Method, chosen: dict[str, dict], splits: Iterable[Split], limits: Limits
) -> list[dict]:
    """A row for each variant: its test error on each split, and its median time."""
    errors = {variant: [] for variant in chosen}
    seconds = {variant: [] for variant in chosen}
    spent = 0.0
    for seed, (train, test) in enumerate(splits):
        if seed >= FEWEST_SPLITS and spent > method.budget:
            break
        fits = {}
        for variant, settings in chosen.items():
            key = json.dumps(settings, sort_keys=True)
            if key not in fits:
                fits[key] = method.fit(train, seed, limits, **settings)
                spent += fits[key].seconds
            errors[variant].append(fits[key].error(variant, test))
            seconds[variant].append(fits[key].seconds)
    return [
        {
            "variant": variant,
            "status": "done",
            "error": float(np.mean(errors[variant])),
            "seconds": float(np.median(seconds[variant])),
            "note": json.dumps(settings),
            "errors": errors[variant],
        }
        for variant, settings in chosen.items()
    ]


def compare(
    dataset: str,
    name: str,
    method: Method,
    rows: Rows,
    tuning: list[Split],
    splits: Iterable[Split],
    limits: Limits,
    results: Results,
) -> list[dict]:
    """Tune and evaluate one method on one set; a method that gives no result gets rows too."""
    n_rows, n_columns = rows.X.shape
    label = {"set": dataset, "rows": n_rows, "columns": n_columns, "method": name}
    try:
        scaling = _scaling(dataset, tuning, limits, results) if method.borrows_scaling else {}
        chosen = tune(replace(method, settings=method.settings | scaling), tuning, limits)
        return [label | row for row in evaluate(method, chosen, splits, limits)]
    except NoResultError as error:
        outcome = {"status": error.status, "note": str(error)}
        return [label | {"variant": variant} | outcome for variant in method.variants]


def _scaling(dataset: str, tuning: list[Split], limits: Limits, results: Results) -> dict:
    (variant,) = BEST_SCALING.variants
    stored = results.rows(set=dataset, variant=variant)
    return json.loads(stored[0]["note"]) if stored else tune(BEST_SCALING, tuning, limits)[variant]


def _merged(*settings: dict) -> dict:
    return {key: value for each in settings for key, value in each.items()}

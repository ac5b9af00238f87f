"""The real tables, their splits, and the usual models for them, each with its default settings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import farmetric
from benchmarks.datasets import MissingDataError

CLASSES = {
    "titanic": "Survived",
    "telco_churn": "Churn",
    "lending_club": "Class",
    "churn": "churn",
    "hpc_jobs": "class",
    "letter": "letter",
    "adult": "income",
    "bank_marketing": "deposit",
    "electricity": "class",
}
NUMBERS = {
    "concrete": "strength",
    "energy": "Heating Load",
    "airfoil": "sound_pressure",
    "insurance": "charges",
    "abalone": "rings",
    "ames_kaggle": "SalePrice",
    "communities": "violent_crimes",
    "california": "median_house_value",
    "diamonds": "price",
}
TARGETS = CLASSES | NUMBERS
# No method gets these.
IDS = ("PassengerId", "Name", "customerID", "Id")
MOST_ROWS = 8000
# A forest gives a class exactly 0, and one such row would decide its log loss.
FLOOR = 1e-4


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: np.ndarray
    test: pd.DataFrame
    truth: np.ndarray
    is_number: bool

    def loss(self, model) -> float:
        """The RMSE or the log loss of the test rows."""
        if self.is_number:
            return float(np.sqrt(np.mean((model.predict(self.test) - self.truth) ** 2)))
        probabilities = model.predict_proba(self.test)[np.arange(len(self.truth)), self.truth]
        return float(-np.log(np.maximum(probabilities, FLOOR)).mean())

    def with_shuffled(self, count: int, seed: int) -> "Split":
        """With so many shuffled copies of the columns, taken in turn, after the real ones."""
        rng, width = np.random.default_rng(seed), self.X.shape[1]

        def widened(frame: pd.DataFrame) -> pd.DataFrame:
            copies = (frame.iloc[rng.permutation(len(frame)), i % width] for i in range(count))
            named = [c.set_axis(frame.index).rename(f"shuffled{i}") for i, c in enumerate(copies)]
            return pd.concat([frame, *named], axis=1)

        return Split(widened(self.X), self.y, widened(self.test), self.truth, self.is_number)


def split(name: str, folder: Path | None, seed: int, most: int | None = MOST_ROWS) -> Split:
    """A shuffled 70/30 split of ``folder/tables/NAME.parquet``. At most so many rows train."""
    if folder is None or not (path := folder / "tables" / f"{name}.parquet").is_file():
        raise MissingDataError(f"--data must name a folder that holds tables/{name}.parquet")
    X = pd.read_parquet(path).drop(columns=list(IDS), errors="ignore")
    y, is_number = X.pop(TARGETS[name]).to_numpy(), name in NUMBERS
    y = y.astype(float) if is_number else np.unique(y, return_inverse=True)[1]
    strata = None if is_number else y
    train, test = train_test_split(
        np.arange(len(y)), train_size=0.7, stratify=strata, random_state=seed
    )
    train = train[:most]
    return Split(X.iloc[train], y[train], X.iloc[test], y[test], is_number)


def farm(rows: Split, seed: int, n_jobs: int | None = 1, **settings):
    kind = farmetric.FARMRegressor if rows.is_number else farmetric.FARMClassifier
    return kind(random_state=seed, n_jobs=n_jobs, **settings).fit(rows.X, rows.y)


def catboost(rows: Split, seed: int):
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = _texts(rows.X)
    kind = CatBoostRegressor if rows.is_number else CatBoostClassifier
    model = kind(thread_count=1, verbose=0, allow_writing_files=False, random_seed=seed)
    fill = FunctionTransformer(
        lambda X: X.astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, "?"))
    )
    model.fit(fill.transform(rows.X), rows.y, cat_features=texts)
    return _After(fill.transform, model)


def coder(rows: Split):
    """A function from these rows, or new ones, to numbers, with a code for each category."""
    levels = {name: pd.Index(rows.X[name].dropna().unique()) for name in _texts(rows.X)}

    def coded(X: pd.DataFrame) -> np.ndarray:
        codes = {name: known.get_indexer(X[name]) for name, known in levels.items()}
        return X[rows.X.columns].assign(**codes).to_numpy(float)

    return coded


def lightgbm(rows: Split, seed: int, **settings):
    from lightgbm import LGBMClassifier, LGBMRegressor

    coded = coder(rows)
    kind = LGBMRegressor if rows.is_number else LGBMClassifier
    model = kind(n_jobs=1, verbose=-1, random_state=seed, **settings)
    places = rows.X.columns.get_indexer(_texts(rows.X)).tolist()
    return _After(coded, model.fit(coded(rows.X), rows.y, categorical_feature=places))


def linear(rows: Split, seed: int):
    ridge = RidgeCV(np.logspace(-2, 4, 13))
    return _on_numbers(ridge if rows.is_number else LogisticRegression(max_iter=1000), rows)


class _After:
    """A fitted model behind a function of the rows."""

    def __init__(self, prepare, model):
        self.prepare, self.model = prepare, model
        self.predict = lambda X: model.predict(prepare(X))
        self.predict_proba = lambda X: model.predict_proba(prepare(X))


def _texts(X: pd.DataFrame) -> list[str]:
    return [name for name in X if X[name].dtype.kind not in "biuf"]


def _on_numbers(model, rows: Split):
    """Behind one-hot categories, and scaled numbers with missing values filled and flagged."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("texts", one_hot, _texts(rows.X))], remainder=numbers)
    return make_pipeline(columns, model).fit(rows.X, rows.y)

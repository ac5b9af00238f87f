"""The data sets, from a folder of ``NAME.npz`` files or from OpenML."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Only sets whose OpenML copy has the rows, columns and label that the results were measured on.
OPENML_IDS = {
    "house_votes": 56,
    "madelon": 1485,
    "mfeat_fourier": 14,
    "mfeat_karhunen": 16,
    "mnist": 554,
    "optdigits": 28,
    "segment": 36,
    "sonar": 40,
    "spambase": 44,
    "usps": 41082,
    "waveform": 60,
}
# Sets that are made from ``tables/NAME.parquet``, whose column of classes is ``label``.
_FROM_TABLES = {"aloi": "aloi", "reut8": "reuters_r8"}
REUT8_WORDS = 500


class MissingDataError(ValueError):
    """A data set is not where it was looked for."""


@dataclass(frozen=True)
class Rows:
    """Labelled rows: ``X`` in floats, ``y`` in codes from 0."""

    X: np.ndarray
    y: np.ndarray

    def __getitem__(self, index) -> "Rows":
        return Rows(self.X[index], self.y[index])

    def __len__(self) -> int:
        return len(self.y)


def load(name: str, folder: Path | None, dtype=np.float64) -> Rows:
    """Read ``folder/NAME.npz`` (arrays ``X`` and ``y``), or without a folder ask OpenML."""
    if folder is None:
        X, y = _fetch(name)
    elif name in _FROM_TABLES:
        X, y = _from_table(name, folder)
    elif (path := folder / f"{name}.npz").is_file():
        with np.load(path) as arrays:
            X, y = arrays["X"], arrays["y"]
    else:
        raise MissingDataError(f"{path} does not exist; check --data")
    return Rows(np.ascontiguousarray(X, dtype=dtype), np.unique(y, return_inverse=True)[1])


def _from_table(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not (path := folder / "tables" / f"{_FROM_TABLES[name]}.parquet").is_file():
        raise MissingDataError(f"{path} does not exist; check --data")
    table = pd.read_parquet(path)
    labels = table.pop("label").to_numpy()
    if name == "aloi":
        return table.to_numpy(), labels
    words = TfidfVectorizer(max_features=REUT8_WORDS, stop_words="english")
    return words.fit_transform(table["text"]).toarray(), labels


def _fetch(name: str) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import fetch_openml

    if name not in OPENML_IDS:
        raise MissingDataError(f"OpenML has no copy of {name} as used here; pass --data FOLDER")
    try:
        X, y = fetch_openml(data_id=OPENML_IDS[name], return_X_y=True, as_frame=True)
    except OSError as error:
        raise MissingDataError(f"cannot fetch {name} ({error}); pass --data FOLDER") from error
    if name == "house_votes":
        X = (X == "y").astype(float) - (X == "n").astype(float)
    return X.astype(float).to_numpy(), y.astype(str).to_numpy()

"""Fit small models that between them use every record of the model file.

``python -m tests.storage.samples`` writes them, and their results, to the folder of the current
format. The folder of a released format is never written again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import farmetric
from farmetric.storage.facts import set_facts
from farmetric.storage.layout import FORMAT
from tests.efforts import current_effort, keeping_all, using

NAMES = (
    "farm",
    "farm_cv",
    "classifier",
    "sparse_classifier",
    "selector",
    "regressor",
    "adapter",
    "text_classifier",
    "forecaster",
    "metric",
    "compact_classifier",
    "compact_forecaster",
    "linker",
    "replicates",
)
# By format, how many of them it can hold.
COUNTS = {1: 5, 2: 8, 3: 12, 4: len(NAMES)}

# No random numbers, whose streams may change between releases of NumPy.
NUMBERS = np.sin(np.arange(1, 61)[:, None] ** 2 * np.array([1.0, 2.3, 3.7]))
LABELS = np.where(NUMBERS[:, 0] + NUMBERS[:, 1] > 0, "yes", "no")
TABLE = pd.DataFrame(
    {
        "id": [f"r{i}" for i in range(60)],
        "size": np.where(np.arange(60) % 11, NUMBERS[:, 0], np.nan),
        "side": np.where(NUMBERS[:, 1] > 0, "é", "007"),
        "grade": pd.cut(NUMBERS[:, 2], 3, labels=["low", "mid", "high"]),
        "when": pd.to_datetime(1.6e9 + 5e7 * NUMBERS[:, 1], unit="s", utc=True).round("s"),
        "flag": NUMBERS[:, 2] > 0.2,
    }
)


VECTORS = (
    np.sin(np.arange(1, 61)[:, None] ** 2 * np.linspace(1, 4, 16))
    + np.outer(LABELS == "yes", np.arange(16) < 2) * 2
)
TEXTS = pd.DataFrame(
    {
        "text": [f"row {i % 7} says {label} and {i}" for i, label in enumerate(LABELS)],
        "vector": list(VECTORS),
    }
)


def rows(name):
    name = name.removeprefix("compact_")
    if name in ("adapter", "text_classifier"):
        return VECTORS if name == "adapter" else TEXTS
    if name == "linker":
        return TEXTS[["text"]].assign(id=TABLE["id"], size=TABLE["size"], when=TABLE["when"])
    if name == "forecaster":
        return TABLE.assign(day=np.arange(60) * 7, size=TABLE["size"].fillna(-9))
    if name == "replicates":
        return np.tile(NUMBERS, (2, 1))
    if name == "sparse_classifier":
        return sparse.csr_array(np.maximum(NUMBERS, 0))
    return NUMBERS if name.startswith("farm") else TABLE


def fit(name):
    if name.startswith("compact_"):
        with using(replace(current_effort(), mixtures=500, student_rounds=6)):
            return farmetric.compact(fit(name.removeprefix("compact_")), {"size": 1})
    if name == "linker":
        return farmetric.FARMLinker(random_state=0).fit(rows(name), rows(name)[::2])
    common = {"n_jobs": 1, "random_state": 0}
    y = np.exp(NUMBERS.sum(axis=1)) if name == "regressor" else LABELS
    if name == "replicates":
        y = rows(name).sum(axis=1) + np.sin(np.arange(120) ** 2) / 3
    given = (
        {"y": y} if name != "forecaster" else {"y": NUMBERS[:, 0] + np.arange(60), "time": "day"}
    )
    model = {
        "farm": farmetric.FARM(loss=farmetric.SmoothHinge(0.5), **common),
        "farm_cv": farmetric.FARMCV(cv=2, scoring="accuracy", **common),
        "classifier": keeping_all(
            farmetric.FARMClassifier(encoding="piecewise", class_weight={"no": 2}, **common)
        ),
        "sparse_classifier": keeping_all(farmetric.FARMClassifier(**common)),
        "selector": farmetric.FARMSelector(
            max_features=2, n_resamples=2, encoding="plain", **common
        ),
        "metric": farmetric.FARMMetric(n_resamples=2, **common),
        "adapter": farmetric.FARMAdapter(n_components=3, **common),
        "text_classifier": farmetric.FARMClassifier(cv=2, **common),
        "regressor": farmetric.FARMRegressor(**common),
        "replicates": farmetric.FARMRegressor(**common),
        "forecaster": farmetric.FARMRegressor(special_values={"size": [-9]}, **common),
    }[name].fit(rows(name), **given)
    if name == "adapter":
        model.add_rows(VECTORS, LABELS, carry=TABLE[["when"]])
    if name == "text_classifier":
        model.add_rows(TEXTS[:1].assign(text="maybe"), ["maybe"])
    vars(model).pop("effort", None)
    set_facts(model, {"target": "answer"})
    return model


def results(name, model):
    name = name.removeprefix("compact_")
    if name == "selector":
        return model.transform(TABLE).columns.tolist()
    if name == "linker":
        return model.match(rows(name)[:8])["probability"].tolist()
    if name == "regressor":
        return model.predict_interval(TABLE[:8].assign(size=0.1)).tolist()
    if name == "replicates":
        return model.predict_interval(NUMBERS[:8]).tolist()
    if name == "forecaster":
        return model.predict_interval(rows(name)[:8].assign(day=450)).tolist()
    method = (
        model.transform if name.startswith(("farm", "adapter", "metric")) else model.predict_proba
    )
    return method(rows(name)[:8] if name != "classifier" else TABLE[:8].assign(size=0.1)).tolist()


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT}")
    folder.mkdir(exist_ok=True)
    models = {name: fit(name) for name in NAMES}
    for name, model in models.items():
        farmetric.save(model, folder / f"{name}.farm")
    expected = {name: results(name, model) for name, model in models.items()}
    (folder / "results.json").write_text(json.dumps(expected) + "\n")

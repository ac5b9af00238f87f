"""Provide the tables, the models and the reports that the report's tests share."""

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMClassifier, assess, evaluate, write_report
from tests.efforts import keeping_all

SCRIPT = "<script>document.title='run'</script>"


@pytest.fixture(scope="session")
def quick():
    settings = {"encoding": "plain", "random_state": 0, "n_jobs": 1}
    return lambda **more: FARMClassifier(**settings | more)


@pytest.fixture(scope="session")
def table():
    """Return three overlapping classes, with markup wherever a table can hold text."""
    rng = np.random.default_rng(0)
    codes = np.arange(240) % 3
    columns = {
        "id": [f"<i>{i}" for i in range(240)],
        SCRIPT: rng.normal(size=240) + 2.5 * (codes == 0),
        "$x$": np.where(np.arange(240) % 40, rng.normal(size=240) + 2.5 * (codes == 1), np.nan),
        "_x": np.where(rng.random(240) < 0.2 + 0.6 * (codes == 2), "<b>yes", '"no" & {{ 1 }}'),
        "noise": rng.normal(size=240),
        "same": 1,
    }
    return pd.DataFrame(columns), np.array(["<img src=x>", "$y$", '_"y'])[codes]


@pytest.fixture(scope="session")
def assessed(table, quick, tmp_path_factory):
    model = quick().fit(*table)
    evaluation = assess(quick(), *table)
    path = tmp_path_factory.mktemp("report") / "a.html"
    write_report(model, evaluation, path, target="<u>kind", source=SCRIPT, notes=["A <em> note."])
    return model, evaluation, path


@pytest.fixture(scope="session")
def crowded(quick, tmp_path_factory):
    """Report on 35 classes and 700 columns, with long names that have no space to break at."""
    rng = np.random.default_rng(0)
    codes = np.arange(210) % 35
    X = rng.normal(size=(210, 700))
    X[:, :40] += rng.normal(size=(35, 40))[codes] * 1.5
    X = pd.DataFrame(X).add_prefix("列名_" + "a_very_long_name_" * 5)
    y = np.array([f"{'a_long_class_' * 4}{code}" for code in codes])
    model = keeping_all(quick()).fit(X[:140], y[:140])
    evaluation = evaluate(model, X[140:], y[140:])
    path = tmp_path_factory.mktemp("r") / "c.html"
    write_report(model, evaluation, path)
    return model, evaluation, path

"""A plot refuses an estimator or an argument that it cannot draw, and says why."""

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from farmetric import FARMCV, explain, plots


@pytest.mark.parametrize(
    ("plot", "kind", "message"),
    [
        (plots.plot_convergence, "FARMSelector", "many fits"),
        (plots.plot_path, "FARM", "FARMCV scores its path"),
        (plots.plot_explanation, "FARMClassifier", r"result of farmetric\.explain"),
    ],
)
def test_a_plot_that_an_estimator_lacks_says_why(models, plot, kind, message):
    with pytest.raises(TypeError, match=message):
        plot(models[kind])


@pytest.mark.parametrize("name", ["importances", "metric", "path", "convergence", "embedding"])
def test_only_a_fitted_estimator_is_drawn(models, small, name, ax):
    plot = getattr(plots, f"plot_{name}")
    data = small if name == "embedding" else ()
    with pytest.raises(NotFittedError):
        plot(FARMCV(), *data)
    with pytest.raises(TypeError, match="pass that step"):
        plot(make_pipeline(models["FARMCV"]), *data)
    with pytest.raises(TypeError, match="ax must be"):
        plot(models["FARMCV"], *data, ax=ax.figure)


@pytest.mark.parametrize("count", [0, 2.5, None, True])
def test_max_columns_is_a_count(models, count):
    with pytest.raises(ValueError, match="max_columns must be a positive integer"):
        plots.plot_importances(models["FARM"], max_columns=count)


@pytest.mark.parametrize("row", [2, -3, "S001"])
def test_row_is_a_position(models, small, row):
    with pytest.raises(ValueError, match="position from 0 to 1"):
        plots.plot_explanation(explain(models["FARMClassifier"], small[0][:2]), row)


def test_embedding_needs_the_models_columns_and_a_label_a_row(models, small):
    X, y = small
    for kind, rows, labels, message in [
        ("FARM", X, y[1:], "one label a row"),
        ("FARM", X, [None, *y[1:]], "missing label, first in row 0"),
        ("FARM", X[:1], y[:1], "at least two"),
        ("FARM", X.iloc[:, ::-1], y, "same order"),
        ("FARMClassifier", X.iloc[:, 1:], y, "lacks columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            plots.plot_embedding(models[kind], rows, labels)

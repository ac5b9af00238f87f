"""Names stay text, stay apart and stay inside the figure."""

from io import StringIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot

from farmetric import explain, plots
from farmetric.plots.labels import short_labels


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def written(ax):
    """Return the strings in the figure's SVG. A formula would come letter by letter."""
    file = StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return [
        node.text or "" for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")
    ]


def test_markup_in_names_stays_text(models, small):
    X, y = small
    model = models["FARMClassifier"]
    for ax in (
        plots.plot_importances(model),
        plots.plot_metric(model),
        plots.plot_embedding(model, X, y)[1],
        plots.plot_explanation(explain(model, X.iloc[[3]])),
    ):
        texts = written(ax)
        for name in X.columns[:4]:
            assert any(text.startswith(name) for text in texts), name


@pytest.mark.parametrize("plot", ["importances", "metric", "large metric", "embedding"])
def test_5000_long_names_and_30_classes_fit(wide, plot):
    model, X, y = wide
    if plot == "embedding":
        ax = plots.plot_embedding(model, X, y)[1]
    elif plot == "large metric":
        ax = plots.plot_metric(model, max_columns=300)
    else:
        ax = getattr(plots, f"plot_{plot}")(model)
    figure = ax.figure
    figure.draw_without_rendering()
    names = ax.get_legend().get_texts() if plot == "embedding" else ax.get_yticklabels()
    assert len({name.get_text() for name in names}) == len(names) >= 20
    boxes = [name.get_window_extent() for name in names]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    everything = figure.get_tightbbox()
    assert all(figure.bbox_inches.padded(0.01).contains(*at) for at in everything.corners())
    assert ax.get_window_extent().width > 3 * figure.dpi


def test_plots_leave_pyplot_alone(models, ax):
    current = pyplot.subplots()[1]
    settings = dict(matplotlib.rcParams)
    plots.plot_metric(models["FARM"], ax=ax)
    assert pyplot.get_fignums() == [current.figure.number]
    assert plots.plot_importances(models["FARM"]).figure is not current.figure
    assert not current.has_data()
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["short", 7], ["short", "7"]),
        (["two\nlines", "bell\a"], ["two lines", r"bell\x07"]),
        (["abcdefghijklmnopqrstuvwxyz"], ["abcdefg…wxyz"]),
        (["列" * 12], ["列列列…列列"]),
        (
            ["the long no 1 of them all", "the long no 2 of them all"],
            ["…no 1 of…all", "…no 2 of…all"],
        ),
        (["a b", "a  b"], ["a b (1)", "a b (2)"]),
    ],
)
def test_labels_are_short_and_distinct(names, expected):
    assert short_labels(names, 12) == expected

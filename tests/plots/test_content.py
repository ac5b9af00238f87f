"""Each plot shows the model's own figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import config_context
from sklearn.metrics import silhouette_score

from farmetric import FARM, FARMClassifier, FARMRegressor, explain, plots
from farmetric.estimators.selector import FARMSelector
from farmetric.plots.canvas import BLUE, ORANGE


def ticks(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(ax):
    groups = [np.asarray(group.get_offsets()) for group in ax.collections]
    return np.vstack(groups), np.repeat(range(len(groups)), list(map(len, groups)))


def pair():
    return Figure().subplots(1, 2)


@pytest.mark.parametrize("kind", ["FARM", "FARMCV", "FARMClassifier", "FARMSelector"])
def test_importances_are_the_kept_columns_in_descending_order(models, kind, ax):
    model = models[kind]
    expected = pd.Series(model.feature_importances_, model.feature_names_in_)[model.get_support()]
    expected = expected.sort_values(ascending=False)
    assert plots.plot_importances(model, ax=ax) is ax
    assert ticks(ax) == list(expected.index)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(list(expected))
    assert ax.yaxis_inverted()


def test_importances_account_for_the_columns_without_a_bar(wide, ax):
    model = wide[0]
    plots.plot_importances(model, max_columns=3, ax=ax)
    rest = np.sort(model.feature_importances_)[:-3].sum()
    assert len(ax.patches) == 3
    assert f"{model.get_support().sum() - 3:,} more not shown: {rest:.1%}" in ax.get_xlabel()


def shown_order(ax, X):
    return [X.columns.get_loc(label.get_text()) for label in ax.get_yticklabels()]


def test_metric_puts_related_columns_side_by_side_and_dropped_ones_last(ax):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 6)), columns=list("abcdef"))
    model = FARM(random_state=0).fit(X, 2 * (X["a"] + X["d"] > 0) + (X["b"] > X["f"]))
    order = "".join(X.columns[shown_order(plots.plot_metric(model, ax=ax), X)])
    assert {"".join(sorted(order[at : at + 2])) for at in (0, 2)} == {"ad", "bf"}
    entries = pd.DataFrame(np.asarray(ax.images[0].get_array()), list(order), list(order))
    assert entries["a"]["d"] > 0.3 > -0.3 > entries["b"]["f"]
    red, _, blue, _ = ax.images[0].to_rgba(np.array([entries["a"]["d"], entries["b"]["f"]])).T
    assert (blue > red).tolist() == [True, False]


def test_a_map_of_training_rows_says_that_it_flatters(models, small, ax):
    def caption(kind, X):
        return plots.plot_embedding(models[kind], X, small[1], ax=ax).get_xlabel()

    assert "These are training rows, so separation is optimistic" in caption(
        "FARMClassifier", small[0]
    )
    assert "optimistic" not in caption("FARMClassifier", small[0] + 0.1)
    for kind in "FARM", "FARMCV", "FARMSelector":
        assert "If these are training rows" in caption(kind, small[0])


@pytest.mark.parametrize("variant", ["combined", "full", "weights"])
def test_metric_is_the_mahalanobis_matrix_in_standard_units(small, variant, ax):
    X = small[0] * [1, 1000, 0.01, 1, 1]
    y = small[1]
    model = FARM(variant=variant, random_state=0).fit(X, y)
    expected = model.get_mahalanobis_matrix() * np.outer(X.std(), X.std())
    assert plots.plot_metric(model, ax=ax) is ax
    expected = expected[np.ix_(*[shown_order(ax, X)] * 2)]
    np.testing.assert_allclose(ax.images[0].get_array(), expected / expected.max(), atol=1e-3)


def test_metric_joins_the_inputs_of_a_column(models, small, ax):
    model = models["FARMClassifier"]
    sizes = np.asarray(plots.plot_metric(model, ax=ax).images[0].get_array())
    order = np.argsort(shown_order(ax, small[0]))
    sizes = sizes[np.ix_(order, order)]
    np.testing.assert_allclose(sizes, sizes.T)
    np.testing.assert_array_equal(np.diag(sizes) > 0, model.get_support())
    assert np.corrcoef(np.sqrt(np.diag(sizes)), model.feature_importances_)[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["FARMCV", "FARMClassifier", "FARMSelector"])
def test_path_marks_the_chosen_step(models, kind, ax):
    path = models[kind].path_
    expected = np.column_stack([path["n_features"], path["score"]])
    best, tried, chosen = plots.plot_path(models[kind], ax=ax).lines
    np.testing.assert_array_equal(tried.get_xydata(), expected)
    np.testing.assert_array_equal(chosen.get_xydata(), expected[path["chosen"]])
    np.testing.assert_array_equal(best.get_ydata(), pd.DataFrame(expected).groupby(0)[1].max())


@pytest.mark.parametrize("kind", ["FARM", "FARMCV"])
def test_convergence_tells_the_two_updates_apart(models, kind, ax):
    history = models[kind].history_
    lines = {line.get_label(): line for line in plots.plot_convergence(models[kind], ax=ax).lines}
    np.testing.assert_array_equal(lines["after w"].get_ydata(), history[::2])
    np.testing.assert_array_equal(lines["after M"].get_ydata(), history[1::2])


@pytest.mark.parametrize("kind", ["FARM", "FARMCV", "FARMClassifier", "FARMSelector"])
def test_embedding_draws_every_row_in_the_colour_of_its_class(models, small, kind):
    X = small[0].iloc[:-2]
    y = small[1][:-2]
    given = pair()
    before, after = plots.plot_embedding(models[kind], X, y, ax=given)
    assert [before, after] == list(given)
    legend = after.get_legend()
    names = {
        to_rgba(handle.get_color())[:3]: text.get_text()
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    }
    for ax in given:
        drawn = {
            names[tuple(c.get_facecolor()[0, :3])]: len(c.get_offsets()) for c in ax.collections
        }
        assert drawn == pd.Series(y).value_counts().to_dict()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_embedding_shows_classes_that_noise_hid(form):
    y = np.arange(160) % 2
    X = np.random.default_rng(0).normal(size=(160, 100))
    X[:, :2] += 3 * y[:, None]
    X[:, 2:] += X[:, [2]] * (np.arange(98) % 2) + X[:, [3]] * (np.arange(98) % 3)
    model = FARM(random_state=0).fit(form(X), y)
    before, after = map(points, plots.plot_embedding(model, form(X), y, ax=pair()))
    assert silhouette_score(*before) < 0.1
    assert silhouette_score(after[0][:, :1], after[1]) > 0.5


def test_one_axes_gets_the_learned_space(small, ax):
    X, y = small
    model = FARM(n_components=2, random_state=0).fit(X, y)
    assert plots.plot_embedding(model, X, y, ax=ax) is ax
    drawn = np.sort(pdist(points(ax)[0]))
    learned = np.sort(pdist(model.transform(X)))
    np.testing.assert_allclose(drawn, learned, atol=1e-8)


def test_embedding_ignores_columns_that_the_model_never_saw(models, small):
    X, y = small
    model = models["FARMClassifier"]
    plain = plots.plot_embedding(model, X, y, ax=pair())
    padded = plots.plot_embedding(model, X.iloc[:, ::-1].assign(label=y), y, ax=pair())
    for one, other in zip(plain, padded, strict=True):
        np.testing.assert_allclose(points(one)[0], points(other)[0], atol=1e-5)


def test_embedding_is_the_same_when_transformers_return_frames(models, small):
    plain = plots.plot_embedding(models["FARM"], *small, ax=pair())
    with config_context(transform_output="pandas"):
        framed = plots.plot_embedding(models["FARM"], *small, ax=pair())
    for one, other in zip(plain, framed, strict=True):
        np.testing.assert_allclose(points(one)[0], points(other)[0])


def test_embedding_takes_a_selectors_labels_for_what_its_task_says(models):
    y = np.arange(100) * 7
    assert models["FARMSelector"]._is_numeric_target(y, None)
    assert not FARMSelector(task="classification")._is_numeric_target(y, None)


def test_embedding_does_without_dropped_columns(models, small):
    model = models["FARMSelector"]
    before, _ = plots.plot_embedding(model, model.transform(small[0]), small[1], ax=pair())
    assert before.get_title() == "Before: 3 columns"


def test_embedding_samples_rows_and_pools_small_classes(models, small, ax):
    y = np.concatenate([np.zeros(6000, int), 1 + np.arange(49).repeat(2)])
    X = small[0].sample(len(y), replace=True, random_state=0)
    plots.plot_embedding(models["FARM"], X, y, ax=ax)
    assert ax.get_legend().get_texts()[-1].get_text() == "11 other classes"
    sizes = sorted(len(group.get_offsets()) for group in ax.collections)
    assert sizes[:-1] == [2] * 38 + [22]
    assert sizes[-1] <= 1500


def test_embedding_of_one_column_or_of_equal_rows_says_that_height_means_nothing(models, small):
    X, y = small
    model = FARMClassifier(encoding="plain", random_state=0)
    model.fit(X.iloc[:, :1], y)
    for axes in (
        plots.plot_embedding(model, X, y, ax=pair()),
        plots.plot_embedding(models["FARM"], X.iloc[[0, 0, 0]], y[:3], ax=pair()),
        plots.plot_embedding(models["FARMClassifier"], X.iloc[[0, 0, 0]], y[:3], ax=pair()),
    ):
        assert all("height is random" in ax.get_xlabel() for ax in axes)
        assert all(np.isfinite(points(ax)[0]).all() for ax in axes)


@pytest.mark.parametrize("max_columns", [1, 12])
def test_explanation_bars_add_up_to_the_contributions(models, small, max_columns, ax):
    why = explain(models["FARMClassifier"], small[0][:12])
    row = int(why.contributions.min(axis=1).argmin())
    assert plots.plot_explanation(why, row, max_columns=max_columns, ax=ax) is ax
    widths = [bar.get_width() for bar in ax.patches]
    assert sum(widths) == pytest.approx(100 * why.contributions.loc[row].sum())
    colours = [to_rgba(BLUE if width >= 0 else ORANGE) for width in widths]
    assert [bar.get_facecolor() for bar in ax.patches] == colours
    assert f"probability of {why.summary['label'][row]}" in ax.get_xlabel()
    if max_columns == 1:
        assert ticks(ax)[1] == f"{why.values.shape[1] - 1} other columns"
    else:
        worst = why.contributions.iloc[row].idxmin()
        assert widths[-1] < 0
        assert ticks(ax)[-1] == f"{worst} = {small[0][worst][row]:.6g}"


def test_a_direction_is_the_share_of_a_class_by_value(ax):
    plan = np.repeat(["monthly", "yearly"], 100)
    left = np.r_[np.arange(100) < 43, np.arange(100) < 3]
    model = FARMClassifier(cv=2, n_jobs=1).fit(pd.DataFrame({"plan": plan}), left)
    assert plots.plot_direction(model, ax=ax) is ax
    assert ticks(ax) == ["monthly", "yearly"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.43, 0.03])
    with pytest.raises(ValueError, match=r"'age' has no direction.*'plan'"):
        plots.plot_direction(model, "age")


def test_every_plot_takes_a_regressor():
    X = np.random.default_rng(0).normal(size=(101, 3))
    y = X[:, 0] + X[:, 1]
    model = FARMRegressor(cv=2, n_jobs=1).fit(X[:100], y[:100])
    axes = Figure().subplots(7)
    for name, each in zip(["importances", "metric", "path", "direction"], axes, strict=False):
        assert getattr(plots, f"plot_{name}")(model, ax=each).has_data()
    assert len(plots.plot_embedding(model, X, y, ax=axes[5]).get_legend().get_texts()) == 5
    why = explain(model, X[100:])
    widths = [bar.get_width() for bar in plots.plot_explanation(why, ax=axes[6]).patches]
    assert why.baseline[0] + sum(widths) == pytest.approx(model.predict(X[100:])[0])

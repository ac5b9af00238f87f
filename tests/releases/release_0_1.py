"""A program for release 0.1.0, on which it runs too. Never change it to suit a later release.

It takes the folder of that release's model files, and writes to the current folder.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import farmetric
from farmetric import FARM, FARMCV, FARMClassifier, FARMSelector, Loss, plots
from farmetric.apps.cli import main


class Exponential(Loss):
    def value_and_slope(self, margins):
        values = np.exp(-margins)
        return values, -values


def run(line):
    assert main(line.split()) == 0, line


iris = load_iris(as_frame=True)
iris.data.assign(species=iris.target_names[iris.target]).to_csv("iris.csv", index=False)
X = farmetric.read_table("iris.csv", text=["species"])
y = X.pop("species")

metric = FARM(0.02, 0.01, loss=Exponential(), n_components=2, random_state=0).fit(X, y)
assert metric.transform(X).shape == (150, 2)
assert metric.weights_.shape == metric.get_support().shape == (4,)
assert metric.pair_distance(X.to_numpy()[[[0, 1], [0, 100]]]).argmin() == 0
assert FARM(random_state=0).fit_triplets(X, [[0, 1, 100], [50, 51, 2]]).history_[-1] >= 0
pipeline = make_pipeline(FARMCV(cv=2, random_state=0), KNeighborsClassifier(3))
assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
selector = FARMSelector(encoding="plain", n_resamples=2, max_features=2, random_state=0)
assert selector.fit(X, y).get_feature_names_out()[-1].startswith("petal")

model = FARMClassifier(encoding="plain", n_targets=6, random_state=0).fit(X[::2], y[::2])
assert model.columns_["importance"].idxmax().startswith("petal")
result = farmetric.evaluate(model, X[1::2], y[1::2])
assert len(result.predictions.query("not correct")) < 8
why = farmetric.explain(model, X.iloc[[1, 61]])
assert why.summary["prediction"].tolist() == ["setosa", "versicolor"]
assert np.allclose(why.shares.sum(axis=1), why.summary["gap"])
assert farmetric.similar(model, ids=8, n_neighbors=2)["label"].tolist() == ["setosa"] * 2
assert plots.plot_explanation(why, row=1).figure is not plots.plot_importances(model).figure
assert farmetric.assess(model, X, y).plain_is_as_good in (True, False)

run("fit iris.csv --target species --max-features 2 -o iris.farm")
run("predict iris.farm iris.csv -o predictions.csv")
run("similar iris.farm --row 7")
assert (pd.read_csv("predictions.csv")["prediction"] == y).mean() > 0.9

old = farmetric.load(Path(sys.argv[1], "classifier.farm"))
new = pd.DataFrame({"size": [0.9], "side": "é", "grade": "mid", "when": "2021-12-01", "flag": True})
assert old.predict(new).tolist() == ["yes"]
farmetric.save(old, "old.farm")
new.to_csv("new.csv", index=False)
run("explain old.farm new.csv")
run("inspect old.farm")
